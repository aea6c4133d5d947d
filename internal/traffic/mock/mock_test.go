package mock_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/mock"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/replay"
)

func TestMain(m *testing.M) { os.Exit(browsertest.Main(m)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// message reads a first line, header lines, and perhaps a blank line and a body, which it encodes.
func message(text string) (first string, m httpmsg.Message) {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		m.Header = append(m.Header, httpmsg.Field{Name: name, Value: value})
	}
	if body != "" {
		m.Header = append(m.Header, httpmsg.Field{Name: "Content-Length"})
		must(0, m.SetDecoded([]byte(body)))
	}
	return lines[0], m
}

// serve starts a mock of requests, each followed by its response, and returns its origin. The service was called as
// shop.test and listened on port 8080. Requests to pay.test are its calls.
func serve(t *testing.T, cors []string, messages ...string) string {
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w := must(recordings.Create(catalog.Options{Name: "r"}))
	for i := 0; i < len(messages); i += 2 {
		x := &http1.Exchange{Response: new(httpmsg.Response)}
		var line string
		line, x.Request.Message = message(messages[i])
		x.Request.Method, x.Request.URL, _ = strings.Cut(line, " ")
		line, x.Response.Message = message(messages[i+1])
		must(fmt.Sscan(line, &x.Response.Status))
		op := recording.Operation{Direction: recording.Out, Destination: x.Request.Origin(), State: recording.Complete,
			Start: w.Header.Created.Add(time.Duration(i) * time.Millisecond), Exchange: x}
		if x.Request.URL[0] == '/' {
			x.Request.URL = "http://shop.test" + x.Request.URL
			op.Direction = recording.In
			op.Destination = "http://127.0.0.1:8080"
		}
		w.Add(&op)
	}
	must(w.Finish(catalog.Ending{}))

	ctx, stop := context.WithCancel(t.Context())
	ready := make(chan replay.MockInfo)
	done := make(chan error, 1)
	opts := replay.MockOptions{
		Listen: ":0",
		CORS:   must(mock.ParseCORS(cors)),
		Ready:  func(info replay.MockInfo) { ready <- info },
	}
	go func() { done <- replay.ServeMock(ctx, recordings, "r", opts) }()
	select {
	case err := <-done:
		stop()
		t.Fatal(err)
		return ""
	case info := <-ready:
		t.Cleanup(func() {
			stop()
			<-done
		})
		return "http://" + info.Addr.String()
	}
}

// send follows no redirect.
func send(via http.RoundTripper, text string) (http.Response, string) {
	line, m := message(text)
	method, address, _ := strings.Cut(line, " ")
	req := must(http.NewRequest(method, address, strings.NewReader(string(m.Body.Data))))
	req.Header = m.Header.HTTP()
	req.Host = m.Header.Get("Host")
	resp, err := via.RoundTrip(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return *resp, string(must(io.ReadAll(resp.Body)))
}

var direct = &http.Transport{DisableKeepAlives: true}

const json = "\nContent-Type: application/json"

func TestSpellingsOfLinks(t *testing.T) {
	var recorded, want []string
	for _, c := range [][2]string{
		{"https://shop.test/a", "http://m.test:9/a"},
		{"HTTP://Shop.Test:80?a", "http://m.test:9?a"},
		{"See http://shop.test.", "See http://m.test:9."},
		{"http://localhost:8080/a http://127.0.0.1:8080", "http://m.test:9/a http://m.test:9"},
		{`https:\/\/shop.test\/a`, `http:\/\/m.test:9\/a`},
		{`https:\u002F\u002Fshop.test`, `http:\u002F\u002Fm.test:9`},
		{"https:&#x2F;&#x2F;shop.test", "http:&#x2F;&#x2F;m.test:9"},
		{"?a=http%3A%2F%2F127.0.0.1%3A8080%2Fb", "?a=http%3A%2F%2Fm.test%3A9%2Fb"},
		{"a%3Dhttps%253A%252F%252Fshop.test", "a%3Dhttp%253A%252F%252Fm.test%253A9"},
		{"?a=https%3A//shop.test/b", "?a=http%3A//m.test%3A9/b"},
		{`<img src="//shop.test/a">`, `<img src="//m.test:9/a">`},
		{"http://shop.test.example http://shop.tests http://shop.test:81 http://127.0.0.1:80801 http://a.shop.test"},
		{"ws://shop.test/a /b//shop.test ann@shop.test http://shop.test@other.test https://pay.test/a"},
		{`<a xmlns:s="http://shop.test/ns">`},
	} {
		if c[1] == "" {
			c[1] = c[0]
		}
		recorded = append(recorded, c[0])
		want = append(want, c[1])
	}
	own := serve(t, nil, "GET /", "200\nContent-Type: text/plain\n\n"+strings.Join(recorded, "\n"),
		"GET https://pay.test/a", "200")
	_, body := send(direct, "GET "+own+"\nHost: m.test:9")
	for i, got := range strings.Split(body, "\n") {
		if got != want[i] {
			t.Errorf("%s became %s, want %s", recorded[i], got, want[i])
		}
	}
}

func TestHeadersStayTrue(t *testing.T) {
	const body = `{"next":"https://shop.test/b"}`
	const head = json + "\nETag: \"1\"\nContent-MD5: x\nLink: <https://shop.test/b>; rel=next"
	own := serve(t, nil,
		"GET /plain", "200"+head+"\n\n"+body,
		"GET /zipped", "200"+head+"\nContent-Encoding: gzip\n\n"+body,
		"HEAD /plain", "200"+head+"\nContent-Length: 30",
		"HEAD /other", "200"+head+"\nContent-Length: 30",
		"GET /part", "206\nContent-Type: text/plain\nContent-Range: bytes 0-29/99\n\n"+body,
		"GET /binary", "200\nContent-Type: application/pdf\n\n"+body,
		"GET https://pay.test/list", "200"+json+"\n\n"+`"https://pay.test/list?page=2"`)
	for _, path := range []string{"/plain", "/zipped"} {
		resp, got := send(direct, "GET "+own+path)
		if got != `{"next":"`+own+`/b"}` || resp.Uncompressed != (path == "/zipped") ||
			resp.Header.Get("Link") != "<"+own+"/b>; rel=next" || resp.Header.Get("ETag") != `"1"` ||
			resp.Header.Get("Content-MD5") != "" {
			t.Errorf("%s: %v %s", path, resp.Header, got)
		}
	}
	for path, want := range map[string]int64{"/plain": -1, "/other": 30} {
		if resp, _ := send(direct, "HEAD "+own+path); resp.ContentLength != want {
			t.Errorf("HEAD %s has the length %d, want %d", path, resp.ContentLength, want)
		}
	}
	for path, want := range map[string]string{"/part": body, "/binary": body, "/list": `"` + own + `/list?page=2"`} {
		if _, got := send(direct, "GET "+own+path); got != want {
			t.Errorf("%s is %s", path, got)
		}
	}
	proxied := &http.Transport{Proxy: http.ProxyURL(must(url.Parse(own))), DisableKeepAlives: true}
	for _, origin := range []string{"http://shop.test", "http://staging.test"} {
		resp, got := send(proxied, "GET "+origin+"/plain")
		if got != body || resp.Header.Get("Content-MD5") != "x" || strings.Contains(resp.Header.Get("Link"), own) {
			t.Errorf("through the proxy, %s gives %v %s", origin, resp.Header, got)
		}
	}
}

func TestLinksThatComeBackMatch(t *testing.T) {
	const form = "\nContent-Type: application/x-www-form-urlencoded\n\nnext="
	own := serve(t, nil,
		"POST /orders"+json+"\n\n"+`{"a":"https://shop.test/a","b":"http://127.0.0.1:8080/b"}`, "201",
		"POST /orders"+json+"\n\n"+`{"a":"http://shop.test/c"}`, "202",
		"POST /form"+form+url.QueryEscape("https://shop.test/a"), "203",
		"GET /go?to="+url.QueryEscape("https://shop.test/a?b=1"), "204")
	for request, want := range map[string]int{
		"POST OWN/orders" + json + "\n\n" + `{"b": "OWN/b", "a": "OWN/a"}`:               201,
		"POST OWN/orders" + json + "\n\n" + `{"b": "OWN/b", "a": "https://shop.test/a"}`: 201,
		"POST OWN/orders" + json + "\nContent-Encoding: gzip\n\n" + `{"a":"OWN/c"}`:      202,
		"POST OWN/orders" + json + "\n\n" + `{"a":"OWN/d"}`:                              502,
		"POST OWN/form" + form + url.QueryEscape(own+"/a"):                               203,
		"GET OWN/go?to=" + url.QueryEscape(own+"/a?b=1"):                                 204,
	} {
		if resp, body := send(direct, strings.ReplaceAll(request, "OWN", own)); resp.StatusCode != want {
			t.Errorf("%s\ngets %d %s", request, resp.StatusCode, body)
		}
	}
}

const cookies = "\nDate: Mon, 06 Jan 2020 10:00:00 GMT" +
	"\nSet-Cookie: a=1; Domain=.shop.test; Secure; Expires=Tue, 07 Jan 2020 10:00:00 GMT" +
	"\nSet-Cookie: b=2; domain=shop.test; SameSite=None; Secure" +
	"\nSet-Cookie: gone=3; Expires=Thu, 01 Jan 1970 00:00:00 GMT"

func TestCookiesComeBack(t *testing.T) {
	resp, _ := send(direct, "GET "+serve(t, nil, "GET /", "200"+cookies)+"\nHost: m.test")
	jar := must(cookiejar.New(nil))
	address := must(url.Parse("http://m.test/"))
	jar.SetCookies(address, resp.Cookies())
	if got := jar.Cookies(address); len(got) != 2 || got[0].Name != "a" || got[1].Name != "b" {
		t.Errorf("%q leaves %v", resp.Header["Set-Cookie"], got)
	}
}

func TestABrowserStaysOnTheMock(t *testing.T) {
	const html = "200\nContent-Type: text/html\nContent-Encoding: br\n\n"
	own := serve(t, nil,
		"GET /", "302\nLocation: https://shop.test/home"+cookies+"\nSet-Cookie: __Host-c=4; Secure; Path=/",
		"GET /home", html+`<form method=post action="https://shop.test/go">`+
			`<input name=next value="https://shop.test/a"><button>Go</button></form>`,
		"POST /go\nContent-Type: application/x-www-form-urlencoded\n\nnext=https%3A%2F%2Fshop.test%2Fa",
		"303\nLocation: http://127.0.0.1:8080/a",
		"GET /a", html+"<h1>Arrived</h1>")
	tab := browsertest.OpenUnchecked(t)
	tab.Visit(own)
	tab.Follow(chromedp.Click("button"))
	tab.Want("h1", "Arrived")
	got := browsertest.Eval[string](tab, `location + " " + document.cookie.replace(/=[^;]*/g, "")`)
	if want := own + "/a a; b; __Host-c"; got != want {
		t.Errorf("the page and its cookies are %q, want %q", got, want)
	}
}

func TestCORSInABrowser(t *testing.T) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>") }))
	defer page.Close()
	tab := browsertest.OpenUnchecked(t)
	tab.Visit(page.URL)
	call := func(method, address string) string {
		return browsertest.Eval[string](tab, fmt.Sprintf(`{
			const r = new XMLHttpRequest();
			r.open(%q, %q, false);
			r.withCredentials = true;
			if (%[1]q != "GET") r.setRequestHeader("Authorization", "Bearer a");
			try {
				r.send();
				[r.status, r.getResponseHeader("X-Total"), r.responseText.slice(0, 8)].join();
			} catch { "blocked" }
		}`, method, address))
	}
	const allowed, blocked = "200,7,list 200,,gone 502,,reprise:", "blocked blocked blocked"
	for want, flags := range map[string][][]string{
		allowed: {{"http://other.test", page.URL + "/"}, {"*"}},
		blocked: {nil, {"http://127.0.0.1"}},
	} {
		for _, cors := range flags {
			own := serve(t, cors,
				"GET /list", "200\nX-Total: 7\nAccess-Control-Allow-Origin: https://app.test\n\nlist",
				"DELETE /list\nAuthorization: Bearer a", "200\n\ngone")
			got := call("GET", own+"/list") + " " + call("DELETE", own+"/list") + " " + call("GET", own+"/none")
			if got != want {
				t.Errorf("with %q the page gets %q, want %q", cors, got, want)
			}
		}
	}
}

func TestCORSTakesOnlyOrigins(t *testing.T) {
	for _, text := range []string{
		"", "localhost:5173", "http://a.test/app", "http://*.a.test", "http://u@a.test", "null",
	} {
		if _, err := mock.ParseCORS([]string{text}); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestAPageCannotReadTheMockUnderItsOwnName(t *testing.T) {
	origin := serve(t, nil, "GET /orders", "200\n\nprivate")
	for _, c := range []struct {
		host, agent string
		want        int
	}{
		{"elsewhere.test:9000", "Mozilla/5.0", http.StatusBadGateway},
		{"elsewhere.test:9000", "curl/8", http.StatusOK},
		{"localhost:9000", "Mozilla/5.0", http.StatusOK},
		{"shop.test:9000", "Mozilla/5.0", http.StatusOK},
	} {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, origin+"/orders", nil))
		req.Host = c.host
		req.Header.Set("User-Agent", c.agent)
		resp, err := direct.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		if resp.StatusCode != c.want {
			t.Errorf("%s as %s got %d, want %d", c.agent, c.host, resp.StatusCode, c.want)
		}
	}
}
