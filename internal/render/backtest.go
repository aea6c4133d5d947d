package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/text"
)

// How many items each section of a backtest's text report lists.
const (
	shownChangedPaths = 30
	shownGroups       = 10 // divergences, causes, and transitions at one path
	shownVersions     = 3
	shownChangedRuns  = 5
	shownDifferences  = 5 // of one run
)

// Backtest writes the summary of a backtest.
func Backtest(w io.Writer, r *reprise.BacktestReport) error {
	out := bufio.NewWriter(w)
	name := r.RuleID
	if r.RuleVersion != "" {
		name += "@" + r.RuleVersion
	}
	fmt.Fprintln(out, bold(text.Escape(name)+": "+describeBacktestCounts(r.Counts)))
	section := func(title string, items int) {
		if items > 0 {
			fmt.Fprintf(out, "\n%s\n", bold(title))
		}
	}

	section("What changed", len(r.Paths)+len(r.Writes))
	writeList(out, "  ", r.Paths, shownChangedPaths, describePathChanges)
	writeList(out, "  ", r.Writes, len(r.Writes), describeWriteChanges)

	writeVersionChanges(out, r.Versions)

	section("The first difference between old and new", len(r.Divergences))
	writeList(out, "  ", r.Divergences, shownGroups, describeDivergenceCount)

	section("The runs that changed most", len(r.Largest))
	for _, run := range first(r.Largest, shownChangedRuns) {
		fmt.Fprintln(out, "  "+strings.TrimSpace(escapef("log line %d  %s", run.Line, text.Labels(run.Labels))))
		for _, d := range first(run.Differences, shownDifferences) {
			fmt.Fprintln(out, "    "+describeDifference(d))
		}
		if run.Parts > shownDifferences {
			fmt.Fprintf(out, "    and %d more\n", run.Parts-shownDifferences)
		}
	}

	section("Inconclusive", len(r.Causes))
	writeList(out, "  ", r.Causes, shownGroups, func(c backtest.Cause) string {
		return escapef("%s, first at log line %d: %s", text.Count(c.Runs, "run"), c.FirstLine, c.Reason)
	})

	if caveats := BacktestCaveats(r); caveats != nil {
		fmt.Fprintf(out, "\n%s\n", yellow(strings.Join(caveats, "\n")))
	}
	return out.Flush()
}

// writeVersionChanges writes how the draft differs from the recorded versions with most runs, other than in its source.
func writeVersionChanges(w io.Writer, versions []backtest.VersionCount) {
	differing := slices.DeleteFunc(slices.Clone(versions), func(v backtest.VersionCount) bool { return v.Changes == nil })
	for _, v := range first(differing, shownVersions) {
		fmt.Fprintf(w, "\n%s\n", bold("Inputs, tables and files, against "+text.Escape(v.Name(versions))))
		writeChanges(w, "  ", v.Changes)
	}
	if more := len(differing) - shownVersions; more > 0 {
		fmt.Fprintf(w, "  and against %s, which --json lists\n", text.Count(more, "more recorded version"))
	}
}

// BacktestCaveats returns a line for each thing that a backtest assumed or could not find out.
func BacktestCaveats(r *reprise.BacktestReport) (caveats []string) {
	if r.Unfinished > 0 {
		caveats = append(caveats, "not known: the new output of "+text.Count(r.Unfinished, "changed run")+
			", where the draft reached an effect with no recorded answer")
	}
	if r.Assumed > 0 {
		caveats = append(caveats, "assumed for "+text.Count(r.Assumed, "run")+
			": that no link or redirect led outside the draft's narrower scopes")
	}
	untraced := r.Counts.Changed
	for _, d := range r.Divergences {
		untraced -= d.Runs
	}
	if untraced > 0 {
		caveats = append(caveats, "not known: the first difference in "+text.Count(untraced, "changed run")+
			", too long to trace that far")
	}
	if r.MoreLeftOut {
		caveats = append(caveats, "the runs that could not be compared have numbers at more paths than "+
			"the summary covers, so a total may leave out more than it says")
	}
	if r.MorePaths {
		caveats = append(caveats, "more paths changed than the summary covers; backtest --csv lists all of them")
	}
	return caveats
}

func describeBacktestCounts(n backtest.Counts) string {
	return fmt.Sprintf("%d same, %d changed, %d inconclusive, %d skipped", n.Same, n.Changed, n.Inconclusive, n.Skipped)
}

func describePathChanges(p backtest.PathChanges) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", text.Escape(p.Path), text.Count(p.Runs, "run"))
	if d := p.Deltas; d != nil {
		fmt.Fprintf(&out, "    total %s, mean %s, least %s (log line %d), most %s (log line %d)\n",
			signed(d.Total), signed(d.Mean), signed(d.Min), d.MinLine, signed(d.Max), d.MaxLine)
		writeLeftOut(&out, d.LeftOut)
	}
	writeList(&out, "    ", p.Transitions, shownGroups, describeTransition)
	if p.Varied {
		fmt.Fprintln(&out, "    too many different values to list")
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func writeLeftOut(w io.Writer, all []backtest.LeftOut) {
	for _, l := range all {
		fmt.Fprintln(w, "    the total leaves out "+text.Escape(l.String()))
	}
}

func describeDivergenceCount(d backtest.DivergenceCount) string {
	quote := func(l backtest.SourceLine) string { return sourcePlace(l.File, l.Line) + ": " + text.Escape(l.Text) }
	s := fmt.Sprintf("%s, first at log line %d\n    %s %s\n    draft %s",
		text.Count(d.Runs, "run"), d.FirstLine, text.Escape(d.Version), quote(d.Old), quote(d.New))
	if d.At.Line != 0 {
		s += "\n    used at " + quote(d.At)
	}
	return s
}

func describeTransition(t backtest.Transition) string {
	return escapef("%v -> %v: %d", t.Old, t.New, t.Count)
}

func describeWriteChanges(w backtest.WriteChanges) string {
	return escapef("%s: %d %s", w.Path, w.Count, w.How)
}

func describeDifference(d backtest.Difference) string {
	switch {
	case d.Write != "" && d.Old != "" && d.New != "" && d.Old != d.New:
		return escapef("%s %s: %v -> %v", d.Path, d.Write, d.Old, d.New)
	case d.Write != "": // the two sides are equal, or one is absent
		return escapef("%s %s: %v", d.Path, d.Write, cmp.Or(d.Old, d.New))
	case d.Delta != "":
		return escapef("%s: %v -> %v (%s)", d.Path, d.Old, d.New, signed(d.Delta))
	}
	return escapef("%s: %v -> %v", d.Path, d.Old, d.New)
}

// signed puts a plus sign before a positive number.
func signed(delta backtest.Value) string {
	if delta == "0" || strings.HasPrefix(string(delta), "-") {
		return string(delta)
	}
	return "+" + string(delta)
}
