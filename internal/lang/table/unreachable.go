package table

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/text"
)

// HiddenRow is a row that no look-up can give.
type HiddenRow struct {
	Line int
	// By are the lines of the rows that win instead: one that does so alone, or else all that overlap it. It is empty
	// if no key of the columns' types passes the row's tests.
	By []int
}

// MaxHiddenRows is how many rows [Table.Unreachable] looks for.
const MaxHiddenRows = 20

// Unreachable returns the rows that no look-up can give, by line. Under First, Any and Priority, that includes a row
// whose keys all go to others. complete is false if there may be more: it found MaxHiddenRows, or ran out of steps.
func (t *Table) Unreachable() (hidden []HiddenRow, complete bool) {
	g := newGrid(t, t.precedence(), nil)
	var rivalry *contest
	if t.Policy.SingleHit() && t.Policy != Unique {
		rivalry = &contest{tree: newTree(g), finder: newOverlapFinder(g), search: newSearch(g)}
	}
	complete = true
	var keys region
	for row := range int32(len(g.order)) {
		if len(hidden) == MaxHiddenRows {
			complete = false
			break
		}
		keys = g.regionOf(keys, row)
		switch {
		case keys.isEmpty():
			hidden = append(hidden, HiddenRow{Line: g.line(row)})
		case rivalry == nil || rivalry.winsACorner(row, keys):
		case rivalry.search.exhausted():
			complete = false
		default:
			if by := rivalry.hiders(row, keys); by != nil {
				hidden = append(hidden, HiddenRow{Line: g.line(row), By: by})
			}
			complete = complete && !rivalry.search.exhausted()
		}
	}
	slices.SortFunc(hidden, func(a, b HiddenRow) int { return a.Line - b.Line })
	return hidden, complete
}

// A contest decides whether a row wins any key from the rows before it.
type contest struct {
	tree   *tree
	finder *overlapFinder
	search *search
}

// winsACorner tries a few keys that settle the matter for most rows: the least, the greatest, and the one at the
// thresholds of tests such as "< 5" and ">= 9".
func (c *contest) winsACorner(row int32, keys region) bool {
	var least, greatest, thresholds [MaxBy]int32
	for i, atoms := range keys {
		least[i] = atoms[0].low
		greatest[i] = atoms[len(atoms)-1].high - 1
		thresholds[i] = least[i]
		if least[i] == 0 {
			thresholds[i] = greatest[i]
		}
	}
	var scratch [1]int32
	for _, corner := range [...]*[MaxBy]int32{&thresholds, &least, &greatest} {
		if c.tree.find(corner, scratch[:])[0] == row {
			return true
		}
	}
	return false
}

// hiders returns the lines for [HiddenRow.By], or nil if the row wins some key or the search was cut short.
func (c *contest) hiders(row int32, keys region) (lines []int) {
	const wordsPerStep = 32
	rivals := slices.Collect(c.finder.meeting(keys, span{0, row}))
	c.search.budget -= c.finder.words/wordsPerStep + c.finder.tested
	c.finder.words = 0
	c.finder.tested = 0

	for _, rival := range rivals {
		if c.search.coveredDepth(rival, keys) == 0 {
			return []int{c.tree.line(rival)}
		}
	}
	wins := false
	c.search.uncovered(keys, rivals, func([]int32) bool {
		wins = true
		return false
	})
	if wins || c.search.exhausted() {
		return nil
	}
	for _, rival := range rivals {
		lines = append(lines, c.tree.line(rival))
	}
	slices.Sort(lines)
	return lines
}

// String words h for a warning.
func (h HiddenRow) String() string {
	const shown = 5
	if len(h.By) == 0 {
		return fmt.Sprintf("line %d can never be hit: no key of the columns' types passes its tests", h.Line)
	}
	var first []int64
	for _, line := range h.By[:min(len(h.By), shown)] {
		first = append(first, int64(line))
	}
	return fmt.Sprintf("line %d can never be hit: every key that it matches goes to %s",
		h.Line, text.Lines(first, len(h.By)))
}
