package sheet

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// ErrEmpty is the error for a file that has only blank rows.
var ErrEmpty = errors.New("it has no header")

// RowError is one row that cannot be used. The rows after it can still be read.
type RowError struct {
	Line   int
	Reason string // it continues a sentence that starts with "the row"
}

func (e *RowError) Error() string { return fmt.Sprintf("the row on line %d %s", e.Line, e.Reason) }

// A source gives the rows of a file that are not blank, with as many cells as each has. A row is valid until the next
// call. The error is io.EOF at the end, and may be a *RowError.
type source interface {
	next() (Row, error)
}

// Reader reads the rows of a table, one at a time.
type Reader struct {
	Header

	opts      Options
	source    source
	positions []int  // of each key's column in the file
	spacers   []int  // columns within the table that have no heading and are expected to be blank
	width     int    // of the header, with its spacers
	unitsLine int    // of a row of units under the header, or 0
	cells     []Cell // reused for every row
}

// NewReader reads a file up to its header. It tells a workbook from CSV by the first bytes. CSV is streamed, and a
// workbook is held in memory.
func NewReader(file io.Reader, opts Options) (*Reader, error) {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 64<<20)
	if opts.Key == nil {
		opts.Key = Key
	}
	in := bufio.NewReader(file)
	start, err := in.Peek(SignatureBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r := &Reader{opts: opts}
	open := r.openCSV
	if IsWorkbook(start) {
		open = r.openWorkbook
	}
	names := newHeadings(opts)
	place, err := open(in, names)
	if err != nil {
		return nil, err
	}
	if err := r.readHeader(place, names); err != nil {
		return nil, err
	}
	return r, nil
}

// limit words a limit on size for a message.
func (o *Options) limit(times int64) string {
	switch size := fmt.Sprintf("%d bytes", times*o.MaxBytes); {
	case o.Limit == "":
		return size
	case times == 1:
		return fmt.Sprintf("%s (%s)", size, o.Limit)
	default:
		return fmt.Sprintf("%s (%d times %s)", size, times, o.Limit)
	}
}

// readHeader skips the rows above the header, and names the columns.
func (r *Reader) readHeader(place headerPlace, names *headings) error {
	var header Row
	for header.Line < place.row.Line {
		var err error
		header, err = r.source.next()
		if _, oneRow := errors.AsType[*RowError](err); err != nil && (!oneRow || header.Line >= place.row.Line) {
			return err
		}
	}
	if note := place.note(); note != "" {
		r.Notes = append(r.Notes, note)
	}
	r.width = header.width()
	r.unitsLine = place.unitsLine()
	taken := map[string]int{}
	for i, cell := range header.Cells[:r.width] {
		title := cell.Trimmed()
		switch {
		case title == "" && place.isBlankBelow(i):
			r.spacers = append(r.spacers, i)
			continue
		case title != "" && cell.Problem != "":
			return errors.New("in the header, " + cell.Problem)
		case !utf8.ValidString(title):
			return &RowError{header.Line, notUTF8}
		}
		key := names.key(title)
		if first, twice := taken[key]; twice && title == "" {
			return fmt.Errorf("columns %d and %d have no heading on line %d; give each one", first+1, i+1, header.Line)
		} else if twice {
			return fmt.Errorf("columns %d and %d would both be called %q; rename one", first+1, i+1, key)
		}
		taken[key] = i
		r.Keys = append(r.Keys, key)
		r.Titles = append(r.Titles, title)
		r.positions = append(r.positions, i)
	}
	if r.width == 1 {
		r.Separator = 0
	}
	r.cells = make([]Cell, len(r.Keys))
	return nil
}

const notUTF8 = "is not UTF-8 text; save the file as UTF-8"

// Next returns the next row that is not blank, which is valid until the next call. At the end it returns io.EOF.
// With a [*RowError], the row has whatever cells could be read.
func (r *Reader) Next() (Row, error) {
	row, err := r.source.next()
	if err == nil {
		if reason := r.fault(row); reason != "" {
			err = &RowError{row.Line, reason}
		}
	}
	if r.spacers != nil || len(row.Cells) != len(r.Keys) {
		for i, position := range r.positions {
			r.cells[i] = row.at(position)
		}
		row.Cells = r.cells
	}
	return row, err
}

// fault says why a row cannot be used, or returns "".
func (r *Reader) fault(row Row) string {
	separator := cmp.Or(r.Separator, ',')
	switch width := row.width(); {
	case row.hidden:
		return "is hidden, by hand or by a filter; show it if it should count, and delete it if not"
	case width > r.width && r.Workbook:
		return fmt.Sprintf("has a value in %s, which is under no heading", cellName(width-1, row.Line))
	case width > r.width:
		return fmt.Sprintf("has %d cells, but the header has %d; a cell that holds %q must be quoted",
			width, r.width, separator)
	case len(row.Cells) < r.width && len(row.Cells) == 1 && !isFigure(row.Cells[0]):
		return fmt.Sprintf("has only 1 of the header's %d cells, %s; delete it if it is a note",
			r.width, row.excerpt())
	case len(row.Cells) < r.width:
		// Nothing shows which cell is missing, and the file may have been cut in the middle of a number.
		return fmt.Sprintf("has only %d of the header's %d cells; an empty cell still needs its %q",
			len(row.Cells), r.width, separator)
	case row.Line == r.unitsLine:
		return fmt.Sprintf("has only %s, so it looks like a row of units; delete it", row.excerpt())
	case r.repeatsHeader(row):
		return "repeats the header; delete it"
	}
	for _, i := range r.spacers {
		if !row.Cells[i].isBlank() {
			return fmt.Sprintf("has a value in column %d, which has no heading", i+1)
		}
	}
	for i := range row.Cells {
		if !utf8.ValidString(row.Cells[i].Text) {
			return notUTF8
		}
	}
	return ""
}

// repeatsHeader finds the second header of two files that were joined.
func (r *Reader) repeatsHeader(row Row) bool {
	for i, position := range r.positions {
		if row.Cells[position].Trimmed() != r.Titles[i] {
			return false
		}
	}
	return len(r.positions) > 1
}
