package replay

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestOneCauseIsOneGroup(t *testing.T) {
	t.Parallel()
	var ops []*recording.Operation
	for i := range 600 {
		ops = append(ops,
			in(fmt.Sprintf("GET /products/%c%c", 'a'+i%26, 'a'+i/26),
				asJSON+fmt.Sprintf(`{"by":{"u%04d":[%s0]}}`, i, strings.Repeat("1,", i%3))))
	}
	opts := serve(t, func(req *httpmsg.Request) string {
		i := int(req.Path()[10]-'a') + 26*int(req.Path()[11]-'a')
		return asJSON + fmt.Sprintf(`{"by":{"u%04d":[%s2]}}`, i, strings.Repeat("1,", i%3))
	}).open()
	opts.Concurrency = 4
	report := replay(t, record(t, recording.Header{}, ops...), opts)
	if len(report.Groups) != 1 || len(report.Results) != 600 ||
		!slices.Equal(report.Groups[0].Seqs, []Seq{1, 2, 3, 4, 5}) {
		t.Fatal(problems(report))
	}
	wantText(t, problems(report),
		"600 failed GET /products/{id}: the response differs: body.by.*[*]\n  #1 GET /products/aa")
	if r := report.Routes; len(r) != 1 || r[0].Recorded.P50 < 0.97 || r[0].Recorded.P95 > 1.03 || r[0].Replayed.Max <= 0 {
		t.Errorf("routes: %+v", r)
	}
}

func TestOneCauseAcrossRoutesIsOneSpread(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200\nA: 1"), in("GET /a", "200\nA: 1"),
		in("GET /b", "200\nA: 1\n\nx"), in("GET /c", "200\nA: 2"))
	got := replay(t, recordings, serve(t, always("200\nA: 2")).open()).Spreads()
	if want := []Spread{{Path: "header.a", Routes: 2, Count: 3}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARouteThatSetsNothingIsRefused(t *testing.T) {
	t.Parallel()
	server := serve(t, always("200"))
	opts := server.open()
	opts.Settings = settings(t, "[[replay.routes]]\nroute = 'POST /emails'\neffect = ''")
	_, err := runNamed(t.Context(), record(t, recording.Header{}, in("POST /emails", "200")), opts)
	wantError(t, err, outcome.ExitUsage, "sets nothing")
	server.wantNothing(t)
}

func TestContradictoryOptions(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200"))
	command := []string{"reprise-never-started"}
	for mention, opts := range map[string]Options{
		"auto, always or never": {Copy: Copy{Command: command, Isolate: "off"}},
		"are for a copy":        {Copy: Copy{Setup: "true"}},
		"--isolate never": {Copy: Copy{
			Command: command, Isolate: IsolateNever, Forwards: []string{"1=127.0.0.1:1"},
		}},
		"PORT=IP:PORT":            {Copy: Copy{Command: command, Forwards: []string{"5432"}}},
		"RECORDED=URL":            {Gates: Gates{Maps: []string{"shop.test"}}},
		"which has " + recordedAt: {Gates: Gates{Service: "typo.test"}},
		"--concurrency":           {Concurrency: MaxConcurrency + 1},
		"--speed":                 {Speed: math.NaN()},
		"negative":                {Timeout: -1},
		"has no path":             {Routes: []string{"orders"}},
	} {
		_, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, outcome.ExitUsage, mention)
	}
}

func TestPercentiles(t *testing.T) {
	var h histogram
	for i := range 10_000 {
		h.add(time.Duration(i+1) * 100 * time.Microsecond)
	}
	if got := h.latency(); got.P50 < 485 || got.P50 > 515 || got.P95 < 921 || got.P95 > 979 || got.Max != 1000 {
		t.Errorf("%+v", got)
	}
}

