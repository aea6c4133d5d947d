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

	"github.com/reprise/reprise/internal/test/testserver"
)

// fill creates a database with 100 records. Line 41 has no journal.
func (s *shell) fill() (location string, db *pgx.Conn) {
	location = testserver.UsePostgres(s.T).NewDatabase(s.T)
	db = must(pgx.Connect(s.Context(), location))
	s.Cleanup(func() { _ = db.Close(s.Context()) })
	s.writeRule("r.dvl", "Respond with record with n as price and kind as kind\n")
	s.writeRule("draft.dvl", "p equals n\np equals n * 1.1 if n > 20\n"+
		"Respond with record with p as price and \"x\" as kind\n")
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

func TestADistributedReportEqualsALocalOne(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	workers := []*process{s.start("worker --journal j", location), s.start("worker --journal j", location)}
	same := func(code int, command string) {
		t.Helper()
		single := s.run(code, command, location, "--journal j")
		merged := s.run(code, command, location, "--distribute --range-size 10")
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
	page := string(must(os.ReadFile(filepath.Join(s.dir, "page.html"))))
	if !strings.Contains(page, "1 to 100") || strings.Contains(page, testserver.PostgresPassword) {
		t.Error("the page does not name the lines, or has the password")
	}

	// The workers must not take jobs for a log with the same name in another schema.
	must(db.Exec(t.Context(), "CREATE SCHEMA other"))
	s.run(0, `run r.dvl --input {"n":1,"kind":1} --audit-log`, location+"&search_path=other")
	foreign := s.start("replay --distribute", location+"&search_path=other")
	foreign.await("(?s)waiting for a free worker.*search_path=other")
	check(foreign.Process.Signal(syscall.SIGTERM))
	foreign.exits(130)

	// Change the last line of a range. Only the first link of the next range can detect that.
	must(db.Exec(t.Context(),
		`UPDATE reprise_records SET record = replace(record, '"a":"b"', '"a":"c"') WHERE line = 60`))
	same(6, "replay --json")
	same(6, "backtest draft.dvl --json")
	must(db.Exec(t.Context(), `DELETE FROM reprise_records WHERE line = 30`))
	same(6, "replay --json")

	if left := countJobs(s, db, "true"); left != 0 {
		t.Errorf("%d jobs were left", left)
	}
	for _, w := range workers {
		check(w.Process.Signal(syscall.SIGTERM))
		w.exits(0)
		if strings.Contains(w.stderr(), testserver.PostgresPassword) {
			t.Error("a worker printed the password")
		}
	}
}

func TestAKilledWorkersRangesAreDoneAgainOnce(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	replay := s.start("replay --json --distribute --range-size 10", location)
	replay.await("waiting for a free worker")
	// The lock blocks the first worker in the middle of its two ranges.
	must(db.Exec(t.Context(), "BEGIN; LOCK reprise_records"))
	killed := s.start("worker --journal j", location)
	killed.await(`(?s)range begun.*range begun`)
	killed.kill()
	must(db.Exec(t.Context(), "ROLLBACK"))

	successor := s.start("worker --journal j", location)
	if merged, single := replay.exits(8), s.run(8, "replay --json --journal j", location); merged != single {
		t.Errorf("got %s, want %s", merged, single)
	}
	for from := 1; from < 100; from += 10 {
		attempt := 1
		if from < 20 {
			attempt = 2
		}
		log := successor.stderr()
		done := fmt.Sprintf(`"range done","from":%d,"to":%d,"attempt":%d`, from, from+9, attempt)
		if strings.Count(log, done) != 1 || strings.Count(log, "range begun") != 10 {
			t.Fatalf("from line %d: %s", from, log)
		}
	}
}

func TestWorkersBehindPgBouncer(t *testing.T) {
	for name, config := range map[string][]string{
		"session":     nil,
		"transaction": {"pool_mode = transaction", "default_pool_size = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			direct, _ := s.fill()
			pooled := testserver.BehindPgBouncer(t, direct, config...) + "&search_path=public"
			s.start("worker --journal j", pooled)
			s.start("worker --journal j", pooled)
			for _, command := range []string{"replay --json", "backtest draft.dvl --json"} {
				single := s.run(8, command, direct, "--journal j")
				merged := s.run(8, command, pooled, "--distribute --range-size 10")
				if single != merged {
					t.Errorf("%s gave\n%s\nalone, and from workers\n%s", command, single, merged)
				}
			}
			refused := s.start("worker --journal j", pooled+"&role=reprise")
			refused.await("does not pass on the setting role")
			refused.exits(3)
		})
	}
}

func countJobs(s *shell, db *pgx.Conn, condition string) (n int) {
	check(db.QueryRow(s.Context(), `SELECT count(*) FROM reprise_jobs.river_job WHERE `+condition).Scan(&n))
	return n
}

// abandonJobs kills a backtest and its worker, which leaves jobs that are waiting, running and completed.
func (s *shell) abandonJobs(location string, db *pgx.Conn) {
	command := s.start("backtest draft.dvl --distribute --range-size 10", location)
	command.await("waiting for a free worker")
	must(db.Exec(s.Context(),
		`UPDATE reprise_jobs.river_job SET state = 'completed', finalized_at = now() WHERE args->>'to' = '100'`))
	must(db.Exec(s.Context(), "BEGIN; LOCK reprise_records"))
	worker := s.start("worker --journal j", location)
	worker.await(`(?s)range begun.*range begun`)
	worker.kill()
	command.kill()
	must(db.Exec(s.Context(), "ROLLBACK"))
	if all, running := countJobs(s, db, "true"), countJobs(s, db, "state = 'running'"); all != 10 || running != 2 {
		s.Fatalf("%d jobs were left, of which %d are running", all, running)
	}
}

func TestJobsAreDeletedWhenTheirWorkerAndCommandHaveDied(t *testing.T) {
	const emptyRange = "replay --distribute --lines 101-"
	for name, clearJobs := range map[string]func(s *shell, location string){
		"by a command": func(s *shell, location string) { s.run(2, emptyRange, location) },
		"by a worker":  func(s *shell, location string) { s.start("worker --journal j", location).await("working") },
		"by an erasure": func(s *shell, location string) {
			s.run(0, "erase --journal j --line 1 --reason test --execute", location)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			location, db := s.fill()
			s.abandonJobs(location, db)
			testserver.Await(t, location,
				`SELECT NOT EXISTS (SELECT FROM pg_stat_activity, reprise_jobs.river_job WHERE application_name = tags[1])`)
			clearJobs(s, location)
			if left := countJobs(s, db, "true"); left != 0 {
				t.Errorf("%d jobs were left", left)
			}
		})
	}
	t.Run("when their lease expires", func(t *testing.T) {
		s := newShell(t)
		direct, db := s.fill()
		s.abandonJobs(testserver.BehindPgBouncer(t, direct, "pool_mode = transaction"), db)
		for _, c := range []struct {
			change string
			left   int
		}{{"created_at = now() + '1 hour'", 10}, {"created_at = now() - interval '16 seconds'", 0}} {
			must(db.Exec(t.Context(), `UPDATE reprise_jobs.river_job SET `+c.change))
			s.run(2, emptyRange, direct)
			if left := countJobs(s, db, "true"); left != c.left {
				t.Errorf("with %s, %d jobs were left, want %d", c.change, left, c.left)
			}
		}
	})
}

