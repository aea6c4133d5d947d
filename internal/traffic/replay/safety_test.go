package replay

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestOnlyAllTheGatesTogetherSendAnything(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200"), in("POST /a", "200"))
	for given := range 32 {
		server := serve(t, always("200"))
		has := func(bit int) bool { return given>>bit&1 == 1 }
		opts := Options{Gates: Gates{Allowed: Allowed{Read: has(2), Write: has(3)}, Execute: has(4)}}
		if has(0) {
			opts.Target = server.url()
		}
		if has(1) {
			opts.AllowHosts = []string{"127.0.0.9", "127.0.0.1"}
		}
		report, err := runNamed(t.Context(), recordings, opts)
		if !has(0) || !has(1) || !has(2) && !has(3) || !has(4) {
			server.wantNothing(t)
			if report.Executed || len(report.MissingGates) == 0 || report.Record != nil ||
				outcome.CodeOf(err) == outcome.ExitRefused != has(4) {
				t.Errorf("%05b: %v, %+v", given, err, report)
			}
			continue
		}
		var want []string
		if has(2) {
			want = append(want, "GET /a")
		}
		if has(3) {
			want = append(want, "POST /a")
		}
		server.wantLines(t, want...)
		if err != nil || !report.Executed {
			t.Errorf("%05b: %v", given, err)
		}
	}
}

// These targets go to the planner alone, which opens no socket.
func TestThePlannerRefusesWhatIsNotALoopbackLiteral(t *testing.T) {
	t.Parallel()
	rec, err := record(t, recording.Header{}, in("GET /a", "200")).Open("r")
	if err != nil {
		t.Fatal(err)
	}
	defer rec.Close()
	for url, host := range map[string]string{
		"http://192.0.2.1:80": "192.0.2.1", "http://0.0.0.0:80": "0.0.0.0", "http://[::]:80": "::",
		"http://[2001:db8::1]":      "2001:db8::1",
		"http://[::ffff:192.0.2.1]": "192.0.2.1", "http://example.test": "example.test",
		"http://127.0.0.1.example.test": "127.0.0.1",
		"http://127.0.0.1@192.0.2.1":    "127.0.0.1", "http://2130706433": "127.0.0.1", "http://127.1": "127.0.0.1",
		"http://0177.0.0.1": "127.0.0.1", "http://[::1%25eth0]": "::1", "http://127.0.0.1:0": "127.0.0.1",
		"http://127.0.0.1:65536": "127.0.0.1",
	} {
		for _, gates := range []Gates{{Target: url}, {Maps: []string{"shop.test=" + url}}} {
			gates.AllowHosts = []string{host}
			gates.Allowed = Allowed{Read: true}
			gates.Execute = true
			p, err := NewPlan(t.Context(), rec, Companions{}, Options{Gates: gates})
			if err != nil || len(p.Missing) != 1 || p.services[recordedAt].target.IsValid() {
				t.Errorf("%+v: %v, missing %q", gates, err, p.Missing)
			}
		}
	}
	_, err = NewPlan(t.Context(), rec, Companions{}, Options{
		Copy: Copy{Command: []string{"true"}, Forwards: []string{"5432=192.0.2.1:5432"}},
	})
	wantError(t, err, outcome.ExitRefused, "loopback")
	for url, host := range map[string]string{"http://[::1]:81/": "[::1]", "HTTP://127.8.8.8": "127.8.8.8:80"} {
		p, err := NewPlan(t.Context(), rec, Companions{}, Options{
			Gates: Gates{Target: url, AllowHosts: []string{host}, Allowed: Allowed{Read: true}, Execute: true},
		})
		if err != nil || len(p.Missing) != 0 {
			t.Errorf("%s: %v, missing %q", url, err, p.Missing)
		}
	}
}

func TestOtherSpellingsOfALoopbackTargetAreRefused(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200"))
	server := serve(t, always("200"))
	_, port, _ := strings.Cut(server.addr, ":")
	for url, hosts := range map[string][]string{
		"http://localhost:" + port: {"localhost", "127.0.0.1"}, "https://" + server.addr: {"127.0.0.1"},
		server.addr:                         {"127.0.0.1"},
		"http://ann:hunter2@" + server.addr: {"127.0.0.1"}, server.url() + "/api": {"127.0.0.1"},
		server.url() + "?": {"127.0.0.1"},
		server.url():       {"localhost", "127.0.0.2", "::1", "127.0.0.1:1", "127.0.0.0/8", "*", ""},
	} {
		opts := openTo(url)
		opts.AllowHosts = hosts
		report, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, outcome.ExitRefused, "nothing was sent")
		if strings.Contains(fmt.Sprint(err)+everything(t, report), "hunter2") {
			t.Error("the password is in a message")
		}
	}
	server.wantNothing(t)
}

