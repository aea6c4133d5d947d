package inspect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/statementtest"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// traffic builds a recording. Its times are in milliseconds.
type traffic struct {
	ops   []*recording.Operation
	conns map[int64]*statementtest.Conn
}

func at(ms int) time.Time { return time.UnixMilli(1_700_000_000_000 + int64(ms)) }

func (tr *traffic) add(op *recording.Operation) { tr.ops = append(tr.ops, op) }

func (tr *traffic) request(start, end int, path string, header ...httpmsg.Field) {
	tr.add(&recording.Operation{
		Direction: recording.In, Destination: "http://shop.test", State: recording.Complete,
		Start: at(start), Duration: at(end).Sub(at(start)),
		Exchange: &http1.Exchange{
			Request: httpmsg.Request{
				Method: "GET", URL: "http://shop.test" + path, Message: httpmsg.Message{Header: header},
			},
			Response: &httpmsg.Response{Status: 200},
		},
	})
}

func (tr *traffic) query(conn int64, start, end int, sql string) {
	if tr.conns[conn] == nil {
		tr.conns[conn] = statementtest.NewPostgres(conn, tr.add)
	}
	tr.conns[conn].Query(at(start), at(end).Sub(at(start)), sql, statementtest.Answer{})
}

func survey(t *testing.T, build func(*traffic), nested bool) (ops []Operation, _ *Report) {
	t.Helper()
	t.Setenv("REPRISE_KEY", "a key for the tests of inspect")
	tr := &traffic{conns: map[int64]*statementtest.Conn{}}
	build(tr)
	slices.SortStableFunc(tr.ops, func(a, b *recording.Operation) int {
		return a.Start.Add(a.Duration).Compare(b.Start.Add(b.Duration))
	})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	recordings := catalog.New(t.TempDir(), nil)
	w, err := recordings.Create(catalog.Options{Name: "shop", Header: recording.Header{Source: recording.Relay}})
	check(err)
	for _, op := range tr.ops {
		w.Add(op)
	}
	_, err = w.Finish(catalog.Ending{})
	check(err)
	r, err := recordings.Open("shop")
	check(err)
	defer r.Close()
	classifier, err := replay.NewClassifier(replay.Settings{}, nil)
	check(err)
	visit := func(o Operation) error {
		ops = append(ops, o)
		return nil
	}
	if nested {
		visit = Nest(visit)
	}
	report, err := Survey(t.Context(), r, Options{Catalog: recordings, Classifier: classifier}, visit)
	check(err)
	return ops, report
}

// owners gives "PATH BASIS" for each call that has a request, "PATH|PATH?" for a tie, and "-" for any other.
func owners(ops []Operation) string {
	var all []string
	for _, o := range ops {
		var during []string
		for _, seq := range o.During {
			during = append(during, ops[seq-1].Path)
		}
		if o.Background {
			during = append(during, "background")
		}
		switch {
		case o.Direction == recording.In:
		case o.Request != 0:
			all = append(all, fmt.Sprint(ops[o.Request-1].Path, " ", o.Basis))
		case during != nil:
			all = append(all, strings.Join(during, "|")+"?")
		default:
			all = append(all, "-")
		}
	}
	return strings.Join(all, ", ")
}

