package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var writing = ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1, 0) }}

func open(t *testing.T, location string, opts ledger.Options) *ledger.Log {
	t.Helper()
	l, err := postgres.Open(t.Context(), location, opts)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func draft(remark string) ledger.Draft {
	return ledger.Draft{Kind: "test", Members: []byte(`{"remark":"` + remark + `"}`)}
}

func TestPostgres(t *testing.T) {
	server := testserver.UsePostgres(t)
	shared := server.NewDatabase(t)
	var logs atomic.Int32
	newLog := func() string { return fmt.Sprint(shared, "&log=", logs.Add(1)) }

	t.Run("conformance", func(t *testing.T) {
		ledgertest.Log(t, func(*testing.T) ledgertest.OpenLog {
			location := newLog()
			return func(ctx context.Context, opts ledger.Options) (*ledger.Log, error) {
				return postgres.Open(ctx, location, opts)
			}
		})
	})
	t.Run("migration", func(t *testing.T) { migration(t, server.NewDatabase(t)) })
	t.Run("edited rows", func(t *testing.T) { editedRows(t, shared, newLog) })
	t.Run("lost answers", func(t *testing.T) { lostAnswers(t, newLog) })
	t.Run("lost answers about marks", func(t *testing.T) { lostMarkAnswers(t, newLog) })
	t.Run("deleted tail", func(t *testing.T) { deletedTail(t, server) })
	t.Run("settings", func(t *testing.T) { settings(t, server.NewDatabase(t)) })
}

func migration(t *testing.T, location string) {
	if _, err := postgres.Open(t.Context(), location, ledger.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading an empty database: %v", err)
	}
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() {
			l, err := postgres.Open(t.Context(), location, writing)
			if err == nil {
				_, err = l.Append(t.Context(), draft("first"))
				err = errors.Join(err, l.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	summary, err := open(t, location, ledger.Options{}).Scan(t.Context(), ledger.ScanOptions{}, nil)
	if err != nil || summary.Records != 5 {
		t.Errorf("five first writers left %+v, %v", summary, err)
	}
	must(t, testserver.Exec(t.Context(), location, `INSERT INTO reprise_migrations VALUES (99)`))
	for _, opts := range []ledger.Options{{}, writing} {
		if _, err := postgres.Open(t.Context(), location, opts); !errors.Is(err, ledger.ErrNewerFormat) {
			t.Errorf("a newer schema: %v", err)
		}
	}
}

func editedRows(t *testing.T, database string, newLog func() string) {
	for edit, want := range map[string]int64{
		`UPDATE reprise_records SET record = replace(record, '"b"', '"x"') WHERE line = 2`: 3,
		`UPDATE reprise_records SET record = '' WHERE line = 3`:                            3,
		`UPDATE reprise_records SET record = '{"torn' WHERE line = 3`:                      3,
		`UPDATE reprise_records SET record = record || chr(10) WHERE line = 1`:             1,
		`UPDATE reprise_records SET line = 9 WHERE line = 3`:                               3,
		`DELETE FROM reprise_records WHERE line = 1`:                                       1,
		`DELETE FROM reprise_records WHERE line = 2`:                                       2,
	} {
		l := open(t, newLog(), writing)
		_, err := l.Append(t.Context(), draft("a"), draft("b"), draft("c"))
		must(t, err)
		must(t, testserver.Exec(t.Context(), database, edit+` AND log = (SELECT max(id) FROM reprise_logs)`))
		_, err = l.Scan(t.Context(), ledger.ScanOptions{}, nil)
		if broken, ok := errors.AsType[*ledger.BrokenError](err); !ok || broken.Line != want {
			t.Errorf("%s: got %v, want a break at line %d", edit, err, want)
		}
	}
}

func settings(t *testing.T, location string) {
	// The trigger sees the settings that the commit will have.
	l := open(t, location+"&synchronous_commit=off&default_transaction_isolation=serializable", writing)
	must(t, testserver.Exec(t.Context(), location, `
		CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF current_setting('synchronous_commit') = 'off' THEN RAISE 'would not be durable'; END IF;
			IF NEW.record LIKE '%unwelcome%' THEN RAISE 'no room' USING ERRCODE = 'disk_full'; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER guard BEFORE INSERT ON reprise_records FOR EACH ROW EXECUTE FUNCTION guard()`))
	_, err := l.Append(t.Context(), draft("welcome"), draft("unwelcome"))
	if !strings.Contains(fmt.Sprint(err), "no room") {
		t.Errorf("a refused insert: %v", err)
	}
	if at, err := l.Append(t.Context(), draft("welcome")); err != nil || at[0].Line != 1 {
		t.Errorf("appended at %v (%v), want line 1", at, err)
	}
	readOnly := location + "&default_transaction_read_only=on"
	open(t, readOnly, ledger.Options{})
	if _, err := postgres.Open(t.Context(), readOnly, writing); !strings.Contains(fmt.Sprint(err), "read-only") {
		t.Errorf("opening a read-only database for writing: %v", err)
	}
}

// TestOwnServer has the tests that change or stop the whole server.
func TestOwnServer(t *testing.T) {
	server := testserver.StartPostgres(t)
	t.Run("crashes under load", func(t *testing.T) { crashes(t, server) })
	t.Run("least privilege", func(t *testing.T) { leastPrivilege(t, server) })
	t.Run("marks across a restart", func(t *testing.T) { marksAcrossARestart(t, server) })
	t.Run("upgrade", func(t *testing.T) { upgrade(t, server) })
	t.Run("passwords", func(t *testing.T) { passwords(t, server) })
	t.Run("encoding", func(t *testing.T) {
		must(t, testserver.Exec(t.Context(), server.URL, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`))
		_, err := postgres.Open(t.Context(), strings.Replace(server.URL, "/postgres?", "/latin?", 1), writing)
		if !strings.Contains(fmt.Sprint(err), "need UTF8") {
			t.Errorf("got %v", err)
		}
	})
}

func leastPrivilege(t *testing.T, server *testserver.Postgres) {
	location := server.NewDatabase(t)
	open(t, location, writing)
	const createClerk = `CREATE ROLE clerk; GRANT SELECT ON ALL TABLES IN SCHEMA public TO clerk`
	must(t, testserver.Exec(t.Context(), location, createClerk))
	open(t, location+"&role=clerk", ledger.Options{})
	_, err := postgres.Open(t.Context(), location+"&role=clerk", writing)
	if !strings.Contains(fmt.Sprint(err), "permission denied") {
		t.Errorf("opening for writing with only SELECT: %v", err)
	}
	must(t, testserver.Exec(t.Context(), location, `GRANT INSERT ON reprise_records TO clerk`))
	_, err = open(t, location+"&role=clerk", writing).Append(t.Context(), draft("allowed"))
	must(t, err)
}

func crashes(t *testing.T, server *testserver.Postgres) {
	acknowledged := make(chan ledger.Position)
	var stop atomic.Bool
	var writers sync.WaitGroup
	for range 3 {
		l := open(t, server.URL, writing)
		for range 4 {
			writers.Go(func() {
				for !stop.Load() {
					// All drafts are alike, so only the commit's id can tell whose record a line is.
					at, err := l.Append(t.Context(), draft("same"))
					if err != nil {
						t.Error(err)
						return
					}
					acknowledged <- at[0]
				}
			})
		}
	}
	go func() { writers.Wait(); close(acknowledged) }()
	seen := map[ledger.Position]int{}
	var restarts sync.WaitGroup
	for at := range acknowledged {
		seen[at]++
		switch len(seen) {
		case 300, 600:
			restarts.Wait()
			restarts.Go(func() {
				server.Stop()
				if err := server.Start(); err != nil {
					t.Error(err)
				}
			})
		case 900:
			stop.Store(true)
		}
	}
	restarts.Wait()
	reader := open(t, server.URL, ledger.Options{})
	summary, err := reader.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
		for _, r := range records {
			if seen[r.Position] != 1 {
				return fmt.Errorf("line %d was acknowledged %d times", r.Line, seen[r.Position])
			}
		}
		return nil
	})
	if err != nil || summary.Records != int64(len(seen)) {
		t.Errorf("%d records were acknowledged, and the log has %+v, %v", len(seen), summary, err)
	}
}

func marksAcrossARestart(t *testing.T, server *testserver.Postgres) {
	marks := open(t, server.NewDatabase(t), writing).Marks()
	must(t, marks.Mark(t.Context(), "old", nil))
	server.Stop()
	done := inBackground(func() error {
		return errors.Join(marks.Mark(t.Context(), "new", nil), marks.Unmark(t.Context(), "old"))
	})
	must(t, server.Start())
	must(t, <-done)
	if names, err := ledger.ListMarks(t.Context(), marks, ""); err != nil || fmt.Sprint(names) != "[new]" {
		t.Errorf("the marks are %v, %v", names, err)
	}
}

func passwords(t *testing.T, server *testserver.Postgres) {
	_, err := postgres.Open(t.Context(), strings.Replace(server.URL, "sesame", "sesame-no", 1), writing)
	if text := fmt.Sprint(err); !strings.Contains(text, "authentication failed") || strings.Contains(text, "sesame") {
		t.Errorf("a wrong password: %v", err)
	}
	for _, location := range []string{
		server.URL + "&sslmode=sesame",
		strings.Replace(server.URL, "open-", "open@", 1),
		strings.Replace(server.URL, "open-", "5432/", 1),
		strings.Replace(server.URL, "open-", "%zz", 1),
		strings.Replace(server.URL, "/postgres?", "/absent?password=sesame&", 1),
		strings.Replace(server.URL, "/postgres?", "/postgres&password=sesame?", 1),
		strings.Replace(server.URL, "postgres://", "mysql://", 1),
	} {
		if _, err := postgres.Open(t.Context(), location, writing); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want an error without the password", location, err)
		}
	}
}