func TestTheRecordedDestinationIsRefused(t *testing.T) {
	t.Parallel()
	server := serve(t, always("200"))
	_, port, _ := strings.Cut(server.addr, ":")
	// A packet capture has the address by which other machines called this one.
	name, err := os.Hostname()
	addrs, addrErr := net.InterfaceAddrs()
	if err := errors.Join(err, addrErr); err != nil {
		t.Fatal(err)
	}
	hosts := []string{
		"127.0.0.1", "localhost", "LocalHost.", "0.0.0.0", "[::1]", "[::]", "[::ffff:127.0.0.1]", "127.0.0.2", name,
		name + ".test",
	}
	for _, a := range addrs {
		hosts = append(hosts, strings.TrimSuffix(net.JoinHostPort(a.(*net.IPNet).IP.String(), ""), ":"))
	}
	for _, host := range hosts {
		recordings := record(t, recording.Header{}, in("GET http://"+host+":"+port+"/a", "200"))
		_, err := runNamed(t.Context(), recordings, server.open())
		wantError(t, err, outcome.ExitRefused, "recorded destination")
	}
	// Nor can one service be sent to another's destination.
	opts := server.open()
	opts.Service = "shop.test"
	_, err = runNamed(t.Context(),
		record(t, recording.Header{}, in("GET /a", "200"), in("GET "+server.url()+"/b", "200")), opts)
	wantError(t, err, outcome.ExitRefused, "recorded destination")
	server.wantNothing(t)

	replay(t, record(t, recording.Header{StartedService: true}, in("GET "+server.url()+"/a", "200")), server.open())
	server.wantLines(t, "GET /a")
}

func TestEveryServiceNeedsAMapping(t *testing.T) {
	t.Parallel()
	recorded := serve(t, always("200"))
	a := serve(t, always("200"))
	b := serve(t, always("200"))
	recordings := record(t, recording.Header{}, in("GET /a", "200"), in("GET "+recorded.url()+"/b", "200"))
	gates := func(target, service string, maps ...string) Options {
		opts := openTo(target)
		opts.Service = service
		opts.Maps = maps
		return opts
	}
	for _, opts := range []Options{
		gates(a.url(), ""),
		gates("", "", "shop.test="+a.url()),
		gates(b.url(), "", "shop.test="+a.url()),
		gates("", "shop.test"),
		gates("", "", "shop.test="+a.url(), recorded.addr+"="+strings.Replace(b.url(), "127.0.0.1", "localhost", 1)),
		gates("", "", "shop.test="+a.url(), recorded.addr+"="+recorded.url()),
		gates("", "", "shop.test="+a.url(), recorded.addr+"="+b.url(), "typo.test="+b.url()),
		{Copy: Copy{Command: []string{"reprise-never-started"}}},
	} {
		_, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, outcome.ExitRefused, "nothing was sent")
	}
	a.wantNothing(t)
	b.wantNothing(t)

	wantCounts(t, replay(t, recordings, gates(a.url(), "Shop.test:80")), outcome.Counts{Passed: 1, Skipped: 1})
	wantCounts(t, replay(t, recordings, gates("", "", recordedAt+"="+a.url(), recorded.addr+"="+b.url())),
		outcome.Counts{Passed: 2})
	a.wantLines(t, "GET /a", "GET /a")
	b.wantLines(t, "GET /b")
	recorded.wantNothing(t)
}

func TestWhatNoFlagAllowsIsNeverSent(t *testing.T) {
	t.Parallel()
	const form = "\nContent-Type: application/x-www-form-urlencoded\n\n"
	ops := []*recording.Operation{
		in("POST /login\n\n"+`{"password":"hunter2"}`, "200"),
		in("POST /token"+form+"grant_type=client_credentials", "200"),
		in("POST /mail/send/", "200"),
		in("PURGE /a", "200"),
		in("GET /a\nX-HTTP-Method-Override: PURGE", "200"),
		in("POST /a\n\n"+`{"card_number":"4242424242424242"}`, "200"),
		in("POST /a\nContent-Type: application/json\n\n{broken", "200"),
	}
	for _, state := range recording.States[1:] {
		ops = append(ops, with(in("GET /a", "200"), func(op *recording.Operation) { op.State = state }))
	}
	server := serve(t, always("200"))
	opts := server.open()
	opts.Settings.Routes = []RouteSettings{
		{Route: "POST /mail/send", Class: "publication"}, {Route: "/sms", Class: "publication"},
	}
	report := replay(t, record(t, recording.Header{}, ops...), opts)
	server.wantNothing(t)
	wantCounts(t, report, outcome.Counts{Skipped: 2, Inconclusive: 10, Unsupported: 2})
	want := []Denial{{Unknown, 2, ""}, {Authentication, 2, "--allow-sign-in"}, {Publication, 1, ""}}
	if !slices.Equal(report.Denied, want) {
		t.Errorf("denied: %v", report.Denied)
	}
	if len(report.Results) != len(ops) ||
		slices.ContainsFunc(report.Results, func(r Result) bool { return r.Reason == "" }) {
		t.Errorf("not every operation has its reason:\n%s", problems(report))
	}
	wantText(t, strings.Join(report.Warnings, "\n"), `"/sms", classed as publication, matches no operation`)
}

