package answer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheOrderOfARequestsStatements(t *testing.T) {
	const (
		lock      = "SELECT pg_advisory_xact_lock(7)"
		clear     = "DELETE FROM items WHERE order_id = 1"
		addCup    = "INSERT INTO items (order_id, sku) VALUES (1, 'cup')"
		addMug    = "INSERT INTO items (order_id, sku) VALUES (1, 'mug')"
		reordered = "POST /x | the statement is now made after one that it came before | "
	)
	for name, c := range map[string]struct {
		was, now []string
		problems []string
	}{
		"a delete follows the insert": {
			was: []string{"BEGIN", clear, addCup, "COMMIT"}, now: []string{"BEGIN", addCup, clear, "COMMIT"},
			problems: []string{reordered + "DELETE"},
		},
		"a read comes before the write that it saw": {
			was: []string{takeStock, readStock}, now: []string{readStock, takeStock},
			problems: []string{reordered + "UPDATE"},
		},
		"a lock is taken too late": {
			was: []string{"BEGIN", lock, takeStock, "COMMIT"}, now: []string{"BEGIN", takeStock, lock, "COMMIT"},
			problems: []string{reordered + "SELECT pg_advisory"},
		},
		"rows come from a map": {was: []string{addCup, addMug}, now: []string{addMug, addCup}},
		"tables are written in another order": {
			was: []string{"BEGIN", addOrder, takeStock, "COMMIT"}, now: []string{"BEGIN", takeStock, addOrder, "COMMIT"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			recorded := recordTraffic(t, func(tr *traffic) {
				for i, text := range c.was {
					tr.sql(1+i, 1, text, "")
				}
				tr.request(0, 10, "POST /x", "")
			})
			service := func(r *databaseReplay) { r.serve("POST /x", func() { r.run(1, c.now...) }) }
			wantProblems(t, recorded.replay(t, false, service), c.problems...)
			// The recorded build may have no fixed order.
			wantProblems(t, recorded.replay(t, true, service))
			wantProblems(t, recorded.replay(t, false, service))
		})
	}
}

func setTenant(tenant int) string {
	return fmt.Sprintf("SELECT set_config('app.tenant', '%d', false)", tenant)
}

const allOrders = "SELECT id FROM orders"

func TestASettingForEachCheckout(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		for i := range 3 {
			tr.sql(10*i+1, 1+i/2, setTenant(i), "")
			tr.sql(10*i+2, 1+i/2, allOrders, fmt.Sprint("id: ", i))
			tr.request(10*i, 10*i+5, "GET /orders", "")
		}
	})
	// Each step of the second request is a connection's number, and s for the setting or q for the query.
	replay := func(steps string) []string {
		return recorded.replay(t, false, func(r *databaseReplay) {
			for i, steps := range []string{"1s 1q", steps, "1s 1q"} {
				r.serve("GET /orders", func() {
					for step := range strings.FieldsSeq(steps) {
						if step[1] == 's' {
							r.run(int(step[0]), setTenant(i))
						} else {
							r.want(int(step[0]), allOrders, fmt.Sprint(i))
						}
					}
				})
			}
		})
	}
	wantProblems(t, replay("1s 1q"))
	wantProblems(t, replay("2s 2q"))
	for _, steps := range []string{"2s 1q", "1q 1s", "1q"} {
		wantProblems(t, replay(steps), "GET /orders | the setting is no longer made before the next statement")
	}
}

func TestANewConnectionMayNotTakeAnotherRole(t *testing.T) {
	const elevate = "SET ROLE admin"
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(1, 1, allOrders, "id: 1")
		tr.request(0, 5, "GET /orders", "")
		tr.sql(11, 1, elevate, "")
		tr.request(10, 15, "GET /admin", "")
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		r.serve("GET /orders", func() {
			r.run(1, elevate)
			r.want(1, allOrders, "1")
		})
		r.serve("GET /admin", func() { r.run(1, elevate) })
	}), "GET /orders | made 1 query and now makes 2 | SET ROLE admin")
}

// Under row-level security every tenant asks the same, and only the setting shows whose rows were whose.
func TestOverlappingTenantsGetTheirOwnRows(t *testing.T) {
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(2, 1, setTenant(1), "")
		tr.sql(3, 2, setTenant(2), "")
		tr.sql(4, 1, allOrders, "id: 1")
		tr.sql(5, 2, allOrders, "id: 2")
		tr.request(0, 8, "GET /2", "")
		tr.request(1, 9, "GET /1", "")
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		for _, tenant := range slices.Backward([]int{1, 2}) {
			answers := r.serve(fmt.Sprint("GET /", tenant), func() {
				r.run(1, setTenant(tenant))
				r.want(1, allOrders, fmt.Sprint(tenant))
			})
			if answers.Guessed {
				t.Errorf("the answer of tenant %d was a guess", tenant)
			}
		}
	}))
}

func TestALookupFollowsASetting(t *testing.T) {
	const current = "SELECT current_schema()"
	schemas := []string{"ann", "bob", "ann", "cat"}
	recorded := recordTraffic(t, func(tr *traffic) {
		for i, schema := range schemas {
			tr.sql(10*i+1, 1, "SET search_path = "+schema, "")
			tr.sql(10*i+2, 1, current, "current_schema: "+schema)
			tr.request(10*i, 10*i+5, "GET /", "")
		}
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		for _, schema := range schemas {
			r.serve("GET /", func() {
				r.run(1, "SET search_path = "+schema)
				r.want(1, current, schema)
			})
		}
	}))
}
