// Package postgres keeps an audit log in PostgreSQL, as one chain for any number
// of writers on any number of machines. Start with [Open].
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
)

// Open opens the log at a URL such as postgres://user@host/database. The URL
// and the PG* environment variables mean what they do to libpq, with one more
// parameter: log=NAME picks one of several logs in a database, and is "default"
// if absent. The tables are in the first schema of the search path. A setting of libpq's that cannot be
// honoured is an error. The server may be behind PgBouncer, in session or transaction mode.
//
// If the server has a synchronous standby, appends, marks and [ledger.Log.Head] succeed only once the standby has them.
//
// With [ledger.Options.Write], Open creates or upgrades the tables. If the log
// is needed and absent, the error matches [io/fs.ErrNotExist]. Neither errors nor
// the log's String method show the password.
func Open(ctx context.Context, location string, opts ledger.Options) (*ledger.Log, error) {
	config, err := pgclient.Parse(location)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.OnNotice = onNotice
	b := &backend{name: config.String(), writable: opts.Write}
	if b.pool, err = config.Connect(ctx); err != nil {
		return nil, fmt.Errorf("open %s: %w", b, err)
	}
	if b.id, err = b.findLog(ctx, config.Log, opts); err != nil {
		b.pool.Close()
		return nil, fmt.Errorf("open %s: %w", b, err)
	}
	if opts.Write {
		// Reading the head fails if the standby is down, so a run stops before it has done anything.
		head, err := b.Head(ctx)
		if err != nil {
			b.pool.Close()
			return nil, fmt.Errorf("cannot append to %s: %w", b, err)
		}
		opts.Seen = cmp.Or(opts.Seen, head)
	}
	return ledger.NewLog(b, opts), nil
}

// backend keeps a row for each record.
type backend struct {
	pool *pgclient.Pool
	id   int32
	name string

	writable bool
	lastLine int64 // at which the last call of Extend left the log

	confirmed atomic.Pointer[ledger.Position] // a head that is known to be durable
}

func (b *backend) String() string { return b.name }

func (b *backend) Close() error {
	b.pool.Close()
	return nil
}

var (
	// retryPeriod is how long a failing operation is retried. It is long enough for a restart of the server.
	retryPeriod = 20 * time.Second
	// attemptTimeout bounds one attempt, so that a network that drops packets silently is noticed.
	attemptTimeout = 60 * time.Second
)

// retry calls try until it succeeds, fails with an error that is not transient, or has failed for retryPeriod.
func retry(ctx context.Context, try func(context.Context) error) error {
	var firstFailure time.Time
	for pause := time.Millisecond; ; pause = min(4*pause, 250*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := try(attempt)
		cancel()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if err == nil || !isTransient(err) || time.Since(firstFailure) > retryPeriod {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// isTransient reports whether an error may go away on a retry: it comes from the connection, from a standby, or
// from a server that is stopping or starting.
func isTransient(err error) bool {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		// SQLSTATE classes and codes.
		const (
			connection     = "08"
			shutdown       = "57P"
			tooManyClients = "53300"
			idleTooLong    = "25P03"
		)
		return strings.HasPrefix(server.Code, connection) || strings.HasPrefix(server.Code, shutdown) ||
			server.Code == tooManyClients || server.Code == idleTooLong
	}
	_, broken := errors.AsType[*ledger.BrokenError](err)
	return !broken && !errors.Is(err, ledger.ErrNewerFormat) && !errors.Is(err, context.Canceled)
}
