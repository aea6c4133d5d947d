package redis

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// lines turns spaces into line ends, so that replies can be written on one line. ␣ stands for a space.
func lines(text string) string { return strings.NewReplacer(" ", crlf, "␣", " ").Replace(text + " ") }

var decoderCases = []struct{ name, client, server, want string }{
	{"a pipeline", wire("set a 1", "GET cart:7"), lines("+OK $-1"), `SET a {"status":"OK"}` + "\nGET cart:{id} null"},
	{"inline commands", "\r\nPING\nget \"a\\x2fb\"\r\n*0\r\n", lines(":1 :2"), "PING 1\nGET a%2Fb 2"},
	{
		"every type", wire("HELLO 3", "GET a"),
		lines("%0 *11 _ #t ,inf (123 !1 x =5 txt:a ~1 :+5 %1 :1 :2 $-1 *-1 |1 +ttl :3 $0 "),
		`HELLO {"map":[]}` + "\n" + `GET a [null,true,{"double":"inf"},{"big_number":"123"},{"blob_error":"x"},` +
			`{"verbatim":"txt:a"},{"set":[{"integer":"+5"}]},{"map":[1,2]},{"null_string":""},{"null_array":""},` +
			`{"attributed":[{"status":"ttl"},3,""]}]`,
	},
	{"bytes", wire("GET a"), "$4\r\n\xff\r\nb\r\n", `GET a "(bytes) ÿ\r\nb"`},
	{
		"a push between replies", wire("HELLO 3", "GET a"), lines("%0 >2 $10 invalidate *1 $1 k :1"),
		`HELLO {"map":[]}` + "\n" + `INVALIDATE {"push":["invalidate",["k"]]}` + "\nGET a 1",
	},
	{
		"a list that looks like a message", wire("LRANGE l 0 2"), lines("*3 $7 message $1 a $1 b"),
		`LRANGE l ["message","a","b"]`,
	},
	{
		"a message between confirmations", wire("SUBSCRIBE a b"),
		lines("*3 $9 subscribe $1 a :1 *3 $7 message $1 a $1 x *3 $9 subscribe $1 b :2"),
		`MESSAGE a ["message","a","x"]` + "\n" + `SUBSCRIBE a [["subscribe","a",1],["subscribe","b",2]]`,
	},
	{
		"a refused subscription", wire("SUBSCRIBE a b",
			"GET a"), lines("-NO :1"), `SUBSCRIBE a {"error":"NO"}` + "\nGET a 1",
	},
	{
		"only a SELECT that worked counts", wire("SELECT 1", "SELECT 99", "GET a"), lines(":0 -NO :1"),
		"SELECT 0\n" + `SELECT db1 {"error":"NO"}` + "\nGET a db1 1",
	},
	{"a transaction", wire("MULTI", "INCR a", "EXEC"), lines("+OK +QUEUED *1 :1"), "MULTI; INCR a; EXEC [1]"},
	{"a refused MULTI", wire("MULTI", "INCR a"), lines("-NO :1"), `MULTI {"error":"NO"}` + "\nINCR a 1"},
	{
		"RESET discards", wire("MULTI", "INCR a", "RESET"), lines("+OK +QUEUED :0"),
		`MULTI; INCR a; DISCARD {"status":"OK"}` + "\nRESET 0",
	},
	{"an unfinished transaction", wire("MULTI", "INCR a"), lines("+OK +QUEUED"), "MULTI; INCR a (incomplete)"},
	{"a cut reply", wire("GET a", "GET b"), "$5\r\nab", "GET a (incomplete)\nGET b (incomplete)"},
	{"a cut command", "*2\r\n$3\r\nGET", "", "(incomplete)"},
	{"a malformed command", wire("GET a") + "*1\r\n:1\r\n", lines(":1 -ERR"), "(malformed)\nGET a 1"},
	{"a malformed reply", wire("GET a", "GET b"), lines("$1 ab :1"), "GET a (malformed)\nGET b (malformed)"},
	{"a reply to nothing", "", lines("-DENIED"), "(unmatched)"},
	{"MONITOR", wire("MONITOR"), lines("+OK +1␣GET"), "MONITOR (unsupported)"},
	{"SYNC", wire("PSYNC ? -1"), lines("+FULLRESYNC $EOF:1"), "PSYNC (unsupported)"},
	{"TLS", "\x16\x03\x01", "", "(unsupported)"},
	{
		"a refused CLIENT REPLY", wire("CLIENT REPLY SKIP", "INCR a", "GET a"), lines("-NOAUTH :1 :1"),
		`CLIENT REPLY {"none":""}` + "\n" + `INCR a {"none":""}` + "\nGET a (unsupported)",
	},
}

