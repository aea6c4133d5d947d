package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
)

type showCommand struct {
	*app
	line                  int64
	store                 string
	explain, asCase, json bool
}

func newShowCommand(a *app) *cobra.Command {
	c := &showCommand{app: a}
	cmd := &cobra.Command{
		Use:   "show LOG --line N | TAPE",
		Short: "Print one run, or a tape file",
		Long: `Prints a run's version, input, effects and output, after verifying its journal against its record.

--explain replays the run, with nothing live, and shows its source with the lines that
ran, the result of each condition, each value assigned, and the row of a table that each
look-up matched.

Exits 6 if the journal does not verify, and 8 if it cannot be checked, as when a newer
reprise recorded the run.`,
		Example: `  reprise show audit.jsonl --line 3
  reprise show audit.jsonl --line 3 --explain
  reprise show audit.jsonl --line 3 --as-case
  reprise show testdata/TestCheckout.tape.jsonl`,
		Args: arguments("the audit log or tape file"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the record")
	addStoreFlag(flags, &c.store)
	flags.BoolVar(&c.explain, "explain", false, "show why the run gave its result")
	flags.BoolVar(&c.asCase, "as-case", false,
		`print the run as a case for "reprise evidence", with its real input and answers`)
	flags.BoolVar(&c.json, "json", false, "print one JSON object")
	cmd.MarkFlagsMutuallyExclusive("as-case", "explain")
	return cmd
}

func (c *showCommand) run(ctx context.Context, location string) error {
	if diff.IsTape(location) {
		return c.showTape(location)
	}
	return c.withRun(ctx, location, c.store, c.line, func(r *archivedRun) error {
		if c.asCase {
			return c.showCase(ctx, r)
		}
		return c.showRun(ctx, r)
	})
}

func (c *showCommand) showTape(path string) error {
	if c.line != 0 || c.explain || c.asCase {
		return usagef("--line, --explain and --as-case are for an audit log, but %s is a tape", path)
	}
	t, err := diff.LoadTape(path)
	if err != nil {
		return err
	}
	if !c.json {
		return outcome.Storage(render.Tape(c.stdout, path, t))
	}
	report, err := render.TapeJSON(t)
	if err != nil {
		return err
	}
	return c.printJSON(report)
}

// showRun prints the record even if its journal cannot be loaded, and then returns why not.
func (c *showCommand) showRun(ctx context.Context, r *archivedRun) error {
	shown := &render.ShownRun{Line: r.stored.Line, Hash: r.stored.Hash, Record: r.stored.Raw, Run: r.record}
	loadErr := c.load(ctx, r, shown)
	if c.json {
		return errors.Join(c.startReport("").Summarize(shown), loadErr)
	}
	return errors.Join(outcome.Storage(render.Run(c.stdout, shown)), loadErr)
}

// load adds the journal to shown, and with --explain the explanation.
// A journal that verification skips, such as an erased one, is an error only with --explain.
func (c *showCommand) load(ctx context.Context, r *archivedRun, shown *render.ShownRun) error {
	if c.explain && !r.isRuleRun() {
		return outcome.Exit(outcome.ExitInconclusive, errors.New("only a rule's run can be explained"))
	}
	if r.record == nil {
		return nil
	}
	found := check.Run(ctx, r.log, r.store, r.record)
	if err := r.errorOf(found); err != nil {
		shown.Unavailable = err.Error()
		if found.Outcome == outcome.Skipped && !c.explain {
			return nil
		}
		return err
	}
	if err := shown.AddJournal(found.Journal); err != nil || !c.explain {
		return err
	}
	explanation, err := reprise.NewArchive(r.store.NewReader()).Explain(ctx, r.record)
	if err != nil {
		return readErrors.classify(err)
	}
	if explanation.Verdict.Outcome != reprise.Passed {
		return outcome.Exit(outcome.ExitVerifyFailed,
			fmt.Errorf("the run does not replay, so it cannot be explained: %s", render.Verdict(explanation.Verdict)))
	}
	shown.Explanation = explanation
	return nil
}

// showCase prints a run as a case for "reprise evidence".
func (c *showCommand) showCase(ctx context.Context, r *archivedRun) error {
	if r.record != nil && !r.isRuleRun() {
		return errors.New("only a rule's run can be a case")
	}
	journal, err := r.journal(ctx)
	if err != nil {
		return err
	}
	testCase, err := release.CaseOf(r.record, journal)
	if err != nil {
		return outcome.Exit(outcome.ExitVerifyFailed, err)
	}
	if isTerminal(c.stderr) {
		c.notef("the case holds the run's real input and answers; remove personal data before you commit it")
	}
	return c.printJSONText(testCase.JSON())
}
