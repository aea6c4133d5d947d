package replay

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const asJSON = "200\nContent-Type: application/json\n\n"

func zipped(level int, text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, level)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return "200\nContent-Encoding: gzip\n\n" + b.String()
}

// stringList is a list in TOML, or a single string.
type stringList []string

func (l *stringList) UnmarshalTOML(data any) error {
	items, ok := data.([]any)
	if !ok {
		items = []any{data}
	}
	for _, item := range items {
		*l = append(*l, item.(string))
	}
	return nil
}

// A settingsTable is a table of a config file, which is the shortest way to write settings in a test.
type settingsTable struct {
	Route, Effect            string
	AnyCount                 bool `toml:"any_count"`
	Ignore, Unordered, Carry stringList
	MatchHeaders             stringList `toml:"match_headers"`
	Routes                   []settingsTable
}

func (s settingsTable) paths() compare.Paths {
	return compare.Paths{Ignore: s.Ignore, Unordered: s.Unordered, Carry: s.Carry, MatchHeaders: s.MatchHeaders}
}

// settings reads the contents of a [replay] table.
func settings(t *testing.T, text string) Settings {
	t.Helper()
	var file struct{ Replay settingsTable }
	if _, err := toml.Decode("[replay]\n"+text, &file); err != nil {
		t.Fatal(err)
	}
	s := Settings{Paths: file.Replay.paths()}
	for _, r := range file.Replay.Routes {
		s.Routes = append(s.Routes, RouteSettings{Route: r.Route, Class: r.Effect, AnyCount: r.AnyCount, Paths: r.paths()})
	}
	return s
}

// scripted answers with each text in turn, with its own origin for TARGET.
func scripted(t *testing.T, texts ...string) *target {
	next := make(chan string, len(texts))
	for _, text := range texts {
		next <- text
	}
	return serve(t, func(req *httpmsg.Request) string { return strings.ReplaceAll(<-next, "TARGET", req.Origin()) })
}

