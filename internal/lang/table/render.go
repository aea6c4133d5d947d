package table

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Headings returns the keys of the columns of tests, and then of the results.
func (t *Table) Headings() []string { return keysOf(slices.Concat(t.By, t.Results)) }

// Cells returns a row of Rows as text, in the order of [Table.Headings]. Like all text from a sheet, it still has to
// be escaped for a terminal or a page.
func (t *Table) Cells(row int) []string {
	cells := append(make([]string, 0, len(t.By)+len(t.Results)), t.Rows[row].Tests...)
	for i, result := range t.Rows[row].Results {
		cells = append(cells, spellResult(t.Results[i].Type.Kind, result))
	}
	return cells
}

func spellResult(kind types.Kind, v value.Value) string {
	if (kind == types.Date || kind == types.Time) && !v.IsNil() {
		return v.Text()
	}
	return v.String()
}

// AllCells returns the headings, and then the cells of each row.
func (t *Table) AllCells() [][]string {
	all := [][]string{t.Headings()}
	for row := range t.Rows {
		all = append(all, t.Cells(row))
	}
	return all
}

// DescribeRow returns a row of Rows on one line, such as: state CA, NY; age [18..25) -> rate 1.2
func (t *Table) DescribeRow(row int) string {
	cells := t.Cells(row)
	for i, heading := range t.Headings() {
		cells[i] = heading + " " + cells[i]
	}
	tests := strings.Join(cells[:len(t.By)], "; ")
	if len(t.Results) == 0 {
		return tests
	}
	return tests + " -> " + strings.Join(cells[len(t.By):], "; ")
}

// DescribeKeys returns the keys of a look-up, such as: state "CA", age 24.5
func (t *Table) DescribeKeys(keys []value.Value) string {
	parts := make([]string, len(t.By))
	for i, c := range t.By {
		switch {
		case keys[i].IsNil():
			parts[i] = c.Key + " nil"
		case c.Type.Kind == types.Any:
			parts[i] = "any " + c.Key
		default:
			parts[i] = c.Key + " " + brief(keys[i])
		}
	}
	return strings.Join(parts, ", ")
}
