package http1

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// describe gives an operation as "STATE METHOD PATH BODY -> STATUS BODY".
func describe(op *recording.Operation) string {
	body := func(b httpmsg.Body) string {
		if b.Omitted != "" {
			return fmt.Sprintf("<%s %d>", b.Omitted, b.Size)
		}
		return string(b.Data)
	}
	words := []string{string(op.State)}
	if Of(op).Request.Method != "" {
		words = append(words, Of(op).Request.Method, Of(op).Request.Path(), body(Of(op).Request.Body))
	}
	if r := Of(op).Response; r != nil {
		words = append(words, "->")
		for _, interim := range r.Interim {
			words = append(words, fmt.Sprint(interim.Status))
		}
		words = append(words, fmt.Sprint(r.Status), body(r.Body))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// play decodes a script. A step starts with > for the client or < for the server.
// "!" after that loses the bytes, and "<$" is the server's orderly close. "|" is CRLF.
func play(conn proto.Connection, steps []string, piece int) (ops []*recording.Operation) {
	d := Protocol{}.NewDecoder(conn, func(op *recording.Operation) { ops = append(ops, op) })
	var sent [2]int64
	now := time.Unix(1, 0)
	for _, step := range steps {
		from := proto.Client
		data := strings.ReplaceAll(step[1:], "|", "\r\n")
		if step[0] == '<' {
			from = proto.Server
		}
		now = now.Add(time.Second)
		data, lost := strings.CutPrefix(data, "!")
		switch {
		case step == "<$":
			d.End(proto.Server, now)
			continue
		case lost:
			d.Gap(from, int64(len(data)), "test", now)
		default:
			for i := 0; i < len(data); i += piece {
				d.Feed(proto.Segment{
					From:  from,
					Data:  []byte(data[i:min(i+piece, len(data))]),
					Time:  now,
					Acked: sent[1-from],
				})
			}
		}
		sent[from] += int64(len(data))
	}
	d.Close("closed", now)
	return ops
}

func get(path string) string { return ">GET " + path + " HTTP/1.1|Host: h||" }
func ok(body string) string {
	return fmt.Sprintf("<HTTP/1.1 200 OK|Content-Length: %d||%s", len(body), body)
}
func lose(step string) string { return step[:1] + "!" + step[1:] }

const (
	post   = ">POST /p HTTP/1.1|Content-Length: 4||"
	expect = ">POST /p HTTP/1.1|Expect: 100-continue|Content-Length: 4||"
	refuse = "<HTTP/1.1 413 Too Large|Content-Length: 0||"
	ws     = ">GET /ws HTTP/1.1|Upgrade: websocket||"
)

type script struct {
	name  string
	steps []string
	want  string
}

func (s script) check(t *testing.T, conn proto.Connection, pieces ...int) {
	t.Helper()
	for _, piece := range pieces {
		var got []string
		for _, op := range play(conn, s.steps, piece) {
			got = append(got, describe(op))
			if (op.Reason == "") != (op.State == recording.Complete) {
				t.Errorf("%s: %s has the reason %q", s.name, op.State, op.Reason)
			}
		}
		if got := strings.Join(got, "; "); got != s.want {
			t.Errorf("%s, in pieces of %d:\ngot  %s\nwant %s", s.name, piece, got, s.want)
		}
	}
}

const whole = 1 << 20

func TestDecode(t *testing.T) {
	conn := proto.Connection{Limits: recording.Limits{MaxHead: 200, MaxBody: 10}}
	for _, s := range []script{
		{"keep-alive", []string{get("/a"), ok("A"), get("/b"), ok("B")},
			"complete GET /a -> 200 A; complete GET /b -> 200 B"},
		{"no traffic", nil, ""},
		{"chunked", []string{">POST /p HTTP/1.1|Transfer-Encoding: chunked||1;x=y|a|2|bc|0|T: 1||",
			"<HTTP/1.1 200 OK|Transfer-Encoding: chunked||1|z|0||"}, "complete POST /p abc -> 200 z"},
		{"bare line feeds", []string{">GET / HTTP/1.0\n\n", "<HTTP/1.0 200 OK\n\nall", "<$"},
			"complete GET / -> 200 all"},
		{"no length and no orderly close", []string{get("/"), "<HTTP/1.1 200 OK||some"}, "incomplete GET / -> 200 some"},
		{"an extra CRLF", []string{post + "body|", ok("A"), get("/b"), ok("B")},
			"complete POST /p body -> 200 A; complete GET /b -> 200 B"},
		{"bodiless", []string{
			">HEAD /h HTTP/1.1||", "<HTTP/1.1 200 OK|Content-Length: 9|Content-Encoding: gzip||",
			get("/n"), "<HTTP/1.1 204 No Content|Content-Length: 9||", get("/m"),
			"<HTTP/1.1 304 Not Modified|Transfer-Encoding: chunked||",
		}, "complete HEAD /h -> 200; complete GET /n -> 204; complete GET /m -> 304"},
		{"interim responses", []string{expect, "<HTTP/1.1 100 Continue||HTTP/1.1 103 Hints||", ">body", ok("A")},
			"complete POST /p body -> 100 103 200 A"},
		{"a body sent without waiting", []string{expect + "body", ok("A")}, "complete POST /p body -> 200 A"},
		{"refused, and the body comes anyway", []string{expect, refuse, ">body", get("/b"), ok("B")},
			"complete POST /p body -> 413; complete GET /b -> 200 B"},
		{"refused, and closed", []string{post + "b", refuse, "<$"}, "incomplete POST /p b -> 413"},
		{"pipelined", []string{get("/a"), get("/b"), ok("A"), ok("B")},
			"complete GET /a -> 200 A; pipelined GET /b -> 200 B"},
		{"no response", []string{get("/a")}, "incomplete GET /a"},
		{"a partial head", []string{">GET /a HTTP/1.1|Authoriz"}, "incomplete GET /a"},
		{"a partial response", []string{get("/a"), "<HTTP/1.1 200 OK|Content-Length: 5||ab", "<$"},
			"incomplete GET /a -> 200 ab"},
		{"no request", []string{"<HTTP/1.1 408 Timeout||", "<$"}, "unmatched -> 408"},
		{"bad request", []string{">nonsense||", "<HTTP/1.1 400 Bad||", "<$"}, "malformed -> 400"},
		{"bad request line, answered at once", []string{">nonsense|", "<HTTP/1.1 400 Bad||", "<$"}, "malformed -> 400"},
		{"two lengths", []string{">POST /p HTTP/1.1|Content-Length: 1|Content-Length: 2||ab", ok("A")},
			"malformed POST /p -> 200 A"},
		{"bad chunk", []string{get("/a"), "<HTTP/1.1 200 OK|Transfer-Encoding: chunked||zz|", get("/b"), ok("B")},
			"malformed GET /a -> 200; malformed GET /b"},
		{"bad response", []string{get("/a"), "<oops"}, "malformed GET /a"},
		{"long head", []string{">GET /a HTTP/1.1|X: " + strings.Repeat("x", 200) + "||", refuse},
			"truncated GET /a -> 413"},
		{"long request", []string{">PUT /a HTTP/1.1|Content-Length: 11||01234567890", ok("A")},
			"truncated PUT /a <too-large 11> -> 200 A"},
		{"long response", []string{get("/a"), ok("01234567890")}, "complete GET /a -> 200 <too-large 11>"},
		{"WebSocket", []string{ws, ">\x81\x00", "<HTTP/1.1 101 Switching|Upgrade: websocket||\x81\x00", get("/frame")},
			"unsupported GET /ws -> 101"},
		{"upgrade refused", []string{ws, get("/b"), ok("A"), ok("B")},
			"complete GET /ws -> 200 A; complete GET /b -> 200 B"},
		{"TLS", []string{">\x16\x03\x01", "<\x16\x03\x03"}, "unsupported"},
		{"the server speaks first", []string{"<220 mail|"}, "unsupported"},
	} {
		s.check(t, conn, whole, 1, 7)
	}
	script{"HTTP/2", []string{">PRI * HTTP/2.0||SM||"}, "unsupported"}.check(t, conn, whole)
	script{
		name:  "refused, and the next request comes",
		steps: []string{expect, refuse, get("/b"), ok("B")},
		want:  "incomplete POST /p -> 413; complete GET /b -> 200 B",
	}.check(t, conn, whole)
}

func TestGaps(t *testing.T) {
	const b = "; complete GET /b -> 200 B"
	for _, s := range []script{
		{"inside a body", []string{get("/a"), "<HTTP/1.1 200 OK|Content-Length: 3||a", "<!b", "<c", get("/b"), ok("B")},
			"truncated GET /a -> 200 <missing 3>" + b},
		{"a response's head", []string{get("/a"), "<!HTTP/1.1 200 OK|Content-Length: 1||", "<A", get("/b"), ok("B")},
			"ambiguous-loss GET /a" + b},
		{"a whole request", []string{lose(get("/a")), ok("A"), get("/b"), ok("B")}, "ambiguous-loss -> 200 A" + b},
		{"the first of a pipeline", []string{lose(get("/a")), get("/b"), ok("A"), ok("B")},
			"ambiguous-loss; ambiguous-loss GET /b; ambiguous-loss -> 200 A; ambiguous-loss -> 200 B"},
		{"only the client", []string{get("/a"), lose(ok("A")), get("/b"), lose(ok("B"))},
			"ambiguous-loss GET /a; ambiguous-loss GET /b"},
	} {
		s.check(t, proto.Connection{}, whole)
	}
	for _, s := range []script{
		{"no handshake", []string{get("/b"), ok("B")}, b[2:]},
		{"in a response", []string{"<rest of it", get("/b"), ok("B")}, b[2:]},
		{"before a response", []string{ok("A"), get("/b"), ok("B")}, "unmatched -> 200 A" + b},
		{"at the end of a pipeline", []string{get("/b"), ok("A"), ok("B")}, "ambiguous-loss GET /b; unmatched -> 200 B"},
		{"in another protocol", []string{">\x17\x03\x03", "<\x17\x03\x03"}, "unsupported"},
	} {
		s.check(t, proto.Connection{Joined: true}, whole)
	}
}

func TestLossNeverCausesAWrongPair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var steps []string
		cut := func(step string) {
			for len(step) > 2 && rapid.IntRange(0, 2).Draw(t, "cut") == 0 {
				at := rapid.IntRange(2, len(step)-1).Draw(t, "at")
				steps = append(steps, step[:at])
				step = step[:1] + step[at:]
			}
			steps = append(steps, step)
		}
		n := 0
		for range rapid.IntRange(1, 6).Draw(t, "turns") {
			batch := rapid.SampledFrom([]int{1, 1, 1, 2, 3}).Draw(t, "batch")
			for i := range batch {
				cut(fmt.Sprintf(">POST /%02d HTTP/1.1|Content-Length: 4||q-%02d", n+i, n+i))
			}
			for i := range batch {
				cut(ok(fmt.Sprintf("r-%02d", n+i)))
			}
			n += batch
		}
		from := rapid.IntRange(0, 1).Draw(t, "joined") * rapid.IntRange(0, len(steps)-1).Draw(t, "from")
		intact := from == 0
		for i := from; i < len(steps); i++ {
			if rapid.IntRange(0, 7).Draw(t, "lose") == 7 {
				steps[i] = lose(steps[i])
				intact = false
			}
		}
		paired := 0
		for _, op := range play(proto.Connection{Joined: from > 0}, steps[from:], whole) {
			id := strings.TrimPrefix(Of(op).Request.Path(), "/")
			if r := Of(op).Response; r != nil && Of(op).Request.Method != "" && len(r.Body.Data) == 4 {
				paired++
				if string(r.Body.Data) != "r-"+id {
					t.Fatalf("%s\nfrom %q", describe(op), steps[from:])
				}
			}
			if op.State == recording.Complete &&
				describe(op) != fmt.Sprintf("complete POST /%s q-%[1]s -> 200 r-%[1]s", id) {
				t.Fatalf("%s\nfrom %q", describe(op), steps[from:])
			}
		}
		if intact && paired != n {
			t.Fatalf("%d of %d were paired with nothing lost", paired, n)
		}
	})
}

func FuzzDecoder(f *testing.F) {
	f.Add(strings.Join([]string{expect, "<HTTP/1.1 100 Go||", ">!bo", ">dy", ok("A"), ws, get("/b"), lose(ok("B")),
		"<$"}, "~"), false)
	f.Add(strings.Join([]string{get("/a"), "<HTTP/1.1 200 OK|Transfer-Encoding: chunked||1|z|0||", post, refuse}, "~"),
		true)
	f.Fuzz(func(t *testing.T, text string, joined bool) {
		seen := map[*recording.Operation]bool{}
		steps := strings.FieldsFunc(text, func(r rune) bool { return r == '~' })
		for _, op := range play(proto.Connection{Joined: joined}, steps, whole) {
			if seen[op] || op.State == recording.Complete && (Of(op).Response == nil || Of(op).Request.Method == "") {
				t.Fatalf("%s came twice or is not whole", describe(op))
			}
			seen[op] = true
		}
	})
}
