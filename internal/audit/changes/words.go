package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/text"
)

// An Outline is the start of a [Set] in words, for a terminal or a page.
type Outline []Section

// Section is the changes to the inputs, to one table, to one file or to the zones.
type Section struct {
	Title string
	Items []Item
	More  int // items that are not listed
}

// Item is one change. It has Old, New, both, or neither if Subject says it all.
type Item struct {
	Subject  string
	Old, New string
	Remark   string
	Warning  bool // the remark needs the reader's attention
}

// maxBytes bounds each text of an outline.
const maxBytes = 300

// Outline words the set, with up to limit rows, values, inputs or zones in each section. The rows that changed the most
// runs of a backtest come first.
func (s *Set) Outline(limit int) (o Outline) {
	if s == nil {
		return nil
	}
	if len(s.Inputs) > 0 {
		o = append(o, s.inputSection(limit))
	}
	for i := range s.Tables {
		o = append(o, s.Tables[i].section(limit))
	}
	for i := range s.Files {
		o = append(o, s.Files[i].section(limit))
	}
	if len(s.Zones) > 0 {
		o = append(o, s.zoneSection(limit))
	}
	return o
}

func (s *Section) add(item Item) {
	item.Subject = text.Shorten(item.Subject, maxBytes)
	item.Old, item.New = excerpts(item.Old, item.New)
	s.Items = append(s.Items, item)
}

// excerpts shortens two texts so that their first difference still shows.
func excerpts(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < maxBytes*2/3 {
		return text.Shorten(a, maxBytes), text.Shorten(b, maxBytes)
	}
	start := len(text.Truncate(a, same-maxBytes/3))
	return text.Ellipsis + text.Shorten(a[start:], maxBytes), text.Ellipsis + text.Shorten(b[start:], maxBytes)
}

func (s *Set) inputSection(limit int) Section {
	inputs := slices.Clone(s.Inputs)
	section := Section{Title: "inputs", More: max(len(inputs)-limit, 0)}
	if section.More > 0 { // list the changes that can refuse an input, if not all can be listed
		inputs = slices.Concat(
			slices.DeleteFunc(inputs, func(c types.Change) bool { return !c.Stricter }),
			slices.DeleteFunc(slices.Clone(s.Inputs), func(c types.Change) bool { return c.Stricter }),
		)[:limit]
	}
	for _, c := range inputs {
		item := Item{Subject: c.Path, Old: c.Old, New: c.New, Warning: c.Stricter}
		if c.Stricter {
			item.Remark = "refuses inputs that used to fit"
		}
		section.add(item.withHow())
	}
	return section
}

// withHow says in the subject that an item with only one side was added or removed.
func (item Item) withHow() Item {
	switch {
	case item.Old == "":
		item.Subject += " added"
	case item.New == "":
		item.Subject += " removed"
	}
	return item
}

func (t *Table) section(limit int) Section {
	s := Section{Title: fmt.Sprintf("table %s (%s): %s", t.Name, t.File, t.summary())}
	if t.Policy != nil {
		s.add(Item{Subject: "hit policy", Old: t.Policy.Old, New: t.Policy.New})
	}
	for _, c := range t.Columns {
		s.add(Item{Subject: "column " + c.Key, Old: c.Old, New: c.New}.withHow())
	}
	if t.ColumnOrder != nil {
		s.add(Item{Subject: "order of columns", Old: t.ColumnOrder.Old, New: t.ColumnOrder.New})
	}
	rows := t.MostUsed(limit)
	for _, row := range rows {
		s.add(t.item(row))
	}
	s.More = t.Counts.Total() - len(rows)
	return s
}

