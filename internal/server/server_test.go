package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

const (
	double = "POST /v1/rules/t.double"
	effect = "POST /v1/rules/t.call"
	head   = effect + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 7\r\n\r\n"
)

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	check(document().Validate(t.Context()))
	for _, r := range routes {
		item := document().Paths.Value(r.path)
		if item == nil || len(item.Operations()) != 1 || item.GetOperation(r.method) == nil ||
			(item.GetOperation(r.method).Security != nil) != r.public {
			t.Errorf("the document is wrong about %s %s", r.method, r.path)
		}
	}
	if document().Paths.Len() != len(routes) {
		t.Error("the document has a route that the server does not")
	}
}

func TestEachEndingHasItsStatusAndNoPayloadIsLogged(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.opts.Limits.InputBytes = 2000
		s.opts.Salted = true
	})
	first := s.want(200, `"response":18014398509481986`, double+"?label=order=PRIVATE", `{"n": 9007199254740993}`)
	shown := s.want(200, `"labels":{"order":"PRIVATE"}`, "GET /v1/records/1", "")
	if first.Line != 1 || first.Version != "1.0.0" || first.Hash != ledger.Sum(shown.Record) ||
		!strings.Contains(shown.Text, `"salted":true`) {
		t.Errorf("answered %s for %s", first.Text, shown.Text)
	}
	s.want(200, `"response":4`, double, "\ufeff{\"n\": 2}\r\n", "Content-Type: Application/JSON; charset=UTF-8")
	s.want(200, `"x":1`, "POST /v1/rules/t.quiet", `{}`)
	if r := s.want(422, "rule-failed", "POST /v1/rules/t.fail", `{"why":"PRIVATE"}`); r.Line != 4 || r.Detail != "PRIVATE" {
		t.Errorf("got %s", r.Text)
	}
	for _, body := range []string{"", "[1]", `{"n":PRIVATE`, `{"n":1,"n":2}`, "{\"n\":\"\xff\"}", `{"n":1} {}`} {
		s.want(400, "bad-input", double, body)
	}
	for _, query := range []string{
		"?day=2020-01-01",
		"?as_of=2020-02-30",
		"?as_of=",
		"?as_of=2020-01-01&as_of=2020-01-02",
		"?label=x",
		"?label=a=1&label=a=2",
		"?label=a=%ff",
		"?%zz",
	} {
		s.want(400, "bad-input", double+query, `{"n":1}`)
	}
	s.want(200, "response", double, `{"n":1}`+strings.Repeat(" ", 1993))
	s.want(413, "limits.input_bytes", double, `{"n":1}`+strings.Repeat(" ", 1994))
	chunkedHead := strings.Replace(head, "Content-Length: 7", "Transfer-Encoding: chunked\r\nConnection: close", 1)
	chunked := s.dial(chunkedHead + "800\r\n" + strings.Repeat(" ", 0x800) + "\r\n0\r\n\r\n")
	if text, _ := io.ReadAll(chunked); !strings.Contains(string(text), "too-large") {
		t.Errorf("got %s", text)
	}
	s.want(404, "unknown-rule", "POST /v1/rules/PRIVATE", `{}`)
	s.want(404, "not-found", "GET /PRIVATE", "")
	s.want(404, "not-found", "GET /v1/records/6", "")
	s.want(404, "--seal-key", "GET /v1/seal", "")
	s.want(400, "bad-input", "GET /v1/records/0", "")
	s.want(405, "use POST", "GET /v1/rules/t.double", "")
	s.want(200, `"rule_id":"t.quiet"`, "GET /v1/rules", "")
	s.want(200, `"openapi"`, "GET /openapi.json", "")
	s.want(200, "ok", "GET /readyz", "")
	const counted = `reprise_decisions_total{outcome="responded",rule="t.double",version="1.0.0"} 3`
	metrics := s.want(200, counted, "GET /metrics", "").Text
	s.want(200, "reprise_last_line 5", "GET /metrics", "")
	check(s.stop())
	logged := s.read("stderr")
	if strings.Contains(logged+metrics, "PRIVATE") || !strings.Contains(logged, `"rule":"t.fail","line":4`) {
		t.Errorf("logged %s%s", logged, metrics)
	}
	s.wantReplays(5)
}

