package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/mark"
)

// marks keeps a log's own marks in a table. To a reader, a database that does not have the table yet has no marks.
type marks struct{ backend *backend }

func (b *backend) Marks() ledger.MarkStore { return marks{b} }

func (m marks) String() string { return "the table reprise_marks of " + m.backend.name }

// change runs a statement on one mark, commits as durably as an append does, and returns how many rows it changed.
func (m marks) change(ctx context.Context, sql, name string, args ...any) (rows int64, err error) {
	if !m.backend.writable {
		return 0, fmt.Errorf("%s: %w", m, ledger.ErrReadOnly)
	}
	if err := mark.Check(name); err != nil {
		return 0, err
	}
	err = pgx.BeginFunc(ctx, m.backend.pool, func(tx pgx.Tx) error {
		const waitForDisk = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
		if _, err := tx.Exec(ctx, waitForDisk); err != nil {
			return err
		}
		tag, err := tx.Exec(ctx, sql, append([]any{m.backend.id, name}, args...)...)
		rows = tag.RowsAffected()
		return err
	})
	return rows, err
}

// Mark is tried only once: after a lost answer, a second try could not tell its own row from a rival's.
func (m marks) Mark(ctx context.Context, name string, value []byte) error {
	const insert = `INSERT INTO reprise_marks (log, name, value) VALUES ($1, $2, coalesce($3, ''::bytea)) ON CONFLICT DO NOTHING`
	rows, err := m.change(ctx, insert, name, value)
	if err == nil && rows == 0 {
		return fmt.Errorf("the mark %s: %w", name, fs.ErrExist)
	}
	return err
}

func (m marks) SetMark(ctx context.Context, name string, value []byte) error {
	const upsert = `INSERT INTO reprise_marks (log, name, value) VALUES ($1, $2, coalesce($3, ''::bytea))
		ON CONFLICT (log, name) DO UPDATE SET value = excluded.value`
	_, err := m.change(ctx, upsert, name, value)
	return err
}

func (m marks) Unmark(ctx context.Context, name string) error {
	_, err := m.change(ctx, `DELETE FROM reprise_marks WHERE log = $1 AND name = $2`, name)
	return err
}

func (m marks) ReadMark(ctx context.Context, name string) (value []byte, err error) {
	if err := mark.Check(name); err != nil {
		return nil, err
	}
	found := false
	err = persist(ctx, func(ctx context.Context) error {
		err := m.backend.pool.QueryRow(ctx, `SELECT value FROM reprise_marks WHERE log = $1 AND name = $2`, m.backend.id, name).Scan(&value)
		found = err == nil
		if errors.Is(err, pgx.ErrNoRows) || isUndefinedTable(err) {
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
	const query = `SELECT name FROM reprise_marks WHERE log = $1 AND name >= $2 AND name < $2 || '~' AND name > $3 ORDER BY name LIMIT $4`
	for after := ""; ; {
		var names []string
		err := persist(ctx, func(ctx context.Context) error {
			rows, err := m.backend.pool.Query(ctx, query, m.backend.id, prefix, after, pageRows)
			if err == nil {
				names, err = pgx.CollectRows(rows, pgx.RowTo[string])
			}
			return err
		})
		if isUndefinedTable(err) {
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
