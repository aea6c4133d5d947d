package value

import (
	"math/big"
	"sync"

	"github.com/cockroachdb/apd/v3"
)

// A fractional power x^y is computed as exp(y ln x) in fixed point: a big.Int n stands for n / 2^point. That gives the
// same digits on every machine. A library's series might not, since it starts from a floating-point guess.
const point = 320

var fixedOne = new(big.Int).Lsh(big.NewInt(1), point)

func fixedMul(z, x, y *big.Int) *big.Int { return z.Rsh(z.Mul(x, y), point) }

// lnNear returns ln x for x from 1 to 2, as 2 artanh((x - 1) / (x + 1)).
func lnNear(x *big.Int) *big.Int {
	power := new(big.Int).Sub(x, fixedOne)
	power.Quo(power.Lsh(power, point), new(big.Int).Add(x, fixedOne))
	square := fixedMul(new(big.Int), power, power)
	sum := new(big.Int)
	term := new(big.Int)
	for n := int64(1); power.Sign() > 0; n += 2 {
		sum.Add(sum, term.Quo(power, big.NewInt(n)))
		fixedMul(power, power, square)
	}
	return sum.Lsh(sum, 1)
}

// lnWhole returns ln n for a whole n from 1 to 2^point.
func lnWhole(n *big.Int) *big.Int {
	doublings := n.BitLen() - 1
	ln := lnNear(new(big.Int).Lsh(n, uint(point-doublings)))
	return ln.Add(ln, new(big.Int).Mul(ln2(), big.NewInt(int64(doublings))))
}

var (
	ln2  = sync.OnceValue(func() *big.Int { return lnNear(new(big.Int).Lsh(fixedOne, 1)) })
	ln10 = sync.OnceValue(func() *big.Int { return lnWhole(big.NewInt(10)) })
)

// expNear returns e^x for x from 0 to ln 10.
func expNear(x *big.Int) *big.Int {
	sum := new(big.Int)
	term := new(big.Int).Set(fixedOne)
	for n := int64(1); term.Sign() > 0; n++ {
		sum.Add(sum, term)
		term.Quo(fixedMul(term, term, x), big.NewInt(n))
	}
	return sum
}

// powFraction takes a positive base, and an exponent that has decimal places.
func powFraction(base, exponent *apd.Decimal) (Value, error) {
	ln := lnWhole(base.Coeff.MathBigInt())
	ln.Add(ln, new(big.Int).Mul(ln10(), big.NewInt(int64(base.Exponent))))
	ln.Mul(ln, coefficientAt(exponent, exponent.Exponent).MathBigInt())
	ln.Quo(ln, bigPow10(-exponent.Exponent).MathBigInt())
	// The result is 10^tens × e^rest.
	tens, rest := new(big.Int).DivMod(ln, ln10(), new(big.Int))
	if tens.CmpAbs(big.NewInt(2*maxExponent)) > 0 {
		if tens.Sign() > 0 {
			return Value{}, ErrTooLarge
		}
		return Value{}, ErrTooSmall
	}
	const places = 60
	digits := fixedMul(new(big.Int), expNear(rest), bigPow10(places).MathBigInt())
	result := apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(digits), int32(tens.Int64())-places)
	// The first rounding removes the series' error, so that an exact root that ends in a half is rounded as a tie.
	must(withPrecision(42).Round(result, result))
	must(withPrecision(20).Round(result, result))
	return finish(result)
}