func TestConcurrentAnswersNameTheirOwnRecords(t *testing.T) {
	s := newSite(t, func(s *site) { s.opts.Unsalted = true })
	var clients sync.WaitGroup
	for n := range 100 {
		clients.Go(func() {
			input := fmt.Sprintf(`{"n":%d}`, n)
			r := s.want(200, fmt.Sprintf(`"response":%d,`, 2*n), double, input)
			record := must(s.opts.Log.Record(t.Context(), r.Line))
			if hash, _ := record.Digest("input_sha256"); record.Hash != r.Hash || hash != ledger.Sum([]byte(input)) {
				t.Errorf("%s was answered with %s", input, r.Text)
			}
		})
	}
	clients.Wait()
	s.wantReplays(100)
}

func TestAPauseResumesOnce(t *testing.T) {
	s := newSite(t, func(s *site) { close(s.gate) })
	early := s.want(202, `"prompt":"sure?"`, "POST /v1/rules/t.pause", `{"n":1}`)
	late := s.want(202, `"asking":["reply"]`, "POST /v1/rules/t.pause", `{"n":2}`)
	// Another process resumes the early one, and its claim is then lost.
	must(reprise.Resume(t.Context(), 1, []byte(`{"reply":0}`), s.opts))
	check(s.opts.Journal.Unmark(t.Context(), "resume-"+early.Hash.String()))

	s.want(400, "exactly the keys", "POST "+late.Resume, `{"other":1}`)
	s.want(409, "the given sha256", "POST /v1/records/2/resume?sha256="+early.Hash.String(), `{"reply":1}`)
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			r := s.send("POST "+late.Resume, `{"reply":"yes"}`)
			if string(r.Response) != `"yes"` && r.Type != "/problems/already-resumed" {
				t.Errorf("got %s", r.Text)
			}
		})
	}
	racers.Wait()
	s.want(409, "by line 3", "POST "+early.Resume, `{"reply":1}`)
	s.want(409, "by line 4", "POST "+late.Resume, `{"reply":1}`)
	s.want(409, "not a paused run", "POST /v1/records/3/resume", `{"reply":1}`)
	other := compile("t.other", "1.0.0", "Checkpoint \"x\" asking for reply\n")
	must(reprise.Run(t.Context(), other, []byte("{}"), s.opts))
	s.want(409, "does not serve", "POST /v1/records/5/resume", `{"reply":1}`)
	s.wantReplays(5)
	if len(s.called) != 2 {
		t.Errorf("2 runs made %d calls", len(s.called))
	}
}

func TestALogThatCannotBeWrittenGivesNoDecision(t *testing.T) {
	s := newSite(t, func(s *site) { close(s.gate) })
	s.want(200, "response", double, `{"n":1}`)
	check(os.Rename(s.path("audit.jsonl"), s.path("away")))
	s.eventually("an idle server to notice", func() bool { return s.send("GET /readyz", "").Status == 503 })
	if r := s.want(503, "not-recorded", double, `{"n":1}`); r.Response != nil {
		t.Errorf("got %s", r.Text)
	}
	s.want(503, "Nothing was run", effect, `{"n":1}`)
	if len(s.called) != 0 {
		t.Error("an effect happened with no log to record it")
	}
	s.want(200, "ok", "GET /healthz", "")
	check(os.Rename(s.path("away"), s.path("audit.jsonl")))
	s.eventually("recovery", func() bool { return s.send("GET /readyz", "").Status == 200 })
	s.want(200, "probed", effect, `{"n":1}`)
	s.wantReplays(2)
}

func TestOverloadIsRefusedAndADisconnectLosesNoRecord(t *testing.T) {
	s := newSite(t, func(s *site) { s.config.Limits = Limits{InFlight: 2, BodyBytes: 100} })
	for range 2 {
		conn := s.dial(head + `{"n":1}`)
		<-s.called
		check(conn.Close())
	}
	s.want(429, "serve.in_flight", double, `{"n":1}`)
	s.want(429, "serve.body_bytes", double, `{"n":1}`+strings.Repeat(" ", 90))
	s.want(200, "reprise_in_flight 2", "GET /metrics", "")
	close(s.gate)
	s.eventually("the budgets to be released", func() bool { return s.inFlight.used.Load()+s.bodyBytes.used.Load() == 0 })
	s.want(200, `"line":3`, double, `{"n":1}`)
	s.wantReplays(3)
}

