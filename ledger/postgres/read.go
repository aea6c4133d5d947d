package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/ledger"
)

func (b *backend) Lines(ctx context.Context, from int64) (io.ReadCloser, int64, error) {
	r := &pages{backend: b, next: from, rows: firstPageRows}
	r.fetch = func() error {
		return persist(ctx, func(ctx context.Context) error { return r.fill(ctx, b.pool) })
	}
	var last []byte
	err := persist(ctx, func(ctx context.Context) error {
		err := b.pool.QueryRow(ctx, selectLast, b.id).Scan(&r.end, &last)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", b, err)
	}
	return io.NopCloser(r), max(r.end-from+1, 0) * int64(len(last)+1), nil
}

// pages reads a log with one short query after another. So a slow reader holds
// no connection and no snapshot, and carries on after a restart of the server.
type pages struct {
	backend   *backend
	fetch     func() error // calls fill
	next, end int64
	rows      int // to ask for next time
	page      bytes.Buffer
}

const (
	pageBytes     = 1 << 20
	pageRows      = 4096
	firstPageRows = 64
)

func (r *pages) Read(p []byte) (int, error) {
	if r.page.Len() == 0 {
		if r.next > r.end {
			return 0, io.EOF
		}
		if err := r.fetch(); err != nil {
			return 0, fmt.Errorf("reading %s: %w", r.backend, err)
		}
	}
	return r.page.Read(p)
}

func (r *pages) fill(ctx context.Context, db querier) error {
	const query = `SELECT line, record FROM reprise_records WHERE log = $1 AND line BETWEEN $2 AND $3 ORDER BY line LIMIT $4`
	rows, err := db.Query(ctx, query, r.backend.id, r.next, r.end, r.rows)
	if err != nil {
		return err
	}
	defer rows.Close()
	var line int64
	count := 0
	for r.page.Len() < 4*pageBytes && rows.Next() {
		if err := rows.Scan(&line, nil); err != nil {
			return err
		}
		record := rows.RawValues()[1]
		if line != r.next || len(bytes.TrimSpace(record)) == 0 || bytes.IndexByte(record, '\n') >= 0 {
			// The rows before it come first, since one of them may be broken too.
			if count > 0 {
				break
			}
			return &ledger.BrokenError{Line: r.next, Reason: "has no row of its own in the table: rows were deleted, renumbered or edited"}
		}
		r.page.Write(record)
		r.page.WriteByte('\n')
		r.next++
		count++
	}
	if count > 0 {
		r.rows = min(max(count*pageBytes/r.page.Len(), 1), 4*r.rows, pageRows)
		return nil
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return &ledger.BrokenError{Line: r.next, Reason: "was deleted from the table while the log was being read"}
}
