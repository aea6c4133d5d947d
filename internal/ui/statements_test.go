package ui

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/statementtest"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// These are in the values of the statements.
const (
	passwordHash = "$2b$12$R9h/cIPz0gi.URNNX3kh2OPST9/PgBkqquzi.Ss7KIUgO2t0jWMUW"
	inRow        = "<script>alert(1)</script>\u202e"
	inParameter  = "ada@example.com"
)

// The operations of writeStore's recording.
const (
	userSeq     = 2
	ordersSeq   = 3
	failedSeq   = 6
	hashSeq     = 7
	requestSeq  = 9
	tiedSeq     = 10
	overlapsSeq = 11
)

// writeStore records a request that uses PostgreSQL, Redis and HTTP, and then two that overlap.
func writeStore(t *testing.T) Config {
	t.Setenv("REPRISE_KEY", "a key for the tests of the viewer")
	const shop, ms = "http://127.0.0.1:8080", time.Millisecond
	c := files(t.TempDir()).config(t)
	w := must(c.Catalog.Create(catalog.Options{Name: "store", Header: recording.Header{Source: recording.Relay}}))
	began := time.Now()
	at := func(n time.Duration) time.Time { return began.Add(n * ms) }
	add := func(op *recording.Operation, start, took time.Duration) {
		op.Start = at(start)
		op.Duration = took * ms
		w.Add(op)
	}
	orders := statementtest.Answer{Columns: []string{"total", "note", "id", "created_at"}}
	for i := range 120 {
		orders.Rows = append(orders.Rows, []string{"17.45", inRow, fmt.Sprint(5000 + i), "2026-01-05 10:00:00+00"})
	}
	orders.Rows[1][1] = strings.Repeat("Leave it with a neighbour. ", 10_000)

	db := statementtest.NewPostgres(1, w.Add)
	db.Query(at(1), ms, "BEGIN", statementtest.Answer{})
	db.Query(at(3), 2*ms, "SELECT name, password FROM users WHERE email = '"+inParameter+"'",
		statementtest.Answer{Columns: []string{"name", "password"}, Rows: [][]string{{inBody, passwordHash}}})
	db.Query(at(6), 9*ms, "SELECT total, note, id, created_at FROM orders WHERE user_id = 7 AND note <> '' LIMIT 500",
		orders)
	db.Query(at(16), ms, "UPDATE users SET visits = visits + 1 WHERE id = 7", statementtest.Answer{})
	db.Query(at(18), 3*ms, "COMMIT", statementtest.Answer{})
	db.Query(at(22), ms, "INSERT INTO visitors (user_id) VALUES (7)", statementtest.Answer{Error: "23505"})
	statementtest.NewRedis(2, w.Add).Do(at(24), ms, "*2\r\n$3\r\ncup\r\n$1\r\n2\r\n", "HGETALL", "cart:7")
	add(exchange(recording.Out, "GET", "https://pay.example.com", "/v1/limits", "", 200, `{"most":50000}`), 26, 12)
	add(exchange(recording.In, "GET", shop, "/account", "", 200, `{}`), 0, 40)

	db.Query(at(101), ms, "SELECT name FROM products", statementtest.Answer{Columns: []string{"name"}})
	add(exchange(recording.In, "GET", shop, "/catalog", "", 200, `{}`), 100, 10)
	add(exchange(recording.In, "GET", shop, "/search", "", 200, `{}`), 100, 11)
	must(w.Finish(catalog.Ending{}))
	return c
}

func storePage(seq int) string { return link("operation", "name", "store", "seq", seq) }

func TestARequestsPageListsItsStatements(t *testing.T) {
	v := visit(t, writeStore(t))
	v.want(storePage(requestSeq), "SELECT name, password FROM users WHERE email = '?' [plain] tx 1.1 1 row", "120 rows",
		"23505", "redis HGETALL cart:", "/v1/limits", "Show 1 statement for housekeeping", "!BEGIN", "!perhaps")
	v.want(storePage(requestSeq)+"&routine=1", "postgres BEGIN")
	v.want(storePage(overlapsSeq), "SELECT name FROM products [doubt] perhaps", "overlapped 1 other")
	v.want(storePage(tiedSeq), "does not show which request", "/catalog", "/search")
	v.want(storePage(userSeq), "Made for", "GET /account")

	v.want("recording?name=store", "3 inbound and 1 outbound operation, and 8 statements", "GET /account 1 5 ",
		"GET /catalog 1 0+ ")
	for query, n := range map[string]int{
		"":                            11,
		"routine=1":                   12,
		"protocol=postgres":           6,
		"protocol=redis":              1,
		"protocol=http":               4,
		"status=error":                1,
		"status=23xxx":                1,
		"path=SELECT+name+FROM":       1,
		"protocol=http&path=/account": 1,
	} {
		v.want("recording?name=store&"+query, fmt.Sprintf("1 to %d of %[1]d ", n))
	}
}

func TestAStatementsValuesAreShownOnlyOnRequest(t *testing.T) {
	c := writeStore(t)
	hidden := visit(t, c)
	pages := []string{"recording?name=store", storePage(requestSeq), storePage(userSeq), storePage(ordersSeq)}
	for _, page := range pages {
		hidden.want(page, "!"+inParameter, "!"+inBody, "!17.45", "!alert")
	}
	hidden.want("recording?name=store&path="+inParameter, "No operation matches")

	c.ShowValues = true
	v := visit(t, c)
	v.want(storePage(userSeq), "[0].email "+inParameter, inBody, "redacted ", "!"+passwordHash, "!__redacted")
	v.want(storePage(ordersSeq), "rows total note id created_at [0] 17.45", `</script>\u202e`,
		"1 to 50 of 120", "!5050")
	v.want(storePage(ordersSeq)+"&rows=3", "[119] 17.45", "101 to 120 of 120")
	v.want(storePage(failedSeq), "Error 23505", "refused")
	v.want(storePage(hashSeq), "cart:7", "cup 2")
	_, body := v.fetch(http.MethodGet, storePage(ordersSeq))
	if strings.Contains(body, "<script") || len(body) > 100<<10 {
		t.Errorf("the page has a script, or %d bytes", len(body))
	}
}

func TestThePagesOfStatementsInABrowser(t *testing.T) {
	c := writeStore(t)
	c.ShowValues = true
	v := visit(t, c)
	tab := v.browse()
	for name, page := range map[string]string{
		"store":           "recording?name=store",
		"store-request":   storePage(requestSeq),
		"store-rows":      storePage(ordersSeq) + "&rows=1",
		"store-statement": storePage(userSeq),
	} {
		tab.Visit(v.base + page)
		tab.Want("main", "SELECT")
		tab.Check(name)
	}
}
