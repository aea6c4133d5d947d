package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// What a report for people lists. --json has all of it.
const (
	shownReplayGroups = 40
	shownReplayRoutes = 15
)

// reportReplayJSON writes the results one by one, since there may be millions.
func (a *app) reportReplayJSON(r *replay.Report) error {
	out := a.startReport("results")
	for i := range r.Results {
		if err := out.add(&r.Results[i]); err != nil {
			return err
		}
	}
	return out.summarize(struct {
		*replay.Report
		Results struct{} `json:"results,omitzero"` // hides the report's own
	}{Report: r})
}

func renderReplayReport(w io.Writer, r *replay.Report) {
	subject := fmt.Sprintf("%s (%s", r.Recording.Name, text.Count(r.Recording.Inbound, "inbound operation"))
	if !r.Recording.Checked {
		subject += ", unchecked"
	}
	subject = text.Escape(subject + ")")
	if !r.Executed {
		renderReplayPlan(w, subject, r)
		return
	}
	var targets []string
	for _, m := range r.Targets {
		targets = append(targets, m.Target)
	}
	slices.Sort(targets)
	against := strings.Join(slices.Compact(targets), ", ")
	if r.Isolated {
		against = strings.TrimSuffix("an isolated copy at "+against, " at ")
	}
	fmt.Fprintf(w, "%s against %s\n", heading("Replay of "+subject), cmp.Or(against, "a copy"))
	renderReplayGroups(w, r.Groups)
	renderReplayLatency(w, r.Routes)

	fmt.Fprintln(w)
	for _, line := range replayNotes(r) {
		fmt.Fprintln(w, text.Escape(line))
	}
	c, word := r.Counts, doubt("INCONCLUSIVE")
	switch r.Verdict {
	case replay.VerdictPassed:
		word = good("PASSED")
	case replay.VerdictFailed:
		word = bad("FAILED")
	}
	fmt.Fprintf(w, "%s: %s\n", word, c)
}

func renderReplayPlan(w io.Writer, subject string, r *replay.Report) {
	fmt.Fprintf(w, "%s: a dry run, so nothing was sent\n\n", heading("Plan for "+subject))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "COUNT\tROUTE\tEFFECT\tACTION")
	var sent int64
	for i, g := range r.Groups {
		action := string(g.Outcome) + ": " + g.Reason
		if g.Reason == replay.ReasonWouldSend {
			action, sent = "send", sent+g.Count
		}
		if i < shownReplayGroups {
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", g.Count, text.Escape(g.Title()), g.Class, text.Escape(action))
		}
	}
	_ = table.Flush() // as for Fprintf
	renderLeftOut(w, len(r.Groups)-shownReplayGroups, "group")
	fmt.Fprintf(w, "\n%s would be sent.\n", text.Count(sent, "operation"))
	for _, line := range replayDenials(r) {
		fmt.Fprintln(w, line)
	}
	if !r.Refused {
		fmt.Fprintln(w, `To execute it, start a copy with "-- COMMAND", or pass the gates that are still missing:`)
		for _, gate := range r.MissingGates {
			fmt.Fprintln(w, "  "+text.Escape(gate))
		}
	}
}

func renderLeftOut(w io.Writer, n int, noun string) {
	if n > 0 {
		fmt.Fprintln(w, faint(fmt.Sprintf("and %s, which --json lists", text.Count(n, "more "+noun))))
	}
}

func renderReplayGroups(w io.Writer, groups []replay.Group) {
	if len(groups) > 0 {
		fmt.Fprintln(w)
	}
	for _, g := range groups[:min(len(groups), shownReplayGroups)] {
		paint, example := faint, []string(nil)
		switch g.Outcome {
		case outcome.Failed:
			paint, example = bad, g.Example()
		case outcome.Inconclusive:
			paint, example = doubt, g.Example()
		}
		line := strings.TrimSpace(g.Title() + "  " + g.Summary())
		fmt.Fprintf(w, "%s  %s\n", paint(fmt.Sprintf("%d %s", g.Count, g.Outcome)), text.Escape(line))
		for _, line := range example {
			fmt.Fprintln(w, "    "+text.Escape(line))
		}
	}
	renderLeftOut(w, len(groups)-shownReplayGroups, "group")
}

func renderReplayLatency(w io.Writer, routes []replay.RouteStats) {
	sent := func(r replay.RouteStats) int64 { return r.Counts.Passed + r.Counts.Failed + r.Counts.Inconclusive }
	routes = slices.DeleteFunc(slices.Clone(routes), func(r replay.RouteStats) bool { return r.Replayed == replay.Latency{} })
	if len(routes) == 0 {
		return
	}
	slices.SortStableFunc(routes, func(a, b replay.RouteStats) int { return cmp.Compare(sent(b), sent(a)) })
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nROUTE\tPASSED\tRECORDED p50 / p95\tREPLAYED p50 / p95")
	for _, r := range routes[:min(len(routes), shownReplayRoutes)] {
		fmt.Fprintf(table, "%s\t%d of %d\t%.2f / %.2f ms\t%.2f / %.2f ms\n", text.Escape(r.Method+" "+r.Route), r.Counts.Passed, sent(r),
			r.Recorded.P50, r.Recorded.P95, r.Replayed.P50, r.Replayed.P95)
	}
	_ = table.Flush() // as for Fprintf
	renderLeftOut(w, len(routes)-shownReplayRoutes, "route")
}

// replayNotes says what the verdict rests on, a line a fact.
func replayNotes(r *replay.Report) (lines []string) {
	addf := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	spreads := r.Spreads()
	for _, s := range spreads[:min(len(spreads), shownReplayRoutes)] {
		addf("Across routes: %s differs in %s of %s", s.Path, text.Count(s.Count, "response"), text.Count(s.Routes, "route"))
	}
	switch d := r.Dependencies; {
	case d.Live:
		addf("Dependencies: live, and not checked")
	case d.Recorded+d.Extra > 0:
		addf("Dependencies: %s recorded, %d answered, %d extra, %d missing, %d excused, %d not checked",
			text.Count(d.Recorded, "call"), d.Answered, d.Extra, d.Missing, d.Excused, d.Unchecked)
	}
	for _, use := range r.Settings {
		addf("Setting: %s, %s", use, text.Count(use.Hits, "hit"))
	}
	for _, b := range r.Bindings[:min(len(r.Bindings), shownReplayGroups)] {
		addf("Carried: %s from %s of %s", text.Count(b.Count, "id"), b.Path, b.Route)
	}
	for _, hidden := range r.NotCompared[:min(len(r.NotCompared), shownReplayGroups)] {
		noun := "response"
		if hidden.Direction == recording.Out {
			noun = "call"
		}
		addf("Not compared: what was redacted in %s, in %s", hidden.Path, text.Count(hidden.Count, noun))
	}
	lines = append(lines, replayDenials(r)...)
	if r.Stopped != "" {
		addf("Stopped early: %s", r.Stopped)
	}
	return lines
}

func replayDenials(r *replay.Report) (lines []string) {
	for _, d := range r.Denied {
		noun, remedy := string(d.Class), "no flag allows"
		if d.Class == replay.Unknown {
			noun = "unknown effect"
		}
		if d.Flag != "" {
			remedy = d.Flag + " would allow"
		}
		lines = append(lines, fmt.Sprintf("Denied: %s, which %s", text.Count(d.Count, noun), remedy))
	}
	return lines
}
