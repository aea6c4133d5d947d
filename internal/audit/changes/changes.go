// Package changes compares what two versions of a rule hold besides their source: the types of their inputs, their
// decision tables, their own files and the rules of their time zones. Start at [Between].
//
// Everything here comes from the two artifacts, so it holds nothing from a run. Its text came from files that people
// wrote, and has to be escaped for a terminal or a page.
package changes

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/rule"
)

// Set is how two versions differ. It survives a round trip through JSON.
type Set struct {
	Inputs []types.Change `json:"inputs"`
	Tables []Table        `json:"tables"`
	Files  []File         `json:"files"`
	Zones  []Zone         `json:"zones"`
}

// How is the way in which one thing differs.
type How string

// The ways.
const (
	Added   How = "added"
	Removed How = "removed"
	Changed How = "changed"
	Moved   How = "moved" // of a row, in a table whose order matters
)

// Between compares two versions. If before is nil, everything in after is added, and no rows are listed.
func Between(before, after *rule.Program) *Set {
	now := compiled.Of(after)
	old := compiled.Parts{Artifact: new(bytecode.Artifact)}
	if before != nil {
		old = compiled.Of(before)
	}
	s := &Set{
		Inputs: compareInputs(old, now),
		Tables: compareTables(old.Artifact.Tables, now.Artifact.Tables, before != nil),
		Files:  compareFiles(old.Artifact.Data, now.Artifact.Data),
		Zones:  compareZones(old.Artifact.Zones, now.Artifact.Zones),
	}
	for i := range s.Inputs {
		s.Inputs[i].Stricter = s.Inputs[i].Stricter && before != nil
	}
	return s
}

// IsEmpty reports whether nothing differs. s may be nil.
func (s *Set) IsEmpty() bool {
	return s == nil || len(s.Inputs)+len(s.Tables)+len(s.Files)+len(s.Zones) == 0
}

// Table returns the changes to the table with a name, or nil. s may be nil.
func (s *Set) Table(name string) *Table {
	if s == nil {
		return nil
	}
	if i := slices.IndexFunc(s.Tables, func(t Table) bool { return t.Name == name }); i >= 0 {
		return &s.Tables[i]
	}
	return nil
}

// compareInputs treats a name that the old version took from its input without declaring it as one of any type.
// Declaring a type for it can then refuse an input, even if the type is optional.
func compareInputs(old, now compiled.Parts) []types.Change {
	before := old.DeclaredInputs()
	after := now.DeclaredInputs()
	for _, v := range old.Artifact.Variables {
		if v.IsInput() && !v.Declared && after.Field(v.Key) != nil {
			before.Fields = append(before.Fields, types.Field{Key: v.Key, Type: types.Untyped})
		}
	}
	return append([]types.Change{}, types.Diff(before, after)...)
}

// A pair is one thing in both versions. One side is nil if that version lacks it.
type pair[T any] struct{ old, now *T }

func (p pair[T]) how() How {
	switch {
	case p.old == nil:
		return Added
	case p.now == nil:
		return Removed
	}
	return Changed
}

// latest returns the new side, or the old one if there is no other.
func (p pair[T]) latest() *T {
	if p.now == nil {
		return p.old
	}
	return p.now
}

// pairBy pairs the items that have equal keys, in the order of now, and then lists those that are only in old.
func pairBy[T any, K comparable](old, now []*T, key func(*T) K) (pairs []pair[T]) {
	unpaired := map[K]*T{}
	for _, item := range old {
		unpaired[key(item)] = item
	}
	for _, item := range now {
		pairs = append(pairs, pair[T]{unpaired[key(item)], item})
		delete(unpaired, key(item))
	}
	for _, item := range old {
		if unpaired[key(item)] != nil {
			pairs = append(pairs, pair[T]{old: item})
		}
	}
	return pairs
}
