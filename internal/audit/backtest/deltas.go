package backtest

import (
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// deltaSum sums up changes to numbers. Nothing is rounded, so the order in which they come
// makes no difference. Numbers cross as canonical JSON. The zero deltaSum is empty.
type deltaSum struct {
	Count    int64
	Min, Max extreme

	total   value.Value
	buckets map[bucket]int64
}

// extreme is a delta and the first line that has it.
type extreme struct {
	Delta value.Value
	Line  int64
}

// Add counts a delta, which is not zero. text is its canonical JSON.
func (d *deltaSum) Add(delta value.Value, text string, line int64) {
	d.widen(extreme{delta, line}, extreme{delta, line})
	d.Count++
	d.buckets[bucketOf(text)]++
	d.total = value.AddExactly(d.total, delta)
}

func (d *deltaSum) widen(low, high extreme) {
	if d.Count == 0 {
		d.Min, d.Max, d.total, d.buckets = low, high, value.Int(0), map[bucket]int64{}
		return
	}
	if order := value.Compare(low.Delta, d.Min.Delta); order < 0 || order == 0 && low.Line < d.Min.Line {
		d.Min = low
	}
	if order := value.Compare(high.Delta, d.Max.Delta); order > 0 || order == 0 && high.Line < d.Max.Line {
		d.Max = high
	}
}

// Merge adds deltas that were summed up elsewhere.
func (d *deltaSum) Merge(total string, low, high extreme, histogram []histogramBar) error {
	exact, _ := value.Parse([]byte(total))
	if exact.Kind() != value.KindNumber || low.Delta.Kind() != value.KindNumber || high.Delta.Kind() != value.KindNumber || len(histogram) == 0 {
		return errors.New("its deltas are malformed")
	}
	d.widen(low, high)
	d.total = value.AddExactly(d.total, exact)
	for _, bar := range histogram {
		inner := bar.From
		if strings.HasPrefix(inner, "-") {
			inner = bar.To
		}
		if !value.SpellsNumber(inner) || !strings.ContainsAny(inner, "125") {
			return errors.New("its histogram is malformed")
		}
		d.buckets[bucketOf(inner)] += bar.Count
		d.Count += bar.Count
	}
	return nil
}

// Sums returns the exact total, and the mean to four more decimal places than that has.
func (d *deltaSum) Sums() (total, mean string) {
	total = d.total.String()
	exact, _ := new(big.Rat).SetString(total)
	places, _ := exact.FloatPrec()
	mean = exact.Quo(exact, big.NewRat(d.Count, 1)).FloatString(places + 4)
	mean = strings.TrimSuffix(strings.TrimRight(mean, "0"), ".")
	if mean == "-0" {
		mean = "0"
	}
	return total, mean
}

// histogramBar counts the deltas between two numbers, of which the one nearer to zero is included.
type histogramBar struct {
	From, To string
	Count    int64
}

// Histogram returns the bars that are not empty, lowest first. Their bounds are 1, 2
// and 5 times the powers of ten, which needs no first look at the data.
func (d *deltaSum) Histogram() (bars []histogramBar) {
	for _, b := range slices.Sorted(maps.Keys(d.buckets)) {
		if b > 0 {
			bars = append(bars, histogramBar{b.bound(), (b + 1).bound(), d.buckets[b]})
		} else {
			bars = append(bars, histogramBar{"-" + (1 - b).bound(), "-" + (-b).bound(), d.buckets[b]})
		}
	}
	return bars
}

// A bucket has the sign of its deltas, and three steps to each power of ten.
type bucket int32

const bucketOfOne = 3 << 20

func bucketOf(number string) bucket {
	digits, negative := strings.CutPrefix(number, "-")
	first, point := 0, strings.IndexByte(digits, '.')
	for digits[first] == '0' || digits[first] == '.' {
		first++
	}
	if point < 0 {
		point = len(digits)
	}
	power := point - first
	if first < point {
		power--
	}
	b := bucket(bucketOfOne + 3*power)
	if digits[first] >= '5' {
		b += 2
	} else if digits[first] >= '2' {
		b++
	}
	if negative {
		return -b
	}
	return b
}

func (b bucket) bound() string {
	digit, power := "125"[b%3:][:1], int(b/3-bucketOfOne/3)
	if power < 0 {
		return "0." + strings.Repeat("0", -power-1) + digit
	}
	return digit + strings.Repeat("0", power)
}
