package answer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	listOrders = "SELECT id FROM orders WHERE customer = 'ann'"
	addOrder   = "INSERT INTO orders (sku) VALUES ('cup')"
	takeStock  = "UPDATE stock SET n = n - 1 WHERE sku = 'cup'"
	readStock  = "SELECT n FROM stock WHERE sku = 'cup'"
)

func itemsOf(order int) string {
	return fmt.Sprintf("SELECT sku FROM items WHERE order_id = %d", order)
}

// shop has a list of orders, a new order, and each of 20 orders by itself.
func shop(tr *traffic) {
	tr.sql(2, 1, listOrders, "id: 1, 2")
	tr.request(0, 5, "GET /orders", "")
	for i, text := range []string{"BEGIN", addOrder, takeStock, "COMMIT"} {
		tr.sql(11+i, 1, text, "")
	}
	tr.request(10, 19, "POST /orders", "")
	for order := 1; order <= 20; order++ {
		tr.sql(11+10*order, 1, itemsOf(order), fmt.Sprint("sku: thing", order))
		tr.request(10+10*order, 15+10*order, "GET /order", "")
	}
}

func TestChangedStatements(t *testing.T) {
	list := func(r *databaseReplay) { r.want(1, listOrders, "1, 2") }
	place := func(r *databaseReplay) { r.run(1, "BEGIN", addOrder, takeStock, "COMMIT") }
	tests := []struct {
		name        string
		list, place func(*databaseReplay)
		problems    []string
	}{
		{name: "nothing changes"},
		{
			name: "white space, health checks and other connections make no difference",
			list: func(r *databaseReplay) {
				r.want(2, "SELECT 1", "1")
				r.run(3, "BEGIN", "ROLLBACK", "DISCARD ALL")
				r.want(4, "SELECT id\n  FROM orders WHERE customer='ann' ;", "1, 2")
			},
		},
		{
			name:     "a write is dropped",
			place:    func(r *databaseReplay) { r.run(1, "BEGIN", addOrder, "COMMIT") },
			problems: []string{"POST /orders | the write is no longer made | UPDATE stock"},
		},
		{
			name:     "a write is doubled",
			place:    func(r *databaseReplay) { r.run(1, "BEGIN", addOrder, takeStock, takeStock, "COMMIT") },
			problems: []string{"POST /orders | made 2 queries and now makes 3 | UPDATE stock"},
		},
		{
			name:     "a commit becomes a rollback",
			place:    func(r *databaseReplay) { r.run(1, "BEGIN", addOrder, takeStock, "ROLLBACK") },
			problems: []string{"POST /orders | a transaction that was committed is now rolled back"},
		},
		{
			name:     "a transaction is left open",
			place:    func(r *databaseReplay) { r.run(2, "BEGIN", addOrder, takeStock) },
			problems: []string{"POST /orders | a transaction is no longer committed"},
		},
		{
			name:     "a transaction is split",
			place:    func(r *databaseReplay) { r.run(1, "BEGIN", addOrder, "COMMIT", "BEGIN", takeStock, "COMMIT") },
			problems: []string{"POST /orders | a transaction now ends where none did"},
		},
		{
			name:  "a write leaves its transaction",
			place: func(r *databaseReplay) { r.want(1, addOrder, "refused") },
			problems: []string{
				"POST /orders | the statement has changed | INSERT INTO orders (sku) VALUES ('?') | transaction differs",
				"inconclusive POST /orders | the statement was not made, but follows one that had no answer | UPDATE",
			},
		},
		{
			name:     "a WHERE clause is lost",
			list:     func(r *databaseReplay) { r.want(1, "SELECT id FROM orders", "refused") },
			problems: []string{"GET /orders | the statement has changed | SELECT id FROM orders | sql has lost WHERE customer"},
		},
		{
			name:     "another customer is asked for",
			list:     func(r *databaseReplay) { r.want(1, strings.Replace(listOrders, "ann", "bob", 1), "refused") },
			problems: []string{"params[0].customer differs"},
		},
		{
			name: "and again after the error",
			list: func(r *databaseReplay) {
				for range 3 {
					r.want(1, strings.Replace(listOrders, "ann", "bob", 1), "refused")
				}
			},
			problems: []string{"params[0].customer differs"},
		},
		{
			name: "a query is made for each row",
			list: func(r *databaseReplay) {
				list(r)
				for order := 1; order <= 20; order++ {
					r.want(1, itemsOf(order), fmt.Sprint("thing", order))
				}
			},
			problems: []string{"GET /orders | made 1 query and now makes 21 | SELECT sku FROM items WHERE order_id = ?"},
		},
		{
			name: "and was never recorded",
			list: func(r *databaseReplay) {
				list(r)
				for order := 1; order <= 20; order++ {
					r.want(1, fmt.Sprint("SELECT state FROM parcels WHERE order_id = ", order), "refused")
				}
			},
			problems: []string{"GET /orders | made 1 query and now makes 21 | SELECT state FROM parcels"},
		},
		{
			name: "a write moves to another request",
			list: func(r *databaseReplay) {
				list(r)
				place(r)
			},
			place: func(*databaseReplay) {},
			problems: []string{
				"POST /orders | the write is no longer made | INSERT", "POST /orders | the write is no longer made | UPDATE",
				"GET /orders | made 1 query and now makes 3 | INSERT",
			},
		},
	}
	recorded := recordTraffic(t, shop)
	for _, c := range tests {
		t.Run(c.name, func(t *testing.T) {
			if c.list == nil {
				c.list = list
			}
			if c.place == nil {
				c.place = place
			}
			wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
				r.serve("GET /orders", func() { c.list(r) })
				r.serve("POST /orders", func() { c.place(r) })
				for order := 1; order <= 20; order++ {
					r.serve("GET /order", func() { r.want(1, itemsOf(order), fmt.Sprint("thing", order)) })
				}
			}), c.problems...)
		})
	}
}

