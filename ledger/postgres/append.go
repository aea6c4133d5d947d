package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
)

var takeLock = fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d, $1)`, lockClass)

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

// Extend makes the head that build saw durable even if build adds nothing, since callers act on what they saw.
func (b *backend) Extend(ctx context.Context, build func(ledger.Tail) ([]byte, ledger.Position)) error {
	// Once a commit has been sent, its outcome is sought even if the callers have gone.
	seeking, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stop := context.AfterFunc(ctx, giveUp)
	defer func() { stop() }()

	var inDoubt *commit
	err := persist(seeking, func(attempt context.Context) error {
		end, landed, err := b.lockTail(attempt, inDoubt)
		if err != nil {
			return err
		}
		defer end.tx.release()
		if landed {
			return b.confirmHead(attempt, end.tx, end.head)
		}
		if inDoubt != nil {
			inDoubt, stop = nil, context.AfterFunc(ctx, giveUp)
		}
		lines, last := build(end)
		b.lastLine = last.Line
		if end.err != nil {
			return end.err
		}
		if len(lines) == 0 {
			return b.confirmHead(attempt, end.tx, end.head)
		}
		if !stop() {
			return context.Canceled
		}
		inDoubt = &commit{id: rand.Int64(), last: last.Line}
		var batch pgx.Batch
		batch.Queue(insertRecords, b.id, end.head.Line, inDoubt.id, strings.Split(string(lines[:len(lines)-1]), "\n"))
		err = end.tx.commit(attempt, &batch)
		if err == nil {
			b.confirmed.Store(&last)
		} else if !passing(err) {
			inDoubt = nil // the server said no
		}
		return err
	})
	switch {
	case err == nil || inDoubt == nil:
		return err
	case errors.Is(err, errUnconfirmed):
		return fmt.Errorf("the records may be on the primary, but a failover could lose them: %w", err)
	}
	return fmt.Errorf("the server did not say whether the records were added, and could not be asked again: %w", err)
}

// lockTail begins a transaction, takes the log's lock and reads its head. By then any earlier
// transaction of ours has ended, so it can also tell for certain whether that one landed.
func (b *backend) lockTail(ctx context.Context, earlier *commit) (end *tail, landed bool, err error) {
	end = &tail{backend: b}
	var batch pgx.Batch
	batch.Queue(takeLock, b.id)
	batch.Queue(selectLast, b.id).Query(scanHead(&end.head))
	end.prefetch(&batch, b.lastLine)
	if earlier != nil {
		batch.Queue(selectCommit, b.id, earlier.last, earlier.id).Query(pgclient.Scan(&landed))
	}
	end.tx, err = b.begin(ctx, &batch)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the log's lock did not come free, as when a writer waits for a standby that is down: %w", err)
	}
	return end, landed, err
}
