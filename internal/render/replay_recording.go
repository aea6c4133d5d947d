package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// How many items the text report of a recording's replay lists. The JSON has all of them.
const (
	shownReplayGroups = 40
	shownReplayRoutes = 15
)

// RecordingReplayJSON adds a replay to a report. There may be millions of results, so it writes them one by one.
func RecordingReplayJSON(report *JSONReport, r *replay.Report) error {
	for i := range r.Results {
		if err := report.add(&r.Results[i]); err != nil {
			return err
		}
	}
	return report.Summarize(struct {
		*replay.Report
		Results struct{} `json:"results,omitzero"` // hides the member that has already been written
	}{Report: r})
}

// RecordingReplay writes the report of a recording's replay, or its plan if it was a dry run.
func RecordingReplay(w io.Writer, r *replay.Report) {
	about := text.Count(r.Recording.Inbound, "inbound operation")
	if !r.Recording.Checked {
		about += ", unchecked"
	}
	subject := escapef("%s (%s)", r.Recording.Name, about)
	if !r.Executed {
		writePlan(w, subject, r)
		return
	}
	title := "Replay of "
	if r.Calibration {
		title = "Calibration of "
	}
	fmt.Fprintf(w, "%s against %s\n", bold(title+subject), describeTargets(r))
	writeGroups(w, r.Groups)
	writeChangedReads(w, r.Forwarded)
	writeLatency(w, r.Routes)

	fmt.Fprintln(w)
	writeReplayNotes(w, r)
	verdict := yellow("INCONCLUSIVE")
	switch r.Verdict {
	case replay.VerdictPassed:
		verdict = green("PASSED")
	case replay.VerdictFailed:
		verdict = red("FAILED")
	}
	fmt.Fprintf(w, "%s: %s\n", verdict, r.Counts)
}

func describeTargets(r *replay.Report) string {
	var targets []string
	for _, m := range r.Targets {
		targets = append(targets, m.Target)
	}
	slices.Sort(targets)
	list := strings.Join(slices.Compact(targets), ", ")
	switch {
	case !r.Isolated:
		return cmp.Or(list, "a copy")
	case list == "":
		return "an isolated copy"
	}
	return "an isolated copy at " + list
}

func writePlan(w io.Writer, subject string, r *replay.Report) {
	fmt.Fprintf(w, "%s: a dry run, so nothing was sent\n\n", bold("Plan for "+subject))
	table := newTable(w)
	fmt.Fprintln(table, "COUNT\tROUTE\tCLASS\tACTION")
	var sent int64
	for i, g := range r.Groups {
		action := string(g.Outcome) + ": " + g.Reason
		if g.Reason == replay.ReasonWouldSend {
			action = "send"
			sent += g.Count
		}
		if i < shownReplayGroups {
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", g.Count, text.Escape(g.Title()), g.Class, text.Escape(action))
		}
	}
	_ = table.Flush() // ignored, like the other writes to w
	writeOmitted(w, len(r.Groups)-shownReplayGroups, "group")
	fmt.Fprintf(w, "\n%s would be sent.\n", text.Count(sent, "operation"))
	writeDenials(w, r.Denied)
	if !r.Refused {
		fmt.Fprintln(w, `To execute it, start a copy with "-- COMMAND", or pass the gates that are still missing:`)
		for _, gate := range r.MissingGates {
			fmt.Fprintln(w, "  "+text.Escape(gate))
		}
	}
}

// writeOmitted says that n items were not listed, if n is positive.
func writeOmitted(w io.Writer, n int, noun string) {
	if n > 0 {
		writeNote(w, "and "+text.Count(n, "more "+noun)+", which --json lists")
	}
}

func writeGroups(w io.Writer, groups []replay.Group) {
	if len(groups) > 0 {
		fmt.Fprintln(w)
	}
	for _, g := range first(groups, shownReplayGroups) {
		colour := faint
		var example []string
		switch g.Outcome {
		case outcome.Failed:
			colour = red
			example = g.Example()
		case outcome.Inconclusive:
			colour = yellow
			example = g.Example()
		}
		summary := strings.TrimSpace(g.Title() + "  " + g.Summary())
		fmt.Fprintf(w, "%s  %s\n", colour(fmt.Sprintf("%d %s", g.Count, g.Outcome)), text.Escape(summary))
		for _, line := range example {
			fmt.Fprintln(w, "    "+text.Escape(line))
		}
	}
	writeOmitted(w, len(groups)-shownReplayGroups, "group")
}

