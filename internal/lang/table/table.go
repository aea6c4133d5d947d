// Package table holds decision tables: their stored form, look-ups in them, and the checks of their rows. Start at
// [Table] and [Index.LookUp]. Package tablefile reads a table from a sheet.
//
// Everything here works on one picture. The tests of a column cut its possible keys into atoms, numbered from 0, such
// that no test tells two keys of one atom apart (axis.go). A test is then a set of small integers, a row is a product
// of such sets, and the keys of a look-up are a point. A decision tree finds the rows that hold a point (tree.go), bit
// sets find the rows that meet another (sieve.go), and a sweep finds the points that no row holds (search.go).
//
// A rule can observe the results and the errors of a look-up, so they are frozen with the instruction set.
package table

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// The limits of one table.
const (
	MaxRows      = 200_000
	MaxBy        = 32        // columns of tests
	MaxCells     = 2_000_000 // a test that lists several values or ranges counts once for each
	MaxTextBytes = 1000      // of one text in a test
)

// Table is a decision table. Its JSON is its form in an artifact. Every function of this package assumes that it
// passed [Table.Validate] and does not change afterwards.
type Table struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Sheet  string `json:"sheet,omitzero"` // of a workbook
	Policy Policy `json:"policy"`
	// Aggregate is the key of the result column that CollectSum, CollectMin or CollectMax works on.
	Aggregate string   `json:"aggregate,omitzero"`
	By        []Column `json:"by"`      // in the order of a look-up's keys
	Results   []Column `json:"results"` // in the order of the sheet
	Rows      Rows     `json:"rows"`
}

// Column is a column of tests or of results.
type Column struct {
	Key string `json:"key"`
	// Type is that of the results, or of the keys that the tests accept. If no test shows a kind, it is types.Any.
	Type *types.Type `json:"type"`
	// Inferred marks a column of tests whose type the rule does not declare. If its tests name only whole numbers, a
	// key may also be the text of one. If they name text, a key that differs from one only in letter case or
	// surrounding space is an error.
	Inferred bool `json:"inferred,omitzero"`
}

// Row is one row of a table.
type Row struct {
	Line    int           // in the sheet, from 1
	Tests   []string      // one for each of By, as [Test.Spell] writes it
	Results []value.Value // one for each of Results
}

// ResultType returns the type of what a look-up gives.
func (t *Table) ResultType() *types.Type {
	switch t.Policy {
	case CollectCount:
		return &types.Type{Kind: types.Number, Whole: true}
	case CollectSum:
		return &types.Type{Kind: types.Number, Whole: t.Results[t.aggregateColumn()].Type.Whole}
	case CollectMin, CollectMax:
		return t.Results[t.aggregateColumn()].Type
	}
	record := &types.Type{Kind: types.Record}
	for _, c := range t.Results {
		record.Fields = append(record.Fields, types.Field{Key: c.Key, Type: c.Type})
	}
	if t.Policy.SingleHit() {
		return record
	}
	return &types.Type{Kind: types.List, Element: record}
}

func (t *Table) aggregateColumn() int { return indexOf(t.Results, t.Aggregate) }

func indexOf(columns []Column, key string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Key == key })
}

func keysOf(columns []Column) []string {
	keys := make([]string, len(columns))
	for i, c := range columns {
		keys[i] = c.Key
	}
	return keys
}
