package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/fleet"
	"github.com/reprise/reprise/ledger"
)

type workerCommand struct {
	*app
	store string
}

func newWorkerCommand(a *app) *cobra.Command {
	c := &workerCommand{app: a}
	cmd := &cobra.Command{
		Use:   "worker LOG --journal STORE",
		Short: "Run the jobs of a distributed replay or backtest",
		Long: `Takes jobs from "replay --distribute" and "backtest --distribute" until it is stopped.
A job is a range of a log in PostgreSQL. The worker only reads the log and the store; the
jobs are kept in the schema reprise_jobs of the same database. One worker uses every core.
If it is killed, another takes over its jobs. It must be the same version of reprise as
the command that it works for.`,
		Example: `  reprise worker postgres://reprise@db/audit --journal s3://acme/audit
  reprise replay postgres://reprise@db/audit --distribute`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().StringVar(&c.store, "journal", "", "the log's store: "+storeForms)
	return cmd
}

func (c *workerCommand) run(ctx context.Context, location string) error {
	if c.store == "" {
		return usagef("--journal is missing")
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	store, err := openStore(ctx, c.store, ledger.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	queue, err := openQueue(ctx, location, log, store)
	if err != nil {
		return err
	}
	defer queue.Close()
	return readErrors.classify(queue.Work(ctx, c.newLogger()))
}

func openQueue(ctx context.Context, location string, log *ledger.Log, store ledger.Store) (*fleet.Queue, error) {
	if !isURL(location) {
		return nil, usagef("workers share a log in PostgreSQL, not a file; audit-copy moves one there")
	}
	queue, err := fleet.Open(ctx, location, log, store)
	return queue, readErrors.classify(err)
}

// distributeFlags are the flags of a command that can give its work to workers.
type distributeFlags struct {
	on        bool
	rangeSize int64
}

func (f *distributeFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "distribute", false, `share a log in PostgreSQL among "reprise worker" processes`)
	flags.Int64Var(&f.rangeSize, "range-size", fleet.DefaultRangeSize,
		"with --distribute, the `number` of records in a job")
}

// open opens the queue of jobs. If store is not nil, the workers must use the same one.
func (f *distributeFlags) open(
	ctx context.Context, a *app, location string, log *ledger.Log, store ledger.Store,
) (*fleet.Queue, error) {
	if f.rangeSize < 1 {
		return nil, usagef("--range-size must be at least 1")
	}
	queue, err := openQueue(ctx, location, log, store)
	if err != nil {
		return nil, err
	}
	queue.RangeSize = f.rangeSize
	queue.Unattended = func() {
		a.notef("waiting for a free worker\nhint: start one with reprise worker %s --journal STORE",
			shellWord(log.String()))
	}
	return queue, nil
}
