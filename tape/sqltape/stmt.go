package sqltape

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/reprise/reprise/tape/internal/stored"
)

// A statement is the arguments of "query", "exec" and "prepare".
type statement struct {
	Query stored.Data `json:"query"`
	Args  []argument  `json:"args,omitzero"`
	InTx  bool        `json:"in_tx,omitzero"`
}

func newStatement(query string, args []driver.NamedValue, inTx bool) (statement, error) {
	s := statement{Query: stored.Data(query), InTx: inTx}
	for _, arg := range args {
		a, err := argumentOf(arg)
		if err != nil {
			return s, fmt.Errorf("sqltape: argument %d: %w", arg.Ordinal, err)
		}
		s.Args = append(s.Args, a)
	}
	return s, nil
}

func liveArgs(args []driver.NamedValue) []any {
	live := make([]any, len(args))
	for i, arg := range args {
		live[i] = arg.Value
		if arg.Name != "" {
			live[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return live
}

type stmt struct {
	conn  *conn
	query string
	live  *sql.Stmt // from the first effect on; nil in replay
	in    session   // where live was prepared
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// PrepareContext is an effect once for each text, because database/sql prepares a
// statement again on whichever connections it happens to use.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	s := &stmt{conn: c, query: query}
	if _, again := c.connector.prepared.LoadOrStore(query, true); again {
		return s, nil
	}
	if err := voidEffect(ctx, c, "prepare", statement{Query: stored.Data(query)}, s.prepare); err != nil {
		c.connector.prepared.Delete(query)
		return nil, err
	}
	return s, nil
}

func (s *stmt) prepare(ctx context.Context) (err error) {
	if s.live != nil && s.in == s.conn.session() {
		return nil
	}
	_ = s.Close() // It belongs to another session, which may have ended.
	s.in = s.conn.session()
	s.live, err = s.in.PrepareContext(ctx, s.query)
	return err
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, s.query, args, func(ctx context.Context) (sql.Result, error) {
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		return s.live.ExecContext(ctx, liveArgs(args)...)
	})
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.query, args, func(ctx context.Context) (*sql.Rows, error) {
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		return s.live.QueryContext(ctx, liveArgs(args)...)
	})
}

// NumInput leaves the count to the live statement, whose error goes on the tape.
func (s *stmt) NumInput() int { return -1 }

// database/sql never calls these two when there are forms with a context.
func (s *stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (s *stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s *stmt) Close() error {
	if s.live == nil {
		return nil
	}
	return s.live.Close()
}

// An execResult is the result of "exec". A driver may refuse either number.
type execResult struct {
	ID            int64         `json:"last_insert_id,omitzero"`
	IDError       *stored.Error `json:"last_insert_id_error,omitzero"`
	Affected      int64         `json:"rows_affected"`
	AffectedError *stored.Error `json:"rows_affected_error,omitzero"`
}

func execResultOf(live sql.Result) (r execResult) {
	var err error
	if r.ID, err = live.LastInsertId(); err != nil {
		r.IDError = stored.Capture(err, nil)
	}
	if r.Affected, err = live.RowsAffected(); err != nil {
		r.AffectedError = stored.Capture(err, nil)
	}
	return r
}

func (r execResult) LastInsertId() (int64, error) { return r.ID, serve(r.IDError) }
func (r execResult) RowsAffected() (int64, error) { return r.Affected, serve(r.AffectedError) }

func serve(recorded *stored.Error) error {
	if recorded == nil {
		return nil
	}
	return recorded.Serve(nil)
}
