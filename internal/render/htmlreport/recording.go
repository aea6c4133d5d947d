package htmlreport

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// RecordingReplay is the page of a recording's replay, or of its dry run. It holds values only if the report does.
type RecordingReplay struct {
	*replay.Report
	ShowsValues bool
}

type recordingPage struct {
	frontMatter
	Executed, ShowsValues bool
	Tally                 tally

	Gates            []string
	Plan             excerpt[replay.Group] // what a dry run would send
	Failed, Doubtful excerpt[groupCard]
	Untried          excerpt[replay.Group]
	Caveats          []string
	Redacted         excerpt[replay.Redaction]
	Latency          excerpt[latencyRow]
	Dependencies     replay.Dependencies
	Rules            excerpt[compare.RuleUse]
	Carried          excerpt[compare.Binding]
	Proposals        excerpt[replay.Proposal]
	Hints            excerpt[string]
}

type groupCard struct {
	replay.Group
	Differences excerpt[compare.Difference]
}

type latencyRow struct {
	replay.RouteStats
	Sent          int64
	Before, After layout.Meter
	Change        string
}

// Write implements [Page].
func (r RecordingReplay) Write(w io.Writer, c Command) error {
	n := outcome.Counts{Passed: r.Counts.Passed, Failed: r.Counts.Failed, Inconclusive: r.Counts.Inconclusive, Skipped: r.Counts.Skipped, Unsupported: r.Counts.Unsupported}
	c.Facts = slices.Concat(r.facts(), c.Facts)
	p := &recordingPage{
		frontMatter: frontMatter{c, "Replay of " + r.Recording.Name, "The recorded requests were sent again, and the responses were compared.", replayVerdict(c.Exit, n, "operation")},
		Executed:    r.Executed, ShowsValues: r.ShowsValues, Tally: replayTally(n), Gates: r.MissingGates, Caveats: r.caveats(),
		Redacted: first(30, r.NotCompared), Latency: first(30, latencyRows(r.Routes)), Dependencies: r.Dependencies,
		Rules: first(200, r.Rules), Carried: first(30, r.Bindings), Proposals: first(50, r.Proposals), Hints: first(10, r.Hints),
	}
	var plan, untried []replay.Group
	var failed, doubtful []groupCard
	var planned int64
	for _, g := range r.Groups {
		switch {
		case g.Reason == replay.ReasonWouldSend:
			plan, planned = append(plan, g), planned+g.Count
		case g.Outcome == outcome.Failed:
			failed = append(failed, cardOf(g))
		case g.Outcome == outcome.Inconclusive:
			doubtful = append(doubtful, cardOf(g))
		default:
			untried = append(untried, g)
		}
	}
	p.Plan, p.Failed, p.Doubtful, p.Untried = first(50, plan), first(40, failed), first(15, doubtful), first(30, untried)
	if !r.Executed {
		p.Title, p.Lead = "Plan for "+r.Recording.Name, "What a replay would send, and what it would leave out."
		p.Verdict = verdict{layout.Info, "Dry run", fmt.Sprintf("Nothing was sent, so nothing was checked. %s would be sent.", layout.Count(planned, "operation"))}
		if c.Exit == outcome.ExitRefused {
			p.Verdict, p.Trouble = verdict{layout.Bad, "Refused", "Nothing was sent, so nothing was checked."}, ""
		} else if c.Exit != outcome.ExitOK {
			p.Verdict.Tone, p.Verdict.Word = layout.Bad, "Not finished"
		}
	}
	return p.write(w, "recording.html", r.Recording.Name, p)
}

func (r RecordingReplay) facts() []Fact {
	rec := r.Recording
	facts := []Fact{
		{"Recording", fmt.Sprintf("%s (%s)", rec.Name, rec.ID)},
		{"Its hash", rec.SHA256},
		{"Its operations", fmt.Sprintf("%d inbound, %d outbound", rec.Inbound, rec.Outbound)},
	}
	targets := first(20, r.Targets)
	for _, m := range targets.Items {
		facts = append(facts, Fact{"Target", m.Recorded + " → " + m.Target})
	}
	if targets.More > 0 {
		facts = append(facts, Fact{"Target", fmt.Sprintf("and %d more", targets.More)})
	}
	if r.Executed {
		isolated := map[bool]string{true: "yes, in a network of its own", false: "no"}
		facts = append(facts, Fact{"Isolated", isolated[r.Isolated]}, Fact{"Took", layout.Duration(time.Duration(r.Seconds * float64(time.Second)))})
	}
	if at := r.Record; at != nil {
		facts = append(facts, Fact{"Verdict's record", fmt.Sprintf("line %d of %s", at.Line, at.Log)}, Fact{"That record's hash", at.SHA256})
	}
	return facts
}

func (r RecordingReplay) caveats() (caveats []string) {
	if r.Stopped != "" {
		caveats = append(caveats, "the replay stopped early: "+r.Stopped)
	}
	for _, d := range r.Denied {
		remedy := "no flag allows"
		if d.Flag != "" {
			remedy = d.Flag + " would allow"
		}
		caveats = append(caveats, fmt.Sprintf("denied: %s with the effect %q, which %s", layout.Count(int64(d.Count), "operation"), d.Effect, remedy))
	}
	warnings := first(30, r.Warnings)
	caveats = append(caveats, warnings.Items...)
	if warnings.More > 0 {
		caveats = append(caveats, "and "+layout.Count(int64(warnings.More), "more warning"))
	}
	return caveats
}

func cardOf(g replay.Group) groupCard {
	card := groupCard{Group: g}
	if g.First.Detail != nil {
		card.Differences = first(6, g.First.Differences)
	}
	return card
}

// latencyRows has the routes that answered, busiest first. Each row's bars have a scale of their own.
func latencyRows(routes []replay.RouteStats) (rows []latencyRow) {
	for _, r := range routes {
		if r.Replayed == (replay.Latency{}) {
			continue
		}
		row := latencyRow{RouteStats: r, Sent: r.Counts.Passed + r.Counts.Failed + r.Counts.Inconclusive}
		before, after := r.Recorded.P50, r.Replayed.P50
		if longest := max(before, after); longest > 0 {
			row.Before, row.After = layout.Meter{Tone: layout.Plain, Percent: 100 * before / longest}, layout.Meter{Tone: layout.Info, Percent: 100 * after / longest}
		}
		if before > 0 {
			row.Change = fmt.Sprintf("%.2f×", after/before)
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b latencyRow) int { return cmp.Compare(b.Sent, a.Sent) })
	return rows
}
