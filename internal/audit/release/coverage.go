package release

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/rule"
)

// Coverage is how much of a rule its passing cases ran.
type Coverage struct {
	Lines Ratio `json:"lines"`
	// Branches has two for each line with a condition: true and false.
	Branches   Ratio    `json:"branches"`
	NeverRun   []Place  `json:"lines_never_run"`
	NeverTaken []Branch `json:"branches_never_taken"`
	// Tables is absent for a rule that has none.
	Tables []TableCoverage `json:"tables,omitempty"`
}

// TableCoverage is how many of a decision table's rows gave the result of a look-up.
type TableCoverage struct {
	Name string `json:"name"`
	File string `json:"file"`
	Rows Ratio  `json:"rows"`
	// NeverHit has the lines in the sheet of the first 20 rows that did not.
	NeverHit []int `json:"lines_never_hit"`
}

const maxNeverHit = 20

// Ratio is how many were covered, of how many.
type Ratio struct {
	Covered int `json:"covered"`
	Total   int `json:"total"`
}

// Place is a line of source.
type Place struct {
	File string `json:"file,omitzero"` // as its Import names it; empty for the main file
	Line int    `json:"line"`
}

// Branch is one result of a condition.
type Branch struct {
	Place
	Result bool `json:"verdict"`
}

// lineHits records, as a set of the bits below, what some runs did at each line of source and row of a table.
type lineHits map[site]uint8

// A site is a line of source, or a row of a table.
type site struct {
	at    rule.Position
	table string
	row   int32
}

const (
	ran = 1 << iota
	wasTrue
	wasFalse
)

func (r lineHits) note(e rule.Event) {
	switch {
	case e.Kind == rule.Statement:
		r[site{at: e.At}] |= ran
	case e.Kind == rule.Condition && e.Result:
		r[site{at: e.At}] |= wasTrue
	case e.Kind == rule.Condition:
		r[site{at: e.At}] |= wasFalse
	case e.Kind == rule.LookUp:
		for _, row := range e.Rows {
			r[site{table: e.Name, row: row}] = ran
		}
	}
}

func (r lineHits) add(other lineHits) {
	for at, did := range other {
		r[at] |= did
	}
}

func (r lineHits) coverage(program *rule.Program) Coverage {
	c := Coverage{NeverRun: []Place{}, NeverTaken: []Branch{}}
	sources := program.Sources()
	statements, conditions := program.Sites()
	for _, at := range distinct(statements) {
		c.Lines.Total++
		if r[site{at: at}]&ran == 0 {
			c.NeverRun = append(c.NeverRun, Place{sources[at.File].Name, at.Line})
		}
	}
	for _, at := range distinct(conditions) {
		c.Branches.Total += 2
		for _, bit := range []uint8{wasTrue, wasFalse} {
			if r[site{at: at}]&bit == 0 {
				c.NeverTaken = append(c.NeverTaken, Branch{Place{sources[at.File].Name, at.Line}, bit == wasTrue})
			}
		}
	}
	c.Lines.Covered = c.Lines.Total - len(c.NeverRun)
	c.Branches.Covered = c.Branches.Total - len(c.NeverTaken)
	for _, t := range compiled.Of(program).Artifact.Tables {
		c.Tables = append(c.Tables, r.tableCoverage(t))
	}
	return c
}

func (r lineHits) tableCoverage(t *table.Table) TableCoverage {
	c := TableCoverage{Name: t.Name, File: t.File, Rows: Ratio{Total: len(t.Rows)}, NeverHit: []int{}}
	for i, row := range t.Rows {
		if r[site{table: t.Name, row: int32(i)}] != 0 {
			c.Rows.Covered++
		} else if len(c.NeverHit) < maxNeverHit {
			c.NeverHit = append(c.NeverHit, row.Line)
		}
	}
	return c
}

func distinct(places []rule.Position) []rule.Position {
	seen := map[rule.Position]bool{}
	for _, at := range places {
		seen[at] = true
	}
	return slices.SortedFunc(maps.Keys(seen), func(a, b rule.Position) int {
		return cmp.Or(a.File-b.File, a.Line-b.Line)
	})
}
