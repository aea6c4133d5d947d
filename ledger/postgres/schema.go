package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reprise/reprise/ledger"
)

// migrations take the schema from one version to the next. Once released, one never changes.
var migrations = []string{`
CREATE TABLE reprise_logs (
	id   integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	name text NOT NULL UNIQUE
);
CREATE TABLE reprise_records (
	log       integer NOT NULL,
	line      bigint NOT NULL CHECK (line > 0),
	commit_id bigint NOT NULL,
	record    text NOT NULL,
	PRIMARY KEY (log, line)
)`, `
CREATE TABLE reprise_marks (
	log   integer NOT NULL,
	name  text COLLATE "C" NOT NULL,
	value bytea NOT NULL,
	PRIMARY KEY (log, name)
);
-- Whoever may read or append records may do as much with marks.
DO $$
DECLARE
	given record;
BEGIN
	FOR given IN SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl)
		WHERE oid = 'reprise_records'::regclass AND privilege_type IN ('SELECT', 'INSERT')
	LOOP
		EXECUTE format('GRANT %s ON reprise_marks TO %s',
			CASE given.privilege_type WHEN 'SELECT' THEN 'SELECT' ELSE 'SELECT, INSERT, UPDATE, DELETE' END,
			CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
	END LOOP;
END $$`}

// lockClass is the first key of our advisory locks. The second is a log's id, or 0 for the schema.
const lockClass = 0x72707273

// findLog returns a log's id, and with opts.Write makes sure that it can be appended to.
func findLog(ctx context.Context, pool *pgxpool.Pool, name string, opts ledger.Options) (id int32, err error) {
	create := opts.Write && !opts.MustExist
	version, err := schemaVersion(ctx, pool)
	if err != nil {
		return 0, err
	}
	if version == 0 && !create {
		return 0, errNoLog
	}
	if version < len(migrations) && opts.Write {
		if err := locked(ctx, pool, func(tx pgx.Tx) error { return migrate(ctx, tx) }); err != nil {
			return 0, fmt.Errorf("creating or upgrading its tables: %w", err)
		}
	}
	const find = `SELECT id FROM reprise_logs WHERE name = $1`
	err = pool.QueryRow(ctx, find, name).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		if !create {
			return 0, errNoLog
		}
		err = locked(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `INSERT INTO reprise_logs (name) VALUES ($1) ON CONFLICT DO NOTHING`, name); err != nil {
				return err
			}
			return tx.QueryRow(ctx, find, name).Scan(&id)
		})
	}
	if err == nil && opts.Write {
		// This inserts nothing, but is refused to a reader and on a standby.
		_, err = pool.Exec(ctx, insertRecords, id, 0, 0, []string{})
	}
	return id, err
}

type absent string

func (e absent) Error() string      { return string(e) }
func (absent) Is(target error) bool { return target == fs.ErrNotExist }

const errNoLog = absent("the database has no such audit log")

func locked(ctx context.Context, pool *pgxpool.Pool, change func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, takeLock, 0); err != nil {
			return err
		}
		return change(tx)
	})
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func schemaVersion(ctx context.Context, db querier) (version int, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM reprise_migrations`).Scan(&version)
	if isUndefinedTable(err) {
		return 0, nil
	}
	if version > len(migrations) {
		return 0, fmt.Errorf("its tables are at version %d: %w", version, ledger.ErrNewerFormat)
	}
	return version, err
}

func isUndefinedTable(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "42P01"
}

func migrate(ctx context.Context, tx pgx.Tx) error {
	// Any other encoding would refuse some records, after their effects had happened.
	if encoding := tx.Conn().PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("the database's encoding is %s, and records need UTF8", encoding)
	}
	const create = `CREATE TABLE IF NOT EXISTS reprise_migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`
	if _, err := tx.Exec(ctx, create); err != nil {
		return err
	}
	version, err := schemaVersion(ctx, tx)
	for ; err == nil && version < len(migrations); version++ {
		if _, err = tx.Exec(ctx, migrations[version]); err == nil {
			_, err = tx.Exec(ctx, `INSERT INTO reprise_migrations (version) VALUES ($1)`, version+1)
		}
	}
	return err
}
