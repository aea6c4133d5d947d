package gorfile

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// entry is a record as GoReplay 1.3 writes it, at the given millisecond.
func entry(kind int, id string, ms int64, message string) string {
	return fmt.Sprintf("%d %s %d 1000\n%s\n🐵🙈🙉\n", kind, id, 1_700_000_000_000_000_000+ms*1e6, message)
}

func get(id string, ms int64) string {
	return entry(1, id, ms, "GET /"+id+" HTTP/1.1\r\nHost: shop:8080\r\n\r\n")
}

func answer(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func ok(id string, ms int64, body string) string { return entry(2, id, ms, answer(body)) }

func read(t *testing.T, file string) (ops []*recording.Operation, summary, warnings string) {
	t.Helper()
	var lines []string
	list, err := Read(t.Context(), bufio.NewReader(strings.NewReader(file)),
		httpmsg.Limits{MaxHead: 1000, MaxBody: 20_000}, nil, func(op *recording.Operation) {
			line := strings.TrimSuffix(http1.Of(op).Request.Target(), "/") + ">"
			if http1.Of(op).Response != nil && op.State != recording.Truncated {
				line += string(http1.Of(op).Response.Body.Data)
			}
			ops = append(ops, op)
			lines = append(lines, line+" "+string(op.State))
		})
	if err != nil {
		t.Fatal(err)
	}
	return ops, strings.Join(lines, ", "), strings.Join(list, "\n")
}

func TestPairing(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	withSeparator := "a\n🐵🙈🙉\nb\nc"
	for name, test := range map[string]struct{ file, want, warning string }{
		"interleaved": {get("a", 1) + get("b", 2) + ok("b", 3, "B") + ok("a", 4, "A"),
			"/b>B complete, /a>A complete", ""},
		"response first": {ok("a", 2, "A") + get("a", 1), "/a>A complete", ""},
		"replayed too":   {get("a", 1) + entry(3, "a", 2, answer("copy")) + ok("a", 3, "A"), "/a>A complete", ""},
		"an id used again": {get("a", 1) + ok("a", 2, "1") + get("a", 3) + ok("a", 4, "2"),
			"/a>1 complete, /a>2 complete", ""},
		"a long line":         {get("a", 1) + ok("a", 2, long), "/a>" + long + " complete", ""},
		"separator in a body": {get("a", 1) + ok("a", 2, withSeparator), "/a>" + withSeparator + " complete", ""},
		"no length":           {get("a", 1) + entry(2, "a", 2, "HTTP/1.0 200 OK\r\n\r\nA\n"), "/a>A\n complete", ""},
		"a blank last line":   {get("a", 1) + ok("a", 2, "A") + "\n", "/a>A complete", ""},
		"no responses": {get("a", 1) + get("b", 2), "/a> incomplete, /b> incomplete",
			"--input-raw-track-response"},
		"no request":        {ok("a", 1, "A"), ">A unmatched", ""},
		"an earlier answer": {ok("a", 1, "old") + get("a", 2) + ok("a", 3, "A"), ">old unmatched, /a>A complete", ""},
		"one id for two": {get("a", 1) + get("a", 2) + ok("a", 3, "1"),
			"/a> ambiguous-loss, /a> ambiguous-loss, >1 ambiguous-loss", ""},
		"a short response": {get("a", 1) + entry(2, "a", 2, answer("ABC")[:39]), "/a> truncated",
			"--copy-buffer-size"},
		"a short request": {entry(1, "a", 1, "POST /a HTTP/1.1\r\nContent-Length: 5\r\n\r\nab") + ok("a", 2, "A"),
			"/a> truncated", "--copy-buffer-size"},
		"past the limit": {get("a", 1) + entry(2, "a", 2, "HTTP/1.0 200 OK\r\n\r\n"+long+long+long) + get("b", 3) +
			ok("b", 4, "B"), "/a> truncated, /b>B complete", "record.body_bytes"},
	} {
		_, got, warnings := read(t, test.file)
		if !Detect([]byte(test.file)) || got != test.want || !strings.Contains(warnings, test.warning) ||
			(warnings == "") != (test.warning == "") {
			t.Errorf("%s:\n got %.200q\nwant %.200q\n%s", name, got, test.want, warnings)
		}
	}
}

func TestTimesAndDestination(t *testing.T) {
	const request = "GET /a HTTP/1.1\r\nHost: shop:8080\r\n\r\n"
	for name, file := range map[string]string{
		"with latencies": get("a", 0) + "2 a 1700000000005000000 2000000\n" + answer("A") + "\n" + separator,
		"early versions": "1 a 1700000000000000000\n" + request + "\n" + separator + "2 a 7000000\n" + answer("A") +
			"\n" + separator,
	} {
		ops, got, _ := read(t, file)
		if op := ops[0]; got != "/a>A complete" || op.Start.Unix() != 1_700_000_000 ||
			op.Duration != 7*time.Millisecond || op.Destination != "http://shop:8080" {
			t.Errorf("%s: %+v", name, op)
		}
	}
}

func TestFileTruncatedAtEveryByte(t *testing.T) {
	start := get("a", 1) + ok("a", 2, "A") + get("b", 3)
	file := start + entry(2, "b", 4, "HTTP/1.0 200 OK\r\n\r\nthe body has no length")
	for size := len(start) + 1; size < len(file); size++ {
		_, got, warnings := read(t, file[:size])
		if !strings.HasPrefix(got, "/a>A complete, /b> ") || strings.HasSuffix(got, " complete") ||
			!strings.Contains(warnings, "cut off after 3 whole records") {
			t.Fatalf("cut at %d: %q, %q", size, got, warnings)
		}
	}
}

func TestCRLFConversionIsReported(t *testing.T) {
	file := strings.ReplaceAll(get("a", 1), "\n", "\r\n")
	_, err := Read(t.Context(), bufio.NewReader(strings.NewReader(file)), httpmsg.Limits{}, nil, nil)
	if !Detect([]byte(file)) || err == nil || !strings.Contains(err.Error(), "CRLF") {
		t.Error(err)
	}
}
