package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reprise/reprise/ledger"
)

// takeLock also makes the commit wait for the disk whatever the server's default
// is, and has the server end the transaction of a writer that has gone silent.
var takeLock = fmt.Sprintf(`SELECT
	set_config('idle_in_transaction_session_timeout', '10s', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
	pg_advisory_xact_lock(%d, $1)`, lockClass)

const (
	selectLast    = `SELECT line, record FROM reprise_records WHERE log = $1 ORDER BY line DESC LIMIT 1`
	selectCommit  = `SELECT EXISTS (SELECT FROM reprise_records WHERE log = $1 AND line = $2 AND commit_id = $3)`
	insertRecords = `INSERT INTO reprise_records (log, line, commit_id, record)
		SELECT $1, $2::bigint + n, $3, record FROM unnest($4::text[]) WITH ORDINALITY AS new (record, n)`
)

// commit is one try at adding lines. Its id tells its rows from another
// writer's, which can have the very same bytes if they are of the same second.
type commit struct {
	id   int64
	last int64 // the line that it ends at
}

func (b *backend) Extend(ctx context.Context, build func(ledger.Tail) ([]byte, ledger.Position)) error {
	// Once a commit has been sent, its outcome is sought even if the callers have gone.
	seeking, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stop := context.AfterFunc(ctx, giveUp)
	defer func() { stop() }()

	var inDoubt *commit
	err := persist(seeking, func(attempt context.Context) error {
		conn, err := b.pool.Acquire(attempt)
		if err != nil {
			return err
		}
		// The pool closes a connection that is still in a transaction, which rolls that back.
		defer conn.Release()
		end, landed, err := b.begin(attempt, conn, inDoubt)
		if err != nil {
			return err
		}
		if inDoubt != nil && !landed {
			inDoubt, stop = nil, context.AfterFunc(ctx, giveUp)
		}
		var lines []byte
		var last ledger.Position
		if !landed {
			lines, last = build(end)
			b.lastLine = last.Line
		}
		if end.err != nil {
			return end.err
		}
		if len(lines) == 0 {
			_, _ = conn.Exec(attempt, "ROLLBACK") // only to keep the connection
			return nil
		}
		if !stop() {
			return context.Canceled
		}
		inDoubt = &commit{id: rand.Int64(), last: last.Line}
		var batch pgx.Batch
		batch.Queue(insertRecords, b.id, end.head.Line, inDoubt.id, strings.Split(string(lines[:len(lines)-1]), "\n"))
		batch.Queue("COMMIT")
		if err = conn.SendBatch(attempt, &batch).Close(); err != nil && !passing(err) {
			inDoubt = nil // the server said no
		}
		return err
	})
	if err != nil && inDoubt != nil {
		return fmt.Errorf("the server did not say whether the records were added, and could not be asked again: %w", err)
	}
	return err
}

// begin takes the log's lock and reads its head. By then any earlier transaction
// of ours has ended, so it can also tell for certain whether that one landed.
func (b *backend) begin(ctx context.Context, conn *pgxpool.Conn, earlier *commit) (end *tail, landed bool, err error) {
	end = &tail{backend: b, conn: conn}
	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	batch.Queue(takeLock, b.id)
	batch.Queue(selectLast, b.id).QueryRow(func(row pgx.Row) (err error) {
		end.head, err = position(row)
		return err
	})
	end.prefetch(&batch, b.lastLine)
	if earlier != nil {
		batch.Queue(selectCommit, b.id, earlier.last, earlier.id).QueryRow(func(row pgx.Row) error { return row.Scan(&landed) })
	}
	err = conn.SendBatch(ctx, &batch).Close()
	return end, landed, err
}

// position reads the result of selectLast.
func position(row pgx.Row) (ledger.Position, error) {
	var line int64
	var raw []byte
	if err := row.Scan(&line, &raw); errors.Is(err, pgx.ErrNoRows) {
		return ledger.Position{}, nil
	} else if err != nil {
		return ledger.Position{}, err
	}
	record, err := ledger.ParseRecord(line, raw)
	return record.Position, err
}

func (b *backend) Head(ctx context.Context) (head ledger.Position, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		head, err = position(b.pool.QueryRow(ctx, selectLast, b.id))
		return err
	})
	return head, err
}
