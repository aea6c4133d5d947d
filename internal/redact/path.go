package redact

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A Root is a top-level part of a protocol's messages, such as "body". It is the first step of a path.
type Root struct {
	Name string
	// Lowercase is true if the protocol ignores the case of the names directly below it, and gives them in lowercase.
	Lowercase bool
}

// A URL or a JSON text can lie inside any value of any protocol. Paths name the parameters of such a URL under
// query, and the members of such JSON under body.
var (
	urlPath   = value.Path{{Key: "url"}}
	queryPath = value.Path{{Key: "query"}}
	bodyPath  = value.Path{{Key: "body"}}
)

// parsePaths reads paths in the syntax that ignore paths have.
func parsePaths(texts []string, roots []Root) (ignore.List, error) {
	syntax := ignore.Syntax{AllowEverything: true, Example: "body.customer.ssn"}
	for _, root := range roots {
		syntax.Roots = append(syntax.Roots, root.Name)
		if root.Lowercase {
			syntax.Caseless = append(syntax.Caseless, root.Name)
		}
	}
	return syntax.ParseList(texts)
}

// A Decision says whether a value is hidden, and why.
type Decision uint8

// The decisions.
const (
	Retain     Decision = iota
	HideByName          // its name or its form is that of a credential
	HideByPath          // one of Options.Paths names it
)

// Decide makes the decision for the value at a path, given whether it looks like a credential.
func (r *Redactor) Decide(at value.Path, looksSecret bool) Decision {
	switch {
	case r.MatchesPath(at):
		return HideByPath
	case looksSecret && !r.keeps(at):
		return HideByName
	}
	return Retain
}

// keeps reports whether one of Options.Keep covers the value at a path. It matches a name after a wildcard
// case-sensitively, so that **.Authorization, meant for a member of a body, does not also expose the header.
func (r *Redactor) keeps(at value.Path) bool {
	return slices.ContainsFunc(r.keep, func(p ignore.Path) bool { return p.Pattern.Covers(at) })
}

// MatchesPath reports whether one of Options.Paths covers the value at a path.
func (r *Redactor) MatchesPath(at value.Path) (found bool) {
	for i, pattern := range r.paths {
		if pattern.Covers(at) {
			r.matched[i].Store(true)
			found = true
		}
	}
	return found
}

// HasPaths reports whether r was given any path. Without one, a caller need not build the path of a value that does
// not look secret.
func (r *Redactor) HasPaths() bool { return len(r.paths) > 0 }

// hasPathUnder reports whether one of Options.Paths could name something under the first step of at.
func (r *Redactor) hasPathUnder(at value.Path) bool {
	return slices.ContainsFunc(r.paths, func(p ignore.Path) bool {
		return p.Pattern[0].Kind == value.StepAnyDepth || p.Pattern[0].Key == at[0].Key
	})
}

// Unused lists those of Options.Paths that have matched nothing so far.
func (r *Redactor) Unused() (paths []string) {
	for i, p := range r.paths {
		if !r.matched[i].Load() {
			paths = append(paths, p.Pattern.String())
		}
	}
	return paths
}
