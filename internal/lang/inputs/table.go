package inputs

import (
	"errors"
	"fmt"
	"io"

	"github.com/reprise/reprise/internal/lang/sheet"
)

// A table reads rows that have every cell and are no larger than an input may be.
type table struct {
	*sheet.Reader
	text     io.Reader
	maxBytes int64 // of a row
	read     int64 // bytes read since the last row
	line     int   // of the last row
}

func newTable(text io.Reader, maxBytes int64) (t *table, err error) {
	t = &table{text: text, maxBytes: maxBytes}
	t.Reader, err = sheet.NewReader(t, keyOf)
	if errors.Is(err, io.EOF) {
		err = errors.New("it has no header")
	}
	return t, err
}

// Read fails on a row that never ends, before it can fill memory.
func (t *table) Read(p []byte) (int, error) {
	const readAhead = 1 << 20
	if t.read-readAhead > t.maxBytes {
		return 0, fmt.Errorf(
			"the row after line %d is larger than %d bytes (limits.input_bytes), or has a quote that is not closed",
			max(t.line, 1), t.maxBytes)
	}
	n, err := t.text.Read(p)
	t.read += int64(n)
	return n, err
}

// row returns a cell for each key. It refuses a short row, because nothing shows which cell is missing, and the
// file may have been truncated in the middle of a number.
func (t *table) row() (cells []string, line int, err error) {
	cells, line, err = t.Next()
	t.read = 0
	t.line = line
	if err == nil && len(cells) < len(t.Keys) {
		reason := fmt.Sprintf("has only %d of the header's %d cells; an empty cell still needs its %q",
			len(cells), len(t.Keys), t.Separator)
		return nil, line, &sheet.RowError{Line: line, Reason: reason}
	}
	return cells, line, err
}
