package reassembly

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

var seeds = flag.Uint64("seeds", 600, "how many captures each property test makes")

// call is one request with its response, as they really were.
type call struct {
	request, response         string // on the wire
	requestBody, responseBody string
	pipelined                 bool
}

// generator makes random traffic, and remembers each call by its path.
type generator struct {
	*rand.Rand
	packettest.Capture
	calls map[string]call
}

func newGenerator(seed uint64) *generator {
	w := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), calls: map[string]call{}}
	w.Step = []time.Duration{10 * time.Microsecond, time.Millisecond, 40 * time.Millisecond}[w.IntN(3)]
	// Few ports, so that they are reused, and connections take turns.
	var open [3]*testConn
	for range 10 + w.IntN(30) {
		i := w.IntN(len(open))
		if open[i] == nil {
			isn := [2]uint32{w.Uint32(), w.Uint32()}
			if w.IntN(3) == 0 {
				isn[w.IntN(2)] = -uint32(40*w.IntN(10) + len(w.calls)%40) // about to wrap
			}
			open[i] = &testConn{w.Dial(fmt.Sprint("10.0.0.1:", 4000+i), "10.0.0.2:8080", isn[0], isn[1]), w.IntN(5) == 0}
			open[i].MSS = []int{23, 100, 536, 1448}[w.IntN(4)]
		}
		if !w.sendBatch(open[i]) {
			open[i] = nil
		}
	}
	for _, t := range open {
		if t != nil {
			t.Close(proto.Client)
		}
	}
	return w
}

type testConn struct {
	*packettest.Conn
	pipelines bool
}

// sendBatch sends some requests and their responses, and reports whether the connection stays open.
func (w *generator) sendBatch(t *testConn) bool {
	count := 1
	last := w.IntN(6) == 0
	if t.pipelines {
		count += w.IntN(3)
	}
	var calls []call
	for i := range count {
		calls = append(calls, w.newCall(i > 0, last && i == count-1 && w.IntN(2) == 0))
		t.Send(proto.Client, calls[i].request)
	}
	for _, c := range calls {
		t.Send(proto.Server, c.response)
	}
	if w.IntN(2) == 0 {
		t.Ack(proto.Client)
	}
	if last {
		t.Close(proto.Server)
	}
	return !last
}