func TestComparingOneResponse(t *testing.T) {
	t.Parallel()
	const stream = "200\nContent-Type: text/event-stream\n\n"
	dated := func(date, expires string) string {
		return "200\nDate: Mon, 05 Jan 2026 " + date + " GMT\nExpires: Mon, 05 Jan 2026 " + expires + " GMT"
	}
	ranges := func(boundary string, parts ...string) string {
		start := "\r\n--" + boundary + "\r\nA: 1\r\n\r\n"
		return "206\nContent-Type: multipart/byteranges; boundary=" + boundary + "\n\n" + start +
			strings.Join(parts, start) + "\r\n--" + boundary + "--\r\n"
	}
	for _, c := range []struct{ name, settings, recorded, live, differs string }{
		{"status", "", "200", "201", "status"},
		{"one byte", "", "200\n\nabc", "200\n\nabd", "body"},
		{"an empty body", "", "200\n\nabc", "200", "body"},
		{
			"JSON paths", "", asJSON + `{"a":[1,{"b":2}],"c":3}`, asJSON + `{"a":[1,{"b":"2"}],"d":3}`,
			"body.a[1].b body.c body.d",
		},
		{"large integers", "", asJSON + `[9007199254740993]`, asJSON + `[9007199254740992]`, "body[0]"},
		{"key order", "", asJSON + `{"a":1,"b":2}`, asJSON + `{"b":2,"a":1}`, "body"},
		{"spelling of a number", "", asJSON + `[1.0]`, asJSON + `[1]`, "body"},
		{"a repeated key", `ignore = "body.t"`, asJSON + `{"a":1,"a":2,"t":1}`, asJSON + `{"a":3,"a":2,"t":1}`, "body"},
		{"JSON that is cut off", "", asJSON + `{"a":1}`, asJSON + `{"a":`, "body"},
		{"other compression", "", zipped(1, strings.Repeat("abc ", 99)), zipped(0, strings.Repeat("abc ", 99)), ""},
		{"under compression", "", zipped(1, `{"a":1}`), zipped(1, `{"a":2}`), "body.a"},
		{"unstable headers", "", "200\nDate: a\nServer: a", "200\nDate: b\nKeep-Alive: 1", ""},
		{
			"headers", "", "200\nA: 1\nB: 1\nB: 2\nC: 1", "200\nA: 2\nB: 2\nB: 1\nD: 1",
			"header.a header.b header.c header.d",
		},
		{"header case", "", "200\nx-a: 1", "200\nX-A: 1", ""},
		{"header order", "", "200\nA: 1\nB: 1", "200\nB: 1\nA: 1", "header"},
		{"header order allowed", `unordered = "header"`, "200\nA: 1\nB: 1", "200\nB: 1\nA: 1", ""},
		{
			"own origin", "", "302\nLocation: http://shop.test/a\nETag: 1\n\n<a href=http://shop.test>",
			"302\nLocation: TARGET/a\nETag: 2\n\n<a href=TARGET>", "",
		},
		{"a fixed origin", "", "200\nA: 1\n\nhttp://shop.test/a", "200\nA: 2\n\nhttp://shop.test/a", "header.a"},
		{"a longer host", "", "302\nLocation: http://shop.test.au/a", "302\nLocation: TARGET.au/a", "header.location"},
		{"another port", "", "302\nLocation: http://shop.test/a", "302\nLocation: TARGET1/a", "header.location"},
		{"the same lifetime", "", dated("10:00:00", "11:00:00"), dated("10:30:00", "11:30:01"), ""},
		{"another lifetime", "", dated("10:00:00", "11:00:00"), dated("10:30:00", "11:31:00"), "header.expires"},
		{"a fixed expiry", "", dated("10:00:00", "11:00:00"), dated("10:30:00", "11:00:00"), ""},
		{"another boundary", "", ranges("one", "ab", "cd"), ranges("three", "ab", "cd"), ""},
		{"another part", "", ranges("one", "ab", "cd"), ranges("three", "ab", "ce"), `body[""][1].body`},
		{
			"the old boundary in a part", "", ranges("one", "ab", "cd"), ranges("two", "ab\r\n--one\r\nA: 1\r\n\r\ncd"),
			`body[""] header.content-type`,
		},
		{"secrets", "", asJSON + `{"token":"t0ken-one","n":1}`, asJSON + `{"token":"t0ken-other","n":1}`, ""},
		{"beside a secret", "", asJSON + `{"token":"abc","n":1}`, asJSON + `{"token":"abc","n":2}`, "body.n"},
		{"what is secret only by name", "", asJSON + `{"token":"ETH"}`, asJSON + `{"token":"BTC"}`, "body.token"},
		{
			"a secret that only the recorder knew", "", asJSON + `{"n":"is __redacted_cred1__."}`, asJSON + `{"n":"is k3y."}`,
			"",
		},
		{"the text around it", "", asJSON + `{"n":"is __redacted_cred1__."}`, asJSON + `{"n":"is not k3y."}`, "body.n"},
		{"a lost secret", "", asJSON + `{"token":"abc"}`, asJSON + `{"token":null}`, "body.token"},

		{
			"ignored", `ignore = ["body.l[*].t", "header.X-Id"]`, "200\nETag: a\nX-Id: 1\n\n" + `{"l":[{"t":1}]}`,
			"200\nETag: b\n\n" + `{"l":[{"t":22}]}`, "",
		},
		{"beside the ignored", `ignore = "**.t"`, asJSON + `{"t":1,"n":1}`, asJSON + `{"t":2,"n":2}`, "body.n"},
		{"ignored, of another type", `ignore = "body.t"`, asJSON + `{"t":1}`, asJSON + `{"t":"1"}`, "body.t"},
		{"ignored, and null", `ignore = "body.t"`, asJSON + `{"t":{}}`, asJSON + `{"t":null}`, "body.t"},
		{"ignored, and gone", `ignore = "body.t"`, asJSON + `{"t":1}`, asJSON + `{}`, "body.t"},
		{"a path that matches nothing", `ignore = "body.x"`, "200\nETag: a\n\n[1]", "200\nETag: b\n\n[1]", "header.etag"},
		{"status is never ignored", `ignore = "**"`, "200\nA: 1\n\na", "500\n\nb", "status"},
		{
			"another route's setting", "[[replay.routes]]\nroute = 'POST /a'\nignore = 'body.t'", asJSON + `{"t":1}`,
			asJSON + `{"t":2}`, "body.t",
		},
		{
			"this route's setting", "[[replay.routes]]\nroute = 'GET /a'\nignore = 'body.t'", asJSON + `{"t":1}`,
			asJSON + `{"t":2}`, "",
		},
		{
			"unordered", "unordered = ['body', '**.l']\nignore = '**.t'", asJSON + `[{"l":[1,2],"t":1},{"l":[0,3],"t":2}]`,
			asJSON + `[{"l":[3,0],"t":0},{"l":[2,1],"t":9}]`, "",
		},
		{"unordered counts repeats", `unordered = "body"`, asJSON + `[1,1,2]`, asJSON + `[2,1,2]`, "body[1]"},
		{
			"a stream", `ignore = "body[*].t"`, stream + "data: {\"t\":1,\"n\":1}\n\ndata: {\"n\":2}\n\n",
			stream + "data: {\"t\":2,\"n\":1}\n\ndata: {\"n\":3}\n\n", "body[2].n",
		},
		{
			"an ignored line that cannot be redacted", `ignore = "body[0]"`, stream + "data: done\n\n",
			stream + "data: bad 'token': x\n\n", "",
		},
		{
			"beside that line", `ignore = "body[0]"`, stream + "data: done\n\ndata: 1\n\n",
			stream + "data: bad 'token': x\n\ndata: 2\n\n", "body[2]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			opts := scripted(t, c.live).open()
			opts.Settings = settings(t, c.settings)
			report := replay(t, record(t, recording.Header{}, in("GET /a", c.recorded)), opts)
			if c.differs == "" {
				wantCounts(t, report, outcome.Counts{Passed: 1})
				return
			}
			wantCounts(t, report, outcome.Counts{Failed: 1})
			if !t.Failed() && strings.Join(report.Results[0].Paths, " ") != c.differs {
				t.Errorf("differs in %q, want %s", report.Results[0].Paths, c.differs)
			}
		})
	}
}

