// Package fleet distributes a replay or a backtest among workers, as River jobs in the database that holds the log.
// Start with [Open], then [Queue.Work], [Queue.Replay] or [Queue.Backtest].
//
// The command splits the log into ranges of lines and queues a job for each, at most 256 at a time (distribute.go).
// A worker runs a range and stores its findings on the job (worker.go). The command merges the findings in line
// order, so its report is the same as that of a single process (merge.go).
//
// Workers read the log at different times, so ranges that each verify do not prove that the whole log does. Each
// range therefore reports the hash that it starts from and the hash that it ends at. The command checks that each
// range starts where the previous one ended, that it has all its lines, and that the last hash is in its own log.
//
// Either side may die. A worker updates its job's row every second as a heartbeat. When that stops, the waiting
// command makes the job available to another worker. In the same way a command renews a lease on its jobs, and every
// process deletes the jobs whose lease has expired (lease.go).
//
// The tests that start real workers are in cmd/reprise.
package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
)

// schema keeps our jobs apart from those of an application that uses River in the same database.
const schema = "reprise_jobs"

// Queue is the jobs of one log.
type Queue struct {
	log   *ledger.Log
	store ledger.Store
	pool  *pgclient.Pool
	name  string
	// id identifies this process: to River, in the tags of its jobs, and as its sessions' application_name.
	id string

	// RangeSize is how many records a job has. The default is [DefaultRangeSize].
	RangeSize int64
	// Unattended, if set, is called once when jobs have waited a few seconds and no worker has taken any.
	Unattended func()
}

// DefaultRangeSize is a fraction of a second of work for a small rule.
const DefaultRangeSize = 50_000

// Open returns the queue of log, which is open at a postgres:// location, and creates or upgrades the queue's tables.
// A worker must pass a store. A command may pass nil; if it passes a store, workers with a different one refuse
// its jobs.
func Open(ctx context.Context, location string, log *ledger.Log, store ledger.Store) (*Queue, error) {
	config, err := pgclient.Parse(location)
	if err != nil {
		return nil, err
	}
	q := &Queue{log: log, store: store, id: "reprise-" + rand.Text()}
	config.ConnConfig.RuntimeParams["application_name"] = q.id
	config.MinConns = max(config.MinConns, 1)
	if q.pool, err = config.Connect(ctx); err != nil {
		return nil, fmt.Errorf("open the jobs of %s: %w", log, err)
	}
	if err := q.prepare(ctx, config.Log); err != nil {
		q.Close()
		return nil, err
	}
	q.sweep(ctx)
	return q, nil
}

func (q *Queue) prepare(ctx context.Context, logName string) (err error) {
	// We cannot add settings to River's statements. Only search_path is safe to lose, since they name their schema.
	for _, name := range q.pool.Withheld {
		if name != "search_path" {
			return fmt.Errorf("the pooler does not pass on the setting %s, so jobs cannot have it\n"+
				"hint: remove it from the URL or PGOPTIONS, and use ALTER ROLE ... SET", name)
		}
	}
	if q.name, err = queueName(ctx, q.pool, logName); err != nil {
		return fmt.Errorf("finding the table of %s: %w", q.log, err)
	}
	if err := q.migrate(ctx); err != nil {
		return fmt.Errorf("creating or upgrading the tables of jobs in %s: %w", q.log, err)
	}
	return nil
}

// queueName returns River's name for a log's queue. It includes the OID of the records table, so that two logs with
// the same name in different schemas do not share workers.
func queueName(ctx context.Context, pool *pgclient.Pool, logName string) (string, error) {
	var table uint32
	err := pool.Read(ctx, pgclient.Scan(&table), `SELECT 'reprise_records'::regclass::oid`)
	return fmt.Sprintf("log-%d-%.16s", table, ledger.Sum([]byte(logName))), err
}

// Close closes the queue's connections. It leaves the log and the store open.
func (q *Queue) Close() { q.pool.Close() }

// migrate applies River's migrations one at a time, each in a transaction that takes an advisory lock. That needs
// only one connection and no session state, so it works behind a transaction pooler.
func (q *Queue) migrate(ctx context.Context) error {
	config := &rivermigrate.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)}
	migrator, err := rivermigrate.New(riverpgxv5.New(q.pool.Pool), config)
	oneStep := &rivermigrate.MigrateOpts{MaxSteps: 1}
	for done := false; err == nil && !done; {
		err = pgx.BeginTxFunc(ctx, q.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, schema); err != nil {
				return err
			}
			if err := createSchema(ctx, tx); err != nil {
				return err
			}
			//nolint:staticcheck // It is deprecated because steps cannot share a transaction, and here they do not.
			result, err := migrator.MigrateTx(ctx, tx, rivermigrate.DirectionUp, oneStep)
			done = err == nil && len(result.Versions) == 0
			return err
		})
	}
	return err
}

// createSchema checks for the schema first, so that a user who may not create schemas can use an existing one.
func createSchema(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, schema).Scan(&exists)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, `CREATE SCHEMA `+schema)
	}
	return err
}
