package observe

import (
	"fmt"

	"github.com/reprise/reprise/internal/traffic/compare"
)

// This file compares how many rows two writes changed. The server gives one number for a statement, so where a
// statement has several changes, only the sums can be compared.

func rowsChanged(was, now int) compare.Difference {
	const path = "affected_rows"
	return compare.Difference{Path: path, Pattern: path, Change: fmt.Sprintf("changed from %d to %d", was, now)}
}

// rowDifference compares the rows of two changes, if their statements show them.
func rowDifference(recorded, live *change) (_ compare.Difference, differs bool) {
	shows := func(c *change) bool {
		return c.countsRows && c.fate == committed && (len(c.changes) == 1 || c.rows == 0)
	}
	if !shows(recorded) || !shows(live) || recorded.rows == live.rows {
		return compare.Difference{}, false
	}
	return rowsChanged(recorded.rows, live.rows), true
}

// batchRows gathers the statements that matched where one side was a batch.
type batchRows struct {
	groups  []*batchGroup
	byShape map[shape]*batchGroup
	// paired counts the changes of each statement that are in a group.
	paired map[*write]int
}

type batchGroup struct {
	recorded, live *change // the first pair
	writes         []*write
	was, now       int
}

func (g *batchGroup) difference() compare.Difference { return rowsChanged(g.was, g.now) }

func (b *batchRows) add(recorded, live *change) {
	if len(recorded.changes) == 1 && len(live.changes) == 1 || !recorded.countsRows || !live.countsRows ||
		recorded.fate != committed || recorded.startup {
		return
	}
	if b.byShape == nil {
		b.byShape = map[shape]*batchGroup{}
		b.paired = map[*write]int{}
	}
	g := b.byShape[live.shape]
	if g == nil {
		g = &batchGroup{recorded: recorded, live: live}
		b.byShape[live.shape] = g
		b.groups = append(b.groups, g)
	}
	b.paired[recorded.write]++
	if b.paired[recorded.write] == 1 {
		g.writes = append(g.writes, recorded.write)
		g.was += recorded.rows
	}
	b.paired[live.write]++
	if b.paired[live.write] == 1 {
		g.writes = append(g.writes, live.write)
		g.now += live.rows
	}
}

// differing returns the groups whose sums differ, and that hold the whole of each of their statements.
func (b *batchRows) differing() (list []*batchGroup) {
	for _, g := range b.groups {
		whole := true
		for _, w := range g.writes {
			whole = whole && b.paired[w] == len(w.changes)
		}
		if whole && g.was != g.now {
			list = append(list, g)
		}
	}
	return list
}
