package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

type resumeCommand struct {
	*app
	line              int64
	input, store, dir string
	labels            []string
	json              bool
}

func newResumeCommand(a *app) *cobra.Command {
	c := &resumeCommand{app: a}
	cmd := &cobra.Command{
		Use:   "resume LOG --line N --input JSON",
		Short: "Answer a paused run's checkpoint, and continue the run",
		Long: `The archived rule runs again. Its earlier effects are answered from the journal, so none
happens twice, and those after the checkpoint are live. The answer must have exactly the
keys that the checkpoint asked for. The new record names the paused one.

A run resumes once. A second try exits 4, even if the first was killed before it had
its record, since its effects may have happened. Other exit codes are those of run.`,
		Example: `  reprise resume audit.jsonl --line 12 --input '{"supervisor_reply": "agreed"}'`,
		Args:    arguments("the audit log"),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the paused run's record")
	flags.StringVar(&c.input, "input", "{}", "the answer: "+inputUsage)
	addStoreFlag(flags, &c.store)
	addLabelFlag(flags, &c.labels)
	flags.StringVar(&c.dir, "dir", "",
		"resolve the rule's relative paths in this `directory` (default the one that the run began in)")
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
	if opts.Labels, err = parsePairs("label", c.labels); err != nil {
		return err
	}
	answer, err := c.readInput(ctx, c.input, opts.Limits.Limits)
	if err != nil {
		return err
	}
	limitMemory(opts.Limits.MemoryBytes)
	access := ledger.Options{Write: true, MustExist: true}
	if opts.Log, err = c.openLog(ctx, location, access); err != nil {
		return err
	}
	defer opts.Log.Close()
	if opts.Journal, err = openStoreOf(ctx, location, c.store, access); err != nil {
		return err
	}
	defer c.closeStore(opts.Journal)
	opts.Dir = c.dir
	opts.Protected = append(opts.Protected, protectedPaths(location, c.store)...)

	result, err := reprise.Resume(ctx, c.line, answer, opts)
	if err != nil {
		return resumeErrors.classify(err)
	}
	return c.finishRun(result, resumeArguments(opts, location, c.store), c.json)
}

// resumeArguments returns the arguments of "reprise resume" that name the open log and store in opts.
func resumeArguments(opts reprise.Options, logLocation, storeFlag string) string {
	arguments := shellWord(opts.Log.String())
	if storeFlag != "" && storeFlag != defaultStore(logLocation) {
		arguments += " --journal " + shellWord(opts.Journal.String())
	}
	return arguments
}

// resumeHint says how to resume a paused run. resumeArgs is empty if the run has no journal.
func resumeHint(result *reprise.Result, resumeArgs string) string {
	if resumeArgs == "" || result.Record.Line == 0 {
		return "only a governed rule run with --audit-log and --journal can be resumed"
	}
	var members []string
	for _, key := range result.Asking {
		members = append(members, fmt.Sprintf("%q: ...", key))
	}
	return fmt.Sprintf("reprise resume %s --line %d --input '{%s}'",
		resumeArgs, result.Record.Line, strings.Join(members, ", "))
}
