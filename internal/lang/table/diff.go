package table

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Changes is how two versions of a table differ in what they decide. The file's name and the rows' lines do not count.
type Changes struct {
	Policy *Change `json:"policy,omitzero"`
	// Columns are those that were added, removed or given another type.
	Columns []ColumnChange `json:"columns,omitzero"`
	// ColumnOrder is set if the columns that both have are in another order, where that matters: those of tests, and
	// the ranked results of Priority and OutputOrder.
	ColumnOrder *Change `json:"column_order,omitzero"`

	// OldHeadings and NewHeadings name the cells of the old and the new rows.
	OldHeadings []string `json:"old_headings,omitzero"`
	NewHeadings []string `json:"new_headings,omitzero"`

	Added   []ShownRow  `json:"added,omitzero"`
	Removed []ShownRow  `json:"removed,omitzero"`
	Changed []RowChange `json:"changed,omitzero"` // the same tests with other results
	// Moved are the fewest rows whose moves explain the new order. It is empty unless the order of rows can change a
	// result of the new policy.
	Moved []RowChange `json:"moved,omitzero"`
}

// Change is an old and a new setting, as a rule writes them.
type Change struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// ColumnChange has a column's old and new type, such as "test of text" or "number". One is empty if it had none.
type ColumnChange struct {
	Key string `json:"key"`
	Old string `json:"old,omitzero"`
	New string `json:"new,omitzero"`
}

// ShownRow is a row as [Table.Cells] gives it.
type ShownRow struct {
	Line  int      `json:"line"`
	Cells []string `json:"cells"`
}

// RowChange is one row in both versions.
type RowChange struct {
	Old     ShownRow `json:"old"`
	New     ShownRow `json:"new"`
	Columns []string `json:"columns,omitzero"` // the keys of the results that differ
}

// IsEmpty reports whether nothing changed.
func (c *Changes) IsEmpty() bool {
	return c.Policy == nil && c.ColumnOrder == nil &&
		len(c.Columns)+len(c.Added)+len(c.Removed)+len(c.Changed)+len(c.Moved) == 0
}

// Diff compares two versions of a table, either of which may be nil. It pairs rows by their tests, not by their places.
// A column of tests that one version lacks counts as "-" there.
func Diff(before, after *Table) *Changes {
	c := new(Changes)
	switch {
	case before == nil && after == nil:
		return c
	case before == nil:
		before = &Table{Policy: after.Policy, Aggregate: after.Aggregate}
	case after == nil:
		after = &Table{Policy: before.Policy, Aggregate: before.Aggregate}
	}
	c.Policy = changeOf(before.policyWords(), after.policyWords())
	c.ColumnOrder = changeOf(before.columnOrder(after), after.columnOrder(before))
	c.OldHeadings = before.Headings()
	c.NewHeadings = after.Headings()
	oldTypes, newTypes := before.columnTypes(), after.columnTypes()
	for _, key := range unionOf(c.NewHeadings, c.OldHeadings) {
		if oldTypes[key] != newTypes[key] {
			c.Columns = append(c.Columns, ColumnChange{Key: key, Old: oldTypes[key], New: newTypes[key]})
		}
	}
	c.compareRows(before, after)
	return c
}

func changeOf(before, after string) *Change {
	if before == after {
		return nil
	}
	return &Change{Old: before, New: after}
}

func unionOf(a, b []string) (union []string) {
	seen := map[string]bool{}
	for _, key := range slices.Concat(a, b) {
		if !seen[key] {
			seen[key] = true
			union = append(union, key)
		}
	}
	return union
}

func (t *Table) policyWords() string {
	if t.Aggregate != "" {
		return string(t.Policy) + " of " + t.Aggregate
	}
	return string(t.Policy)
}

func (t *Table) columnTypes() map[string]string {
	described := map[string]string{}
	for _, c := range t.By {
		described[c.Key] = "test of " + c.Type.String() + either(c.Inferred, " (inferred)", "")
	}
	for _, c := range t.Results {
		described[c.Key] = c.Type.String()
	}
	return described
}

// columnOrder lists the columns whose order matters in both tables.
func (t *Table) columnOrder(other *Table) string {
	theirs := other.orderedColumns()
	shared := slices.DeleteFunc(t.orderedColumns(), func(key string) bool { return !slices.Contains(theirs, key) })
	return strings.Join(shared, ", ")
}

