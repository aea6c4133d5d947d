package redact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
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

func parsePaths(texts []string, roots []Root) ([]value.Path, error) {
	var paths []value.Path
	for _, text := range texts {
		p, err := value.ParsePath(text)
		if err != nil {
			return nil, err
		}
		if len(p) == 0 {
			return nil, unknownRoot(text, roots)
		}
		if p[0].Kind != value.StepAnyDepth {
			i := slices.IndexFunc(roots, func(root Root) bool { return root.Name == p[0].Key })
			if i < 0 {
				return nil, unknownRoot(text, roots)
			}
			if roots[i].Lowercase && len(p) > 1 {
				p[1].Key = strings.ToLower(p[1].Key)
			}
		}
		paths = append(paths, p)
	}
	return paths, nil
}

func unknownRoot(path string, roots []Root) error {
	var names []string
	for _, root := range roots {
		names = append(names, root.Name)
	}
	return fmt.Errorf("path %q must start with %s or **, as in body.customer.ssn", path, strings.Join(names, ", "))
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
	case r.Names(at):
		return HideByPath
	case looksSecret && !slices.ContainsFunc(r.keep, func(pattern value.Path) bool { return pattern.Covers(at) }):
		return HideByName
	}
	return Retain
}

// Names reports whether one of Options.Paths covers the value at a path.
func (r *Redactor) Names(at value.Path) (found bool) {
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
	return slices.ContainsFunc(r.paths, func(pattern value.Path) bool {
		return pattern[0].Kind == value.StepAnyDepth || pattern[0].Key == at[0].Key
	})
}

// Unused lists those of Options.Paths that have matched nothing so far.
func (r *Redactor) Unused() (paths []string) {
	for i, pattern := range r.paths {
		if !r.matched[i].Load() {
			paths = append(paths, pattern.String())
		}
	}
	return paths
}
