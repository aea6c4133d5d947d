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
		// With the standby down, this fails a run before it has done anything.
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
	// patience is how long an operation is tried again, which is enough for a restart of the server.
	patience = 20 * time.Second
	// attemptTime bounds one try, so that a silent network is noticed.
	attemptTime = 60 * time.Second
)

// persist tries until it succeeds, fails for a reason that will not pass, or runs out of patience.
func persist(ctx context.Context, try func(context.Context) error) error {
	var firstFailure time.Time
	for pause := time.Millisecond; ; pause = min(4*pause, 250*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		err := try(attempt)
		cancel()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if err == nil || !passing(err) || time.Since(firstFailure) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// passing reports whether an error is that of a connection, of a standby, or of a server that is stopping or starting.
func passing(err error) bool {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, shutdown, tooManyClients, idleTooLong = "08", "57P", "53300", "25P03"
		return strings.HasPrefix(server.Code, connection) || strings.HasPrefix(server.Code, shutdown) ||
			server.Code == tooManyClients || server.Code == idleTooLong
	}
	_, broken := errors.AsType[*ledger.BrokenError](err)
	return !broken && !errors.Is(err, ledger.ErrNewerFormat) && !errors.Is(err, context.Canceled)
}