func (t *Table) orderedColumns() []string {
	keys := keysOf(t.By)
	for _, c := range t.Results {
		if t.Policy.ranks() && c.Type.Choices != nil {
			keys = append(keys, c.Key)
		}
	}
	return keys
}

func (c *Changes) compareRows(before, after *Table) {
	by := unionOf(keysOf(after.By), keysOf(before.By))
	results := unionOf(keysOf(after.Results), keysOf(before.Results))
	old, now := align(before, by, results), align(after, by, results)

	// Several rows may have the same tests, so those that did not change at all are paired first.
	partners := slices.Repeat([]int{-1}, len(after.Rows))
	paired := make([]bool, len(before.Rows))
	pair(old.whole, now.whole, partners, paired)
	pair(old.tests, now.tests, partners, paired)

	inOrder := longestRise(partners)
	orderMatters := after.Policy == First || after.Policy == Collect || after.Policy == OutputOrder
	for row, partner := range partners {
		if partner < 0 {
			c.Added = append(c.Added, after.show(row))
			continue
		}
		if old.whole[partner] != now.whole[row] {
			change := RowChange{Old: before.show(partner), New: after.show(row)}
			for i, key := range results {
				if string(old.appendResult(nil, partner, i)) != string(now.appendResult(nil, row, i)) {
					change.Columns = append(change.Columns, key)
				}
			}
			c.Changed = append(c.Changed, change)
		}
		if orderMatters && !inOrder[row] {
			c.Moved = append(c.Moved, RowChange{Old: before.show(partner), New: after.show(row)})
		}
	}
	for row := range before.Rows {
		if !paired[row] {
			c.Removed = append(c.Removed, before.show(row))
		}
	}
}

func (t *Table) show(row int) ShownRow { return ShownRow{Line: t.Rows[row].Line, Cells: t.Cells(row)} }

// aligned is a table's rows as texts that can be compared with those of another version.
type aligned struct {
	*Table
	resultAt     []int // for each result column of either version, its index here or -1
	tests, whole []string
}

func align(t *Table, by, results []string) *aligned {
	a := &aligned{Table: t, tests: make([]string, len(t.Rows)), whole: make([]string, len(t.Rows))}
	var testAt []int
	for _, key := range by {
		testAt = append(testAt, indexOf(t.By, key))
	}
	for _, key := range results {
		a.resultAt = append(a.resultAt, indexOf(t.Results, key))
	}
	var cells []byte
	for r, row := range t.Rows {
		cells = cells[:0]
		for _, i := range testAt {
			test := "-"
			if i >= 0 {
				test = row.Tests[i]
			}
			cells = append(append(cells, test...), '\n')
		}
		testsEnd := len(cells)
		for i := range results {
			cells = append(a.appendResult(cells, r, i), '\n')
		}
		a.whole[r] = string(cells)
		a.tests[r] = a.whole[r][:testsEnd]
	}
	return a
}

func (a *aligned) appendResult(dst []byte, row, column int) []byte {
	if a.resultAt[column] < 0 {
		return dst
	}
	return value.AppendJSON(dst, a.Rows[row].Results[a.resultAt[column]])
}

// pair gives each new row that has no partner the first unpaired old row with the same text.
func pair(old, now []string, partners []int, paired []bool) {
	waiting := map[string][]int{}
	for row, text := range old {
		if !paired[row] {
			waiting[text] = append(waiting[text], row)
		}
	}
	for row, text := range now {
		if rows := waiting[text]; partners[row] < 0 && len(rows) > 0 {
			partners[row] = rows[0]
			paired[rows[0]] = true
			waiting[text] = rows[1:]
		}
	}
}

// longestRise marks a longest increasing subsequence of the numbers that are not negative.
func longestRise(numbers []int) []bool {
	var tails []int // for each length, the position at which the rise of that length with the least last number ends
	previous := make([]int, len(numbers))
	for i, n := range numbers {
		if n < 0 {
			continue
		}
		length, _ := slices.BinarySearchFunc(tails, n, func(tail, n int) int { return numbers[tail] - n })
		previous[i] = -1
		if length > 0 {
			previous[i] = tails[length-1]
		}
		if length == len(tails) {
			tails = append(tails, i)
		}
		tails[length] = i
	}
	marked := make([]bool, len(numbers))
	if len(tails) > 0 {
		for i := tails[len(tails)-1]; i >= 0; i = previous[i] {
			marked[i] = true
		}
	}
	return marked
}
