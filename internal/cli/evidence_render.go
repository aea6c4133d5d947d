package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// printSome prints the first few of some lines, and says how many more there are.
func printSome[T any](w io.Writer, indent string, items []T, most int, line func(T) string) {
	for _, item := range items[:min(len(items), most)] {
		fmt.Fprintln(w, indent+line(item))
	}
	if len(items) > most {
		fmt.Fprintf(w, "%sand %d more\n", indent, len(items)-most)
	}
}

func printFailures(w io.Writer, failures []release.Failure) {
	for _, f := range failures {
		fmt.Fprintf(w, "case \"%s\" failed: %s\n", text.Escape(f.Case), text.Escape(f.Reason))
		printSome(w, "  ", f.Differences, 20, func(d release.Difference) string {
			return text.Escape(fmt.Sprintf("%s: expected %s, got %s", d.Path, cmp.Or(d.Expected, "nothing"), cmp.Or(d.Got, "nothing")))
		})
	}
}

func placeText(file string, line int) string {
	if file == "" {
		return fmt.Sprintf("line %d", line)
	}
	return fmt.Sprintf("%s line %d", text.Escape(file), line)
}

// printEvidence quotes the lines that no case ran if program, which may be nil, is there.
func printEvidence(w io.Writer, e *release.Evidence, program *rule.Program) {
	place := func(p release.Place) string {
		s := placeText(p.File, p.Line)
		if program == nil {
			return s
		}
		for i, source := range program.Sources() {
			if lines := strings.Split(source.Text, "\n"); (i == 0 && p.File == "" || i > 0 && p.File != "" && strings.HasSuffix(source.Name, p.File)) && p.Line >= 1 && p.Line <= len(lines) {
				return fmt.Sprintf("%s: %.100s", s, text.Escape(strings.TrimSpace(lines[p.Line-1])))
			}
		}
		return s
	}
	c := &e.Coverage
	fmt.Fprintf(w, "%s: %d of %s passed, covering %d of %d lines and %d of %d branches\n", text.Escape(e.Rule.String()),
		e.Totals.Passed, text.Count(e.Totals.Total, "case"), c.Lines.Covered, c.Lines.Total, c.Branches.Covered, c.Branches.Total)
	const most = 20
	printSome(w, "  ", c.NeverRun, most, func(p release.Place) string { return "never run: " + place(p) })
	printSome(w, "  ", c.NeverTaken, most, func(b release.Branch) string { return fmt.Sprintf("never %t: %s", b.Result, place(b.Place)) })
	if e.Backtest != nil {
		printBacktestSummary(w, e.Backtest)
	}
	fmt.Fprintf(w, "artifact %v\nevidence %v\n", e.Artifact, e.Hash)
}

func printBacktestSummary(w io.Writer, s *release.BacktestSummary) {
	over := "a log of " + text.Count(s.Records, "record")
	if s.Filtered {
		over += ", filtered"
	}
	fmt.Fprintf(w, "backtest on %s: %s\n", over, backtestCountsText(s.Counts))
	for _, p := range s.Paths {
		fmt.Fprintf(w, "  %s: %s\n", text.Escape(p.Path), text.Count(p.Runs, "run"))
		if p.Total != "" {
			fmt.Fprintln(w, text.Escape(fmt.Sprintf("    total %s, mean %s, least %s, most %s", signed(p.Total), signed(p.Mean), signed(p.Min), signed(p.Max))))
			printLeftOut(w, p.LeftOut)
		}
		printSome(w, "    ", p.Transitions, len(p.Transitions), transitionText)
		if p.Withheld > 0 {
			fmt.Fprintf(w, "    %s between values that the registry does not keep\n", text.Count(p.Withheld, "change"))
		}
	}
	printSome(w, "  ", s.Writes, len(s.Writes), writesText)
	for _, caveat := range backtestCaveats(&reprise.BacktestReport{Unfinished: s.Unfinished, Assumed: s.Assumed, MorePaths: s.MorePaths, MoreLeftOut: s.MoreLeftOut}) {
		fmt.Fprintln(w, "  "+caveat)
	}
}
