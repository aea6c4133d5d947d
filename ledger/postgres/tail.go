package postgres

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/ledger"
)

// tail reads the end of a log in the transaction that holds its lock.
type tail struct {
	backend *backend
	tx      *transaction
	head    ledger.Position
	err     error // of a read, after which the transaction is of no use

	fetchedLine int64
	fetched     []byte // nil if there is no such line
}

// prefetch adds to batch a query for the line at which this process last saw the log end. If others have appended
// since, that line is needed next, and a separate round trip for it would hold the lock for longer.
func (t *tail) prefetch(batch *pgx.Batch, line int64) {
	const query = `SELECT record FROM reprise_records WHERE log = $1 AND line = $2`
	t.fetchedLine = line
	batch.Queue(query, t.backend.id, line).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(&t.fetched); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return nil
	})
}

func (t *tail) Head() ledger.Position { return t.head }

func (t *tail) Lines(ctx context.Context, from int64) (io.Reader, error) {
	r := &pages{backend: t.backend, next: from, end: t.head.Line, rows: firstPageRows}
	if t.fetched != nil && from == t.fetchedLine {
		r.page.Write(t.fetched)
		r.page.WriteByte('\n')
		r.next++
	}
	r.fetch = func() error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		t.err = r.fill(ctx, t.tx)
		return t.err
	}
	return r, nil
}
