package har

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// read reads text both as a file and as a pipe, and checks that the results agree.
func read(t *testing.T, text string) ([]*recording.Operation, error) {
	t.Helper()
	open := func() (io.Reader, error) { return strings.NewReader(text), nil }
	var results [2][]*recording.Operation
	var err error
	for i, reopen := range []func() (io.Reader, error){open, nil} {
		_, err = Read(t.Context(), strings.NewReader(text), reopen, httpmsg.Limits{}, nil,
			func(op *recording.Operation) {
				results[i] = append(results[i], op)
			})
	}
	if err == nil && summary(results[0]...) != summary(results[1]...) {
		t.Errorf("a file gives %s\nand a pipe %s", summary(results[0]...), summary(results[1]...))
	}
	return results[0], err
}

func summary(ops ...*recording.Operation) string {
	message := func(m *httpmsg.Message) string {
		if m.Body.Omitted != "" {
			return fmt.Sprintf("%v <%s %d>", m.Header, m.Body.Omitted, m.Body.Size)
		}
		plain, err := m.Decoded(httpmsg.Limits{})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%v %q", m.Header, plain)
	}
	var lines []string
	for _, op := range ops {
		req := &http1.Of(op).Request
		line := fmt.Sprint(op.State, " ", req.Method, " ", req.URL, " ", message(&req.Message))
		if resp := http1.Of(op).Response; resp != nil {
			line += fmt.Sprint(" -> ", resp.Status, " ", message(&resp.Message))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func archive(entries ...string) string {
	return `{"log":{"pages":[{"id":"entries"}],"entries":[` + strings.Join(entries, ",") + `],"version":"1.2"}}`
}

func entryText(request, response string) string {
	return `{"request":{"method":"GET","url":"http://h/"` + request +
		`},"response":{"status":200,"bodySize":0,"content":{"size":0}` + response + `}}`
}

func headers(pairs ...string) string {
	var items []string
	for i := 0; i < len(pairs); i += 2 {
		items = append(items, fmt.Sprintf(`{"name":%q,"value":%q}`, pairs[i], pairs[i+1]))
	}
	return `,"headers":[` + strings.Join(items, ",") + "]"
}

func TestEntries(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(z, "hi"); err != nil || z.Close() != nil {
		t.Fatal(err)
	}
	const get, empty, form = `complete GET http://h/ [] ""`, ` -> 200 [] ""`, "application/x-www-form-urlencoded"
	coded := headers("Content-Encoding", "gzip")
	for _, c := range []struct{ name, request, response, want string }{
		{"pseudo-headers", `,"httpVersion":"h3"` + headers(":authority", "h", "a", "1"),
			`,"httpVersion":""` + headers(":status", "200"), `complete GET http://h/ [{a 1}] ""` + empty},
		{"joined cookies", "", headers("set-cookie", "a=1\nb=2"), get + ` -> 200 [{set-cookie a=1} {set-cookie b=2}] ""`},
		{"cookies joined with commas", "", headers("set-cookie", "a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT, b=2,3\n"),
			get + ` -> 200 [{set-cookie a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT} {set-cookie b=2,3}] ""`},
		{"split cookies", headers("a", "1", "cookie", "x=1", "b", "2", "Cookie", "y=2\nz=3"), "",
			`complete GET http://h/ [{a 1} {cookie x=1; y=2; z=3} {b 2}] ""` + empty},
		{"no response", "", `,"status":0`, `incomplete GET http://h/ [] ""`},
		{"loose types", `,"bodySize":null,"headers":[{"name":"n","value":5}]`, `,"status":"200"`,
			`complete GET http://h/ [{n 5}] ""` + empty},
		{"fragment", `,"url":"http://h/#top"`, "", get + empty},
		{"base64", "", `,"content":{"text":"/wA=","encoding":"base64"}`, get + ` -> 200 [] "\xff\x00"`},
		{"broken base64", "", `,"content":{"text":"!","encoding":"base64"}`, get + ` -> 200 [] <missing -1>`},
		{"decoded under a gzip header", "", coded + `,"content":{"text":"hi"}`,
			get + ` -> 200 [{Content-Encoding gzip}] "hi"`},
		{"still compressed", "", coded + `,"content":{"encoding":"base64","text":"` +
			base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}`, get + ` -> 200 [{Content-Encoding gzip}] "hi"`},
		{"another charset", "", headers("Content-Type", "text/plain; charset=iso-8859-1") + `,"content":{"text":"é"}`,
			get + ` -> 200 [{Content-Type text/plain; charset=iso-8859-1}] "\xe9"`},
		{"a missing body", "", `,"content":{"size":9}`, get + ` -> 200 [] <missing 9>`},
		{"a body that may be missing", "", `,"bodySize":-1`, get + ` -> 200 [] <missing -1>`},
		{"an empty body", "", `,"bodySize":-1` + headers("Content-Length", "0"), get + ` -> 200 [{Content-Length 0}] ""`},
		{"a cut body", "", `,"content":{"size":5000,"text":"abc"}`, get + ` -> 200 [] <missing 5000>`},
		{"a cached body", "", `,"status":304,"content":{"size":3,"text":"abc"}`, get + ` -> 304 [] ""`},
		{"params", `,"postData":{"mimeType":"` + form + `","params":[{"name":"a b","value":"1&2"},{"name":"c"}]}`, "",
			`complete GET http://h/ [{Content-Type ` + form + `}] "a+b=1%262&c="` + empty},
		{"parts", `,"postData":{"mimeType":"multipart/form-data; boundary=B","params":[{"name":"a","value":"1"}]}`, "",
			`complete GET http://h/ [{Content-Type multipart/form-data; boundary=B}] ` +
				`"--B\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--B--\r\n"` + empty},
		{"an upload left out", headers("Content-Length", "900") + `,"postData":{"text":"--B"}`, "",
			`truncated GET http://h/ [{Content-Length 900}] <missing 900>` + empty},
		{"a request's body left out", `,"bodySize":7`, "", `truncated GET http://h/ [] <missing 7>` + empty},
		{"data URL", `,"url":"data:text/plain,private"`, "", ""},
		{"another scheme", `,"url":"intent:private"`, "", `unsupported GET intent: [] ""`},
		{"WebSocket", `,"url":"wss://h/"`, `,"status":101`, `unsupported GET wss://h/ [] "" -> 101 [] ""`},
		{"no method", `,"method":""`, "", `malformed  http://h/ [] ""` + empty},
	} {
		ops, err := read(t, archive(entryText(c.request, c.response)))
		if got := summary(ops...); got != c.want || err != nil {
			t.Errorf("%s: %v\ngot  %s\nwant %s", c.name, err, got, c.want)
		}
		roundTrip(t, ops)
	}
}

func roundTrip(t *testing.T, ops []*recording.Operation) {
	t.Helper()
	reread, err := read(t, export(t, ops...))
	if diff := cmp.Diff(summary(ops...), summary(reread...)); diff != "" || err != nil {
		t.Errorf("written and read back: %v\n%.2000s", err, diff)
	}
}

func TestOrderAndEncodings(t *testing.T) {
	at := func(time, url string) string {
		return `{"startedDateTime":"` + time + `",` + entryText(`,"url":"`+url+`"`, "")[1:]
	}
	text := archive(at("2024-01-01T00:00:03Z", "http://a/3"), at("2024-01-01T01:00:01.5+01:00", "http://b/1"),
		at("2024-01-01T00:00:02+0000", "http://a/2"))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, text := range []string{text, "\ufeff\r\n" + text + "\r\n", wide} {
		ops, err := read(t, text)
		if err != nil || !Detect([]byte(text)[:41]) {
			t.Fatal(err)
		}
		var got []string
		for _, op := range ops {
			got = append(got, fmt.Sprint(op.Destination, http1.Of(op).Request.Path(), "#", op.Connection))
		}
		if got := strings.Join(got, " "); got != "http://b/1#2 http://a/2#1 http://a/3#1" {
			t.Error(got)
		}
	}
}

func TestBadFiles(t *testing.T) {
	good := archive(entryText("", ""))
	for text, want := range map[string]string{
		`{"name":"x"}`:                               "JSON but not HAR",
		`{"log":{"entries":{}}}`:                     "JSON but not HAR",
		good[:60]:                                    "entry 1: the file is cut off",
		good[:len(good)-1]:                           "the file is cut off",
		good + good:                                  "something follows",
		archive(`{"request":hunter2}`):               "entry 1: invalid JSON at byte",
		archive(`{"startedDateTime":"hunter2"}`):     "is not a time",
		archive(`{"request":{"headers":"hunter2"}}`): "/log/entries/0/request/headers is not of the type",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %s", text, err, want)
		}
	}
}
