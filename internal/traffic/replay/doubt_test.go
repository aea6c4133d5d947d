package replay

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

const randomToken = "q8Zk3Vn1Lp0Xw7Rt5Yb2Mc9Hd4Gf6Js"

func TestARefusalWithoutItsCredentialProvesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, request, keep, want string }{
		{"nothing is lacking", "GET /admin", "", "p"},
		{"a preference", "GET /admin\nCookie: theme=dark", "", "p"},
		{"a tracker", "GET /admin\nCookie: _ga=" + randomToken, "", "p"},
		{"a token", "GET /admin\nAuthorization: Bearer " + randomToken, "", "i"},
		{"a token in clear", "GET /admin\nAuthorization: Bearer " + randomToken, "header.authorization", "i"},
		{"a session", "GET /admin\nCookie: sid=" + randomToken, "", "i"},
		{"a session by another name", "GET /admin\nCookie: who=" + randomToken, "", "i"},
		{"a session in clear", "GET /admin\nCookie: sid=" + randomToken, "header.cookie", "i"},
		{"a key that may be good for less", "GET /admin?api_key=" + randomToken, "", "i"},
		{"a value that only a copy is given", "POST /admin\n\n" + `{"auth":{"role":"viewer"}}`, "", "i"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var header recording.Header
			header.Keep = strings.Fields(c.keep)
			recordings := record(t, header, in(c.request, "403"))
			server := serve(t, always("403"))
			wantOutcomes(t, replay(t, recordings, server.open()), c.want)
			wire, _ := server.requests[0].AppendWire(nil)
			wantHidden(t, string(wire), randomToken)
		})
	}
}

func TestARouteThatTakesAnyKeyDoesNotProveAStandIn(t *testing.T) {
	t.Parallel()
	const query = "?api_key=" + randomToken
	recordings := record(t, recording.Header{},
		in("GET /public"+query, "200"), in("GET /mine"+query, "200"), in("GET /theirs"+query, "404"))
	wantOutcomes(t, replay(t, recordings, scripted(t, "200", "401", "404").open()), "pii")
}

func TestWhatFollowsARefusedWriteIsInconclusive(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("POST /notes\nAuthorization: Bearer "+randomToken, "201"), in("GET /notes", okJSON+`["a"]`), in("GET /", "200"))
	report := replay(t, recordings, scripted(t, "401", okJSON+`[]`, "500").open())
	wantOutcomes(t, report, "iif")
	wantText(t, problems(report), "which depends on #1")
}

func TestARaceWithAWriteExplainsOnlyState(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name       string
		readStart  time.Duration
		live, want string
	}{
		{"overlap", 5, status("3", "up"), "pi"},
		{"no overlap", 11, status("3", "up"), "pf"},
		{"an error", 5, "500", "pf"},
		{"a lost member", 5, okJSON + `{"worker":3}`, "pf"},
	} {
		t.Run(c.name, func(t *testing.T) {
			recordings := recordAsTimed(t, catalog.Ending{},
				at(0, 10, in("POST /start", "200")), at(c.readStart, 12, in("GET /status", status("3", "down"))))
			wantOutcomes(t, replay(t, recordings, scripted(t, "200", c.live).open()), c.want)
		})
	}
}

func TestTwoWritesInAnUnknownOrderExplainTheirOwnPath(t *testing.T) {
	t.Parallel()
	recordings := recordAsTimed(t, catalog.Ending{},
		at(0, 10, in("PUT /notes/1\n\na", "204")), at(1, 11, in("PUT /notes/1\n\nb", "204")),
		at(20, 21, in("GET /notes/1", "200\n\na")), at(22, 23, in("GET /notes", "200\n\na")),
		at(24, 25, in("GET /notes/2", "200\n\na")))
	const b = "200\n\nb"
	wantOutcomes(t, replay(t, recordings, scripted(t, "204", "204", b, b, b).open()), "ppiif")
}

