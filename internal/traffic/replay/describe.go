package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
)

// Title names a group's route.
func (g Group) Title() string {
	title := strings.TrimSpace(g.Method + " " + g.Route)
	if g.Direction == recording.Out {
		return "call " + title
	}
	return title
}

// Summary says in one line what is wrong with a group.
func (g Group) Summary() string {
	const shown = 6
	switch {
	case len(g.Paths) == 0 || g.statusChanged():
		return g.Reason
	case g.Direction == recording.Out:
		return g.Reason + "; the nearest differs in " + listed(g.Paths, shown)
	default:
		return g.Reason + ": " + listed(g.Paths, shown)
	}
}

func listed(items []string, shown int) string {
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

// Example describes a group's first result, in a line for the operation and one for each difference.
func (g Group) Example() []string {
	if g.First.Detail == nil {
		return nil
	}
	shown := 8
	if g.statusChanged() {
		shown = 3 // the other differences follow from that
	}
	lines := []string{g.First.describe()}
	for i, d := range g.First.Differences {
		if i == shown {
			return append(lines, fmt.Sprintf("  and %d more", len(g.First.Differences)-shown))
		}
		line := "  " + d.Path + " " + d.Change
		if d.Recorded != "" {
			line += "; recorded " + d.Recorded
		}
		if d.Replayed != "" {
			line += "; now " + d.Replayed
		}
		lines = append(lines, line)
	}
	return lines
}

// describe identifies a result that has a Detail.
func (r Result) describe() string {
	line := strings.TrimSpace(r.Method + " " + r.Path)
	if r.Seq != 0 {
		line = fmt.Sprintf("#%d %s", r.Seq, line)
	}
	if r.SkippedWrite != 0 {
		line += fmt.Sprintf(", after the skipped write #%d", r.SkippedWrite)
	}
	if r.During != 0 {
		line += fmt.Sprintf(", during #%d", r.During)
	}
	if n := r.Nearest; n != nil {
		line += fmt.Sprintf("; nearest is #%d %s %s", n.Seq, n.Method, n.URL)
	}
	return line
}

// A Spread is a path that differs in the failed responses of several routes.
type Spread struct {
	Path   string
	Routes int
	Count  int64
}

// Spreads lists what differs across routes, the widest first. A new setting or version changes a header
// everywhere, and the groups alone would hide the one route whose body has changed too.
func (r *Report) Spreads() (spreads []Spread) {
	routes := map[string]map[string]bool{}
	counts := map[string]int64{}
	for _, g := range r.Groups {
		if g.Outcome != outcome.Failed || g.Direction != recording.In {
			continue
		}
		for _, path := range g.Paths {
			if routes[path] == nil {
				routes[path] = map[string]bool{}
			}
			routes[path][g.Title()] = true
			counts[path] += g.Count
		}
	}
	for path, titles := range routes {
		if len(titles) > 1 {
			spreads = append(spreads, Spread{Path: path, Routes: len(titles), Count: counts[path]})
		}
	}
	slices.SortFunc(spreads, func(a, b Spread) int { return cmp.Or(b.Routes-a.Routes, cmp.Compare(a.Path, b.Path)) })
	return spreads
}
