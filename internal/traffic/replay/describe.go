package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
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
	switch n := len(g.Paths); {
	case n == 0 || g.Paths[0] == "status":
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
	shown, first := 8, g.First
	if len(g.Paths) > 0 && g.Paths[0] == "status" {
		shown = 3 // the rest follows from it
	}
	if first.Detail == nil {
		return nil
	}
	line := strings.TrimSpace(first.Method + " " + first.Path)
	if first.Seq != 0 {
		line = fmt.Sprintf("#%d %s", first.Seq, line)
	}
	if first.SkippedWrite != 0 {
		line += fmt.Sprintf(", after the skipped write #%d", first.SkippedWrite)
	}
	if first.During != 0 {
		line += fmt.Sprintf(", during #%d", first.During)
	}
	if n := first.Nearest; n != nil {
		line += fmt.Sprintf("; nearest is #%d %s %s", n.Seq, n.Method, n.URL)
	}
	lines := []string{line}
	for i, d := range first.Differences {
		if i == shown {
			return append(lines, fmt.Sprintf("  and %d more", len(first.Differences)-shown))
		}
		line = "  " + d.Path + " " + d.Change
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

// A Spread is a path that differs in the failed responses of several routes.
type Spread struct {
	Path   string
	Routes int
	Count  int64
}

// Spreads lists what differs across routes, the widest first. A new setting or version changes a header
// everywhere, and the groups alone would bury the one route whose body has changed too.
func (r *Report) Spreads() (spreads []Spread) {
	routes, counts := map[string]map[string]bool{}, map[string]int64{}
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
			spreads = append(spreads, Spread{path, len(titles), counts[path]})
		}
	}
	slices.SortFunc(spreads, func(a, b Spread) int { return cmp.Or(b.Routes-a.Routes, cmp.Compare(a.Path, b.Path)) })
	return spreads
}

// ProposedTOML returns the proposals as tables that can be added to the end of any reprise.toml.
func (r *Report) ProposedTOML() string {
	if len(r.Proposals) == 0 {
		return "# No noise rule is proposed.\n"
	}
	var b strings.Builder
	b.WriteString("# Proposed by reprise replay --learn-noise. Keep a rule only if its path is noise:\n# what it names is no longer checked.\n")
	for i, p := range r.Proposals {
		sameRoute := func(j int) bool { return j >= 0 && j < len(r.Proposals) && r.Proposals[j].Route == p.Route }
		sameKind := func(j int) bool { return sameRoute(j) && r.Proposals[j].Kind == p.Kind }
		if !sameRoute(i - 1) {
			fmt.Fprintf(&b, "\n[[replay.routes]]\nroute = %s\n", tomlString(p.Route))
		}
		if sameKind(i - 1) {
			b.WriteString(", ")
		} else {
			fmt.Fprintf(&b, "%s = [", p.Kind)
		}
		b.WriteString(tomlString(p.Path))
		if !sameKind(i + 1) {
			b.WriteString("]\n")
		}
	}
	return b.String()
}

// tomlString quotes text. JSON's escapes are TOML's too. What could steer a terminal is escaped as well.
func tomlString(text string) string {
	var b strings.Builder
	for _, c := range value.Text(strings.ToValidUTF8(text, "\ufffd")).String() {
		if c < 0x7f || unicode.IsLetter(c) {
			b.WriteRune(c)
		} else {
			fmt.Fprintf(&b, `\U%08X`, c)
		}
	}
	return b.String()
}
