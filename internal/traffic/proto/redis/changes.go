package redis

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// Changes returns a change for each key that is written. Its table is the key's pattern, and its value has the key and
// the args.
func (x *Exchange) Changes() (changes []proto.Change) {
	aborted := x.isTransaction() && (x.end != endExec || x.reply.bare().kind.isNull())
	timedOut := x.Purpose() == proto.Wait && x.reply.bare().kind.isNull()
	if !x.MayWrite() || x.Failed() || aborted || timedOut {
		return nil
	}
	database := value.Int(int64(x.database))
	for _, c := range x.commands() {
		if !c.is(writes) {
			continue
		}
		for _, plain := range c.plainForms() {
			v := plain.value(unchanged).With("database", database)
			for _, table := range plain.writtenPatterns() {
				changes = append(changes, proto.Change{Verb: plain.method(), Table: table, Value: v})
			}
		}
	}
	return changes
}

// writtenPatterns returns the pattern of each key that c writes, or one empty pattern if it names none.
func (c *command) writtenPatterns() (tables []string) {
	for i, r := range c.roles(nil) {
		if r.name == nameKey {
			tables = append(tables, keyPattern(c.args[i]))
		}
	}
	if len(tables) == 0 {
		return []string{""}
	}
	return tables
}

// plainForms returns commands that write what c does, in the one spelling that is compared.
func (c *command) plainForms() (forms []command) {
	add := func(name string, args ...string) { forms = append(forms, command{spec: specs[name], args: args}) }
	switch n := len(c.args); {
	case c.name == "DEL", c.name == "UNLINK":
		for _, key := range c.args {
			add("DEL", key)
		}
	case c.name == "MSET" && n%2 == 0:
		for pair := range slices.Chunk(c.args, 2) {
			add("SET", pair...)
		}
	case c.name == "SETEX" && n == 3:
		add("SET", c.args[0], c.args[2], "EX", c.args[1])
	case c.name == "PSETEX" && n == 3:
		add("SET", c.args[0], c.args[2], "PX", c.args[1])
	case c.name == "SETNX" && n == 2:
		add("SET", c.args[0], c.args[1], "NX")
	case c.name == "HMSET":
		add("HSET", c.args...)
	case (c.name == "INCR" || c.name == "DECR") && n == 1:
		add(c.name+"BY", c.args[0], "1")
	default:
		return []command{*c}
	}
	return forms
}
