package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// RecordOptions bounds the work of [Records]. The zero value is safe.
type RecordOptions struct {
	// MaxBytes and Limit are as in [Options]. The records may be four times MaxBytes, as JSON.
	MaxBytes int64
	Limit    string
	// Pack, if set, is given each run of a few thousand records, and returns one packed value in their place. The
	// result is then good only for writing as JSON. See [value.Pack].
	Pack func(records []value.Value) value.Value
}

// Records reads a file as "Read CSV" does, into a list with a record for each row. A declared column has values of
// its type, and any other has text. The notes are as in [Header]. An error says what to declare, if that would help.
func Records(data []byte, layout types.Layout, limits RecordOptions) (list value.Value, notes []string, err error) {
	declared := map[string]types.Column{}
	opts := Options{Sheet: layout.Sheet, MaxBytes: limits.MaxBytes, Limit: limits.Limit}
	for _, column := range layout.Columns {
		declared[column.Key] = column
		opts.Expected = append(opts.Expected, column.Key)
	}
	opts.IsData = func(key, label string) bool { return Lists(declared[key].Type, label) }
	r, err := NewReader(bytes.NewReader(data), opts)
	if errors.Is(err, ErrEmpty) && len(declared) == 0 {
		return value.List(nil), nil, nil
	}
	var columns []*Column
	if err == nil {
		err = r.checkHasHeader(declared)
	}
	if err == nil {
		columns, err = r.settleColumns(declared)
	}
	if err == nil {
		r, err = NewReader(bytes.NewReader(data), opts)
	}
	if err == nil {
		list, err = r.records(columns, limits.Pack)
	}
	if err != nil {
		return value.Value{}, nil, WithDeclarationHint(err, layout)
	}
	return list, r.Notes, nil
}

// checkHasHeader refuses a first row that looks like data, which would otherwise be lost. Whole numbers beside a label
// are taken for headings, such as years, and a declared column shows that the row is a header.
func (r *Reader) checkHasHeader(declared map[string]types.Column) error {
	for i, title := range r.Titles {
		isWhole := strings.Trim(title, "0123456789") == ""
		if len(declared) == 0 && isFigure(Cell{Text: title}) && (i == 0 || !isWhole) {
			return fmt.Errorf("its first row has %.40q, so it looks like data; add a row of headings or, "+
				"if it is one, declare a column on an indented line", title)
		}
	}
	return nil
}

// WithDeclarationHint adds to an error of this package what a rule with this layout can declare to resolve it.
func WithDeclarationHint(err error, layout types.Layout) error {
	if unclear, ok := errors.AsType[*NotationError](err); ok {
		var t *types.Type
		if i := slices.IndexFunc(layout.Columns, func(c types.Column) bool { return c.Key == unclear.Key }); i >= 0 {
			t = layout.Columns[i].Type
		}
		return fmt.Errorf("%w; declare the column on an indented line, as %s", err, unclear.Declarations(t))
	}
	if totals, ok := errors.AsType[*TotalsError](err); ok && totals.Label != "" {
		return fmt.Errorf("%w or, if it is data, declare `%s: one of …` with that value", err, totals.Key)
	}
	if _, ok := errors.AsType[*SheetsError](err); ok {
		return fmt.Errorf("%w; add `sheet \"NAME\"` after the file's name", err)
	}
	return err
}

// settleColumns reads every row, and returns a reader for each declared column and nil for the others.
func (r *Reader) settleColumns(declared map[string]types.Column) ([]*Column, error) {
	for _, key := range r.opts.Expected {
		if !slices.Contains(r.Keys, key) {
			return nil, r.Missing(key, r.opts.Expected)
		}
	}
	columns := make([]*Column, len(r.Keys))
	undeclared := make([]textSurvey, len(r.Keys))
	for i, key := range r.Keys {
		if column, ok := declared[key]; ok {
			columns[i] = NewColumn(column, r.Separator)
		}
	}
	err := r.each(func(row Row) error {
		for i, cell := range row.Cells {
			if columns[i] != nil {
				columns[i].Observe(cell, row.Line)
			} else {
				undeclared[i].observe(cell, row.Line)
			}
		}
		return nil
	})
	for i := 0; i < len(columns) && err == nil; i++ {
		if columns[i] != nil {
			err = columns[i].Settle()
		} else {
			err = undeclared[i].check(r.Keys[i], r.Separator)
		}
	}
	return columns, err
}

// A textSurvey looks for ambiguous numbers in a column that is left as text.
type textSurvey struct {
	evidence
	withPoint example // an ambiguous cell, such as 1.250, that a rule would use as a number with a decimal point
}

func (t *textSurvey) observe(cell Cell, line int) {
	s := cell.Trimmed()
	if cell.Kind != Written || !strings.ContainsAny(s, ".,") {
		return
	}
	if n, ok := parseNumeral(s); ok && n.isPlain() {
		t.add(s, line, n.asPoint, n.asComma, n.isAmbiguous())
		if n.isAmbiguous() && value.SpellsNumber(s) {
			t.withPoint.set(s, line)
		}
	}
}

func (t *textSurvey) check(key string, separator rune) error {
	point, comma := t.only[0], t.only[1]
	switch {
	case comma.exists() && t.withPoint.exists():
		reason := fmt.Sprintf("would be used with a decimal point, but %s on line %d has a decimal comma",
			quote(comma.text), comma.line)
		return &NotationError{key, t.withPoint.line, t.withPoint.text, reason, decimalMarks}
	case t.either.exists() && !point.exists() && !comma.exists() && separator != ',':
		const reason = "could have a decimal point or a decimal comma"
		return &NotationError{key, t.either.line, t.either.text, reason, decimalMarks}
	}
	return nil
}

func (r *Reader) records(columns []*Column, pack func([]value.Value) value.Value) (value.Value, error) {
	const cellsPerPack, growth = 1 << 14, 4
	// Each record repeats the keys, so a small file can produce a very large value.
	keysSize := int64(len(strings.Join(r.Keys, `"":null,`)))
	size := int64(0)
	shape := value.NewShape(slices.Sorted(slices.Values(r.Keys)))
	var packed, rows []value.Value
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return value.List(append(packed, rows...)), nil
		} else if err != nil {
			return value.Value{}, err
		}
		record, fields := shape.Record()
		size += keysSize
		var problems []string
		for i, cell := range row.Cells {
			size += int64(len(cell.Text))
			if fields[shape.Index(r.Keys[i])], err = readField(r.Keys[i], columns[i], cell); err != nil {
				problems = append(problems, err.Error())
			}
		}
		if problems != nil {
			return value.Value{}, fmt.Errorf("line %d: %s", row.Line, strings.Join(problems, "; "))
		} else if size > growth*r.opts.MaxBytes {
			return value.Value{}, fmt.Errorf("as records it is larger than %s", r.opts.limit(growth))
		}
		rows = append(rows, record)
		if pack != nil && len(rows)*len(fields) >= cellsPerPack {
			packed = append(packed, pack(rows))
			rows = rows[:0]
		}
	}
}

func readField(key string, column *Column, cell Cell) (value.Value, error) {
	switch {
	case column != nil:
		return column.ReadChecked(cell)
	case cell.Problem != "":
		return value.Value{}, fmt.Errorf("the %s in %s", key, cell.Problem)
	}
	if err := lostDigits(cell, ""); err != nil {
		return value.Value{}, fmt.Errorf("the %s %s %w", key, quote(cell.Text), err)
	}
	return value.Text(cell.Plain()), nil
}
