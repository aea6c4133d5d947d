package answer

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

func TestARequestsStatementWithAPollersText(t *testing.T) {
	release := func(name string) string { return fmt.Sprintf("DELETE FROM locks WHERE name = '%s'", name) }
	recorded := recordTraffic(t, func(tr *traffic) {
		for round := range 40 {
			tr.sql(100*round, 9, release("stale"), "")
		}
		for _, at := range []int{450, 1350, 2850} {
			tr.sql(at, 1, release("cart"), "")
			tr.request(at-2, at+2, "POST /done", "")
		}
	})
	service := func(releases int) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.run(9, release("stale"), release("stale"))
			for i := range 3 {
				r.serve("POST /done", func() {
					if i < releases {
						r.run(1, release("cart"))
					}
				})
			}
		}
	}
	wantProblems(t, recorded.replay(t, false, service(3)))
	wantProblems(t, recorded.replay(t, false, service(2)), "POST /done | the write is no longer made")
}

// stallFor makes it seem that the service has made no progress for some time.
func (r *databaseReplay) stallFor(d time.Duration) {
	b := r.book.statements
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress.changedAt = time.Now().Add(-d)
}

func TestARequestThatWaitsForAPoller(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		outbox(false)(tr)
		tr.request(400, 460, "GET /wait", "")
	})
	recorded.replay(t, false, func(r *databaseReplay) {
		// The job's cause overlapped it, and is not sent until it has ended. Polls must not hide that it is stuck.
		r.serve("GET /wait", func() {
			r.run(9, "BEGIN")
			r.ask(9, pollJobs)
			r.stallFor(stall)
			r.run(9, "COMMIT", "BEGIN")
			r.want(9, pollJobs, "7")
		})
	})
}

func TestAJobWaitsForTheSlowRequestThatAddsIt(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		outbox(false)(tr)
		tr.ops[len(tr.ops)-1].Duration = 60 * time.Millisecond
	})
	recorded.replay(t, false, func(r *databaseReplay) {
		r.serve("POST /mail", func() {
			r.run(9, "BEGIN")
			r.stallFor(stall)
			r.want(9, pollJobs, "")
			r.run(1, addJob)
			r.want(9, pollJobs, "7")
		})
	})
}

// This is for the race detector too.
func TestRequestsAtOnce(t *testing.T) {
	const users, visits = 4, 25
	insert := func(user, visit int) string {
		return fmt.Sprintf("INSERT INTO visits (who, n) VALUES (%d, %d)", user, visit)
	}
	recorded := recordTraffic(t, func(tr *traffic) {
		for visit := range visits {
			for user := range users {
				for i, text := range []string{setTenant(user), "BEGIN", insert(user, visit), takeStock, "COMMIT"} {
					tr.sql(10*visit+1+i, user+1, text, "")
				}
				tr.request(10*visit, 10*visit+8, fmt.Sprint("POST /", user), "")
			}
		}
	})
	for _, calibrate := range []bool{false, true} {
		wantProblems(t, recorded.replay(t, calibrate, func(r *databaseReplay) {
			for user := range users {
				r.conn(user)
			}
			for visit := range visits {
				var running sync.WaitGroup
				for user := range users {
					running.Go(func() {
						request := r.book.NewRequest(r.requests[fmt.Sprint("POST /", user)][visit], true)
						request.Begin()
						r.run(user, setTenant(user), "BEGIN", insert(user, visit), takeStock, "COMMIT")
						request.Answers()
						request.End(Passed)
					})
				}
				running.Wait()
			}
		}))
	}
}

// The service is never idle, and the recording too short for more than five beats.
func TestAFewExactBeatsShowAPoller(t *testing.T) {
	record := func(beats ...int) func(*traffic) {
		return func(tr *traffic) {
			for _, at := range beats {
				tr.sql(at, 9, pollJobs, "id:")
			}
			tr.request(0, 900, "GET /slow", "")
			tr.request(890, 2200, "GET /slower", "")
		}
	}
	pollsOnce := func(r *databaseReplay) {
		r.serve("GET /slow", func() { r.run(9, pollJobs) })
		r.serve("GET /slower", func() {})
	}
	wantProblems(t, recordTraffic(t, record(50, 610, 1120, 1650, 2160)).replay(t, false, pollsOnce))
	if got := recordTraffic(t, record(50, 680, 1120, 1650, 2160)).replay(t, false, pollsOnce); len(got) == 0 {
		t.Error("statements with no exact beat were excused as a poller's")
	}
}