// A fresh checkout gives every file a new time, and so a new ETag.
func TestConditionalRequestsFollowIgnoredValidators(t *testing.T) {
	t.Parallel()
	const then = "Mon, 05 Jan 2026 10:00:00 GMT"
	url := realServer(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		w.Header().Set("ETag", `"new`+r.URL.Path+`"`)
		http.ServeContent(w, r, "", time.Date(2026, 2, len(r.URL.Path), 0, 0, 0, 0, time.UTC), strings.NewReader("x"))
	})
	whole := func(path string) *recording.Operation {
		return in("GET "+path, "200\nAccept-Ranges: bytes\nETag: \"old"+path+"\"\nLast-Modified: "+then+"\n\nx")
	}
	recordings := record(t, recording.Header{}, whole("/long"), whole("/a"),
		in("GET /a\nIf-None-Match: \"old/a\"", "304\nETag: \"old/a\""),
		in("GET /long\nIf-Modified-Since: "+then, "304\nETag: \"old/long\""))
	opts := openTo(url)
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Failed: 4})
	opts.Settings = settings(t, `ignore = ["header.etag", "header.last-modified"]`)
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 4})

	lostHeader := with(whole("/a"), func(op *recording.Operation) { http1.Of(op).Response.Header[0].Value = "none" })
	recordings = record(t, recording.Header{}, lostHeader, in("GET /a\nIf-None-Match: \"old/a\"", "304\nETag: \"old/a\""))
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 1, Failed: 1})
}

func TestHARKeepsOrderOnlyWithinAName(t *testing.T) {
	t.Parallel()
	const recorded = "200\na: 1\nb: 1\nb: 2"
	recordings := record(t, recording.Header{Source: recording.HAR}, in("GET /a", recorded), in("GET /b", recorded))
	report := replay(t, recordings, scripted(t, "200\nB: 1\nA: 1\nB: 2", "200\nA: 1\nB: 2\nB: 1").open())
	wantCounts(t, report, outcome.Counts{Passed: 1, Failed: 1})
	wantText(t, problems(report), "GET /b")
}

