package compare

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A Kind says what a comparison setting does. Its value is the setting's key in the config file.
type Kind string

// The kinds of setting.
const (
	Ignore      Kind = "ignore"        // only the JSON type at a path is compared
	Unordered   Kind = "unordered"     // the list or the record at a path may be in any order
	Carry       Kind = "carry"         // a path holds a fresh value
	MatchHeader Kind = "match_headers" // a header is part of a call's identity
	AnyCount    Kind = "any_count"     // a call may be made any number of times
)

// Paths are comparison settings as the user wrote them.
type Paths struct {
	Ignore       []string
	Unordered    []string
	Carry        []string
	MatchHeaders []string // names of headers
}

// A Group is the settings for one route, or for all.
type Group struct {
	Route    *route.Pattern // nil for all routes
	AnyCount bool           // needs a Route
	Paths
}

type setting struct {
	kind  Kind
	route *route.Pattern // nil for all routes
	path  ignore.Path
	hits  atomic.Int64
}

// Settings are the comparison settings of one replay, with a count of hits for each. They are safe for concurrent
// use. The zero value has none.
type Settings struct {
	all []*setting
}

// NewSettings parses the groups' paths in the given syntax.
func NewSettings(syntax ignore.Syntax, groups ...Group) (*Settings, error) {
	s := new(Settings)
	for _, g := range groups {
		if g.AnyCount {
			s.all = append(s.all, &setting{kind: AnyCount, route: g.Route})
		}
		lists := []struct {
			kind  Kind
			texts []string
		}{{Ignore, g.Ignore}, {Unordered, g.Unordered}, {Carry, g.Carry}, {MatchHeader, g.MatchHeaders}}
		for _, list := range lists {
			for _, text := range list.texts {
				path, err := parsePath(syntax, list.kind, text)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", list.kind, err)
				}
				s.all = append(s.all, &setting{kind: list.kind, route: g.Route, path: path})
			}
		}
	}
	return s, nil
}

func parsePath(syntax ignore.Syntax, kind Kind, text string) (ignore.Path, error) {
	if kind != MatchHeader {
		return syntax.Parse(text)
	}
	if !httpguts.ValidHeaderFieldName(text) {
		return ignore.Path{}, fmt.Errorf("%q is not the name of a header", text)
	}
	return ignore.Path{Pattern: value.Path{{Key: headerRoot}, {Key: strings.ToLower(text)}}}, nil
}

// OnAnyHost returns the settings with every route's host replaced by *. A mock needs that, because its clients call
// it by its own address.
func (s *Settings) OnAnyHost() *Settings {
	all := slices.Clone(s.all)
	for i, old := range all {
		if old.route != nil {
			all[i] = &setting{kind: old.kind, route: new(old.route.OnAnyHost()), path: old.path}
		}
	}
	return &Settings{all: all}
}

// Has reports whether any setting is of the given kind.
func (s *Settings) Has(kind Kind) bool {
	return slices.ContainsFunc(s.all, func(one *setting) bool { return one.kind == kind })
}

// AnyCount reports whether calls to a target may be made any number of times.
func (s *Settings) AnyCount(to route.Target) bool {
	return slices.ContainsFunc(s.all, func(one *setting) bool { return one.kind == AnyCount && one.route.Matches(to) })
}

// A Usage is a setting and the number of live messages in which it matched something.
type Usage struct {
	Kind  Kind   `json:"kind"`
	Route string `json:"route,omitempty"`
	Path  string `json:"path,omitempty"`
	Hits  int64  `json:"hits"`
	// Sweeping is true for an ignore path that covers a whole body, or all headers.
	Sweeping bool `json:"sweeping,omitzero"`
}

func (u Usage) String() string {
	text := strings.TrimSpace(string(u.Kind) + " " + u.Path)
	if u.Route != "" {
		text += " on " + u.Route
	}
	return text
}

// Usage lists the settings with their hits so far.
func (s *Settings) Usage() []Usage {
	var list []Usage
	for _, one := range s.all {
		u := Usage{Kind: one.kind, Hits: one.hits.Load(), Sweeping: one.sweeping()}
		if one.path.Pattern != nil {
			u.Path = one.path.Pattern.String()
		}
		if one.route != nil {
			u.Route = one.route.String()
		}
		list = append(list, u)
	}
	return list
}

func (s *setting) sweeping() bool {
	if s.kind != Ignore || s.path.Pattern[0].Key == queryRoot {
		return false
	}
	specific := func(step value.Step) bool { return step.Kind == value.StepKey || step.Kind == value.StepIndex }
	return !slices.ContainsFunc(s.path.Pattern[1:], specific)
}
