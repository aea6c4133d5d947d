package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/tape"
)

type diffCommand struct {
	*app
	opts      diff.Options
	journal   string
	all, json bool
}

func newDiffCommand(a *app) *cobra.Command {
	c := &diffCommand{app: a}
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show where two tapes or two runs first part",
		Long: `A and B are tape files, in full or audit form, or runs, written LOG:LINE. Effects
are aligned by number. Of two runs, the inputs and outputs are compared too.

HTTP calls are compared by meaning: the spelling of JSON, content codings, chunk
sizes and the headers Date and Content-Length do not count.

Exits 0 if A and B are the same, 1 if they differ, and 8 if a body or a journal
that was not kept leaves that in doubt.`,
		Example: `  reprise diff before.tape.jsonl after.tape.jsonl
  reprise diff audit.jsonl:3 audit.jsonl:7 --all
  reprise diff a.tape.jsonl b.tape.jsonl --ignore result.header.x-request-id`,
		Args: arguments("the first tape or run", "the second tape or run"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.all, "all", false, "show every divergence and every path, not only the first")
	flags.StringArrayVar(&c.opts.Ignore, "ignore", nil, "let the value at this `path` differ (repeatable)")
	flags.BoolVar(&c.opts.IgnoreHost, "ignore-host", false, "compare URLs without their scheme, host and port")
	flags.BoolVar(&c.opts.Exact, "exact", false, "compare HTTP calls as they are stored")
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.BoolVar(&c.json, "json", false, "print every divergence in one JSON object")
	cmd.MarkFlagsMutuallyExclusive("exact", "ignore-host")
	return cmd
}

func (c *diffCommand) run(ctx context.Context, first, second string) error {
	a, err := c.open(ctx, first)
	if err != nil {
		return err
	}
	b, err := c.open(ctx, second)
	if err != nil {
		return err
	}
	report, err := diff.Compare(a, b, c.opts)
	if err != nil {
		return usageError{err}
	}
	for i, hits := range report.Hits {
		c.notef("--ignore %s hid %s", c.opts.Ignore[i], text.Count(hits, "difference"))
	}
	if (a.Run == nil) != (b.Run == nil) {
		c.notef("only effects are compared, since a tape file has no input or output")
	}
	if c.json {
		err = c.printJSON(diffJSONOf(report))
	} else {
		c.print(a, b, report)
	}
	switch {
	case err != nil:
		return err
	case report.Verdict() == outcome.Failed: // diff exits 1 for a difference, as diff(1) does
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	case report.Verdict() == outcome.Inconclusive:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%s had a body that was not kept and could not be compared; the first is effect %d",
			text.Count(len(report.Unchecked), "effect"), report.Unchecked[0]))
	}
	return nil
}

// open reads a tape file, or the run that ref names as LOG:LINE.
func (c *diffCommand) open(ctx context.Context, ref string) (x diff.Execution, err error) {
	location, line, isRun := diff.CutLine(ref)
	switch {
	case !isRun && (scheme(ref) != "" || diff.IsLog(ref)):
		return x, usagef("an audit log needs the number of a run after it, as in audit.jsonl:3")
	case !isRun:
		x.Tape, err = diff.LoadTape(ref)
		return x, err
	case diff.IsTape(location):
		return x, usagef("%s is a tape, so it takes no line number", location)
	case line < 1:
		return x, usagef("a log's lines count from 1")
	}
	err = c.withRun(ctx, location, c.journal, line, func(r *archivedRun) error {
		journal, err := r.journal(ctx)
		if err == nil {
			x, err = diff.OfRun(r.record, journal)
		}
		return err
	})
	if e, ok := errors.AsType[*outcome.Error](err); ok && e.Code == outcome.ExitInconclusive {
		why := strings.TrimPrefix(e.Error(), fmt.Sprintf("line %d: ", line))
		err = outcome.Exit(e.Code, fmt.Errorf("line %d cannot be compared: %s", line, why))
	}
	return x, err
}

// diffPathsShown is how many paths of a divergence are shown without --all.
const diffPathsShown = 10

