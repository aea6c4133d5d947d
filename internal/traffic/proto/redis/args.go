package redis

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// value returns a record with the command's key and its args. Two commands of one name have the same value only if
// they differ in nothing but the spelling of JSON or of an option, or an order that has no meaning.
func (c *command) value(normalize func(string) string) value.Value {
	var groups []group
	for i, r := range c.roles(nil) {
		name := r.name
		switch {
		case r.as == asSyntax, r.as == asLabel, name == nameTimeout, name == nameUnused:
			continue
		case r.isKey():
			name = nameKey
		}
		at := slices.IndexFunc(groups, func(g group) bool { return g.name == name })
		if at < 0 {
			at = len(groups)
			groups = append(groups, group{name: name})
		}
		groups[at].add(c, i, r, normalize)
	}
	var key value.Value
	args := make([]value.Field, 0, len(groups))
	for _, g := range groups {
		if g.name == nameKey {
			key = g.value()
		} else {
			args = append(args, value.Field{Key: g.name, Value: g.value()})
		}
	}
	return value.Record(value.Field{Key: rootArgs, Value: value.Record(args...)}, value.Field{Key: rootKey, Value: key})
}

// A group is the arguments that have one name.
type group struct {
	name    string
	isList  bool
	items   []value.Value
	members []value.Field
}

func (g *group) add(c *command, i int, r role, normalize func(string) string) {
	text := normalize(c.args[i])
	switch {
	case r.as == asFlag:
		g.items = append(g.items, value.Bool(true))
	case r.as == asMember:
		g.members = append(g.members, value.Field{Key: textForm(text), Value: value.Bool(true)})
	case r.as == asLabelled:
		g.members = append(g.members, value.Field{Key: textForm(normalize(c.args[r.index])), Value: contentValue(text)})
	case r.name == nameScript:
		g.items = append(g.items, value.Text(textForm(c.scriptSum())))
	case r.isKey():
		g.items = append(g.items, value.Text(textForm(text)))
	default:
		g.items = append(g.items, contentValue(text))
		g.isList = r.as == asItem
	}
}

func (g *group) value() value.Value {
	switch {
	case len(g.items) == 1 && !g.isList:
		return g.items[0]
	case len(g.members) == 0:
		return value.List(g.items)
	}
	if record := value.Record(slices.Clone(g.members)...); record.Len() == len(g.members) {
		return record
	}
	// A name is repeated, and which of its values counts depends on the command. So their order stays.
	slices.SortStableFunc(g.members, func(a, b value.Field) int { return strings.Compare(a.Key, b.Key) })
	items := make([]value.Value, len(g.members))
	for i, member := range g.members {
		items[i] = value.Record(member)
	}
	return value.List(items)
}

// contentValue returns a string as the object or array that it holds, in JSON or MessagePack, or else in its text form.
func contentValue(raw string) value.Value {
	if p, ok := unpack(raw); ok {
		return p.value
	}
	if start := strings.TrimLeft(raw, inlineSpace); start != "" && (start[0] == '{' || start[0] == '[') {
		if v, err := value.ParseString(raw); err == nil && v.Field(msgpackMember).IsNil() {
			return v
		}
	}
	return value.Text(textForm(raw))
}
