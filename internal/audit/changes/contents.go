package changes

import (
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// Contents is all that a version holds besides its source and its code, for an approver to read.
type Contents struct {
	Tables []TableContents     `json:"tables"`
	Files  []bytecode.DataFile `json:"files"`
	Zones  []ZoneContents      `json:"zones"`
}

// TableContents is a decision table as text.
type TableContents struct {
	Name      string           `json:"name"`
	File      string           `json:"file"`
	Sheet     string           `json:"sheet,omitzero"`
	HitPolicy string           `json:"hit_policy"`
	Columns   []Column         `json:"columns"`
	Rows      []table.ShownRow `json:"rows"`
}

// Column is a column of a [TableContents].
type Column struct {
	Key  string `json:"key"`
	Type string `json:"type"`
	Test bool   `json:"test"` // it is one of those after "by"
}

// ZoneContents is the rules of a time zone.
type ZoneContents struct {
	Name    string       `json:"name"`
	Offsets []ZoneOffset `json:"offsets"`
}

// ZoneOffset is an offset from UTC, which applies until the next.
type ZoneOffset struct {
	From   time.Time `json:"from"`
	Offset string    `json:"offset"`
}

// ContentsOf returns what a version holds. The caller must not change its files.
func ContentsOf(program *rule.Program) *Contents {
	a := compiled.Of(program).Artifact
	c := &Contents{Files: a.Data}
	for _, t := range a.Tables {
		c.Tables = append(c.Tables, Excerpt(t, 0, len(t.Rows)))
	}
	for _, z := range a.Zones {
		zone := ZoneContents{Name: z.Name}
		for _, start := range z.Starts {
			from := time.Unix(start, 0).UTC()
			zone.Offsets = append(zone.Offsets, ZoneOffset{from, offsetAt(z, from)})
		}
		c.Zones = append(c.Zones, zone)
	}
	return c
}

// Excerpt returns a table with only its rows from one index up to another.
func Excerpt(t *table.Table, from, to int) TableContents {
	c := TableContents{Name: t.Name, File: t.File, Sheet: t.Sheet, HitPolicy: HitPolicy(t)}
	for _, column := range t.By {
		c.Columns = append(c.Columns, Column{Key: column.Key, Type: column.Type.String(), Test: true})
	}
	for _, column := range t.Results {
		c.Columns = append(c.Columns, Column{Key: column.Key, Type: column.Type.String()})
	}
	for row := from; row < to; row++ {
		c.Rows = append(c.Rows, table.ShownRow{Line: t.Rows[row].Line, Cells: t.Cells(row)})
	}
	return c
}

// DescribeLine returns the row at a line of a program's table in words, or "" if there is none. program may be nil.
func DescribeLine(program *rule.Program, name string, line int) string {
	if program == nil {
		return ""
	}
	t := compiled.Of(program).Table(name)
	if t == nil {
		return ""
	}
	if row, found := RowAt(t, line); found {
		return text.Shorten(t.DescribeRow(row), maxBytes)
	}
	return ""
}

// RowAt returns the index of the row at a line of a table's sheet.
func RowAt(t *table.Table, line int) (row int, found bool) {
	return slices.BinarySearchFunc(t.Rows, line, func(r table.Row, line int) int { return r.Line - line })
}

// LinesOf returns a file's content to read: text as it is, a sheet with a row to a line, and other values as JSON.
func LinesOf(f *bytecode.DataFile) (lines []string) {
	switch f.Form {
	case bytecode.AsText:
		return strings.Split(strings.TrimSuffix(f.Value.Text(), "\n"), "\n")
	case bytecode.AsCSV:
		for _, row := range f.Value.Items() {
			lines = append(lines, row.String())
		}
		return lines
	}
	return strings.Split(string(value.AppendIndented(nil, f.Value)), "\n")
}
