// Package sqltape records what a program does through database/sql, and replays it
// with no database. Start with [Open].
//
// The effects have the ability "sql" and the ops "query", "exec", "prepare", "begin",
// "commit", "rollback" and "ping". A statement matches on its exact text, its arguments
// and whether it is in a transaction.
//
// Connections are not effects, since the pool opens them at unpredictable times: a failure to
// connect is the error of the first call that needed one. For the same reason only the
// first successful Prepare of a text is an effect.
//
// While recording, a query's rows are read whole, up to 64 MiB, before the first is
// returned. Statements, arguments and rows are stored as they are, so record against
// data that may be kept. The data source name is not stored.
package sqltape

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// Options changes how a database is recorded. The zero value is ready.
type Options struct {
	// Errors lists the driver's errors that [errors.Is] or [errors.As] should still find
	// in replay, such as (*pgconn.PgError)(nil); see [tape.Op.Errors].
	Errors []error
}

// Open is [sql.Open] through d. With a [tape.Playback] it never connects, and the
// driver need not be registered.
func Open(d tape.Deck, driverName, dataSourceName string, opts Options) (*sql.DB, error) {
	c := &connector{deck: d, errs: opts.Errors, dataSourceName: dataSourceName}
	if _, replaying := d.(*tape.Playback); !replaying {
		live, err := sql.Open(driverName, dataSourceName)
		if err != nil {
			return nil, c.withoutDataSource(err)
		}
		c.use(live)
	}
	return sql.OpenDB(c), nil
}

// OpenDB is [sql.OpenDB] through d; see [Open]. With a [tape.Playback], live may be nil.
func OpenDB(d tape.Deck, live driver.Connector, opts Options) *sql.DB {
	c := &connector{deck: d, errs: opts.Errors}
	if _, replaying := d.(*tape.Playback); !replaying && live != nil {
		c.use(sql.OpenDB(live))
	}
	return sql.OpenDB(c)
}

// A connector is the driver that the program sees. It reaches the real driver through
// a sql.DB of its own, which leaves the many optional driver interfaces to database/sql.
type connector struct {
	deck           tape.Deck
	errs           []error
	dataSourceName string
	live           *sql.DB  // nil in replay
	prepared       sync.Map // the texts whose Prepare is on the tape
}

func (c *connector) use(live *sql.DB) {
	// Only the program's pool keeps idle connections, so closing one of those closes the real one.
	live.SetMaxIdleConns(0)
	c.live = live
}

func (c *connector) Connect(context.Context) (driver.Conn, error) { return &conn{connector: c}, nil }

func (c *connector) Open(string) (driver.Conn, error) { return &conn{connector: c}, nil }

func (c *connector) Driver() driver.Driver { return c }

func (c *connector) Close() error {
	if c.live == nil {
		return nil
	}
	return c.live.Close()
}

func (c *connector) dial(ctx context.Context) (*sql.Conn, error) {
	if c.live == nil {
		return nil, errors.New("sqltape: there is no connector to record from")
	}
	live, err := c.live.Conn(ctx)
	return live, c.withoutDataSource(err)
}

// withoutDataSource keeps the name, which may hold a password, out of an error's message.
func (c *connector) withoutDataSource(err error) error {
	if err == nil || c.dataSourceName == "" || !strings.Contains(err.Error(), c.dataSourceName) {
		return err
	}
	return stored.Capture(err, nil).Detached(strings.ReplaceAll(err.Error(), c.dataSourceName, "(the data source)"))
}
