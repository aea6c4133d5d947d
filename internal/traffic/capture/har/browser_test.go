package har

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const safari = "WebKit Web Inspector"

func madeBy(creator string, entries ...string) string {
	return strings.Replace(archive(entries...), `{"log":{`, `{"log":{"creator":{"name":"`+creator+`"},`, 1)
}

func reportOf(t *testing.T, text string) Report {
	t.Helper()
	report, err := Read(t.Context(), strings.NewReader(text), nil, httpmsg.Limits{}, nil, func(*recording.Operation) {})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestEntriesThatNoServerAnswered(t *testing.T) {
	const post = `,"method":"POST"`
	const hsts = `,"status":307,"headers":[{"name":"Non-Authoritative-Reason","value":"HSTS"}]`
	// want is a reason for setting the entry aside, or else its state.
	for _, c := range []struct{ creator, entry, request, response, want string }{
		{chrome, `"_fromCache":"memory",`, "", "", fromCache},
		{chrome, `"_fromCache":"disk",`, "", `,"status":301`, fromCache},
		{chrome, "", "", `,"status":304,"_error":null,"_fetchedViaServiceWorker":false`, "complete"},
		{chrome, "", post, `,"_fetchedViaServiceWorker":true`, fromWorker},
		{chrome, "", "", hsts, internalRedirect},
		{chrome, "", "", `,"status":307`, "complete"},
		{chrome, "", `,"url":"chrome-extension://abc/x.js"`, "", notHTTP},
		{chrome, "", `,"url":"blob:http://h/1"`, "", notHTTP},
		{chrome, "", "", `,"status":0,"_error":"net::ERR_BLOCKED_BY_CLIENT"`, blocked},
		{chrome, "", "", `,"status":0,"_error":""`, blocked},
		{chrome, "", post, `,"status":0,"_error":null`, "incomplete"},
		{chrome, "", post, `,"status":0,"_error":"net::ERR_BLOCKED_BY_ORB"`, "incomplete"},
		{safari, `"_fetchType":"Memory Cache",`, "", "", fromCache},
		{safari, `"_fetchType":"Disk Cache",`, "", "", fromCache},
		{safari, `"_fetchType":"Service Worker",`, "", "", fromWorker},
		{safari, `"_fetchType":"Service Worker",`, post, "", "incomplete"},
		{safari, `"_fetchType":"Inspector Override",`, "", "", overridden},
		{safari, `"_fetchType":"Network Load",`, "", "", "complete"},
		{firefox, `"time":0,`, "", "", fromCache},
		{firefox, `"time":0,`, post, "", "incomplete"},
		{firefox, `"time":0,"serverIPAddress":"127.0.0.1",`, "", "", "complete"},
		{firefox, `"time":3,`, "", "", "complete"},
		{firefox, "", `,"url":"moz-extension://abc/x.js"`, "", notHTTP},
		{"a proxy", `"time":0,`, "", "", "complete"},
		{"reprise", `"_reprise":{},`, "", hsts, "complete"},
	} {
		answered := `{"time":1,` + entryText("", "")[1:]
		text := madeBy(c.creator, "{"+c.entry+entryText(c.request, c.response)[1:], answered)
		ops, err := read(t, text)
		got := fmt.Sprint(reportOf(t, text).SetAside, len(ops))
		want := fmt.Sprintf("map[%s:1] 1", c.want)
		if len(ops) == 2 {
			got += " " + string(ops[0].State)
			want = "map[] 2 " + c.want
		}
		if got != want || err != nil {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}

func TestStrippedCredentialsAreReported(t *testing.T) {
	sized := func(head string) string { return headers("Host", "h") + fmt.Sprint(`,"headersSize":`, len(head)) }
	const head = "GET / HTTP/1.1\r\nHost: h\r\n"
	for _, c := range []struct{ creator, request, response, want string }{
		{chrome, sized(head + "Cookie: a=1\r\n"), "", "Chrome stripped the credentials from 1 request"},
		{chrome, `,"headersSize":-1`, "", "which Chrome strips by default"},
		{chrome, sized(head), "", ""},
		{chrome, sized(head + "\r\n"), "", ""},
		{chrome, headers("cookie", "a=1"), "", ""},
		{chrome, "", headers("set-cookie", "a=1"), ""},
		{safari, "", "", ""},
	} {
		report := reportOf(t, madeBy(c.creator, entryText(c.request, c.response)))
		warnings := strings.Join(report.Warnings, "\n")
		if report.Sanitized != (c.want != "") || report.Sanitized != (warnings != "") ||
			!strings.Contains(warnings, c.want) {
			t.Errorf("%+v: %+v", c, report)
		}
	}
}

// The two files are what Chromium's developer tools exported, with and without sanitizing, for one visit to a
// loopback server with made-up credentials, cached and blocked requests and a service worker.
func TestChromesOwnExports(t *testing.T) {
	const entries = "map[complete GET 200:6 complete GET 200 missing:1 complete GET 301:1 complete GET 304:1 " +
		"complete POST 200:1 incomplete GET:1] " +
		"map[blocked:2 cache:3 internal-redirect:1 not-http:1 service-worker:2]"
	checkExport(t, "testdata/chrome.har", entries+" false")
	checkExport(t, "testdata/chrome-sanitized.har", entries+" true")
}

// checkExport reads a file that another tool wrote. want gives the counts of its operations and of the entries set
// aside, and whether it was sanitized.
func checkExport(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	ops, err := read(t, string(text))
	counts := map[string]int{}
	for _, op := range ops {
		key := fmt.Sprint(op.State, " ", http1.Of(op).Request.Method)
		if r := http1.Of(op).Response; r != nil {
			key = strings.TrimSpace(fmt.Sprint(key, " ", r.Status, " ", r.Body.Omitted))
			if _, err := r.Decoded(httpmsg.Limits{}); err != nil && r.Body.Omitted == "" {
				t.Errorf("%s: %v", path, err)
			}
		}
		counts[key]++
	}
	report := reportOf(t, string(text))
	if got := fmt.Sprint(counts, report.SetAside, report.Sanitized); got != want || err != nil {
		t.Errorf("%s: %s, %v", path, got, err)
	}
	roundTrip(t, ops)
}
