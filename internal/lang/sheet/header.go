package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// The header is looked for in a sample of the first rows. The keys that the caller expects settle it best. Without
// them it is the first row that is as wide as the table, and if rows are above that, it must also look like a header.
// Rows above the header are skipped, with a note, only if they could not be data.
const (
	mostTitleRows = 20
	sampleRows    = mostTitleRows + 20
)

// A headerPlace is where the header is, or seems to be.
type headerPlace struct {
	row          Row
	above, below []Row
	matches      int   // how many expected keys it has
	doubt        error // why it cannot be relied on
}

// sampleOf reads the first rows of a source. If they end in an error, it returns the rows before it too.
func sampleOf(s source) (rows []Row, err error) {
	for len(rows) < sampleRows {
		row, err := s.next()
		if _, oneRow := errors.AsType[*RowError](err); oneRow {
			row.Cells = []Cell{{Text: "(a line with stray quotes)"}}
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		rows = append(rows, row.clone())
	}
	return rows, nil
}

// findHeader chooses among rows, of which there is at least one.
func findHeader(rows []Row, names *headings) headerPlace {
	place := findExpected(rows, names)
	if place.matches == 0 {
		place = findByShape(rows)
	}
	if i := slices.IndexFunc(place.above, place.couldBeData); i >= 0 && place.doubt == nil {
		place.doubt = fmt.Errorf("line %d seems to be the header, but line %d above it could be data: %s; "+
			"delete that line, or move it below the header", place.row.Line, place.above[i].Line, place.above[i].excerpt())
	}
	return place
}

func placeAt(rows []Row, i int) headerPlace {
	return headerPlace{row: rows[i], above: rows[:i], below: rows[i+1:]}
}

// findExpected returns the row with the most expected keys, if any has one.
func findExpected(rows []Row, names *headings) (best headerPlace) {
	for i := range min(len(rows), mostTitleRows+1) {
		p := placeAt(rows, i)
		p.matches = names.matches(p.row)
		asWide := func(other Row) bool { return other.filled() >= p.row.filled() }
		switch {
		case p.matches == 0 || p.matches < best.matches:
		case p.matches == 1 && !p.spansTable():
			// It is a title that happens to be a key.
		case p.matches == 1 && !allLabels(p.row) && slices.ContainsFunc(p.above, asWide):
			// It is a row of data with such a word in it.
		case p.matches > best.matches, p.row.filled() > best.row.filled() && allLabels(p.row):
			best = p
		case p.row.afterGap && allLabels(p.row):
			best.doubt = twoHeaders(best.row, p.row)
		}
	}
	return best
}

// findByShape finds the header of a table of which nothing is expected.
func findByShape(rows []Row) headerPlace {
	place := placeAt(rows, 0)
	for i := range min(len(rows), mostTitleRows+1) {
		p := placeAt(rows, i)
		if p.row.filled() < 2 || !p.spansTable() || i > 0 && !p.headsColumns() {
			continue
		}
		// A figure starts a row of data. Its header has too few headings, and each row will say so.
		if !isFigure(p.row.Cells[p.row.first()]) {
			place = p
		}
		break
	}
	if len(place.below) > 0 {
		// A row of group names has gaps that the row of headings under it fills.
		next := placeAt(rows, len(place.above)+1)
		if next.row.filled() > place.row.filled() && allLabels(next.row) && next.headsFigures() {
			place = next
		}
	}
	place.doubt = place.doubtOfShape(rows)
	return place
}

func (p headerPlace) doubtOfShape(rows []Row) error {
	isHeader := allLabels(p.row) && (p.row.afterGap || p.headsFigures())
	if len(p.above) > 0 && !isHeader {
		return fmt.Errorf("it is not clear whether the header is line %d, %s, or line %d, %s; "+
			"give each column a heading, and delete any lines above the header",
			rows[0].Line, rows[0].excerpt(), p.row.Line, p.row.excerpt())
	}
	for i := len(p.above) + 1; i < len(rows)-1; i++ {
		other := placeAt(rows, i)
		next := i == len(p.above)+1
		oneColumn := p.row.filled() == 1 && other.row.filled() == 1
		switch {
		case other.row.afterGap && allLabels(other.row) && (other.headsFigures() || next && oneColumn):
			return twoHeaders(p.row, other.row)
		case next && other.isSubheader():
			return fmt.Errorf("line %d, %s, looks like units or a second row of headings; delete it, "+
				"or declare the columns if it is data", other.row.Line, other.row.excerpt())
		}
	}
	return nil
}

func twoHeaders(a, b Row) error {
	return fmt.Errorf("both line %d, %s, and line %d, %s, could be the header; keep one table, with nothing above it",
		a.Line, a.excerpt(), b.Line, b.excerpt())
}

// spansTable reports whether at least half of the rows below are no wider than the row.
func (p headerPlace) spansTable() bool {
	width := p.row.width()
	return 2*count(p.below, func(r Row) bool { return r.width() <= width }) >= len(p.below)
}

// headsColumns reports whether the rows below have several cells. If not, the row is a stray "Smith, John" in a table
// of one column.
func (p headerPlace) headsColumns() bool {
	if len(p.below) == 0 {
		return p.row.afterGap
	}
	return 2*count(p.below, func(r Row) bool { return len(r.Cells) > 1 }) >= len(p.below)
}

// headsFigures reports whether the row has a label over a column of figures.
func (p headerPlace) headsFigures() bool {
	for i, cell := range p.row.Cells {
		if isLabel(cell) && p.hasFiguresBelow(i) {
			return true
		}
	}
	return false
}

// isSubheader reports whether the row has no figure, and has words over the figures of the other rows.
func (p headerPlace) isSubheader() bool {
	return len(p.below) > 1 && !slices.ContainsFunc(p.row.Cells, isFigure) && p.headsFigures()
}

// unitsLine returns the line of a row of units just under the header, or 0. It fills only columns of figures, and has
// no digit.
func (p headerPlace) unitsLine() int {
	if len(p.below) < 3 || p.below[0].filled() >= p.below[1].filled() {
		return 0
	}
	units := placeAt(p.below, 0)
	for i, cell := range units.row.Cells {
		if !cell.isBlank() && (isFigure(cell) || strings.ContainsFunc(cell.Text, isDigit) || !units.hasFiguresBelow(i)) {
			return 0
		}
	}
	return units.row.Line
}

// hasFiguresBelow reports whether a column has figures below the row, and no labels.
func (p headerPlace) hasFiguresBelow(column int) bool {
	return slices.ContainsFunc(p.below, func(r Row) bool { return isFigure(r.at(column)) }) &&
		!slices.ContainsFunc(p.below, func(r Row) bool { return isLabel(r.at(column)) })
}

func (p headerPlace) isBlankBelow(column int) bool {
	return !slices.ContainsFunc(p.below, func(r Row) bool { return !r.at(column).isBlank() })
}

// couldBeData reports whether a row above the header is like the rows below it.
func (p headerPlace) couldBeData(row Row) bool {
	if 2*row.filled() <= p.row.filled() || strings.HasSuffix(row.Cells[row.first()].Trimmed(), ":") {
		return false
	}
	hasFigures := false
	for i := range p.row.Cells {
		if !p.hasFiguresBelow(i) {
			continue
		}
		hasFigures = true
		alike := func(r Row) bool { return isFigure(r.at(i)) && isDate(r.at(i)) == isDate(row.at(i)) }
		if isFigure(row.at(i)) && slices.ContainsFunc(p.below, alike) {
			return true
		}
	}
	return !hasFigures && !p.row.afterGap && row.filled() >= p.row.filled()
}

// note says which rows were skipped, or is empty.
func (p headerPlace) note() string {
	if len(p.above) == 0 {
		return ""
	}
	note := fmt.Sprintf("the header is on line %d, and what is above it was skipped as a title", p.row.Line)
	for _, row := range p.above {
		note += fmt.Sprintf("\n  line %d: %s", row.Line, row.excerpt())
	}
	return note
}

func count(rows []Row, test func(Row) bool) (n int) {
	for _, row := range rows {
		if test(row) {
			n++
		}
	}
	return n
}

// isFigure reports whether a cell is a number, a date or a boolean, as a heading seldom is.
func isFigure(c Cell) bool {
	s := c.Trimmed()
	if c.Kind != Written || strings.EqualFold(s, "true") || strings.EqualFold(s, "false") {
		return true
	}
	n, ok := parseNumeral(s)
	return ok && !n.unusual || isDate(c)
}

func isDate(c Cell) bool {
	_, err := parseDate(c.Trimmed())
	return err == nil
}

// isLabel reports whether a cell has words, other than those that people put in place of a missing value.
func isLabel(c Cell) bool {
	switch s := strings.ToLower(c.Trimmed()); s {
	case "n/a", "na", "nan", "null", "none", "unknown", "tbd":
		return false
	default:
		return c.Problem == "" && strings.ContainsFunc(s, unicode.IsLetter) && !isErrorValue(c.Trimmed()) && !isFigure(c)
	}
}

// allLabels reports whether a row could be all headings. A heading such as "#" or "%" has no letter.
func allLabels(row Row) bool {
	isValue := func(c Cell) bool { return !isLabel(c) && Fold(c.Text) != "" }
	return slices.ContainsFunc(row.Cells, isLabel) && !slices.ContainsFunc(row.Cells, isValue)
}
