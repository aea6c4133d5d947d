package value

import (
	"math"
	"math/bits"
	"sync"

	"github.com/cockroachdb/apd/v3"
)

// Arithmetic takes numbers within a rule's range and gives the exact result,
// rounded half even to 34 digits, or an error if that is outside the range.

func withPrecision(digits uint32) *apd.Context {
	return &apd.Context{
		Precision: digits, Rounding: apd.RoundHalfEven,
		MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent,
	}
}

var (
	decimal128 = withPrecision(MaxDigits)
	unrounded  = withPrecision(0)
)

// must is for apd calls that fail only past exponents of ±100,000, which operands in range cannot reach.
func must(_ apd.Condition, err error) {
	if err != nil {
		panic("value: " + err.Error())
	}
}

// finish rounds d and checks its range. The caller must not use d afterwards.
func finish(d *apd.Decimal) (Value, error) {
	must(decimal128.Round(d, d))
	v := fromDecimal(d)
	return v, checkRange(v)
}

func viaDecimal(op func(d, x, y *apd.Decimal) (apd.Condition, error), a, b Value) (Value, error) {
	var ta, tb apd.Decimal
	d := new(apd.Decimal)
	must(op(d, a.decimal(&ta), b.decimal(&tb)))
	v := fromDecimal(d)
	return v, checkRange(v)
}

// Neg returns -v.
func Neg(v Value) Value {
	if v.isSmall() {
		return small(-v.n, v.scale())
	}
	return fromDecimal(new(apd.Decimal).Neg((*apd.Decimal)(v.p)))
}

// Abs returns v without its sign.
func Abs(v Value) Value {
	if v.Sign() < 0 {
		return Neg(v)
	}
	return v
}

// Add returns a + b.
func Add(a, b Value) (Value, error) {
	if x, y, scale, ok := align(a, b); ok {
		if s := x + y; (s^x)&(s^y) >= 0 && s != math.MinInt64 {
			return small(s, scale), nil
		}
	}
	return viaDecimal(decimal128.Add, a, b)
}

// AddExactly returns a + b, which is never rounded and may lie outside a rule's range, as may a and b.
func AddExactly(a, b Value) Value {
	if x, y, scale, ok := align(a, b); ok {
		if s := x + y; (s^x)&(s^y) >= 0 && s != math.MinInt64 {
			return small(s, scale)
		}
	}
	sum, _ := viaDecimal(unrounded.Add, a, b) // The only error is a range error, which does not apply here.
	return sum
}

// Sub returns a - b.
func Sub(a, b Value) (Value, error) { return Add(a, Neg(b)) }

// Mul returns a × b.
func Mul(a, b Value) (Value, error) {
	scale := a.scale() + b.scale()
	if a.isSmall() && b.isSmall() && scale <= maxScale {
		if n, ok := mul64(a.n, b.n); ok {
			return small(n, scale), nil
		}
	}
	return viaDecimal(decimal128.Mul, a, b)
}

// Div returns a / b.
func Div(a, b Value) (Value, error) {
	if b.Sign() == 0 {
		return Value{}, ErrDivisionByZero
	}
	if v, ok := divExactly(a, b); ok {
		return v, nil
	}
	return viaDecimal(decimal128.Quo, a, b)
}

// divExactly does long division of small numbers, and reports false unless the quotient is small too.
func divExactly(a, b Value) (Value, bool) {
	x, y, _, ok := align(a, b)
	if !ok {
		return Value{}, false
	}
	divisor := abs64(y)
	q, r := abs64(x)/divisor, abs64(x)%divisor
	var scale uint32
	for ; r != 0; scale++ {
		if scale == maxScale || q >= math.MaxInt64/10 {
			return Value{}, false
		}
		hi, lo := bits.Mul64(r, 10)
		var digit uint64
		digit, r = bits.Div64(hi, lo, divisor)
		q = q*10 + digit
	}
	if (x < 0) != (y < 0) {
		return small(-int64(q), scale), true
	}
	return small(int64(q), scale), true
}

// FloorDiv returns a / b rounded toward negative infinity.
func FloorDiv(a, b Value) (Value, error) {
	if b.Sign() == 0 {
		return Value{}, ErrDivisionByZero
	}
	if x, y, _, ok := align(a, b); ok {
		if x%y != 0 && (x < 0) != (y < 0) {
			return small(x/y-1, 0), nil
		}
		return small(x/y, 0), nil
	}
	q, _ := floorDivMod(a, b)
	return finish(q)
}

