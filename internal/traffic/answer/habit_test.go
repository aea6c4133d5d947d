package answer

import (
	"fmt"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
)

const readRole = "SELECT role FROM users WHERE name = 'ann'"

func wantHabit(t *testing.T, s *storedTraffic, text string, want baseline.Habit) {
	t.Helper()
	if got := s.learned.HabitOf(text); got != want {
		t.Errorf("%s has the habit %q, want %q", text, got, want)
	}
}

// justAfter makes a statement with no request in flight, and with no pause however slow the machine is.
func (r *databaseReplay) justAfter(text string) {
	b := r.book.statements
	b.mu.Lock()
	b.progress.endedAt = time.Now().Add(time.Hour)
	b.mu.Unlock()
	r.ask(1, text)
}

func TestAReadThatOnlyMovesKeepsItsCount(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(6, 1, readRole, "role: admin")
		tr.request(0, 5, "GET /a", "")
		tr.request(10, 15, "GET /b", "")
	})
	service := func(times int) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.serve("GET /a", func() {})
			for range times {
				r.justAfter(readRole)
			}
			r.serve("GET /b", func() {})
		}
	}
	wantProblems(t, recorded.replay(t, true, service(1)))
	wantProblems(t, recorded.replay(t, false, service(1)))
	wantProblems(t, recorded.replay(t, false, service(0)), "the statement is no longer made")
	wantProblems(t, recorded.replay(t, false, service(2)), "made more often")
}

// A worker makes the read by which one request checks its user's rights.
func TestAHabitDoesNotExcuseARequestsOwnRead(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(2, 1, readRole, "role: admin")
		tr.request(0, 5, "GET /admin", "")
		tr.sql(11, 1, listOrders, "id: 1")
		tr.request(10, 15, "GET /orders", "")
		tr.sql(300, 2, readRole, "role: admin")
		tr.sql(301, 2, readRole, "role: admin")
	})
	service := func(checks, inList, byWorker int) func(*databaseReplay) {
		return func(r *databaseReplay) {
			read := func(times int) {
				for range times {
					r.want(1, readRole, "admin")
				}
			}
			r.serve("GET /admin", func() { read(checks) })
			r.serve("GET /orders", func() {
				r.want(1, listOrders, "1")
				read(inList)
			})
			read(byWorker)
		}
	}
	for byWorker, habit := range []baseline.Habit{baseline.Optional, baseline.Background} {
		recorded.learned = nil
		wantProblems(t, recorded.replay(t, true, service(1, 0, byWorker)))
		wantHabit(t, recorded, "SELECT role FROM users WHERE name = '?'", habit)
		wantProblems(t, recorded.replay(t, false, service(1, 0, 0)))
		wantProblems(t, recorded.replay(t, false, service(0, 0, 0)), "GET /admin | the statement is no longer made")
		wantProblems(t, recorded.replay(t, false, service(0, 0, 1)), "GET /admin | the statement is no longer made")
		wantProblems(t, recorded.replay(t, false, service(0, 0, 2)), "GET /admin | the statement is no longer made")
	}
	wantProblems(t, recorded.replay(t, false, service(1, 2, 4)))
	wantProblems(t, recorded.replay(t, false, service(1, 20, 2)), "GET /orders | made ")

	// The recorded build may do that too.
	wantProblems(t, recorded.replay(t, true, service(1, 20, 2)))
	wantProblems(t, recorded.replay(t, false, service(1, 15, 2)))
}

func TestATimersHabitDoesNotExcuseARequestsWrite(t *testing.T) {
	audit := func(what string) string { return fmt.Sprintf("INSERT INTO audit (what) VALUES ('%s')", what) }
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(2, 1, audit("pay"), "")
		tr.request(0, 5, "POST /pay", "")
		tr.sql(1_000, 2, audit("sweep"), "")
		tr.sql(60_000, 2, audit("report"), "")
		tr.request(90_000, 90_005, "GET /", "")
	})
	service := func(audits bool) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.serve("POST /pay", func() {
				if audits {
					r.run(1, audit("pay"))
				}
			})
			r.book.statements.progress.endedAt = time.Time{}
			r.run(2, audit("sweep"))
			r.serve("GET /", func() {})
		}
	}
	wantProblems(t, recorded.replay(t, true, service(true)))
	wantProblems(t, recorded.replay(t, false, service(true)))
	wantProblems(t, recorded.replay(t, false, service(false)), "POST /pay | the write is no longer made")
}

func TestStatementsOfSkippedRequests(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		for order := range 8 {
			tr.sql(10*order+1, 1, itemsOf(order), "sku: cup")
			tr.skipped(10*order, 10*order+5, "GET /order")
		}
		tr.sql(91, 1, takeStock, "")
		tr.skipped(90, 95, "POST /take")
		tr.sql(101, 1, listOrders, "id: 1")
		tr.request(100, 105, "GET /orders", "")
	})
	service := func(orders int, more ...string) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.serve("GET /orders", func() {
				r.want(1, listOrders, "1")
				for order := range orders {
					r.want(1, itemsOf(order), "cup")
				}
				r.run(1, more...)
			})
		}
	}
	wantProblems(t, recorded.replay(t, false, service(0)))
	wantProblems(t, recorded.replay(t, false, service(1)))
	wantProblems(t, recorded.replay(t, false, service(8)), "inconclusive GET /orders | the request repeats a read")
	for _, calibrate := range []bool{false, true} {
		wantProblems(t, recorded.replay(t, calibrate, service(0, takeStock)), "GET /orders | made 1 query and now makes 2")
	}
	// The recorded build fills its cache so.
	wantProblems(t, recorded.replay(t, true, service(8)))
	wantProblems(t, recorded.replay(t, false, service(8)))
}

func TestAReadIsNotShownTheRowThatItsRequestWillAdd(t *testing.T) {
	const find, add = "SELECT theme FROM settings", "INSERT INTO settings (theme) VALUES ('midnight')"
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(1, 1, find, "theme:")
		tr.sql(2, 1, add, "")
		tr.sql(3, 1, find, "theme: midnight")
		tr.request(0, 5, "GET /", `{"theme":"midnight"}`)
		tr.sql(300, 2, find, "theme: midnight")
	})
	for _, calibrate := range []bool{true, false} {
		wantProblems(t, recorded.replay(t, calibrate, func(r *databaseReplay) {
			r.serve("GET /", func() {
				r.run(1, find, add)
				r.want(1, find, "midnight")
			})
			r.want(2, find, "midnight")
		}))
	}
}
