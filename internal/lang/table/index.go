package table

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Index answers look-ups in one table. It is safe for concurrent use.
type Index struct {
	tree    *tree
	records []value.Value // of each row of the grid, if the policy gives records
	column  int           // of Results, if the policy aggregates
}

// NewIndex indexes t, in time and memory that are close to linear in its size.
func NewIndex(t *Table) *Index {
	g := newGrid(t, t.precedence(), nil)
	for _, a := range g.axes {
		if a.Inferred && a.kind == types.Text {
			a.foldTexts()
		}
		a.tests = nil // They are most of the memory, and a look-up needs only their atoms.
	}
	x := &Index{tree: newTree(g), column: t.aggregateColumn()}
	if !t.Policy.Aggregates() && t.Policy != CollectCount {
		x.records = recordsOf(g)
	}
	return x
}

func recordsOf(g *grid) []value.Value {
	shape := value.NewShape(slices.Sorted(slices.Values(keysOf(g.Results))))
	positions := make([]int, len(g.Results))
	for i, c := range g.Results {
		positions[i] = shape.Index(c.Key)
	}
	var arena value.Arena
	records := make([]value.Value, len(g.order))
	for i, row := range g.order {
		var fields []value.Value
		records[i], fields = arena.Record(shape)
		for j, result := range g.Rows[row].Results {
			fields[positions[j]] = result
		}
	}
	return records
}

// LookUp takes one key for each column of By. It returns the result, and the indexes in Rows of the rows that gave it:
// one under a single-hit policy, and otherwise all that match, in the order of the result. They are in the memory of
// scratch if they fit.
//
// If nothing matches, rows is empty. The result is then an empty list or 0, unless the policy [Policy.NeedsMatch],
// for which it is nil and [Table.NoMatch] words the error.
//
// Under a single-hit policy it allocates nothing, unless a number or a time has too many digits for an int64.
//
// The error is for the leftmost key that its column does not accept, or for a sum that is out of range.
func (x *Index) LookUp(keys []value.Value, scratch []int32) (result value.Value, rows []int32, err error) {
	g := x.tree.grid
	var point [MaxBy]int32
	for c, a := range g.axes {
		point[c] = a.atom(&keys[c])
		if point[c] == refused {
			return value.Value{}, scratch[:0], a.refusal(g.Name, keys[c])
		}
	}
	rows = x.tree.find(&point, scratch)
	switch {
	case !x.tree.firstOnly:
		result, err = x.combine(rows)
	case len(rows) > 0:
		result = x.records[rows[0]]
	}
	if x.tree.reordered {
		for i, row := range rows {
			rows[i] = g.order[row]
		}
	}
	return result, rows, err
}

// combine returns the result of a policy that takes every row that matches.
func (x *Index) combine(rows []int32) (result value.Value, err error) {
	g := x.tree.grid
	switch g.Policy {
	case CollectCount:
		return value.Int(int64(len(rows))), nil
	case CollectSum:
		result = value.Int(0)
		for _, row := range rows {
			if result, err = value.Add(result, g.Rows[row].Results[x.column]); err != nil {
				return value.Value{}, fmt.Errorf("table %s cannot add up %s: %w", g.Name, g.Aggregate, err)
			}
		}
	case CollectMin, CollectMax:
		better := 1 - 2*oneIf(g.Policy == CollectMin)
		for _, row := range rows {
			v := g.Rows[row].Results[x.column]
			if result.IsNil() || compare(g.Results[x.column].Type.Kind, v, result) == better {
				result = v
			}
		}
	default:
		items := make([]value.Value, len(rows))
		for i, row := range rows {
			items[i] = x.records[row]
		}
		result = value.List(items)
	}
	return result, nil
}

// NoMatch returns the error for a look-up that no row matches and that has no default.
func (t *Table) NoMatch(keys []value.Value) error {
	return fmt.Errorf(`table %s has no row for %s; add one, or give the look-up an "otherwise"`,
		t.Name, t.DescribeKeys(keys))
}
