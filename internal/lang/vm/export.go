package vm

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/formula"
	"github.com/reprise/reprise/internal/value"
)

func (m *Machine) exportText(v value.Value) value.Value {
	if v.Kind() < value.KindList {
		return value.Text(m.text(v))
	}
	room := m.jsonRoom(v, m.weigh(v))
	indentation := tally{m: m}
	indentation.add(indentOf(v, 1))
	m.charge(indentation.bytes / bytesPerStep)
	return m.fromScratch(value.AppendIndented(m.scratchOf(room+int(indentation.bytes)), v))
}

// indentOf returns the bytes of white space before v's members.
func indentOf(v value.Value, depth int64) (bytes int64) {
	for _, members := range [][]value.Value{v.Items(), v.Values()} {
		for _, member := range members {
			bytes += 2*depth + indentOf(member, depth+1)
		}
	}
	return bytes
}

// nonRecordColumn is the column for rows that are not records.
const nonRecordColumn = "value"

func (m *Machine) exportCSV(v value.Value) value.Value {
	m.weigh(v)
	rows := v.Items()
	if v.Kind() != value.KindList && !v.IsNil() {
		rows = []value.Value{v}
	}
	var columns []string
	seen := map[string]bool{}
	for _, row := range rows {
		keys := row.Keys()
		if row.Kind() != value.KindRecord {
			keys = []string{nonRecordColumn}
		}
		for _, key := range keys {
			m.charge(1)
			if !seen[key] {
				seen[key] = true
				columns = append(columns, key)
			}
		}
	}
	m.charge(int64(len(rows)+1) * int64(len(columns)) * 4)
	out := m.newBuilder()
	line := func(cell func(column string) value.Value) {
		for i, column := range columns {
			if i > 0 {
				out.write(",")
			}
			out.write(m.cell(cell(column)))
		}
	}
	line(value.Text)
	for _, row := range rows {
		out.write("\n")
		line(func(column string) value.Value {
			if column == nonRecordColumn && row.Kind() != value.KindRecord {
				return row
			}
			return row.Field(column)
		})
	}
	return out.text()
}

func (m *Machine) cell(v value.Value) string {
	s := formula.Escape(m.eachCharacter(m.text(v)))
	if strings.ContainsAny(s, ",\"\r\n") {
		return `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	return s
}
