package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

func TestBehindPgBouncer(t *testing.T) {
	server := testserver.UsePostgres(t)
	const transaction, one = "pool_mode = transaction", "default_pool_size = 1"
	for name, config := range map[string][]string{
		"session":     nil,
		"transaction": {transaction, "server_round_robin = 1"},
		"pool of one": {transaction, one},
	} {
		t.Run(name, func(t *testing.T) {
			direct := server.NewDatabase(t)
			pooled := testserver.BehindPgBouncer(t, direct, config...)
			migration(t, pooled)
			must(t, testserver.Exec(t.Context(), direct, `DROP SCHEMA public CASCADE; CREATE SCHEMA audit`))
			var logs atomic.Int32
			newLog := func() string { return fmt.Sprint(pooled, "&search_path=audit&log=", logs.Add(1)) }
			ledgertest.Log(t, func(*testing.T) ledgertest.OpenLog {
				location := newLog()
				return func(ctx context.Context, opts ledger.Options) (*ledger.Log, error) {
					return postgres.Open(ctx, location, opts)
				}
			})
			lostAnswers(t, newLog)
			lostMarkAnswers(t, newLog)
		})
	}
	for name, config := range map[string][]string{
		"refused settings": {transaction, one},
		"ignored settings": {
			transaction, one, "ignore_startup_parameters = options,search_path,default_transaction_read_only",
		},
	} {
		t.Run(name, func(t *testing.T) {
			direct := server.NewDatabase(t)
			pooledSettings(t, direct, testserver.BehindPgBouncer(t, direct, config...))
		})
	}
}

func pooledSettings(t *testing.T, direct, pooled string) {
	must(t, testserver.Exec(t.Context(), direct, `CREATE SCHEMA "a b"`))
	for _, setting := range []string{
		`search_path=%22a%20b%22`,
		`options=-c%20search_path%3D%22a%5C%20b%22%20-cwork_mem%3D8MB`,
		`options=--search-path%3D%22a%5C%20b%22`,
		`options=-csearch_path%3Dpublic&search_path=%22a%20b%22`,
	} {
		at, err := open(t, pooled+"&"+setting, writing).Append(t.Context(), draft("x"))
		must(t, err)
		if head, err := open(t, direct+"&"+setting, ledger.Options{}).Head(t.Context()); err != nil || head != at[0] {
			t.Errorf("%s: appended at %v, but a direct reader finds %v, %v", setting, at, head, err)
		}
	}
	if _, err := postgres.Open(t.Context(), pooled, ledger.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the next client of the pooler's one session found a log: %v", err)
	}
	_, err := postgres.Open(t.Context(), pooled+"&default_transaction_read_only=on", writing)
	if !strings.Contains(fmt.Sprint(err), "read-only") {
		t.Errorf("opening read-only for writing: %v", err)
	}
	conn, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=exec")
	must(t, err)
	defer func() { must(t, conn.Close(t.Context())) }()
	const leftovers = `SELECT (SELECT count(*) FROM pg_prepared_statements) + count(*)
		FROM pg_settings WHERE source = 'session' AND name <> 'application_name'`
	var left int
	if err := conn.QueryRow(t.Context(), leftovers).Scan(&left); err != nil || left != 0 {
		t.Errorf("%d statements and settings were left in the session (%v)", left, err)
	}
}