func TestBodiesThatWereNotKept(t *testing.T) {
	t.Parallel()
	unkept := func(body httpmsg.Body) *recording.Operation {
		return with(in("GET /a", "200"), func(op *recording.Operation) { http1.Of(op).Response.Body = body })
	}
	large := httpmsg.Oversized([]byte("0123456789"))
	missing := httpmsg.Body{Omitted: httpmsg.Missing, Size: -1}
	recordings := record(t, recording.Header{Redaction: recording.Redaction{MaxBody: 8}},
		unkept(large), unkept(large), unkept(missing), unkept(missing), in("GET /a", "200\n\nsmall"))
	report := replay(t, recordings,
		scripted(t, "200\n\n0123456789", "200\n\n0123456780", "200\n\nany", "404", "200\n\n0123456789").open())
	var got []string
	for _, r := range report.Results {
		got = append(got, fmt.Sprint(r.Seq, " ", r.Outcome))
	}
	if want := []string{"2 failed", "3 inconclusive", "4 failed", "5 failed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValuesAreShownOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /a?q=private-query",
			"200\nX-A: private-old-header\n\n"+`{"name":"private-old-body","token":"t0ken-number-1"}`))
	for _, show := range []bool{false, true} {
		opts := scripted(t,
			"200\nX-A: private-new-header\n\n"+
				`{"name":"private-new-body","token":"t0ken-number-2","echo":"t0ken-number-2"}`).open()
		opts.ShowValues = show
		text := everything(t, replay(t, recordings, opts))
		wantText(t, text, "body.name", "header.x-a", "body.echo")
		if strings.Contains(text, "t0ken") || !show && strings.Contains(text, "private") {
			t.Errorf("a value is in:\n%s", text)
		}
		if show {
			wantText(t, text, "private-old-body", "private-new-body", "private-new-header")
		}
	}
}

func TestSettingsCountTheirHits(t *testing.T) {
	t.Parallel()
	const body = asJSON + `{"t":1,"l":[]}`
	opts := scripted(t, body, asJSON+`{"t":2,"l":[]}`).open()
	opts.Settings = settings(t, "ignore = ['body.t', 'body.typo', 'header']\nunordered = 'body.l'")
	report := replay(t, record(t, recording.Header{}, in("GET /a", body), in("GET /a", body)), opts)
	if got := fmt.Sprint(report.Settings[0].Hits, report.Settings[1].Hits, report.Settings[3].Hits); got != "2 0 2" {
		t.Errorf("hits: %s", got)
	}
	wantText(t, strings.Join(report.Warnings, "\n"), `"ignore body.typo" hit nothing`, `"ignore header" is so wide`)

	for _, bad := range []string{
		"ignore = 'status'", "ignore = 'created_at'", "ignore = 'body['", "carry = 'body.total_cents'",
		"[[replay.routes]]\nignore = 'body.t'",
	} {
		if _, err := runNamed(t.Context(), record(t, recording.Header{}), Options{Settings: settings(t, bad)}); err == nil {
			t.Errorf("accepted %s", bad)
		}
	}
}

