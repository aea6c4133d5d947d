package bytecode

import (
	"path"
	"slices"
	"strings"
)

// Access is how a governed rule gets what it reads at a path.
type Access uint8

// The kinds of access.
const (
	Denied Access = iota // no permission covers the path
	Own                  // from the artifact, and never from the file
	Live                 // from the file, as an effect
)

// Scopes says which files are a governed rule's own. The compiler and the VM must agree on that, so both ask here.
// All its paths are cleaned, and "" is a permission with no scope.
type Scopes struct {
	Plain    []string // of "Read files"
	Changing []string // of "Read changing files"
	Writable []string // of "Write files"

	bounds  []string
	written []PathPattern
}

// ScopesOf returns the scopes of a rule that writes to the given paths. It returns nil if the rule can have no files
// of its own, in which case each of its reads is an effect.
func ScopesOf(h *Header, written []PathPattern) *Scopes {
	s := &Scopes{written: written}
	for _, p := range h.Permissions {
		scope := p.Scope
		if scope != "" {
			scope = path.Clean(scope)
		}
		switch {
		case p.Kind == MayWrite:
			s.Writable = append(s.Writable, scope)
		case p.Kind == MayRead && p.Changing:
			s.Changing = append(s.Changing, scope)
		case p.Kind == MayRead:
			s.Plain = append(s.Plain, scope)
		}
	}
	for _, bound := range h.WriteBounds {
		s.bounds = append(s.bounds, path.Clean(bound))
	}
	s.Plain = slices.DeleteFunc(s.Plain, func(scope string) bool { return slices.Contains(s.Changing, scope) })
	if h.ID == "" || len(s.Plain) == 0 {
		return nil
	}
	return s
}

// Scopes returns a's scopes, or nil if each of its reads is an effect.
func (a *Artifact) Scopes() *Scopes {
	if a.InstructionSet < StrictSet {
		return nil
	}
	return ScopesOf(&a.Header, a.Written)
}

// Access returns how the rule gets what key names.
func (s *Scopes) Access(key DataKey) Access {
	access := s.Permitted(key.Path)
	if access == Own && slices.ContainsFunc(s.written, func(w PathPattern) bool { return s.Changes(w, key) }) {
		return Live
	}
	return access
}

// Permitted returns the access that the read permissions alone give. The narrowest that covers the path decides.
func (s *Scopes) Permitted(cleaned string) Access {
	plain, isPlain := narrowest(s.Plain, cleaned)
	changing, isChanging := narrowest(s.Changing, cleaned)
	switch {
	case isChanging && (!isPlain || Covers(plain, changing)):
		return Live
	case isPlain:
		return Own
	}
	return Denied
}

func narrowest(scopes []string, cleaned string) (best string, found bool) {
	for _, scope := range scopes {
		if Covers(scope, cleaned) && Covers(best, scope) {
			best = scope
			found = true
		}
	}
	return best, found
}

// Changes reports whether a write to a path with the pattern w could change what key names.
func (s *Scopes) Changes(w PathPattern, key DataKey) bool {
	if w.Matches(key.Path) && s.MayWrite(w, key.Path) {
		return true
	}
	if key.Form.IsContent() {
		return false
	}
	// A write also creates its directories, and adds to their listings.
	dir := key.SearchedDir()
	return slices.ContainsFunc(w.Roots(s.Writable), func(root string) bool {
		return Covers(dir, root) || key.Form.IsDirectory() && Covers(root, dir)
	})
}

// MayWrite reports whether the header could allow a write with the pattern w to reach a cleaned path.
func (s *Scopes) MayWrite(w PathPattern, cleaned string) bool {
	// Whether a relative path is under an absolute one, or the reverse, depends on where the rule runs. If the source
	// spells the path that way, it is taken to be.
	mayCover := func(scope string) bool {
		return Covers(scope, cleaned) || w.Start != "" && path.IsAbs(scope) != path.IsAbs(cleaned)
	}
	return slices.ContainsFunc(s.Writable, mayCover) && (s.bounds == nil || slices.ContainsFunc(s.bounds, mayCover))
}

// HasLive reports whether any path could be read live.
func (s *Scopes) HasLive() bool { return s.Changing != nil || s.written != nil && s.Writable != nil }

// SearchedDir returns k's path, with the directories that its pattern names before any wildcard.
func (k DataKey) SearchedDir() string {
	if k.Form != AsMatches {
		return k.Path
	}
	wildcard := strings.IndexAny(k.Detail+"*", `*?[{\`)
	dirs, _ := path.Split(k.Detail[:wildcard])
	return path.Join(k.Path, dirs)
}
