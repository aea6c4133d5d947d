package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/fleet"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

func newWorkerCommand(a *app) *cobra.Command {
	var journal string
	cmd := &cobra.Command{
		Use:   "worker LOG --journal JOURNAL",
		Short: "Do ranges of a distributed replay or backtest",
		Long: `Takes ranges of a log in PostgreSQL from "replay --distribute" and "backtest --distribute",
until it is stopped. It only reads the log and the journal; the jobs are in the schema
reprise_jobs of the same database. One worker uses every core. If it is killed, another
does its ranges. It must be the same version of reprise as the command that it works for.`,
		Example: `  reprise worker postgres://reprise@db/audit --journal s3://acme/audit
  reprise replay postgres://reprise@db/audit --distribute`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.work(cmd.Context(), args[0], journal) },
	}
	cmd.Flags().StringVar(&journal, "journal", "", "the `directory` or s3:// URL of the log's attachments")
	return cmd
}

func (a *app) work(ctx context.Context, location, journalLocation string) error {
	if journalLocation == "" {
		return usagef("--journal is missing")
	}
	log, err := a.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	journal, err := a.openStore(ctx, journalLocation, ledger.Options{})
	if err != nil {
		return err
	}
	defer journal.Close()
	queue, err := openQueue(ctx, location, log, journal)
	if err != nil {
		return err
	}
	defer queue.Close()
	return readingError(queue.Work(ctx, slog.New(slog.NewJSONHandler(text.JSONWriter(a.stderr), nil))))
}

func openQueue(ctx context.Context, location string, log *ledger.Log, journal ledger.Store) (*fleet.Queue, error) {
	if scheme(location) == "" {
		return nil, usagef("workers share a log in PostgreSQL, not a file; audit-copy moves one there")
	}
	queue, err := fleet.Open(ctx, location, log, journal)
	return queue, readingError(err)
}

// clearJobs deletes what distributed replays and backtests of a log hold, which may quote runs that were just erased.
func (a *app) clearJobs(ctx context.Context, location string) {
	if scheme(location) == "" {
		return
	}
	if err := fleet.Clear(ctx, location); err != nil {
		a.notef("jobs of --distribute may still quote the erased runs: %v\n"+
			"hint: the next worker or --distribute command deletes those of commands that have ended", err)
	}
}

// distributeFlags are those of a command whose work the workers can do.
type distributeFlags struct {
	on        bool
	rangeSize int64
}

func (f *distributeFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "distribute", false, `share a log in PostgreSQL among "reprise worker" processes`)
	flags.Int64Var(&f.rangeSize, "range-size", fleet.DefaultRangeSize, "with --distribute, the `number` of records in a job")
}

// open is given the journal only if the workers must have that one.
func (f *distributeFlags) open(ctx context.Context, a *app, location string, log *ledger.Log, journal ledger.Store) (*fleet.Queue, error) {
	if f.rangeSize < 1 {
		return nil, usagef("--range-size must be at least 1")
	}
	queue, err := openQueue(ctx, location, log, journal)
	if err != nil {
		return nil, err
	}
	queue.RangeSize = f.rangeSize
	queue.Unattended = func() {
		a.notef("waiting for a free worker\nhint: start one with reprise worker %s --journal JOURNAL", shellWord(log.String()))
	}
	return queue, nil
}
