package inputs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// keyOf gives a column the key of the name that a rule would call it by.
func keyOf(title string) string {
	if words := strings.Fields(title); len(words) > 0 {
		if key := syntax.Key(words); strings.EqualFold(key, sheet.Key(key)) {
			return key
		}
	}
	return sheet.Key(title)
}

// spoolCSV keeps a stream in a file, since a column's type is known only at its end.
func spoolCSV(text io.Reader, opts Options) (reprise.Inputs, func(), error) {
	spool, err := os.CreateTemp("", "reprise-inputs-")
	if err != nil {
		return nil, nil, err
	}
	// Where a file can lose its name while open, nothing is left behind even by a kill.
	_ = os.Remove(spool.Name())
	closer := func() { _, _ = spool.Close(), os.Remove(spool.Name()) }
	spooled := false
	return openCSV(func() (io.Reader, error) {
		if !spooled {
			spooled = true
			return io.TeeReader(text, spool), nil
		}
		_, err := spool.Seek(0, io.SeekStart)
		return spool, err
	}, opts, closer)
}

// openCSV reads the whole table once for its types, so that a file that cannot be read runs nothing.
func openCSV(rewind func() (io.Reader, error), opts Options, closer func()) (reprise.Inputs, func(), error) {
	start := func() (*table, error) {
		text, err := rewind()
		if err != nil {
			return nil, err
		}
		return newTable(text, opts.MaxBytes)
	}
	rows := new(csvRows)
	r, err := start()
	if err == nil {
		rows.types, err = typesOf(r, opts)
	}
	if err == nil {
		rows.table, err = start()
	}
	if err != nil {
		closer()
		return nil, nil, err
	}
	return rows, closer, nil
}

func typesOf(r *table, opts Options) ([]Type, error) {
	if r.Titled {
		opts.Note(fmt.Sprintf("the header is taken to be %.200s, and the rows above it to be a title", strings.Join(r.Keys, ", ")))
	}
	declared := func(key string) bool { return slices.Contains(opts.Declared, key) }
	switch {
	case opts.Declared == nil, slices.ContainsFunc(r.Keys, declared):
		opts.noteMisspelt(r.Keys)
	case slices.ContainsFunc(r.Keys, func(key string) bool { return strings.Trim(key, "0123456789_") == "" }):
		return nil, fmt.Errorf("its first row is data, not a header; add a row that names the columns, such as %.200s", strings.Join(opts.Declared, string(r.Separator)))
	default:
		opts.Note(fmt.Sprintf("the columns are %.200s, and the rule reads none of them; it reads %.200s", strings.Join(r.Keys, ", "), strings.Join(opts.Declared, ", ")))
	}
	types, surveys := make([]Type, len(r.Keys)), make([]survey, len(r.Keys))
	for title, t := range opts.Columns {
		i := slices.Index(r.Keys, keyOf(title))
		if i < 0 {
			return nil, fmt.Errorf("it has no column %q; its columns are %s", title, strings.Join(r.Keys, ", "))
		}
		types[i] = t
	}
	var totals example // the first cell of the last row, if it is such a label
	for {
		cells, line, err := r.row()
		if errors.Is(err, io.EOF) {
			break
		} else if _, oneRow := errors.AsType[*sheet.RowError](err); err != nil && !oneRow {
			return nil, err
		}
		totals = (example{})
		if len(cells) > 1 && isTotalsLabel(cells[0]) {
			totals.set(cells[0], line)
		}
		for i, cell := range cells {
			surveys[i].add(strings.TrimSpace(cell), line)
		}
	}
	if totals.line != 0 && types[0] == "" {
		return nil, fmt.Errorf("line %d, the last, begins with %q, so it looks like a row of totals\nhint: delete it or, if it is an input, add --column %s=text", totals.line, totals.cell, r.Keys[0])
	}
	for i, key := range r.Keys {
		if s := &surveys[i]; types[i] == Number && r.Separator == ';' && !s.clear && strings.Contains(s.marked.cell, ",") {
			return nil, fmt.Errorf("line %d: the %s %q may have a decimal comma; remove the commas, or use --column %[2]s=decimal-comma", s.marked.line, key, s.marked.cell)
		}
		if types[i] != "" {
			continue
		}
		var err error
		if types[i], err = surveys[i].decide(key, r.Separator, opts.Note); err != nil {
			return nil, err
		}
	}
	return types, nil
}

func isTotalsLabel(cell string) bool {
	cell = strings.Trim(cell, " :")
	return slices.ContainsFunc([]string{"total", "totals", "grand total", "sum"}, func(label string) bool { return strings.EqualFold(cell, label) })
}

type csvRows struct {
	*table
	types []Type
	json  []byte
}

func (*csvRows) Ready() bool { return true }

func (c *csvRows) Next() ([]byte, int64, error) {
	cells, line, err := c.row()
	if bad, ok := errors.AsType[*sheet.RowError](err); ok {
		return nil, int64(bad.Line), &rule.InputError{Err: errors.New("the row " + bad.Reason)}
	} else if err != nil {
		return nil, 0, err
	}
	text := c.json[:0]
	for i, key := range c.Keys {
		cell, err := c.types[i].read(cells[i])
		if err != nil {
			return nil, int64(line), &rule.InputError{Err: fmt.Errorf("its %s, %.60q, %w", key, cells[i], err)}
		}
		text = value.AppendJSON(append(value.AppendString(append(text, ','), key), ':'), cell)
	}
	text[0], c.json = '{', text
	return append(text, '}'), int64(line), nil
}
