package batch

import (
	"cmp"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// Correcting one cell of a CSV file can turn a column of text into one of numbers, and so change every
// input. These functions recognize a row when that has happened.

// parseRow reports false for an input that is too large to be worth trying as a row.
func parseRow(input []byte) (value.Value, bool) {
	const maxRowBytes, maxColumns = 64 << 10, 256
	if len(input) > maxRowBytes {
		return value.Value{}, false
	}
	row, err := value.Parse(input)
	return row, err == nil && row.Len() <= maxColumns
}

func hashOfRow(row value.Value) ledger.Digest { return ledger.Sum(value.AppendJSON(nil, row)) }

// typedHash hashes an input after converting each text that spells a number or a boolean, and each empty text to null.
func typedHash(input []byte) ledger.Digest {
	row, ok := parseRow(input)
	if !ok {
		return ledger.Sum(input)
	}
	for _, key := range row.Keys() {
		if cell := row.Field(key); cell.Kind() == value.KindText {
			if typed, err := value.Parse([]byte(cmp.Or(cell.Text(), "null"))); err == nil && isTypedCell(typed) {
				row = row.With(key, typed)
			}
		}
	}
	return hashOfRow(row)
}

func isTypedCell(v value.Value) bool {
	return v.Kind() != value.KindText && v.Kind() != value.KindList && v.Kind() != value.KindRecord
}

// untypedHashes is for matching an earlier input of which only the hash is known. It returns the hashes of
// input with some of its typed cells converted to text, starting with the fewest conversions.
func untypedHashes(input []byte) (hashes []ledger.Digest) {
	const maxGuesses = 256
	row, ok := parseRow(input)
	if !ok {
		return nil
	}
	type guess struct {
		row  value.Value
		next int // the first column that may yet be changed
	}
	keys := row.Keys()
	for queue := []guess{{row, 0}}; len(queue) > 0; queue = queue[1:] {
		for i := queue[0].next; i < len(keys) && len(hashes) < maxGuesses; i++ {
			cell := row.Field(keys[i])
			if !isTypedCell(cell) {
				continue
			}
			text := ""
			if cell.Kind() != value.KindNil {
				text = string(value.AppendJSON(nil, cell))
			}
			changed := queue[0].row.With(keys[i], value.Text(text))
			hashes = append(hashes, hashOfRow(changed))
			queue = append(queue, guess{row: changed, next: i + 1})
		}
	}
	return hashes
}
