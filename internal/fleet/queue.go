// Package fleet shares a replay or a backtest among workers, as River jobs in the database
// that keeps the log. Start with [Open], then [Queue.Work], [Queue.Replay] or [Queue.Backtest].
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/reprise/reprise/ledger"
)

// schema keeps our jobs apart from those of an application that uses River in the same database.
const schema = "reprise_jobs"

// Queue is the jobs of one log.
type Queue struct {
	log     *ledger.Log
	journal ledger.Store
	pool    *pgxpool.Pool
	name    string
	// id names this process to River and its connections to the server, which so shows whether it is alive.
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
	_, rest, _ := strings.Cut(location, "://")
	config, err := pgxpool.ParseConfig("postgres://" + rest)
	if err != nil {
		return nil, errors.New("the PostgreSQL URL cannot be used") // the cause may quote the password
	}
	q := &Queue{log: log, journal: journal, id: "reprise-" + rand.Text()}
	parameters := config.ConnConfig.RuntimeParams
	name := cmp.Or(parameters["log"], "default")
	delete(parameters, "log")
	parameters["application_name"] = q.id
	// With these the server notices within a minute a machine that has vanished.
	parameters["tcp_keepalives_idle"], parameters["tcp_keepalives_interval"], parameters["tcp_keepalives_count"] = "20", "10", "3"
	parameters["tcp_user_timeout"] = "50000"
	config.MinConns = max(config.MinConns, 1)
	if q.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	// Logs of one name in two schemas of a database must not share their workers.
	var table uint32
	if err := q.pool.QueryRow(ctx, `SELECT 'reprise_records'::regclass::oid`).Scan(&table); err != nil {
		q.Close()
		return nil, fmt.Errorf("finding the table of %s: %w", log, err)
	}
	q.name = fmt.Sprintf("log-%d-%.16s", table, ledger.Sum([]byte(name)))
	if err := q.migrate(ctx); err != nil {
		q.Close()
		return nil, fmt.Errorf("creating or upgrading the tables of jobs in %s: %w", log, err)
	}
	return q, nil
}

// Close leaves the log and the journal open.
func (q *Queue) Close() { q.pool.Close() }

func (q *Queue) migrate(ctx context.Context) error {
	// The lock is held on a connection outside the pool, which may have only one.
	conn, err := pgx.ConnectConfig(ctx, q.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }() // which lets go of the lock
	var exists bool
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtext($1))`, schema); err != nil {
		return err
	}
	// Asking first lets a user who may not create schemas use one that is there.
	if err := conn.QueryRow(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, schema).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		if _, err := conn.Exec(ctx, `CREATE SCHEMA `+schema); err != nil {
			return err
		}
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(q.pool), &rivermigrate.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
