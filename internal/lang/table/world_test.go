package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A world is a random table, with a plain account of what it means that shares no code with the index.
type world struct {
	*Table
	dimensions []dimension
	tests      [][]Test // by row and column, as they were made
}

// A dimension is a column, and keys that stand for all that it can be given.
type dimension struct {
	Column
	ladder []value.Value // ascending; tests name only those at odd places, so there is a key between any two
	keys   []value.Value // those of the ladder that fit the type, and nil if that does
}

func newDimension(r *rand.Rand, key string, marks int) dimension {
	kinds := []types.Kind{
		types.Number, types.Number, types.Number, types.Text, types.Text, types.Boolean, types.Date, types.Time,
	}
	of := &types.Type{Kind: kinds[r.IntN(len(kinds))], Optional: r.IntN(4) == 0}
	d := dimension{Column: Column{Key: key, Type: of}}
	// Steps of a half leave no whole number between some marks. The tiny step needs long numbers.
	step := must(value.ParseNumber([]string{"0.5", "0.25", "1000", "0.0000000000000000000001"}[r.IntN(4)]))
	start := time.Date(2027, 2, 26, 0, 0, 0, 0, time.UTC)
	for i := range 2*marks + 1 {
		switch of.Kind {
		case types.Number:
			d.ladder = append(d.ladder, must(value.Mul(value.Int(int64(i-3)), step)))
		case types.Date:
			d.ladder = append(d.ladder, value.Text(start.AddDate(0, 0, i).Format(time.DateOnly)))
		case types.Time:
			instant := start.Add(time.Duration(i) * 250 * time.Millisecond).In(time.FixedZone("", (i%3-1)*3600))
			d.ladder = append(d.ladder, value.Text(instant.Format(time.RFC3339Nano)))
		default:
			d.ladder = append(d.ladder, value.Text(fmt.Sprintf([]string{"t%d", "t%d", "a, \"%d\"", "(%d)"}[i%4], i)))
		}
	}
	switch {
	case of.Kind == types.Boolean:
		d.ladder = []value.Value{value.Bool(false), value.Bool(true)}
	case r.IntN(3) == 0:
		d.Type = d.narrowed(r)
	}
	d.keys = d.keysOf(d.Type)
	return d
}

// narrowed returns the column's type with a random limit more.
func (d dimension) narrowed(r *rand.Rand) *types.Type {
	of := *d.Type
	low, high := d.ladder[1], d.ladder[len(d.ladder)-2]
	switch choice := r.IntN(3); {
	case of.Kind == types.Boolean:
	case of.Kind == types.Text, of.Kind == types.Number && choice == 0:
		of.Choices = []value.Value{high, d.ladder[2], low}
	default:
		// With both ends within the ladder, it has every whole number of the type, or one between any two marks.
		of.Whole = of.Kind == types.Number && choice == 1
		of.Low = &types.Bound{Value: low, Exclusive: r.IntN(2) == 0}
		of.High = &types.Bound{Value: high, Exclusive: r.IntN(2) == 0}
	}
	return &of
}

func (d dimension) keysOf(of *types.Type) []value.Value {
	return slices.DeleteFunc(append(slices.Clone(d.ladder), value.Value{}), func(key value.Value) bool {
		return of.Problems(key) != nil || d.Type.Problems(key) != nil
	})
}

// randomTest makes a test whose ranges span up to width marks. One in rarity is broad.
func (d dimension) randomTest(r *rand.Rand, width, rarity int) (test Test) {
	broad := r.IntN(rarity) == 0
	if broad && r.IntN(2) == 0 {
		return Test{Not: true}
	}
	test.Not = broad && r.IntN(2) == 0
	test.Null = d.Type.Optional && r.IntN(4) == 0
	marks := len(d.ladder) / 2
	for range 1 + r.IntN(3)/2 {
		low := r.IntN(marks)
		high := min(low+r.IntN(width+1), marks-1)
		term := Exactly(d.ladder[2*low+1])
		switch {
		case d.Type.Kind == types.Boolean:
			term = Exactly(d.ladder[r.IntN(2)])
		case d.Type.Kind == types.Text:
		case broad && r.IntN(2) == 0:
			term = Term{Low: term.Low, LowOpen: r.IntN(2) == 0}
		case broad:
			term = Term{High: term.Low, HighOpen: r.IntN(2) == 0}
		case low < high:
			term = Term{Low: term.Low, High: d.ladder[2*high+1], LowOpen: r.IntN(2) == 0, HighOpen: r.IntN(2) == 0}
		}
		test.Terms = append(test.Terms, term)
	}
	return test
}

type worldSize struct{ rows, columns, marks, width, rarity int }

func smallSize(r *rand.Rand) worldSize {
	return worldSize{rows: 1 + r.IntN(14), columns: 1 + r.IntN(3), marks: 3, width: 2, rarity: 1 + r.IntN(4)}
}

