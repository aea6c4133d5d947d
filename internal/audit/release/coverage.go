package release

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reprise/reprise/rule"
)

// Coverage is how much of a rule its passing cases ran.
type Coverage struct {
	Lines Ratio `json:"lines"`
	// Branches has two for each line with a condition: true and false.
	Branches   Ratio    `json:"branches"`
	NeverRun   []Place  `json:"lines_never_run"`
	NeverTaken []Branch `json:"branches_never_taken"`
}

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

// lineHits records, as a set of the bits below, what some runs did at each line.
type lineHits map[rule.Position]uint8

const (
	ran = 1 << iota
	wasTrue
	wasFalse
)

func (r lineHits) note(e rule.Event) {
	switch {
	case e.Kind == rule.Statement:
		r[e.At] |= ran
	case e.Kind == rule.Condition && e.Result:
		r[e.At] |= wasTrue
	case e.Kind == rule.Condition:
		r[e.At] |= wasFalse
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
		if r[at]&ran == 0 {
			c.NeverRun = append(c.NeverRun, Place{sources[at.File].Name, at.Line})
		}
	}
	for _, at := range distinct(conditions) {
		c.Branches.Total += 2
		for _, bit := range []uint8{wasTrue, wasFalse} {
			if r[at]&bit == 0 {
				c.NeverTaken = append(c.NeverTaken, Branch{Place{sources[at.File].Name, at.Line}, bit == wasTrue})
			}
		}
	}
	c.Lines.Covered = c.Lines.Total - len(c.NeverRun)
	c.Branches.Covered = c.Branches.Total - len(c.NeverTaken)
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
