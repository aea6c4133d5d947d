package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
)

// Head returns the last record's position. If the server has a synchronous standby, Head first makes sure that the
// standby has that record; transaction.go explains how.
func (b *backend) Head(ctx context.Context) (head ledger.Position, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		var mayBeUnconfirmed bool
		var batch pgx.Batch
		b.pool.QueueSettings(&batch)
		batch.Queue(`SELECT ` + hasStandby).Query(pgclient.Scan(&mayBeUnconfirmed))
		batch.Queue(selectLast, b.id).Query(scanHead(&head))
		if err := b.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if !mayBeUnconfirmed || b.isConfirmed(head) {
			return nil
		}
		// The head is read again, since this transaction may be on another server.
		var again pgx.Batch
		again.Queue(selectLast, b.id).Query(scanHead(&head))
		tx, err := b.begin(ctx, &again)
		if err != nil {
			return err
		}
		defer tx.release()
		return b.confirmHead(ctx, tx, head)
	})
	if err != nil {
		return ledger.Position{}, err
	}
	return head, nil
}

// confirmHead makes sure that head is durable, and ends tx, which has read head and written nothing.
func (b *backend) confirmHead(ctx context.Context, tx *transaction, head ledger.Position) error {
	if b.isConfirmed(head) {
		tx.rollBack(ctx)
		return nil
	}
	if err := tx.confirm(ctx); err != nil {
		return err
	}
	b.confirmed.Store(&head)
	return nil
}

func (b *backend) isConfirmed(head ledger.Position) bool {
	confirmed := b.confirmed.Load()
	return confirmed != nil && *confirmed == head
}

// scanHead returns a function that reads the result of selectLast.
func scanHead(head *ledger.Position) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		*head = ledger.Position{}
		var line int64
		var raw []byte
		if err := pgclient.Scan(&line, &raw)(rows); err != nil || line == 0 {
			return err
		}
		record, err := ledger.ParseRecord(line, raw)
		*head = record.Position
		return err
	}
}