// writeLatency writes a table of the routes that were replayed, busiest first.
func writeLatency(w io.Writer, all []replay.RouteStats) {
	var routes []replay.RouteStats
	for _, r := range all {
		if r.Replayed != (replay.Latency{}) {
			routes = append(routes, r)
		}
	}
	if len(routes) == 0 {
		return
	}
	sent := func(r replay.RouteStats) int64 { return r.Counts.Passed + r.Counts.Failed + r.Counts.Inconclusive }
	slices.SortStableFunc(routes, func(a, b replay.RouteStats) int { return cmp.Compare(sent(b), sent(a)) })
	table := newTable(w)
	fmt.Fprintln(table, "\nROUTE\tPASSED\tRECORDED p50 / p95\tREPLAYED p50 / p95")
	for _, r := range first(routes, shownReplayRoutes) {
		fmt.Fprintf(table, "%s\t%d of %d\t%.2f / %.2f ms\t%.2f / %.2f ms\n",
			text.Escape(r.Method+" "+r.Route), r.Counts.Passed, sent(r),
			r.Recorded.P50, r.Recorded.P95, r.Replayed.P50, r.Replayed.P95)
	}
	_ = table.Flush() // ignored, like the other writes to w
	writeOmitted(w, len(routes)-shownReplayRoutes, "route")
}

// writeReplayNotes writes a line for each fact that the verdict depends on, such as what was excused or not compared.
func writeReplayNotes(w io.Writer, r *replay.Report) {
	notef := func(format string, args ...any) { fmt.Fprintln(w, escapef(format, args...)) }
	for _, s := range first(r.Spreads(), shownReplayRoutes) {
		notef("Across routes: %s differs in %s of %s",
			s.Path, text.Count(s.Count, "response"), text.Count(s.Routes, "route"))
	}
	switch d := r.Dependencies; {
	case d.Live:
		notef("Dependencies: live, and not checked")
	case d.Recorded+d.Extra > 0:
		notef("Dependencies: %s recorded, %d answered, %d extra, %d missing, %d excused, %d not checked",
			text.Count(d.Recorded, "call"), d.Answered, d.Extra, d.Missing, d.Excused, d.Unchecked)
	}
	writeForwarded(w, r.Forwarded)
	for _, use := range r.Settings {
		notef("Setting: %s, %s", use, text.Count(use.Hits, "hit"))
	}
	excuses := r.Excuses()
	for _, e := range first(excuses, shownReplayRoutes) {
		notef("Excused: %s", e)
	}
	writeOmitted(w, len(excuses)-shownReplayRoutes, "excused path")
	for _, h := range first(r.Habits, shownReplayRoutes) {
		notef("Excused: %s", h)
	}
	writeOmitted(w, len(r.Habits)-shownReplayRoutes, "excused statement")
	if r.Baseline != nil {
		notef("Baseline: %s", r.DescribeBaseline())
	}
	for _, redacted := range first(r.NotCompared, shownReplayGroups) {
		noun := "response"
		if redacted.Direction == recording.Out {
			noun = "call"
		}
		notef("Not compared: what was redacted in %s, in %s", redacted.Path, text.Count(redacted.Count, noun))
	}
	writeDenials(w, r.Denied)
	if r.Stopped != "" {
		notef("Stopped early: %s", r.Stopped)
	}
}

func writeDenials(w io.Writer, denials []replay.Denial) {
	for _, d := range denials {
		noun := string(d.Class)
		if d.Class == replay.Unknown {
			noun = "unclassified request"
		}
		remedy := "no flag allows"
		if d.Flag != "" {
			remedy = d.Flag + " would allow"
		}
		fmt.Fprintf(w, "Denied: %s, which %s\n", text.Count(d.Count, noun), remedy)
	}
}