func TestSettingsOfAConnection(t *testing.T) {
	const zone, tenant = "SET TIME ZONE 'UTC'", "SET app.tenant = '7'"
	recorded := recordTraffic(t, func(tr *traffic) {
		for conn := 1; conn <= 2; conn++ {
			tr.sql(10*conn+1, conn, zone, "")
			tr.sql(10*conn+2, conn, tenant, "")
			tr.sql(10*conn+3, conn, listOrders, "id: 1")
			tr.request(10*conn, 10*conn+5, "GET /orders", "")
		}
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		for conn := range 5 {
			r.run(conn, zone, tenant)
		}
		r.serve("GET /orders", func() { r.want(0, listOrders, "1") })
		r.serve("GET /orders", func() { r.want(0, listOrders, "1") })
	}))
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		for conn := range 2 {
			r.serve("GET /orders", func() {
				r.run(conn, zone)
				r.want(conn, listOrders, "1")
			})
		}
	}), "GET /orders | a connection no longer begins with this setting | SET app.tenant")
}

// The read that ends first began after the write, and the other before it.
func TestOverlappingReadsGetTheirOwnRows(t *testing.T) {
	overlap := func(firstBody, secondBody string) *storedTraffic {
		return recordTraffic(t, func(tr *traffic) {
			tr.sql(3, 1, readStock, "n: 9")
			tr.sql(4, 2, takeStock, "")
			tr.sql(5, 3, readStock, "n: 8")
			tr.request(1, 6, "POST /take", "")
			tr.request(2, 7, "GET /a", firstBody)
			tr.request(0, 8, "GET /b", secondBody)
		})
	}
	wantProblems(t, overlap(`{"n":8}`, `{"n":9}`).replay(t, false, func(r *databaseReplay) {
		r.serve("POST /take", func() { r.run(1, takeStock) })
		if r.serve("GET /a", func() { r.want(1, readStock, "8") }).Guessed {
			t.Error("the response shows which answer was its own")
		}
		r.serve("GET /b", func() { r.want(1, readStock, "9") })
	}))
	wantProblems(t, overlap("in stock", "in stock").replay(t, false, func(r *databaseReplay) {
		r.serve("POST /take", func() { r.run(1, takeStock) })
		if !r.serve("GET /a", func() { r.ask(1, readStock) }).Guessed {
			t.Error("nothing shows which answer was its own")
		}
		r.serve("GET /b", func() { r.ask(1, readStock) })
	}))
}

