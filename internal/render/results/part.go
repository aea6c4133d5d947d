package results

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/value"
)

// A cell is one cell of the results. The zero cell is blank.
type cell struct {
	kind kind
	text string
}

type kind uint8

const (
	kindText    kind = iota
	kindWritten      // a cell of the inputs, which may be a number in its own notation
	kindNumber       // in plain digits
	kindBoolean
	kindDate // YYYY-MM-DD
)

// A part is some of the columns of every row. A row is stored as its cells that are not blank, and then a 0. A cell is
// its column from 1, its kind, and the length and the bytes of its text.
type part struct {
	columns []column
	byPath  map[string]int

	file *spool.File
	out  *bufio.Writer
	row  []byte
}

type column struct {
	path    string // what it shows of a value; empty for all of it
	heading string
	filled  bool // in some row
}

// These keep a response whose keys are data, such as ids, from making columns without end.
const (
	mostColumns = 1000
	longestPath = 250
)

func newPart() (*part, error) {
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	return &part{byPath: map[string]int{}, file: file, out: bufio.NewWriterSize(file, 64<<10)}, nil
}

// find returns the column for a path, and makes it if there is room.
func (p *part) find(path, heading string) (int, bool) {
	i, known := p.byPath[path]
	if known || len(p.columns) >= mostColumns || len(path) > longestPath {
		return i, known
	}
	return p.add(strings.Clone(path), strings.Clone(heading)), true
}

// whole returns the column for a value that is not split into fields. There is always room for it.
func (p *part) whole(heading string) int {
	if i, known := p.byPath[""]; known {
		return i
	}
	return p.add("", heading)
}

func (p *part) add(path, heading string) int {
	p.byPath[path] = len(p.columns)
	p.columns = append(p.columns, column{path: path, heading: heading})
	return len(p.columns) - 1
}

// flatten sets a column for each field of v that is not a record. It reports false if there was no room for some.
func (p *part) flatten(path string, v value.Value) bool {
	if v.Kind() != value.KindRecord || v.Len() == 0 {
		i, ok := p.find(path, path)
		if ok {
			p.setValue(i, v)
		}
		return ok
	}
	for i, key := range v.Keys() {
		// Quotes tell the key "a.b" from the field b of a.
		if key == "" || strings.ContainsAny(key, `."`) {
			key = string(value.AppendString(nil, key))
		}
		if path != "" {
			key = path + "." + key
		}
		if !p.flatten(key, v.Values()[i]) {
			return false
		}
	}
	return true
}

func (p *part) setValue(column int, v value.Value) {
	switch v.Kind() {
	case value.KindNil:
	case value.KindText:
		p.set(column, cell{kindText, v.Text()})
	case value.KindNumber:
		p.set(column, cell{kindNumber, v.String()})
	case value.KindBool:
		p.set(column, cell{kindBoolean, v.String()})
	default:
		p.set(column, cell{kindText, string(value.Marshal(v))})
	}
}

func (p *part) set(column int, c cell) {
	if c.text == "" {
		return
	}
	p.columns[column].filled = true
	p.row = binary.AppendUvarint(p.row, uint64(column+1))
	p.row = append(p.row, byte(c.kind))
	p.row = binary.AppendUvarint(p.row, uint64(len(c.text)))
	p.row = append(p.row, c.text...)
}

func (p *part) endRow() error {
	_, err := p.out.Write(append(p.row, 0))
	p.row = p.row[:0]
	return err
}

// A partReader reads a part's rows back.
type partReader struct{ in *bufio.Reader }

func (p *part) reader() (partReader, error) {
	if err := p.out.Flush(); err != nil {
		return partReader{}, err
	}
	_, err := p.file.Seek(0, io.SeekStart)
	return partReader{bufio.NewReaderSize(p.file, 64<<10)}, err
}

// next fills row, which has a cell for each column.
func (r partReader) next(row []cell) error {
	clear(row)
	for {
		column, err := binary.ReadUvarint(r.in)
		if err != nil || column == 0 {
			return err
		}
		cellKind, err := r.in.ReadByte()
		if err != nil {
			return err
		}
		length, err := binary.ReadUvarint(r.in)
		if err != nil {
			return err
		}
		text := make([]byte, length)
		if _, err := io.ReadFull(r.in, text); err != nil {
			return err
		}
		row[column-1] = cell{kind(cellKind), value.AsString(text)}
	}
}
