// Package fleet shares a replay or a backtest among workers, as River jobs in the database
// that keeps the log. Start with [Open], then [Queue.Work], [Queue.Replay] or [Queue.Backtest].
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
	log     *ledger.Log
	journal ledger.Store
	pool    *pgclient.Pool
	name    string
	// id names this process to River, in the tags of its jobs, and in its sessions.
	id string

	// RangeSize is how many records a job has. The default is [DefaultRangeSize].
	RangeSize int64
	// Unattended, if set, is told once when jobs have waited a while with no worker on any.
	Unattended func()
}

// DefaultRangeSize is a fraction of a second of work for a small rule.
const DefaultRangeSize = 50_000

// Open returns the queue of log, which is open at a postgres:// location, and creates or
// upgrades its tables. A worker needs journal. Otherwise it may be nil; if it is not,
// workers that have another journal refuse the jobs.
func Open(ctx context.Context, location string, log *ledger.Log, journal ledger.Store) (*Queue, error) {
	config, err := pgclient.Parse(location)
	if err != nil {
		return nil, err
	}
	q := &Queue{log: log, journal: journal, id: "reprise-" + rand.Text()}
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
	// River's statements cannot be given settings of their own. They name their schema, so they need no search path.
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

// queueName keeps logs of one name in two schemas of a database from sharing their workers.
func queueName(ctx context.Context, pool *pgclient.Pool, logName string) (string, error) {
	var table uint32
	err := pool.Read(ctx, pgclient.Scan(&table), `SELECT 'reprise_records'::regclass::oid`)
	return fmt.Sprintf("log-%d-%.16s", table, ledger.Sum([]byte(logName))), err
}

// Close leaves the log and the journal open.
func (q *Queue) Close() { q.pool.Close() }

// migrate takes each step in a transaction that holds the lock itself. So it needs only one connection and no
// session, which is all that a pooler may have to give.
func (q *Queue) migrate(ctx context.Context) error {
	config := &rivermigrate.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)}
	migrator, err := rivermigrate.New(riverpgxv5.New(q.pool.Pool), config)
	for done := false; err == nil && !done; {
		err = pgx.BeginTxFunc(ctx, q.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, schema); err != nil {
				return err
			}
			if err := createSchema(ctx, tx); err != nil {
				return err
			}
			//nolint:staticcheck // It is deprecated because steps cannot share a transaction, and here they do not.
			result, err := migrator.MigrateTx(ctx, tx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{MaxSteps: 1})
			done = err == nil && len(result.Versions) == 0
			return err
		})
	}
	return err
}

// createSchema asks first, which lets a user who may not create schemas use one that is there.
func createSchema(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, schema).Scan(&exists)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, `CREATE SCHEMA `+schema)
	}
	return err
}
