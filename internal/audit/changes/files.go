package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// File is how one of a rule's own files differs. It is added when it becomes part of the version, even if the old
// version read it at each run.
type File struct {
	Path string `json:"path"`
	Form string `json:"form"` // the way in which the rule reads it: see [bytecode.DataForm]
	How  How    `json:"how"`
	Size string `json:"size"` // in words, of the new file, or of the old one if it was removed

	// Count is how many values of a changed file differ. Values has them, but a backtest omits some.
	Count  int     `json:"count"`
	Values []Value `json:"values"`
}

// Value is one place at which a file differs.
type Value struct {
	// Path is such as tiers.gold or [3].rate, "line 7" in text, or "." for the whole file. A position is that in the
	// new file, unless the element or the line was removed.
	Path string         `json:"path"`
	Old  jsontext.Value `json:"old,omitzero"`
	New  jsontext.Value `json:"new,omitzero"`
	Row  string         `json:"row,omitzero"` // the start of the record in a list that it is part of, as JSON
}

func compareFiles(old, now []bytecode.DataFile) []File {
	files := []File{}
	for _, p := range pairFiles(old, now) {
		latest := p.latest()
		f := File{Path: latest.Path, Form: string(latest.Form), How: p.how(), Size: SizeOf(latest), Values: []Value{}}
		if f.How == Changed {
			f.compareContents(latest.Form, p.old.Value, p.now.Value)
			f.Count = len(f.Values)
		}
		if f.How != Changed || f.Count > 0 {
			files = append(files, f)
		}
	}
	return files
}

// pairFiles pairs files by their keys. A file that both versions read in only one way is paired even if its layout has
// changed, so that its values are still compared.
func pairFiles(old, now []bytecode.DataFile) []pair[bytecode.DataFile] {
	several := map[bytecode.DataKey]bool{}
	var sides [2][]*bytecode.DataFile
	for side, files := range [][]bytecode.DataFile{old, now} {
		for i := range files {
			f := &files[i]
			sides[side] = append(sides[side], f)
			if i > 0 && files[i-1].Path == f.Path && files[i-1].Form == f.Form {
				several[bytecode.DataKey{Path: f.Path, Form: f.Form}] = true
			}
		}
	}
	return pairBy(sides[0], sides[1], func(f *bytecode.DataFile) bytecode.DataKey {
		if key := (bytecode.DataKey{Path: f.Path, Form: f.Form}); !several[key] {
			return key
		}
		return f.Key()
	})
}

// SizeOf says in a few words what a file holds.
func SizeOf(f *bytecode.DataFile) string {
	switch v := f.Value; {
	case f.Form == bytecode.AsText:
		return text.Count(len(linesOf(v)), "line") + " of text"
	case f.Form == bytecode.AsCSV:
		return text.Count(v.Len(), "row")
	case f.Form == bytecode.AsExistence:
		return "that it exists"
	case f.Form.IsDirectory():
		return text.Count(v.Len(), "name")
	case v.Kind() == value.KindList:
		return "a list of " + text.Count(v.Len(), "value")
	case v.Kind() == value.KindRecord:
		return "a record of " + text.Count(v.Len(), "field")
	}
	return "one value"
}

func linesOf(v value.Value) (lines []value.Value) {
	for line := range strings.Lines(v.Text()) {
		lines = append(lines, value.Text(line))
	}
	return lines
}

func (f *File) compareContents(form bytecode.DataForm, old, now value.Value) {
	if form != bytecode.AsText {
		f.compare(nil, &old, &now, nil)
		return
	}
	align(linesOf(old), linesOf(now), func(position int, old, now *value.Value) {
		f.add(fmt.Sprint("line ", position+1), old, now, nil)
	})
}

// compare is [value.Diff], except that it aligns lists, so that inserting a row does not change all those after it.
// A side that has nothing at the path is nil. row is the innermost enclosing record that is an element of a list.
func (f *File) compare(at value.Path, old, now, row *value.Value) {
	switch {
	case old == nil || now == nil:
		f.add(at.String(), old, now, row)
	case old.Equal(*now):
	case old.Kind() == value.KindList && now.Kind() == value.KindList:
		align(old.Items(), now.Items(), func(position int, old, now *value.Value) {
			inner := row
			if old != nil && now != nil && now.Kind() == value.KindRecord {
				inner = now
			}
			f.compare(at.Index(position), old, now, inner)
		})
	case old.Kind() == value.KindRecord && now.Kind() == value.KindRecord:
		keys := slices.Concat(old.Keys(), now.Keys())
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			f.compare(at.Key(key), fieldOf(old, key), fieldOf(now, key), row)
		}
	default:
		f.add(at.String(), old, now, row)
	}
}

func fieldOf(record *value.Value, key string) *value.Value {
	if v, present := record.Get(key); present {
		return &v
	}
	return nil
}

func (f *File) add(path string, old, now, row *value.Value) {
	v := Value{Path: path}
	if old != nil {
		v.Old = value.AppendJSON(nil, *old)
	}
	if now != nil {
		v.New = value.AppendJSON(nil, *now)
	}
	if row != nil {
		const maxBytes = 120
		v.Row = strings.ToValidUTF8(string(value.AppendBrief(nil, *row, maxBytes)), "")
	}
	f.Values = append(f.Values, v)
}
