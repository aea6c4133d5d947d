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
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// RecordingReplay is the page of a recording's replay, or of its dry run. It shows values only if
// the report includes them.
type RecordingReplay struct {
	*replay.Report
	ShowsValues bool
}

type recordingPage struct {
	frontMatter
	Executed, ShowsValues bool
	Tally                 tally

	Gates                []string
	Plan                 excerpt[replay.Group] // what a dry run would send
	Failed, Inconclusive excerpt[groupCard]
	Untried              excerpt[replay.Group]
	Caveats              []string
	Redacted             excerpt[replay.Redaction]
	Latency              excerpt[latencyRow]
	Dependencies         replay.Dependencies
	ChangedReads         excerpt[observe.Listed]
	Settings             excerpt[compare.Usage]
	Excused              excerpt[replay.Excuse]
	Proposals            excerpt[replay.Proposal]
	Hints                excerpt[string]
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
	c.Facts = slices.Concat(r.facts(), c.Facts)
	p := &recordingPage{
		frontMatter: frontMatter{
			Command: c,
			Title:   "Replay of " + r.Recording.Name,
			Lead:    "The recorded requests were sent again, and the responses were compared.",
			Verdict: replayVerdict(c.Exit, r.Counts, "operation"),
		},
		Executed:     r.Executed,
		ShowsValues:  r.ShowsValues,
		Tally:        replayTally(r.Counts),
		Gates:        r.MissingGates,
		Caveats:      r.caveats(),
		Redacted:     first(30, r.NotCompared),
		Latency:      first(30, latencyRows(r.Routes)),
		Dependencies: r.Dependencies,
		Settings:     first(200, r.Settings),
		Excused:      first(100, r.Excuses()),
		Proposals:    first(50, r.Proposals),
		Hints:        first(10, r.Hints),
	}
	p.ChangedReads = first(100, r.Forwarded.Reads())
	planned := p.addGroups(r.Groups)
	if !r.Executed {
		p.describeDryRun(r.Recording.Name, planned)
	}
	return p.write(w, "recording.html", r.Recording.Name, p)
}

// addGroups puts each group in its section of the page. It returns how many operations a dry run would send.
func (p *recordingPage) addGroups(groups []replay.Group) (planned int64) {
	var plan, untried []replay.Group
	var failed, inconclusive []groupCard
	for _, g := range groups {
		switch {
		case g.Reason == replay.ReasonWouldSend:
			plan = append(plan, g)
			planned += g.Count
		case g.Outcome == outcome.Failed:
			failed = append(failed, cardOf(g))
		case g.Outcome == outcome.Inconclusive:
			inconclusive = append(inconclusive, cardOf(g))
		default:
			untried = append(untried, g)
		}
	}
	p.Plan = first(50, plan)
	p.Failed = first(40, failed)
	p.Inconclusive = first(15, inconclusive)
	p.Untried = first(30, untried)
	return planned
}

// describeDryRun replaces the heading and the verdict, since a dry run checks nothing and must not read as a pass.
func (p *recordingPage) describeDryRun(name string, planned int64) {
	p.Title = "Plan for " + name
	p.Lead = "What a replay would send, and what it would leave out."
	const nothingSent = "Nothing was sent, so nothing was checked."
	summary := fmt.Sprintf("%s %s would be sent.", nothingSent, layout.Count(planned, "operation"))
	switch p.Exit {
	case outcome.ExitOK:
		p.Verdict = verdict{layout.Info, "Dry run", summary}
	case outcome.ExitRefused:
		p.Verdict = verdict{layout.Bad, "Refused", nothingSent}
		p.Trouble = "" // the page lists the missing gates instead
	default:
		p.Verdict = verdict{layout.Bad, "Not finished", summary}
	}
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
		isolated := "no"
		if r.Isolated {
			isolated = "yes, in a network of its own"
		}
		took := time.Duration(r.Seconds * float64(time.Second))
		facts = append(facts, Fact{"Isolated", isolated}, Fact{"Took", layout.Duration(took)})
	}
	if r.Clock != "" {
		facts = append(facts, Fact{"Clock", string(r.Clock)})
	}
	if r.Baseline != nil {
		facts = append(facts, Fact{"Baseline", r.DescribeBaseline()}, Fact{"The baseline's hash", r.Baseline.SHA256})
	}
	if at := r.Record; at != nil {
		facts = append(facts,
			Fact{"Verdict's record", fmt.Sprintf("line %d of %s", at.Line, at.Log)},
			Fact{"That record's hash", at.SHA256},
		)
	}
	return facts
}

func (r RecordingReplay) caveats() (caveats []string) {
	if r.Calibration {
		caveats = append(caveats,
			"this is a calibration: it takes the build to be the recorded one, and excuses what varied")
	}
	if r.Stopped != "" {
		caveats = append(caveats, "the replay stopped early: "+r.Stopped)
	}
	for _, d := range r.Denied {
		remedy := "no flag allows"
		if d.Flag != "" {
			remedy = d.Flag + " would allow"
		}
		operations := layout.Count(int64(d.Count), "operation")
		caveats = append(caveats, fmt.Sprintf("denied: %s of the class %q, which %s", operations, d.Class, remedy))
	}
	unchecked := first(30, r.Forwarded.Unchecked())
	for _, line := range unchecked.Items {
		caveats = append(caveats, "not compared: "+line)
	}
	if unchecked.More > 0 {
		caveats = append(caveats, "and "+layout.Count(int64(unchecked.More), "more write"))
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

// latencyRows returns a row for each route that responded, busiest first. Each row's bars have their own scale.
func latencyRows(routes []replay.RouteStats) (rows []latencyRow) {
	for _, r := range routes {
		if r.Replayed == (replay.Latency{}) {
			continue
		}
		row := latencyRow{RouteStats: r, Sent: r.Counts.Passed + r.Counts.Failed + r.Counts.Inconclusive}
		before, after := r.Recorded.P50, r.Replayed.P50
		if longest := max(before, after); longest > 0 {
			row.Before = layout.Meter{Tone: layout.Plain, Percent: 100 * before / longest}
			row.After = layout.Meter{Tone: layout.Info, Percent: 100 * after / longest}
		}
		if before > 0 {
			row.Change = fmt.Sprintf("%.2f×", after/before)
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b latencyRow) int { return cmp.Compare(b.Sent, a.Sent) })
	return rows
}
