package postgres

import (
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A copyReader turns the data of a COPY into rows. The data may be cut anywhere.
type copyReader struct {
	options    copyOptions
	types      *description // may be nil
	dialect    *dialect
	fromClient bool
	out        *rowWriter

	buf   []byte // the start of a row
	ended bool   // whatever follows is ignored, as the server ignores it

	// The search for the end of the row goes on from scanned, in this state.
	scanned  int
	inQuotes bool
	begun    bool // the header of a binary COPY has been read
	left     int  // the values of a binary row that are still to come, once its count has been read

	row []cell // reused
}

// write takes the body of a CopyData.
func (c *copyReader) write(m message) {
	if !m.whole() {
		c.out.omit(omittedTooLarge)
	}
	if c.ended {
		return
	}
	c.out.fits(m.size)
	c.buf = append(c.buf, m.body...)
	rest := c.buf
	for !c.ended {
		size := c.cutRow(rest)
		if size == 0 {
			break
		}
		rest = rest[size:]
		c.scanned = 0
	}
	if len(rest) < len(c.buf) {
		c.buf = append(c.buf[:0], rest...)
	}
	// Past the limit rows are still counted, until one is itself too large.
	if !m.whole() || int64(len(c.buf)) > c.out.limit {
		c.ended = true
		c.buf = nil
	}
}

// close takes the last line, which need not have a line end. It keeps what is left of binary data as one value, so that
// two streams that differ are not the same.
func (c *copyReader) close() {
	switch rest := value.AsString(c.buf); {
	case c.ended || rest == "":
	case c.options.binary:
		c.add(append(c.row[:0], cell{binaryCell, rest}))
	default:
		c.addLine(rest)
	}
	c.ended = true
}

func (c *copyReader) add(row []cell) {
	c.row = row
	if c.out.fits(0) {
		c.out.buf = appendRow(c.out.buf, row)
	}
	c.out.added()
}

// cutRow takes the row that data starts with, and returns its size, or 0 if it is not all there.
func (c *copyReader) cutRow(data []byte) (size int) {
	if c.options.binary {
		return c.cutBinary(data)
	}
	o := &c.options
	for ; c.scanned < len(data); c.scanned++ {
		switch b := data[c.scanned]; {
		case !o.csv && b == '\\', c.inQuotes && b == o.escape && b != o.quote:
			if c.scanned+1 == len(data) {
				return 0
			}
			c.scanned++
		case o.csv && b == o.quote:
			c.inQuotes = !c.inQuotes
		case b == '\n' && !c.inQuotes:
			c.addLine(value.AsString(data[:c.scanned]))
			return c.scanned + 1
		}
	}
	return 0
}

func (c *copyReader) addLine(line string) {
	line = strings.TrimSuffix(line, "\r")
	// In CSV, newer servers take this line for data. Reading on can only make the rows say more than was stored.
	if line == `\.` && !c.options.csv {
		c.ended = true
		return
	}
	row := c.row[:0]
	for more := true; more; {
		var field cell
		if c.options.csv {
			field, line, more = c.options.cutCSV(line)
		} else {
			field, line, more = c.options.cutText(line)
		}
		field.data = c.dialect.decode(field.data)
		row = append(row, field)
	}
	for i, field := range row {
		if field.kind == quotedCell && (c.fromClient || c.options.needsQuotes(field.data, len(row))) {
			row[i].kind = textCell
		}
	}
	c.add(row)
}

func (o *copyOptions) cutText(line string) (_ cell, rest string, more bool) {
	end := 0
	for ; end < len(line) && line[end] != o.delimiter; end++ {
		if line[end] == '\\' && end+1 < len(line) {
			end++
		}
	}
	rest = line[min(end+1, len(line)):]
	if line[:end] == o.null {
		return cell{}, rest, end < len(line)
	}
	return cell{textCell, unescapeCopyText(line[:end])}, rest, end < len(line)
}

func (o *copyOptions) cutCSV(line string) (_ cell, rest string, more bool) {
	var text []byte
	kind := textCell
	inQuotes := false
	end := 0
	for ; end < len(line) && (inQuotes || line[end] != o.delimiter); end++ {
		switch b := line[end]; {
		case inQuotes && b == o.escape && end+1 < len(line) && (line[end+1] == o.escape || line[end+1] == o.quote):
			end++
			text = append(text, line[end])
		case b == o.quote:
			inQuotes = !inQuotes
			kind = quotedCell
		default:
			text = append(text, b)
		}
	}
	rest = line[min(end+1, len(line)):]
	if kind == textCell && line[:end] == o.null {
		return cell{}, rest, end < len(line)
	}
	return cell{kind, value.AsString(text)}, rest, end < len(line)
}

func (c *copyReader) cutBinary(data []byte) (size int) {
	if !c.begun {
		if len(data) < len(copyHeader) || !strings.HasPrefix(value.AsString(data), copySignature) {
			return 0
		}
		extension := uint64(be.Uint32(data[len(copyHeader)-4:]))
		if extension > uint64(len(data)-len(copyHeader)) {
			return 0
		}
		c.begun = true
		return len(copyHeader) + int(extension)
	}
	if c.scanned == 0 {
		if len(data) < 2 {
			return 0
		}
		if string(data[:2]) == copyTrailer {
			c.ended = true
			return 2
		}
		c.left = int(be.Uint16(data))
		c.scanned = 2
	}
	for ; c.left > 0; c.left-- {
		r := reader{rest: value.AsString(data[c.scanned:])}
		r.value()
		if r.bad {
			return 0
		}
		c.scanned = len(data) - len(r.rest)
	}
	c.addBinary(value.AsString(data[:c.scanned]))
	return c.scanned
}

func (c *copyReader) addBinary(data string) {
	if !c.fromClient {
		c.dialect.addRow(c.out, data, c.types, allBinary)
		return
	}
	r := reader{rest: data}
	row := c.row[:0]
	for i := range r.count() {
		var field cell
		if data, null := r.value(); !null {
			field = c.dialect.param(c.types.typeOf(i), 0, true, data)
		}
		row = append(row, field)
	}
	c.add(row)
}

// addRow adds the count and the values of a DataRow, or of a row of a binary COPY. It reports whether they are valid.
func (d *dialect) addRow(w *rowWriter, data string, types *description, codes formats) (ok bool) {
	if !w.fits(0) {
		w.added()
		return true
	}
	r := reader{rest: data}
	count := r.count()
	buf := w.buf
	for i := 0; i < count && !r.bad; i++ {
		var field cell
		if data, null := r.value(); !null {
			field = d.result(types.typeOf(i), codes.binary(i), data)
		}
		buf = appendCell(buf, i, field)
	}
	if !r.done() {
		return false
	}
	w.buf = endRow(buf, count)
	w.added()
	return true
}
