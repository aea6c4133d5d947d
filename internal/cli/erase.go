package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

type eraseCommand struct {
	*app
	opts         erase.Options
	lines, where []string
	journal      string
	otherLogs    []string
	asJSON       bool
}

// noOtherLog is the value of --other-log that names no log.
const noOtherLog = "none"

func newEraseCommand(a *app) *cobra.Command {
	c := &eraseCommand{app: a}
	cmd := &cobra.Command{
		Use:   "erase LOG (--line N | --where PATH=VALUE) --reason TEXT",
		Short: "Remove the journals of some runs for good, and keep the log valid",
		Long: `Shows what would go, and acts only with --execute. It then appends an erasure record
with the lines and the reason, and removes those runs' inputs, effects and outputs from
every file of the journal. The chain, its seals and all other runs still verify, and replay
reports the runs as erased. Their records stay, with their labels.

With a run go the runs that share its journal, that resume it or that it resumes, and what
runs with the same input left without getting a record. Other runs that hold the value of
a --where, as in a file that they read, are named and not erased. Writers go on meanwhile.
If it is interrupted, run it again.

Exits 4, having erased nothing, if other logs may share the journal, and 6 if the chain is
broken or an attachment is missing or damaged. Exits 8 if the value is still stored in
other runs, if the run has no journal, if some runs could not be looked at, or if no
journal has a value at the path of a --where.`,
		Example: `  reprise erase audit.jsonl --where input.customer.id=42 --reason "request DSR-1077"
  reprise erase audit.jsonl --where input.customer.id=42 --reason "request DSR-1077" --execute
  reprise erase audit.jsonl --line 3 --line 9 --reason "card number sent by mistake" --execute`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.lines, "line", nil, "erase the run with this `number` (repeatable)")
	flags.StringArrayVar(&c.where, "where", nil, "erase the runs whose journal has `path=value`, from input, response or effects (repeatable: all must hold)")
	flags.StringVar(&c.opts.Reason, "reason", "", "why, as `text` that stays in the log for good: a case number, not a name")
	flags.BoolVar(&c.opts.Execute, "execute", false, "erase; without it nothing is changed")
	flags.BoolVar(&c.opts.AllOrphans, "all-orphans", false, "also remove every journal that no record names")
	flags.BoolVar(&c.opts.DespiteDamage, "despite-damage", false, "go on though attachments are missing or damaged; those runs still fail verification")
	flags.StringArrayVar(&c.otherLogs, "other-log", nil, "another `log` that shares the journal, whose runs are kept (repeatable), or none")
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.BoolVar(&c.asJSON, "json", false, "print the report as one JSON object")
	return cmd
}

func (c *eraseCommand) readFlags() error {
	for _, text := range c.lines {
		var line lineFlag
		if err := line.Set(text); err != nil {
			return usagef("invalid argument %q for --line: %v", text, err)
		}
		c.opts.Lines = append(c.opts.Lines, int64(line))
	}
	filter, err := (&filterFlags{where: c.where}).filter()
	c.opts.Where = filter.Where
	switch {
	case err != nil:
		return err
	case len(c.lines)+len(c.where) == 0 && !c.opts.AllOrphans:
		return usagef("--line or --where is missing")
	case c.opts.Execute && c.opts.Reason == "":
		return usagef("--reason is missing")
	case slices.Contains(c.otherLogs, noOtherLog) && len(c.otherLogs) > 1:
		return usagef("--other-log none cannot go with another --other-log")
	}
	if slices.Contains(c.otherLogs, noOtherLog) {
		c.opts.NoOtherLogs, c.otherLogs = true, nil
	}
	if err := c.opts.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

func (c *eraseCommand) run(ctx context.Context, location string) error {
	if err := c.readFlags(); err != nil {
		return err
	}
	collectOften()
	access := ledger.Options{Write: c.opts.Execute, MustExist: true}
	log, err := c.openLog(ctx, location, access)
	if err != nil {
		return err
	}
	defer log.Close()
	store, err := c.openJournal(ctx, c.journal, location, access)
	if errors.Is(err, errNoJournal) {
		return outcome.Exit(outcome.ExitInconclusive, err)
	} else if err != nil {
		return err
	}
	defer c.closeStore(store)
	for _, location := range c.otherLogs {
		other, err := c.openLog(ctx, location, ledger.Options{})
		if err != nil {
			return err
		}
		defer other.Close()
		c.opts.OtherLogs = append(c.opts.OtherLogs, other)
	}
	return c.erase(ctx, location, log, store)
}

func (c *eraseCommand) erase(ctx context.Context, location string, log *ledger.Log, store ledger.Store) error {
	bar := c.progress("reading the journals", 0)
	defer bar.stop()
	// These come after the store has been let go, and before any output, which may block or end the process.
	wrapUp := sync.OnceFunc(func() {
		if c.opts.Execute {
			c.clearJobs(ctx, location)
		}
		bar.stop()
	})
	report := &erasureReport{eraseCommand: c, out: bufio.NewWriter(c.stdout)}
	c.opts.Progress = bar.set
	c.opts.Report = func(run reprise.ErasedRun) error {
		wrapUp()
		return report.addRun(run)
	}
	c.opts.ReportHolder = func(h erase.Holder) error {
		wrapUp()
		return report.addHolder(h)
	}
	erasure, err := erase.Erase(ctx, log, store, c.opts)
	if err != nil {
		return c.failure(&erasure, err)
	}
	wrapUp()
	if err := report.finish(&erasure); err != nil {
		return err
	}
	var reason error // unless the report has given it
	if erasure.Damaged != nil {
		reason = fmt.Errorf("the journal of %s could not be read: it may hold the same data, and its bodies stay",
			linesText(erasure.Damaged))
	}
	return outcome.Exit(erasure.Verdict().ExitCode(), reason)
}

func (c *eraseCommand) failure(e *reprise.Erasure, err error) error {
	_, faulted := errors.AsType[*reprise.VerifyError](err)
	_, unprinted := errors.AsType[*outcome.Error](err)
	switch {
	case unprinted:
		return err
	case errors.Is(err, reprise.ErrSharedStore):
		return outcome.Exit(outcome.ExitRefused, fmt.Errorf("nothing was erased: %w\n"+
			"hint: name every other log that has used this journal with --other-log LOG; if there is none, say --other-log none", err))
	case e.Records != nil:
		err = fmt.Errorf("the erasure is recorded as line %d, but is unfinished: %w\nhint: run the same command again", e.Records[0].Line, err)
	case faulted && !errors.Is(err, reprise.ErrNotRun):
		err = fmt.Errorf("nothing was erased: %w\nhint: check that --journal is this log's, and restore the attachment; if it is lost, add --despite-damage", err)
	}
	return readingError(err)
}