func TestFiltersAndFailFast(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /a/1", "200"), in("GET /a/2", "404"), in("HEAD /a/3", "200"), in("GET /b", "200"), in("POST /a/4", "200"))
	for _, c := range []struct {
		change  func(*Options)
		want    []string
		verdict Verdict
	}{
		{func(*Options) {}, []string{"GET /a/1", "GET /a/2", "HEAD /a/3", "GET /b", "POST /a/4"}, VerdictFailed},
		{func(o *Options) { o.FailFast = true }, []string{"GET /a/1", "GET /a/2"}, VerdictFailed},
		{
			func(o *Options) { o.Routes, o.Methods = []string{"/a/{id}"}, []string{"head", "POST"} },
			[]string{"HEAD /a/3", "POST /a/4"}, VerdictPassed,
		},
		{func(o *Options) { o.ExceptRoutes, o.Strict = []string{"/a/**"}, true }, []string{"GET /b"}, VerdictInconclusive},
		{func(o *Options) { o.Routes = []string{"/typo"} }, nil, VerdictInconclusive},
	} {
		server := serve(t, always("200"))
		opts := server.open()
		c.change(&opts)
		report := replay(t, recordings, opts)
		server.wantLines(t, c.want...)
		if report.Verdict != c.verdict || int(report.Counts.Skipped) != 5-len(c.want) {
			t.Errorf("%q: %s, %+v", c.want, report.Verdict, report.Counts)
		}
		var suites struct {
			Failures []string `xml:"testsuite>testcase>failure"`
			Errors   []string `xml:"testsuite>testcase>error"`
		}
		text, _ := JUnit(report)
		err := xml.Unmarshal(text, &suites)
		failed := len(suites.Failures) > 0
		inconclusive := len(suites.Errors) > 0
		if err != nil || failed != (c.verdict == VerdictFailed) || inconclusive != (c.verdict == VerdictInconclusive) {
			t.Errorf("%v\n%s", err, text)
		}
	}
}

func TestConcurrencyKeepsOrderWithinAConnection(t *testing.T) {
	t.Parallel()
	const connections, each, workers = 6, 40, 4
	var ops []*recording.Operation
	for n := range connections * each {
		op := in(fmt.Sprintf("POST /c/%d", n%connections), fmt.Sprint("200\n\n", n/connections))
		op.Connection = int64(1 + n%connections)
		// The connections overlapped, so no write has to wait for another connection's.
		op.Start = time.Unix(int64(1+n/connections), 0)
		op.Duration = time.Second
		ops = append(ops, op)
	}
	var mu sync.Mutex
	counts := map[string]int{}
	inFlight := 0
	peak := 0
	full := make(chan struct{})
	opts := serve(t, func(req *httpmsg.Request) string {
		mu.Lock()
		n := counts[req.Path()]
		counts[req.Path()]++
		inFlight++
		if inFlight > peak {
			peak = inFlight
			if peak == workers {
				close(full)
			}
		}
		mu.Unlock()
		<-full
		mu.Lock()
		defer mu.Unlock()
		inFlight--
		return fmt.Sprint("200\n\n", n)
	}).open()
	opts.Concurrency = workers
	wantCounts(t, replay(t, record(t, recording.Header{}, ops...), opts), outcome.Counts{Passed: connections * each})
	if peak != workers {
		t.Errorf("%d were in flight at once", peak)
	}
}

func TestARequestWaitsForTheWriteThatCreatesItsID(t *testing.T) {
	t.Parallel()
	var ops []*recording.Operation
	for i := range 50 {
		body := fmt.Sprintf(`{"id":"ord_a%04d"}`, i)
		ops = append(ops, in("POST /orders", "201\n\n"+body), in(fmt.Sprintf("GET /orders/ord_a%04d", i), "200\n\n"+body))
	}
	var created atomic.Int64
	opts := serve(t, func(req *httpmsg.Request) string {
		if id, ok := strings.CutPrefix(req.Path(), "/orders/"); ok {
			return fmt.Sprintf("200\n\n"+`{"id":%q}`, strings.Replace(id, "old", "unknown", 1))
		}
		return fmt.Sprintf("201\n\n"+`{"id":"ord_b%04d"}`, created.Add(1))
	}).open()
	opts.Concurrency = 16
	wantCounts(t, replay(t, record(t, recording.Header{}, ops...), opts), outcome.Counts{Passed: 100})
}

