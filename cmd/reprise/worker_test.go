//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/testserver"
)

// fill gives a new database 100 records, of which line 41 has no journal.
func (s *shell) fill() (location string, db *pgx.Conn) {
	location = testserver.UsePostgres(s.T).NewDatabase(s.T)
	db = must(pgx.Connect(s.Context(), location))
	s.Cleanup(func() { _ = db.Close(s.Context()) })
	s.writeRule("r.dvl", "Respond with record with n as price and kind as kind\n")
	s.writeRule("draft.dvl", "p equals n\np equals n * 1.1 if n > 20\nRespond with record with p as price and \"x\" as kind\n")
	for _, part := range []struct {
		from, to int
		journal  string
	}{{1, 40, "--journal j"}, {41, 41, ""}, {42, 100, "--journal j"}} {
		var inputs strings.Builder
		for n := part.from; n <= part.to; n++ {
			fmt.Fprintf(&inputs, `{"n":%d,"kind":%s}`+"\n", n, []string{`"x"`, `null`, `"\u0000"`}[n%3])
		}
		s.write("in.jsonl", inputs.String())
		s.run(0, "run r.dvl --inputs in.jsonl --label a=b --audit-log", location, part.journal)
	}
	return location, db
}

func TestAMergedReportIsTheSingleOne(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	workers := []*process{s.start("worker --journal j", location), s.start("worker --journal j", location)}
	same := func(code int, command string) {
		t.Helper()
		single, merged := s.run(code, command, location, "--journal j"), s.run(code, command, location, "--distribute --range-size 10")
		if single != merged {
			t.Errorf("%s gave\n%s\nalone, and from workers\n%s", command, single, merged)
		}
	}
	same(8, "replay --json")
	same(0, "replay --json --lines 42-500")
	same(2, "replay --lines 101-")
	same(8, "backtest draft.dvl --json")
	same(0, "backtest draft.dvl --lines 3-37 --label a=b --since 2020-01-01 --where input.kind=x")
	same(8, "backtest draft.dvl --json --lines 200-")
	s.run(3, "replay --distribute --journal .", location)
	s.run(8, "replay --distribute --html page.html", location)
	if page := string(must(os.ReadFile(filepath.Join(s.dir, "page.html")))); !strings.Contains(page, "1 to 100") || strings.Contains(page, testserver.PostgresPassword) {
		t.Error("the page does not name the lines, or has the password")
	}

	// A log of the same name in another schema is not theirs to judge.
	must(db.Exec(t.Context(), "CREATE SCHEMA other"))
	s.run(0, `run r.dvl --input {"n":1,"kind":1} --audit-log`, location+"&search_path=other")
	foreign := s.start("replay --distribute", location+"&search_path=other")
	foreign.await("(?s)waiting for a free worker.*search_path=other")
	check(foreign.Process.Signal(syscall.SIGTERM))
	foreign.exits(130)

	// The last line of a range is changed, which only the next range's first link shows.
	must(db.Exec(t.Context(), `UPDATE reprise_records SET record = replace(record, '"a":"b"', '"a":"c"') WHERE line = 60`))
	same(6, "replay --json")
	same(6, "backtest draft.dvl --json")
	must(db.Exec(t.Context(), `DELETE FROM reprise_records WHERE line = 30`))
	same(6, "replay --json")

	var left int
	if check(db.QueryRow(t.Context(), `SELECT count(*) FROM reprise_jobs.river_job`).Scan(&left)); left != 0 {
		t.Errorf("%d jobs were left", left)
	}
	for _, w := range workers {
		check(w.Process.Signal(syscall.SIGTERM))
		if w.exits(0); strings.Contains(w.stderr(), testserver.PostgresPassword) {
			t.Error("a worker printed the password")
		}
	}
}

func TestAKilledWorkersRangesAreDoneAgainOnce(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	replay := s.start("replay --json --distribute --range-size 10", location)
	replay.await("waiting for a free worker")
	// The lock holds the first worker in the middle of its two ranges.
	must(db.Exec(t.Context(), "BEGIN; LOCK reprise_records"))
	doomed := s.start("worker --journal j", location)
	doomed.await(`(?s)range begun.*range begun`)
	doomed.kill()
	must(db.Exec(t.Context(), "ROLLBACK"))

	heir := s.start("worker --journal j", location)
	if merged, single := replay.exits(8), s.run(8, "replay --json --journal j", location); merged != single {
		t.Errorf("got %s, want %s", merged, single)
	}
	for from := 1; from < 100; from += 10 {
		attempt := 1
		if from < 20 {
			attempt = 2
		}
		if log := heir.stderr(); strings.Count(log, fmt.Sprintf(`"range done","from":%d,"to":%d,"attempt":%d`, from, from+9, attempt)) != 1 || strings.Count(log, "range begun") != 10 {
			t.Fatalf("from line %d: %s", from, log)
		}
	}
}