func TestAWriteKeepsItsPlaceAmongOtherConnections(t *testing.T) {
	t.Parallel()
	var ops []*recording.Operation
	for round := range time.Duration(10) {
		for range 4 {
			ops = append(ops, at(10*round, 10*round+2, in("GET /log", "200\n\n"+strings.Repeat("x", int(round)))))
		}
		ops = append(ops, at(10*round+3, 10*round+5, in("POST /log", "204")))
	}
	var writes atomic.Int32
	opts := serve(t, func(req *httpmsg.Request) string {
		time.Sleep(time.Millisecond) // so that a request which does not wait overtakes
		if req.Method == http.MethodPost {
			writes.Add(1)
			return "204"
		}
		return "200\n\n" + strings.Repeat("x", int(writes.Load()))
	}).open()
	opts.Concurrency = 16
	wantOutcomes(t, replay(t, recordAsTimed(t, catalog.Ending{}, ops...), opts), strings.Repeat("p", len(ops)))
}

func TestHostAndTheHeadersThatGoWithIt(t *testing.T) {
	t.Parallel()
	const request = "POST /a\nHost: shop.test\nOrigin: https://shop.test\nReferer: https://shop.test/form?x=1\n"
	const proxied = "X-Forwarded-Proto: https\nX-Real-IP: 10.0.0.1"
	for _, c := range []struct {
		name, request           string
		keepHost, keepForwarded bool
		want                    string // Host, Origin, Referer and X-Real-IP
	}{
		{"by default", request + proxied, false, false, "TARGET http://TARGET http://TARGET/form?x=1 "},
		{"the host", request + proxied, true, false, "shop.test https://shop.test https://shop.test/form?x=1 "},
		{"the scheme", request + proxied, false, true, "TARGET https://TARGET https://TARGET/form?x=1 10.0.0.1"},
		{
			"a forwarded host", request + "X-Forwarded-Host: shop.test", false, true,
			"TARGET https://shop.test https://shop.test/form?x=1 ",
		},
		{
			"another site", "POST /a\nOrigin: null\nReferer: http://shop.test.example/", false, false,
			"TARGET null http://shop.test.example/ ",
		},
	} {
		server := serve(t, always("200"))
		opts := server.open()
		opts.KeepHost = c.keepHost
		opts.KeepForwarded = c.keepForwarded
		wantOutcomes(t, replay(t, record(t, recording.Header{}, in(c.request, "200")), opts), "p")
		h := server.requests[0].Header
		got := strings.Join([]string{h.Get("Host"), h.Get("Origin"), h.Get("Referer"), h.Get("X-Real-IP")}, " ")
		got = strings.ReplaceAll(got, server.addr, "TARGET")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// The recording was made by the last release that wrote format 1. Never make it again.
func TestCookiesAndBasicOfTheFirstFormat(t *testing.T) {
	t.Parallel()
	recordings := catalog.Catalog{Dir: t.TempDir()}
	if err := os.CopyFS(filepath.Join(recordings.RecordingsDir(), "r"), os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	ann := base64.StdEncoding.EncodeToString([]byte("ann:a-new-password"))
	server := serve(t, func(req *httpmsg.Request) string {
		switch cookie := req.Header.Get("Cookie"); {
		case req.Path() == "/":
			return "200\nSet-Cookie: sid=" + randomToken + "; HttpOnly"
		case req.Path() == "/cart" && cookie == "sid="+randomToken,
			req.Path() == "/old" && cookie == "sid=a-session-of-the-users",
			req.Path() == "/me" && req.Header.Get("Authorization") == "Basic "+ann:
			return "200"
		}
		return "401"
	})
	opts := server.open()
	wantOutcomes(t, replay(t, recordings, opts), "ppii")
	opts.Environ = []string{"ANN=" + ann, "OLD=a-session-of-the-users"}
	for _, entry := range []string{"ANN", "cred2=ANN"} {
		opts.Settings.AuthEnv = []string{entry, "cred3=OLD"}
		wantOutcomes(t, replay(t, recordings, opts), "pppp")
	}
}

func TestARequestWithoutItsSessionMayGetOtherCookies(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /start", "200\nSet-Cookie: sid="+randomToken+"\n\n"),
		in("GET /ping\nCookie: sid="+randomToken, "200"))
	server := serve(t, func(req *httpmsg.Request) string {
		if strings.HasSuffix(req.URL, "/ping") {
			return "200\nSet-Cookie: sid=; Max-Age=0\n\n"
		}
		return "200"
	})
	wantOutcomes(t, replay(t, recordings, server.open()), "fi")
}