func TestSlowClientsTimeOutAndSlowRulesDoNot(t *testing.T) {
	s := newSite(t, func(s *site) { s.config.Limits = Limits{ClientTimeout: time.Second, InFlight: 1} })
	var slowRule sync.WaitGroup
	slowRule.Go(func() { s.want(200, "probed", effect, `{"n":1}`) })
	<-s.called
	inHead, inBody := s.dial(head[:30]), s.dial(head+`{"n"`)
	if text, err := io.ReadAll(inBody); err != nil || !strings.Contains(string(text), "408 Request Timeout") {
		t.Errorf("got %s, %v", text, err)
	}
	must(io.ReadAll(inHead))
	close(s.gate)
	slowRule.Wait()
	s.wantReplays(1)
}

func TestADrainTimeoutIsAnError(t *testing.T) {
	s := newSite(t, func(s *site) { s.config.Limits.DrainTimeout = 50 * time.Millisecond })
	var stuck sync.WaitGroup
	stuck.Go(func() { s.want(503, "not-recorded", effect, `{"n":1}`) })
	<-s.called
	err := s.stop()
	stuck.Wait()
	found := must(reprise.Verify(t.Context(), s.opts.Log, reprise.VerifyOptions{Journal: s.opts.Journal}))
	if err == nil || len(found.Unrecorded) != 1 {
		t.Errorf("got %v and %+v", err, found)
	}
}

func TestRegistryChangesApplyWithoutARestart(t *testing.T) {
	var w release.Writer
	publish := func(version string) release.Identity {
		program := compile("t.v", version, "If wait:\n  Checkpoint \"x\" asking for reply\nRespond with 1\n")
		id := release.Identity{ID: "t.v", Version: version}
		cases := must(release.ParseCases([]byte(`[{"name":"a","input":{"wait":false},"expected":1}]`)))
		evidence, _, err := release.RunCases(t.Context(), program, cases, release.CaseOptions{})
		check(err)
		must(w.Propose(t.Context(), program, evidence, "author"))
		must(w.Approve(t.Context(), id, "approver"))
		_, _, err = w.Publish(t.Context(), id, "", true)
		check(err)
		return id
	}
	s := newSite(t, func(s *site) {
		w.Path = s.path("registry.jsonl")
		publish("1.0.0")
		s.source = Source{Registry: must(release.Read(t.Context(), w.Path, nil))}
	})
	const decide, now = "POST /v1/rules/t.v", `{"wait":false}`
	paused := s.want(202, `"1.0.0"`, decide, `{"wait":true}`)
	second := publish("2.0.0")
	s.want(200, `"2.0.0"`, decide, now)
	s.want(200, must(release.Read(t.Context(), w.Path, nil)).Head.Hash.String(), "GET /v1/records/2", "")
	s.want(409, "not-in-force", "POST "+paused.Resume, `{"reply":1}`)
	s.want(200, `"success":true`, "POST "+s.want(202, "resume", decide, `{"wait":true}`).Resume, `{"reply":1}`)
	unpublished := compile("t.v", "2.0.0", "Checkpoint \"x\" asking for reply\n")
	must(reprise.Run(t.Context(), unpublished, []byte("{}"), s.opts))
	s.want(409, "does not have", "POST /v1/records/5/resume", `{"reply":1}`)

	before := must(os.ReadFile(w.Path))
	must(w.Retire(t.Context(), second, ""))
	s.want(409, "not-in-force", decide, now)
	s.want(200, `"rules":[]`, "GET /v1/rules", "")
	s.want(404, "unknown-rule", double, now)
	after := must(os.ReadFile(w.Path))
	check(os.WriteFile(w.Path, before, 0o600))
	s.want(503, "registry", decide, now)
	s.want(503, "registry", "GET /readyz", "")
	check(os.WriteFile(w.Path, after, 0o600))
	s.eventually("recovery", func() bool { return s.send(decide, now).Status == 409 })
}

