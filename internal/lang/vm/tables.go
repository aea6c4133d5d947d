package vm

import (
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// An indexedTable builds its index at the first look-up, since many artifacts are loaded only to be checked.
type indexedTable struct {
	*table.Table
	index func() *table.Index
}

// What a look-up costs for each key, and for each row that it matches. It does not depend on the size of the table.
const (
	costOfTableKey = 16
	costOfTableRow = 4
)

// lookUp runs the current LookUp instruction. Unless a match is required, it gives nil for none.
func (m *Machine) lookUp(t *indexedTable, required bool) value.Value {
	m.keys = m.keys[:0]
	for _, register := range m.current().Operands[3:] {
		key := m.registers[register]
		m.charge(costOfTableKey + int64(len(key.Text()))/bytesPerStep)
		m.keys = append(m.keys, key)
	}
	result, rows, err := t.index().LookUp(m.keys, m.rows[:0])
	if err != nil {
		m.refuseKeys(err)
	}
	m.rows = rows
	m.charge(costOfTableRow * int64(len(rows)))
	if m.Trace != nil {
		m.Trace(Event{Kind: LookedUp, Line: m.current().Line, Name: t.Name, Rows: rows})
	}
	if len(rows) == 0 && !required {
		return value.Value{}
	} else if len(rows) == 0 && t.Policy.NeedsMatch() {
		must(result, t.NoMatch(m.keys))
	}
	if result.Kind() == value.KindList {
		m.allocate(int64(result.Len()) * cellBytes)
	}
	return result
}

// refuseKeys prefers to name a misspelt field, which the table knows only as nil.
func (m *Machine) refuseKeys(err error) {
	for _, key := range m.keys {
		if key.Mark().Kind == missingField {
			m.refuseNil(key, "a key")
		}
	}
	slip("%s", ucd.Capitalize(err.Error()))
}
