package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
)

// Title names a group's route.
func (g Group) Title() string {
	title := strings.TrimSpace(g.Method + " " + g.Route)
	switch {
	case g.Request != "":
		return g.Request
	case g.Direction == recording.Out:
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
	lines := append([]string{g.First.describe()}, g.First.statements()...)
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
	if r.RacingWrite != 0 {
		line += fmt.Sprintf(", overlapping the write #%d", r.RacingWrite)
	}
	if r.DependsOn != 0 {
		line += fmt.Sprintf(", which depends on #%d", r.DependsOn)
	}
	if r.During != 0 {
		line += fmt.Sprintf(", during #%d", r.During)
	}
	for _, seq := range r.Rivals {
		line += fmt.Sprintf(" or #%d", seq)
	}
	if n := r.Nearest; n != nil && n.Statement != "" {
		line += fmt.Sprintf("; nearest is #%d", n.Seq)
	} else if n != nil {
		line += fmt.Sprintf("; nearest is #%d %s %s", n.Seq, n.Method, n.URL)
	}
	return line
}

// statements shows a result's statement, and the nearest recorded one if that is another. Long ones are shown from just
// before their first difference.
func (r Result) statements() []string {
	const width, before = 200, 60
	switch {
	case r.Statement == "":
		return nil
	case r.Nearest == nil || r.Nearest.Statement == r.Statement:
		return []string{"  " + text.Excerpt(r.Statement, 0, width)}
	}
	was, now := r.Nearest.Statement, r.Statement
	from := 0
	if max(len(was), len(now)) > width {
		for from < min(len(was), len(now)) && was[from] == now[from] {
			from++
		}
		from = max(0, from-before)
	}
	return []string{"  recorded " + text.Excerpt(was, from, width), "  now      " + text.Excerpt(now, from, width)}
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

// An Excuse is what was excused at one path, for one reason, across routes.
type Excuse struct {
	Excused // with the first of the routes, and the count in all of them
	Routes  int
}

var evidence = map[compare.Why]string{
	compare.FreshValue: "fresh",
	compare.Timestamp:  "a timestamp",
	compare.Varied:     "varies under calibration",
	compare.Reordered:  "in another order under calibration",
}

// String describes the excuse in one line.
func (e Excuse) String() string {
	where := e.Route
	if e.Direction == recording.Out {
		where = "the call " + where
	}
	if e.Routes > 1 {
		where += " and " + text.Count(e.Routes-1, "other route")
	}
	return fmt.Sprintf("%s (%s), %s in %s", e.Path, evidence[e.Why], text.Count(e.Count, "value"), where)
}

// Excuses lists what was excused, with what rests on a calibration first, and then the most frequent.
func (r *Report) Excuses() (excuses []Excuse) {
	positions := map[Excused]int{}
	for _, e := range r.Excused {
		key := Excused{Direction: e.Direction, Path: e.Path, Why: e.Why}
		at, seen := positions[key]
		if !seen {
			positions[key] = len(excuses)
			excuses = append(excuses, Excuse{Excused: e, Routes: 1})
			continue
		}
		excuses[at].Count += e.Count
		excuses[at].Routes++
	}
	order := []compare.Why{compare.Varied, compare.Reordered, compare.FreshValue, compare.Timestamp}
	slices.SortStableFunc(excuses, func(a, b Excuse) int {
		return cmp.Or(slices.Index(order, a.Why)-slices.Index(order, b.Why), cmp.Compare(b.Count, a.Count))
	})
	return excuses
}

var habitMeanings = map[baseline.Habit]string{
	baseline.Background: "background work, made more or less often or at another time",
	baseline.Moved:      "made at another time",
	baseline.Optional:   "not made",
	baseline.Repeated:   "made more or less often",
	baseline.Uncounted:  "made more or less often",
	baseline.Polled:     "made more or less often by a poller",
}

// String describes the habit in one line.
func (h Habit) String() string {
	const shown = 120
	return fmt.Sprintf("%s (%s, as under calibration), %s",
		text.Shorten(h.Text, shown), habitMeanings[h.Habit], text.Count(h.Count, "time"))
}

// DescribeBaseline says in one line which baseline a replay used or saved. The report must have one.
func (r *Report) DescribeBaseline() string {
	b := r.Baseline
	verb := "used"
	if r.Calibration {
		verb = "saved"
	}
	return fmt.Sprintf("%s %s, with %s and %s",
		verb, b.File, text.Count(b.Entries, "place"), text.Count(b.Skips, "accepted skip"))
}
