package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
)

// Lines streams the log in pages. A log that is open for writing gets only durable records, because a writer may
// answer a caller from them, as it does for a repeated idempotency key.
func (b *backend) Lines(ctx context.Context, from int64) (io.ReadCloser, int64, error) {
	r := &pages{backend: b, next: from, rows: firstPageRows}
	r.fetch = func() error {
		return retry(ctx, func(ctx context.Context) error { return r.fill(ctx, b.pool) })
	}
	var last []byte
	err := retry(ctx, func(ctx context.Context) error {
		return b.pool.Read(ctx, pgclient.Scan(&r.end, &last), selectLast, b.id)
	})
	if err == nil && b.writable {
		r.end, err = b.durableUpTo(ctx, r.end)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", b, err)
	}
	return io.NopCloser(r), max(r.end-from+1, 0) * int64(len(last)+1), nil
}

// durableUpTo waits until line is durable and returns it. If a failover has lost it, the result is the last line.
func (b *backend) durableUpTo(ctx context.Context, line int64) (int64, error) {
	if confirmed := b.confirmed.Load(); confirmed != nil && line <= confirmed.Line {
		return line, nil
	}
	head, err := b.Head(ctx)
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken || errors.Is(err, ledger.ErrNewerFormat) {
		return line, nil // the scan will report this error, or an earlier one
	}
	return min(line, head.Line), err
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

func (r *pages) fill(ctx context.Context, db reader) error {
	const query = `SELECT line, record FROM reprise_records
		WHERE log = $1 AND line BETWEEN $2 AND $3 ORDER BY line LIMIT $4`
	from := r.next
	err := db.Read(ctx, r.add, query, r.backend.id, from, r.end, r.rows)
	if err != nil {
		r.next = from
		r.page.Reset()
	}
	return err
}

func (r *pages) add(rows pgx.Rows) error {
	var line int64
	count := 0
	for r.page.Len() < 4*pageBytes && rows.Next() {
		if err := rows.Scan(&line, nil); err != nil {
			return err
		}
		record := rows.RawValues()[1]
		if line != r.next || len(bytes.TrimSpace(record)) == 0 || bytes.IndexByte(record, '\n') >= 0 {
			// Return the earlier rows first, since one of them may be broken too.
			if count > 0 {
				break
			}
			return &ledger.BrokenError{
				Line:   r.next,
				Reason: "has no row of its own in the table: rows were deleted, renumbered or edited",
			}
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

// reader is a pool or a transaction.
type reader interface {
	Read(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error
}
