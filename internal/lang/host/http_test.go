package host_test

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/lang/host"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTP(t *testing.T) {
	var strayed, dropped atomic.Int32
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "session=1")
		switch r.URL.Path {
		case "/v1/echo":
			fmt.Fprintf(w, "%s %s %s %s", r.Method, r.Header.Get("Content-Type"), r.Header.Get("X-Trace"), body)
		case "/v1/json":
			w.Header().Set("Content-Type", "application/problem+json; charset=utf-8")
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			fmt.Fprint(z, r.URL.Query().Get("body"))
			_ = z.Close()
		case "/v1/in":
			http.Redirect(w, r, "/v1/echo", http.StatusTemporaryRedirect)
		case "/v1/moved":
			http.Redirect(w, r, "/v1/echo", http.StatusMovedPermanently)
		case "/v1/done":
			http.Redirect(w, r, "/v1/echo", http.StatusSeeOther)
		case "/v1/drop":
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		case "/v1/out":
			http.Redirect(w, r, "/admin", http.StatusFound)
		case "/v1/large":
			fmt.Fprint(w, strings.Repeat("x", 9000))
		case "/v1/slow":
			<-r.Context().Done()
		case "/v1/gone":
			http.Error(w, "gone", http.StatusGone)
		default:
			strayed.Add(1)
		}
	})
	header := fmt.Sprintf(`Permissions:|  HTTP requests to "%s/v1"|base equals "%[1]s"|`, base)
	each(t, host.Settings{ResponseBytes: 8000}, header, [][2]string{
		{`Get the url at base + "/v1/echo" using headers record with 7 as "X-Trace" as r|x equals list of r.status, r.body, keys of r.headers`,
			`[200,"GET  7 ",["content-length","content-type","date"]]`},
		{`Post to base + "/v1/in" with record with 1.0 as a as r|x equals r.body`, `"POST application/json  {\"a\":1}"`},
		{
			`Post to base + "/v1/moved" with 1 as x`,
			`error: POST ` + base + `/v1/moved failed: the server answered 301, which would turn the POST into a GET…`,
		},
		{`Post to base + "/v1/done" with 1 as r|x equals r.status`, `200`},
		{
			`Get the url at base + "/v1/echo" as r|Post to base + "/v1/drop" with 1 using headers record with 1 as "Idempotency-Key" as x`,
			`error: POST…`,
		},
		{`Put to base + "/v1/echo" with "raw" as r|x equals r.body`, `"PUT application/json  raw"`},
		{`Patch to base + "/v1/echo" with nil as r|x equals r.body`, `"PATCH   "`},
		{`Delete the url at base + "/v1/echo" as r|x equals r.body`, `"DELETE   "`},
		{`Get the url at base + "/v1/json?body=[9007199254740993]" as r|x equals r.body`, `[9007199254740993]`},
		{
			`Get the url at base + "/v1/json?body=[1" using headers record with "gzip" as "Accept-Encoding" as r|x equals r.body`,
			`"[1"`,
		},
		{`Try:|  Get the url at base + "/v1/gone" as r|x equals last_error.status`, `410`},
		{
			`Get the url at base + "/v1/large" as x`,
			`error: GET ` + base + `/v1/large failed: the response is larger than 8000 bytes (limits.response_bytes)`,
		},
		{`Get the url at base + "/admin" as x`, deniedAnyhow},
		{`Get the url at base + "/v1/../admin" as x`, deniedAnyhow},
		{`Get the url at base + "/v1/out" as x`, deniedAnyhow},
		{
			`Get the url at base + "/v1/x" using headers record with "t" as authorization as x`,
			`error: A rule cannot set the credential header…`,
		},
		{`Get the url at base + "/v1/x" using headers record with "a\r\nb: c" as h as x`, `error: …`},
		{`Get the url at "rates.json" as x`, `error: "rates.json" is not an http or https URL`},
	})
	each(t, host.Settings{Timeout: 20 * time.Millisecond}, header, [][2]string{
		{
			`Get the url at base + "/v1/slow" as x`,
			`error: GET ` + base + `/v1/slow failed: no answer within 20ms (limits.effect_timeout)`,
		},
	})
	each(t, host.Settings{Timeout: 30},
		"", [][2]string{{`x equals 1`, `settings: limits.effect_timeout is under a millisecond…`}})
	if strayed.Load() != 0 || dropped.Load() != 1 {
		t.Error("a refused request was sent, or a write was sent twice")
	}
}

func TestCredentialsNeverReachTheJournal(t *testing.T) {
	const secret = "k3y/With+odd=chars9"
	t.Setenv("TEST_KEY", secret)
	seen := make(chan string, 10)
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Partner")
		seen <- r.URL.Path + " " + key
		switch r.URL.Path {
		case "/paid/away":
			http.Redirect(w, r, "/free", http.StatusFound)
		case "/paid/bad":
			http.Redirect(w, r, "/"+url.PathEscape(key)+"/bad%zz", http.StatusFound)
		case "/paid/echo":
			w.Header().Set("X-Echo", key)
			w.Header().Set("Content-Type", "application/json")
			var escaped string
			for _, c := range key {
				escaped += fmt.Sprintf(`\u%04x`, c)
			}
			fmt.Fprintf(w, `{"%s": ["%s", "%s", "%s", "kept"]}`, key, escaped, url.QueryEscape(key),
				base64.StdEncoding.EncodeToString([]byte(key)))
		case "/paid/binary":
			fmt.Fprint(w, "\xff"+key)
		}
	})
	s := tree(t, map[string]string{".env": "TEST_KEY=" + secret})
	s.Credentials = []host.Credential{{Env: "TEST_KEY", Header: "x-partner", Prefix: "Key ", Scope: base + "/paid"}}
	for path, sent := range map[string][]string{
		"/paid/echo": {"/paid/echo Key " + secret}, "/paid/binary": {"/paid/binary Key " + secret},
		"/paid/bad":  {"/paid/bad Key " + secret},
		"/paid/away": {"/paid/away Key " + secret, "/free "}, "/paid-not": {"/paid-not "},
	} {
		got, journal := run(t,
			s, `Read text from ".env" as file|Get the url at "`+base+path+`" as r|Respond with list of r, file`)
		for _, want := range sent {
			if request := <-seen; request != want {
				t.Errorf("the server saw %q, want %q", request, want)
			}
		}
		if strings.Contains(journal, "chars9") || strings.Contains(journal, `\\u006b`) ||
			strings.Contains(journal, base64.StdEncoding.EncodeToString([]byte("Key "+secret))) ||
			path == "/paid/echo" && !strings.Contains(got, `"kept"]`) {
			t.Errorf("%s: %s", path, journal)
		}
	}
	each(t, s, "", [][2]string{{
		`Get the url at "` + base + `/paid" using headers record with "x" as "X-Partner" as x`,
		`error: A rule cannot set…`,
	}})
	t.Setenv("TEST_KEY", "KEY")
	each(t, s, "", [][2]string{{`Read text from ".env" as t|x equals first of split t by "="`, `"TEST_KEY"`}})
	each(t, s, "", [][2]string{
		{`Get the url at "` + base + `/paid" as x`, `error: GET ` + base + `/paid failed: the credential for…`}})
	if len(seen) != 0 {
		t.Errorf("sent %q", <-seen)
	}
}
