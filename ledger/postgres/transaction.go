package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// With a synchronous standby, a record is durable only once the standby has it, since a failover discards anything
// else. PostgreSQL makes that hard to know. It commits locally first, and only then waits for the standby. If the
// wait is cancelled, COMMIT succeeds with only a warning. If the session is ended or the server restarts, there is
// no answer at all. In each case the rows become visible to everyone, and a failover may still lose them.
//
// So a visible row is not known to be durable. The only proof is a commit that wrote to the write-ahead log (WAL)
// and returned without that warning; commit checks for both. The WAL is replicated in order, so such a commit also
// proves every row that its transaction could see. A transaction that only read, and whose caller will act on what
// it read, therefore ends with confirm, which writes an empty WAL message and commits that.

var (
	errUnconfirmed = errors.New("the synchronous standby has not confirmed the commit")
	errStandby     = errors.New("the server is a read-only standby")
)

// hasStandby is true on a primary whose commits wait for a standby.
const hasStandby = `(current_setting('synchronous_standby_names') <> '' AND NOT pg_is_in_recovery())`

// setUp overrides any defaults that would keep a commit from waiting or hide the warning, and has
// the server end the transaction of a writer that has gone silent.
const setUp = `SELECT pg_is_in_recovery(), ` + hasStandby + `,
	set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true),
	set_config('client_min_messages', 'warning', true),
	set_config('idle_in_transaction_session_timeout', '10s', true)`

// transaction is a transaction on the primary. The caller must release it.
type transaction struct {
	conn       *pgxpool.Conn
	hasStandby bool
}

// begin starts a transaction and runs some statements in it, all in one round trip.
func (b *backend) begin(ctx context.Context, statements *pgx.Batch) (*transaction, error) {
	conn, err := b.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	tx := &transaction{conn: conn}
	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	b.pool.QueueSettings(&batch)
	batch.Queue(setUp).QueryRow(func(row pgx.Row) error {
		var inRecovery bool
		if err := row.Scan(&inRecovery, &tx.hasStandby, nil, nil, nil); err != nil || !inRecovery {
			return err
		}
		// A standby may be behind, so its rows prove nothing. A retry may find it promoted, or reach another host.
		return errStandby
	})
	batch.QueuedQueries = append(batch.QueuedQueries, statements.QueuedQueries...)
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		tx.release()
		return nil, err
	}
	return tx, nil
}

// Read is [pgclient.Pool.Read] in the transaction.
func (tx *transaction) Read(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	var batch pgx.Batch
	batch.Queue(sql, args...).Query(read)
	return tx.conn.SendBatch(ctx, &batch).Close()
}

// release gives the connection back. The pool closes one that is still in a transaction, which rolls that back.
func (tx *transaction) release() { tx.conn.Release() }

// rollBack ends the transaction so that the pool can reuse the connection. If it fails, release closes the
// connection.
func (tx *transaction) rollBack(ctx context.Context) { _, _ = tx.conn.Exec(ctx, "ROLLBACK") }

// commit runs the last statements, which may be none, and commits. If the transaction changed something
// and the error is nil, then that and all that it saw would survive a power cut or a failover.
func (tx *transaction) commit(ctx context.Context, last *pgx.Batch) error {
	notes := tx.conn.Conn().PgConn().CustomData()
	delete(notes, waitCancelled)
	last.Queue("COMMIT")
	err := tx.conn.SendBatch(ctx, last).Close()
	switch {
	case err == nil && notes[waitCancelled] != nil:
		return fmt.Errorf("%w: the wait for it was cancelled", errUnconfirmed)
	case tx.hasStandby && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w in time\n"+
			"hint: see pg_stat_replication on the primary, and bring the standby back", errUnconfirmed)
	}
	return err
}

// confirm ends a transaction that changed nothing. If the error is nil, all that the transaction saw is durable.
func (tx *transaction) confirm(ctx context.Context) error {
	if !tx.hasStandby {
		tx.rollBack(ctx) // without a standby, a commit is on disk before it is visible
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, retryPeriod)
	defer cancel()
	// A commit waits only if it has something in the WAL. An empty message needs no table and no privilege.
	var batch pgx.Batch
	batch.Queue(`SELECT pg_logical_emit_message(true, 'reprise', ''::text)`)
	return tx.commit(ctx, &batch)
}

// waitCancelled is the key under which onNotice leaves a note on a connection.
const waitCancelled = "wait cancelled"

// onNotice notes on the connection that a wait for the standby was cancelled. It recognises the warning by the
// source file that raised it, since the warning has no code of its own and its text is translated. A warning that
// names no file is assumed to be that one.
func onNotice(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" && (notice.File == "syncrep.c" || notice.File == "") {
		conn.CustomData()[waitCancelled] = true
	}
}
