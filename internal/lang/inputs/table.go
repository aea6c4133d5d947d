package inputs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// Table turns each row of a CSV file or a workbook into an input.
type Table struct {
	sheet.Header
	// Mark is the file's byte-order mark, if it has one.
	Mark string

	rows     *sheet.Reader
	declared *types.Type
	fields   []*field  // of the input
	columns  []*column // one for each key
	row      sheet.Row
	json     []byte    // reused for every row, since a batch can have millions
	bad      []badCell // of the current row
}

// A badCell is a cell that could not be read.
type badCell struct {
	path string
	err  error
}

// keyOf gives a column the key of the name that a rule would call it by.
func keyOf(title string) string {
	if words := strings.Fields(title); len(words) > 0 {
		if key := syntax.Key(words); strings.EqualFold(key, sheet.Key(key)) {
			return key
		}
	}
	return sheet.Key(title)
}

// openTable reads a sheet once to settle its columns, and then opens it again for its inputs.
func openTable(rewind func() (io.Reader, error), opts Options) (*Table, error) {
	t := &Table{declared: opts.Declared}
	start := func() error {
		file, err := rewind()
		if err != nil {
			return err
		}
		t.rows, err = sheet.NewReader(file, sheet.Options{
			Sheet:    opts.Sheet,
			Key:      keyOf,
			Expected: opts.expected(),
			IsData:   t.isData,
			MaxBytes: opts.MaxBytes,
			Limit:    "limits.input_bytes",
		})
		return withHint(err, false)
	}
	if err := start(); err != nil {
		return nil, err
	}
	t.Header = t.rows.Header
	for _, note := range t.Notes {
		opts.Note(note)
	}
	if err := t.plan(opts); err != nil {
		return nil, err
	}
	if err := t.survey(); err != nil {
		return nil, err
	}
	if err := start(); err != nil {
		return nil, err
	}
	if !slices.Equal(t.rows.Keys, t.Keys) {
		return nil, errors.New("it changed while it was being read")
	}
	return t, nil
}

func (t *Table) isData(key, label string) bool {
	c := t.columns[slices.Index(t.Keys, key)]
	return c.flag == Text || sheet.Lists(c.Type, label)
}

// survey shows every row to the columns, and refuses the file if it has rows or columns that are in doubt.
func (t *Table) survey() error {
	screen := t.rows.NewScreen()
	for {
		row, err := t.rows.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if _, oneRow := errors.AsType[*sheet.RowError](err); oneRow {
			continue
		} else if err != nil {
			return err
		}
		if err := screen.Observe(row); err != nil {
			return withHint(err, false)
		}
		for i, c := range t.columns {
			c.observe(row.Cells[i], row.Line)
		}
	}
	if err := screen.End(); err != nil {
		return withHint(err, false)
	}
	var errs []error
	for _, c := range t.columns {
		errs = append(errs, c.settle())
	}
	return errors.Join(errs...)
}

// HasDecimalComma reports whether the spreadsheet that saved the file is likely to write numbers with a decimal comma.
func (t *Table) HasDecimalComma() bool {
	has := func(n types.Notation) bool {
		return slices.ContainsFunc(t.columns, func(c *column) bool { return c.notation() == n })
	}
	return !t.Workbook && (has(types.DecimalComma) || t.Separator == ';' && !has(types.DecimalPoint))
}

// Cells returns the cells of the row that Next last read, even if it refused the row. They last until the next call.
func (t *Table) Cells() []sheet.Cell { return t.row.Cells }

// Ready implements [reprise.Inputs].
func (*Table) Ready() bool { return true }

// Next implements [reprise.Inputs].
func (t *Table) Next() (_ []byte, _ int64, err error) {
	t.row, err = t.rows.Next()
	if err != nil {
		if bad, ok := errors.AsType[*sheet.RowError](err); ok {
			return nil, int64(bad.Line), &rule.InputError{Err: errors.New("the row " + bad.Reason)}
		}
		return nil, 0, err
	}
	t.bad = t.bad[:0]
	t.json = t.appendRecord(t.json[:0], t.fields)
	if len(t.bad) > 0 {
		return nil, int64(t.row.Line), &rule.InputError{Err: t.refusal()}
	}
	return t.json, int64(t.row.Line), nil
}

// appendRecord appends the fields of the current row as JSON, with null for a cell that cannot be read.
func (t *Table) appendRecord(dst []byte, fields []*field) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, f.prefix...)
		switch {
		case f.column != nil:
			v, err := f.column.read(t.row.Cells[f.column.index])
			if err != nil {
				t.bad = append(t.bad, badCell{f.column.Key, err})
			}
			dst = value.AppendJSON(dst, v)
		case f.optional && f.isBlank(t.row):
			dst = append(dst, "null"...)
		default:
			dst = t.appendRecord(dst, f.fields)
		}
	}
	return append(dst, '}')
}

// refusal names the bad cells of the current row. The row does not reach the rule's own check of its input, so this
// adds the cells that could be read but do not fit their types.
func (t *Table) refusal() error {
	var problems []string
	for _, cell := range t.bad {
		problems = append(problems, cell.err.Error())
	}
	if input, err := value.Parse(t.json); err == nil && t.declared != nil {
		if misfit := t.declared.Problems(input); misfit != nil {
			for _, p := range misfit.Problems {
				if !slices.ContainsFunc(t.bad, func(cell badCell) bool { return cell.path == p.Path }) {
					problems = append(problems, fmt.Sprintf("%s %s", p.Path, p.Message))
				}
			}
		}
	}
	return errors.New(strings.Join(problems, "; "))
}
