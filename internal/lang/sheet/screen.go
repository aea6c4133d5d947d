package sheet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
)

// TotalsError refuses a table that has a row of totals. The caller may add how to say that the row is data.
type TotalsError struct {
	Line  int
	Key   string // of the label's column
	Label string // empty if the row has none
}

func (e *TotalsError) Error() string {
	if e.Label == "" {
		return fmt.Sprintf("line %d, the last, has the sums of the rows above it, so it looks like a row of totals; "+
			"delete it", e.Line)
	}
	return fmt.Sprintf("line %d begins with %s, so it looks like a row of totals; delete it", e.Line, quote(e.Label))
}

// Screen finds the rows of a table that are not data: totals, subtotals, and notes under the table.
// Show it each row that could be read with [Screen.Observe], and then call [Screen.End].
type Screen struct {
	keys    []string
	isData  func(key, label string) bool
	columns []columnSummary
	rows    int

	lastTotals *TotalsError // set if the latest row is totals, provided that it is the last
	note       error        // set if the latest rows are notes, provided that they are the last
}

// A columnSummary describes the cells above the current row.
type columnSummary struct {
	filled, numbers int
	longest         int
	addends         int // numbers that are not 0
	sum             float64
	latest          float64 // the current row's number, or NaN
}

// NewScreen returns a screen for the rows of r.
func (r *Reader) NewScreen() *Screen {
	return &Screen{keys: r.Keys, isData: r.opts.IsData, columns: make([]columnSummary, len(r.Keys))}
}

// Observe returns a [*TotalsError] if a row is plainly a total or a subtotal, wherever it stands.
func (s *Screen) Observe(row Row) error {
	first := row.first()
	if first < 0 {
		return nil
	}
	for i := range row.Cells {
		s.columns[i].latest = roughNumber(&row.Cells[i])
	}
	if err := s.observeTotals(row, first); err != nil {
		return err
	}
	s.observeNote(row, first)
	s.rows++
	for i := range row.Cells {
		s.columns[i].add(&row.Cells[i])
	}
	return nil
}

// End returns an error if the table ends in totals or in notes.
func (s *Screen) End() error {
	if s.note == nil && s.lastTotals != nil {
		return s.lastTotals
	}
	return s.note
}

func (c *columnSummary) add(cell *Cell) {
	if cell.isBlank() {
		return
	}
	c.filled++
	c.longest = max(c.longest, len(cell.Text))
	if !math.IsNaN(c.latest) {
		c.numbers++
		c.sum += c.latest
		if c.latest != 0 {
			c.addends++
		}
	}
}

// roughNumber returns a cell's number, near enough to recognize a sum, or NaN.
func roughNumber(cell *Cell) float64 {
	s := cell.Plain()
	if s == "" || s[0] >= 'A' && s[0] <= 'z' {
		return math.NaN()
	}
	if _, ok := scanPlain(s); ok {
		x, _ := strconv.ParseFloat(s, 64) // one that is out of range matches no sum
		return x
	}
	n, ok := parseNumeral(s)
	if !ok {
		return math.NaN()
	}
	notation := types.DecimalPoint
	if !n.asPoint {
		notation = types.DecimalComma
	}
	v, err := n.value(notation)
	if err != nil {
		return math.NaN()
	}
	x, _ := strconv.ParseFloat(v.String(), 64)
	return x
}

// A totalsLabel says how surely a label marks a row of totals.
type totalsLabel int

const (
	notTotals totalsLabel = iota
	loose                 // "North Total", but also "Total Loss"
	bare                  // "Total", which is also the name of a firm
	certain               // "Subtotal"
)

func totalsLabelOf(s string) totalsLabel {
	const shortest, longest = 3, 80
	if len(s) < shortest || len(s) > longest || allDigits(s) {
		return notTotals
	}
	isAny := func(s string, words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(s, word) })
	}
	s = strings.Trim(s, " :*=")
	firstWord, _, _ := strings.Cut(s, " ")
	lastWord := s[strings.LastIndexByte(s, ' ')+1:]
	switch {
	case isAny(firstWord, "subtotal", "subtotals", "sub-total"), isAny(lastWord, "subtotal", "sub-total"),
		isAny(s, "sub total", "grand total", "grand totals", "zwischensumme", "sous-total"):
		return certain
	case isAny(s, "total", "totals", "sum", "summe", "gesamt", "totaal", "totale"):
		return bare
	case isAny(firstWord, "total", "totals"), isAny(lastWord, "total", "totals"):
		return loose
	}
	return notTotals
}

func (s *Screen) observeTotals(row Row, first int) error {
	s.lastTotals = nil
	label := row.Cells[first].Trimmed()
	kind := totalsLabelOf(label)
	if kind == notTotals {
		if first > 0 && s.lacksUsualCell(row) && s.isSums() {
			s.lastTotals = &TotalsError{Line: row.Line}
		}
		return nil
	}
	if len(s.keys) == 1 || s.isData != nil && s.isData(s.keys[first], label) {
		return nil
	}
	totals := &TotalsError{row.Line, s.keys[first], strings.Clone(label)}
	lacking := s.lacksUsualCell(row)
	switch {
	case kind == certain, s.isSums(), kind == bare && lacking:
		return totals
	case kind == bare, lacking:
		s.lastTotals = totals
	}
	return nil
}

// lacksUsualCell reports whether a row is blank in a column that every row above it fills.
func (s *Screen) lacksUsualCell(row Row) bool {
	for i, cell := range row.Cells {
		if s.rows > 1 && s.columns[i].filled == s.rows && cell.isBlank() {
			return true
		}
	}
	return false
}

// isSums reports whether the current row has numbers, and each is the sum of the column above it.
func (s *Screen) isSums() bool {
	found := false
	for _, c := range s.columns {
		if math.IsNaN(c.latest) {
			continue
		}
		// The addends may have been rounded for display.
		if isSum := math.Abs(c.latest-c.sum) <= math.Abs(c.sum)*1e-4; !isSum || math.IsInf(c.sum, 0) {
			return false
		}
		found = found || c.addends > 1
	}
	return found
}

// observeNote looks for notes under the table. They have one cell, which is unlike the cells above it.
func (s *Screen) observeNote(row Row, first int) {
	if first > 0 || s.rows == 0 || row.width() > 1 {
		s.note = nil
		return
	}
	text := row.Cells[0].Trimmed()
	column := s.columns[0]
	isProse := strings.Count(text, " ") >= 2 && len(text) > 2*column.longest
	isNote := row.afterGap && (isProse || hasNoteMark(text))
	if len(s.keys) > 1 {
		amongNumbers := column.numbers == s.rows && s.rows > 1 && strings.Contains(text, " ")
		isNote = (row.afterGap || isProse || amongNumbers || hasNoteMark(text)) && isLabel(row.Cells[0])
	}
	if isNote && s.note == nil {
		s.note = fmt.Errorf("line %d, %s, looks like a note under the table; delete it and any lines after it",
			row.Line, row.excerpt())
	}
}

func hasNoteMark(text string) bool {
	marks := []string{"*", "†", "# ", "(1)", "[1]", "¹", "note:", "notes:", "source:", "sources:"}
	return slices.ContainsFunc(marks, func(mark string) bool {
		return len(text) > len(mark) && strings.EqualFold(text[:len(mark)], mark)
	})
}