// Users at once, on a pool that gives each statement any connection, must each get what they got.
func TestManyUsersOnAPool(t *testing.T) {
	type visit struct {
		name       string
		statements [][2]string
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var visits []*visit
		recorded := recordTraffic(t, func(tr *traffic) {
			const users = 4
			stock := 1000
			current := make([]*visit, users)
			starts := make([]int, users)
			for now := 0; now < 400 || slices.ContainsFunc(current, func(v *visit) bool { return v != nil }); now++ {
				user := random.IntN(users)
				v := current[user]
				add := func(text, column, answer string) {
					tr.sql(now, 1+random.IntN(3), text, column+answer)
					v.statements = append(v.statements, [2]string{text, answer})
				}
				switch {
				case v == nil && now < 400:
					method := []string{"GET", "POST"}[random.IntN(2)]
					current[user] = &visit{name: fmt.Sprintf("%s /visit%d", method, now)}
					starts[user] = now
				case v == nil:
				case len(v.statements) == 0:
					add(fmt.Sprint("SELECT name FROM users WHERE id = ", user), "name:", fmt.Sprint("user", user))
				case len(v.statements) == 1 && v.name[0] == 'P':
					stock--
					add(takeStock, "", "")
				case v.statements[len(v.statements)-1][0] != readStock:
					add(readStock, "n:", fmt.Sprint(stock))
				default:
					tr.request(starts[user], now, v.name, fmt.Sprintf(`{"n":%s}`, v.statements[len(v.statements)-1][1]))
					visits = append(visits, v)
					current[user] = nil
				}
			}
		})
		wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
			for _, v := range visits {
				r.serve(v.name, func() {
					for _, s := range v.statements {
						r.want(random.IntN(2), s[0], s[1])
					}
				})
			}
		}))
	}
}

const (
	recordedID = "0b6f7c1e-8a52-4d0c-9f3b-5e2a7d914c60"
	liveID     = "f3d2a9b4-17c8-4e65-8b0a-c94e6f1d2375"
)

func TestTheDatabaseGivesBackWhatTheCopyWrote(t *testing.T) {
	insert := func(id string, at time.Time) string {
		return fmt.Sprintf("INSERT INTO notes (id, created) VALUES ('%s', '%s')", id, at.Format("2006-01-02T15:04:05.000000Z"))
	}
	const ids, times = "SELECT id FROM notes", "SELECT created FROM notes"
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(2, 1, insert(recordedID, millis(1)), "")
		tr.sql(3, 2, ids, "id: "+recordedID)
		tr.request(1, 4, "GET /early", "")
		tr.request(0, 5, "POST /notes", "")
		tr.sql(11, 1, ids, "id: "+recordedID)
		tr.sql(12, 1, times, "created: 2026-03-01 12:00:00.001+00")
		tr.request(10, 15, "GET /notes", "")
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		// It saw the note before the request that made it had ended, which must not keep the id from being bound.
		r.serve("GET /early", func() { r.want(1, ids, recordedID) })
		r.serve("POST /notes", func() { r.run(1, insert(liveID, r.clock())) })
		r.serve("GET /notes", func() {
			r.want(1, ids, liveID)
			r.want(1, times, "2026-03-01 13:00:00+00")
		})
	}))
}

const (
	pollJobs = "SELECT id FROM jobs WHERE done IS NULL"
	addJob   = "INSERT INTO jobs (kind) VALUES ('mail')"
	endJob   = "UPDATE jobs SET done = true WHERE id = 7"
)

