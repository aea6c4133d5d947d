package replay

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A filter is the routes and methods that the user has asked for.
type filter struct {
	routes, except []route.Pattern
	methods        []string
}

func newFilter(opts *Options) (f filter, err error) {
	parse := func(texts []string) (patterns []route.Pattern) {
		for _, text := range texts {
			pattern, bad := route.Parse(text)
			patterns = append(patterns, pattern)
			if bad != nil {
				err = bad
			}
		}
		return patterns
	}
	f.routes, f.except = parse(opts.Routes), parse(opts.ExceptRoutes)
	for _, method := range opts.Methods {
		f.methods = append(f.methods, strings.ToUpper(method))
	}
	return f, err
}

func (f filter) passes(req *httpmsg.Request) bool {
	matches := func(p route.Pattern) bool { return p.Matches(req.Method, req.Origin(), req.Path()) }
	return (f.methods == nil || slices.Contains(f.methods, req.Method)) &&
		(f.routes == nil || slices.ContainsFunc(f.routes, matches)) && !slices.ContainsFunc(f.except, matches)
}
