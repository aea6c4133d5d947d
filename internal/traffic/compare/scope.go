package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// The roots that have a meaning in every protocol which uses them.
const (
	bodyRoot   = "body"   // its keys may be ids
	headerRoot = "header" // has the headers that a MatchHeader setting names
	queryRoot  = "query"  // users often ignore the whole query, so that is not a [Usage.Sweeping] path
	pathRoot   = "path"   // the list of a URL's segments, in which each position has its own meaning
)

// A Scope is the settings that apply to one request. It notes which of them have matched, until [Scope.CountHits]
// adds those to the totals. It is not safe for concurrent use. A nil Scope has no settings.
type Scope []scoped

type scoped struct {
	*setting
	hit bool
}

// ForInbound returns the settings for a request to the service.
func (s *Settings) ForInbound(to route.Target) Scope {
	var scope Scope
	for _, one := range s.all {
		if one.kind != MatchHeader && one.kind != AnyCount && (one.route == nil || one.route.Matches(to)) {
			scope = append(scope, scoped{setting: one})
		}
	}
	return scope
}

// ForCall returns the settings for a call to a dependency. A route without a host is the service's own and does not
// apply, so that a setting for /orders does not also loosen the matching of a dependency's /orders.
func (s *Settings) ForCall(to route.Target) Scope {
	var scope Scope
	for _, one := range s.all {
		if one.route == nil || one.route.HasHost() && one.route.Matches(to) {
			scope = append(scope, scoped{setting: one, hit: one.kind == AnyCount})
		}
	}
	return scope
}

// CountHits adds one to the hits of each setting that has matched.
func (s Scope) CountHits() {
	for _, one := range s {
		if one.hit {
			one.hits.Add(1)
		}
	}
}

// Has reports whether s has a setting of the given kind.
func (s Scope) Has(kind Kind) bool {
	return slices.ContainsFunc(s, func(one scoped) bool { return one.kind == kind })
}

// Headers returns the names in the MatchHeader settings, in lower case.
func (s Scope) Headers() (names []string) {
	for _, one := range s {
		if one.kind == MatchHeader {
			names = append(names, one.path.Pattern[1].Key)
		}
	}
	return names
}

// Matches reports whether a setting of the given kind names exactly the path at, and notes the hit.
func (s Scope) Matches(kind Kind, at value.Path) (found bool) {
	for i := range s {
		if s[i].kind == kind && s[i].path.Matches(at) {
			s[i].hit = true
			found = true
		}
	}
	return found
}

// Loosens reports whether an Ignore or Unordered setting could name something under root, a path of one key.
func (s Scope) Loosens(root value.Path) bool {
	return slices.ContainsFunc(s, func(one scoped) bool {
		if one.kind != Ignore && one.kind != Unordered {
			return false
		}
		first := one.path.Pattern[0]
		return first == root[0] || first.Kind == value.StepAnyDepth
	})
}

// reaches reports whether a setting could name the path at, or something under it.
func (s Scope) reaches(at value.Path) bool {
	return slices.ContainsFunc(s, func(one scoped) bool {
		pattern := one.path.Pattern
		return slices.Contains(pattern, value.Step{Kind: value.StepAnyDepth}) ||
			pattern[:min(len(pattern), len(at))].Matches(at)
	})
}

// Apply returns v, the value at the given path, with each ignored part reduced to its JSON type and each unordered
// list sorted. Inner lists are sorted before the lists that hold them. It uses the spare capacity of at.
func (s Scope) Apply(v value.Value, at value.Path) (_ value.Value, matched bool) {
	if s.Matches(Ignore, at) {
		return value.Text(ignoredPrefix + jsonType(v)), true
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
		member, changed := s.Apply(original.At(i), append(at, value.Step{Key: key}))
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
		item, changed := s.Apply(original, append(at, value.Step{Kind: value.StepIndex, Index: i}))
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

var jsonTypes = [...]string{
	value.KindNil:    "null",
	value.KindBool:   "boolean",
	value.KindNumber: "number",
	value.KindText:   "string",
	value.KindList:   "array",
	value.KindRecord: "object",
}

// jsonType names the type of v, or of the ignored value that v stands for.
func jsonType(v value.Value) string {
	if name, ok := strings.CutPrefix(v.Text(), ignoredPrefix); ok {
		return name
	}
	return jsonTypes[v.Kind()]
}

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
