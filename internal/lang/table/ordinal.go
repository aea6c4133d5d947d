package table

import (
	"math"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Numbers, dates and times are all handled as numbers, their ordinals. That of a date is its days since 1970, and that
// of a time is its seconds.
const (
	secondsInDay = 24 * 60 * 60
	timePlaces   = 9
)

func isOrdered(kind types.Kind) bool {
	return kind == types.Number || kind == types.Date || kind == types.Time
}

// ordinal returns the ordinal of v, if v is of an ordered kind.
func ordinal(kind types.Kind, v value.Value) (value.Value, bool) {
	switch kind {
	case types.Date:
		if v.Len() > len(time.DateOnly) {
			return value.Value{}, false
		}
		day, ok := calendar.ParseDate(v.Text())
		return value.Int(day.Unix() / secondsInDay), ok
	case types.Time:
		instant, ok := calendar.ParseTime(v.Text())
		return secondsOf(instant), ok
	}
	return v, v.Kind() == value.KindNumber
}

func secondsOf(t time.Time) value.Value {
	if t.Nanosecond() == 0 {
		return value.Int(t.Unix())
	}
	return value.AddExactly(value.Int(t.Unix()), value.Scaled(int64(t.Nanosecond()), timePlaces))
}

// fromOrdinal reverses [ordinal]. It reports false for a date or a time outside the calendar.
func fromOrdinal(kind types.Kind, n value.Value) (value.Value, bool) {
	if kind == types.Number {
		return n, true
	}
	floor := value.Round(n, 0, value.Floor)
	whole, _ := floor.Int64()
	if kind == types.Date {
		day := time.Unix(whole*secondsInDay, 0).UTC().Format(time.DateOnly)
		return value.Text(day), calendar.IsDate(day)
	}
	fraction, _ := value.Mul(value.AddExactly(n, value.Neg(floor)), value.Int(int64(time.Second)))
	nanoseconds, _ := fraction.Int64()
	instant := time.Unix(whole, nanoseconds).UTC().Format(time.RFC3339Nano)
	_, ok := calendar.ParseTime(instant)
	return value.Text(instant), ok
}

// compare orders two values of a kind. Text is ordered by its bytes, and false comes before true.
func compare(kind types.Kind, a, b value.Value) int {
	switch kind {
	case types.Text, types.Date:
		return strings.Compare(a.Text(), b.Text())
	case types.Boolean:
		return oneIf(a.Bool()) - oneIf(b.Bool())
	}
	x, _ := ordinal(kind, a)
	y, _ := ordinal(kind, b)
	return value.Compare(x, y)
}

// zeros has 0 at each scale that a short number can have, and powersOfTen has 10 to that power.
var zeros, powersOfTen = func() (zeros [19]value.Value, powers [19]int64) {
	power := int64(1)
	for scale := range zeros {
		zeros[scale] = value.Scaled(0, scale)
		powers[scale] = power
		power *= 10
	}
	return zeros, powers
}()

// scaleOf returns the decimal places with which the number v is held, or -1 if it is long.
func scaleOf(v *value.Value) int {
	for scale := range zeros {
		if value.SameScale(v, &zeros[scale]) {
			return scale
		}
	}
	return -1
}

// rescale returns v × 10^scale rounded down, if that fits an int64, and whether nothing was rounded off.
func rescale(v *value.Value, scale int) (n int64, exact, ok bool) {
	n = v.Coefficient()
	switch own := scaleOf(v); {
	case own == scale:
		return n, true, true
	case own < 0:
		return 0, false, false
	case own < scale:
		power := powersOfTen[scale-own]
		return n * power, true, max(n, -n) <= math.MaxInt64/power
	default:
		power := powersOfTen[own-scale]
		rest := n % power
		return n/power - int64(oneIf(rest < 0)), rest == 0, true
	}
}