func TestDecoder(t *testing.T) {
	for _, c := range decoderCases {
		t.Run(c.name, func(t *testing.T) {
			if got := describe(decode(c.client, c.server)); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func TestStartsMessage(t *testing.T) {
	for text, want := range map[string]bool{
		wire("hello 3"): true, wire("JSON.GET a"): true, "PING\r\n": true, "AUTH secret\n": true,
		"GET / HTTP/1.1\r\n": false, "get a\r\n": false, "INFO {}\r\n": false, "AUTH TLS\r\n": false, "PIN": false,
		"INFO sip:a SIP/2.0\r\n": false, "+OK\r\n": false, wire("ann bob"): false, "\x16\x03\x01": false, "": false,
	} {
		if _, got := (Protocol{}).StartsMessage([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestWhatIsOverTheLimitIsNotKept(t *testing.T) {
	const size = 32 << 20
	piece := []byte(strings.Repeat("x", 1<<16))
	p := newTap(proto.Connection{Limits: recording.Limits{MaxBody: 1000}})
	long := func(from proto.Side, start, last string) {
		p.send(from, fmt.Sprintf("%s$%d\r\n", start, size+1))
		for range size / len(piece) {
			p.Feed(proto.Segment{From: from, Data: piece})
		}
		p.send(from, last+crlf)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, last := range []string{"a", "a", "b"} {
		long(proto.Client, lines("*3 $3 SET $1 k"), last)
		p.send(proto.Server, ":1\r\n")
	}
	p.send(proto.Client, wire("GET k", "GET small"))
	long(proto.Server, "", "a")
	p.send(proto.Server, ":2\r\n")
	runtime.ReadMemStats(&after)

	want := strings.Repeat("SET k (truncated) 1\n", 3) + "GET k (truncated) null\nGET small 2"
	if describe(p.ops) != want {
		t.Fatalf("got\n%s", describe(p.ops))
	}
	id := func(i int) string { return identityOf(reread(t, exchangeOf(p.ops[i]))) }
	if id(0) != id(1) || id(0) == id(2) {
		t.Errorf("the identities are %s, %s and %s", id(0), id(1), id(2))
	}
	if got := served(newBook(t, p.ops).options(), wire("GET k")); !strings.Contains(got, "does not hold this reply") {
		t.Errorf("the omitted reply was served as %q", got)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > size/4 {
		t.Errorf("%d bytes were allocated", used)
	}
}

func TestALongTransactionKeepsItsIdentity(t *testing.T) {
	id := func(last string) string {
		p := newTap(proto.Connection{Limits: recording.Limits{MaxBody: 100}})
		p.send(proto.Client, wire("MULTI")+strings.Repeat(wire("INCR a"), 20)+wire(last, "EXEC"))
		p.send(proto.Server, "+OK\r\n"+strings.Repeat("+QUEUED\r\n", 21)+"*0\r\n")
		if x := exchangeOf(p.ops[0]); p.ops[0].State != recording.Truncated || len(x.queued) > 5 {
			t.Errorf("got %s", describe(p.ops))
		}
		return identityOf(exchangeOf(p.ops[0]))
	}
	if first := id("INCR a"); first != id("INCR a") || first == id("INCR b") {
		t.Error("the commands past the limit do not count")
	}
}

func TestAGapInsideALongStringLosesOnlyThat(t *testing.T) {
	p := newTap(proto.Connection{})
	p.send(proto.Client, wire("GET a", "GET b"))
	p.send(proto.Server, "$1000\r\n")
	p.lose(proto.Server, 1000)
	p.send(proto.Server, "\r\n:2\r\n")
	if got := describe(p.ops); got != "GET a (truncated) null\nGET b 2" {
		t.Errorf("got\n%s", got)
	}
}

func TestAJoinedConnectionIsPairedOnceItHasBeenIdle(t *testing.T) {
	p := newTap(proto.Connection{Joined: true})
	p.send(proto.Client, wire("GET a"))
	p.send(proto.Server, ":1\r\n")
	if len(p.ops) > 0 || !p.Status().Holding {
		t.Fatalf("the pair was not held back: %s", describe(p.ops))
	}
	p.now = p.now.Add(time.Second)
	p.send(proto.Client, wire("GET b"))
	p.send(proto.Server, ":2\r\n")
	if got := describe(p.ops); got != "GET a 1\nGET b 2" {
		t.Errorf("got\n%s", got)
	}
}

// A client pipelines ECHOs of rising numbers, and the capture loses segments at random.
func TestNoLossGivesACommandAnothersReply(t *testing.T) {
	paired, sent := 0, 0
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := newTap(proto.Connection{Joined: seed%2 == 0})
		missed := random.IntN(4) * int(1-seed%2)
		deliver := func(from proto.Side, data string) {
			switch {
			case missed > 0:
				missed--
			case random.IntN(25) == 0:
				p.lose(from, len(data))
			default:
				p.send(from, data)
			}
		}
		asked, answered := 0, 0
		for asked < 60 || answered < asked {
			switch {
			case answered < asked && (asked >= 60 || random.IntN(3) > 0):
				deliver(proto.Server, fmt.Sprintf(":%d\r\n", answered))
				answered++
			case answered == asked && random.IntN(3) == 0:
				p.now = p.now.Add(time.Second)
			default:
				deliver(proto.Client, wire(fmt.Sprint("ECHO ", asked)))
				asked++
			}
		}
		p.End(proto.Server, p.now)
		p.Close("closed", p.now)
		sent += asked
		for _, op := range p.ops {
			if x := exchangeOf(op); x.HasResponse() {
				paired++
				if x.reply.text != x.request.arg(0) {
					t.Fatalf("seed %d: %s", seed, storedForm(x))
				}
			}
		}
	}
	if paired < sent/2 {
		t.Errorf("only %d of %d commands were paired", paired, sent)
	}
}

func BenchmarkDecodeAndStore(b *testing.B) {
	var line []byte
	redactor := must(redact.New(redact.Options{}))
	d := Protocol{}.NewDecoder(proto.Connection{Destination: testOrigin}, func(op *recording.Operation) {
		exchangeOf(op).Redact(redactor)
		line = op.Exchange.AppendResult(op.Exchange.AppendArgs(line[:0]))
	})
	command, reply := []byte(wire("GET key:000000012345")), []byte("$3\r\nxxx\r\n")
	b.ReportAllocs()
	for b.Loop() {
		d.Feed(proto.Segment{From: proto.Client, Data: command})
		d.Feed(proto.Segment{From: proto.Server, Data: reply})
	}
}
