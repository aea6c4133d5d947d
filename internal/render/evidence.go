package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// CaseFailures writes why each failed case failed.
func CaseFailures(w io.Writer, failures []release.Failure) {
	const shown = 20
	for _, f := range failures {
		fmt.Fprintln(w, escapef(`case "%s" failed: %s`, f.Case, f.Reason))
		writeList(w, "  ", f.Differences, shown, func(d release.Difference) string {
			return escapef("%s: expected %s, got %s", d.Path, cmp.Or(d.Expected, "nothing"), cmp.Or(d.Got, "nothing"))
		})
	}
}

// Evidence writes a summary of evidence. If program is not nil, it also quotes the lines that no case covered.
func Evidence(w io.Writer, e *release.Evidence, program *rule.Program) {
	const shown = 20
	c := &e.Coverage
	fmt.Fprintf(w, "%s: %d of %s passed, covering %d of %d lines and %d of %d branches\n",
		text.Escape(e.Rule.String()), e.Totals.Passed, text.Count(e.Totals.Total, "case"),
		c.Lines.Covered, c.Lines.Total, c.Branches.Covered, c.Branches.Total)
	writeList(w, "  ", c.NeverRun, shown, func(p release.Place) string {
		return "never run: " + quotePlace(program, p)
	})
	writeList(w, "  ", c.NeverTaken, shown, func(b release.Branch) string {
		return fmt.Sprintf("never %t: %s", b.Result, quotePlace(program, b.Place))
	})
	for _, t := range c.Tables {
		writeTableCoverage(w, &t, program)
	}
	if e.Backtest != nil {
		writeBacktestSummary(w, e.Backtest, program)
	}
	fmt.Fprintf(w, "artifact %v\nevidence %v\n", e.Artifact, e.Hash)
}

func writeTableCoverage(w io.Writer, t *release.TableCoverage, program *rule.Program) {
	const shown = 5
	rows := text.Count(t.Rows.Total, "row")
	fmt.Fprintln(w, escapef("  table %s (%s): %d of %s hit", t.Name, t.File, t.Rows.Covered, rows))
	lines := first(t.NeverHit, shown)
	for _, line := range lines {
		fmt.Fprintln(w, "    never hit: "+quoteRow(program, t.Name, line))
	}
	if more := t.Rows.Total - t.Rows.Covered - len(lines); more > 0 {
		fmt.Fprintf(w, "    and %d more\n", more)
	}
}

// quoteRow names a line of a table's sheet, and adds its cells if program has them.
func quoteRow(program *rule.Program, table string, line int) string {
	return strings.TrimSuffix(escapef("line %d: %s", line, changes.DescribeLine(program, table, line)), ": ")
}

// quotePlace names a place, and adds the start of its line if program has it.
func quotePlace(program *rule.Program, p release.Place) string {
	place := sourcePlace(p.File, p.Line)
	if program == nil {
		return place
	}
	for i, source := range program.Sources() {
		isFile := p.File == "" // the main file is first
		if i > 0 {
			isFile = p.File != "" && strings.HasSuffix(source.Name, p.File)
		}
		lines := strings.Split(source.Text, "\n")
		if isFile && p.Line >= 1 && p.Line <= len(lines) {
			const maxBytes = 100
			return place + ": " + text.Escape(text.Shorten(strings.TrimSpace(lines[p.Line-1]), maxBytes))
		}
	}
	return place
}

func writeBacktestSummary(w io.Writer, s *release.BacktestSummary, program *rule.Program) {
	log := "a log of " + text.Count(s.Records, "record")
	if s.Filtered {
		log += ", filtered"
	}
	fmt.Fprintf(w, "backtest on %s: %s\n", log, describeBacktestCounts(s.Counts))
	for _, p := range s.Paths {
		fmt.Fprintf(w, "  %s: %s\n", text.Escape(p.Path), text.Count(p.Runs, "run"))
		if p.Total != "" {
			fmt.Fprintln(w, escapef("    total %s, mean %s, least %s, most %s",
				signed(p.Total), signed(p.Mean), signed(p.Min), signed(p.Max)))
			writeLeftOut(w, p.LeftOut)
		}
		writeList(w, "    ", p.Transitions, len(p.Transitions), describeTransition)
		if p.Withheld > 0 {
			fmt.Fprintf(w, "    %s between values that the registry does not keep\n", text.Count(p.Withheld, "change"))
		}
	}
	writeList(w, "  ", s.Writes, len(s.Writes), describeWriteChanges)
	for _, v := range s.Versions {
		fmt.Fprintln(w, "  "+text.Escape(v.String()))
		for _, t := range v.Tables {
			fmt.Fprintln(w, "    "+text.Escape(t.String()))
			for _, row := range t.MostUsed {
				fmt.Fprintln(w, escapef("      %s (%v)", row.Describe(program, t.Name), row.Use))
			}
			if more := t.Used - len(t.MostUsed); more > 0 {
				fmt.Fprintf(w, "      and %d more\n", more)
			}
		}
	}
	caveats := BacktestCaveats(&reprise.BacktestReport{
		Unfinished:  s.Unfinished,
		Assumed:     s.Assumed,
		MorePaths:   s.MorePaths,
		MoreLeftOut: s.MoreLeftOut,
	})
	for _, caveat := range caveats {
		fmt.Fprintln(w, "  "+caveat)
	}
}

// An EvidenceCheckReport is the JSON of "reprise evidence --verify".
type EvidenceCheckReport struct {
	OK       bool              `json:"ok"`
	Error    string            `json:"error,omitzero"`
	Repeated bool              `json:"repeated"` // the cases were run again
	Evidence *release.Evidence `json:"evidence,omitzero"`
}

// EvidenceCheck writes the report of evidence that verified. program is nil if the cases were not run again.
func EvidenceCheck(w io.Writer, e *release.Evidence, program *rule.Program) {
	fmt.Fprintln(w, green("ok:"), "the evidence is intact")
	Evidence(w, e, program)
	if program == nil {
		writeNote(w, "not checked: that the cases were run, since anyone can make a hash; "+
			"name the rule to run them again")
	} else {
		fmt.Fprintln(w, "the rule compiles to that artifact, and its cases give the same results again")
	}
	if e.Backtest != nil {
		writeNote(w, "not checked: the backtest, which needs its log; run reprise backtest")
	}
}
