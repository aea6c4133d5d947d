package redis

import (
	"slices"
	"strconv"
	"strings"
)

// A command's syntax gives each argument a role. It is a list of terms, which take the arguments from left to right:
//
//	name        one argument, which is args.name
//	name*       all that are left, as a list; name< leaves the last one
//	name{}      all that are left, in any order
//	#name       a count, and a list of that many
//	[A,B:x:y]   any of these options, in any order: A is a flag, and B is followed by the arguments x and y
//	=fields     pairs of a field and its value, in any order; =keys and =scores are the like for MSET and ZADD
//	=streams    the word STREAMS, some keys, and a position for each
//
// The names key and source are for keys, of which a source is only read. An argument named timeout or _ has no bearing
// on the answer. Arguments that no term takes are the list args.other. The syntax checks nothing: that is the server's
// job.

type term struct {
	form    form
	name    string
	options []option
}

type form uint8

const (
	one form = iota
	allLeft
	allButLast
	anyOrder
	counted
	options
	paired
)

type option struct {
	word  string // in lower case
	names []string
}

func parseSyntax(syntax string) (terms []term) {
	for text := range strings.FieldsSeq(syntax) {
		t := term{name: strings.Trim(text, "*<{}#=[]")}
		switch {
		case text[0] == '[':
			t.form = options
			for item := range strings.SplitSeq(t.name, ",") {
				parts := strings.Split(item, ":")
				t.options = append(t.options, option{word: strings.ToLower(parts[0]), names: parts[1:]})
			}
		case text[0] == '#':
			t.form = counted
		case text[0] == '=':
			t.form = paired
		case strings.HasSuffix(text, "*"):
			t.form = allLeft
		case strings.HasSuffix(text, "<"):
			t.form = allButLast
		case strings.HasSuffix(text, "{}"):
			t.form = anyOrder
		}
		terms = append(terms, t)
	}
	return terms
}

// The names that have a meaning here.
const (
	nameKey     = "key"
	nameSource  = "source"
	nameScript  = "script"
	nameTimeout = "timeout"
	nameUnused  = "_"
	nameValues  = "values"
	nameScores  = "scores"
	nameOther   = "other"
)

// A role is what one argument is.
type role struct {
	as    part
	name  string
	index int // for an item, its place in its list; for a labelled value, which argument is its label
}

// A part says how an argument appears under its name.
type part uint8

const (
	asSyntax   part = iota // not at all: it is a word or a count that the other arguments imply
	asFlag                 // as true
	asValue                // as the value
	asItem                 // in a list
	asMember               // in a set
	asLabel                // as the name of a member of a record
	asLabelled             // as the value of that member
)

func (r role) isKey() bool { return r.name == nameKey || r.name == nameSource }

// roles appends the role of each argument to dst, which must be empty.
func (c *command) roles(dst []role) []role {
	for _, t := range c.syntax {
		left := len(c.args) - len(dst)
		switch t.form {
		case one:
			dst = appendRoles(dst, asValue, c.nameFor(t), min(left, 1))
		case allLeft:
			dst = appendRoles(dst, asItem, t.name, left)
		case allButLast:
			dst = appendRoles(dst, asItem, t.name, left-1)
		case anyOrder:
			dst = appendRoles(dst, asMember, t.name, left)
		case counted:
			count, err := strconv.Atoi(c.arg(len(dst)))
			if err != nil || count < 0 || count >= left {
				return appendRoles(dst, asItem, nameOther, left)
			}
			dst = appendRoles(append(dst, role{}), asItem, t.name, count)
		case options:
			dst = c.appendOptions(dst, t.options)
		case paired:
			dst = c.appendPairs(dst, t.name)
		}
	}
	return appendRoles(dst, asItem, nameOther, len(c.args)-len(dst))
}

// durationFields end the names of fields that add up how long something took.
var durationFields = []string{"_time", "_duration", "_ms"}

// nameFor returns the name of the argument that a term takes. A calibration never excuses an amount, and it must be
// able to excuse a time that was measured.
func (c *command) nameFor(t term) string {
	if t.name == "amount" && strings.HasPrefix(c.name, "HINCRBY") &&
		slices.ContainsFunc(durationFields, func(end string) bool { return strings.HasSuffix(c.arg(1), end) }) {
		return "duration"
	}
	return t.name
}

func appendRoles(dst []role, as part, name string, count int) []role {
	if as == asMember && count == 1 {
		as = asItem // as a value, it can be named by a path and compared as JSON
	}
	for i := range count {
		dst = append(dst, role{as: as, name: name, index: i})
	}
	return dst
}

func (c *command) appendOptions(dst []role, options []option) []role {
	for len(dst) < len(c.args) {
		word := c.args[len(dst)]
		i := slices.IndexFunc(options, func(o option) bool {
			return len(o.word) == len(word) && strings.EqualFold(o.word, word)
		})
		if i < 0 || len(dst)+len(options[i].names) >= len(c.args) {
			break
		}
		o := options[i]
		if len(o.names) == 0 || o.names[0] == nameKey {
			dst = append(dst, role{as: asFlag, name: o.word})
		} else {
			dst = append(dst, role{})
		}
		trims := o.word == "maxlen" || o.word == "minid"
		if sign := c.arg(len(dst)); trims && (sign == "~" || sign == "=") && len(dst)+1 < len(c.args) {
			dst = append(dst, role{as: asValue, name: "precision"})
		}
		for _, name := range o.names {
			dst = append(dst, role{as: asValue, name: name})
		}
	}
	return dst
}

func (c *command) appendPairs(dst []role, what string) []role {
	if what == "streams" {
		left := len(c.args) - len(dst) - 1
		if left%2 != 0 || !strings.EqualFold(c.arg(len(dst)), "STREAMS") {
			return dst
		}
		dst = appendRoles(append(dst, role{}), asItem, nameKey, left/2)
		return appendRoles(dst, asItem, "after", left/2)
	}
	for i := len(dst); i+1 < len(c.args); i += 2 {
		switch what {
		case "fields":
			dst = append(dst, role{as: asLabel, name: nameValues}, role{as: asLabelled, name: nameValues, index: i})
		case "keys":
			dst = append(dst, role{as: asLabel, name: nameKey}, role{as: asLabelled, name: nameValues, index: i})
		case nameScores:
			dst = append(dst, role{as: asLabelled, name: what, index: i + 1}, role{as: asLabel, name: what})
		}
	}
	return dst
}

// named returns the first argument that has a name.
func (c *command) named(name string) (_ string, ok bool) {
	var room [8]role
	for i, r := range c.roles(room[:0]) {
		if r.name == name {
			return c.args[i], true
		}
	}
	return "", false
}

// keys returns the keys in the order in which they were sent.
func (c *command) keys() (keys []string) {
	var room [8]role
	for i, r := range c.roles(room[:0]) {
		if r.isKey() {
			keys = append(keys, c.args[i])
		}
	}
	return keys
}