func (c *diffCommand) print(a, b diff.Execution, report *diff.Report) {
	runs := a.Run != nil && b.Run != nil
	if runs && a.Run.Program != b.Run.Program {
		fmt.Fprintf(c.stdout, "A ran %s and B ran %s\n", text.Escape(a.Run.Program), text.Escape(b.Run.Program))
	} else if runs && a.Run.Artifact != b.Run.Artifact {
		fmt.Fprintf(c.stdout, "A and B ran different artifacts of %s\n", text.Escape(a.Run.Program))
	}
	if len(report.Divergences) == 0 {
		compared := text.Count(a.Tape.Len(), "effect")
		if runs {
			compared = "the input, " + compared + " and the output"
		}
		if report.ByMeaning {
			compared += " (HTTP by meaning; --exact compares it as stored)"
		}
		verdict := good("the same:")
		if report.Verdict() == outcome.Inconclusive {
			verdict = doubt("no difference found:")
		} else if slices.ContainsFunc(report.Hits, func(hits int) bool { return hits > 0 }) {
			verdict = good("the same, but for what is ignored:")
		}
		fmt.Fprintf(c.stdout, "%s %s\n", verdict, compared)
		return
	}
	for i, d := range report.Divergences {
		if i > 0 && !c.all {
			fmt.Fprintf(c.stdout, "%s; --all shows everything\n", text.Count(len(report.Divergences)-1, "more divergence"))
			return
		}
		c.printDivergence(d)
	}
}

func (c *diffCommand) printDivergence(d diff.Divergence) {
	switch {
	case d.Part != diff.PartEffect:
		fmt.Fprintln(c.stdout, bad("the "+d.Part+" differs"))
	case d.B == nil:
		fmt.Fprintf(c.stdout, "%s %s\n", bad(fmt.Sprintf("effect %d is only in A:", d.Seq)), d.A.Request())
	case d.A == nil:
		fmt.Fprintf(c.stdout, "%s %s\n", bad(fmt.Sprintf("effect %d is only in B:", d.Seq)), d.B.Request())
	case d.A.Ability != d.B.Ability || d.A.Op != d.B.Op:
		fmt.Fprintf(c.stdout, "%s\n  A: %s\n  B: %s\n", bad(fmt.Sprintf("effect %d differs", d.Seq)), d.A.Request(), d.B.Request())
		return
	default:
		fmt.Fprintf(c.stdout, "%s %s\n", bad(fmt.Sprintf("effect %d differs:", d.Seq)), d.A.Request())
	}
	for i, difference := range d.Differences {
		if i == diffPathsShown && !c.all {
			fmt.Fprintf(c.stdout, "  and %d more\n", len(d.Differences)-i)
			return
		}
		fmt.Fprintf(c.stdout, "  %s\n", difference)
	}
}

type diffJSON struct {
	Same          bool             `json:"same"`
	HTTPByMeaning bool             `json:"http_by_meaning"`
	Unchecked     []int            `json:"unchecked,omitzero"`
	Divergences   []divergenceJSON `json:"divergences"`
}

type divergenceJSON struct {
	Part        string           `json:"part"`
	Seq         *int             `json:"seq,omitzero"`
	OnlyIn      string           `json:"only_in,omitzero"`
	Paths       []string         `json:"paths"`
	Differences []differenceJSON `json:"differences"`
}

// A differenceJSON lacks the side that has nothing at its path.
type differenceJSON struct {
	Path string      `json:"path"`
	A    *tape.Value `json:"a,omitzero"`
	B    *tape.Value `json:"b,omitzero"`
}

func diffJSONOf(report *diff.Report) diffJSON {
	out := diffJSON{Same: report.Verdict() == outcome.Passed, Unchecked: report.Unchecked, HTTPByMeaning: report.ByMeaning}
	for _, d := range report.Divergences {
		j := divergenceJSON{Part: d.Part}
		if d.Part == diff.PartEffect {
			j.Seq = &d.Seq
		}
		if d.A != nil && d.B == nil {
			j.OnlyIn = "a"
		} else if d.A == nil && d.B != nil {
			j.OnlyIn = "b"
		}
		for _, difference := range d.Differences {
			j.Paths = append(j.Paths, difference.Path)
			j.Differences = append(j.Differences, differenceJSON{difference.Path, renderingJSON(difference.A), renderingJSON(difference.B)})
		}
		out.Divergences = append(out.Divergences, j)
	}
	return out
}

// renderingJSON returns a rendering as the JSON that it is, or else as a string.
func renderingJSON(s string) *tape.Value {
	if s == "" {
		return nil
	}
	v, err := tape.JSON([]byte(s))
	if err != nil {
		v, _ = tape.Marshal(text.Escape(s)) // That is UTF-8.
	}
	return &v
}