// Mod returns the remainder of [FloorDiv], which has the sign of b.
func Mod(a, b Value) (Value, error) {
	if b.Sign() == 0 {
		return Value{}, ErrDivisionByZero
	}
	if x, y, scale, ok := align(a, b); ok {
		if x%y != 0 && (x < 0) != (y < 0) {
			return small(x%y+y, scale), nil
		}
		return small(x%y, scale), nil
	}
	_, r := floorDivMod(a, b)
	return finish(r)
}

// bigPowers holds enough powers of ten to align any two numbers in a rule's range.
var bigPowers = sync.OnceValue(func() []apd.BigInt {
	powers := make([]apd.BigInt, 2*maxExponent+MaxDigits)
	powers[0].SetInt64(1)
	for i := 1; i < len(powers); i++ {
		powers[i].Mul(&powers[i-1], apd.NewBigInt(10))
	}
	return powers
})

// bigPow10 returns 10^n, which must not be changed.
func bigPow10(n int32) *apd.BigInt {
	if powers := bigPowers(); int(n) < len(powers) {
		return &powers[n]
	}
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

// coefficientAt returns d's signed coefficient for an exponent no greater than its own.
func coefficientAt(d *apd.Decimal, exponent int32) *apd.BigInt {
	n := new(apd.BigInt).Mul(&d.Coeff, bigPow10(d.Exponent-exponent))
	if d.Negative {
		n.Neg(n)
	}
	return n
}

func floorDivMod(a, b Value) (quotient, remainder *apd.Decimal) {
	var ta, tb apd.Decimal
	da, db := a.decimal(&ta), b.decimal(&tb)
	exponent := min(da.Exponent, db.Exponent)
	x, y := coefficientAt(da, exponent), coefficientAt(db, exponent)
	var q, r apd.BigInt
	q.QuoRem(x, y, &r)
	if r.Sign() != 0 && r.Sign() != y.Sign() {
		q.Sub(&q, apd.NewBigInt(1))
		r.Add(&r, y)
	}
	return apd.NewWithBigInt(&q, 0), apd.NewWithBigInt(&r, exponent)
}

// Pow returns a to the power of b. With a fractional b, a must be positive and
// the result is rounded to 20 digits.
func Pow(a, b Value) (Value, error) {
	if v, ok := powExactly(a, b); ok {
		return v, nil
	}
	var ta, tb apd.Decimal
	base, exponent := a.decimal(&ta), b.decimal(&tb)
	switch {
	case !b.IsWhole() && a.Sign() <= 0:
		return Value{}, ErrPowerBase
	case !b.IsWhole():
		return powFraction(base, exponent)
	case a.Sign() == 0 && b.Sign() < 0:
		return Value{}, ErrDivisionByZero
	}
	whole := new(apd.Decimal)
	whole.Reduce(exponent)
	return powWhole(base, coefficientAt(whole, 0))
}

// powExactly multiplies out a low power of a small number, if the result is small too.
func powExactly(a, b Value) (Value, bool) {
	count, ok := b.Whole()
	if !ok || !a.isSmall() || count < 0 || count > 63 || count*int64(a.scale()) > maxScale {
		return Value{}, false
	}
	n := int64(1)
	for i := count; i > 0 && ok; i-- {
		n, ok = mul64(n, a.n)
	}
	return small(n, uint32(count)*a.scale()), ok
}

// working is the precision inside powWhole. It leaves room for the rounding error of 333 squarings, on top of the 34
// digits that are kept.
var working = withPrecision(120)

// powWhole raises base to a whole power by repeated squaring.
func powWhole(base *apd.Decimal, exponent *apd.BigInt) (Value, error) {
	count := new(apd.BigInt).Abs(exponent)
	d := apd.New(1, 0)
	for i := count.BitLen() - 1; i >= 0; i-- {
		must(working.Mul(d, d, d))
		if count.Bit(i) == 1 {
			must(working.Mul(d, d, base))
		}
		if d.IsZero() {
			return Int(0), nil
		}
		// Powers only move away from 1, so one that is far out of range stays out.
		if magnitude := d.NumDigits() + int64(d.Exponent); magnitude > 2*maxExponent || magnitude < -2*maxExponent {
			if (magnitude > 0) == (exponent.Sign() > 0) {
				return Value{}, ErrTooLarge
			}
			return Value{}, ErrTooSmall
		}
	}
	if exponent.Sign() < 0 {
		must(working.Quo(d, apd.New(1, 0), d))
	}
	return finish(d)
}