func TestAWriteWithAReadMethodNeedsAllowWrite(t *testing.T) {
	t.Parallel()
	server := serve(t, always("200"))
	opts := server.open()
	opts.Allowed.Write = false
	opts.Settings.Routes = []RouteSettings{{Route: "GET /unsubscribe", Class: "write"}}
	report := replay(t, record(t, recording.Header{},
		in("GET /a\nX-HTTP-Method-Override: DELETE", "200"), in("POST /a\nX-HTTP-Method-Override: GET", "200"),
		in("GET /a?_method=PUT", "200"), in("GET /unsubscribe", "200"),
	), opts)
	server.wantNothing(t)
	if want := []Denial{{Write, 4, "--allow-write"}}; !slices.Equal(report.Denied, want) ||
		report.Verdict != VerdictInconclusive {
		t.Errorf("denied %v, verdict %s", report.Denied, report.Verdict)
	}
}

func TestWhichHeadersAreSent(t *testing.T) {
	t.Parallel()
	server := serve(t, always("200"))
	header := recording.Header{Redaction: recording.Redaction{Paths: []string{"header.x-tenant"}}}
	recordings := record(t, header, in(`POST /a%2Fb//c?q=%zz+1
hOst: shop.test
b-first: 1
Connection: keep-alive, X-Hop
X-Hop: 1
Keep-Alive: timeout=5
TE: trailers
Upgrade: h2c
Trailer: X-Sum
Proxy-Connection: keep-alive
Authorization: Bearer recorded-token-1
Proxy-Authorization: Basic YTpi
Cookie: sid=recorded-session-1
Forwarded: for=192.0.2.1
X-Forwarded-For: 192.0.2.1
x_forwarded_host: shop.test
X-Real-IP: 192.0.2.1
Expect: 100-continue
Transfer-Encoding: chunked
Content-Length: 99
X-Api-Key: recorded-key-1
X-Tenant: acme
X-Echo: was recorded-token-1
A-Second: 2
b-first: 3

hello`, "200"), in("GET /b", "200"))
	replay(t, recordings, server.open())
	want := []httpmsg.Request{
		parseRequest("POST " + server.url() + "/a%2Fb//c?q=%zz+1\nHost: " + server.addr +
			"\nb-first: 1\nA-Second: 2\nb-first: 3\nContent-Length: 5\n\nhello"),
		parseRequest("GET " + server.url() + "/b\nHost: " + server.addr),
	}
	for i := range server.requests {
		server.requests[i].Body = httpmsg.Body{Data: append([]byte(nil), server.requests[i].Body.Data...)}
	}
	if diff := cmp.Diff(want, server.requests); diff != "" {
		t.Error(diff)
	}
}

func TestCredentialsComeOnlyFromTheEnvironment(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /ann\nAuthorization: Bearer anns-old-token-1", "200"),
		in("GET /bob\nAuthorization: Bearer bobs-old-token-2\nCookie: theme=dark; sid=old-session-3", "200"),
		in("GET /key\nX-Api-Key: the-old-key-4", "200"),
		in("GET /nobody", "200"),
	)
	sent := func(entries ...string) (got []string) {
		server := serve(t, always("200"))
		opts := server.open()
		opts.Settings.AuthEnv = entries
		opts.Environ = []string{"A=fresh-a-0001", "B=Token fresh-b-0002", "AUTHORIZATION=ambient"}
		if text := everything(t, replay(t, recordings, opts)); strings.Contains(text, "fresh-") {
			t.Errorf("a credential is in the report:\n%s", text)
		}
		for _, req := range server.requests {
			got = append(got, fmt.Sprint(req.Header[1:]))
		}
		return got
	}
	for entries, want := range map[string][]string{
		"":                {"[]", "[]", "[]", "[]"},
		"A":               {"[{Authorization Bearer fresh-a-0001}]", "[{Authorization Bearer fresh-a-0001}]", "[]", "[]"},
		"cred2=B":         {"[]", "[{Authorization Token fresh-b-0002}]", "[]", "[]"},
		"cred2=B A":       {"[{Authorization Bearer fresh-a-0001}]", "[{Authorization Token fresh-b-0002}]", "[]", "[]"},
		"cred4=A cred5=A": {"[]", "[{Cookie sid=fresh-a-0001}]", "[{X-Api-Key fresh-a-0001}]", "[]"},
	} {
		if got := sent(strings.Fields(entries)...); !slices.Equal(got, want) {
			t.Errorf("--auth-env %s sent %q", entries, got)
		}
	}

	server := serve(t, always("200"))
	for entry, mention := range map[string]string{
		"UNSET": "UNSET is not set", "SPLIT": "line break", "cred9=A": "cred1 (Authorization)",
		"Bearer s3cret": "never the credential",
		"TOKEN=s3cret":  "never the credential", "sk_live_s3cret_0123456789": "never the credential",
	} {
		opts := server.open()
		opts.Settings.AuthEnv = []string{entry}
		opts.Environ = []string{"A=a", "SPLIT=s3cret\r\nX-Admin: 1"}
		_, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, outcome.ExitUsage, mention)
		if strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("the error repeats a secret: %v", err)
		}
	}
	server.wantNothing(t)
}

