package postgres

import (
	"bytes"
	"encoding/hex"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/value"
)

// A cell is one value: a parameter, or a field of a row.
type cell struct {
	kind cellKind
	data string
}

type cellKind uint8

const (
	nullCell   cellKind = iota
	textCell            // the text that the server would print
	binaryCell          // the binary form: a bytea's own bytes, or a value that has no text here
	quotedCell          // text that a CSV file had in quotes although it needed none
)

// rows are kept as they are stored, in one piece of UTF-8 that is like COPY's text format. That costs one allocation
// for a result, and lets a large one be an attachment. Each row is a line, with tabs between its cells. \\, \t, \n, \r
// and \xNN are escapes, \N is NULL, and \Z is a row with no cells. A binaryCell starts with \B, and a quotedCell
// with \Q.
type rows struct {
	data    []byte // never written to
	count   int
	omitted string        // why data is empty although count is not 0
	spooled *spool.Buffer // holds data until Load
	size    int64         // of spooled
}

// The reasons why rows were not kept.
const (
	omittedTooLarge = "too-large"
	omittedLost     = "lost"
)

// all yields each row. The slice is reused, and its strings share the memory of r.
func (r *rows) all() iter.Seq2[int, []cell] {
	return func(yield func(int, []cell) bool) {
		var row []cell
		rest := value.AsString(r.data)
		for i := 0; rest != ""; i++ {
			row, rest = cutRow(row[:0], rest)
			if !yield(i, row) {
				return
			}
		}
	}
}

// rewritten returns the rows as edit leaves them, and whether it changed any. It does not change r.
func (r *rows) rewritten(edit func(i int, row []cell) (changed bool)) (_ rows, changed bool) {
	var out []byte
	var row []cell
	text := value.AsString(r.data)
	copied := 0
	for i, start := 0, 0; start < len(text); i++ {
		var rest string
		row, rest = cutRow(row[:0], text[start:])
		end := len(text) - len(rest)
		if edit(i, row) {
			out = appendRow(append(out, text[copied:start]...), row)
			copied = end
		}
		start = end
	}
	if out == nil {
		return *r, false
	}
	return rows{data: append(out, text[copied:]...), count: r.count}, true
}

// cutRow appends the cells of the first row of text.
func cutRow(row []cell, text string) (_ []cell, rest string) {
	line, rest, _ := strings.Cut(text, "\n")
	if line == `\Z` {
		return row, rest
	}
	for field := range strings.SplitSeq(line, "\t") {
		row = append(row, parseCell(field))
	}
	return row, rest
}

func parseCell(field string) cell {
	c := cell{kind: textCell, data: field}
	switch {
	case strings.IndexByte(field, '\\') < 0:
		return c
	case field == `\N`:
		return cell{}
	case strings.HasPrefix(field, `\B`):
		c = cell{kind: binaryCell, data: field[2:]}
	case strings.HasPrefix(field, `\Q`):
		c = cell{kind: quotedCell, data: field[2:]}
	}
	c.data = unescapeCopyText(c.data)
	return c
}

func appendRow(dst []byte, row []cell) []byte {
	for i, c := range row {
		dst = appendCell(dst, i, c)
	}
	return endRow(dst, len(row))
}

func endRow(dst []byte, cells int) []byte {
	if cells == 0 {
		dst = append(dst, `\Z`...)
	}
	return append(dst, '\n')
}

// appendCell appends the cell that has the given position in its row.
func appendCell(dst []byte, position int, c cell) []byte {
	if position > 0 {
		dst = append(dst, '\t')
	}
	switch c.kind {
	case nullCell:
		return append(dst, `\N`...)
	case binaryCell:
		dst = append(dst, `\B`...)
	case quotedCell:
		dst = append(dst, `\Q`...)
	}
	text := c.data
	copied := 0
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if b >= ' ' && b != '\\' {
			continue
		}
		dst = append(append(dst, text[copied:i]...), '\\')
		copied = i + 1
		if j := strings.IndexByte("\\\t\n\r", b); j >= 0 {
			dst = append(dst, `\tnr`[j])
		} else {
			dst = hex.AppendEncode(append(dst, 'x'), []byte{b})
		}
	}
	return append(dst, text[copied:]...)
}

// A rowWriter collects the rows of one statement within a limit.
type rowWriter struct {
	limit  int64
	budget *spool.Budget // may be nil
	buf    []byte        // the rows that are not in the spool; append a row, then call added
	rows   rows
	raw    int64 // how many bytes the rows had when they were sent
}

// spoolFrom is the size from which rows count against the budget.
const spoolFrom = 64 << 10

// maxGrowth bounds how many times as large rows may be in their stored form, in which a byte can take four.
const maxGrowth = 4

// fits counts size more bytes of rows, and reports whether they are to be kept.
func (w *rowWriter) fits(size int) bool {
	w.raw += int64(size)
	if w.raw > w.limit || w.rows.size+int64(len(w.buf)) > maxGrowth*w.limit {
		w.omit(omittedTooLarge)
	}
	return w.rows.omitted == ""
}

func (w *rowWriter) added() {
	w.rows.count++
	if w.rows.omitted != "" {
		w.buf = w.buf[:0]
	} else if w.budget != nil && len(w.buf) >= spoolFrom {
		w.spool()
	}
}

func (w *rowWriter) spool() {
	if w.rows.spooled == nil {
		w.rows.spooled = w.budget.NewBuffer()
	}
	w.rows.spooled.Append(w.buf)
	w.rows.size += int64(len(w.buf))
	w.buf = w.buf[:0]
}

func (w *rowWriter) omit(why string) {
	if w.rows.omitted == "" {
		w.rows.spooled.Release()
		w.rows = rows{count: w.rows.count, omitted: why}
		w.buf = nil
	}
}

// take returns the rows, and leaves w ready for those of another statement.
func (w *rowWriter) take() rows {
	switch {
	case w.rows.spooled != nil:
		w.spool()
	case len(w.buf) > spoolFrom:
		w.rows.data = w.buf
	case len(w.buf) > 0:
		w.rows.data = bytes.Clone(w.buf)
	}
	taken := w.rows
	w.rows = rows{}
	w.raw = 0
	w.buf = w.buf[:0]
	if cap(w.buf) > spoolFrom {
		w.buf = nil
	}
	return taken
}

func (r *rows) load() (err error) {
	if r.spooled != nil {
		r.data, err = r.spooled.Take()
		r.spooled = nil
		r.size = 0
	}
	return err
}
