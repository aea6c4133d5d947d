package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/text"
)

type diffCommand struct {
	*app
	opts      diff.Options
	store     string
	all, json bool
}

func newDiffCommand(a *app) *cobra.Command {
	c := &diffCommand{app: a}
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show the first difference between two tapes or two runs",
		Long: `A and B are tape files, in full or audit form, or runs, written LOG:LINE. Effects
are paired by number. For two runs, the inputs and outputs are compared too. If they
are of two versions of a rule, the input types, tables and files that differ are listed first.

HTTP calls are compared by meaning: the formatting of JSON, content codings, chunk
sizes and the headers Date and Content-Length do not count.

Exits 0 if A and B are the same, 1 if they differ, and 8 if it cannot tell because a
body or a journal was not kept.`,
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
	addStoreFlag(flags, &c.store)
	flags.BoolVar(&c.json, "json", false, "print every divergence in one JSON object")
	cmd.MarkFlagsMutuallyExclusive("exact", "ignore-host")
	return cmd
}

func (c *diffCommand) run(ctx context.Context, first, second string) error {
	a, err := c.load(ctx, first)
	if err != nil {
		return err
	}
	b, err := c.load(ctx, second)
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
	if !c.json {
		render.Diff(c.stdout, a, b, report, c.all)
	} else if err := c.printJSON(render.DiffJSON(report)); err != nil {
		return err
	}
	switch report.Verdict() {
	case outcome.Failed: // a difference exits 1, as with diff(1)
		return outcome.Exit(outcome.ExitRuleFailed, nil)
	case outcome.Inconclusive:
		return outcome.Exit(outcome.ExitInconclusive,
			fmt.Errorf("%s had a body that was not kept and could not be compared; the first is effect %d",
				text.Count(len(report.Unchecked), "effect"), report.Unchecked[0]))
	}
	return nil
}

// load reads a tape file, or the run that ref names as LOG:LINE.
func (c *diffCommand) load(ctx context.Context, ref string) (x diff.Execution, err error) {
	location, line, isRun := diff.CutLine(ref)
	switch {
	case !isRun && (isURL(ref) || diff.IsLog(ref)):
		return x, usagef("an audit log needs the number of a run after it, as in audit.jsonl:3")
	case !isRun:
		x.Tape, err = diff.LoadTape(ref)
		return x, err
	case diff.IsTape(location):
		return x, usagef("%s is a tape, so it takes no line number", location)
	case line < 1:
		return x, usagef("a log's lines count from 1")
	}
	err = c.withRun(ctx, location, c.store, line, func(r *archivedRun) error {
		journal, err := r.journal(ctx)
		if err != nil {
			return err
		}
		if x, err = diff.OfRun(r.record, journal); err != nil || !r.isRuleRun() {
			return err
		}
		if x.Run.Rule, err = archive.New(r.store.NewReader()).Program(ctx, r.record); err != nil {
			c.notef("line %d: its tables and files are not compared: %v", line, err)
		}
		return nil
	})
	if e, ok := errors.AsType[*outcome.Error](err); ok && e.Code == outcome.ExitInconclusive {
		why := strings.TrimPrefix(e.Error(), fmt.Sprintf("line %d: ", line))
		err = outcome.Exit(e.Code, fmt.Errorf("line %d cannot be compared: %s", line, why))
	}
	return x, err
}
