package bytecode

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/canonical"
)

// The rows of tables and the values of own files are an artifact's bulk, and can be tens of megabytes. The rest is its
// outline. Only the outline goes through the JSON library, and is encoded again to check its form. The bulk is encoded
// or decoded once. That is enough, because its canonical JSON has no second spelling.

// bulk is the JSON of each table's rows and each file's value, by their indexes.
type bulk struct{ rows, values map[int][]byte }

// withoutBulk returns the parts of a's outline that differ from a's own.
func (a *Artifact) withoutBulk() (tables []*table.Table, data []DataFile) {
	for _, t := range a.Tables {
		empty := *t
		empty.Rows = nil
		tables = append(tables, &empty)
	}
	data = slices.Clone(a.Data)
	for i := range data {
		data[i].Value = value.Value{}
	}
	return tables, data
}

// withBulk returns a's stored form, given its outline.
func (a *Artifact) withBulk(outline []byte) ([]byte, error) {
	if a.Tables == nil && a.Data == nil {
		return outline, nil
	}
	whole, err := value.Parse(outline)
	if err != nil {
		return nil, err
	}
	tables := slices.Clone(whole.Field("tables").Items())
	for i := range tables {
		rows, err := a.Tables[i].Rows.MarshalJSON()
		if err != nil {
			return nil, err
		}
		tables[i] = tables[i].With("rows", value.Packed(rows))
	}
	data := slices.Clone(whole.Field("data").Items())
	for i := range data {
		data[i] = data[i].With("value", a.Data[i].Value)
	}
	if len(tables) > 0 {
		whole = whole.With("tables", value.List(tables))
	}
	if len(data) > 0 {
		whole = whole.With("data", value.List(data))
	}
	return value.Marshal(whole), nil
}

// splitBulk takes the bulk out of a stored artifact. If that is not canonical JSON, it returns it whole.
func splitBulk(stored []byte) (outline []byte, _ bulk) {
	b := bulk{rows: map[int][]byte{}, values: map[int][]byte{}}
	var checker canonical.Checker
	var members [][2]int
	if !checker.Object(stored, func(start, end int) { members = append(members, [2]int{start, end}) }) {
		return stored, bulk{}
	}
	copied := 0
	// take replaces one member of each object in the array at stored[start:end].
	take := func(start, end int, key, standIn string, taken map[int][]byte) {
		for i, at := 0, start+1; stored[start] == '[' && at < end-1; i++ {
			next := checker.SkipValue(stored, at, 0)
			element := stored[at:next]
			checker.Object(element, func(from, to int) {
				if hasKey(element, from, key) {
					outline = append(append(outline, stored[copied:at+from]...), standIn...)
					copied = at + to
					taken[i] = element[from:to]
				}
			})
			at = next + 1
		}
	}
	for _, member := range members {
		start, end := member[0], member[1]
		if hasKey(stored, start, "data") {
			take(start, end, "value", "null", b.values)
		} else if hasKey(stored, start, "tables") {
			take(start, end, "rows", "[]", b.rows)
		}
	}
	if copied == 0 {
		return stored, b
	}
	return append(outline, stored[copied:]...), b
}

// hasKey reports whether the member of a canonical object whose value starts at an offset has a key. It is never the
// first member.
func hasKey(object []byte, start int, key string) bool {
	return bytes.HasSuffix(object[:start], []byte(`,"`+key+`":`))
}

// addTo completes an artifact that was decoded from the outline. The values share b's memory.
func (b bulk) addTo(a *Artifact) (err error) {
	for i, rows := range b.rows {
		if err := a.Tables[i].Rows.UnmarshalJSON(rows); err != nil {
			return fmt.Errorf("the table %.40q: %w", a.Tables[i].Name, err)
		}
	}
	decoder := value.Decoder{Bounded: true}
	arena := new(value.Arena)
	for i, text := range b.values {
		if a.Data[i].Value, err = decoder.Decode(text, arena); err != nil {
			return fmt.Errorf("the data of %.80q: %w", a.Data[i].Path, err)
		}
	}
	return nil
}
