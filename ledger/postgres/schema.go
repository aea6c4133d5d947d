package postgres

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/pgclient"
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
	log       integer NOT NULL,
	name      text COLLATE "C" NOT NULL,
	commit_id bigint NOT NULL,
	value     bytea NOT NULL,
	PRIMARY KEY (log, name)
);
-- Whoever may read or append records may do as much with marks.
DO $$
DECLARE
	given record;
BEGIN
	FOR given IN SELECT grantee, privilege_type FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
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
func (b *backend) findLog(ctx context.Context, name string, opts ledger.Options) (id int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	create := opts.Write && !opts.MustExist
	version, err := schemaVersion(ctx, b.pool)
	if err != nil {
		return 0, err
	}
	if version == 0 && !create {
		return 0, errNoLog
	}
	if version < len(migrations) && opts.Write {
		err := b.changeSchema(ctx, func(tx *transaction) error { return migrate(ctx, tx) })
		if version > 0 && pgclient.HasCode(err, pgclient.InsufficientPrivilege) {
			err = fmt.Errorf("%w\nhint: as the tables' owner, run once: reprise audit-copy URL URL --log-only", err)
		}
		if err != nil {
			return 0, fmt.Errorf("creating or upgrading its tables: %w", err)
		}
	}
	const find = `SELECT id FROM reprise_logs WHERE name = $1`
	err = b.pool.Read(ctx, pgclient.Scan(&id), find, name)
	if err == nil && id == 0 {
		if !create {
			return 0, errNoLog
		}
		err = b.changeSchema(ctx, func(tx *transaction) error {
			const insert = `INSERT INTO reprise_logs (name) VALUES ($1) ON CONFLICT DO NOTHING`
			if _, err := tx.conn.Exec(ctx, insert, name); err != nil {
				return err
			}
			return tx.conn.QueryRow(ctx, find, name).Scan(&id)
		})
	}
	if err == nil && opts.Write {
		// This inserts nothing, but is refused to a reader and on a standby.
		err = b.pool.Read(ctx, pgclient.Scan(), insertRecords, id, 0, 0, []string{})
	}
	return id, err
}

// notExistError is a message that matches [fs.ErrNotExist].
type notExistError string

func (e notExistError) Error() string      { return string(e) }
func (notExistError) Is(target error) bool { return target == fs.ErrNotExist }

const errNoLog = notExistError("the database has no such audit log")

func (b *backend) changeSchema(ctx context.Context, change func(*transaction) error) error {
	var lock pgx.Batch
	lock.Queue(takeLock, 0)
	tx, err := b.begin(ctx, &lock)
	if err != nil {
		return err
	}
	defer tx.release()
	if err := change(tx); err != nil {
		return err
	}
	return tx.commit(ctx, new(pgx.Batch))
}

func schemaVersion(ctx context.Context, db reader) (version int, err error) {
	err = db.Read(ctx, pgclient.Scan(&version), `SELECT coalesce(max(version), 0) FROM reprise_migrations`)
	if pgclient.HasCode(err, pgclient.UndefinedTable) {
		return 0, nil
	}
	if version > len(migrations) {
		return 0, fmt.Errorf("its tables are at version %d: %w", version, ledger.ErrNewerFormat)
	}
	return version, err
}

func migrate(ctx context.Context, tx *transaction) error {
	// Any other encoding would refuse some records, after their effects had happened.
	encoding := tx.conn.Conn().PgConn().ParameterStatus("server_encoding")
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("the database's encoding is %s, and records need UTF8", encoding)
	}
	// The tables may be in a later schema of the search path, where new ones in the first would hide them.
	const stayInSchema = `SELECT set_config('search_path', relnamespace::regnamespace::text, true)
		FROM pg_class WHERE oid = to_regclass('reprise_migrations')`
	if _, err := tx.conn.Exec(ctx, stayInSchema); err != nil {
		return err
	}
	const create = `CREATE TABLE IF NOT EXISTS reprise_migrations
		(version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`
	if _, err := tx.conn.Exec(ctx, create); err != nil {
		return err
	}
	version, err := schemaVersion(ctx, tx)
	if err != nil {
		return err
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.conn.Exec(ctx, migrations[version]); err != nil {
			return err
		}
		if _, err := tx.conn.Exec(ctx, `INSERT INTO reprise_migrations (version) VALUES ($1)`, version+1); err != nil {
			return err
		}
	}
	return nil
}
