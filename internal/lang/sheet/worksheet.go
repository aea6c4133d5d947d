package sheet

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A worksheet streams the rows of one sheet from its XML (ECMA-376, part 1, 18.3). The library's own iterator does not
// give a cell's type, format or formula, and takes damaged XML for the end of the sheet.
type worksheet struct {
	book    *workbook
	decoder *xml.Decoder
	merges  merges
	width   int // shorter rows are padded to this

	line     int // of the last row
	lastLine int // of the last row that was not blank
	budget   int64
	cells    []Cell
}

func (b *workbook) rowsOf(part sheetPart) (*worksheet, error) {
	// A few bytes can name a cell far to the right, so the cells that are made have a limit of their own.
	const bytesPerCell = 16
	if len(part.xml) == 0 {
		return nil, damaged(fmt.Errorf("the sheet %q is missing", part.name))
	}
	merged, err := readMerges(part.xml)
	if err != nil {
		return nil, damaged(err)
	}
	return &worksheet{
		book:    b,
		decoder: xml.NewDecoder(bytes.NewReader(part.xml)),
		merges:  merged,
		budget:  unzippedFactor * b.opts.MaxBytes / bytesPerCell,
	}, nil
}

// A cellElement is a cell as the file has it.
type cellElement struct {
	Name    string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   *string   `xml:"v"`
	Formula *string   `xml:"f"`
	Inline  *richText `xml:"is"`
}

// richText is a string, whole or in runs of different fonts.
type richText struct {
	Text string   `xml:"t"`
	Runs []string `xml:"r>t"`
}

func (t *richText) String() string { return unescape(t.Text + strings.Join(t.Runs, "")) }

// escapedCharacter is how a workbook writes a character that XML cannot hold, such as _x000D_.
var escapedCharacter = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func unescape(s string) string {
	if !strings.Contains(s, "_x") {
		return s
	}
	return escapedCharacter.ReplaceAllStringFunc(s, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16)
		return string(rune(code))
	})
}

// nextElement skips to the start of the next element with a name. At the end of the document it returns io.EOF.
func nextElement(d *xml.Decoder, name string) (*xml.StartElement, error) {
	for {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == name {
			return &start, nil
		}
	}
}