func TestALiveCommandRenewsItsLeaseAndSurvivesAnErasure(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	replay := s.start("replay --json --distribute --range-size 10", location)
	replay.await("waiting for a free worker")
	s.eventually("a renewal", func() bool {
		return countJobs(s, db, "created_at > (SELECT min(created_at) FROM reprise_jobs.river_job)") > 0
	})
	s.run(0, "erase --journal j --line 1 --reason test --execute", location)
	s.eventually("new jobs", func() bool {
		return countJobs(s, db, "id > 10") == 10 && countJobs(s, db, "true") == 10
	})
	s.start("worker --journal j", location)
	merged := replay.exits(8)
	if single := s.run(8, "replay --json --lines 1-100 --journal j", location); merged != single {
		t.Errorf("got %s, want %s", merged, single)
	}
}

func TestASlowWorkerKeepsItsRangeUntilTheJobIsDeleted(t *testing.T) {
	s := newShell(t)
	location, db := s.fill()
	replay := s.start("replay --distribute", location)
	replay.await("waiting for a free worker")
	must(db.Exec(t.Context(), "BEGIN; LOCK reprise_records"))
	s.start("worker --journal j", location).await("range begun")
	testserver.Await(t, location,
		`SELECT attempted_at > scheduled_at + '12 seconds' OR attempt > 1 FROM reprise_jobs.river_job`)
	if countJobs(s, db, "attempt = 1 AND state = 'running'") != 1 {
		t.Error("the range was taken from a worker that is alive")
	}
	replay.kill()
	testserver.Await(t, location, `SELECT NOT EXISTS (SELECT FROM reprise_jobs.river_job)
		AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`)
}

// A writer without the privilege to upgrade the tables gets a hint that suggests this command.
func TestCopyingALogOntoItselfUpgradesItsTables(t *testing.T) {
	s := newShell(t)
	location := testserver.UsePostgres(t).NewDatabase(t)
	schema := must(os.ReadFile("../../internal/compat/testdata/v1/postgres.sql"))
	check(testserver.Exec(t.Context(), location, string(schema)))
	s.run(0, "audit-copy", location, location, "--log-only")
	testserver.Await(t, location,
		`SELECT count(*) = 16 AND to_regclass('reprise_marks') IS NOT NULL FROM reprise_records`)
}
