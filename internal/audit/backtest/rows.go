package backtest

import (
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// maxListed bounds the changed values of a file that a report lists, and the changed rows of a table that no run used.
const maxListed = 1000

// draftChanges compares the draft with each recorded version once, for all the goroutines of a backtest.
type draftChanges struct {
	draft *rule.Program

	mu        sync.Mutex
	byVersion map[ledger.Digest]*versionChanges
}

// versionChanges is how the draft's inputs, tables, files and zones differ from a recorded version's. It never changes.
type versionChanges struct {
	*changes.Set
	oldRows, draftRows rowIndex
}

// A rowIndex finds the changes to a row of one version. There are two if the row was both changed and moved.
type rowIndex map[tableRow][]*changes.Row

type tableRow struct {
	table string
	row   int32
}

func (d *draftChanges) against(old *rule.Program) *versionChanges {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.byVersion[old.Hash()]; c != nil {
		return c
	}
	c := &versionChanges{Set: changes.Between(old, d.draft), oldRows: rowIndex{}, draftRows: rowIndex{}}
	for _, t := range c.Tables {
		oldTable := compiled.Of(old).Table(t.Name)
		draftTable := compiled.Of(d.draft).Table(t.Name)
		for i := range t.Rows {
			c.oldRows.add(oldTable, t.Rows[i].Old, &t.Rows[i])
			c.draftRows.add(draftTable, t.Rows[i].New, &t.Rows[i])
		}
	}
	d.byVersion[old.Hash()] = c
	return c
}

// add notes a change to a row of t, unless the row is nil because only the other version has it.
func (x rowIndex) add(t *table.Table, shown *table.ShownRow, change *changes.Row) {
	if shown != nil {
		row, _ := changes.RowAt(t, shown.Line)
		key := tableRow{t.Name, int32(row)}
		x[key] = append(x[key], change)
	}
}

// A versionTally counts the runs of one recorded version, and which of its changed rows they used.
type versionTally struct {
	VersionCount // its Changes has only the first rows and values, and no counts
	used         map[rowID]*usedRow
}

// A rowID identifies a changed row in any report on the same two versions.
type rowID struct {
	table    string
	how      changes.How
	old, now int
}

func idOf(table string, row *changes.Row) rowID {
	old, now := row.Lines()
	return rowID{table, row.How, old, now}
}

type usedRow struct {
	changes.Row
	use      changes.Use
	lastLine int64
}

// setChanges keeps the start of each list in set, which is the same whichever runs a report is on.
func (v *versionTally) setChanges(set *changes.Set) {
	if v.Changes != nil || set.IsEmpty() {
		return
	}
	c := *set
	c.Tables = slices.Clone(c.Tables)
	for i, t := range c.Tables {
		c.Tables[i].Rows = t.Rows[:min(len(t.Rows), maxListed)]
	}
	c.Files = slices.Clone(c.Files)
	for i, f := range c.Files {
		c.Files[i].Values = f.Values[:min(len(f.Values), maxListed)]
	}
	v.Changes = &c
}

func (v *versionTally) usedRow(table string, row *changes.Row) *usedRow {
	id := idOf(table, row)
	if v.used[id] == nil {
		v.used[id] = &usedRow{Row: *row}
	}
	return v.used[id]
}

// countRows counts the run at a line, once, for each changed row that it matched.
func (v *versionTally) countRows(line int64, changed bool, matched []tableRow, index rowIndex) {
	for _, row := range matched {
		for _, change := range index[row] {
			u := v.usedRow(row.table, change)
			if u.lastLine == line {
				continue
			}
			u.lastLine = line
			u.use.Runs++
			if changed {
				u.use.Changed++
			}
		}
	}
}

func (v *versionTally) merge(other *VersionCount) {
	v.Runs += other.Runs
	v.Changed += other.Changed
	if other.Changes == nil {
		return
	}
	v.setChanges(other.Changes)
	for _, t := range other.Changes.Tables {
		for i, row := range t.Rows {
			if row.Use != nil && row.Use.Runs > 0 {
				u := v.usedRow(t.Name, &t.Rows[i])
				u.use.Runs += row.Use.Runs
				u.use.Changed += row.Use.Changed
			}
		}
	}
}

// report returns the counts, with every row that a run used among the changes.
func (v *versionTally) report() VersionCount {
	count := v.VersionCount
	if v.Changes == nil {
		return count
	}
	used := map[string][]changes.Row{}
	for id, u := range v.used {
		row := u.Row
		row.Use = new(u.use)
		used[id.table] = append(used[id.table], row)
	}
	count.Changes = new(*v.Changes)
	count.Changes.Tables = slices.Clone(v.Changes.Tables)
	for i, t := range count.Changes.Tables {
		rows := append([]changes.Row{}, used[t.Name]...)
		for _, row := range t.Rows {
			if v.used[idOf(t.Name, &row)] == nil {
				row.Use = new(changes.Use)
				rows = append(rows, row)
			}
		}
		slices.SortFunc(rows, changes.Row.Compare)
		count.Changes.Tables[i].Rows = rows
	}
	return count
}
