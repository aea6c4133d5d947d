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

// spoolCSV copies a stream to a temporary file so that it can be read twice. A column's type depends on all its cells.
func spoolCSV(text io.Reader, opts Options) (reprise.Inputs, func(), error) {
	spool, err := os.CreateTemp("", "reprise-inputs-")
	if err != nil {
		return nil, nil, err
	}
	// Where an open file can be removed, this leaves nothing behind even if the process is killed.
	_ = os.Remove(spool.Name())
	closer := func() {
		_ = spool.Close()
		_ = os.Remove(spool.Name())
	}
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

// openCSV first reads the whole table to find the types of its columns, so that no row of an unusable file is run.
// It calls closer if it fails.
func openCSV(rewind func() (io.Reader, error), opts Options, closer func()) (reprise.Inputs, func(), error) {
	start := func() (*table, error) {
		text, err := rewind()
		if err != nil {
			return nil, err
		}
		return newTable(text, opts.MaxBytes)
	}
	var types []Type
	t, err := start()
	if err == nil {
		types, err = columnTypes(t, opts)
	}
	if err == nil {
		t, err = start()
	}
	if err != nil {
		closer()
		return nil, nil, err
	}
	return &csvRows{table: t, types: types}, closer, nil
}

// columnTypes reads all of t and returns the type of each column: the one in opts, or else the one its cells show.
func columnTypes(t *table, opts Options) ([]Type, error) {
	if err := checkHeader(t, opts); err != nil {
		return nil, err
	}
	types := make([]Type, len(t.Keys))
	for title, given := range opts.Columns {
		i := slices.Index(t.Keys, keyOf(title))
		if i < 0 {
			return nil, fmt.Errorf("it has no column %q; its columns are %s", title, strings.Join(t.Keys, ", "))
		}
		types[i] = given
	}
	surveys, totals, err := surveyColumns(t)
	if err != nil {
		return nil, err
	}
	if totals.line != 0 && types[0] == "" {
		return nil, fmt.Errorf("line %d, the last, begins with %q, so it looks like a row of totals\n"+
			"hint: delete it or, if it is an input, add --column %s=text", totals.line, totals.cell, t.Keys[0])
	}
	for i, key := range t.Keys {
		s := &surveys[i]
		if types[i] == Number && t.Separator == ';' && !s.separatorKnown && strings.Contains(s.punctuated.cell, ",") {
			return nil, fmt.Errorf("line %d: the %s %q may have a decimal comma; "+
				"remove the commas, or use --column %[2]s=decimal-comma", s.punctuated.line, key, s.punctuated.cell)
		}
		if types[i] != "" {
			continue
		}
		if types[i], err = s.decide(key, t.Separator, opts.Note); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// checkHeader compares the columns with the keys that the rule reads.
func checkHeader(t *table, opts Options) error {
	columns := strings.Join(t.Keys, ", ")
	if t.Titled {
		opts.Note(fmt.Sprintf("the header is taken to be %.200s, and the rows above it to be a title", columns))
	}
	isDeclared := func(key string) bool { return slices.Contains(opts.Declared, key) }
	isNumeric := func(key string) bool { return strings.Trim(key, "0123456789_") == "" }
	switch {
	case opts.Declared == nil, slices.ContainsFunc(t.Keys, isDeclared):
		opts.noteMisspelt(t.Keys)
	case slices.ContainsFunc(t.Keys, isNumeric):
		return fmt.Errorf("its first row is data, not a header; add a row that names the columns, such as %.200s",
			strings.Join(opts.Declared, string(t.Separator)))
	default:
		opts.Note(fmt.Sprintf("the columns are %.200s, and the rule reads none of them; it reads %.200s",
			columns, strings.Join(opts.Declared, ", ")))
	}
	return nil
}

// surveyColumns reads every row of t. totals is the first cell of the last row, if that is a label such as "Total".
func surveyColumns(t *table) (surveys []survey, totals example, err error) {
	surveys = make([]survey, len(t.Keys))
	for {
		cells, line, err := t.row()
		if errors.Is(err, io.EOF) {
			return surveys, totals, nil
		}
		if _, oneRow := errors.AsType[*sheet.RowError](err); err != nil && !oneRow {
			return nil, example{}, err
		}
		totals = example{}
		if len(cells) > 1 && isTotalsLabel(cells[0]) {
			totals.set(cells[0], line)
		}
		for i, cell := range cells {
			surveys[i].add(strings.TrimSpace(cell), line)
		}
	}
}

func isTotalsLabel(cell string) bool {
	cell = strings.Trim(cell, " :")
	labels := []string{"total", "totals", "grand total", "sum"}
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(cell, label) })
}

// csvRows turns each row of a table into an input, whose keys are in the order of the columns.
type csvRows struct {
	*table
	types []Type
	json  []byte // reused for every row, since a batch can have millions
}

func (*csvRows) Ready() bool { return true }

func (c *csvRows) Next() ([]byte, int64, error) {
	cells, line, err := c.row()
	if bad, ok := errors.AsType[*sheet.RowError](err); ok {
		return nil, int64(bad.Line), &rule.InputError{Err: errors.New("the row " + bad.Reason)}
	} else if err != nil {
		return nil, 0, err
	}
	c.json = append(c.json[:0], '{')
	for i, key := range c.Keys {
		cell, err := c.types[i].read(cells[i])
		if err != nil {
			return nil, int64(line), &rule.InputError{Err: fmt.Errorf("its %s, %.60q, %w", key, cells[i], err)}
		}
		if i > 0 {
			c.json = append(c.json, ',')
		}
		c.json = value.AppendString(c.json, key)
		c.json = append(c.json, ':')
		c.json = value.AppendJSON(c.json, cell)
	}
	c.json = append(c.json, '}')
	return c.json, int64(line), nil
}
