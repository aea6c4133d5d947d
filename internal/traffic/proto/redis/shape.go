package redis

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// A shape says what the parts of a reply are, where its types do not. The nil shape is for plain values.
type shape struct {
	isKey    bool     // its strings are keys or channels
	isPairs  bool     // an array holds names and their values, as a map does
	isSecret bool     // its strings are passwords or their hashes
	byArg    bool     // each item is the value of the key or the field that the command names in its place
	first    []*shape // the shapes of the first items
	rest     *shape   // and of the others
}

func tuple(first ...*shape) *shape { return &shape{first: first} }

var (
	keys         = &shape{isKey: true}
	pairs        = &shape{isPairs: true}
	passwords    = &shape{isSecret: true}
	perKey       = &shape{byArg: true}
	perField     = &shape{byArg: true, isPairs: true}
	popped       = tuple(keys)
	entries      = &shape{rest: tuple(nil, pairs)}
	streams      = &shape{rest: tuple(keys, entries)}
	streamInfo   = &shape{isPairs: true, rest: tuple(nil, pairs)}
	randomFields = &shape{rest: pairs}
)

func (s *shape) item(i int) *shape {
	switch {
	case s == nil, s.isKey, s.isSecret:
		return s
	case i < len(s.first):
		return s.first[i]
	}
	return s.rest
}

// member returns the shape of each value of a map.
func (s *shape) member() *shape {
	if s == streams {
		return entries // RESP3 has a map where RESP2 has a list of pairs
	}
	return s.item(0)
}

// hasNames reports whether the items of n are names and their values.
func (s *shape) hasNames(n node) bool {
	if n.kind != dictionary && (s == nil || !s.isPairs || n.kind != array || len(n.items)%2 != 0) {
		return false
	}
	for i := 0; i < len(n.items); i += 2 {
		if n.items[i].kind != bulk && n.items[i].kind != status {
			return false
		}
	}
	return true
}

// replyShape returns the shape of the reply to c.
func (c *command) replyShape() *shape {
	if c.reply == randomFields && len(c.args) > 2 {
		return &shape{isPairs: true, rest: pairs} // WITHVALUES
	}
	return c.reply
}

// withFieldNames returns the reply to HGET or HMGET as a map, with the names that the command gave.
func (c *command) withFieldNames(reply node) (_ node, ok bool) {
	if c.reply != perField || reply.kind.isError() || reply.kind == attributed {
		return reply, false
	}
	values := []node{reply}
	if c.name == "HMGET" {
		values = reply.items
	}
	if len(values) == 0 || len(values) != len(c.args)-1 {
		return reply, false
	}
	named := node{kind: dictionary, items: make([]node, 0, 2*len(values))}
	for i, v := range values {
		named.items = append(named.items, bulkOf(c.args[i+1]), v)
	}
	return named, true
}

// withoutFieldNames returns reply with the values of named, which withFieldNames made of it.
func (c *command) withoutFieldNames(reply, named node) node {
	if c.name != "HMGET" {
		return named.items[1]
	}
	reply.items = slices.Clone(reply.items)
	for i := range reply.items {
		reply.items[i] = named.items[2*i+1]
	}
	return reply
}

// unknownCommand stands for a command of a transaction that was not kept.
var unknownCommand = command{spec: &spec{flags: unlisted | reshaped}}

// eachResult returns the reply to a transaction's EXEC with each result replaced by what change makes of it.
func (x *Exchange) eachResult(reply node, change func(c *command, result node) node) node {
	if len(reply.items) == 0 {
		return reply
	}
	reply.items = slices.Clone(reply.items)
	if reply.kind == attributed {
		last := len(reply.items) - 1
		reply.items[last] = x.eachResult(reply.items[last], change)
		return reply
	}
	next := 0
	rejected := x.rejected
	for i := range reply.items {
		for ; len(rejected) > 0 && rejected[0].index == next; next++ {
			rejected = rejected[1:]
		}
		c := &unknownCommand
		if next < len(x.queued) {
			c = &x.queued[next]
		}
		reply.items[i] = change(c, reply.items[i])
		next++
	}
	return reply
}

// replyValue returns the reply to c as the value that paths name.
func (c *command) replyValue(reply node) value.Value {
	reply, _ = c.withFieldNames(reply)
	return c.replyShape().valueOf(reply)
}

func (s *shape) valueOf(reply node) value.Value {
	n := reply.bare()
	switch {
	case n.kind.isNull(), n.kind == silence:
		return value.Value{}
	case n.kind == boolean:
		return value.Bool(n.text == "t")
	case n.kind.isError():
		return value.Record(value.Field{Key: "error", Value: value.Text(textForm(n.text))})
	case n.kind == integer && isPlainInteger(n.text):
		number, _ := value.ParseString(n.text)
		return number
	case !n.kind.isAggregate():
		return contentValue(n.text)
	case s.hasNames(n):
		var fields []value.Field
		for i := 0; i < len(n.items); i += 2 {
			name := textForm(n.items[i].text)
			fields = append(fields, value.Field{Key: name, Value: s.member().valueOf(n.items[i+1])})
		}
		if record := value.Record(fields...); record.Len() == len(fields) {
			return record
		}
	}
	items := make([]value.Value, len(n.items))
	for i, item := range n.items {
		items[i] = s.item(i).valueOf(item)
	}
	return value.List(items)
}
