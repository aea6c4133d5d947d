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

	"github.com/reprise/reprise/internal/text/textfile"
)

// headBytes is how much of a file is looked at to find its header.
const headBytes = 256 << 10

var (
	// separatorLine is the first line by which a file tells Excel its separator.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([,;\t|])"?[\r\n]`)
	// bareReturn matches a file whose first line ends in a carriage return alone, as on an old Mac.
	bareReturn = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)
)

func (r *Reader) openCSV(file io.Reader, names *headings) (headerPlace, error) {
	if r.opts.Sheet != "" {
		return headerPlace{}, fmt.Errorf("it is not a workbook, so it has no sheet %q", r.opts.Sheet)
	}
	in := bufio.NewReaderSize(textfile.NewReader(file), headBytes)
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return headerPlace{}, err
	}
	if line, _, _ := bytes.Cut(head, []byte("\n")); bytes.IndexByte(line, 0) >= 0 {
		return headerPlace{}, errors.New("it is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8")
	}
	d := dialect{bareReturns: bareReturn.Match(head)}
	separators := ",;\t"
	if named := separatorLine.FindSubmatch(head); named != nil {
		separators = string(named[1])
		d.announced = true
	}
	chosen, err := chooseSeparator(head, d, separators, names)
	if err != nil {
		return headerPlace{}, err
	}
	r.Separator = chosen.separator
	r.Announced = d.announced
	r.source = newCSVSource(in, chosen.dialect, &r.opts)
	return chosen.headerPlace, nil
}

// A dialect is a way to split a file into cells.
type dialect struct {
	separator   rune
	announced   bool // the first line names the separator, and is not a row
	bareReturns bool // lines end in a carriage return
}

// A reading is what the head of a file is in one dialect.
type reading struct {
	dialect
	headerPlace
	agreeing int // rows just below the header that have as many cells
}

// chooseSeparator finds the separator that splits the header. Where several split some row, as a comma does in a
// title, the one that the expected keys and the rows below agree with wins.
func chooseSeparator(head []byte, d dialect, separators string, names *headings) (reading, error) {
	var readings []reading
	var failure error
	for _, d.separator = range separators {
		rows, err := sampleOf(newCSVSource(bytes.NewReader(head), d, &Options{MaxBytes: headBytes}))
		switch {
		case len(rows) > 0:
			readings = append(readings, readingOf(rows, d, names))
		case err == nil:
			return reading{}, ErrEmpty
		default:
			failure = err
		}
	}
	if readings == nil {
		return reading{}, failure
	}
	first := readings[0]
	slices.SortStableFunc(readings, compareReadings)
	switch best := readings[0]; {
	case best.row.width() < 2:
		return first, first.doubt
	case best.doubt == nil && len(readings) > 1 && compareReadings(best, readings[1]) == 0:
		return best, fmt.Errorf("both %q and %q split its header; quote the cells that hold one of them",
			best.separator, readings[1].separator)
	default:
		return best, best.doubt
	}
}

func readingOf(rows []Row, d dialect, names *headings) reading {
	const compared = 10
	r := reading{dialect: d, headerPlace: findHeader(rows, names)}
	r.agreeing = count(r.below[:min(len(r.below), compared)], func(row Row) bool {
		return len(row.Cells) == len(r.row.Cells)
	})
	return r
}

// compareReadings puts the likelier reading first.
func compareReadings(a, b reading) int {
	doubts := func(r reading) int {
		if r.doubt != nil {
			return 1
		}
		return 0
	}
	return cmp.Or(
		min(b.row.width(), 2)-min(a.row.width(), 2),
		b.matches-a.matches,
		b.agreeing-a.agreeing,
		doubts(a)-doubts(b),
		b.row.width()-a.row.width(),
	)
}

type csvSource struct {
	dialect
	text io.Reader
	opts *Options
	csv  *csv.Reader

	cells    []Cell
	read     int64 // bytes read since the last row
	lastLine int   // on which the last row that was not blank ended
}

func newCSVSource(text io.Reader, d dialect, opts *Options) *csvSource {
	s := &csvSource{dialect: d, text: text, opts: opts}
	s.csv = csv.NewReader(s)
	s.csv.Comma = d.separator
	s.csv.FieldsPerRecord = -1
	s.csv.ReuseRecord = true
	s.csv.TrimLeadingSpace = d.separator != '\t' // so that a quoted cell may follow ", "
	return s
}

// Read fails on a row that never ends, before it can fill memory.
func (s *csvSource) Read(p []byte) (int, error) {
	const readAhead = 1 << 20
	if s.read-readAhead > s.opts.MaxBytes {
		return 0, fmt.Errorf("the row after line %d is larger than %s, or has a quote that is not closed",
			max(s.lastLine, 1), s.opts.limit(1))
	}
	n, err := s.text.Read(p)
	s.read += int64(n)
	if s.bareReturns {
		for i, b := range p[:n] {
			if b == '\r' {
				p[i] = '\n'
			}
		}
	}
	return n, err
}

func (s *csvSource) next() (Row, error) {
	// No spreadsheet has more columns. A line of separators would otherwise take 70 times its size.
	const mostCells = 1 << 14
	for {
		fields, err := s.csv.Read()
		s.read = 0
		if err != nil {
			return s.explain(err)
		}
		line, _ := s.csv.FieldPos(0)
		if len(fields) > mostCells {
			return Row{Line: line}, &RowError{line, fmt.Sprintf("has more than %d cells", mostCells)}
		}
		s.cells = slices.Grow(s.cells[:0], len(fields))[:len(fields)]
		for i, field := range fields {
			s.cells[i].Text = field
		}
		row := Row{Line: line, Cells: s.cells, afterGap: line > s.lastLine+1}
		if row.width() == 0 || s.announced && line == 1 {
			continue
		}
		last := len(fields) - 1
		s.lastLine, _ = s.csv.FieldPos(last)
		s.lastLine += strings.Count(fields[last], "\n")
		return row, nil
	}
}

func (s *csvSource) explain(err error) (Row, error) {
	bad, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case !ok:
		return Row{}, err
	case errors.Is(bad.Err, csv.ErrBareQuote):
		const reason = "has a quote inside a cell that is not quoted; quote the cell and double the quote"
		s.lastLine = bad.Line
		return Row{Line: bad.StartLine}, &RowError{bad.StartLine, reason}
	}
	// The open quote may have consumed later rows, so reading cannot continue.
	return Row{}, fmt.Errorf("the row on line %d has a quote that is not closed, or text after a closing quote",
		bad.StartLine)
}
