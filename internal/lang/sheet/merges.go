package sheet

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// merges are the ranges of merged cells in a sheet.
type merges struct {
	waiting []merge // in the order of their first rows
	open    []merge // those that the current row is in
}

// A merge is a range of cells that shows the value of its first. Columns count from 0.
type merge struct {
	left, top, right, bottom int
	first                    Cell
}

// readMerges reads the list of merged cells, which comes after the rows.
func readMerges(part []byte) (m merges, err error) {
	const endOfRows = "sheetData>"
	end := bytes.LastIndex(part, []byte(endOfRows))
	if end < 0 {
		return m, nil
	}
	d := xml.NewDecoder(bytes.NewReader(part[end+len(endOfRows):]))
	for {
		token, err := d.RawToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return m, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "mergeCell" {
			from, to, _ := strings.Cut(attribute(&start, "ref"), ":")
			left, top, fromErr := excelize.CellNameToCoordinates(from)
			right, bottom, toErr := excelize.CellNameToCoordinates(cmp.Or(to, from))
			if err := cmp.Or(fromErr, toErr); err != nil {
				return m, err
			}
			m.waiting = append(m.waiting, merge{left: left - 1, top: top, right: right - 1, bottom: bottom})
		}
	}
	slices.SortFunc(m.waiting, func(a, b merge) int { return a.top - b.top })
	return m, nil
}

// apply sets the cells of a row that merges cover. A label that spans rows belongs to each of them. A number may
// belong to each or be shared among them, and a value that spans columns belongs to none in particular.
func (m *merges) apply(cells []Cell, line int) []Cell {
	for len(m.waiting) > 0 && m.waiting[0].top <= line {
		opened := m.waiting[0]
		if opened.top == line && opened.left < len(cells) {
			opened.first = cells[opened.left]
		}
		m.open = append(m.open, opened)
		m.waiting = m.waiting[1:]
	}
	m.open = slices.DeleteFunc(m.open, func(o merge) bool { return o.bottom < line })
	covered := 0 // it passes the number of cells only if merges overlap, which a spreadsheet does not allow
	for _, o := range m.open {
		for column := o.left; column <= min(o.right, len(cells)-1) && covered < len(cells); column++ {
			covered++
			if column == o.left && (line == o.top || o.first.Kind != Number) || o.first.isBlank() {
				cells[column] = o.first
				continue
			}
			cells[column] = Cell{Problem: fmt.Sprintf("cell %s is merged into %s; unmerge it and give it a value",
				cellName(column, line), cellName(o.left, o.top))}
		}
	}
	return cells
}
