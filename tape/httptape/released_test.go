package httptape_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// testdata/released.tape.jsonl has these calls as the first release stored them, with secrets that it did not find.
// Never regenerate it. Each secret is made up, and is sent again under a harmless name in the last call.
const (
	releasedJWT  = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmVk"
	releasedEcho = "xml-secret-1 gql-secret-2 csrf-secret-3 url-secret-4 jsonp-secret-5 " +
		"Zk3vQ8xLm2Tq9Xw7Rb sniffed-secret-6"
)

var (
	releasedOptions = httptape.Options{Redact: []string{"body.user.ssn"}, MatchHeaders: []string{"Authorization"}}
	releasedCalls   = []struct{ target, contentType, body string }{
		{"/", "text/xml", `<db password="xml-secret-1"><user><SSN>1</SSN></user></db>`},
		{"/", "application/json", `{"query":"mutation { a(password: \"gql-secret-2\") }","User":[{"ssn":"2"}]}`},
		{"/", "application/x-www-form-urlencoded", "_csrf=csrf-secret-3&password=a&retype=a"},
		{"/", "text/plain", "/in?next=%2Fa%3Ftoken%3Durl-secret-4 /a;jsessionid=b?c=d"},
		{"/", "text/plain", `cb({"token":"jsonp-secret-5"})`},
		{"/", "text/plain", `<?xml version="1.0"?><password>sniffed-secret-6</password>`},
		{"/", "text/plain", `{"x":NaN,"user":{"ssn":"3"}}`},
		{"/in/" + releasedJWT + "?code=Zk3vQ8xLm2Tq9Xw7Rb", "text/plain", "a " + releasedJWT},
		{"/", "application/json", `{"access":"` + releasedJWT + `"}`},
		{"/", "text/plain", releasedEcho},
	}
)

// makeReleasedCalls makes the calls with from replaced by to in each body, and returns the first failure.
func makeReleasedCalls(d tape.Deck, from, to string) string {
	opts := releasedOptions
	opts.Live = roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok"))}, nil
	})
	c := client(d, opts)
	for _, call := range releasedCalls {
		req := request("POST", "http://shop.test"+call.target, strings.Replace(call.body, from, to, 1),
			"Content-Type", call.contentType)
		req.SetBasicAuth("ann", "pw")
		if got := fetch(c, req); got != "ok" {
			return got
		}
	}
	return ""
}

func TestAReleasedTapeReplaysAlthoughMoreIsFound(t *testing.T) {
	released := must(tape.Load("testdata/released.tape.jsonl"))
	playback := released.Play()
	if failure := makeReleasedCalls(playback, "", ""); failure != "" || playback.Stop() != nil {
		t.Errorf("%s, %v", failure, playback.Stop())
	}
	if makeReleasedCalls(released.Play(), "<db ", `<db a="b" `) == "" {
		t.Error("a changed request matches")
	}
}

func TestATapeFindsMoreAndKeepsItsForms(t *testing.T) {
	recorder := tape.NewRecorder()
	if failure := makeReleasedCalls(recorder, releasedEcho, ""); failure != "" {
		t.Fatal(failure)
	}
	path := t.TempDir() + "/new.tape.jsonl"
	must(0, recorder.Tape().Save(path))
	text := string(must(os.ReadFile(path)))
	for _, unwanted := range append(strings.Fields(releasedEcho), "eyJ", "ann", "fingerprint") {
		if strings.Contains(text, unwanted) {
			t.Errorf("the tape has %s", unwanted)
		}
	}
	if strings.Count(text, `"Basic __redacted_cred1__"`) != len(releasedCalls) {
		t.Errorf("Basic is stored in another form:\n%s", text)
	}
	if failure := makeReleasedCalls(must(tape.Load(path)).Play(), releasedEcho, ""); failure != "" {
		t.Error(failure)
	}
}
