package value

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/apd/v3"
)

func ratOf(v Value) *big.Rat {
	r, _ := new(big.Rat).SetString(v.String())
	return r
}

func decimalOf(v Value) *apd.Decimal {
	d, _, _ := apd.NewFromString(v.String())
	return d
}

// expected rounds an exact result as a rule's arithmetic must, with apd alone.
func expected(exact *big.Rat, digits uint32) (string, error) {
	numerator, _, _ := apd.NewFromString(exact.Num().String())
	denominator, _, _ := apd.NewFromString(exact.Denom().String())
	var d apd.Decimal
	must(withPrecision(digits).Quo(&d, numerator, denominator))
	d.Reduce(&d)
	switch magnitude := d.NumDigits() + int64(d.Exponent); {
	case d.IsZero():
		return "0", nil
	case magnitude > 100:
		return "", ErrTooLarge
	case magnitude < -99:
		return "", ErrTooSmall
	}
	return d.Text('f'), nil
}

func floorOf(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

// fastPath joins a test and the function that it guards, as the VM does.
func fastPath(can func(a, b *Value) bool, set func(v, a, b *Value)) func(v, a, b *Value) bool {
	return func(v, a, b *Value) bool {
		if !can(a, b) {
			return false
		}
		set(v, a, b)
		return true
	}
}

func modulo(z, x, y *big.Rat) *big.Rat { return z.Sub(x, z.Mul(y, floorOf(z.Quo(x, y)))) }

var operations = []struct {
	name    string
	general func(a, b Value) (Value, error)
	inline  func(v, a, b *Value) bool
	divides bool
	exact   func(z, x, y *big.Rat) *big.Rat
}{
	{"+", Add, fastPath(CanAdd, (*Value).SetSum), false, (*big.Rat).Add},
	{"-", Sub, fastPath(CanAdd, (*Value).SetDifference), false, (*big.Rat).Sub},
	{"*", Mul, fastPath(CanMultiply, (*Value).SetProduct), false, (*big.Rat).Mul},
	{"/", Div, nil, true, (*big.Rat).Quo},
	{"//", FloorDiv, nil, true, func(z, x, y *big.Rat) *big.Rat { return floorOf(z.Quo(x, y)) }},
	{"%", Mod, fastPath(CanModulo, (*Value).SetRemainder), true, modulo},
}

var apdModes = map[Rounding]apd.Rounder{
	HalfEven: apd.RoundHalfEven, HalfUp: apd.RoundHalfUp, HalfDown: apd.RoundHalfDown,
	Up: apd.RoundUp, Down: apd.RoundDown, Ceiling: apd.RoundCeiling, Floor: apd.RoundFloor,
}

func checkResult(t *testing.T, what string, got Value, err error, exact *big.Rat) {
	t.Helper()
	want, wantErr := expected(exact, MaxDigits)
	if !errors.Is(err, wantErr) || err == nil && got.String() != want {
		t.Fatalf("%s = %v, %v; want %s, %v", what, got, err, want, wantErr)
	}
	// Costs depend on IsLong, so it must depend on the quantity alone.
	if err == nil && got.IsLong() != parsed(t, want).IsLong() {
		t.Fatalf("%s = %v is held in two ways", what, got)
	}
}

func checkNumbers(t *testing.T, a, b Value, n int) {
	x, y := ratOf(a), ratOf(b)
	for _, op := range operations {
		what := fmt.Sprint(a, " ", op.name, " ", b)
		got, err := op.general(a, b)
		if op.divides && y.Sign() == 0 {
			if !errors.Is(err, ErrDivisionByZero) || op.inline != nil && op.inline(&got, &a, &b) {
				t.Fatalf("%s = %v, %v", what, got, err)
			}
			continue
		}
		exact := op.exact(new(big.Rat), x, y)
		checkResult(t, what, got, err, exact)
		got = Text("old")
		if op.inline != nil && op.inline(&got, &a, &b) {
			checkResult(t, what+" inline", got, nil, exact)
		}
	}
	equal, quick := QuickEqual(&a, &b)
	if order := x.Cmp(y); Compare(a, b) != order || Equal(a, b) != (order == 0) || quick && equal != (order == 0) {
		t.Fatalf("%v and %v compare as %d; want %d", a, b, Compare(a, b), order)
	}
	whole, fits := a.Int64()
	if a.IsWhole() != x.IsInt() || fits != (x.IsInt() && x.Num().IsInt64()) || fits && whole != x.Num().Int64() {
		t.Fatalf("%v as an integer is %d, %t", a, whole, fits)
	}
	checkResult(t, fmt.Sprint("-", a), Neg(a), nil, new(big.Rat).Neg(x))
	checkRounding(t, a, n%29)
	checkPower(t, a, n%24-4)
}

func checkRounding(t *testing.T, a Value, places int) {
	for mode, rounder := range apdModes {
		// apd takes a number far below the last place for zero in every mode, so move it away from zero.
		ctx := &apd.Context{Precision: 300, Rounding: rounder, MaxExponent: 999, MinExponent: -999}
		shift := apd.New(int64(2*a.Sign()), 0)
		var want apd.Decimal
		must(ctx.Add(&want, decimalOf(a), shift))
		must(ctx.Quantize(&want, &want, -int32(places)))
		must(ctx.Sub(&want, &want, shift))
		want.Negative = want.Negative && !want.IsZero()
		got := AppendFixed(nil, a, places, mode)
		if string(got) != want.Text('f') || decimalOf(Round(a, places, mode)).Cmp(&want) != 0 {
			t.Fatalf("%v to %d places, %s, is %s; want %s", a, places, rounder, got, want.Text('f'))
		}
	}
}

func checkPower(t *testing.T, a Value, exponent int) {
	if a.Sign() == 0 && exponent < 0 {
		return
	}
	exact, base := big.NewRat(1, 1), ratOf(a)
	for range max(exponent, -exponent) {
		exact.Mul(exact, base)
	}
	if exponent < 0 {
		exact.Inv(exact)
	}
	got, err := Pow(a, Int(int64(exponent)))
	checkResult(t, fmt.Sprint(a, " ^ ", exponent), got, err, exact)
}

// randomNumber favours the edges of the fast paths and of the range.
func randomNumber(r *rand.Rand) Value {
	edges := []int64{0, 1, 5, 10, 1 << 31, 1 << 32, 3037000499, 5e17, 1e18, math.MaxInt64 / 10, math.MaxInt64 - 1}
	var v Value
	switch scale := r.IntN(3) * r.IntN(10); r.IntN(4) {
	case 0:
		v = Scaled(edges[r.IntN(len(edges))]+r.Int64N(3)-1, scale)
	case 1, 2:
		v = Scaled(r.Int64()>>r.IntN(64), scale)
	default:
		digits := make([]byte, 1+r.IntN(MaxDigits))
		for i := range digits {
			digits[i] = "0123456789099995"[r.IntN(16)]
		}
		v, _ = numberOf(false, "1", string(digits[1:]), []int64{-100, -20, 0, 18, 33, 99}[r.IntN(6)], true)
	}
	if r.IntN(3) == 0 {
		return Neg(v)
	}
	return v
}

func TestArithmeticIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 4000 {
		checkNumbers(t, randomNumber(r), randomNumber(r), r.IntN(1000))
	}
}

