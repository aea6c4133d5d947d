package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/text"
)

func backtestCountsText(n backtest.Counts) string {
	return fmt.Sprintf("%d same, %d changed, %d inconclusive, %d skipped", n.Same, n.Changed, n.Inconclusive, n.Skipped)
}

func signed(delta backtest.Value) string {
	if delta == "0" || strings.HasPrefix(string(delta), "-") {
		return string(delta)
	}
	return "+" + string(delta)
}

func transitionText(t backtest.Transition) string {
	return text.Escape(fmt.Sprintf("%v -> %v: %d", t.Old, t.New, t.Count))
}

func writesText(w backtest.WriteChanges) string {
	return text.Escape(fmt.Sprintf("%s: %d %s", w.Path, w.Count, w.How))
}

func differenceText(d backtest.Difference) string {
	switch {
	case d.Write != "" && d.Old != "" && d.New != "" && d.Old != d.New:
		return fmt.Sprintf("%s %s: %v -> %v", d.Path, d.Write, d.Old, d.New)
	case d.Write != "":
		return fmt.Sprintf("%s %s: %v", d.Path, d.Write, max(d.Old, d.New))
	case d.Delta != "":
		return fmt.Sprintf("%s: %v -> %v (%s)", d.Path, d.Old, d.New, signed(d.Delta))
	}
	return fmt.Sprintf("%s: %v -> %v", d.Path, d.Old, d.New)
}

func backtestCaveats(r *reprise.BacktestReport) (caveats []string) {
	if r.Unfinished > 0 {
		caveats = append(caveats, fmt.Sprintf("not known: the new output of %s, where the draft came to an effect with no recorded answer", text.Count(r.Unfinished, "changed run")))
	}
	if r.Assumed > 0 {
		caveats = append(caveats, fmt.Sprintf("assumed for %s: that no link or redirect led outside the draft's narrower scopes", text.Count(r.Assumed, "run")))
	}
	untraced := r.Counts.Changed
	for _, p := range r.Divergences {
		untraced -= p.Runs
	}
	if untraced > 0 {
		caveats = append(caveats, fmt.Sprintf("not known: where old and new first part in %s, too long to trace that far", text.Count(untraced, "changed run")))
	}
	if r.MoreLeftOut {
		caveats = append(caveats, "the runs that could not be compared have numbers at more paths than are summed up, so a total may leave out more than it says")
	}
	if r.MorePaths {
		caveats = append(caveats, "more paths changed than are summed up; backtest --csv lists each run's")
	}
	return caveats
}

func printBacktest(to io.Writer, r *reprise.BacktestReport) error {
	w := bufio.NewWriter(to)
	name := r.RuleID
	if r.RuleVersion != "" {
		name += "@" + r.RuleVersion
	}
	fmt.Fprintln(w, heading(text.Escape(name)+": "+backtestCountsText(r.Counts)))
	section := func(title string, items int) {
		if items > 0 {
			fmt.Fprintf(w, "\n%s\n", heading(title))
		}
	}
	section("What changed", len(r.Paths)+len(r.Writes))
	printSome(w, "  ", r.Paths, 30, pathChangesText)
	printSome(w, "  ", r.Writes, len(r.Writes), writesText)

	section("Where old and new first part", len(r.Divergences))
	printSome(w, "  ", r.Divergences, 10, func(p backtest.DivergenceCount) string {
		return fmt.Sprintf("%s, first at log line %d\n    %s %s: %s\n    draft %s: %s", text.Count(p.Runs, "run"), p.FirstLine,
			text.Escape(p.Version), placeText(p.Old.File, p.Old.Line), text.Escape(p.Old.Text), placeText(p.New.File, p.New.Line), text.Escape(p.New.Text))
	})

	section("The runs that changed most", len(r.Largest))
	for _, run := range r.Largest[:min(len(r.Largest), 5)] {
		fmt.Fprintln(w, "  "+strings.TrimSpace(fmt.Sprintf("log line %d  %s", run.Line, text.Escape(text.Labels(run.Labels)))))
		const most = 5
		printSome(w, "    ", run.Differences[:min(len(run.Differences), most)], most, func(d backtest.Difference) string { return text.Escape(differenceText(d)) })
		if run.Parts > most {
			fmt.Fprintf(w, "    and %d more\n", run.Parts-most)
		}
	}

	section("Inconclusive", len(r.Causes))
	printSome(w, "  ", r.Causes, 10, func(c backtest.Cause) string {
		return fmt.Sprintf("%s, first at log line %d: %s", text.Count(c.Runs, "run"), c.FirstLine, text.Escape(c.Reason))
	})
	if caveats := backtestCaveats(r); caveats != nil {
		fmt.Fprintf(w, "\n%s\n", doubt(strings.Join(caveats, "\n")))
	}
	return w.Flush()
}

func printLeftOut(w io.Writer, all []backtest.LeftOut) {
	for _, l := range all {
		fmt.Fprintln(w, "    "+text.Escape("the total leaves out "+l.String()))
	}
}

func pathChangesText(p backtest.PathChanges) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", text.Escape(p.Path), text.Count(p.Runs, "run"))
	if d := p.Deltas; d != nil {
		fmt.Fprintf(&out, "    total %s, mean %s, least %s (log line %d), most %s (log line %d)\n",
			signed(d.Total), signed(d.Mean), signed(d.Min), d.MinLine, signed(d.Max), d.MaxLine)
		printLeftOut(&out, d.LeftOut)
	}
	printSome(&out, "    ", p.Transitions, 10, transitionText)
	if p.Varied {
		fmt.Fprintln(&out, "    too many different values to be categories")
	}
	return strings.TrimSuffix(out.String(), "\n")
}
