// Package sheet reads tables as people save them, in CSV files and .xlsx workbooks.
//
// Start at [NewReader], which finds the header and gives rows of cells. A [Column] turns the cells of one column
// into values of a declared type, and [Records] does all of that for "Read CSV".
//
// Nothing is guessed silently. What could be read in two ways is an error, and what was skipped is in the notes.
package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/text"
)

// Options says how to read a file.
type Options struct {
	// Sheet names a workbook's sheet. It is needed only if several could be meant.
	Sheet string
	// Key gives the key of a heading that matches none of Expected. The default is [Key].
	Key func(title string) string
	// Expected are the keys that the caller looks for. They settle which sheet and which row has the header, and a
	// heading gets such a key whatever its case and separators: "Unit Price" gets unitPrice.
	Expected []string
	// IsData, if set, reports whether a label such as "Total" is a value of a column, and not the start of a row of
	// totals. [Lists] is the usual test.
	IsData func(key, label string) bool

	// MaxBytes limits a row of CSV. A workbook may be eight times as large when unzipped. The default is 64 MiB.
	MaxBytes int64
	// Limit is the name of the setting that gives MaxBytes, for messages.
	Limit string
}

// Header is what is known of a table before its rows are read.
type Header struct {
	Keys   []string // one for each column, all different
	Titles []string // the headings as they were written
	Format

	// Notes say what was skipped or chosen, and the caller must show them. The first line of a note has no cell's
	// text, so that it can be logged. Further lines may quote cells.
	Notes []string
}

// Format is how a table was saved.
type Format struct {
	Workbook bool
	// Separator is a comma, a semicolon or a tab. It is 0 for a workbook, and for a file of one column.
	Separator rune
	// Announced is set if the first line names the separator, as "sep=;" does.
	Announced bool
}

// Row is a row that is not blank.
type Row struct {
	Line  int    // on which it starts; in a workbook, its number
	Cells []Cell // one for each key

	afterGap bool // a blank row is above it
	hidden   bool
}

// Kind is what a workbook holds in a cell.
type Kind uint8

// The kinds. Every cell of a CSV file is Written.
const (
	Written Kind = iota // text, which may yet spell a number or a date
	Number
	Code // a number that is shown with leading zeros, as a postcode is
	Date
	Time // a time of day, with or without a date, or a duration
	Boolean
)

// Cell is one cell. Cell{Text: s} stands for any plain string.
type Cell struct {
	// Text is what a person sees, except that a workbook's dates are written YYYY-MM-DD.
	Text string
	Kind Kind
	// Stored is the value of a Number or a Code, in plain digits and not rounded by its format.
	Stored string
	// Problem, if set, is why a workbook's cell has no value. It is a sentence that names the cell.
	Problem string
}

// Trimmed returns the cell's text without the space around it, which a spreadsheet does not show.
func (c Cell) Trimmed() string {
	s := c.Text
	if s == "" || isVisibleASCII(s[0]) && isVisibleASCII(s[len(s)-1]) {
		return s
	}
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

func isVisibleASCII(b byte) bool { return '!' <= b && b <= '~' }

// Plain is Trimmed, except that a Number is given in full and without its format.
func (c Cell) Plain() string {
	if c.Kind == Number {
		return c.Stored
	}
	return c.Trimmed()
}

func (c Cell) isBlank() bool { return c.Trimmed() == "" }

// filled counts the cells that are not blank.
func (r Row) filled() (n int) {
	for _, cell := range r.Cells {
		if !cell.isBlank() {
			n++
		}
	}
	return n
}

// width is the position of the last cell that is not blank, from 1.
func (r Row) width() int {
	n := len(r.Cells)
	for n > 0 && r.Cells[n-1].isBlank() {
		n--
	}
	return n
}

// first is the index of the first cell that is not blank, or -1.
func (r Row) first() int { return slices.IndexFunc(r.Cells, func(c Cell) bool { return !c.isBlank() }) }

// at returns a cell, or a blank one past the end of the row.
func (r Row) at(i int) Cell {
	if i < len(r.Cells) {
		return r.Cells[i]
	}
	return Cell{}
}

// excerpt quotes the start of the row for a message.
func (r Row) excerpt() string {
	var parts []string
	for _, cell := range r.Cells {
		if !cell.isBlank() && len(parts) < shownBytes {
			parts = append(parts, text.Truncate(cell.Trimmed(), shownBytes+1))
		}
	}
	return quote(strings.Join(parts, ", "))
}

func (r Row) clone() Row {
	r.Cells = slices.Clone(r.Cells)
	return r
}

// shownBytes is how much of a cell a message quotes.
const shownBytes = 60

func quote(s string) string { return fmt.Sprintf("%q", text.Shorten(s, shownBytes)) }

// each screens every row and passes it to use.
func (r *Reader) each(use func(Row) error) error {
	screen := r.NewScreen()
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return screen.End()
		} else if err != nil {
			return err
		}
		if err := screen.Observe(row); err != nil {
			return err
		}
		if err := use(row); err != nil {
			return err
		}
	}
}