func FuzzNumbers(f *testing.F) {
	f.Add(int64(math.MaxInt64), uint8(0), int64(1), uint8(0), uint8(2))
	f.Add(int64(math.MinInt64), uint8(18), int64(-1), uint8(19), uint8(7))
	f.Add(int64(1995), uint8(2), int64(3), uint8(90), uint8(1))
	f.Fuzz(func(t *testing.T, a int64, scaleA uint8, b int64, scaleB, n uint8) {
		x, y := Scaled(a, int(int8(scaleA))), Scaled(b, int(int8(scaleB)))
		if checkRange(x) != nil || checkRange(y) != nil {
			return
		}
		checkNumbers(t, x, y, int(n))
		if v, err := Pow(x, y); err == nil && checkRange(v) != nil {
			t.Fatalf("%v ^ %v = %v is out of range", x, y, v)
		}
	})
}

// The root r of x is right to 20 digits if x lies between the powers of r less and r plus half a unit.
func TestRootsAreRightTo20Digits(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 100 {
		x, degree := Abs(randomNumber(r)), []int64{2, 4, 5, 10}[r.IntN(4)]
		if x.Sign() == 0 {
			continue
		}
		root, err := Pow(x, Scaled(100/degree, 2))
		if err != nil {
			t.Fatal(err)
		}
		d := decimalOf(root)
		d.Reduce(d)
		half := ratOf(Scaled(5, 21-int(d.NumDigits())-int(d.Exponent)))
		power := func(r *big.Rat) *big.Rat {
			return new(big.Rat).SetFrac(new(big.Int).Exp(r.Num(), big.NewInt(degree), nil),
				new(big.Int).Exp(r.Denom(), big.NewInt(degree), nil))
		}
		if d.NumDigits() > 20 || power(new(big.Rat).Sub(ratOf(root), half)).Cmp(ratOf(x)) > 0 ||
			power(new(big.Rat).Add(ratOf(root), half)).Cmp(ratOf(x)) < 0 {
			t.Errorf("root %d of %v is not %v", degree, x, root)
		}
	}
}

func TestPowersAtTheEdges(t *testing.T) {
	nearOne := "1.000000000000000000000000000000001"
	for _, c := range [][3]string{
		{nearOne, "1e33", "2.718281828459045235360287471352661"}, {nearOne, "1e-100", "1"}, {"1", "0.5", "1"},
		{"0.9999999999999999999999999999999999", "0.5", "1"}, {"1e-100", "0.5", "1e-50"}, {"9e99", "1e-100", "1"},
		{"1e-100", "-0.99", "1e99"}, {"10", "99.5", "3.162277660168379332e99"}, {"-1", "1e99", "1"}, {"0", "1e99", "0"},
	} {
		if got, err := Pow(parsed(t, c[0]), parsed(t, c[1])); err != nil || !Equal(got, parsed(t, c[2])) {
			t.Errorf("%s ^ %s = %v, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]error{
		"-007.50":                             nil,
		"1" + strings.Repeat("0", 99):         nil,
		"0." + strings.Repeat("0", 99) + "1":  nil,
		strings.Repeat("0", 200):              nil,
		"1" + strings.Repeat("0", 100):        ErrTooLarge,
		"0." + strings.Repeat("0", 100) + "1": ErrTooSmall,
		strings.Repeat("1", 35):               ErrTooPrecise,

		"": ErrNotNumber, "-": ErrNotNumber, "+1": ErrNotNumber, "1.": ErrNotNumber, ".5": ErrNotNumber,
		"1e3": ErrNotNumber, "١": ErrNotNumber,
	} {
		exact, _ := new(big.Rat).SetString(text)
		if v, err := ParseNumber(text); !errors.Is(err, want) || err == nil && ratOf(v).Cmp(exact) != 0 {
			t.Errorf("%q gives %v, %v; want the error %v", text, v, err, want)
		}
	}
}
