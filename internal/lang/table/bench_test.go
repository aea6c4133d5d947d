package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A shape makes row i of a table of n rows, with keys that the row matches.
type shape struct {
	name   string
	policy Policy
	row    func(r *rand.Rand, i, n int) []sampleCell
}

type sampleCell struct {
	test string
	key  value.Value
}

func word(i int) sampleCell { return sampleCell{fmt.Sprint("S", i), value.Text(fmt.Sprint("S", i))} }

func band(r *rand.Rand, low, width int) sampleCell {
	return sampleCell{fmt.Sprintf("[%d..%d)", low, low+width), value.Int(int64(low + r.IntN(width)))}
}

func atLeast(n int) sampleCell { return sampleCell{fmt.Sprint(">= ", n), value.Int(int64(n))} }

func (c sampleCell) wildIf(wild bool) sampleCell {
	c.test = either(wild, "-", c.test)
	return c
}

func root(n, degree int) int { return int(math.Ceil(math.Pow(float64(n), 1/float64(degree)))) }

func sixColumns(r *rand.Rand, i, n int) (cells []sampleCell) {
	side := root(n, 6)
	for range 3 {
		cells = append(cells, word(i%side), band(r, i/side%side*10, 10))
		i /= side * side
	}
	return cells
}

var shapes = []shape{
	{"50 states", Unique, func(r *rand.Rand, i, n int) []sampleCell {
		bands := n / min(50, n/2)
		return []sampleCell{word(i / bands), band(r, i%bands*5, 5)}
	}},
	{"5 bands", Unique, func(r *rand.Rand, i, _ int) []sampleCell { return []sampleCell{word(i / 5), band(r, i%5*9, 9)} }},
	{"2 states", Unique, func(r *rand.Rand, i, _ int) []sampleCell { return []sampleCell{word(i % 2), band(r, i/2*9, 9)} }},
	{"own bands", Unique, func(r *rand.Rand, i, n int) []sampleCell {
		states := min(50, n/2)
		return []sampleCell{word(i % states), band(r, i/states*100+i%states, 100)}
	}},
	{"one range", Unique, func(r *rand.Rand, i, _ int) []sampleCell { return []sampleCell{band(r, i*7, 7)} }},
	{"lists", Unique, func(r *rand.Rand, i, n int) []sampleCell {
		zips := fmt.Sprintf("%d, %d, %d", i/2, i/2+n, i/2+2*n)
		return []sampleCell{{zips, value.Int(int64(i/2 + n))}, band(r, i%2*9, 9)}
	}},
	{"six columns", Unique, sixColumns},
	{"six shuffled", Unique, func(r *rand.Rand, i, n int) []sampleCell { return sixColumns(r, i*7919%n, n) }},
	{"some wildcards", First, func(r *rand.Rand, i, n int) []sampleCell {
		cells := sixColumns(r, i, n)
		for c := range cells {
			cells[c] = cells[c].wildIf(r.IntN(30) == 0)
		}
		return cells
	}},
	{"thresholds", First, func(_ *rand.Rand, i, n int) []sampleCell { return []sampleCell{atLeast(n - i)} }},
	{"two thresholds", First, func(_ *rand.Rand, i, n int) []sampleCell {
		side := root(n, 2)
		return []sampleCell{atLeast(side - i/side), atLeast(side - i%side)}
	}},
	{"either column", CollectSum, func(_ *rand.Rand, i, _ int) []sampleCell {
		return []sampleCell{word(i / 2).wildIf(i%2 == 0), word(i / 2).wildIf(i%2 == 1)}
	}},
	{"rectangles", Priority, func(r *rand.Rand, _, n int) []sampleCell {
		side := 1e6 / root(n, 2)
		return []sampleCell{band(r, r.IntN(1e6), 1+r.IntN(3*side)), band(r, r.IntN(1e6), 1+r.IntN(3*side))}
	}},
	{"tangle", Any, func(r *rand.Rand, _, _ int) (cells []sampleCell) {
		for c := range 8 {
			cells = append(cells, band(r, r.IntN(1e6), 1+r.IntN(1e5)).wildIf(c > 0 && r.IntN(3) == 0))
		}
		return cells
	}},
}

// make returns a table of n rows, and keys for each.
func (s shape) make(n int) (*Table, [][]value.Value) {
	r := rand.New(rand.NewPCG(1, 2))
	rates := []value.Value{value.Int(1), value.Int(2), value.Int(3)}
	t := &Table{Name: "t", Policy: s.policy, Results: []Column{{Key: "rate", Type: &types.Type{Kind: types.Number}}}}
	t.Results[0].Type.Choices = rates
	t.Aggregate = either(s.policy.Aggregates(), "rate", "")
	keys := make([][]value.Value, n)
	for i := range n {
		row := Row{Line: i + 2, Results: rates[i%3 : i%3+1]}
		if s.policy == Any {
			row.Results = rates[:1]
		}
		for _, cell := range s.row(r, i, n) {
			row.Tests = append(row.Tests, cell.test)
			keys[i] = append(keys[i], cell.key)
		}
		t.Rows = append(t.Rows, row)
	}
	for c, key := range keys[0] {
		t.By = append(t.By, Column{Key: fmt.Sprint("c", c), Type: &types.Type{Kind: types.Kind(key.Kind().String())}})
	}
	return t, keys
}

func eachShape(b *testing.B, sizes []int, run func(*testing.B, *Table, [][]value.Value)) {
	for _, s := range shapes {
		for _, n := range sizes {
			b.Run(fmt.Sprintf("%s/%d", s.name, n), func(b *testing.B) {
				t, keys := s.make(n)
				b.ReportAllocs()
				run(b, t, keys)
			})
		}
	}
}

func BenchmarkLookUp(b *testing.B) {
	eachShape(b, []int{10, 10_000, 100_000}, func(b *testing.B, t *Table, keys [][]value.Value) {
		// The keys lie in the order of use, as fresh input would, so that fetching them is not what is measured.
		const count = 1 << 14
		r := rand.New(rand.NewPCG(3, 4))
		var drawn []value.Value
		for range count {
			drawn = append(drawn, keys[r.IntN(len(keys))]...)
		}
		drawn = must(value.ParseString(value.List(drawn).String())).Items()
		x := NewIndex(t)
		scratch := make([]int32, 8)
		for i := 0; b.Loop(); i++ {
			if _, rows, _ := x.LookUp(drawn[i%count*len(t.By):], scratch); len(rows) == 0 {
				b.Fatal("no match")
			}
		}
	})
}

func BenchmarkWholeTable(b *testing.B) {
	for _, job := range []struct {
		name string
		run  func(*Table) (finished bool)
	}{
		{"index", func(t *Table) bool { return NewIndex(t) != nil }},
		{"load", func(t *Table) bool {
			var loaded Table
			return json.Unmarshal(must(json.Marshal(t)), &loaded) == nil && loaded.Validate() == nil
		}},
		{"conflicts", func(t *Table) bool { return len(t.Conflicts()) == 0 }},
		{"gaps", func(t *Table) bool { _, complete := t.Gaps(nil); return complete }},
		{"unreachable", func(t *Table) bool { _, complete := t.Unreachable(); return complete }},
		{"diff", func(t *Table) bool { return Diff(t, t).IsEmpty() }},
	} {
		b.Run(job.name, func(b *testing.B) {
			eachShape(b, []int{10_000, 100_000}, func(b *testing.B, t *Table, _ [][]value.Value) {
				finished := false
				for b.Loop() {
					finished = job.run(t)
				}
				b.ReportMetric(float64(oneIf(finished)), "finished")
			})
		})
	}
}