func TestWhichRequestMadeAStatement(t *testing.T) {
	const read = "SELECT * FROM products"
	for name, test := range map[string]struct {
		build func(*traffic)
		want  string
	}{
		"one request, and its start": {func(tr *traffic) {
			tr.query(1, 1, 2, read)
			tr.query(1, 3, 4, read)
			tr.request(10, 20, "/a")
			tr.query(1, 11, 12, read)
		}, "-, -, /a alone"},
		"nothing tells two apart": {func(tr *traffic) {
			tr.request(10, 20, "/a")
			tr.request(10, 21, "/b")
			tr.query(1, 11, 12, read)
		}, "/a|/b?"},
		"one ends first": {func(tr *traffic) {
			tr.request(10, 20, "/a")
			tr.request(10, 30, "/b")
			tr.query(1, 15, 25, read)
		}, "/b timing"},
		"an id of its own kind": {func(tr *traffic) {
			tr.request(10, 20, "/orders/7")
			tr.request(10, 21, "/users/8")
			tr.query(1, 11, 12, "SELECT * FROM shop_order WHERE id = 7")
			tr.query(2, 11, 13, "SELECT * FROM carts WHERE user_id = 8")
			tr.query(3, 11, 14, "SELECT * FROM products WHERE id = 7 LIMIT 8")
		}, "/orders/7 values, /users/8 values, /orders/7|/users/8?"},
		"values of both": {func(tr *traffic) {
			tr.request(10, 20, "/orders/7")
			tr.request(10, 21, "/users/8")
			tr.query(1, 11, 12, "SELECT * FROM lines WHERE order_id = 7 AND user_id = 8")
		}, "/orders/7|/users/8?"},
		"a session's cookie": {func(tr *traffic) {
			const session = "k3j5h2g8f9d0s1a7q4w6e2r8t5y1u3i9"
			cookie := httpmsg.Field{Name: "Cookie", Value: "sid=" + session}
			tr.request(1, 2, "/first", cookie)
			tr.request(10, 20, "/a")
			tr.request(10, 21, "/b", cookie)
			statementtest.NewRedis(1, tr.add).Do(at(11), time.Millisecond, "$-1\r\n", "GET", "sess:"+session)
		}, "/b values"},
		"a transaction that began alone": {func(tr *traffic) {
			tr.query(1, 1, 2, read)
			tr.request(10, 30, "/a")
			tr.request(15, 31, "/b")
			tr.query(1, 11, 12, "BEGIN")
			tr.query(1, 16, 17, "DELETE FROM carts")
			tr.query(1, 18, 19, "COMMIT")
			tr.query(1, 20, 21, read) // the pool may have lent the connection again
		}, "-, /a alone, /a transaction, /a transaction, /a|/b?"},
		"a transaction that spans requests": {func(tr *traffic) {
			tr.request(10, 20, "/a")
			tr.query(1, 11, 12, "BEGIN")
			tr.request(15, 40, "/b")
			tr.query(1, 16, 17, read)
			tr.query(1, 31, 32, read)
		}, "/a alone, /a|/b?, /b alone"},
		"a connection for each request": {func(tr *traffic) {
			tr.request(10, 30, "/a")
			tr.request(15, 31, "/b")
			tr.query(1, 11, 12, read)
			tr.query(1, 16, 17, read)
		}, "/a alone, /a connection"},
		"a poller": {func(tr *traffic) {
			tr.request(10, 20, "/a")
			for _, start := range []int{15, 25, 35} {
				tr.query(1, start, start+1, "SELECT * FROM outbox")
			}
		}, "/a|background?, -, -"},
	} {
		ops, _ := survey(t, test.build, false)
		if got := owners(ops); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestEndpointsCountTheirStatements(t *testing.T) {
	ops, report := survey(t, func(tr *traffic) {
		tr.request(10, 20, "/list")
		tr.query(1, 11, 12, "SELECT * FROM orders")
		tr.request(30, 40, "/list")
		tr.query(1, 31, 32, "BEGIN")
		for i := range 3 {
			tr.query(1, 33+i, 34+i, fmt.Sprint("SELECT * FROM lines WHERE order_id = ", i))
		}
		tr.query(1, 37, 38, "COMMIT")
		tr.request(50, 60, "/list")
		tr.request(50, 61, "/other")
		tr.query(1, 51, 52, "SELECT * FROM orders")
		tr.request(70, 80, "/static")
	}, true)
	var got []string
	for _, e := range report.Endpoints {
		got = append(got, fmt.Sprint(e.Route, " ", e.Statements))
	}
	for _, o := range ops {
		got = append(got, fmt.Sprint(o.Method, len(o.Statements)))
	}
	top := report.Databases[0].Statements[0]
	got = append(got, fmt.Sprint(top.Count, " ", top.Text))
	want := "/list 1-3+, /other 0+, /static 0, GET1, GET5, SELECT0, GET0, GET0, GET0, " +
		"3 SELECT * FROM lines WHERE order_id = ?"
	if strings.Join(got, ", ") != want {
		t.Errorf("\n got %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestNestListsEveryStatementOfAHugeRequest(t *testing.T) {
	const statements = maxHeld + 10
	ops, _ := survey(t, func(tr *traffic) {
		tr.request(0, statements+1, "/a")
		redis := statementtest.NewRedis(1, tr.add)
		for i := range statements {
			redis.Do(at(i), time.Millisecond, ":1\r\n", "INCR", "n")
		}
	}, true)
	if request := ops[len(ops)-1]; len(ops) != 11 || len(request.Statements) != maxHeld ||
		request.OwnStatements != statements || ops[0].Request != request.Seq {
		t.Errorf("%d operations, and %d beneath the request", len(ops), len(request.Statements))
	}
}

func TestTheTimelineAgreesWithASearchOfEveryRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomSpan := func() span {
		start := random.Int64N(100)
		return span{start, start + random.Int64N(1+random.Int64N(60))}
	}
	for size := range 70 {
		var line timeline
		for range size {
			line.add(request{span: randomSpan()})
		}
		line.finish()
		for range 50 {
			sought := randomSpan()
			var want []int32
			for i, r := range line.list {
				if r.contains(sought) {
					want = append(want, int32(i))
				}
			}
			if got := line.containing(nil, sought, maxCandidates); !slices.Equal(got, want) {
				t.Fatalf("%v in %v: got %v, want %v", sought, line.list, got, want)
			}
		}
	}
}