// outbox has a poller that finds one job, which a request has added. If it is busy, some request is always in flight.
func outbox(busy bool) func(*traffic) {
	return func(tr *traffic) {
		for round := range 10 {
			at := 100 * round
			tr.sql(at+50, 9, "BEGIN", "")
			if round == 4 {
				tr.sql(at+51, 9, pollJobs, "id: 7")
				tr.sql(at+52, 9, endJob, "")
			} else {
				tr.sql(at+51, 9, pollJobs, "id:")
			}
			tr.sql(at+53, 9, "COMMIT", "")
		}
		tr.sql(410, 1, addJob, "")
		tr.request(405, 415, "POST /mail", "")
		if busy {
			tr.request(0, 330, "GET /slow", "")
			tr.request(320, 990, "GET /slower", "")
		}
	}
}

func TestAPollerDoesNotDependOnTiming(t *testing.T) {
	round := func(r *databaseReplay, job string, finish bool) {
		r.run(9, "BEGIN")
		r.want(9, pollJobs, job)
		if job != "" && finish {
			r.run(9, endJob)
		}
		r.run(9, "COMMIT")
	}
	for _, busy := range []bool{false, true} {
		recorded := recordTraffic(t, outbox(busy))
		service := func(idleRounds int, finish bool) func(*databaseReplay) {
			return func(r *databaseReplay) {
				if busy {
					r.serve("GET /slow", func() {})
				}
				for range idleRounds {
					round(r, "", finish)
				}
				r.serve("POST /mail", func() { r.run(1, addJob) })
				if busy {
					r.serve("GET /slower", func() {})
				} else {
					r.book.statements.progress.horizon = millis(1000).UnixMicro()
				}
				round(r, "7", finish)
				for range idleRounds {
					round(r, "", finish)
				}
			}
		}
		for _, idleRounds := range []int{0, 30} {
			wantProblems(t, recorded.replay(t, false, service(idleRounds, true)))
		}
		wantProblems(t, recorded.replay(t, false, service(1, false)), " | the write is no longer made | UPDATE jobs")
	}
}

func TestAPollerThatHasGoneFails(t *testing.T) {
	wantProblems(t, recordTraffic(t, outbox(false)).replay(t, false, func(r *databaseReplay) {
		r.serve("POST /mail", func() { r.run(1, addJob) })
	}), "the service no longer polls with this statement", "the write is no longer made | UPDATE jobs")
}

// A statement that each request makes is regular too, if the client is.
func TestRequestsOnATimerAreNoPoller(t *testing.T) {
	routes := []string{"GET /a", "GET /b", "GET /c"}
	recorded := recordTraffic(t, func(tr *traffic) {
		for i := range 12 {
			tr.sql(100*i+1, 1, readStock, "n: 9")
			tr.request(100*i, 100*i+3, routes[i%3], "")
		}
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		for i := range 12 {
			r.serve(routes[i%3], func() {
				if i != 4 {
					r.want(1, readStock, "9")
				}
			})
		}
	}), "GET /b | the statement is no longer made")
}

func TestANotificationFollowsItsCause(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(1, 9, "LISTEN mail", "")
		tr.sql(11, 1, addJob, "")
		tr.notify(12, 9, "mail", "7")
		tr.request(10, 15, "POST /mail", "")
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		r.run(9, "LISTEN mail")
		wait := func(limit time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			return r.conn(9).WaitForNotification(ctx)
		}
		if err := wait(50 * time.Millisecond); !pgconn.Timeout(err) {
			t.Errorf("before its cause, waiting for a notification gave %v", err)
		}
		r.serve("POST /mail", func() { r.run(1, addJob) })
		if err := wait(time.Minute); err != nil {
			t.Error(err)
		}
	}))
}

