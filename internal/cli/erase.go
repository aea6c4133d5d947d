package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/fleet"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type eraseCommand struct {
	*app
	opts         erase.Options
	lines, where []string
	store        string
	otherLogs    []string
	json         bool
}

// noOtherLog is the value of --other-log that says that no other log shares the store.
const noOtherLog = "none"

func newEraseCommand(a *app) *cobra.Command {
	c := &eraseCommand{app: a}
	cmd := &cobra.Command{
		Use:   "erase LOG (--line N | --where PATH=VALUE) --reason TEXT",
		Short: "Permanently remove the journals of some runs, and keep the log valid",
		Long: `Shows what would be erased, and erases it only with --execute. It then appends an erasure
record with the lines and the reason, and removes those runs' inputs, effects and outputs
from the store. The chain, its seals and all other runs still verify, and replay reports
the runs as erased. Their records stay, with their labels.

Erasing a run also erases the runs that share its journal, that resume it or that it resumes,
and whatever was left by runs with the same input that never got a record. Other runs that
hold the value of a --where, as in a file that they read, are listed and not erased.
So are the versions of rules that hold it in a table or an own file, which cannot be erased.
Writers need not stop meanwhile. If it is interrupted, run it again.

Exits 4, having erased nothing, if other logs may share the store, and 6 if the chain is
broken or an attachment is missing or damaged. Exits 8 if the value is still stored in
other runs or in a rule, if the run has no journal, if some runs or rules could not be
searched, or if no journal has a value at the path of a --where.`,
		Example: `  reprise erase audit.jsonl --where input.customer.id=42 --reason "request DSR-1077"
  reprise erase audit.jsonl --where input.customer.id=42 --reason "request DSR-1077" --execute
  reprise erase audit.jsonl --line 3 --line 9 --reason "card number sent by mistake" --execute`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.lines, "line", nil, "erase the run with this `number` (repeatable, or separated by commas)")
	flags.StringArrayVar(&c.where, "where", nil,
		"erase the runs whose journal has `path=value`, under input, response, output or effects "+
			"(repeatable: all must match)")
	flags.StringVar(&c.opts.Reason, "reason", "",
		"why, as `text` that stays in the log permanently: give a case number, not a name")
	flags.BoolVar(&c.opts.Execute, "execute", false, "erase; without it nothing is changed")
	flags.BoolVar(&c.opts.AllOrphans, "all-orphans", false, "also remove every journal that no record names")
	flags.BoolVar(&c.opts.DespiteDamage, "despite-damage", false,
		"erase even if attachments are missing or damaged; those runs still fail verification")
	flags.StringArrayVar(&c.otherLogs, "other-log", nil,
		"another `log` that shares the store, whose runs are kept (repeatable), or \"none\"")
	addStoreFlag(flags, &c.store)
	flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	return cmd
}

// parseFlags completes c.opts.
func (c *eraseCommand) parseFlags() (err error) {
	for _, s := range c.lines {
		var line lineFlag
		if err := line.Set(s); err != nil {
			return usagef("invalid argument %q for --line: %v", s, err)
		}
		c.opts.Lines = append(c.opts.Lines, int64(line))
	}
	if c.opts.Where, err = parseWhere(c.where); err != nil {
		return err
	}
	c.opts.NoOtherLogs = slices.Contains(c.otherLogs, noOtherLog)
	switch {
	case len(c.lines)+len(c.where) == 0 && !c.opts.AllOrphans:
		return usagef("--line or --where is missing")
	case c.opts.Execute && c.opts.Reason == "":
		return usagef("--reason is missing")
	case c.opts.NoOtherLogs && len(c.otherLogs) > 1:
		return usagef("--other-log none cannot be combined with another --other-log")
	}
	if c.opts.NoOtherLogs {
		c.otherLogs = nil
	}
	if err := c.opts.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

func (c *eraseCommand) run(ctx context.Context, location string) error {
	if err := c.parseFlags(); err != nil {
		return err
	}
	collectOften()
	access := ledger.Options{Write: c.opts.Execute, MustExist: true}
	log, err := c.openLog(ctx, location, access)
	if err != nil {
		return err
	}
	defer log.Close()
	store, err := openStoreOf(ctx, location, c.store, access)
	if errors.Is(err, errNoStore) {
		return outcome.Exit(outcome.ExitInconclusive, err)
	} else if err != nil {
		return err
	}
	defer c.closeStore(store)
	for _, otherLocation := range c.otherLogs {
		other, err := c.openLog(ctx, otherLocation, ledger.Options{})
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
	// Erase reports only after it has unlocked the store. Output may block or end the process,
	// so the jobs that could still quote erased runs are deleted first.
	beforeOutput := sync.OnceFunc(func() {
		if c.opts.Execute {
			c.clearJobs(ctx, location)
		}
		bar.stop()
	})
	out := render.NewErasure(c.stdout, c.startReportIf(c.json, "runs"), c.opts.Execute)
	c.opts.Progress = bar.set
	c.opts.Report = func(run reprise.ErasedRun) error {
		beforeOutput()
		return out.AddRun(run)
	}
	c.opts.ReportHolder = func(h erase.Holder) error {
		beforeOutput()
		return out.AddHolder(h)
	}
	erasure, err := erase.Erase(ctx, log, store, c.opts)
	if err != nil {
		return explainEraseError(&erasure, err)
	}

	beforeOutput()
	warnings, err := out.Finish(&erasure)
	for _, warning := range warnings {
		c.notef("%s", text.Escape(warning))
	}
	if err != nil {
		return err
	}
	var reason error // nil if the report explains the verdict
	if erasure.Damaged != nil {
		reason = fmt.Errorf("the journal of %s could not be read: it may hold the same data, and its bodies stay",
			render.Lines(erasure.Damaged))
	}
	return outcome.Exit(erasure.Verdict().ExitCode(), reason)
}

// clearJobs deletes the jobs of a log's distributed replays and backtests.
func (c *eraseCommand) clearJobs(ctx context.Context, location string) {
	if !isURL(location) {
		return
	}
	if err := fleet.Clear(ctx, location); err != nil {
		c.notef("jobs of --distribute may still quote the erased runs: %v\n"+
			"hint: the next worker or --distribute command deletes those of commands that have ended", err)
	}
}

// explainEraseError says how far an erasure got before err stopped it, and what to do next.
func explainEraseError(e *reprise.Erasure, err error) error {
	switch {
	case hasType[*outcome.Error](err): // printing the report failed
		return err
	case errors.Is(err, reprise.ErrSharedStore):
		return outcome.Refusedf("nothing was erased: %w\nhint: name every other log that has used this store "+
			"with --other-log LOG; if there is none, say --other-log none", err)
	case e.Records != nil:
		err = fmt.Errorf("the erasure is recorded as line %d, but is unfinished: %w\nhint: run the same command again",
			e.Records[0].Line, err)
	case hasType[*reprise.VerifyError](err) && !errors.Is(err, reprise.ErrNotRun):
		err = fmt.Errorf("nothing was erased: %w\nhint: check that --journal names this log's store, "+
			"and restore the attachment; if it is lost, add --despite-damage", err)
	}
	return readErrors.classify(err)
}
