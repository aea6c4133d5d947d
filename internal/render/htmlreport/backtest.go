package htmlreport

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
)

// Backtest is the page of a backtest. Like the terminal's report, it includes recorded values.
type Backtest struct {
	*reprise.BacktestReport
	Caveats []string // what the backtest could not determine, or had to assume
}

type backtestPage struct {
	frontMatter
	Tally       tally
	Counts      backtest.Counts
	Caveats     []string
	Paths       excerpt[pathCard]
	Writes      []backtest.WriteChanges
	Edits       excerpt[versionEdits]
	Divergences excerpt[backtest.DivergenceCount]
	Largest     []changedRun
	Labelled    bool // at least one of Largest has labels
	Causes      excerpt[backtest.Cause]
	Versions    excerpt[backtest.VersionCount]
}

// versionEdits is how the draft differs from one recorded version, other than in its source.
type versionEdits struct {
	backtest.VersionCount
	Name    string
	Outline excerpt[changes.Section]
}

func editsOf(versions []backtest.VersionCount) excerpt[versionEdits] {
	var all []versionEdits
	for _, v := range versions {
		if v.Changes != nil {
			all = append(all, versionEdits{v, v.Name(versions), first(20, v.Changes.Outline(50))})
		}
	}
	return first(5, all)
}

type pathCard struct {
	backtest.PathChanges
	Tried     int64 // runs that were compared, whether or not they changed
	Shown     excerpt[backtest.Transition]
	Histogram *layout.Chart
}

type changedRun struct {
	reprise.BacktestRun
	More int // differences that are not shown
}

// Write implements [Page].
func (b Backtest) Write(w io.Writer, c Command) error {
	n := b.Counts
	name := strings.TrimSuffix(b.RuleID+"@"+b.RuleVersion, "@")
	c.Facts = slices.Concat(c.Facts, []Fact{{"Draft's artifact", b.Artifact.String()}}, rangeFacts(b.From, b.To, b.Head))
	p := &backtestPage{
		frontMatter: frontMatter{
			Command: c,
			Title:   "Backtest of " + name,
			Lead: "How the draft would have changed the rule's recorded runs. " +
				"No live calls were made, and nothing was written.",
			Verdict: backtestVerdict(c.Exit, n),
		},
		Tally: tallyOf(
			share("Same", layout.Good, n.Same),
			share("Changed", layout.Info, n.Changed),
			share("Inconclusive", layout.Doubt, n.Inconclusive),
			share("Skipped", layout.Plain, n.Skipped),
		),
		Counts:      n,
		Caveats:     b.Caveats,
		Writes:      b.Writes,
		Edits:       editsOf(b.Versions),
		Divergences: first(10, b.Divergences),
		Causes:      first(20, b.Causes),
		Versions:    first(20, b.Versions),
	}
	paths := first(20, b.Paths)
	for _, path := range paths.Items {
		p.Paths.Items = append(p.Paths.Items, pathCard{
			PathChanges: path,
			Tried:       n.Same + n.Changed,
			Shown:       first(12, path.Transitions),
			Histogram:   histogram(path),
		})
	}
	p.Paths.More = paths.More
	for _, run := range b.Largest {
		p.Labelled = p.Labelled || len(run.Labels) > 0
		run.Differences = first(5, run.Differences).Items
		p.Largest = append(p.Largest, changedRun{run, run.Parts - len(run.Differences)})
	}
	return p.write(w, "backtest.html", name, p)
}

// backtestVerdict describes a backtest's exit code. It does not decide whether the backtest passed.
func backtestVerdict(exit outcome.ExitCode, n backtest.Counts) verdict {
	compared := layout.Count(n.Same+n.Changed, "run")
	text := fmt.Sprintf("The draft changes %s of the %s compared.", layout.Percent(n.Changed, n.Same+n.Changed), compared)
	switch {
	case n.Same+n.Changed == 0:
		text = "No run could be compared, so nothing was checked."
	case n.Changed == 0:
		text = fmt.Sprintf("The draft gives the same output and makes the same writes in the %s compared.", compared)
	}
	if n.Inconclusive > 0 {
		text += fmt.Sprintf(" %s could not be compared.", layout.Count(n.Inconclusive, "run"))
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

// histogram charts the sizes of a path's changes. It returns nil if they all fall in one bucket.
func histogram(path backtest.PathChanges) *layout.Chart {
	if path.Deltas == nil || len(path.Deltas.Histogram) < 2 {
		return nil
	}
	const maxBars = 24
	const maxRangeLabels = 10 // with more bars than this, a label has room for only one number
	const decreases, increases = 0, 1
	series := []layout.Series{
		decreases: {Name: "Decreases", Tone: layout.Hue(1)},
		increases: {Name: "Increases", Tone: layout.Hue(0)},
	}
	buckets := path.Deltas.Histogram
	var sides [2][]backtest.Bucket
	for _, b := range buckets {
		side := increases
		if strings.HasPrefix(string(b.From), "-") {
			side = decreases
		}
		sides[side] = append(sides[side], b)
	}

	// Merge neighbouring buckets to fit the chart, but never across zero.
	bucketsPerBar := (len(buckets) + maxBars - 1) / maxBars
	var bins []layout.Bin
	for side := range sides {
		for merged := range slices.Chunk(sides[side], bucketsPerBar) {
			from, to := bound(merged[0].From), bound(merged[len(merged)-1].To)
			bin := layout.Bin{Title: from + " to " + to, Series: side}
			switch {
			case len(buckets) <= maxRangeLabels:
				bin.Label = bin.Title
			case side == decreases:
				bin.Label = to
			default:
				bin.Label = from
			}
			for _, b := range merged {
				bin.Count += b.Count
			}
			bins = append(bins, bin)
		}
	}
	chart := layout.Histogram("Size of the change", series, bins)
	if len(buckets) <= maxRangeLabels {
		for i := range chart.Bars {
			chart.Bars[i].Labelled = true
			chart.Bars[i].Minor = len(bins) > 3 && i%3 != 1
		}
	}
	return chart
}
