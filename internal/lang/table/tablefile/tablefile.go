// Package tablefile reads a decision table from a CSV file or a workbook. Start at [Read].
//
// Package sheet finds the rows and reads single values. This package takes a cell of tests apart (syntax.go), infers
// the type of a column that has none (kinds.go), and refuses what analysts write for a test but DMN would take as
// text (slips.go). None of it is frozen, since an artifact holds the table that it gives and not the file.
package tablefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// The limits of a file, beside those of package table.
const (
	MaxFileBytes = 32 << 20 // a workbook may be eight times as large when unzipped
	MaxColumns   = 1000
)

// Declaration is what a rule says about a table.
type Declaration struct {
	Name string
	File string   // as the rule writes it
	By   []string // the keys of the columns of tests
	// Policy is the words after "hit policy", and Aggregate the key after their "of". Either may be empty.
	Policy    string
	Aggregate string
	Layout    types.Layout
	// Key gives the key of a heading. The default is [sheet.Key].
	Key func(title string) string
}

// Read returns the table in a file. It has passed [table.Table.Validate] and has no [table.Table.Conflicts]. The notes
// say what was skipped, as those of [sheet.Header] do. Any error is an [*Error].
func Read(decl Declaration, data []byte) (t *table.Table, notes []string, err error) {
	r := &reader{Declaration: decl, problems: &Error{File: decl.File}}
	t, err = r.read(data)
	if err != nil {
		r.problems.add(0, "", sheet.WithDeclarationHint(err, decl.Layout))
	}
	if r.problems.exist() {
		return nil, nil, r.problems
	}
	return t, r.notes, nil
}

// A reader reads one file. Its methods add what is wrong with single rows to problems, and go on. They return an error
// only if they cannot.
type reader struct {
	Declaration
	problems *Error
	notes    []string
	columns  []*column // in the order of the sheet
	lines    []int     // of each row
}

func (r *reader) read(data []byte) (*table.Table, error) {
	policy, err := table.ParsePolicy(r.Policy)
	if err != nil {
		return nil, err
	}
	if err := r.load(data); err != nil {
		return nil, err
	}
	t := &table.Table{Name: r.Name, File: r.File, Sheet: r.Layout.Sheet, Policy: policy, Aggregate: r.Aggregate}
	r.fill(t)
	if r.problems.exist() {
		return nil, nil
	}
	if policy.Aggregates() && t.Aggregate == "" && len(t.Results) > 0 {
		if t.Aggregate, err = soleAggregate(t); err != nil {
			return nil, err
		}
	}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	conflicts := t.Conflicts()
	for _, c := range conflicts {
		r.problems.add(c.Lines[1], "", errors.New(t.DescribeConflict(c)))
	}
	r.problems.More = len(conflicts) == table.MaxConflicts
	return t, nil
}

func (r *reader) declared(key string) types.Column {
	if i := slices.IndexFunc(r.Layout.Columns, func(c types.Column) bool { return c.Key == key }); i >= 0 {
		return r.Layout.Columns[i]
	}
	return types.Column{Key: key}
}

// load finds the columns and collects their cells.
func (r *reader) load(data []byte) error {
	if len(data) > MaxFileBytes {
		return fmt.Errorf("it is larger than %d MiB, the limit for a table; split it", MaxFileBytes>>20)
	}
	expected := slices.Clone(r.By)
	for i, key := range r.By {
		if slices.Contains(r.By[:i], key) {
			return fmt.Errorf(`%s comes twice after "by"; remove one`, key)
		}
	}
	for _, c := range r.Layout.Columns {
		expected = append(expected, c.Key)
	}
	if r.Aggregate != "" {
		expected = append(expected, r.Aggregate)
	}
	rows, err := sheet.NewReader(bytes.NewReader(data), sheet.Options{
		Sheet:    r.Layout.Sheet,
		Key:      r.Key,
		Expected: expected,
		IsData:   func(key, label string) bool { return sheet.Lists(r.declared(key).Type, label) },
		MaxBytes: MaxFileBytes,
	})
	if err != nil {
		return err
	}
	for _, key := range expected {
		if !slices.Contains(rows.Keys, key) {
			return rows.Missing(key, expected)
		}
	}
	if len(rows.Keys) > MaxColumns {
		return fmt.Errorf("it has %d columns, and a table may have %d", len(rows.Keys), MaxColumns)
	}
	for i, key := range rows.Keys {
		if rows.Titles[i] == "" || key == "" {
			return fmt.Errorf("column %d of the table has no heading that a rule could name; give it one, or delete it", i+1)
		}
		r.columns = append(r.columns, newColumn(r.declared(key), rows.Titles[i], rows.Separator, r.problems))
	}
	r.notes = rows.Notes
	return r.loadRows(rows)
}

func (r *reader) loadRows(rows *sheet.Reader) error {
	screen := rows.NewScreen()
	for !r.problems.More {
		row, err := rows.Next()
		if bad, ok := errors.AsType[*sheet.RowError](err); ok {
			r.problems.add(bad.Line, "", errors.New("the row "+bad.Reason))
			continue
		}
		switch {
		case errors.Is(err, io.EOF) && len(r.lines) == 0 && !r.problems.exist():
			return errors.New("it has no rows under its header")
		case errors.Is(err, io.EOF):
			return screen.End()
		case err != nil:
			return err
		case len(r.lines) == table.MaxRows || (len(r.lines)+1)*len(r.columns) > table.MaxCells:
			return fmt.Errorf("a table may have %d rows and %d cells, and line %d is beyond that; split it",
				table.MaxRows, table.MaxCells, row.Line)
		}
		if err := screen.Observe(row); err != nil {
			return err
		}
		r.lines = append(r.lines, row.Line)
		for i, cell := range row.Cells {
			r.columns[i].add(cell, row.Line)
		}
	}
	return nil
}

// fill reads every column into t.
func (r *reader) fill(t *table.Table) {
	by, results := len(r.By), len(r.columns)-len(r.By)
	tests := make([]string, len(r.lines)*by)
	values := make([]value.Value, len(r.lines)*results)
	t.By = make([]table.Column, by)
	for _, c := range r.columns {
		if at := slices.Index(r.By, c.Key); at >= 0 {
			var spellings []string
			t.By[at], spellings = c.readTests()
			for row, entry := range c.rows {
				tests[row*by+at] = spellings[entry]
			}
			continue
		}
		read, cells := c.readResults()
		for row, entry := range c.rows {
			values[row*results+len(t.Results)] = cells[entry]
		}
		t.Results = append(t.Results, read)
	}
	t.Rows = make(table.Rows, len(r.lines))
	for row, line := range r.lines {
		t.Rows[row] = table.Row{Line: line, Tests: tests[row*by:][:by:by], Results: values[row*results:][:results:results]}
	}
}

// soleAggregate returns the only column that a policy such as "collect sum" could mean.
func soleAggregate(t *table.Table) (string, error) {
	var all, numbers []string
	for _, c := range t.Results {
		all = append(all, c.Key)
		if c.Type.Kind == types.Number {
			numbers = append(numbers, c.Key)
		}
	}
	switch {
	case len(all) == 1:
		return all[0], nil
	case len(numbers) == 1:
		return numbers[0], nil
	}
	return "", fmt.Errorf(`its results are %s; say which is meant, as in "hit policy %s of %s"`,
		strings.Join(all, ", "), t.Policy, append(numbers, all...)[0])
}
