package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/timestamp"
	"github.com/reprise/reprise/internal/value"
)

// This file reduces a call to what the settings leave of it, so that recorded calls can be looked up by a hash.

// ApplyToCall applies the scope to each member of a call's identity, other than those that give an encoding.
func (s Scope) ApplyToCall(identity value.Value) value.Value {
	if len(s) == 0 {
		return identity
	}
	fields := fieldsOf(identity)
	for i, f := range fields {
		root := value.Path{{Key: f.Key}}
		if !strings.HasSuffix(f.Key, typeSuffix) && s.Loosens(root) {
			fields[i].Value, _ = s.apply(f.Value, root)
		}
	}
	return value.Record(fields...)
}

// Blurred returns text without its timestamps and its long words with digits, any of which may be a fresh value.
func Blurred(text string) string { return blurred(text, withoutRandom) }

// Timeless returns a statement's identity, as JSON, without its timestamps and its times to live.
func Timeless(text string) string {
	text = withoutTTLs(text)
	var out strings.Builder
	copied := 0
	for s, ok := timestamp.Next(text, 0); ok; s, ok = timestamp.Next(text, s.End) {
		out.WriteString(text[copied:s.Start])
		copied = s.End
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// apply returns v, the value at the given path, with each ignored part reduced to its JSON type and each unordered
// list sorted. Inner lists are sorted before the lists that hold them. It uses the spare capacity of at.
func (s Scope) apply(v value.Value, at value.Path) (_ value.Value, matched bool) {
	if s.Matches(Ignore, at) {
		return value.Text(ignoredPrefix + jsonTypes[v.Kind()]), true
	}
	switch {
	case v.Kind() == value.KindRecord && s.reaches(at):
		return s.applyToRecord(v, at)
	case v.Kind() == value.KindList && s.reaches(at):
		return s.applyToList(v, at)
	}
	return v, false
}

func (s Scope) applyToRecord(v value.Value, at value.Path) (_ value.Value, matched bool) {
	original := v
	var fields []value.Field // nil until a second member changes
	for i, key := range original.Keys() {
		member, changed := s.apply(original.At(i), append(at, value.Step{Key: key}))
		switch {
		case !changed:
		case !matched:
			// One change is usual, and With is cheaper than a new record. For many it would take quadratic time.
			v = v.With(key, member)
			matched = true
		default:
			if fields == nil {
				fields = fieldsOf(v)
			}
			fields[i].Value = member
		}
	}
	if fields != nil {
		v = value.Record(fields...)
	}
	// For a record, Unordered allows its keys in another order.
	return v, s.Matches(Unordered, at) || matched
}

func fieldsOf(record value.Value) []value.Field {
	fields := make([]value.Field, record.Len())
	for i, key := range record.Keys() {
		fields[i] = value.Field{Key: key, Value: record.At(i)}
	}
	return fields
}

func (s Scope) applyToList(v value.Value, at value.Path) (_ value.Value, matched bool) {
	items := v.Items()
	for i, original := range v.Items() {
		item, changed := s.apply(original, append(at, value.Step{Kind: value.StepIndex, Index: i}))
		if !changed {
			continue
		}
		if !matched {
			items = slices.Clone(items)
			matched = true
		}
		items[i] = item
	}
	if s.Matches(Unordered, at) {
		return value.List(sorted(items)), true
	}
	return value.List(items), matched
}

// ignoredPrefix starts the text that stands for an ignored value. The value's type follows it.
const ignoredPrefix = "\x00any "

// sorted returns a copy of items in the order of their canonical JSON.
func sorted(items []value.Value) []value.Value {
	type keyed struct {
		key  string
		item value.Value
	}
	list := make([]keyed, len(items))
	for i, item := range items {
		list[i] = keyed{item.String(), item}
	}
	slices.SortFunc(list, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	out := make([]value.Value, len(list))
	for i := range list {
		out[i] = list[i].item
	}
	return out
}