func TestProposedSettingsHideNoiseAndNothingElse(t *testing.T) {
	t.Parallel()
	page := func(at, price int, items string) string {
		return fmt.Sprintf("200\nETag: %d\nX-Request-Id: %[1]d\n\n"+
			`{"2031":%[1]d,"a \"b\"":%[1]d,"fixed":[2,1],"items":[%s],"price":%d}`,
			at, strings.ReplaceAll(items, "AT", fmt.Sprint(at)), price)
	}
	const ab, ba = `{"at":AT,"sku":"a","tags":[1,2]},{"at":AT,"sku":"b","tags":[3,4]}`,
		`{"at":AT,"sku":"b","tags":[3,4]},{"at":AT,"sku":"a","tags":[1,2]}`
	recordings := record(t, recording.Header{}, in("GET /pages/1", page(1, 5, ab)))
	opts := scripted(t, page(2, 5, ba)).open()
	opts.LearnNoise = true
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Failed: 1})
	wantText(t, proposed(report), `GET /pages/{id}: ignore body.2031
GET /pages/{id}: ignore body.items[*].at
GET /pages/{id}: ignore body["a \"b\""]
GET /pages/{id}: ignore header.x-request-id
GET /pages/{id}: unordered body.items
`)
	for live, want := range map[string]outcome.Counts{page(3, 5, ba): {Passed: 1}, page(3, 6, ba): {Failed: 1}} {
		opts = scripted(t, live).open()
		opts.Settings = accepted(report)
		wantCounts(t, replay(t, recordings, opts), want)
	}
}

