package backtest

import (
	"cmp"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// deltaSum summarizes changes to numbers. Nothing is rounded, so the order in which they are added
// makes no difference. The zero deltaSum is empty.
type deltaSum struct {
	count    int64
	min, max extreme

	total   value.Value
	buckets map[bucket]int64
}

// extreme is a delta and the first line that has it.
type extreme struct {
	delta value.Value
	line  int64
}

// add counts a delta, which is not zero. text is its canonical JSON.
func (d *deltaSum) add(delta value.Value, text string, line int64) {
	only := extreme{delta: delta, line: line}
	d.widen(only, only)
	d.count++
	d.buckets[bucketOf(text)]++
	d.total = value.AddExactly(d.total, delta)
}

// widen extends the range to include low and high.
func (d *deltaSum) widen(low, high extreme) {
	if d.count == 0 {
		*d = deltaSum{min: low, max: high, total: value.Int(0), buckets: map[bucket]int64{}}
		return
	}
	if cmp.Or(value.Compare(low.delta, d.min.delta), cmp.Compare(low.line, d.min.line)) < 0 {
		d.min = low
	}
	if cmp.Or(value.Compare(high.delta, d.max.delta), cmp.Compare(d.max.line, high.line)) > 0 {
		d.max = high
	}
}

// merge adds the deltas of a report.
func (d *deltaSum) merge(other *Deltas) error {
	total, _ := value.Parse([]byte(other.Total))
	if total.Kind() != value.KindNumber || len(other.Histogram) == 0 {
		return errors.New("its deltas are malformed")
	}
	d.widen(
		extreme{delta: other.Min.number(), line: other.MinLine},
		extreme{delta: other.Max.number(), line: other.MaxLine},
	)
	d.total = value.AddExactly(d.total, total)
	for _, b := range other.Histogram {
		inner := string(b.From) // the bound nearer to zero, which is in the bucket
		if strings.HasPrefix(inner, "-") {
			inner = string(b.To)
		}
		if !value.SpellsNumber(inner) || !strings.ContainsAny(inner, "125") {
			return errors.New("its histogram is malformed")
		}
		d.buckets[bucketOf(inner)] += b.Count
		d.count += b.Count
	}
	return nil
}

// report returns the deltas as a report has them, or nil if there are none.
func (d *deltaSum) report() *Deltas {
	if d.count == 0 {
		return nil
	}
	return &Deltas{
		Count:     d.count,
		Total:     Value(d.total.String()),
		Mean:      d.mean(),
		Min:       Value(d.min.delta.String()),
		MinLine:   d.min.line,
		Max:       Value(d.max.delta.String()),
		MaxLine:   d.max.line,
		Histogram: d.histogram(),
	}
}

// mean has up to four more decimal places than the total.
func (d *deltaSum) mean() Value {
	exact, _ := new(big.Rat).SetString(d.total.String())
	places, _ := exact.FloatPrec()
	mean := exact.Quo(exact, big.NewRat(d.count, 1)).FloatString(places + 4)
	mean = strings.TrimSuffix(strings.TrimRight(mean, "0"), ".")
	if mean == "-0" {
		mean = "0"
	}
	return Value(mean)
}

// histogram returns the buckets that are not empty, lowest first.
func (d *deltaSum) histogram() (buckets []Bucket) {
	for _, b := range slices.Sorted(maps.Keys(d.buckets)) {
		next := Bucket{Count: d.buckets[b]}
		if b > 0 {
			next.From = b.bound()
			next.To = (b + 1).bound()
		} else {
			next.From = "-" + (1 - b).bound()
			next.To = "-" + (-b).bound()
		}
		buckets = append(buckets, next)
	}
	return buckets
}

// A bucket numbers a range of the histogram. The bounds are 1, 2 and 5 times the powers of ten, so they need not
// be chosen from the data, and any two histograms can be merged. Each power of ten thus has three buckets,
// counted from bucketOfOne, and a negative delta has the negated bucket of its absolute value.
type bucket int32

// bucketOfOne is large enough that the bucket of every positive number is positive.
const bucketOfOne = 3 << 20

// bucketOf returns the bucket of a number in canonical JSON, which is not zero.
func bucketOf(number string) bucket {
	digits, negative := strings.CutPrefix(number, "-")
	point := strings.IndexByte(digits, '.')
	first := 0 // the index of the first significant digit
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

// bound returns the lower bound of a positive bucket.
func (b bucket) bound() Value {
	digit := []string{"1", "2", "5"}[b%3]
	power := int(b/3 - bucketOfOne/3)
	if power < 0 {
		return Value("0." + strings.Repeat("0", -power-1) + digit)
	}
	return Value(digit + strings.Repeat("0", power))
}
