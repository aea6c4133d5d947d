package bytecode

import (
	"path"
	"strings"
)

// Everything here judges paths by their text, after [path.Clean], so that it gives the same answer on every machine.

// PathPattern is what the source shows of a path: all of it, or how it starts and ends.
type PathPattern struct {
	Start string `json:"start,omitzero"`
	End   string `json:"end,omitzero"`
	Exact bool   `json:"exact,omitzero"` // the path is Start
}

// String returns p with * for the part that is computed.
func (p PathPattern) String() string {
	if p.Exact {
		return p.Start
	}
	return p.Start + "*" + p.End
}

// Cleaned returns the pattern that p's paths have once they are cleaned, if no computed part has "..".
func (p PathPattern) Cleaned() PathPattern {
	if p.Exact {
		return PathPattern{Start: path.Clean(p.Start), Exact: true}
	}
	dir, name := path.Split(p.Start)
	p.Start = MatchPrefix(path.Clean(dir)) + name
	slash := strings.IndexByte(p.End, '/')
	if strings.Contains(p.End, "/..") {
		p.End = ""
	} else if slash >= 0 {
		p.End = p.End[:slash] + strings.TrimSuffix(path.Clean(p.End[slash:]), "/")
	}
	return p
}

// Matches reports whether a cleaned path has the cleaned pattern p. The computed part may have slashes.
func (p PathPattern) Matches(cleaned string) bool {
	if p.Exact {
		return cleaned == p.Start
	}
	if !strings.HasPrefix(cleaned, p.Start) {
		return false
	}
	// In "rates/" plus x plus "/fees.json", x may be ".", and then one slash serves both ends.
	return strings.HasSuffix(cleaned, p.End) || "/"+cleaned == p.End
}

// Dir returns the directory that the start of p names.
func (p PathPattern) Dir() string { return path.Dir(p.Start + "x") }

// Roots returns the paths at or under which p's paths lie, as far as scopes cover them.
func (p PathPattern) Roots(scopes []string) (roots []string) {
	for _, scope := range scopes {
		switch {
		case p.Exact && Covers(scope, p.Start):
			roots = append(roots, p.Start)
		case p.Exact:
		case Covers(scope, p.Dir()):
			roots = append(roots, p.Dir())
		case strings.HasPrefix(scope, p.Start):
			roots = append(roots, scope)
		}
	}
	return roots
}

// Covers reports whether a cleaned path is at or under a cleaned scope. The empty scope covers every path.
func Covers(scope, cleaned string) bool {
	if scope == "" || scope == "/" || scope == cleaned {
		return true
	}
	scopeClimbs, scopeRest := cutClimbs(scope)
	climbs, _ := cutClimbs(cleaned)
	if scopeRest == "" {
		return cleaned != "" && !path.IsAbs(cleaned) && climbs <= scopeClimbs
	}
	rest, ok := strings.CutPrefix(cleaned, scope)
	return ok && rest[0] == '/'
}

// NamesNothing reports whether a cleaned path is the root, or where relative paths start, or a directory above that.
func NamesNothing(cleaned string) bool {
	_, rest := cutClimbs(cleaned)
	return rest == "" || rest == "/"
}

// cutClimbs counts the ".." at the start of a cleaned path, and returns the names after them.
func cutClimbs(cleaned string) (climbs int, rest string) {
	for rest = cleaned; rest == ".." || strings.HasPrefix(rest, "../"); climbs++ {
		rest = strings.TrimPrefix(rest[len(".."):], "/")
	}
	if rest == "." {
		rest = ""
	}
	return climbs, rest
}
