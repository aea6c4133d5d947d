package htmlreport

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
)

// Backtest is the page of a backtest. Like the terminal's report, it holds recorded values.
type Backtest struct {
	*reprise.BacktestReport
	Caveats []string // what is not known, or is assumed
}

type backtestPage struct {
	frontMatter
	Tally       tally
	Counts      backtest.Counts
	Caveats     []string
	Paths       some[pathCard]
	Writes      []backtest.WriteChanges
	Divergences some[backtest.DivergenceCount]
	Largest     []changedRun
	Labelled    bool // one of those has labels
	Causes      some[backtest.Cause]
	Versions    some[backtest.VersionCount]
}

type pathCard struct {
	backtest.PathChanges
	Tried     int64
	Shown     some[backtest.Transition]
	Histogram *layout.Chart
}

type changedRun struct {
	reprise.BacktestRun
	More int
}

// Write implements [Page].
func (b Backtest) Write(w io.Writer, c Command) error {
	n, name := b.Counts, strings.TrimSuffix(b.RuleID+"@"+b.RuleVersion, "@")
	c.Facts = slices.Concat(c.Facts, []Fact{{"Draft's artifact", b.Artifact.String()}}, rangeFacts(b.From, b.To, b.Head))
	p := &backtestPage{
		frontMatter: frontMatter{c, "Backtest of " + name, "What the draft would have done to the rule's recorded runs. Nothing was live, and nothing was written.", backtestVerdict(c.Exit, n)},
		Tally: tallyOf(share("Same", layout.Good, n.Same), share("Changed", layout.Info, n.Changed),
			share("Inconclusive", layout.Doubt, n.Inconclusive), share("Skipped", layout.Plain, n.Skipped)),
		Counts: n, Caveats: b.Caveats, Writes: b.Writes, Divergences: first(10, b.Divergences), Causes: first(20, b.Causes), Versions: first(20, b.Versions),
	}
	paths := first(20, b.Paths)
	for _, path := range paths.Items {
		p.Paths.Items = append(p.Paths.Items, pathCard{path, n.Same + n.Changed, first(12, path.Transitions), histogram(path)})
	}
	p.Paths.More = paths.More
	for _, run := range b.Largest {
		p.Labelled = p.Labelled || len(run.Labels) > 0
		run.Differences = first(5, run.Differences).Items
		p.Largest = append(p.Largest, changedRun{run, run.Parts - len(run.Differences)})
	}
	return p.write(w, "backtest.html", name, p)
}

func backtestVerdict(exit outcome.ExitCode, n backtest.Counts) verdict {
	judged := layout.Count(n.Same+n.Changed, "run")
	text := fmt.Sprintf("The draft changes %s of the %s judged.", layout.Percent(n.Changed, n.Same+n.Changed), judged)
	switch {
	case n.Same+n.Changed == 0:
		text = "No run was judged, so nothing was checked."
	case n.Changed == 0:
		text = fmt.Sprintf("The draft gives the same output and makes the same writes in the %s judged.", judged)
	}
	if n.Inconclusive > 0 {
		text += fmt.Sprintf(" %s could not be judged.", layout.Count(n.Inconclusive, "run"))
	}
	changed := layout.Count(n.Changed, "run") + " would change"
	switch {
	case exit == outcome.ExitRuleFailed:
		return verdict{layout.Bad, "Failed: " + changed, text}
	case exit == outcome.ExitInconclusive:
		return verdict{layout.Doubt, "Inconclusive", text}
	case exit != outcome.ExitOK:
		return verdict{layout.Bad, "Not finished", text}
	case n.Changed > 0:
		return verdict{layout.Info, changed, text}
	}
	return verdict{layout.Good, "No change", text}
}

// histogram returns nil unless there are different deltas to tell apart.
func histogram(path backtest.PathChanges) *layout.Chart {
	if path.Deltas == nil || len(path.Deltas.Histogram) < 2 {
		return nil
	}
	const mostBars, roomForRanges = 24, 10
	buckets := path.Deltas.Histogram
	isDecrease := func(b backtest.Bucket) bool { return strings.HasPrefix(string(b.From), "-") }
	zero := len(slices.DeleteFunc(slices.Clone(buckets), func(b backtest.Bucket) bool { return !isDecrease(b) }))
	var bins []layout.Bin
	for series, side := range [][]backtest.Bucket{buckets[:zero], buckets[zero:]} {
		for run := range slices.Chunk(side, (len(buckets)+mostBars-1)/mostBars) {
			from, to := run[0].From, run[len(run)-1].To
			bin := layout.Bin{Title: bound(from) + " to " + bound(to), Series: series}
			bin.Label = bin.Title
			if len(buckets) > roomForRanges {
				bin.Label = bound([]backtest.Value{to, from}[series])
			}
			for _, b := range run {
				bin.Count += b.Count
			}
			bins = append(bins, bin)
		}
	}
	chart := layout.Histogram("Size of the change", []layout.Series{{Name: "Decreases", Tone: layout.Hue(1)}, {Name: "Increases", Tone: layout.Hue(0)}}, bins)
	if len(buckets) <= roomForRanges {
		for i := range chart.Bars {
			chart.Bars[i].Labelled, chart.Bars[i].Minor = true, len(bins) > 3 && i%3 != 1
		}
	}
	return chart
}
