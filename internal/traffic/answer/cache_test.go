package answer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Two of three requests at once found a cache empty, and filled it. Nothing shows which two.
func TestACacheIsFilledAsOftenAsItWas(t *testing.T) {
	const get, set = "SELECT body FROM cache", "UPDATE cache SET body = 'x'"
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(1, 1, get, "body:")
		tr.sql(2, 2, get, "body:")
		tr.sql(3, 1, set, "")
		tr.sql(4, 1, get, "body: x")
		tr.sql(5, 3, get, "body: x")
		tr.sql(6, 2, set, "")
		tr.sql(7, 2, get, "body: x")
		for i := range 3 {
			tr.request(0, 10+i, "GET /boats", "")
		}
	})
	requests := slices.Repeat([]string{"GET /boats"}, 3)
	wantProblems(t, recorded.replay(t, false, fillsAndRereads(requests, get, set, "x")))
}

// fillsAndRereads returns a service in which each request that finds the cache empty fills it, and reads the value back.
func fillsAndRereads(requests []string, get, fill, value string) func(*databaseReplay) {
	return func(r *databaseReplay) {
		for _, request := range requests {
			r.serve(request, func() {
				if r.ask(1, get) == "" {
					r.run(1, fill)
					r.want(1, get, value)
				}
			})
		}
	}
}

// The first request is given the hit that the second had after it filled the cache. The third still needs its miss.
func TestAHitDoesNotUseUpAnotherRequestsMiss(t *testing.T) {
	const (
		get  = "SELECT page FROM cache WHERE name = 'fleet'"
		fill = "INSERT INTO cache (name, page) VALUES ('fleet', 'all the boats')"
		hit  = "page: all the boats"
	)
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(14, 7, get, "page:")
		tr.sql(28, 8, get, "page:")
		tr.sql(30, 7, fill, "")
		tr.sql(32, 7, get, hit)
		tr.sql(35, 8, get, hit)
		tr.sql(43, 8, fill, "")
		tr.sql(45, 8, get, hit)
		tr.request(31, 37, "GET /first", "")
		tr.request(1, 34, "GET /second", "")
		tr.request(10, 54, "GET /third", "")
	})
	requests := []string{"GET /first", "GET /second", "GET /third"}
	wantProblems(t, recorded.replay(t, false, fillsAndRereads(requests, get, fill, "all the boats")))
}

// The slow request's response shows what another request's hit had, but only it can have had the first miss.
func TestAMissThatNoOtherRequestCanHaveHad(t *testing.T) {
	const (
		get  = "SELECT page FROM cache WHERE name = 'fleet'"
		fill = "INSERT INTO cache (name, page) VALUES ('fleet', 'all the boats')"
		page = `{"page":"all the boats"}`
	)
	recorded := recordTraffic(t, func(tr *traffic) {
		tr.sql(15, 1, get, "page:")
		tr.request(1, 20, "GET /other", "")
		tr.sql(45, 1, get, "page: all the boats")
		tr.request(40, 50, "GET /quick", page)
		tr.sql(55, 1, fill, "")
		tr.request(10, 60, "GET /slow", page)
	})
	wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
		r.serve("GET /other", func() {})
		r.serve("GET /quick", func() { r.want(1, get, "all the boats") })
		r.serve("GET /slow", func() {
			r.want(1, get, "")
			r.run(1, fill)
		})
	}))
}

// A visitor is one of several requests at once that look for a page. Its times are in milliseconds.
type visitor struct {
	name                      string
	start, looks, stores, end int
	conn                      int
}

// newVisitors returns three to six, in the order of their ends. No two have a time in common.
func newVisitors(random *rand.Rand) []visitor {
	visitors := make([]visitor, 3+random.IntN(4))
	connections := 1 + random.IntN(len(visitors))
	for i := range visitors {
		after := func(time, most int) int { return time + 10*(1+random.IntN(most)) }
		v := visitor{name: fmt.Sprint("GET /pages/", i), start: after(i, 30), conn: 1 + i%connections}
		v.looks = after(v.start, 15)
		v.stores = after(v.looks, 20)
		v.end = after(v.stores, 10)
		visitors[i] = v
	}
	slices.SortFunc(visitors, func(a, b visitor) int { return cmp.Compare(a.end, b.end) })
	return visitors
}

const (
	getPage   = "SELECT page FROM pages WHERE name = 'fleet'"
	storePage = "INSERT INTO pages (name, page) VALUES ('fleet', 'all the boats')"
	thePage   = "all the boats"
)

// Every response has the page, so none shows whether its request found it in the cache or put it there.
func TestRequestsThatRaceToFillACache(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		visitors := newVisitors(random)
		filled := slices.MinFunc(visitors, func(a, b visitor) int { return a.stores - b.stores }).stores
		bystander := seed%2 == 0
		recorded := recordTraffic(t, func(tr *traffic) {
			if bystander {
				tr.request(0, 1000, "POST /upload", "")
			}
			for _, v := range visitors {
				if v.looks < filled {
					tr.sql(v.looks, v.conn, getPage, "page:")
					tr.sql(v.stores, v.conn, storePage, "")
				} else {
					tr.sql(v.looks, v.conn, getPage, "page: "+thePage)
				}
				tr.request(v.start, v.end, v.name, fmt.Sprintf(`{"page":%q}`, thePage))
			}
		})
		service := func(fills bool) func(*databaseReplay) {
			return func(r *databaseReplay) {
				for _, v := range visitors {
					r.serve(v.name, func() {
						if r.ask(1, getPage) == "" && fills {
							r.run(1, storePage)
						}
					})
				}
				if bystander {
					r.serve("POST /upload", func() {})
				}
			}
		}
		if problems := recorded.replay(t, false, service(true)); len(problems) > 0 {
			t.Errorf("seed %d, %v: %q", seed, visitors, problems)
		}
		isFailure := func(problem string) bool { return !strings.HasPrefix(problem, "inconclusive") }
		if problems := recorded.replay(t, false, service(false)); !slices.ContainsFunc(problems, isFailure) {
			t.Errorf("seed %d, %v: a service that never fills the cache has only %q", seed, visitors, problems)
		}
	}
}

// Here another request adds the page, so each response does show what its request found.
func TestRequestsThatRaceWithAnInsert(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		visitors := newVisitors(random)
		writer := &visitors[random.IntN(len(visitors))]
		writer.name = "POST /pages"
		found := func(v visitor) string {
			if v != *writer && v.looks < writer.stores {
				return ""
			}
			return thePage
		}
		recorded := recordTraffic(t, func(tr *traffic) {
			for _, v := range visitors {
				if v == *writer {
					tr.sql(v.stores, v.conn, storePage, "")
				} else {
					tr.sql(v.looks, v.conn, getPage, "page:"+found(v))
				}
				tr.request(v.start, v.end, v.name, fmt.Sprintf(`{"page":%q}`, found(v)))
			}
		})
		wantProblems(t, recorded.replay(t, false, func(r *databaseReplay) {
			for _, v := range visitors {
				r.serve(v.name, func() {
					if v == *writer {
						r.run(1, storePage)
					} else if got := r.ask(1, getPage); got != found(v) {
						t.Errorf("seed %d, %v: %s found %q", seed, visitors, v.name, got)
					}
				})
			}
		}))
	}
}
