package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// The roots that have a meaning in every protocol which uses them.
const (
	bodyRoot    = "body"   // its keys may be ids
	headerRoot  = "header" // has the headers that a MatchHeader setting names
	trailerRoot = "trailer"
	queryRoot   = "query" // users often ignore the whole query, so that is not a [Usage.Sweeping] path
	pathRoot    = "path"  // the list of a URL's segments, in which each position has its own meaning
)

// A Scope is the settings that apply to one request. It notes which of them have matched, until [Scope.CountHits]
// adds those to the totals. It is not safe for concurrent use. A nil Scope has no settings.
type Scope []scoped

type scoped struct {
	*setting
	hit bool
}

// ForInbound returns the settings for a request to the service.
func (s *Settings) ForInbound(to route.Target) Scope {
	var scope Scope
	for _, one := range s.all {
		if one.kind != MatchHeader && one.kind != AnyCount && (one.route == nil || one.route.Matches(to)) {
			scope = append(scope, scoped{setting: one})
		}
	}
	return scope
}

// ForCall returns the settings for a call to a dependency. A route without a host is the service's own and does not
// apply, so that a setting for /orders does not also loosen the matching of a dependency's /orders.
func (s *Settings) ForCall(to route.Target) Scope {
	var scope Scope
	for _, one := range s.all {
		if one.route == nil || one.route.HasHost() && one.route.Matches(to) {
			scope = append(scope, scoped{setting: one, hit: one.kind == AnyCount})
		}
	}
	return scope
}

// CountHits adds one to the hits of each setting that has matched.
func (s Scope) CountHits() {
	for _, one := range s {
		if one.hit {
			one.hits.Add(1)
		}
	}
}

// Has reports whether s has a setting of the given kind.
func (s Scope) Has(kind Kind) bool {
	return slices.ContainsFunc(s, func(one scoped) bool { return one.kind == kind })
}

// Headers returns the names in the MatchHeader settings, in lower case.
func (s Scope) Headers() (names []string) {
	for _, one := range s {
		if one.kind == MatchHeader {
			names = append(names, one.path.Pattern[1].Key)
		}
	}
	return names
}

// Matches reports whether a setting of the given kind names exactly the path at, and notes the hit.
func (s Scope) Matches(kind Kind, at value.Path) bool { return s.matches(kind, at, false) }

// matches is Matches. In markup, li[*] and li[0] also name an element that is the only one of its name.
func (s Scope) matches(kind Kind, at value.Path, inMarkup bool) (found bool) {
	for i := range s {
		if s[i].kind == kind && (s[i].path.Matches(at) || inMarkup && matchesElement(s[i].path.Pattern, at)) {
			s[i].hit = true
			found = true
		}
	}
	return found
}

func matchesElement(pattern, at value.Path) bool {
	if len(pattern) == 0 {
		return len(at) == 0
	}
	step := pattern[0]
	if step.Kind == value.StepAnyDepth {
		return matchesElement(pattern[1:], at) || len(at) > 0 && matchesElement(pattern, at[1:])
	}
	if len(at) > 0 && pattern[:1].Matches(at[:1]) {
		return matchesElement(pattern[1:], at[1:])
	}
	isFirst := step.Kind == value.StepAnyIndex || step == value.Step{Kind: value.StepIndex}
	return isFirst && len(at) > 0 && at[0].Kind != value.StepIndex && matchesElement(pattern[1:], at)
}

// Loosens reports whether an Ignore or Unordered setting could name something under root, a path of one key.
func (s Scope) Loosens(root value.Path) bool {
	return slices.ContainsFunc(s, func(one scoped) bool {
		if one.kind != Ignore && one.kind != Unordered {
			return false
		}
		first := one.path.Pattern[0]
		return first == root[0] || first.Kind == value.StepAnyDepth
	})
}

// reaches reports whether a setting could name the path at, or something under it.
func (s Scope) reaches(at value.Path) bool {
	return slices.ContainsFunc(s, func(one scoped) bool {
		pattern := one.path.Pattern
		return slices.Contains(pattern, value.Step{Kind: value.StepAnyDepth}) ||
			pattern[:min(len(pattern), len(at))].Matches(at)
	})
}
