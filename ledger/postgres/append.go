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

// commit identifies one attempt to add lines. Its random id tells its rows from another writer's, which can have
// exactly the same bytes if they were written in the same second.
type commit struct {
	id   int64
	last int64 // the line that it ends at
}

// Extend adds lines in one transaction, under an advisory lock on the log.
//
// If the connection is lost after COMMIT was sent, the lines may or may not have been added. Extend then takes the
// lock again and looks for its commit's id. If the id is there the commit succeeded, and if not it calls build
// again.
//
// Extend makes the head that build saw durable even if build adds nothing, because callers act on what they saw.
func (b *backend) Extend(ctx context.Context, build func(ledger.Tail) ([]byte, ledger.Position)) error {
	// Cancelling ctx cancels the retries, except while a commit is unresolved: its result must be found out even if
	// the callers have gone. stop disconnects the two contexts for that time.
	retryCtx, cancelRetries := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRetries()
	stop := context.AfterFunc(ctx, cancelRetries)
	defer func() { stop() }()

	var unresolved *commit
	err := retry(retryCtx, func(attempt context.Context) error {
		end, committed, err := b.lockTail(attempt, unresolved)
		if err != nil {
			return err
		}
		defer end.tx.release()
		if committed {
			return b.confirmHead(attempt, end.tx, end.head)
		}
		if unresolved != nil {
			// The earlier attempt certainly did not commit, so the callers may cancel again.
			unresolved = nil
			stop = context.AfterFunc(ctx, cancelRetries)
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
		unresolved = &commit{id: rand.Int64(), last: last.Line}
		var batch pgx.Batch
		records := strings.Split(string(lines[:len(lines)-1]), "\n")
		batch.Queue(insertRecords, b.id, end.head.Line, unresolved.id, records)
		err = end.tx.commit(attempt, &batch)
		if err == nil {
			b.confirmed.Store(&last)
		} else if !isTransient(err) {
			unresolved = nil // the server refused the commit
		}
		return err
	})
	switch {
	case err == nil || unresolved == nil:
		return err
	case errors.Is(err, errUnconfirmed):
		return fmt.Errorf("the records may be on the primary, but a failover could lose them: %w", err)
	}
	return fmt.Errorf("the server did not say whether the records were added, and could not be asked again: %w", err)
}

// lockTail begins a transaction, takes the log's lock and reads its head. Once it has the lock, any earlier
// transaction of this writer has ended, so it can also tell for certain whether that one committed.
func (b *backend) lockTail(ctx context.Context, earlier *commit) (end *tail, committed bool, err error) {
	end = &tail{backend: b}
	var batch pgx.Batch
	batch.Queue(takeLock, b.id)
	batch.Queue(selectLast, b.id).Query(scanHead(&end.head))
	end.prefetch(&batch, b.lastLine)
	if earlier != nil {
		batch.Queue(selectCommit, b.id, earlier.last, earlier.id).Query(pgclient.Scan(&committed))
	}
	end.tx, err = b.begin(ctx, &batch)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("timed out waiting for the log's lock; "+
			"its holder may be waiting for a standby that is down: %w", err)
	}
	return end, committed, err
}
