package har

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

var awkwardURLs = []struct{ method, sent, exported string }{
	{"GET", "http://u:p@h:80/a%2f;b?c=/?:@", "http://u:p@h:80/a%2f;b?c=/?:@"},
	{"GET", "http://[::1]:80/", "http://[::1]:80/"},
	{"GET", "http://h/?a[]={b|c}&d=%zz%4", "http://h/?a%5B%5D=%7Bb%7Cc%7D&d=%25zz%254"},
	{"GET", "http://h/é\x1b#a#b", "http://h/%C3%A9%1B#a%23b"},
	{"GET", "http://h/\xff", "http://h/%FF"},
	{"GET", "http://a b:x/", "http://invalid/"},
	{"CONNECT", "127.0.0.1:443", "http://127.0.0.1:443"},
	{"", "", "about:blank"},
}

func export(t *testing.T, ops ...*recording.Operation) string {
	t.Helper()
	var out strings.Builder
	_, err := Write(&out, "test", httpmsg.Limits{}, func(yield func(*recording.Operation, error) bool) {
		for _, op := range ops {
			yield(op, nil)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestExportedURLIsAURIAndComesBackAsItWasSent(t *testing.T) {
	for _, c := range awkwardURLs {
		text := export(t, &recording.Operation{
			State:    recording.Incomplete,
			Start:    time.Unix(1<<40, 0),
			Exchange: &http1.Exchange{Request: httpmsg.Request{Method: c.method, URL: c.sent}},
		})
		var file struct {
			Log struct {
				Entries []entry `json:"entries"`
			} `json:"log"`
		}
		if err := json.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		if e := file.Log.Entries[0]; e.Request.URL != c.exported || e.Started != "1970-01-01T00:00:00.000000Z" {
			t.Errorf("%q is exported as %q, at %s", c.sent, e.Request.URL, e.Started)
		}
		want := c.sent
		if !utf8.ValidString(want) {
			want = c.exported
		}
		edited := strings.Replace(text, `"url":"`, `"url":"http://edited/","_was":"`, 1)
		for text, want := range map[string]string{text: want, edited: "http://edited/"} {
			if ops, err := read(t, text); err != nil || http1.Of(ops[0]).Request.URL != want {
				t.Errorf("%q comes back as %s, %v", want, summary(ops...), err)
			}
		}
	}
}