func (t *Table) summary() string {
	if t.How != Changed {
		headings := cmp.Or(t.New, t.Old)
		return fmt.Sprintf("%s, %s by %s, hit policy %s",
			t.How, text.Count(t.Size, "row"), strings.Join(headings.Tests, ", "), t.HitPolicy)
	}
	var parts []string
	note := func(n int, how How) {
		if n > 0 {
			parts = append(parts, text.Count(n, "row")+" "+string(how))
		}
	}
	note(t.Counts.Changed, Changed)
	note(t.Counts.Added, Added)
	note(t.Counts.Removed, Removed)
	note(t.Counts.Moved, Moved)
	return cmp.Or(strings.Join(parts, ", "), "the same rows")
}

// MostUsed returns up to limit rows: first those that changed most runs, then those that most used, then by line.
func (t *Table) MostUsed(limit int) []Row {
	rows := slices.Clone(t.Rows)
	slices.SortStableFunc(rows, func(a, b Row) int {
		if a.Use == nil || b.Use == nil {
			return 0
		}
		return cmp.Or(cmp.Compare(b.Use.Changed, a.Use.Changed), cmp.Compare(b.Use.Runs, a.Use.Runs))
	})
	return rows[:min(len(rows), limit)]
}

func (t *Table) item(row Row) (item Item) {
	old, now := row.Lines()
	switch row.How {
	case Added:
		item = Item{Subject: fmt.Sprintf("line %d added", now), New: t.New.describe(row.New)}
	case Removed:
		item = Item{Subject: fmt.Sprintf("old line %d removed", old), Old: t.Old.describe(row.Old)}
	case Moved:
		item = Item{Subject: fmt.Sprintf("line %d moved from line %d: %s", now, old, t.New.describe(row.New))}
	default:
		item = Item{
			Subject: fmt.Sprintf("line %d (%s)", now, t.New.cells(row.New, t.New.Tests)),
			Old:     cmp.Or(t.Old.cells(row.Old, row.Columns), "(no such column)"),
			New:     cmp.Or(t.New.cells(row.New, row.Columns), "(no such column)"),
		}
	}
	if row.Use != nil {
		item.Remark = row.Use.String()
	}
	return item
}

// String says how many runs used a row, and how many of them changed.
func (u Use) String() string {
	if u.Runs == 0 {
		return "no run used it"
	}
	return fmt.Sprintf("%s used it, %d changed", text.Count(u.Runs, "run"), u.Changed)
}

func (h *Headings) describe(row *table.ShownRow) string {
	return strings.TrimSuffix(h.cells(row, h.Tests)+" -> "+h.cells(row, h.Results), " -> ")
}

// cells returns those of a row's cells that have one of the keys, each after its heading.
func (h *Headings) cells(row *table.ShownRow, keys []string) string {
	var parts []string
	for i, heading := range h.All() {
		if slices.Contains(keys, heading) {
			parts = append(parts, heading+" "+row.Cells[i])
		}
	}
	return strings.Join(parts, "; ")
}

func (f *File) section(limit int) Section {
	s := Section{Title: "file " + f.Path + ": "}
	switch f.How {
	case Added:
		s.Title += "added to the version, " + f.Size
	case Removed:
		s.Title += "no longer part of the version"
	default:
		s.Title += text.Count(f.Count, "value") + " changed"
	}
	for _, v := range f.Values[:min(len(f.Values), limit)] {
		item := Item{Subject: v.Place(), Old: string(v.Old), New: string(v.New)}
		if v.Row != "" {
			item.Remark = "in " + v.Row
		}
		s.add(item.withHow())
	}
	s.More = f.Count - len(s.Items)
	return s
}

// Place returns v's path in words.
func (v Value) Place() string {
	if v.Path == "." {
		return "its content"
	}
	return v.Path
}

func (s *Set) zoneSection(limit int) Section {
	section := Section{Title: "time zones", More: max(len(s.Zones)-limit, 0)}
	for _, z := range s.Zones[:len(s.Zones)-section.More] {
		item := Item{Subject: z.Name + " " + string(z.How)}
		if z.How == Changed {
			item = Item{Subject: z.Name + ", first at " + z.From.Format(time.RFC3339), Old: z.OldOffset, New: z.NewOffset}
		}
		section.add(item)
	}
	return section
}
