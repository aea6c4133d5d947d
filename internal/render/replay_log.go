package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/text"
)

const matchCaveat = "A match does not show that the rule is right for other inputs, " +
	"or that a service's answer was true."

// A LogReplay writes the verdicts of an audit log's replay as they arrive, so that a million of them take no memory.
type LogReplay struct {
	out    *bufio.Writer // keeps its first error for Flush
	json   *JSONReport
	counts map[reprise.Outcome]int
}

// NewLogReplay returns a LogReplay that adds to report, or writes text to w if report is nil.
func NewLogReplay(w io.Writer, report *JSONReport) *LogReplay {
	return &LogReplay{out: bufio.NewWriter(w), json: report, counts: map[reprise.Outcome]int{}}
}

// Add writes a verdict. The text report has only the first few of each outcome.
func (r *LogReplay) Add(v reprise.Verdict) error {
	if r.json != nil {
		return r.json.add(v)
	}
	const shownPerOutcome = 50
	r.counts[v.Outcome]++
	switch n := r.counts[v.Outcome]; {
	case n <= shownPerOutcome:
		fmt.Fprintln(r.out, Verdict(v))
	case n == shownPerOutcome+1:
		fmt.Fprintf(r.out, "more runs are %s; --json lists them all\n", v.Outcome)
	}
	return nil
}

// Flush writes the verdicts so far, for a replay that ends with an error.
func (r *LogReplay) Flush() error { return r.out.Flush() }

// Finish writes the summary.
func (r *LogReplay) Finish(summary reprise.ReplaySummary) error {
	if r.json != nil {
		return r.json.Summarize(map[string]any{
			"counts":    summary.Counts,
			"records":   summary.Log.Records,
			"not_shown": matchCaveat,
		})
	}
	fmt.Fprintln(r.out, bold(summary.Counts.String()))
	if summary.Counts.Passed > 0 {
		fmt.Fprintln(r.out, faint(matchCaveat))
	} else if len(r.counts) == 0 {
		fmt.Fprintln(r.out, "The log has no records, so nothing was checked.")
	}
	return r.out.Flush()
}

// Verdict returns one line about a run that did not pass.
func Verdict(v reprise.Verdict) string {
	colour := yellow
	if v.Outcome == reprise.Failed {
		colour = red
	}
	s := fmt.Sprintf("line %d: %s: %s", v.Line, colour(string(v.Outcome)), text.Escape(v.Reason))
	if len(v.Paths) > 0 {
		s += " at " + text.Escape(strings.Join(v.Paths, ", "))
	}
	return s
}
