package batch

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// When rows of a sheet are refused, the remedy is often to give a column a type. That changes the input of the rows
// that did run: "Yes" becomes true, or 90210 becomes "90210". These functions recognize a row when that has happened.

// parseRow reports false for an input that is too large to be worth trying as a row.
func parseRow(input []byte) (value.Value, bool) {
	const maxRowBytes, maxColumns = 64 << 10, 256
	if len(input) > maxRowBytes {
		return value.Value{}, false
	}
	row, err := value.Parse(input)
	return row, err == nil && row.Len() <= maxColumns
}

// looseKeys returns keys that two inputs share if they could be one row, read with different types. There are several
// if a text could be read in several notations.
func looseKeys(input []byte) (keys []inputKey) {
	row, ok := parseRow(input)
	if !ok {
		return nil
	}
	for _, mark := range []types.Notation{types.DecimalPoint, types.DecimalComma} {
		for _, order := range []types.Notation{types.DayFirst, types.MonthFirst} {
			cells := looseCells(nil, "", row, mark, order)
			slices.Sort(cells)
			if key := keyOf(ledger.Sum([]byte(strings.Join(cells, "\x00")))); !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// looseCells appends "heading=cell" for each cell of v that is not blank. A record may have been several columns, and
// a record or a list may have been one column of JSON.
func looseCells(cells []string, heading string, v value.Value, mark, order types.Notation) []string {
	if text := v.Text(); strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		if parsed, err := value.ParseString(text); err == nil {
			v = parsed
		}
	}
	cell := ""
	switch v.Kind() {
	case value.KindNil:
	case value.KindRecord:
		for i, key := range v.Keys() {
			cells = looseCells(cells, heading+sheet.Fold(key), v.Values()[i], mark, order)
		}
	case value.KindText:
		cell = sheet.Loose(v.Text(), mark, order)
	case value.KindBool:
		cell = sheet.Loose(v.String(), mark, order)
	default:
		cell = v.String()
	}
	if cell == "" {
		return cells
	}
	return append(cells, heading+"="+cell)
}

// guessedHashes is for matching an earlier input of which only the hash is known. It returns the hashes of the input with
// no column typed, and then with some cells of other types, starting with the fewest.
func guessedHashes(input []byte) (hashes []ledger.Digest) {
	const maxGuesses = 256
	row, ok := parseRow(input)
	if !ok {
		return nil
	}
	add := func(row value.Value) { hashes = append(hashes, ledger.Sum(value.AppendJSON(nil, row))) }
	untyped := row
	others := make([][]value.Value, row.Len())
	for i, cell := range row.Values() {
		others[i] = otherReadings(cell)
		if cell.Kind() == value.KindText && others[i] != nil {
			untyped = untyped.With(row.Keys()[i], others[i][0])
		}
	}
	add(untyped)
	type guess struct {
		row  value.Value
		next int // the first column that may yet be changed
	}
	for queue := []guess{{row, 0}}; len(queue) > 0; queue = queue[1:] {
		for i := queue[0].next; i < len(others) && len(hashes) < maxGuesses; i++ {
			for _, other := range others[i] {
				changed := queue[0].row.With(row.Keys()[i], other)
				add(changed)
				queue = append(queue, guess{row: changed, next: i + 1})
			}
		}
	}
	return hashes
}

// otherReadings returns what the cell that gave v is likely to have given under another type.
func otherReadings(v value.Value) []value.Value {
	switch v.Kind() {
	case value.KindNil:
		return []value.Value{value.Text("")}
	case value.KindNumber:
		return []value.Value{value.Text(v.String())}
	case value.KindBool:
		if v.Bool() {
			return []value.Value{value.Text("Yes"), value.Text("yes"), value.Text("Y"), value.Text("true"), value.Int(1)}
		}
		return []value.Value{value.Text("No"), value.Text("no"), value.Text("N"), value.Text("false"), value.Int(0)}
	case value.KindText:
		if untyped := sheet.ByItself(sheet.Cell{Text: v.Text()}, ','); !untyped.Equal(v) {
			return []value.Value{untyped}
		}
	}
	return nil
}