func TestCarriedIDs(t *testing.T) {
	t.Parallel()
	const created = "201\n\n"
	// Each step is the recorded request and response, the live response, and the request that must be sent.
	type step struct{ request, recorded, live, sent string }
	uuid := step{"POST /orders", created + `{"id":"ord_old1"}`, created + `{"id":"ord_new2"}`, ""}
	counter := step{"POST /orders", created + `{"id":1}`, created + `{"id":7}`, ""}
	for _, c := range []struct {
		name, settings string
		steps          []step
		failures       string // by seq and path
	}{
		{"everywhere that it stands", "", []step{uuid, {
			"PUT /orders/ord_old1/x?of=ord_old1&z=ord_old1z\n\n" + `{ "ref":"ord_old1", "note":"see ord_old1" }`,
			"200\nLink: </orders/ord_old1?page=2>\nETag: a\n\n" +
				`{"ord_old1":["ord_old1"],"url":"http://shop.test/orders/ord_old1"}`,
			"200\nLink: </orders/ord_new2?page=2>\nETag: b\n\n" + `{"ord_new2":["ord_new2"],"url":"TARGET/orders/ord_new2"}`,
			"PUT /orders/ord_new2/x?of=ord_new2&z=ord_old1z\n\n" + `{ "ref":"ord_new2", "note":"see ord_new2" }`,
		}}, ""},
		{
			"inside a value", "", []step{uuid, {"GET /a", "200\n\n[\"x ord_old1\"]", "200\n\n[\"x ord_new2\"]", ""}}, "",
		},
		{
			"the old id is now wrong", "", []step{uuid, {"GET /a", "200\n\n[\"ord_old1\"]", "200\n\n[\"ord_old1\"]", ""}},
			"2 body[0]",
		},
		{
			"the rest stays exact", "", []step{uuid, {"GET /a", "200\n\n[\"ord_old1\"]", "200\n\n[ \"ord_new2\"]", ""}},
			"2 body",
		},
		{"from Location", "", []step{
			{"POST /orders", "201\nLocation: http://shop.test/orders/1", "201\nLocation: TARGET/orders/7", ""},
			{"GET /orders/1", "200\n\n" + `{"id":1}`, "200\n\n" + `{"id":7}`, "GET /orders/7"},
		}, ""},
		{
			"another Location", "",
			[]step{{"POST /orders", "201\nLocation: /v1/orders/1", "201\nLocation: /v2/orders/7", ""}}, "1 header.location",
		},
		{
			"a word in Location", "",
			[]step{{"POST /orders", "303\nLocation: /orders/thanks", "303\nLocation: /orders/error", ""}},
			"1 header.location",
		},
		{"a counter, only for its own kind", "", []step{counter,
			{"GET /products/1?page=1", "200\n\n" + `{"id":1}`, "200\n\n" + `{"id":1}`, ""},
			{
				"POST /refunds\n\n" + `{"orderId":1,"quantity":1,"user_id":1}`, "200", "200",
				"POST /refunds\n\n" + `{"orderId":7,"quantity":1,"user_id":1}`,
			},
			{
				"POST /refunds\nContent-Type: application/x-www-form-urlencoded\n\norder_id=1&n=1", "200", "200",
				"POST /refunds\n\norder_id=7&n=1",
			},
			{"GET /orders", "200\n\n" + `{"items":[{"id":1}]}`, "200\n\n" + `{"items":[{"id":7}]}`, ""},
		}, ""},
		{"never an amount", "", []step{
			{"POST /orders", created + `{"id":100001,"total":100001}`, created + `{"id":200002,"total":200002}`, ""}, counter,
			{
				"GET /orders/1", "200\n\n" + `{"id":1,"n":1,"user":{"id":1},"user_id":1}`,
				"200\n\n" + `{"id":7,"n":7,"user":{"id":7},"user_id":7}`, "GET /orders/7",
			},
		}, "1 body.total 3 body.n body.user.id body.user_id"},
		{"shifted counters", "", []step{
			{"POST /orders", created + `{"id":1}`, created + `{"id":2}`, ""},
			{"POST /orders", created + `{"id":2}`, created + `{"id":3}`, ""},
			{"GET /orders/1", "200\n\n" + `{"id":1}`, "200\n\n" + `{"id":2}`, "GET /orders/2"},
			{"GET /orders/2", "200\n\n" + `{"id":2}`, "200\n\n" + `{"id":2}`, "GET /orders/3"},
		}, "4 body.id"},
		{
			"one id for two things", "",
			[]step{uuid, {"POST /orders", created + `{"id":"ord_old3"}`, created + `{"id":"ord_new2"}`, ""}}, "2 body.id",
		},
		{
			"two ids for one thing", "",
			[]step{counter, {"POST /orders/1/pay", "200\n\n" + `{"id":1}`, "200\n\n" + `{"id":8}`, "POST /orders/7/pay"}},
			"2 body.id",
		},
		{
			"not what the client said", "",
			[]step{{"POST /orders\n\n" + `{"user":5}`, created + `{"user_id":5}`, created + `{"user_id":6}`, ""}},
			"1 body.user_id",
		},
		{"not what was there before", "", []step{
			{"GET /me", "200\n\n" + `{"user_id":"usr_0001"}`, "200\n\n" + `{"user_id":"usr_0001"}`, ""},
			{"POST /orders", created + `{"user_id":"usr_0001"}`, created + `{"user_id":"usr_0002"}`, ""},
		}, "2 body.user_id"},
		{
			"not from a read", "", []step{{"GET /a", "200\n\n" + `{"id":1}`, "200\n\n" + `{"id":7}`, ""}, counter},
			"1 body.id",
		},
		{
			"not a reordering", "",
			[]step{{"POST /search", "200\n\n" + `[{"id":1},{"id":2}]`, "200\n\n" + `[{"id":2},{"id":1}]`, ""}},
			"1 body",
		},
		{"not a lost id", "", []step{{
			"POST /orders", created + `{"a_id":"ord_1","b_id":1,"c_id":"ord_2","d_id":3,"paid":1,"plan_id":"gold"}`,
			created + `{"a_id":"","b_id":0,"c_id":"undefined","d_id":"4","paid":2,"plan_id":"silver"}`, "",
		}}, "1 body.a_id body.b_id body.c_id body.d_id body.paid body.plan_id"},
		{"a configured path", "carry = 'body.number'", []step{
			{"POST /invoices", created + `{"number":1001}`, created + `{"number":2001}`, ""},
			{"GET /invoices/1001", "200\n\n" + `{"number":1001}`, "200\n\n" + `{"number":2001}`, "GET /invoices/2001"},
		}, ""},
		{
			"a wildcard takes no amount", "carry = 'body.*'",
			[]step{{"POST /a", created + `{"n":11,"total":11}`, created + `{"n":12,"total":12}`, ""}}, "1 body.total",
		},
		{"an ETag follows its body", "", []step{
			{"POST /orders", "201\nETag: a\n\n" + `{"id":1}`, "201\nETag: b\n\n" + `{"id":7}`, ""},
			{"GET /orders/1\nIf-None-Match: a", "304\nETag: a", "304\nETag: b", "GET /orders/7\nIf-None-Match: b"},
		}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var ops []*recording.Operation
			var answers, failures []string
			for _, s := range c.steps {
				ops = append(ops, in(s.request, s.recorded))
				answers = append(answers, s.live)
			}
			server := scripted(t, answers...)
			opts := server.open()
			opts.Settings = settings(t, c.settings)
			report := replay(t, record(t, recording.Header{}, ops...), opts)
			for _, r := range report.Results {
				failures = append(failures, fmt.Sprint(r.Seq))
				failures = append(failures, r.Paths...)
			}
			if got := strings.Join(failures, " "); got != c.failures || c.failures == "" && len(report.Bindings) == 0 {
				t.Errorf("failures: %q, want %q; bindings: %v", got, c.failures, report.Bindings)
			}
			for i, s := range c.steps {
				got := server.requests[i]
				want := http1.Of(ops[i]).Request
				if s.sent != "" {
					want = parseRequest(s.sent)
				}
				if got.Target() != want.Target() || !bytes.Equal(got.Body.Data, want.Body.Data) ||
					got.Header.Get("If-None-Match") != want.Header.Get("If-None-Match") {
					t.Errorf("sent %s %v %s, want %s %s", got.Target(), got.Header, got.Body.Data, want.Target(), want.Body.Data)
				}
			}
		})
	}
}