func TestHabits(t *testing.T) {
	const settings = "SELECT body FROM settings"
	recorded := recordTraffic(t, func(tr *traffic) {
		for i := range 24 {
			if i%12 == 0 {
				tr.sql(10*i+1, 1, settings, "body: blue")
			}
			tr.sql(10*i+2, 1, takeStock, "")
			tr.request(10*i, 10*i+5, []string{"POST /a", "POST /b"}[i%2], "")
		}
	})
	service := func(reads, writes func(i int) bool) func(*databaseReplay) {
		return func(r *databaseReplay) {
			for i := range 24 {
				r.serve([]string{"POST /a", "POST /b"}[i%2], func() {
					if reads(i) {
						r.want(1, settings, "blue")
					}
					if writes(i) {
						r.run(1, takeStock)
					}
				})
			}
		}
	}
	always := func(int) bool { return true }
	only := func(list ...int) func(int) bool { return func(i int) bool { return slices.Contains(list, i) } }

	t.Run("a cache may be filled by another request", func(t *testing.T) {
		wantProblems(t, recorded.replay(t, false, service(only(0, 15), always)))
	})
	t.Run("but not more often", func(t *testing.T) {
		wantProblems(t, recorded.replay(t, false, service(only(0, 12, 15), always)), "POST /b | made 1 query and now makes 2")
	})
	t.Run("a calibration never accepts a dropped write", func(t *testing.T) {
		dropsOne := func(i int) bool { return i != 3 }
		wantProblems(t, recorded.replay(t, true, service(only(0, 12), dropsOne)), "POST /b | the write is no longer made")
	})
	t.Run("it accepts a read that varies", func(t *testing.T) {
		wantProblems(t, recorded.replay(t, true, service(only(0, 12, 15), always)))
		wantProblems(t, recorded.replay(t, false, service(only(0, 5, 9, 20), always)))
		wantProblems(t, recorded.replay(t, false, service(only(0), always)))
	})
	t.Run("unless every request of a route now makes it", func(t *testing.T) {
		problems := recorded.replay(t, false, service(func(i int) bool { return i%12 == 0 || i%2 == 1 }, always))
		wantProblems(t, problems, slices.Repeat([]string{"POST /b | made 1 query and now makes 2"}, 12)...)
	})
}

func TestACalibrationShowsWhoseWriteWasDropped(t *testing.T) {
	const audit = "INSERT INTO views (page) VALUES ('x')"
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(2, 1, audit, "")
		tr.request(0, 4, "POST /pay", "")
		tr.request(1, 5, "GET /report", "")
	})
	service := func(audits bool) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.serve("POST /pay", func() {})
			r.serve("GET /report", func() {
				if audits {
					r.run(1, audit)
				}
			})
		}
	}
	wantProblems(t, recorded.replay(t, true, service(true)))
	wantProblems(t, recorded.replay(t, false, service(false)), "GET /report | the write is no longer made")
}

// A queue that is emptied at a steady rate gives its jobs' writes the beat of a poller, and here of a slow one.
func TestAJobsWriteIsNoPoll(t *testing.T) {
	const jobs, pause = 4, 15_000
	finish := func(job int) string { return fmt.Sprintf("UPDATE orders SET state = 'sent' WHERE id = %d", job) }
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.request(0, 5, "GET /", "")
		for job := range jobs {
			tr.sql(pause*job+100, 9, pollJobs, fmt.Sprint("id: ", job))
			tr.sql(pause*job+110, 9, finish(job), "")
		}
	})
	worker := func(finishes bool) func(*databaseReplay) {
		return func(r *databaseReplay) {
			r.serve("GET /", func() {})
			for job := range jobs {
				r.want(9, pollJobs, fmt.Sprint(job))
				if finishes {
					r.run(9, finish(job))
				}
			}
		}
	}
	wantProblems(t, recorded.replay(t, false, worker(true)))
	dropped := slices.Repeat([]string{"the write is no longer made | UPDATE orders"}, jobs)
	wantProblems(t, recorded.replay(t, false, worker(false)), dropped...)
}
