package postgres

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/sqltext"
)

// copyOptions say how the data of a COPY is spelled.
type copyOptions struct {
	binary, csv, header      bool
	delimiter, quote, escape byte
	null                     string
}

// read takes the options from what follows COPY, in the current syntax or the old one. It returns actNone for a COPY
// whose data does not pass through the connection.
func (o *copyOptions) read(t tokens) action {
	binary := t.take("binary")
	t.until("from", "to")
	does := actCopyOut
	if t.takeAny("from", "to") == "from" {
		does = actCopyIn
	}
	if t.takeAny("stdin", "stdout") == "" {
		return actNone
	}
	*o = copyOptions{binary: binary}
	given := make(map[string]string)
	t.take("with")
	t.take("(")
	for len(t) > 0 && !t.take("where") {
		name := t.takeAny("format", "binary", "csv", "header", "delimiter", "null", "quote", "escape")
		switch name {
		case "":
			if t.next().Is("(") {
				t.until(")") // a list of columns
			}
		case "format", "binary", "csv":
			if name == "format" {
				name = strings.ToLower(t.next().Value)
			}
			o.binary = name == "binary"
			o.csv = name == "csv"
		case "header":
			o.header = len(t) == 0 || !falseWords[strings.ToLower(t[0].Value)]
		default:
			t.take("as")
			if len(t) > 0 && t[0].Kind == sqltext.String {
				given[name] = t.next().Value
			}
		}
	}
	o.setTexts(given)
	return does
}

var falseWords = setOf("false off 0")

// setTexts sets the options that are strings, to what was given or else to the format's default.
func (o *copyOptions) setTexts(given map[string]string) {
	character := func(name string, usual byte) byte {
		if len(given[name]) == 1 {
			return given[name][0]
		}
		return usual
	}
	o.delimiter = character("delimiter", ',')
	if !o.csv {
		o.delimiter = character("delimiter", '\t')
		o.null = `\N`
	}
	if null, ok := given["null"]; ok {
		o.null = null
	}
	o.quote = character("quote", '"')
	o.escape = character("escape", o.quote)
}

// A binary COPY starts with a signature, flags and the length of an extension. A row is a count and that many values.
// A count of -1 ends the data.
const (
	copySignature = "PGCOPY\n\xff\r\n\x00"
	copyHeader    = copySignature + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer   = "\xff\xff"
)

// appendRow appends a row as the server would send it. types may be nil. ok is false if a value cannot be converted.
func (o *copyOptions) appendRow(dst []byte, row []cell, types *description, d *dialect) (_ []byte, ok bool) {
	if o.binary {
		return d.appendValues(dst, row, types, allBinary)
	}
	for i, c := range row {
		if i > 0 {
			dst = append(dst, o.delimiter)
		}
		switch {
		case c.kind == nullCell:
			dst = append(dst, d.encode(o.null)...)
		case !o.csv:
			dst = o.appendEscaped(dst, d.encode(c.data))
		case c.kind == quotedCell || o.needsQuotes(c.data, len(row)):
			dst = o.appendQuoted(dst, d.encode(c.data))
		default:
			dst = append(dst, d.encode(c.data)...)
		}
	}
	return append(dst, '\n'), true
}

// appendValues appends the count and the values of a DataRow, or of a row of a binary COPY.
func (d *dialect) appendValues(dst []byte, row []cell, types *description, codes formats) (_ []byte, ok bool) {
	dst = be.AppendUint16(dst, uint16(len(row)))
	for i, c := range row {
		start := len(dst)
		dst = be.AppendUint32(dst, nullLength)
		if c.kind == nullCell {
			continue
		}
		if dst, ok = d.appendField(dst, types.typeOf(i), codes.binary(i), c); !ok {
			return dst, false
		}
		be.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return dst, true
}

// The control characters that COPY's text format escapes, and their letters.
const (
	escapedControls = "\b\f\n\r\t\v"
	escapeLetters   = "bfnrtv"
)

func (o *copyOptions) appendEscaped(dst []byte, text string) []byte {
	for _, b := range []byte(text) {
		if i := strings.IndexByte(escapedControls, b); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else if b == '\\' || b == o.delimiter {
			dst = append(dst, '\\', b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

func (o *copyOptions) needsQuotes(text string, columns int) bool {
	return text == o.null || columns == 1 && text == `\.` || strings.ContainsAny(text, "\n\r") ||
		strings.IndexByte(text, o.delimiter) >= 0 || strings.IndexByte(text, o.quote) >= 0
}

func (o *copyOptions) appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, o.quote)
	for _, b := range []byte(text) {
		if b == o.quote || b == o.escape {
			dst = append(dst, o.escape)
		}
		dst = append(dst, b)
	}
	return append(dst, o.quote)
}

// unescapeCopyText undoes the escapes of COPY's text format.
func unescapeCopyText(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for {
		before, rest, _ := strings.Cut(text, `\`)
		out.WriteString(before)
		if rest == "" {
			return out.String()
		}
		b, size := unescapeByte(rest)
		out.WriteByte(b)
		text = rest[size:]
	}
}

// unescapeByte reads what follows a backslash.
func unescapeByte(text string) (_ byte, size int) {
	digits := func(text, set string, most int) string {
		text = text[:min(len(text), most)]
		return text[:len(text)-len(strings.TrimLeft(text, set))]
	}
	if i := strings.IndexByte(escapeLetters, text[0]); i >= 0 {
		return escapedControls[i], 1
	}
	if octal := digits(text, "01234567", 3); octal != "" {
		n, _ := strconv.ParseUint(octal, 8, 16)
		return byte(n), len(octal)
	}
	if hex := digits(text[1:], "0123456789abcdefABCDEF", 2); text[0] == 'x' && hex != "" {
		n, _ := strconv.ParseUint(hex, 16, 8)
		return byte(n), 1 + len(hex)
	}
	return text[0], 1
}
