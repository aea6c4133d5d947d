package value

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/apd/v3"
)

// Rounding says which way a dropped fraction goes. Artifacts store these numbers.
type Rounding uint8

// The rounding modes. Up is away from zero and Down is toward it.
const (
	HalfEven Rounding = iota
	HalfUp
	HalfDown
	Up
	Down
	Ceiling
	Floor
)

// awayFromZero reports whether dropping a fraction that is not zero raises the magnitude. odd describes the last digit
// that is kept, and half is the result of comparing the fraction with one half.
func (r Rounding) awayFromZero(negative, odd bool, half int) bool {
	switch r {
	case HalfEven:
		return half > 0 || half == 0 && odd
	case HalfUp:
		return half >= 0
	case HalfDown:
		return half > 0
	case Up:
		return true
	case Ceiling:
		return !negative
	case Floor:
		return negative
	default:
		return false
	}
}

// Round returns the number v with at most the given decimal places, which must not be negative.
func Round(v Value, places int, mode Rounding) Value {
	if v.isSmall() {
		if int(v.scale()) <= places {
			return v
		}
		unit := pow10[int(v.scale())-places]
		q, r := v.n/unit, int64(abs64(v.n%unit))
		if r != 0 && mode.awayFromZero(v.n < 0, q&1 != 0, cmp.Compare(2*r, unit)) {
			q += int64(v.Sign())
		}
		return small(q, uint32(places))
	}
	d := (*apd.Decimal)(v.p)
	if int(-d.Exponent) <= places {
		return v
	}
	unit := bigPow10(-d.Exponent - int32(places))
	rounded := &apd.Decimal{Negative: d.Negative, Exponent: -int32(places)}
	var r apd.BigInt
	rounded.Coeff.QuoRem(&d.Coeff, unit, &r)
	if r.Sign() != 0 && mode.awayFromZero(d.Negative, rounded.Coeff.Bit(0) == 1, r.Lsh(&r, 1).Cmp(unit)) {
		rounded.Coeff.Add(&rounded.Coeff, apd.NewBigInt(1))
	}
	return fromDecimal(rounded)
}

// AppendFixed appends the number v, rounded, with exactly the given decimal places.
func AppendFixed(dst []byte, v Value, places int, mode Rounding) []byte {
	start := len(dst)
	dst = AppendNumber(dst, Round(v, places, mode))
	_, fraction, hasPoint := bytes.Cut(dst[start:], []byte("."))
	missing := places - len(fraction)
	if !hasPoint && places > 0 {
		dst = append(dst, '.')
	}
	for range missing {
		dst = append(dst, '0')
	}
	return dst
}
