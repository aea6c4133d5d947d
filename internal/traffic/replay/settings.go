package replay

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Settings are the options that a config file may give. None of them opens a gate.
type Settings struct {
	// AuthEnv holds NAME or LABEL=NAME for each environment variable that has a credential.
	AuthEnv []string
	// Paths apply to every route.
	compare.Paths
	Routes []RouteSettings
}

// RouteSettings apply to the requests that match a [route.Pattern].
type RouteSettings struct {
	Route string
	// Class, if not empty, names a [Class] that the requests have at least.
	Class string
	// AnyCount lets a dependency be called any number of times, as by a poller.
	AnyCount bool
	compare.Paths
}

// Check returns the errors for which a replay would refuse the routes and paths of s.
func (s Settings) Check() error {
	_, classErr := NewClassifier(s, nil)
	_, comparisonErr := s.comparison()
	return errors.Join(classErr, comparisonErr)
}

// comparison parses the comparison settings.
func (s Settings) comparison() (*compare.Settings, error) {
	groups := []compare.Group{{Paths: s.Paths}}
	for _, r := range s.Routes {
		group, err := r.group()
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	settings, err := compare.NewSettings(protocols.All.PathSyntax(), groups...)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		for _, path := range g.Carry {
			if err := fresh.CheckCarryPath(path); err != nil {
				return nil, fmt.Errorf("%s: %w", compare.Carry, err)
			}
		}
	}
	return settings, nil
}

func (r RouteSettings) group() (compare.Group, error) {
	pattern, err := route.Parse(r.Route)
	if err != nil {
		return compare.Group{}, err
	}
	// The user may have forgotten the class that was meant to keep the route from being sent.
	noPaths := r.Ignore == nil && r.Unordered == nil && r.Carry == nil && r.MatchHeaders == nil
	if r.Class == "" && !r.AnyCount && noPaths {
		return compare.Group{}, fmt.Errorf(
			`route %q sets nothing; give it a class, such as effect = "publication", or a comparison setting`, r.Route)
	}
	if (r.AnyCount || len(r.MatchHeaders) > 0) && !pattern.HasHost() {
		return compare.Group{}, fmt.Errorf("route %q: any_count and match_headers are for calls to a dependency, "+
			`whose route names its host, as in "GET flags.example.com/poll"`, r.Route)
	}
	return compare.Group{Route: &pattern, AnyCount: r.AnyCount, Paths: r.Paths}, nil
}
