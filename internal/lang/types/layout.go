package types

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/value"
)

// Layout is what a rule or a command line says about how to read a sheet.
type Layout struct {
	Sheet   string   `json:"sheet,omitzero"` // of a workbook
	Columns []Column `json:"columns,omitzero"`
}

// IsEmpty reports whether l declares nothing.
func (l Layout) IsEmpty() bool { return l.Sheet == "" && l.Columns == nil }

// Validate reports whether a loaded layout can be used.
func (l Layout) Validate() error {
	for _, column := range l.Columns {
		if err := column.Type.Validate(); err != nil {
			return fmt.Errorf("column %.40q: %w", column.Key, err)
		}
	}
	return nil
}

// Value returns l's JSON, as an effect's argument.
func (l Layout) Value() value.Value {
	data, _ := json.Marshal(l) // it holds only valid text and values
	v, _ := value.Parse(data)
	return v
}

// Column declares one column of a sheet.
type Column struct {
	Key      string   `json:"key"`
	Type     *Type    `json:"type"`
	Notation Notation `json:"notation,omitzero"`
}

// Notation settles how to read cells that countries write differently. With none, the column's cells must show it.
type Notation string

// The notations, as a rule writes them.
const (
	DecimalPoint Notation = "decimal point" // 1,250.5
	DecimalComma Notation = "decimal comma" // 1.250,5
	DayFirst     Notation = "day first"     // 25/4/1980
	MonthFirst   Notation = "month first"   // 4/25/1980
)
