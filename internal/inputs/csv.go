package inputs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/sheet"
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
	if _, err := io.Copy(spool, text); err != nil {
		closer()
		return nil, nil, err
	}
	return openCSV(func() (io.Reader, error) { _, err := spool.Seek(0, io.SeekStart); return spool, err }, opts, closer)
}

// openCSV reads the whole table once for its types, so that a file that cannot be read runs nothing.
func openCSV(rewind func() (io.Reader, error), opts Options, closer func()) (reprise.Inputs, func(), error) {
	start := func() (*sheet.Reader, error) {
		text, err := rewind()
		if err != nil {
			return nil, err
		}
		r, err := sheet.NewReader(text, keyOf)
		if errors.Is(err, io.EOF) {
			err = errors.New("it has no header")
		}
		return r, err
	}
	rows := new(csvRows)
	r, err := start()
	if err == nil {
		rows.types, err = typesOf(r, opts)
	}
	if err == nil {
		rows.Reader, err = start()
	}
	if err != nil {
		closer()
		return nil, nil, err
	}
	return rows, closer, nil
}

func typesOf(r *sheet.Reader, opts Options) ([]Type, error) {
	if r.Titled && opts.Note != nil {
		opts.Note(fmt.Sprintf("the header is taken to be %.200s, and the rows above it to be a title", strings.Join(r.Keys, ", ")))
	}
	types, surveys := make([]Type, len(r.Keys)), make([]survey, len(r.Keys))
	for title, t := range opts.Columns {
		i := slices.Index(r.Keys, keyOf(title))
		if i < 0 {
			return nil, fmt.Errorf("it has no column %q; its columns are %s", title, strings.Join(r.Keys, ", "))
		}
		types[i] = t
	}
	for {
		cells, line, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if _, oneRow := errors.AsType[*sheet.RowError](err); err != nil && !oneRow {
			return nil, err
		}
		for i, cell := range cells {
			surveys[i].add(strings.TrimSpace(cell), line)
		}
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

type csvRows struct {
	*sheet.Reader
	types []Type
	json  []byte
}

func (*csvRows) Ready() bool { return true }

func (c *csvRows) Next() ([]byte, int64, error) {
	cells, line, err := c.Reader.Next()
	if bad, ok := errors.AsType[*sheet.RowError](err); ok {
		return nil, int64(bad.Line), &rule.InputError{Err: errors.New("the row " + bad.Reason)}
	} else if err != nil {
		return nil, 0, err
	}
	text := c.json[:0]
	for i, key := range c.Keys {
		var cell value.Value
		if i < len(cells) {
			if cell, err = c.types[i].read(cells[i]); err != nil {
				return nil, int64(line), &rule.InputError{Err: fmt.Errorf("its %s, %.60q, %w", key, cells[i], err)}
			}
		}
		text = value.AppendJSON(append(value.AppendString(append(text, ','), key), ':'), cell)
	}
	text[0], c.json = '{', text
	return append(text, '}'), int64(line), nil
}
