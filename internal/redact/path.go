package redact

import (
	"slices"
	"strconv"
	"strings"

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
	case looksSecret && !r.Keeps(at):
		return HideByName
	}
	return Retain
}

// Decide is [Redactor.Decide], but a value in a nested document also has the path that leads through its holder.
func (p *Pass) Decide(at value.Path, looksSecret bool) Decision {
	if p.outer != nil && p.HasPaths() && p.rules != ForFirstFormat && p.MatchesPath(p.fullPath(at)) {
		return HideByPath
	}
	return p.Redactor.Decide(at, looksSecret)
}

// DecideField decides on a field of a form. A path may give its name as it is, or as steps: user.ssn for user[ssn].
func (p *Pass) DecideField(root value.Path, name string, looksSecret bool) Decision {
	if !looksSecret && !p.HasPaths() {
		return Retain
	}
	if p.HasPaths() && p.rules != ForFirstFormat && strings.ContainsAny(name, "[.") {
		steps := slices.Clone(root)
		for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("[].", r) }) {
			if index, err := strconv.Atoi(part); err == nil {
				steps = steps.Index(index)
			} else {
				steps = steps.Key(part)
			}
		}
		if p.MatchesPath(steps) {
			return HideByPath
		}
	}
	return p.Decide(root.Key(name), looksSecret)
}

// Keeps reports whether one of Options.Keep covers the value at a path. It matches a name after a wildcard
// case-sensitively, so that **.Authorization, meant for a member of a body, does not also expose the header.
func (r *Redactor) Keeps(at value.Path) bool {
	return slices.ContainsFunc(r.keep, func(p ignore.Path) bool { return p.Pattern.Covers(at) })
}

// MatchesPath reports whether one of Options.Paths covers the value at a path.
func (r *Redactor) MatchesPath(at value.Path) (found bool) {
	for i, pattern := range r.paths {
		if pattern.Covers(at) || r.rules != ForFirstFormat && coversLoosely(pattern.Pattern, at) {
			r.matched[i].Store(true)
			found = true
		}
	}
	return found
}

// MatchesColumn is [Redactor.MatchesPath] for a path root.TABLE.rest whose table is not known, and so may be any.
func (r *Redactor) MatchesColumn(root string, rest value.Path) bool {
	return slices.ContainsFunc(r.paths, func(p ignore.Path) bool {
		return len(p.Pattern) > 2 && p.Pattern[0].Key == root && p.Pattern[1].Kind == value.StepKey &&
			r.MatchesPath(slices.Concat(p.Pattern[:2], rest))
	})
}

// HasKeeps reports whether r was given any path to keep.
func (r *Redactor) HasKeeps() bool { return len(r.keep) > 0 }

// HasPaths reports whether r was given any path. Without one, a caller need not build the path of a value that does
// not look secret.
func (r *Redactor) HasPaths() bool { return len(r.paths) > 0 }

// hasPathUnder reports whether one of Options.Paths could name something under the first step of at.
func (r *Redactor) hasPathUnder(at value.Path) bool {
	return slices.ContainsFunc(r.paths, func(p ignore.Path) bool { return isUnder(p.Pattern, at) })
}

func isUnder(pattern, at value.Path) bool {
	return pattern[0].Kind == value.StepAnyDepth || pattern[0].Key == at[0].Key
}

// lastName returns the last name in a path, apart from its root, or "".
func lastName(path value.Path) string {
	for _, step := range slices.Backward(path[1:]) {
		if step.Kind == value.StepKey {
			return step.Key
		}
	}
	return ""
}

// coversLoosely is [value.Path.Covers] for a pattern that must not miss its value when a message is built a little
// differently. Names may have another case, and a list may stand where the pattern has none, or be missing where it
// has one. Markup's @ before an attribute is optional.
func coversLoosely(pattern, at value.Path) bool {
	for ; len(pattern) > 0; pattern = pattern[1:] {
		step := pattern[0]
		isIndex := step.Kind == value.StepIndex || step.Kind == value.StepAnyIndex
		for !isIndex && len(at) > 0 && at[0].Kind == value.StepIndex {
			at = at[1:]
		}
		switch {
		case step.Kind == value.StepAnyDepth:
			return coversAnySuffix(pattern[1:], at)
		case isIndex && (len(at) == 0 || at[0].Kind != value.StepIndex), step.Key == "#text":
			continue
		case len(at) == 0, step.Kind == value.StepIndex && step != at[0]:
			return false
		case step.Kind == value.StepKey && !strings.EqualFold(step.Key, at[0].Key) &&
			!strings.EqualFold(strings.TrimPrefix(step.Key, "@"), at[0].Key):
			return false
		}
		at = at[1:]
	}
	return true
}

func coversAnySuffix(pattern, at value.Path) bool {
	for i := range len(at) + 1 {
		if coversLoosely(pattern, at[i:]) {
			return true
		}
	}
	return false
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
