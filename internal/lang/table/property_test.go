package table

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

func (w *world) checkLookUp(t *testing.T, x *Index, keys []value.Value) {
	t.Helper()
	result, rows, err := x.LookUp(keys, nil)
	want := w.hits(keys)
	if err != nil || !slices.Equal(rows, want) || !result.Equal(w.result(want)) {
		t.Fatalf("%v gave %v from rows %v, %v; want %v from %v in\n%v", keys, result, rows, err, w.result(want), want, w)
	}
	if misfit := w.ResultType().Problems(result); misfit != nil && (len(rows) > 0 || !w.Policy.NeedsMatch()) {
		t.Fatalf("the result %v in\n%v", misfit, w)
	}
}

func TestLookUpAgreesWithAScanOfSmallTables(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 600 {
		w := newWorld(t, r, policies[i%len(policies)], smallSize(r))
		x := NewIndex(w.Table)
		all := w.allKeys(nil)
		for _, keys := range all {
			w.checkLookUp(t, x, keys)
		}
		if len(all) == 0 {
			continue
		}
		for c, d := range w.dimensions {
			for _, key := range append(d.ladder, value.Value{}, value.List(nil)) {
				keys := slices.Clone(all[0])
				keys[c] = key
				if _, _, err := x.LookUp(keys, nil); (err == nil) != (d.Type.Problems(key) == nil) {
					t.Fatalf("%v gave the error %v in\n%v", keys, err, w)
				}
			}
		}
	}
}

func TestLookUpAgreesWithAScanOfLargeTables(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var exactSieves, inexactSieves, searchedBranches, forks int
	for i := range 45 {
		size := worldSize{rows: 1000, columns: 1 + r.IntN(4), marks: 5 << r.IntN(9), rarity: 2 << r.IntN(10)}
		size.width = 1 + size.marks>>r.IntN(6)
		w := newWorld(t, r, []Policy{First, Collect, Priority}[i%3], size)
		x := NewIndex(w.Table)
		for _, l := range x.tree.leaves {
			exactSieves += oneIf(l.sieve != nil && l.sieve.inexact == 0)
			inexactSieves += oneIf(l.sieve != nil && l.sieve.inexact != 0)
		}
		forks += len(x.tree.forks)
		for _, b := range x.tree.branches {
			searchedBranches += oneIf(b.cuts != nil)
		}
		for range 30 {
			if keys, ok := w.keysNear(r, r.IntN(size.rows)); ok {
				w.checkLookUp(t, x, keys)
			}
		}
	}
	if min(exactSieves, inexactSieves, searchedBranches, forks) == 0 {
		t.Errorf("some part of the tree went untested: %d, %d, %d, %d", exactSieves, inexactSieves, searchedBranches, forks)
	}
}

// keysNear returns keys of which most pass a row's tests, since random ones would seldom match any row.
func (w *world) keysNear(r *rand.Rand, row int) (keys []value.Value, ok bool) {
	for c, d := range w.dimensions {
		if len(d.keys) == 0 {
			return nil, false
		}
		key := d.keys[r.IntN(len(d.keys))]
		if terms := w.tests[row][c].Terms; len(terms) > 0 && r.IntN(8) > 0 {
			end := []value.Value{terms[0].Low, terms[0].High}[r.IntN(2)]
			if d.Type.Problems(end) == nil {
				key = end
			}
		}
		keys = append(keys, key)
	}
	return keys, true
}

func (w *world) mayNotOverlap(a, b int32) bool {
	x, y := w.Rows[a].Results, w.Rows[b].Results
	differ := !value.List(x).Equal(value.List(y))
	return w.Policy == Unique || w.Policy == Any && differ || w.Policy == Priority && differ && x[1].Equal(y[1])
}

func (w *world) checkConflicts(t *testing.T, exist bool) {
	t.Helper()
	conflicts := w.Conflicts()
	if exist != (len(conflicts) > 0) {
		t.Fatalf("found the conflicts %v in\n%v", conflicts, w)
	}
	for _, c := range conflicts {
		a, b := int32(c.Lines[0]-2), int32(c.Lines[1]-2)
		_, _, err := NewIndex(w.Table).LookUp(c.Keys, nil)
		rows := w.scan(c.Keys)
		if err != nil || a >= b || !slices.Contains(rows, a) || !slices.Contains(rows, b) || !w.mayNotOverlap(a, b) {
			t.Fatalf("%v is no conflict (%v) in\n%v", c, err, w)
		}
	}
}

func TestConflictsAgreeWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for i := range 1500 {
		size := smallSize(r)
		size.rows = 2 + r.IntN(4)
		w := newWorld(t, r, policies[i%5], size)
		exist := false
		for _, keys := range w.allKeys(nil) {
			rows := w.scan(keys)
			for i, a := range rows {
				exist = exist || slices.ContainsFunc(rows[:i], func(b int32) bool { return w.mayNotOverlap(a, b) })
			}
		}
		w.checkConflicts(t, exist)
	}
}

func TestTheOverlapFinderAgreesWithComparingEachPair(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 30 {
		size := worldSize{rows: 400, columns: 1 + r.IntN(3), marks: 5 << r.IntN(8), rarity: 2 << r.IntN(8)}
		size.width = 1 + size.marks>>r.IntN(6)
		g := newGrid(newWorld(t, r, Unique, size).Table, countTo(size.rows), nil)
		finder := newOverlapFinder(g)
		for row := range int32(size.rows) {
			keys := g.regionOf(nil, row)
			among := span{r.Int32N(row + 1), row}
			want := slices.DeleteFunc(countTo(int(row))[among.low:], func(other int32) bool { return !g.meets(other, keys) })
			if got := slices.Collect(finder.meeting(keys, among)); !slices.Equal(got, want) {
				t.Fatalf("row %d meets %v, want %v", row, got, want)
			}
		}
	}
}

func TestUnreachableAgreesWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for i := range 1000 {
		w := newWorld(t, r, policies[1+i%(len(policies)-1)], smallSize(r))
		hit := map[int32]bool{}
		for _, keys := range w.allKeys(nil) {
			for _, row := range w.hits(keys) {
				hit[row] = true
			}
		}
		var got, want []int
		for i, row := range w.Rows {
			if !hit[int32(i)] {
				want = append(want, row.Line)
			}
		}
		hidden, complete := w.Unreachable()
		for _, h := range hidden {
			got = append(got, h.Line)
		}
		if !complete || !slices.Equal(got, want) {
			t.Fatalf("unreachable are %v, want %v in\n%v", got, want, w)
		}
	}
}

func TestGapsAgreeWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	sorts := map[GapSort]int{}
	for i := range 1500 {
		w := newWorld(t, r, policies[i%len(policies)], smallSize(r))
		domains := make([]*types.Type, len(w.By))
		exist := false
		for c, d := range w.dimensions {
			if r.IntN(2) == 0 {
				domains[c] = d.narrowed(r)
				domains[c].Optional = r.IntN(2) == 0
				exist = exist || slices.ContainsFunc(domains[c].Choices, func(v value.Value) bool {
					return d.Type.Problems(v) != nil
				})
			}
		}
		refusedChoice := exist
		for _, keys := range w.allKeys(domains) {
			exist = exist || len(w.scan(keys)) == 0
		}
		gaps, complete := w.Gaps(domains)
		if refusedChoice {
			continue // TestGaps has these.
		}
		if !complete || exist != (len(gaps) > 0) {
			t.Fatalf("found the gaps %v for %v in\n%v", gaps, domains, w)
		}
		for _, gap := range gaps {
			sorts[gap.Sort]++
			for c, key := range gap.Keys {
				if w.By[c].Type.Problems(key) != nil || domains[c] != nil && domains[c].Problems(key) != nil {
					t.Fatalf("the gap %v does not fit %v in\n%v", gap, domains, w)
				}
			}
			if rows := w.scan(gap.Keys); len(rows) > 0 {
				t.Fatalf("the gap %v matches rows %v in\n%v", gap, rows, w)
			}
		}
	}
	if len(sorts) != len(gapSorts) {
		t.Errorf("only some sorts came up: %v", sorts)
	}
}
