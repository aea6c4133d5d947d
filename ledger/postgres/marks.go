package postgres

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/mark"
)

// marks keeps a log's own marks in a table. If an older schema lacks the table, a reader sees no marks.
type marks struct{ backend *backend }

func (b *backend) Marks() ledger.MarkStore { return marks{b} }

func (m marks) String() string { return "the table reprise_marks of " + m.backend.name }

// change runs some statements on one mark, and commits as durably as an append does. queue adds the statements,
// which must set changed if they write a row.
//
// The statements are retried if their result is unknown. COMMIT is sent only after they have locked their row, so
// an earlier attempt cannot commit after a later one.
func (m marks) change(ctx context.Context, name string, queue func(batch *pgx.Batch, changed *bool)) error {
	if !m.backend.writable {
		return fmt.Errorf("%s: %w", m, ledger.ErrReadOnly)
	}
	if err := mark.Check(name); err != nil {
		return err
	}
	return retry(ctx, func(ctx context.Context) error {
		var batch pgx.Batch
		var changed bool
		queue(&batch, &changed)
		tx, err := m.backend.begin(ctx, &batch)
		if err != nil {
			return err
		}
		defer tx.release()
		if !changed {
			return tx.confirm(ctx) // what it read may be from a commit that the standby lacks
		}
		return tx.commit(ctx, new(pgx.Batch))
	})
}

// insertMark gives a mark a random commit_id, which it keeps until it is removed.
const insertMark = `INSERT INTO reprise_marks (log, name, commit_id, value) VALUES ($1, $2, $3, coalesce($4, ''::bytea))`

func (m marks) Mark(ctx context.Context, name string, value []byte) error {
	const isOurs = `SELECT EXISTS (SELECT FROM reprise_marks WHERE log = $1 AND name = $2 AND commit_id = $3)`
	id := rand.Int64()
	ours := false
	err := m.change(ctx, name, func(batch *pgx.Batch, changed *bool) {
		const insert = insertMark + ` ON CONFLICT DO NOTHING RETURNING true`
		batch.Queue(insert, m.backend.id, name, id, value).Query(pgclient.Scan(changed))
		batch.Queue(isOurs, m.backend.id, name, id).Query(pgclient.Scan(&ours))
	})
	if err == nil && !ours {
		return fmt.Errorf("the mark %s: %w", name, fs.ErrExist)
	}
	return err
}

func (m marks) SetMark(ctx context.Context, name string, value []byte) error {
	const upsert = insertMark + ` ON CONFLICT (log, name) DO UPDATE SET value = excluded.value RETURNING true`
	return m.change(ctx, name, func(batch *pgx.Batch, changed *bool) {
		batch.Queue(upsert, m.backend.id, name, rand.Int64(), value).Query(pgclient.Scan(changed))
	})
}

func (m marks) Unmark(ctx context.Context, name string) error {
	const remove = `DELETE FROM reprise_marks WHERE log = $1 AND name = $2 AND commit_id = coalesce($3, commit_id)
		RETURNING true, commit_id`
	// A retry deletes only the row that the first attempt saw, and not a mark that someone has made since.
	var id *int64
	return m.change(ctx, name, func(batch *pgx.Batch, changed *bool) {
		batch.Queue(remove, m.backend.id, name, id).Query(pgclient.Scan(changed, &id))
	})
}

func (m marks) ReadMark(ctx context.Context, name string) (value []byte, err error) {
	if err := mark.Check(name); err != nil {
		return nil, err
	}
	found := false
	err = retry(ctx, func(ctx context.Context) error {
		const query = `SELECT true, value FROM reprise_marks WHERE log = $1 AND name = $2`
		err := m.backend.pool.Read(ctx, pgclient.Scan(&found, &value), query, m.backend.id, name)
		if pgclient.HasCode(err, pgclient.UndefinedTable) {
			return nil
		}
		return err
	})
	if err == nil && !found {
		return nil, fmt.Errorf("the mark %s: %w", name, fs.ErrNotExist)
	}
	return value, err
}

func (m marks) EachMark(ctx context.Context, prefix string, visit func(string) error) error {
	// No character of a name sorts after the tilde.
	const query = `SELECT name FROM reprise_marks WHERE log = $1 AND name >= $2 AND name < $2 || '~'
		AND name > $3 ORDER BY name LIMIT $4`
	for after := ""; ; {
		var names []string
		err := retry(ctx, func(ctx context.Context) error {
			return m.backend.pool.Read(ctx, func(rows pgx.Rows) (err error) {
				names, err = pgx.CollectRows(rows, pgx.RowTo[string])
				return err
			}, query, m.backend.id, prefix, after, pageRows)
		})
		if pgclient.HasCode(err, pgclient.UndefinedTable) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
		if len(names) < pageRows {
			return nil
		}
		after = names[len(names)-1]
	}
}
