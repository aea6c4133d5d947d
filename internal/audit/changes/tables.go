package changes

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/lang/table"
)

// Table is how a decision table differs.
type Table struct {
	Name string `json:"name"`
	File string `json:"file"`
	How  How    `json:"how"`
	// Size and HitPolicy are of the new table, or of the old one if it was removed.
	Size      int    `json:"size"`
	HitPolicy string `json:"hit_policy"`

	// These three are as in [table.Changes].
	Policy      *table.Change        `json:"policy,omitzero"`
	Columns     []table.ColumnChange `json:"columns,omitzero"`
	ColumnOrder *table.Change        `json:"column_order,omitzero"`

	Old *Headings `json:"old_headings,omitzero"`
	New *Headings `json:"new_headings,omitzero"`

	// Counts covers every row that differs. Rows has them in the order of [Row.Compare], but a backtest omits some.
	Counts RowCounts `json:"counts"`
	Rows   []Row     `json:"rows"`
}

// Headings name the cells of a version's rows: first its tests, and then its results.
type Headings struct {
	Tests   []string `json:"tests"`
	Results []string `json:"results"`
}

// All returns a heading for each cell of a row.
func (h *Headings) All() []string { return slices.Concat(h.Tests, h.Results) }

// RowCounts is how many rows differ in each way.
type RowCounts struct {
	Changed int `json:"changed"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Moved   int `json:"moved"`
}

// Total returns the sum of the counts.
func (c RowCounts) Total() int { return c.Changed + c.Added + c.Removed + c.Moved }

// Row is a row that differs. One that was both changed and moved is listed twice.
type Row struct {
	How     How             `json:"how"`
	Old     *table.ShownRow `json:"old,omitzero"`
	New     *table.ShownRow `json:"new,omitzero"`
	Columns []string        `json:"columns,omitzero"` // the results that differ, if it was changed
	Use     *Use            `json:"use,omitzero"`     // in a backtest
}

// Use counts the runs in which a look-up of either version matched a row.
type Use struct {
	Runs    int64 `json:"runs"`
	Changed int64 `json:"changed"` // of those
}

// Lines returns the row's line in the old and the new sheet, or 0 where it has none.
func (r Row) Lines() (old, now int) {
	if r.Old != nil {
		old = r.Old.Line
	}
	if r.New != nil {
		now = r.New.Line
	}
	return old, now
}

// Compare orders the rows of one table by line. No two of them are equal.
func (r Row) Compare(other Row) int {
	oldA, newA := r.Lines()
	oldB, newB := other.Lines()
	return cmp.Or(cmp.Or(newA, oldA)-cmp.Or(newB, oldB), newA-newB, cmp.Compare(r.How, other.How))
}

func compareTables(old, now []*table.Table, listRows bool) []Table {
	tables := []Table{}
	for _, p := range pairBy(old, now, func(t *table.Table) string { return t.Name }) {
		latest := p.latest()
		t := Table{
			Name:      latest.Name,
			File:      latest.File,
			How:       p.how(),
			Size:      len(latest.Rows),
			HitPolicy: HitPolicy(latest),
			Old:       headingsOf(p.old),
			New:       headingsOf(p.now),
			Rows:      []Row{},
		}
		if listRows {
			found := table.Diff(p.old, p.now)
			if found.IsEmpty() {
				continue
			}
			t.fill(found)
		}
		tables = append(tables, t)
	}
	return tables
}

// HitPolicy returns a table's policy as a rule writes it.
func HitPolicy(t *table.Table) string {
	if t.Aggregate == "" {
		return string(t.Policy)
	}
	return string(t.Policy) + " of " + t.Aggregate
}

// headingsOf returns a table's headings, or nil for no table.
func headingsOf(t *table.Table) *Headings {
	if t == nil {
		return nil
	}
	all := t.Headings()
	return &Headings{Tests: all[:len(t.By)], Results: all[len(t.By):]}
}

func (t *Table) fill(found *table.Changes) {
	if t.How == Changed {
		t.Policy = found.Policy
		t.Columns = found.Columns
		t.ColumnOrder = found.ColumnOrder
	}
	t.Counts = RowCounts{len(found.Changed), len(found.Added), len(found.Removed), len(found.Moved)}
	for i := range found.Changed {
		c := &found.Changed[i]
		t.Rows = append(t.Rows, Row{How: Changed, Old: &c.Old, New: &c.New, Columns: c.Columns})
	}
	for i := range found.Added {
		t.Rows = append(t.Rows, Row{How: Added, New: &found.Added[i]})
	}
	for i := range found.Removed {
		t.Rows = append(t.Rows, Row{How: Removed, Old: &found.Removed[i]})
	}
	for i := range found.Moved {
		t.Rows = append(t.Rows, Row{How: Moved, Old: &found.Moved[i].Old, New: &found.Moved[i].New})
	}
	slices.SortFunc(t.Rows, Row.Compare)
}
