package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Reader reads the rows of a table.
type Reader struct {
	Keys      []string // one for each column, all different
	Separator rune
	Titled    bool // rows above the header were taken for a title

	csv *csv.Reader
}

// RowError is one row that cannot be used. The rows after it can still be read.
type RowError struct {
	Line   int
	Reason string
}

func (e *RowError) Error() string { return fmt.Sprintf("the row on line %d %s", e.Line, e.Reason) }

var notInKey = regexp.MustCompile(`[^\pL\pM\p{Nd}_]+`)

// Key returns the key that a rule knows a column by.
func Key(title string) string {
	return cmp.Or(strings.Trim(notInKey.ReplaceAllString(strings.ToLower(title), "_"), "_"), "field")
}

// headBytes is how much of a file is looked at to find its header.
const headBytes = 256 << 10

// NewReader reads text up to its header, and names each column by key. It returns
// io.EOF if there are only blank rows.
func NewReader(text io.Reader, key func(title string) string) (*Reader, error) {
	in := bufio.NewReaderSize(text, headBytes)
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(bytes.TrimRight(head, "\r"), []byte("\r")) {
		return nil, errors.New("its lines end in a bare carriage return; save it with LF or CRLF line ends")
	}
	l, err := layoutOf(head)
	if err != nil {
		return nil, err
	}
	r := &Reader{Separator: l.separator, csv: newCSV(in, l.separator)}
	var titles []string
	for range l.above + 1 {
		r.Titled = r.Titled || err != nil || filled(titles) > 0
		titles, err = r.csv.Read()
		if errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	if err != nil {
		return nil, explain(err)
	}
	// If the header is written "a, b, c", the spaces are part of the separator, in every row.
	if named := trimBlank(titles); len(named) > 1 && l.separator != '\t' {
		unspaced := func(title string) bool { return !strings.HasPrefix(title, " ") }
		r.csv.TrimLeadingSpace = !slices.ContainsFunc(named[1:], unspaced)
	}
	columns := map[string]int{}
	for i, title := range trimBlank(titles) {
		k := key(title)
		if first, taken := columns[k]; taken {
			return nil, fmt.Errorf("columns %d and %d would both be called %q; rename one", first+1, i+1, k)
		}
		r.Keys = append(r.Keys, k)
		columns[k] = i
	}
	if r.Keys == nil {
		return nil, io.EOF
	}
	return r, nil
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma = separator
	c.FieldsPerRecord = -1
	return c
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func trimBlank(cells []string) []string {
	for len(cells) > 0 && isBlank(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func filled(cells []string) int { return len(slices.DeleteFunc(slices.Clone(cells), isBlank)) }

// A layout is how a file would be read with one separator.
type layout struct {
	separator rune
	above     int // rows above the header
	width     int // of the header
	agreeing  int // rows just below it that have as many cells
}

// layoutOf finds the separator that splits the header. Where several split some
// row, as a comma does in a title, the one that the rows below agree with wins.
func layoutOf(head []byte) (layout, error) {
	var layouts []layout
	for _, separator := range ",;\t" {
		layouts = append(layouts, layoutWith(head, separator))
	}
	rank := func(a, b layout) int {
		return cmp.Or(min(b.width, 2)-min(a.width, 2), b.agreeing-a.agreeing, b.width-a.width)
	}
	slices.SortStableFunc(layouts, rank)
	if best, next := layouts[0], layouts[1]; best.width > 1 && rank(best, next) == 0 {
		return best, fmt.Errorf("both %q and %q split its header; quote the cells that hold one of them",
			best.separator, next.separator)
	}
	return layouts[0], nil
}

func layoutWith(head []byte, separator rune) layout {
	const titleRows, sampleRows = 10, 10
	var rows []sampleRow
	c := newCSV(bytes.NewReader(head), separator)
	for number := 0; len(rows) <= titleRows+sampleRows; number++ {
		cells, err := c.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			rows = append(rows, sampleRow{number, nil, 1})
		} else if n := filled(cells); n > 0 {
			rows = append(rows, sampleRow{number, cells, n})
		}
	}
	if rows == nil {
		return layout{separator: separator}
	}
	wide := slices.IndexFunc(rows, func(r sampleRow) bool { return r.filled > 1 })
	if wide > 0 && wide <= titleRows && headsTable(rows[wide:]) {
		rows = rows[wide:]
	}
	l := layout{separator: separator, above: rows[0].number, width: max(len(trimBlank(rows[0].cells)), 1)}
	for _, r := range rows[1:min(len(rows), 1+sampleRows)] {
		if l.width > 1 && len(r.cells) == len(rows[0].cells) {
			l.agreeing++
		}
	}
	return l
}

type sampleRow struct {
	number int
	cells  []string
	filled int
}

// headsTable reports whether the first of rows is a header under a title. If not, it is
// a stray "Smith, John" in a table of one column, and the rows above it are data.
func headsTable(rows []sampleRow) bool {
	wide := 0
	for _, r := range rows[1:] {
		if len(r.cells) > 1 {
			wide++
		}
	}
	return wide > 0 && 2*wide >= len(rows)-1 && !value.SpellsNumber(strings.TrimSpace(rows[0].cells[0]))
}

func explain(err error) error {
	bad, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case !ok:
		return err
	case errors.Is(bad.Err, csv.ErrBareQuote):
		return &RowError{bad.StartLine, "has a quote inside a cell that is not quoted; quote the cell and double the quote"}
	}
	// The open quote may have consumed later rows, so reading cannot continue.
	return fmt.Errorf("the row on line %d has a quote that is not closed, or text after a closing quote", bad.StartLine)
}

// Next returns the next row that is not blank, with at most a cell for each key,
// and the line that it starts on. At the end it returns io.EOF.
func (r *Reader) Next() (cells []string, line int, err error) {
	for len(trimBlank(cells)) == 0 {
		if cells, err = r.csv.Read(); err != nil {
			return nil, 0, explain(err)
		}
	}
	line, _ = r.csv.FieldPos(0)
	if n := len(trimBlank(cells)); n > len(r.Keys) {
		return nil, line, &RowError{
			line,
			fmt.Sprintf("has %d cells, but the header has %d; a cell that holds %q must be quoted",
				n, len(r.Keys), r.Separator),
		}
	}
	if slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }) {
		return nil, line, &RowError{line, "is not UTF-8 text; save the file as UTF-8"}
	}
	return cells[:min(len(cells), len(r.Keys))], line, nil
}