func attribute(element *xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func readSharedStrings(part []byte) (shared []string, err error) {
	d := xml.NewDecoder(bytes.NewReader(part))
	for {
		start, err := nextElement(d, "si")
		if errors.Is(err, io.EOF) {
			return shared, nil
		} else if err != nil {
			return nil, err
		}
		var item richText
		if err := d.DecodeElement(&item, start); err != nil {
			return nil, err
		}
		shared = append(shared, item.String())
	}
}

func (w *worksheet) next() (Row, error) {
	for {
		start, err := nextElement(w.decoder, "row")
		if errors.Is(err, io.EOF) {
			return Row{}, err
		}
		var row Row
		if err == nil {
			row, err = w.readRow(start)
		}
		if err != nil {
			return Row{}, damaged(err)
		}
		isBlank := row.width() == 0
		w.widen(w.width)
		row.Cells = w.merges.apply(w.cells, row.Line)
		w.budget -= int64(len(row.Cells) + len(w.merges.open))
		if w.budget < 0 {
			return Row{}, fmt.Errorf("the sheet has too many cells for the limit of %s; save it as CSV",
				w.book.opts.limit(unzippedFactor))
		}
		if !isBlank {
			row.afterGap = row.Line > w.lastLine+1
			w.lastLine = row.Line
			return row, nil
		}
	}
}

func (w *worksheet) widen(width int) {
	for len(w.cells) < width {
		w.cells = append(w.cells, Cell{})
	}
}

// readRow reads a row's cells into w.cells. A row or a cell that does not give its position follows the one before.
func (w *worksheet) readRow(start *xml.StartElement) (Row, error) {
	line, err := strconv.Atoi(cmp.Or(attribute(start, "r"), strconv.Itoa(w.line+1)))
	if err != nil || line <= w.line {
		return Row{}, fmt.Errorf("the row after row %d is out of order", w.line)
	}
	w.line = line
	w.cells = w.cells[:0]
	hidden, _ := strconv.ParseBool(attribute(start, "hidden"))
	height, err := strconv.ParseFloat(attribute(start, "ht"), 64)
	hidden = hidden || err == nil && height == 0
	for column := 0; ; {
		token, err := w.decoder.Token()
		if err != nil {
			return Row{}, err
		}
		switch token := token.(type) {
		case xml.EndElement:
			return Row{Line: line, Cells: w.cells, hidden: hidden}, nil
		case xml.StartElement:
			if column, err = w.readCell(&token, column); err != nil {
				return Row{}, err
			}
		}
	}
}

// readCell reads the element after the cell in column previous, and returns its own column. Both count from 1.
func (w *worksheet) readCell(start *xml.StartElement, previous int) (column int, err error) {
	if start.Name.Local != "c" {
		return previous, w.decoder.Skip()
	}
	var element cellElement
	if err := w.decoder.DecodeElement(&element, start); err != nil {
		return 0, err
	}
	column = previous + 1
	if element.Name != "" {
		if column, _, err = excelize.CellNameToCoordinates(element.Name); err != nil {
			return 0, err
		}
	}
	if column <= previous || column > excelize.MaxColumns {
		return 0, fmt.Errorf("the cells of row %d are out of order", w.line)
	}
	cell, err := w.book.cellOf(&element)
	if err != nil {
		return 0, fmt.Errorf("cell %s: %w", cellName(column-1, w.line), err)
	}
	if cell.Problem != "" {
		cell.Problem = fmt.Sprintf("cell %s %s", cellName(column-1, w.line), cell.Problem)
	}
	if cell.Text != "" {
		w.widen(column)
		w.cells[column-1] = cell
	}
	return column, nil
}

// cellOf interprets a cell. Its Problem is yet to be given the cell's name.
func (b *workbook) cellOf(e *cellElement) (Cell, error) {
	stored := ""
	if e.Value != nil {
		stored = *e.Value
	}
	switch {
	case e.Formula != nil && b.isUncalculated(e, stored):
		return Cell{
			Text:    "=" + *e.Formula,
			Problem: "has a formula that was never calculated; open the workbook in a spreadsheet and save it",
		}, nil
	case e.Inline != nil:
		return Cell{Text: e.Inline.String()}, nil
	case stored == "":
		return Cell{}, nil
	}
	switch e.Type {
	case "s":
		i, err := strconv.Atoi(strings.TrimSpace(stored))
		if err != nil || i < 0 || i >= len(b.strings) {
			return Cell{}, errors.New("its text is missing")
		}
		return Cell{Text: b.strings[i]}, nil
	case "str", "inlineStr":
		return Cell{Text: unescape(stored)}, nil
	case "e":
		return Cell{Text: stored, Problem: "has the error " + quote(stored)}, nil
	case "b":
		truth, err := strconv.ParseBool(stored)
		return Cell{Text: strings.ToUpper(strconv.FormatBool(truth)), Kind: Boolean}, err
	case "d":
		return Cell{Text: stored}, nil // ISO 8601, which reads as it would in CSV
	}
	return b.formats.cell(stored, e.Style)
}

// isUncalculated reports whether a formula has no result. A program that writes formulas without calculating them
// leaves the value out, or writes 0 and asks for the workbook to be calculated when it is opened.
func (b *workbook) isUncalculated(e *cellElement, stored string) bool {
	settings := b.file.WorkBook.CalcPr
	onOpening := settings != nil && settings.FullCalcOnLoad != nil && *settings.FullCalcOnLoad
	return e.Value == nil && e.Inline == nil || stored == "" && e.Type != "str" && e.Inline == nil ||
		stored == "0" && onOpening
}

// cellName returns a name such as C4. The column counts from 0.
func cellName(column, line int) string {
	letters, _ := excelize.ColumnNumberToName(column + 1)
	return letters + strconv.Itoa(line)
}
