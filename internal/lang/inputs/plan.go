package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// A field is a member of the input. It comes from one column, or is a record whose own fields do.
type field struct {
	prefix   []byte // its key as JSON, and a colon
	column   *column
	fields   []*field
	optional bool // the record is null if all its cells are blank
}

func newField(key string) *field { return &field{prefix: append(value.AppendString(nil, key), ':')} }

func (f *field) isBlank(row sheet.Row) bool {
	if f.column != nil {
		cell := row.Cells[f.column.index]
		return cell.Trimmed() == "" && cell.Problem == ""
	}
	return !slices.ContainsFunc(f.fields, func(inner *field) bool { return !inner.isBlank(row) })
}

// firstIndex is the position of the field's first column.
func (f *field) firstIndex() int {
	if f.column != nil {
		return f.column.index
	}
	return f.fields[0].firstIndex()
}

// wanted returns the type of the input, with a field for every name that the rule reads.
func (o *Options) wanted() *types.Type {
	record := &types.Type{Kind: types.Record}
	if o.Declared != nil {
		record.Fields = slices.Clone(o.Declared.Fields)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Uses)) {
		if record.Field(name) == nil {
			anything := &types.Type{Kind: types.Any, Optional: true}
			record.Fields = append(record.Fields, types.Field{Key: name, Type: anything})
		}
	}
	return record
}

// expected returns the keys that columns may have. That of a nested field is its path, such as applicant.income.
func (o *Options) expected() []string { return pathsOf(o.wanted(), "") }

func pathsOf(record *types.Type, prefix string) (paths []string) {
	for _, f := range record.Fields {
		paths = append(paths, prefix+f.Key)
		paths = append(paths, pathsOf(f.Type, prefix+f.Key+".")...)
	}
	return paths
}

// A planner matches the columns of a table with what a rule reads.
type planner struct {
	*Table
	expected []string
	absent   []string // optional paths that have no column
	errs     []error
}

// plan sets t's columns and fields. It refuses a table that lacks a column that the rule needs.
func (t *Table) plan(opts Options) error {
	p := &planner{Table: t, expected: opts.expected()}
	if err := p.checkIsHeader(); err != nil {
		return err
	}
	for i, key := range t.Keys {
		c := &column{index: i, separator: t.Separator, use: opts.Uses[key], unread: opts.Uses != nil}
		c.Key = key
		t.columns = append(t.columns, c)
	}
	t.fields = p.fieldsOf(opts.wanted(), "")
	for _, c := range t.columns {
		if c.Type == nil {
			f := newField(c.Key)
			f.column = c
			t.fields = append(t.fields, f)
		}
	}
	slices.SortFunc(t.fields, func(a, b *field) int { return a.firstIndex() - b.firstIndex() })
	for _, title := range slices.Sorted(maps.Keys(opts.Columns)) {
		i, err := t.Find(title)
		if err != nil {
			return err
		}
		t.columns[i].flag = opts.Columns[title]
	}
	for _, c := range t.columns {
		p.errs = append(p.errs, c.prepare())
	}
	err := errors.Join(p.errs...)
	if err == nil && p.absent != nil {
		opts.Note(fmt.Sprintf("there is no column for %s, so no input has that; the columns are %s",
			listed(p.absent, " or "), listed(t.Keys, ", ")))
	}
	return err
}

func listed(names []string, between string) string {
	return text.Shorten(strings.Join(names, between), 300)
}

// Find returns the position of the column that a flag names by its heading or its key.
func (t *Table) Find(name string) (int, error) {
	for _, isNamed := range []func(i int) bool{
		func(i int) bool { return t.Titles[i] == name || t.Keys[i] == name },
		func(i int) bool { return t.Keys[i] == keyOf(name) },
		func(i int) bool { return sheet.Fold(t.Keys[i]) == sheet.Fold(name) },
	} {
		for i := range t.Keys {
			if isNamed(i) {
				return i, nil
			}
		}
	}
	return 0, fmt.Errorf("it has no column %q; its columns are %s", name, listed(t.Keys, ", "))
}

// checkIsHeader refuses a first row that has numbers and no name that the rule reads.
func (p *planner) checkIsHeader() error {
	isExpected := func(key string) bool { return slices.Contains(p.expected, key) }
	if p.expected == nil || slices.ContainsFunc(p.Keys, isExpected) || !slices.ContainsFunc(p.Titles, sheet.IsNumber) {
		return nil
	}
	return fmt.Errorf("its first row is data, not a header; add a row that names the columns, such as %s",
		listed(p.expected, string(cmp.Or(p.Separator, ','))))
}

// fieldsOf finds the columns of a record's fields. The keys of its columns start with prefix.
func (p *planner) fieldsOf(record *types.Type, prefix string) (fields []*field) {
	for _, declared := range record.Fields {
		path := prefix + declared.Key
		f := newField(declared.Key)
		f.optional = declared.Type.Optional
		i := slices.Index(p.Keys, path)
		hasParts := slices.ContainsFunc(p.Keys, func(key string) bool { return strings.HasPrefix(key, path+".") })
		switch {
		case i >= 0 && hasParts:
			p.errs = append(p.errs, fmt.Errorf("the column %q is for all of %s, but others are for its fields; rename it",
				p.Titles[i], path))
		case i >= 0:
			f.column = p.columns[i]
			f.column.Type = declared.Type
			f.column.unread = false
		case hasParts || declared.Type.Fields != nil && !f.optional:
			f.fields = p.fieldsOf(declared.Type, path+".")
			if f.fields == nil && !slices.ContainsFunc(declared.Type.Fields, isRequired) {
				p.errs = append(p.errs, p.Missing(path, p.expected))
			}
		default:
			p.noteAbsent(path, declared.Type)
		}
		if f.column != nil || f.fields != nil {
			fields = append(fields, f)
		}
	}
	return fields
}

func isRequired(f types.Field) bool { return !f.Type.Optional }

// noteAbsent deals with a path that has no column.
func (p *planner) noteAbsent(path string, t *types.Type) {
	if !t.Optional {
		p.errs = append(p.errs, p.Missing(path, p.expected))
		return
	}
	p.absent = append(p.absent, path)
	for _, name := range append(pathsOf(t, path+"."), path) {
		for i, key := range p.Keys {
			if !slices.Contains(p.expected, key) && near.IsSlip(key, strings.ReplaceAll(name, ".", "_")) {
				p.errs = append(p.errs, fmt.Errorf("it has no column for %s, which the rule reads, "+
					"but has the heading %q; correct that, or give both if they are different things",
					name, p.Titles[i]))
			}
		}
	}
}
