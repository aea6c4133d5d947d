package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

type resumeCommand struct {
	*app
	line                int64
	input, journal, dir string
	labels              []string
	json                bool
}

func newResumeCommand(a *app) *cobra.Command {
	c := &resumeCommand{app: a}
	cmd := &cobra.Command{
		Use:   "resume LOG --line N --input JSON",
		Short: "Answer a paused run's checkpoint and carry it on",
		Long: `The archived rule runs again with its earlier effects answered from the journal, so
none happens twice, and goes live after the checkpoint. The answer must have exactly
the keys that the checkpoint asked for. The new record names the paused one.

A run resumes once. A second try exits 4, even if the first was killed before it had
its record, since its effects may have happened. Other exit codes are those of run.`,
		Example: `  reprise resume audit.jsonl --line 12 --input '{"supervisor_reply": "agreed"}'`,
		Args:    arguments("the audit log"),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the paused run's record")
	flags.StringVar(&c.input, "input", "{}", "the answer: "+inputUsage)
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.StringArrayVar(&c.labels, "label", nil, labelUsage)
	flags.StringVar(&c.dir, "dir", "", "take the rule's relative paths from this `directory` (default the one that the run began in)")
	flags.BoolVar(&c.json, "json", false, "print the whole output, with the record's line and hash")
	return cmd
}

func (c *resumeCommand) run(ctx context.Context, location string) error {
	if c.line < 1 {
		return usagef(`--line is missing; "reprise log LOG --outcome paused" lists the paused runs`)
	}
	opts, err := c.ruleOptions()
	if err != nil {
		return err
	}
	if opts.Labels, err = pairs("label", c.labels); err != nil {
		return err
	}
	answer, err := c.readInput(ctx, c.input, opts.Limits.Limits)
	if err != nil {
		return err
	}
	limitMemory(opts.Limits.MemoryBytes)
	existing := ledger.Options{Write: true, MustExist: true}
	if opts.Log, err = c.openLog(ctx, location, existing); err != nil {
		return err
	}
	defer opts.Log.Close()
	if opts.Journal, err = c.openJournal(ctx, c.journal, location, existing); err != nil {
		return err
	}
	defer c.closeStore(opts.Journal)
	opts.Dir, opts.Protected = c.dir, append(opts.Protected, trailPaths(location, c.journal)...)

	result, err := reprise.Resume(ctx, c.line, answer, opts)
	_, refused := errors.AsType[*rule.InputError](err)
	switch {
	case errors.Is(err, reprise.ErrResumed):
		return outcome.Exit(outcome.ExitRefused, err)
	case refused, errors.Is(err, reprise.ErrNoCredential), errors.Is(err, reprise.ErrNotPaused):
		return err
	case err != nil:
		return readingError(err)
	}
	return c.reportRun(result, trailArguments(opts, location, c.journal), c.json)
}