func (w *generator) newCall(pipelined, untilClose bool) call {
	path := fmt.Sprintf("/%03d", len(w.calls))
	c := call{pipelined: pipelined, responseBody: w.body(path, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno")}
	c.response = "HTTP/1.1 200 OK\r\nFor: " + path + "\r\n"
	switch w.IntN(8) {
	case 0:
		c.request = "HEAD " + path + " HTTP/1.1\r\nHost: a\r\n\r\n"
		c.response += fmt.Sprintf("Content-Length: %d\r\n\r\n", w.IntN(200))
		c.responseBody = ""
		w.calls[path] = c
		return c
	case 1, 2, 3:
		c.requestBody = w.body(path, "GET /never HTTP/1.1\r\n\r\n")
		c.request = "POST " + path + " HTTP/1.1\r\nHost: a\r\n" + w.framed(c.requestBody)
	default:
		c.request = "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n"
	}
	if untilClose {
		c.response += "\r\n" + c.responseBody
	} else {
		c.response += w.framed(c.responseBody)
	}
	w.calls[path] = c
	return c
}

// body often has the same size as others, and sometimes holds what looks like a message.
func (w *generator) body(path, decoy string) string {
	if w.IntN(5) == 0 {
		return path + strings.Repeat(decoy, 1+w.IntN(12))
	}
	var b strings.Builder
	for i := range []int{0, 4, 4, 30, w.IntN(300)}[w.IntN(5)] {
		fmt.Fprint(&b, path, ":", i)
	}
	return b.String()
}

// framed returns the rest of a head, and the body.
func (w *generator) framed(body string) string {
	if w.IntN(3) > 0 {
		return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
	}
	text := "Transfer-Encoding: chunked\r\n\r\n"
	for body != "" {
		n := 1 + w.IntN(len(body))
		text += fmt.Sprintf("%x\r\n%s\r\n", n, body[:n])
		body = body[n:]
	}
	return text + "0\r\n\r\n"
}

// shuffle duplicates, splits and reorders packets, none by more than a few places.
func (w *generator) shuffle(packets []packettest.Packet) []packettest.Packet {
	type placed struct {
		packettest.Packet
		at float64
	}
	var list []placed
	rate := w.Float64() * 0.4
	for i, p := range packets {
		put := func(p packettest.Packet) {
			at := float64(i)
			if w.Float64() < rate {
				at += w.Float64() * 8
			}
			list = append(list, placed{p, at})
		}
		put(p)
		for w.Float64() < rate/2 {
			again := p
			if n := len(p.Data); n > 1 && w.IntN(2) == 0 {
				from := w.IntN(n)
				again.Seq = p.Seq + uint32(from)
				again.Data = p.Data[from : from+1+w.IntN(n-from)]
				again.Missing = 0
			}
			put(again)
		}
	}
	slices.SortStableFunc(list, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	packets = nil
	for _, p := range list {
		packets = append(packets, p.Packet)
	}
	return packets
}

// lose drops packets singly and in runs, cuts some short, and may cut off either end of the capture.
func (w *generator) lose(packets []packettest.Packet) (kept []packettest.Packet) {
	if w.IntN(3) == 0 {
		packets = packets[w.IntN(len(packets)/2):]
	}
	if w.IntN(3) == 0 {
		packets = packets[:len(packets)-w.IntN(len(packets)/2)]
	}
	rate := []float64{0.005, 0.03, 0.1, 0.3}[w.IntN(4)]
	for i := 0; i < len(packets); i++ {
		switch p := packets[i]; {
		case w.Float64() >= rate:
			kept = append(kept, p)
		case w.IntN(4) == 0:
			i += w.IntN(6)
		case w.IntN(4) == 0 && len(p.Data) > 0:
			n := w.IntN(len(p.Data))
			p.Missing = len(p.Data) - n
			p.Data = p.Data[:n]
			kept = append(kept, p)
		}
	}
	return kept
}

// check fails on a wrong pair in any state, and on anything wrong in a complete or pipelined operation. It returns the
// number of those.
func (w *generator) check(t *testing.T, seed uint64, ops []*recording.Operation) (whole int) {
	t.Helper()
	seen := map[string]bool{}
	sharing := map[int64]int{}
	for _, op := range ops {
		sharing[op.Connection]++
	}
	for _, op := range ops {
		path := http1.Of(op).Request.Target()
		c, real := w.calls[path]
		if c.pipelined && op.State == recording.Complete && sharing[op.Connection] == 1 {
			// All that was captured of this connection is the middle of one pipeline, which is
			// packet for packet what a capture of one ordinary exchange looks like.
			continue
		}
		if real && http1.Of(op).Response != nil && http1.Of(op).Response.Header.Get("For") != path {
			t.Errorf("seed %d: %s (%s) was given the response for %q", seed, path, op.State,
				http1.Of(op).Response.Header.Get("For"))
		}
		if real && seen[path] {
			t.Errorf("seed %d: %s is there twice", seed, path)
		}
		seen[path] = true
		if op.State != recording.Complete && op.State != recording.Pipelined {
			continue
		}
		whole++
		if !real || string(http1.Of(op).Request.Body.Data) != c.requestBody ||
			string(http1.Of(op).Response.Body.Data) != c.responseBody {
			t.Errorf("seed %d: %s is %s, with a wrong body", seed, path, op.State)
		}
	}
	return whole
}

func TestDuplicatesAndReorderingLoseNothing(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		w := newGenerator(seed)
		ops, report := assemble(Options{}, w.shuffle(w.Packets))
		if whole := w.check(t, seed, ops); whole != len(w.calls) || len(ops) != whole || report != (Report{}) {
			t.Fatalf("seed %d: %d whole of %d operations for %d calls; %+v\n%s", seed, whole, len(ops), len(w.calls),
				report, describe(ops))
		}
	}
}

func TestLossNeverGivesAWrongPairOrBody(t *testing.T) {
	t.Parallel()
	whole := 0
	calls := 0
	for seed := range *seeds {
		w := newGenerator(seed)
		ops, _ := assemble(Options{}, w.shuffle(w.lose(w.Packets)))
		whole += w.check(t, seed, ops)
		calls += len(w.calls)
	}
	// Calling everything lost would pass the checks above, and so would losing nothing.
	t.Logf("%d of %d calls were whole", whole, calls)
	if whole < calls/3 || whole > calls*3/4 {
		t.Errorf("%d of %d calls were whole", whole, calls)
	}
}