func TestSpeedNeverSendsEarly(t *testing.T) {
	t.Parallel()
	at := func(seconds time.Duration) *recording.Operation {
		return with(in("GET /a", "200"),
			func(op *recording.Operation) { op.Start = time.Unix(1, 0).Add(seconds * time.Second) })
	}
	opts := serve(t, always("200")).open()
	opts.Speed = 1000
	report := replay(t, record(t, recording.Header{}, at(0), at(200)), opts)
	if report.Seconds < 0.2 || report.Counts.Passed != 2 {
		t.Errorf("%v s, %+v", report.Seconds, report.Counts)
	}
}

func TestRealServersFraming(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("0123456789", 300_000)
	url := realServer(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch r.URL.Path {
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
		case "/none":
			w.WriteHeader(http.StatusNoContent)
		case "/close":
			c, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(c, "HTTP/1.0 200 OK\r\n\r\nuntil close")
			_ = c.Close()
			return
		case "/short":
			w.Header().Set("Content-Length", "9")
		}
		_, _ = io.WriteString(w, "<"+body)
	})
	report := replay(t, record(t, recording.Header{},
		in("GET /hints", "200\n\n<"), in("HEAD /a", "200\nContent-Length: 1"), in("DELETE /none", "204"),
		in("GET /close", "200\n\nuntil close"),
		in("PUT /echo\n\n"+large, "200\n\n<"+large), in("GET /short", "200\n\n<"), in("GET /a", "200\n\n<"),
	), openTo(url))
	wantCounts(t, report, outcome.Counts{Passed: 6, Failed: 1})
	wantText(t, problems(report), "GET /short: the connection was closed in the middle")
}

func TestATargetThatHangsOrIsNotThere(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200"), in("GET /b", "200"))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	opts := openTo("http://" + l.Addr().String())
	opts.Timeout = 500 * time.Millisecond
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Failed: 2})
	wantText(t, problems(report), "--timeout")

	// The near end of a connection is a port of our own on which nothing can listen.
	c, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	report, err = runNamed(t.Context(), recordings, openTo("http://"+c.LocalAddr().String()))
	wantError(t, err, outcome.ExitUnreachable, c.LocalAddr().String())
	wantCounts(t, report, outcome.Counts{Inconclusive: 1, Skipped: 1})
}

func TestAnInterruptedReplayIsRecordedAndDoesNotPass(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	server := serve(t, func(req *httpmsg.Request) string {
		if req.Path() == "/b" {
			interrupt()
			<-t.Context().Done()
		}
		return "200"
	})
	recordings := record(t, recording.Header{}, in("GET /a", "200"), in("GET /b", "200"), in("GET /c", "200"))
	report, err := runNamed(ctx, recordings, server.open())
	wantError(t, err, outcome.ExitInterrupted, "")
	wantCounts(t, report, outcome.Counts{Passed: 1, Inconclusive: 1, Skipped: 1})
	server.wantLines(t, "GET /a", "GET /b")
	log, _ := os.ReadFile(recordings.AuditPath())
	wantText(t, string(log), `"stopped":true`, `"verdict":"inconclusive"`)
}

func TestLostOperationsAreInconclusive(t *testing.T) {
	t.Parallel()
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w, err := recordings.Create(catalog.Options{Name: "r"})
	if err != nil {
		t.Fatal(err)
	}
	w.Add(in("GET /a", "200"))
	_, _ = w.Finish(catalog.Ending{Lost: 3})
	wantCounts(t, replay(t, recordings, serve(t, always("200")).open()), outcome.Counts{Passed: 1, Inconclusive: 3})
}
