package pgclient

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// settings are values for the server's configuration parameters, in the order in which it would apply them.
type settings struct{ names, values []string }

func (s *settings) add(name, value string) {
	name = strings.ToLower(name)
	switch name {
	case "default_transaction_read_only":
		name = "transaction_read_only" // a default is too late for the transaction that has begun
	case "client_encoding":
		return // records are UTF-8
	}
	s.names = append(s.names, name)
	s.values = append(s.values, value)
}

// isTrackedByPoolers reports whether every PgBouncer takes a startup parameter, and keeps it for its client.
func isTrackedByPoolers(name string) bool {
	tracked := []string{"application_name", "client_encoding", "datestyle", "standard_conforming_strings", "timezone"}
	return slices.Contains(tracked, strings.ToLower(name))
}

// In the parameter "options", white space separates words unless a backslash escapes it.
var (
	optionWord   = regexp.MustCompile(`(?s)(\\.|[^\s\\])+`)
	optionEscape = regexp.MustCompile(`(?s)\\(.)`)
)

// serverSettings returns the settings among startup parameters that a pooler may not pass on.
// If "options" has anything else, it returns an error too.
func serverSettings(startup map[string]string) (s settings, err error) {
	words := optionWord.FindAllString(startup["options"], -1)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, assigns := strings.Cut(optionEscape.ReplaceAllString(word, "$1"), "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			err = errors.New(`behind a pooler, the PostgreSQL setting options (PGOPTIONS) can hold only "-c name=value"`)
			continue
		}
		s.add(strings.ReplaceAll(name[2:], "-", "_"), value)
	}
	for _, name := range slices.Sorted(maps.Keys(startup)) {
		if name != "options" && !isTrackedByPoolers(name) {
			s.add(name, startup[name])
		}
	}
	return s, err
}
