package postgres_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

// released returns a database with the tables of schema version 1, and a log of 16 records.
func released(t *testing.T, server *testserver.Postgres) string {
	location := server.NewDatabase(t)
	dump, err := os.ReadFile("../../internal/compat/testdata/v1/postgres.sql")
	must(t, err)
	must(t, testserver.Exec(t.Context(), location, string(dump)))
	return location
}

func wantDenied(t *testing.T, what string, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), "permission denied") {
		t.Errorf("%s: got %v, want it denied", what, err)
	}
}

func upgrade(t *testing.T, server *testserver.Postgres) {
	location := released(t, server)
	must(t, testserver.Exec(t.Context(), location, `
		CREATE ROLE "Writer"; CREATE ROLE auditor; CREATE ROLE stranger; CREATE ROLE keeper;
		ALTER TABLE reprise_records OWNER TO keeper;
		GRANT SELECT ON ALL TABLES IN SCHEMA public TO "Writer", auditor, keeper;
		GRANT INSERT ON reprise_records TO "Writer"`))

	reader := open(t, location+"&role=auditor", ledger.Options{})
	if summary, err := reader.Scan(t.Context(), ledger.ScanOptions{}, nil); err != nil || summary.Records != 16 {
		t.Errorf("before the upgrade a reader finds %+v, %v", summary, err)
	}
	if _, err := reader.Marks().ReadMark(t.Context(), "claim"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a mark before the upgrade: %v", err)
	}
	if names, err := ledger.ListMarks(t.Context(), reader.Marks(), ""); err != nil || names != nil {
		t.Errorf("before the upgrade the marks are %v, %v", names, err)
	}
	_, err := postgres.Open(t.Context(), location+"&role=Writer", writing)
	if !strings.Contains(fmt.Sprint(err), "as the tables' owner") {
		t.Errorf("a writer who may not upgrade: %v", err)
	}
	testserver.Await(t, location, `SELECT to_regclass('reprise_marks') IS NULL`)

	// A schema that is earlier in the search path must not get tables of its own.
	must(t, testserver.Exec(t.Context(), location, `CREATE SCHEMA reprise`))
	open(t, location, writing)
	for i, role := range []string{"Writer", "keeper"} {
		l := open(t, location+"&role="+role, writing)
		must(t, l.Bind(t.Context(), l.Marks()))
		if at, err := l.Append(t.Context(), draft("new")); err != nil || at[0].Line != int64(17+i) {
			t.Fatalf("%s appended at %v, %v", role, at, err)
		}
		must(t, l.Marks().Unmark(t.Context(), "claim"))
		must(t, l.Marks().Mark(t.Context(), "claim", nil))
		must(t, l.Marks().SetMark(t.Context(), "claim", []byte(role)))
		if value, err := reader.Marks().ReadMark(t.Context(), "claim"); err != nil || string(value) != role {
			t.Errorf("the reader finds the mark %q, %v", value, err)
		}
	}
	as := func(role, sql string) error { return testserver.Exec(t.Context(), location+"&role="+role, sql) }
	wantDenied(t, "a reader deleting marks", as("auditor", `DELETE FROM reprise_marks`))
	wantDenied(t, "a stranger reading marks", as("stranger", `SELECT FROM reprise_marks`))
	wantDenied(t, "a writer deleting records", as("Writer", `DELETE FROM reprise_records`))
}

func deletedTail(t *testing.T, server *testserver.Postgres) {
	for cut, want := range map[string]error{
		`DELETE FROM reprise_records WHERE line > 2`: ledger.ErrCut,
		`TRUNCATE reprise_records`:                   ledger.ErrOtherLog,
	} {
		location := server.NewDatabase(t)
		store, err := ledger.OpenDir(t.Context(), t.TempDir(), writing)
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		first := open(t, location, writing)
		must(t, first.Bind(t.Context(), store))
		must(t, first.Bind(t.Context(), first.Marks()))
		_, err = first.Append(t.Context(), draft("a"), draft("b"), draft("c"))
		must(t, err)
		unbound := open(t, location, writing)

		must(t, testserver.Exec(t.Context(), location, cut))
		for _, l := range []*ledger.Log{first, unbound} {
			if _, err := l.Append(t.Context(), draft("d")); !errors.Is(err, ledger.ErrCut) {
				t.Errorf("%s: an open log appended: %v", cut, err)
			}
			if err := l.Check(t.Context()); !errors.Is(err, ledger.ErrCut) {
				t.Errorf("%s: an open log's check: %v", cut, err)
			}
		}
		fresh := open(t, location, writing)
		for _, marks := range []ledger.MarkStore{store, fresh.Marks()} {
			if err := fresh.Bind(t.Context(), marks); !errors.Is(err, want) {
				t.Errorf("%s: binding %s to a new log: got %v, want %v", cut, marks, err, want)
			}
		}
	}
}
