package value

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
)

// A number has one of two representations. A small number is n / 10^scale, where scale is at most maxScale and n is
// never MinInt64, so that it can be negated. Any other number is big: an *apd.Decimal. The scale never affects a
// result: 1.50 and 1.5 are the same number.
const maxScale = 18

// The range of a rule's numbers, which is that of IEEE 754 decimal128 cut to two exponent digits.
const (
	MaxDigits   = 34
	maxExponent = 100
)

// The errors of numbers. A rule can read their text, so it never changes.
var (
	ErrTooLarge       = errors.New("number is too large: its magnitude must be below 10^100")
	ErrTooSmall       = errors.New("number is too small: its magnitude must be 0 or at least 10^-100")
	ErrTooPrecise     = errors.New("number has more than 34 significant digits")
	ErrNotNumber      = errors.New("text does not spell a number")
	ErrDivisionByZero = errors.New("division by zero")
	ErrPowerBase      = errors.New("a fractional exponent needs a positive base")
)

var pow10 = func() (p [maxScale + 1]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

func small(n int64, scale uint32) Value { return Value{n: n, tag: tagInt | scale<<scaleShift} }

func (v Value) isSmall() bool { return v.tag&^scaleMask == tagInt }
func (v Value) scale() uint32 { return v.tag >> scaleShift & 0xff }

// IsLong reports whether v is a number that cannot be written as n / 10^s, with |n|
// below 2^63 and s from 0 to 18. Arithmetic on such a number is many times slower.
func (v Value) IsLong() bool { return v.tag&tagBig != 0 }

// Int returns n as a Value.
func Int(n int64) Value {
	if n == math.MinInt64 {
		return fromDecimal(apd.New(n, 0))
	}
	return Value{n: n, tag: tagInt}
}

// Scaled returns n / 10^scale.
func Scaled(n int64, scale int) Value {
	if n == math.MinInt64 || scale < 0 || scale > maxScale {
		return fromDecimal(apd.New(n, int32(-scale)))
	}
	return small(n, uint32(scale))
}

// Int64 returns v if it is a whole number that fits.
func (v Value) Int64() (int64, bool) {
	switch {
	case v.tag == tagInt:
		return v.n, true
	case v.isSmall():
		p := pow10[v.scale()]
		return v.n / p, v.n%p == 0
	case v.Kind() == KindNumber:
		n, err := (*apd.Decimal)(v.p).Int64()
		return n, err == nil
	}
	return 0, false
}

// IsWhole reports whether v is a number with no fraction.
func (v Value) IsWhole() bool {
	if v.isSmall() {
		return v.n%pow10[v.scale()] == 0
	}
	return v.Kind() == KindNumber && (*apd.Decimal)(v.p).Exponent >= 0
}

// Sign returns -1, 0 or 1 for the number v.
func (v Value) Sign() int {
	if v.isSmall() {
		return cmp.Compare(v.n, 0)
	}
	return (*apd.Decimal)(v.p).Sign()
}

// decimal returns the number v as a decimal that must not be changed. It may use tmp.
func (v Value) decimal(tmp *apd.Decimal) *apd.Decimal {
	if v.isSmall() {
		return tmp.SetFinite(v.n, -int32(v.scale()))
	}
	return (*apd.Decimal)(v.p)
}

// fromDecimal returns d as a Value, with no trailing zeros. The caller must not use d afterwards.
func fromDecimal(d *apd.Decimal) Value {
	d.Reduce(d)
	if d.Coeff.IsInt64() && d.Exponent >= -maxScale && d.Exponent <= maxScale {
		n := d.Coeff.Int64()
		if d.Negative {
			n = -n
		}
		if d.Exponent <= 0 {
			return small(n, uint32(-d.Exponent))
		}
		if n, ok := mul64(n, pow10[d.Exponent]); ok {
			return small(n, 0)
		}
	}
	return Value{p: unsafe.Pointer(d), tag: tagInt | tagBig}
}

// checkRange returns an error if the number v is outside a rule's range.
func checkRange(v Value) error {
	if v.isSmall() {
		return nil
	}
	d := (*apd.Decimal)(v.p)
	digits := d.NumDigits()
	switch magnitude := digits + int64(d.Exponent) - 1; {
	case magnitude >= maxExponent:
		return ErrTooLarge
	case magnitude < -maxExponent:
		return ErrTooSmall
	case digits > MaxDigits:
		return ErrTooPrecise
	}
	return nil
}

func abs64(n int64) uint64 {
	if n < 0 {
		return uint64(-n)
	}
	return uint64(n)
}

func mul64(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(abs64(a), abs64(b))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

// align returns two small numbers' coefficients at one scale.
func align(a, b Value) (x, y int64, scale uint32, ok bool) {
	if !a.isSmall() || !b.isSmall() {
		return 0, 0, 0, false
	}
	sa, sb := a.scale(), b.scale()
	if sa < sb {
		x, ok = mul64(a.n, pow10[sb-sa])
		return x, b.n, sb, ok
	}
	y, ok = mul64(b.n, pow10[sa-sb])
	return a.n, y, sa, ok
}

// Compare orders two numbers.
func Compare(a, b Value) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	if a.isSmall() && b.isSmall() {
		// Scaling up the one with fewer places overflowed, so it has the greater magnitude.
		if a.scale() < b.scale() {
			return a.Sign()
		}
		return -b.Sign()
	}
	var ta, tb apd.Decimal
	return a.decimal(&ta).Cmp(b.decimal(&tb))
}

// SpellsNumber reports whether s is an optional "-", digits, and optionally "." with more digits.
func SpellsNumber(s string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return allDigits(whole) && (!hasPoint || allDigits(fraction))
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return s != ""
}

// ParseNumber reads text that [SpellsNumber] and is within a rule's range.
func ParseNumber(s string) (Value, error) {
	if !SpellsNumber(s) {
		return Value{}, ErrNotNumber
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	return numberOf(s[0] == '-', whole, fraction, 0, true)
}

// MaxPlainDigits bounds any number's canonical form, so that 1e999999999 cannot fill memory.
const MaxPlainDigits = 5000

var errTooLong = errors.New("number would take more than 5000 digits to write out")

// numberOf returns ±whole.fraction × 10^exponent. If bounded, it must be within a rule's range.
func numberOf(negative bool, whole, fraction string, exponent int64, bounded bool) (Value, error) {
	if exponent == 0 && len(whole)+len(fraction) <= maxScale {
		var n int64
		for _, part := range [...]string{whole, fraction} {
			for i := range len(part) {
				n = n*10 + int64(part[i]-'0')
			}
		}
		if negative {
			n = -n
		}
		return small(n, uint32(len(fraction))), nil
	}
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return Int(0), nil
	}
	exponent += int64(len(padded) - len(digits) - len(fraction))
	magnitude := exponent + int64(len(digits)) - 1
	switch {
	case bounded && magnitude >= maxExponent:
		return Value{}, ErrTooLarge
	case bounded && magnitude < -maxExponent:
		return Value{}, ErrTooSmall
	case bounded && len(digits) > MaxDigits:
		return Value{}, ErrTooPrecise
	case max(magnitude, 0)-min(exponent, 0) >= MaxPlainDigits:
		return Value{}, errTooLong
	}
	d := &apd.Decimal{Negative: negative, Exponent: int32(exponent)}
	d.Coeff.SetString(digits, 10)
	return fromDecimal(d), nil
}

// AppendNumber appends the number v in plain digits, with no exponent and no trailing zeros.
func AppendNumber(dst []byte, v Value) []byte {
	if !v.isSmall() {
		return (*apd.Decimal)(v.p).Append(dst, 'f')
	}
	n, scale := v.n, v.scale()
	for scale > 0 && n%10 == 0 {
		n /= 10
		scale--
	}
	if scale == 0 {
		return strconv.AppendInt(dst, n, 10)
	}
	var buf [24]byte
	i := len(buf)
	u := abs64(n)
	for written := uint32(0); u > 0 || written <= scale; written++ {
		if written == scale {
			i--
			buf[i] = '.'
		}
		i--
		buf[i] = byte('0' + u%10)
		u /= 10
	}
	if n < 0 {
		i--
		buf[i] = '-'
	}
	return append(dst, buf[i:]...)
}