func TestSealsPeriodicallyButRefusesARewrittenLog(t *testing.T) {
	var public seal.PublicKey
	sealing := func(s *site) {
		key := must(seal.ReadKey(s.path("k.key")))
		s.config.Seals = must(NewSeals(s.opts.Log, key, "", s.path("seals"), 10*time.Millisecond))
	}
	s := newSite(t, func(s *site) {
		public = must(seal.CreateKeyFiles(s.path("k"), "k"))
		sealing(s)
	})
	s.want(200, "response", double, `{"n":1}`)
	s.eventually("a seal", func() bool { return s.send("GET /v1/seal", "").Status == 200 })
	must(must(seal.ParseClaim(s.send("GET /v1/seal", "").Text)).Verify([]seal.PublicKey{public}))
	s.want(200, "response", double, `{"n":2}`)
	check(s.stop())
	must(seal.Prove(t.Context(), s.opts.Log, must(seal.ReadClaim(s.path("seals/000000000000002.seal"))), 2, nil))

	// Someone who can rewrite the log can also remove the store and restart the server, so only the seals remain.
	check(os.Remove(s.path("audit.jsonl")))
	s.opts.Log = must(ledger.OpenFile(t.Context(), s.path("audit.jsonl"), ledger.Options{Write: true}))
	s.opts.Journal = nil
	sealing(s)
	s.start()
	for range 3 {
		s.want(200, "response", double, `{"n":3}`)
	}
	if _, ok := errors.AsType[*seal.ProofError](s.stop()); !ok || len(must(os.ReadDir(s.path("seals")))) != 2 {
		t.Error("a rewritten log was sealed")
	}
}

func TestAWebPageCannotCall(t *testing.T) {
	s := newSite(t, nil)
	for _, header := range []string{
		"Origin: https://example.com",
		"Origin: null",
		"Sec-Fetch-Site: same-site",
		"Host: example.com",
		"Host: localhost.example.com",
		"Host: 127.0.0.1.example.com:80",
	} {
		s.want(403, "from-browser", double, `{"n":1}`, header)
		s.want(403, "from-browser", "GET /v1/rules", "", header)
	}
	s.want(403, "from-browser", "OPTIONS /v1/rules/t.double", "", "Origin: https://example.com")
	for _, kind := range []string{
		"",
		"text/plain",
		"application/x-www-form-urlencoded",
		"text/plain; x=application/json",
		"application/json; charset=latin1",
	} {
		s.want(415, "not-json", double, `{"n":1}`, "Content-Type: "+kind)
	}
	for _, header := range []string{"Host: LOCALHOST:1", "Host: [::1]:80", "Host: [::1]", "Sec-Fetch-Site: none"} {
		s.want(200, "response", double, `{"n":1}`, header)
	}
	s.wantReplays(4)
}

const token = "0123456789abcdef"

func TestTheTokenGuardsAllButTheHealthChecks(t *testing.T) {
	s := newSite(t, func(s *site) { s.config.Token = token })
	for _, r := range routes {
		path := strings.NewReplacer("{id}", "t.double", "{line}", "1").Replace(r.path)
		for _, given := range []string{"", "Bearer", "Bearer " + token[1:], "Basic " + token, token} {
			got := s.send(r.method+" "+path, `{"n":1}`, "Authorization: "+given)
			if (got.Status == 401) == r.public {
				t.Errorf("%s with %q: %s", r.path, given, got.Text)
			}
		}
	}
	s.want(200, `"line":1`, double, `{"n":1}`, "Authorization: bearer "+token, "Host: decisions.example.com")
	s.want(403, "from-browser", double, `{"n":1}`, "Authorization: Bearer "+token, "Origin: https://example.com")
}

func TestOnlyLoopbackNeedsNoToken(t *testing.T) {
	for address, open := range map[string]bool{
		"127.0.0.1": true,
		"127.8.0.1": true,
		"::1":       true,
		"":          false,
		"0.0.0.0":   false,
		"::":        false,
		"10.0.0.1":  false,
	} {
		ip := net.ParseIP(address)
		if errors.Is(CheckAccess(ip, ""), ErrNeedsToken) == open ||
			CheckAccess(ip, token) != nil || CheckAccess(ip, "short") == nil {
			t.Errorf("wrong about %q", address)
		}
	}
}
