package redis

import (
	"strings"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// A spec is what is known of a command.
type spec struct {
	name    string // in upper case, with its subcommand
	purpose proto.Purpose
	flags   flags
	syntax  []term
	reply   *shape
}

type flags uint16

const (
	writes      flags = 1 << iota
	hasScript         // the first argument is a script's text
	hasPassword       // some argument may be a password
	container         // the first argument is a subcommand
	unlisted          // it is not in the table, so it is taken to write
	takesOver         // what follows it on the connection is no longer commands and replies
	// The rest say how the reply differs between RESP2 and RESP3, apart from its nulls.
	givesMap
	givesSet
	givesDoubles
	givesVerbatim
	givesNullArray // its null is an array in RESP2
	reshaped       // in some other way
)

func (s *spec) is(f flags) bool { return s.flags&f != 0 }

// isOpaque reports whether nothing is known of what the arguments and the reply mean, as for a script.
func (s *spec) isOpaque() bool {
	return s.is(unlisted) || strings.HasPrefix(s.name, "EVAL") || strings.HasPrefix(s.name, "FCALL")
}

var specs = buildSpecs()

func buildSpecs() map[string]*spec {
	all := map[string]*spec{}
	for _, row := range table {
		for name := range strings.FieldsSeq(row.names) {
			parent, sub, hasSub := strings.Cut(name, "|")
			if hasSub {
				name = parent + " " + sub
				if all[parent] == nil {
					all[parent] = &spec{name: parent, flags: writes | reshaped}
				}
				all[parent].flags |= container
			}
			all[name] = &spec{name, row.purpose, row.flags, parseSyntax(row.syntax), row.reply}
		}
	}
	return all
}

// findSpec returns the spec of the command that words spell, and its arguments.
func findSpec(words []string) (_ *spec, args []string) {
	var room [32]byte
	name := appendUpper(room[:0], words[0])
	args = words[1:]
	s := specs[string(name)]
	if strings.Contains(words[0], " ") {
		// To Redis, "CLIENT ID" in one word is an unknown command. The escape keeps it one when it is read back.
		return specNamed(strings.ReplaceAll(string(name), " ", "%20")), args
	}
	if s != nil && s.is(container) && len(args) > 0 {
		name = appendUpper(append(name, ' '), args[0])
		args = args[1:]
		s = specs[string(name)]
	}
	if s == nil {
		s = specNamed(string(name))
	}
	return s, args
}

// specNamed returns the spec with a name, which need not be in the table.
func specNamed(name string) *spec {
	if s := specs[name]; s != nil {
		return s
	}
	parent, _, hasSub := strings.Cut(name, " ")
	s := &spec{name: name, flags: unlisted | writes | reshaped | hasPassword}
	switch {
	case parent == "CLIENT":
		// Clients try out the newest subcommands as they connect, and go on if the server does not have them.
		s.purpose = proto.Housekeeping
		s.flags &^= writes
	case !hasSub:
		s.syntax = firstIsKey // as it is for nearly every command of a module
	}
	return s
}

var firstIsKey = parseSyntax("key")

func appendUpper(dst []byte, word string) []byte {
	for _, c := range []byte(word) {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}