func newWorld(t testing.TB, r *rand.Rand, policy Policy, size worldSize) *world {
	grades := []value.Value{value.Text("high"), value.Text("low")}
	w := &world{Table: &Table{Name: "w", File: "w.csv", Policy: policy, Results: []Column{
		{Key: "rate", Type: &types.Type{Kind: types.Number}},
		{Key: "grade", Type: &types.Type{Kind: types.Text, Choices: grades}},
	}}}
	if policy.Aggregates() {
		w.Aggregate = "rate"
	}
	for c := range size.columns {
		d := newDimension(r, fmt.Sprint("c", c), size.marks)
		w.dimensions = append(w.dimensions, d)
		w.By = append(w.By, d.Column)
	}
	for i := range size.rows {
		row := Row{Line: i + 2, Results: []value.Value{value.Int(r.Int64N(3)), grades[r.IntN(2)]}}
		var tests []Test
		for _, d := range w.dimensions {
			test := d.randomTest(r, size.width, size.rarity)
			tests = append(tests, test)
			row.Tests = append(row.Tests, test.Spell(d.Type.Kind))
		}
		w.Rows = append(w.Rows, row)
		w.tests = append(w.tests, tests)
	}
	if err := w.Validate(); err != nil {
		t.Fatal(err)
	}
	return w
}

func naiveOrder(kind types.Kind, a, b value.Value) int {
	switch kind {
	case types.Number:
		return value.Compare(a, b)
	case types.Time:
		return must(time.Parse(time.RFC3339, a.Text())).Compare(must(time.Parse(time.RFC3339, b.Text())))
	case types.Boolean:
		return oneIf(a.Bool()) - oneIf(b.Bool())
	}
	return strings.Compare(a.Text(), b.Text())
}

func passes(test Test, kind types.Kind, key value.Value) bool {
	in := test.Null && key.IsNil()
	for _, term := range test.Terms {
		if key.IsNil() {
			if test.Not && !term.Low.Equal(term.High) {
				return false
			}
			continue
		}
		above := term.Low.IsNil() || naiveOrder(kind, key, term.Low) >= oneIf(term.LowOpen)
		below := term.High.IsNil() || naiveOrder(kind, term.High, key) >= oneIf(term.HighOpen)
		in = in || above && below
	}
	return in != test.Not
}

// scan returns the rows that match keys, in the order of the sheet.
func (w *world) scan(keys []value.Value) (rows []int32) {
	for row, tests := range w.tests {
		c := 0
		for c < len(tests) && passes(tests[c], w.By[c].Type.Kind, keys[c]) {
			c++
		}
		if c == len(tests) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// hits returns the rows that give the result.
func (w *world) hits(keys []value.Value) []int32 {
	rows := w.scan(keys)
	if w.Policy == Priority || w.Policy == OutputOrder {
		isLow := func(row int32) int { return oneIf(w.Rows[row].Results[1].Text() == "low") }
		slices.SortStableFunc(rows, func(a, b int32) int { return isLow(a) - isLow(b) })
	}
	if w.Policy.SingleHit() {
		return rows[:min(1, len(rows))]
	}
	return rows
}

func (w *world) result(hits []int32) value.Value {
	var records []value.Value
	var rates []int64
	var sum int64
	for _, row := range hits {
		results := w.Rows[row].Results
		records = append(records,
			value.Record(value.Field{Key: "rate", Value: results[0]}, value.Field{Key: "grade", Value: results[1]}))
		rate, _ := results[0].Int64()
		rates = append(rates, rate)
		sum += rate
	}
	switch {
	case w.Policy == Collect || w.Policy == OutputOrder:
		return value.List(records)
	case w.Policy == CollectCount:
		return value.Int(int64(len(hits)))
	case w.Policy == CollectSum:
		return value.Int(sum)
	case len(hits) == 0:
		return value.Value{}
	case w.Policy == CollectMin:
		return value.Int(slices.Min(rates))
	case w.Policy == CollectMax:
		return value.Int(slices.Max(rates))
	}
	return records[0]
}

// allKeys returns every combination of keys that fit the columns, and the domains if there are any.
func (w *world) allKeys(domains []*types.Type) [][]value.Value {
	all := [][]value.Value{nil}
	for c, d := range w.dimensions {
		keys := d.keys
		if domains != nil && domains[c] != nil {
			keys = d.keysOf(domains[c])
		}
		var longer [][]value.Value
		for _, start := range all {
			for _, key := range keys {
				longer = append(longer, append(slices.Clone(start), key))
			}
		}
		all = longer
	}
	return all
}

func (w *world) String() string {
	s := fmt.Sprintln(w.Policy, w.columnTypes())
	for row := range min(len(w.Rows), 20) {
		s += fmt.Sprintln(w.Rows[row].Line, w.DescribeRow(row))
	}
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
