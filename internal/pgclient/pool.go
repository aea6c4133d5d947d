package pgclient

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Pool is a set of connections to one database.
//
// Behind a pooler, each transaction may run in a different server session, which other clients share. The pool must
// then leave no state in a session: it prepares no statements, and applies the URL's settings again in each
// transaction. [Pool.Read] and [Pool.QueueSettings] do that; the methods of the embedded pool do not.
type Pool struct {
	*pgxpool.Pool
	// Proxied is set if a pooler, or anything else that speaks the protocol, is in front of the server.
	Proxied bool
	// Withheld names the settings that the pooler would not take at login.
	Withheld []string

	settings settings // to make in each transaction
}

// Connect opens a pool. It first finds out whether it is talking to the server itself or to a pooler.
func (c *Config) Connect(ctx context.Context) (*Pool, error) {
	pool, proxied, err := probe(ctx, c.Copy())
	if err == nil && !proxied {
		return &Pool{Pool: pool}, nil
	}
	config := c.Copy()
	p := &Pool{Proxied: true}
	var optionsErr error
	p.settings, optionsErr = serverSettings(config.ConnConfig.RuntimeParams)
	switch {
	case err == nil:
		// The pooler took the settings, but may have dropped them (PgBouncer's ignore_startup_parameters).
		// Options that are not settings may be its own.
		pool.Close()
	case !refusesParameter(err):
		return nil, err
	case optionsErr != nil:
		return nil, optionsErr
	default:
		p.Withheld = p.settings.names
		maps.DeleteFunc(config.ConnConfig.RuntimeParams, func(name, _ string) bool { return !isTrackedByPoolers(name) })
	}
	if config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeSimpleProtocol {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	// In session mode an idle connection ties up one of the pooler's few server connections.
	config.MinConns = 0
	config.MaxConnIdleTime = min(config.MaxConnIdleTime, time.Second)
	config.HealthCheckPeriod = min(config.HealthCheckPeriod, time.Second)
	if p.Pool, _, err = probe(ctx, config); err != nil {
		return nil, err
	}
	return p, nil
}

// probe opens a pool and reports whether it leads to a pooler. At login a server sends its process id, for
// cancelling queries. A pooler makes one up, which then differs from pg_backend_pid().
func probe(ctx context.Context, config *pgxpool.Config) (pool *pgxpool.Pool, proxied bool, err error) {
	if pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, max(time.Minute, config.ConnConfig.ConnectTimeout))
	defer cancel()
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		var pid uint32
		err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
		proxied = pid != conn.Conn().PgConn().PID()
		return err
	})
	if err != nil {
		pool.Close()
		return nil, false, err
	}
	return pool, proxied, nil
}

func refusesParameter(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.Contains(refusal.Message, "unsupported startup parameter")
}

// QueueSettings adds a statement to batch, if one is needed, that applies the URL's settings to its transaction.
func (p *Pool) QueueSettings(batch *pgx.Batch) {
	if len(p.settings.names) > 0 {
		const set = `SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS setting (name, value)`
		batch.Queue(set, p.settings.names, p.settings.values)
	}
}

// Read runs a query under the URL's settings in one round trip, and passes its rows to read.
func (p *Pool) Read(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	var batch pgx.Batch
	p.QueueSettings(&batch)
	batch.Queue(sql, args...).Query(read)
	return p.SendBatch(ctx, &batch).Close()
}

// Scan returns a function for [Pool.Read] that scans the first row, and leaves into as it is if there is none.
func Scan(into ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		if !rows.Next() {
			return rows.Err()
		}
		return rows.Scan(into...)
	}
}

// HasCode reports whether an error is the server's, with the given SQLSTATE.
func HasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

// The SQLSTATEs that callers branch on.
const (
	UndefinedTable        = "42P01"
	InsufficientPrivilege = "42501"
)
