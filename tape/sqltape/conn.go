package sqltape

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/reprise/reprise/tape"
)

// A conn is one connection of the program's pool, which calls it from one goroutine at
// a time.
type conn struct {
	connector *connector
	inTx      bool

	// These stay nil in replay.
	live   *sql.Conn // from the first effect on
	liveTx *sql.Tx
}

// A session is a *sql.Conn or a *sql.Tx.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// session returns where live statements go. A sql.Conn that finds its connection lost
// waits for its transaction to end, so it must not be used while there is one.
func (c *conn) session() session {
	if c.liveTx != nil {
		return c.liveTx
	}
	return c.live
}

// effect makes one call through the deck. live runs only when recording, with c connected.
func effect[R, A any](
	ctx context.Context, c *conn, name string, args A, live func(context.Context) (R, error),
) (R, error) {
	op := tape.Handle(name, func(ctx context.Context, _ tape.Value) (result R, err error) {
		if c.live == nil {
			if c.live, err = c.connector.dial(ctx); err != nil {
				return result, err
			}
		}
		result, err = live(ctx)
		if errors.Is(err, sql.ErrConnDone) {
			err = driver.ErrBadConn // database/sql closes c.live only if the connection went bad.
		}
		return result, err
	})
	op.Errors = c.connector.errs
	return tape.Call[R](ctx, c.connector.deck.Wrap(tape.NewFrame("sql", op)), name, args)
}

// voidEffect is effect for a call with no result.
func voidEffect[A any](ctx context.Context, c *conn, name string, args A, live func(context.Context) error) error {
	_, err := effect(ctx, c, name, args, func(ctx context.Context) (tape.Value, error) { return tape.Value{}, live(ctx) })
	return err
}

func (c *conn) Ping(ctx context.Context) error {
	return voidEffect(ctx, c, "ping", tape.Value{}, func(ctx context.Context) error { return c.live.PingContext(ctx) })
}

// CheckNamedValue leaves arguments as they are, for the real driver to convert.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	if _, ok := arg.Value.(sql.Out); ok {
		return errors.New("sqltape: output parameters cannot be recorded")
	}
	return nil
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, query, args, func(ctx context.Context) (sql.Result, error) {
		return c.session().ExecContext(ctx, query, liveArgs(args)...)
	})
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query, args, func(ctx context.Context) (*sql.Rows, error) {
		return c.session().QueryContext(ctx, query, liveArgs(args)...)
	})
}

func (c *conn) exec(
	ctx context.Context, query string, args []driver.NamedValue, live func(context.Context) (sql.Result, error),
) (driver.Result, error) {
	s, err := newStatement(query, args, c.inTx)
	if err != nil {
		return nil, err
	}
	return effect(ctx, c, "exec", s, func(ctx context.Context) (execResult, error) {
		result, err := live(ctx)
		if err != nil {
			return execResult{}, err
		}
		return execResultOf(result), nil
	})
}

func (c *conn) query(
	ctx context.Context, query string, args []driver.NamedValue, live func(context.Context) (*sql.Rows, error),
) (driver.Rows, error) {
	s, err := newStatement(query, args, c.inTx)
	if err != nil {
		return nil, err
	}
	set, err := effect(ctx, c, "query", s, func(ctx context.Context) (*resultSet, error) {
		rows, err := live(ctx)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		return readRows(rows, c.connector.errs)
	})
	if err != nil {
		return nil, err
	}
	return newRows(set, c.connector.errs), nil
}

type txOptions struct {
	Isolation string `json:"isolation,omitzero"`
	ReadOnly  bool   `json:"read_only,omitzero"`
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	level := sql.IsolationLevel(opts.Isolation)
	args := txOptions{ReadOnly: opts.ReadOnly}
	if level != sql.LevelDefault {
		args.Isolation = level.String()
	}
	err := voidEffect(ctx, c, "begin", args, func(ctx context.Context) (err error) {
		// ctx may cancel BeginTx itself. After that the program's own sql.Tx watches ctx and rolls back when it
		// ends, so the live transaction must not roll back by itself as well.
		detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer context.AfterFunc(ctx, cancel)()
		c.liveTx, err = c.live.BeginTx(detached, &sql.TxOptions{Isolation: level, ReadOnly: opts.ReadOnly})
		return err
	})
	if err != nil {
		return nil, err
	}
	c.inTx = true
	return tx{c, context.WithoutCancel(ctx)}, nil
}

type tx struct {
	conn *conn
	ctx  context.Context // says which effect, if any, the transaction is within
}

func (t tx) Commit() error   { return t.end("commit", (*sql.Tx).Commit) }
func (t tx) Rollback() error { return t.end("rollback", (*sql.Tx).Rollback) }

func (t tx) end(op string, live func(*sql.Tx) error) error {
	c := t.conn
	defer func() {
		c.inTx = false
		c.liveTx = nil
	}()
	return voidEffect(t.ctx, c, op, tape.Value{}, func(context.Context) error { return live(c.liveTx) })
}

// ResetSession calls the real driver's ResetSession, which is how that detects dead connections.
func (c *conn) ResetSession(ctx context.Context) error {
	if c.live == nil {
		return nil
	}
	err := c.live.Raw(func(live any) error {
		if resetter, ok := live.(driver.SessionResetter); ok {
			return resetter.ResetSession(ctx)
		}
		return nil
	})
	if errors.Is(err, sql.ErrConnDone) {
		return driver.ErrBadConn
	}
	return err
}

// IsValid calls the real driver's IsValid.
func (c *conn) IsValid() bool {
	if c.live == nil {
		return true
	}
	err := c.live.Raw(func(live any) error {
		if validator, ok := live.(driver.Validator); ok && !validator.IsValid() {
			return driver.ErrBadConn
		}
		return nil
	})
	return err == nil
}

func (c *conn) Close() error {
	if c.liveTx != nil {
		_ = c.liveTx.Rollback() // The connection cannot close before its transaction ends.
	}
	if c.live == nil {
		return nil
	}
	if err := c.live.Close(); !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}