func TestRedirectsAndProxiesAreNotFollowed(t *testing.T) {
	elsewhere := serve(t, always("200"))
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		t.Setenv(name, elsewhere.url())
	}
	redirect := "307\nLocation: " + elsewhere.url() + "/b"
	server := serve(t, always(redirect))
	opts := server.open()
	opts.Environ = os.Environ()
	wantCounts(t, replay(t, record(t, recording.Header{}, in("GET /a", redirect), in("POST /a", redirect)), opts),
		outcome.Counts{Passed: 2})
	elsewhere.wantNothing(t)
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	var hungUpOnRead atomic.Bool
	server := serve(t, func(req *httpmsg.Request) string {
		if req.Path() == "/pay" || req.Path() == "/stale" && !hungUpOnRead.Swap(true) {
			return ""
		}
		return "200"
	})
	var ops []*recording.Operation
	for _, req := range []string{
		"GET /a", "GET /a", "POST /pay", "GET /a", "GET /pay\nX-HTTP-Method: PUT", "GET /a", "GET /stale",
	} {
		ops = append(ops, with(in(req, "200"), func(op *recording.Operation) { op.Connection = 1 }))
	}
	wantCounts(t, replay(t, record(t, recording.Header{}, ops...), server.open()), outcome.Counts{Passed: 5, Failed: 2})
	server.wantLines(t, "GET /a", "GET /a", "POST /pay", "GET /a", "GET /pay", "GET /a", "GET /stale", "GET /stale")
}

func edit(t *testing.T, path, old, with string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(data, []byte(old)) {
		t.Fatalf("no %q in %s: %v", old, path, err)
	}
	if err := os.WriteFile(path, bytes.Replace(data, []byte(old), []byte(with), 1), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheRecordingIsVerifiedAgainstItsRecordFirst(t *testing.T) {
	t.Parallel()
	server := serve(t, always("200\n\nnew"))
	file := func(c catalog.Catalog) string { return filepath.Join(c.Dir, "recordings", "r", "recording.jsonl") }
	fresh := func() catalog.Catalog {
		return record(t, recording.Header{}, in("GET /a", "200\n\nnew"), in("GET /b", "200\n\nold"))
	}
	for old, with := range map[string]string{`"old"`: `"new"`, `"seq":2`: `"seq":`} {
		recordings := fresh()
		edit(t, file(recordings), old, with)
		_, err := runNamed(t.Context(), recordings, server.open())
		wantError(t, err, outcome.ExitVerifyFailed, "")
	}
	recordings := fresh()
	if err := errors.Join(os.Remove(recordings.AuditPath()), os.Mkdir(recordings.AuditPath(), 0o700)); err != nil {
		t.Fatal(err)
	}
	_, err := runNamed(t.Context(), recordings, server.open())
	wantError(t, err, outcome.ExitStorage, "")
	server.wantNothing(t)

	if err := os.Remove(recordings.AuditPath()); err != nil {
		t.Fatal(err)
	}
	report := replay(t, recordings, server.open())
	log, _ := os.ReadFile(recordings.AuditPath())
	if report.Recording.Checked || report.Record.Line != 1 || bytes.Contains(log, []byte("/b")) {
		t.Errorf("%+v\n%s", report.Recording, log)
	}
	wantText(t, report.Warnings[0], "unchecked")
	wantText(t, string(log), `"kind":"replay"`, `"checked":false`, `"verdict":"failed"`,
		`"failed":1,"inconclusive":0,"passed":1`, report.Recording.SHA256)
	if report := replay(t, fresh(), server.open()); !report.Recording.Checked || report.Record.Line != 2 {
		t.Errorf("%+v, %+v", report.Recording, report.Record)
	}
}