func TestAMismatchAfterASkippedWriteIsInconclusive(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("POST /login\n\n"+`{"password":"x"}`, "200"), in("GET /before", "200\n\na"),
		in("POST /orders", "201"), in("GET /after", "200\n\na"), in("GET /same", "200\n\nb"))
	opts := serve(t, always("200\n\nb")).open()
	opts.Allowed.Write = false
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Passed: 1, Failed: 1, Inconclusive: 1, Skipped: 2})
	wantText(t, problems(report), "1 failed GET /before", "1 inconclusive GET /after", "after the skipped write #3")
}

func TestABoundaryDoesNotChangeTheSizeOfABodyThatWasNotKept(t *testing.T) {
	t.Parallel()
	// A range of a JSON file is not valid JSON, so redaction keeps only the size of the body.
	ranges := func(boundary string) string {
		return "206\nContent-Type: multipart/byteranges; boundary=" + boundary + "\n\n--" + boundary +
			"\r\nContent-Type: application/json\r\n\r\n{\"a\":\r\n--" + boundary + "--\r\n"
	}
	recordings := record(t, recording.Header{}, in("GET /a", ranges("one")))
	wantCounts(t, replay(t, recordings, scripted(t, ranges("three")).open()), outcome.Counts{Inconclusive: 1})
}

func TestALiveIDThatBecomesASecret(t *testing.T) {
	t.Parallel()
	const (
		recordedID = "0b0e8f4e-6f0c-4f6b-9d53-1c2a7e9b1111"
		liveID     = "7c1d2a90-3b4e-4c5f-8a67-9e0f1b2c2222"
		otherID    = "5e6f7a8b-9c0d-4e1f-a2b3-c4d5e6f73333"
	)
	order := func(id string) string { return asJSON + `{"id":"` + id + `"}` }
	trace := func(id string) string { return asJSON + `{"debug":{"session_id":"` + id + `"}}` }
	recordedTrace := in("GET /trace", asJSON+`{"debug":{}}`)
	read := in("GET /orders/latest", order(recordedID))
	recordings := record(t, recording.Header{},
		in("POST /orders", order(recordedID)), recordedTrace, recordedTrace, read, read)

	opts := scripted(t, order(liveID), trace(liveID), trace(otherID), order(liveID), order(otherID)).open()
	opts.Settings = settings(t, `ignore = "body.debug"`)
	opts.ShowValues = true
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Passed: 4, Failed: 1})
	if !t.Failed() && report.Results[0].Seq != 5 {
		t.Errorf("operation %d failed, want 5", report.Results[0].Seq)
	}
	if text := everything(t, report); strings.Contains(text, liveID) || strings.Contains(text, otherID) {
		t.Errorf("a secret is in the report:\n%s", text)
	}
}
