package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// Conflict is two rows that the hit policy does not allow to overlap.
type Conflict struct {
	Lines [2]int        // the earlier first
	Keys  []value.Value // that both match
}

// MaxConflicts is how many conflicts [Table.Conflicts] looks for.
const MaxConflicts = 10

// Conflicts returns overlapping rows: under Unique any two, under Any two with different results, and under Priority
// two with different results of the same rank. It misses none, but stops at MaxConflicts, and pairs each row with only
// one before it.
func (t *Table) Conflicts() []Conflict {
	if t.Policy != Unique && t.Policy != Any && t.Policy != Priority {
		return nil
	}
	// Sorted by rank and then by class, a row's rivals are one stretch: those of its rank before its class.
	ranks, classes := t.ranks(), t.classes()
	order := countTo(len(t.Rows))
	slices.SortStableFunc(order, func(a, b int32) int {
		return cmp.Or(slices.Compare(ranks[a], ranks[b]), cmp.Compare(classes[a], classes[b]))
	})
	g := newGrid(t, order, nil)
	finder := newOverlapFinder(g)

	var conflicts []Conflict
	var rivals span
	var keys region
	for row := int32(1); int(row) < len(order) && len(conflicts) < MaxConflicts; row++ {
		if !slices.Equal(ranks[order[row]], ranks[order[row-1]]) {
			rivals.low = row
		}
		if classes[order[row]] != classes[order[row-1]] {
			rivals.high = row
		}
		keys = g.regionOf(keys, row)
		for rival := range finder.meeting(keys, rivals) {
			conflicts = append(conflicts, g.conflict(rival, row))
			break
		}
	}
	slices.SortFunc(conflicts, func(a, b Conflict) int { return slices.Compare(a.Lines[:], b.Lines[:]) })
	return conflicts
}

// classes numbers the rows so that two may overlap if their numbers are equal.
func (t *Table) classes() []int32 {
	classes := countTo(len(t.Rows))
	if t.Policy == Unique {
		return classes
	}
	first := map[string]int32{}
	for i, row := range t.Rows {
		results := value.List(row.Results).String()
		if class, seen := first[results]; seen {
			classes[i] = class
		} else {
			first[results] = classes[i]
		}
	}
	return classes
}

func (g *grid) conflict(a, b int32) Conflict {
	point := make([]int32, len(g.axes))
	for c, axis := range g.axes {
		point[c], _ = axis.cells[a].firstCommon(axis.cells[b])
	}
	return Conflict{Lines: [2]int{min(g.line(a), g.line(b)), max(g.line(a), g.line(b))}, Keys: g.example(point)}
}

// DescribeConflict words a conflict, with its remedy.
func (t *Table) DescribeConflict(c Conflict) string {
	remedy := `; change a test, or choose a hit policy such as "first"`
	switch t.Policy {
	case Any:
		remedy = `, and their results differ; change a test or a result, or choose a hit policy such as "first"`
	case Priority:
		remedy = `, and their results differ but rank the same; change a test, or rank another column with "one of"`
	}
	return fmt.Sprintf("lines %d and %d both match %s%s", c.Lines[0], c.Lines[1], t.DescribeKeys(c.Keys), remedy)
}
