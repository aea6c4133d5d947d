package replay

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A filter is the routes and methods that the user has asked to replay.
type filter struct {
	routes, except []route.Pattern
	methods        []string
}

func newFilter(opts *Options) (f filter, err error) {
	if f.routes, err = parsePatterns(opts.Routes); err != nil {
		return filter{}, err
	}
	if f.except, err = parsePatterns(opts.ExceptRoutes); err != nil {
		return filter{}, err
	}
	for _, method := range opts.Methods {
		f.methods = append(f.methods, strings.ToUpper(method))
	}
	return f, nil
}

func parsePatterns(texts []string) (patterns []route.Pattern, err error) {
	for _, text := range texts {
		pattern, err := route.Parse(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (f filter) passes(op *recording.Operation) bool {
	if f.methods == nil && f.routes == nil && f.except == nil {
		return true
	}
	target := targetOf(op)
	matches := func(p route.Pattern) bool { return p.Matches(target) }
	return (f.methods == nil || slices.Contains(f.methods, target.Method)) &&
		(f.routes == nil || slices.ContainsFunc(f.routes, matches)) &&
		!slices.ContainsFunc(f.except, matches)
}
