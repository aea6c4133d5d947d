package reassembly

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

const client, server = "10.0.0.1:40000", "10.0.0.2:8080"

type packets = []packettest.Packet

func assemble(opts Options, list packets) (ops []*recording.Operation, _ Report) {
	opts.Protocols = protocols.All
	a := New(opts, func(op *recording.Operation) { ops = append(ops, op) })
	for _, p := range list {
		a.Add(&p.Segment, p.Time, Wire)
	}
	report := a.Close("the capture ended")
	if a.queued != 0 {
		panic(fmt.Sprint(a.queued, " bytes are still counted as queued"))
	}
	return ops, report
}

// describe gives "PATH>PATH STATE" for each operation: the request's, and the one its response was for.
func describe(ops []*recording.Operation) string {
	var lines []string
	for _, op := range ops {
		line := ">"
		if http1.Of(op).Request.Method != "" {
			line = http1.Of(op).Request.Target() + line
		}
		if http1.Of(op).Response != nil {
			line += http1.Of(op).Response.Header.Get("For")
		}
		lines = append(lines, line+" "+string(op.State))
	}
	return strings.Join(lines, ", ")
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func ok(path string, size int) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nFor: %s\r\nContent-Length: %d\r\n\r\n%s", path, size,
		strings.Repeat("x", size))
}

// threeExchanges adds a connection whose packets are: 0-2 the handshake; 3 the request /a and 4-6 its response; 7 and
// 8-10 for /b; 11 and 12-14 for /c; 15-17 the close.
func threeExchanges(c *packettest.Capture, clientISN, serverISN uint32) {
	conn := c.Dial(client, server, clientISN, serverISN)
	conn.MSS = 100
	for _, path := range []string{"/a", "/b", "/c"} {
		conn.Exchange(get(path), ok(path, 200))
	}
	conn.Close(proto.Client)
}

func without(places ...int) func(packets) packets {
	return func(list packets) (kept packets) {
		for i, p := range list {
			if !slices.Contains(places, i) {
				kept = append(kept, p)
			}
		}
		return kept
	}
}

func onlyFrom(end string) func(packets) packets {
	return func(list packets) packets {
		return slices.DeleteFunc(list, func(p packettest.Packet) bool { return p.From.String() != end })
	}
}

func withSnapLength(size int) func(packets) packets {
	return func(list packets) packets {
		for i, p := range list {
			n := min(size, len(p.Data))
			list[i].Data = p.Data[:n]
			list[i].Missing = len(p.Data) - n
		}
		return list
	}
}

func TestStatesAfterLossAndReordering(t *testing.T) {
	const a, b, c = "/a>/a complete", "/b>/b complete", "/c>/c complete"
	for name, test := range map[string]struct {
		change func(packets) packets
		want   []string
		report Report
	}{
		"whole":                {without(), []string{a, b, c}, Report{}},
		"no handshake":         {without(0, 1, 2), []string{a, b, c}, Report{}},
		"no SYN":               {without(0), []string{a, b, c}, Report{}},
		"no SYN-ACK":           {without(1), []string{a, b, c}, Report{}},
		"no client FIN":        {without(15), []string{a, b, c}, Report{}},
		"no server FIN":        {without(16), []string{a, b, c}, Report{}},
		"starts at a response": {func(p packets) packets { return p[4:] }, []string{">/a unmatched", b, c}, Report{}},
		"starts inside a body": {func(p packets) packets { return p[5:] }, []string{b, c}, Report{}},
		"ends inside a body": {func(p packets) packets {
			return p[:13]
		}, []string{a, b, "/c>/c incomplete"}, Report{}},
		"ends after a request": {func(p packets) packets { return p[:12] }, []string{a, b, "/c> incomplete"}, Report{}},
		"only a body":          {func(p packets) packets { return p[5:7] }, []string{"> unsupported"}, Report{}},
		"gap in a body":        {without(9), []string{a, "/b>/b truncated", c}, Report{Lossy: 1}},
		"gap at the very end":  {without(14), []string{a, b, "/c>/c truncated"}, Report{Lossy: 1}},
		"response head lost":   {without(4), []string{"/a> ambiguous-loss", b, c}, Report{Lossy: 1}},
		"response lost":        {without(8, 9, 10), []string{a, "/b> ambiguous-loss", c}, Report{Lossy: 1}},
		"request lost":         {without(7), []string{a, ">/b ambiguous-loss", c}, Report{Lossy: 1}},
		"two requests lost": {without(3, 7), []string{">/a ambiguous-loss", ">/b ambiguous-loss", c},
			Report{Lossy: 1}},
		"exchange lost": {without(7, 8, 9, 10), []string{a, "> ambiguous-loss", c}, Report{Lossy: 1}},
		"response, next request": {without(4, 5, 6, 7), []string{"/a> ambiguous-loss", ">/b ambiguous-loss", c},
			Report{Lossy: 1}},
		"only the client": {onlyFrom(client),
			[]string{"/a> ambiguous-loss", "/b> ambiguous-loss", "/c> ambiguous-loss"}, Report{OneSided: 1}},
		"only the server": {onlyFrom(server), []string{">/a unmatched", ">/b unmatched", ">/c unmatched"},
			Report{OneSided: 1}},
		"snap inside bodies": {withSnapLength(60),
			[]string{"/a>/a truncated", "/b>/b truncated", "/c>/c truncated"}, Report{Cut: 6}},
		"snap inside heads": {withSnapLength(20),
			[]string{"/a> ambiguous-loss", "/b> ambiguous-loss", "/c> ambiguous-loss"}, Report{Cut: 12}},
		"snap before any data": {withSnapLength(0),
			[]string{"> ambiguous-loss", "> ambiguous-loss", "> ambiguous-loss"}, Report{Cut: 12}},
		"everything twice": {func(p packets) packets { return append(p, p...) }, []string{a, b, c}, Report{}},
		"backwards":        {func(p packets) packets { slices.Reverse(p); return p }, []string{a, b, c}, Report{}},
	} {
		for _, step := range []time.Duration{time.Microsecond, 2 * time.Second} {
			for _, isn := range []uint32{1000, 1<<32 - 60, 1<<31 - 60} {
				c := packettest.Capture{Step: step}
				threeExchanges(&c, isn, isn-200)
				ops, report := assemble(Options{}, test.change(c.Packets))
				if got, want := describe(ops), strings.Join(test.want, ", "); got != want || report != test.report {
					t.Errorf("%s, a packet every %v, from %d:\n got %s %+v\nwant %s %+v", name, step, isn, got, report,
						want, test.report)
				}
			}
		}
	}
}

func expect(t *testing.T, list packets, want string) []*recording.Operation {
	t.Helper()
	ops, _ := assemble(Options{}, list)
	if got := describe(ops); got != want {
		t.Fatalf("\n got %s\nwant %s", got, want)
	}
	return ops
}

func TestPortReuse(t *testing.T) {
	const whole = "/a>/a complete, /b>/b complete, /c>/c complete"
	for name, test := range map[string]struct {
		isn  uint32
		lost []int
	}{
		"other numbers":             {3_000_000_000, nil},
		"near numbers":              {70_000, nil},
		"the same numbers":          {1000, nil},
		"close not captured":        {70_000, []int{15, 16, 17}},
		"handshake not captured":    {70_000, []int{18, 19, 20}},
		"neither of them, far away": {3_000_000_000, []int{15, 16, 17, 18, 19, 20}},
	} {
		t.Run(name, func(t *testing.T) {
			var c packettest.Capture
			threeExchanges(&c, 1000, 1000)
			threeExchanges(&c, test.isn, test.isn)
			ops := expect(t, without(test.lost...)(c.Packets), whole+", "+whole)
			if ops[2].Connection == ops[3].Connection {
				t.Error("the two connections have the same id")
			}
		})
	}
}

func TestAnUnansweredRequestDoesNotTakeTheNextConnectionsResponse(t *testing.T) {
	var c packettest.Capture
	c.Dial(client, server, 1000, 2000).Send(proto.Client, get("/old"))
	c.Dial(client, server, 90_000, 80_000).Exchange(get("/new"), ok("/new", 1))
	expect(t, without(4, 5, 6, 7)(c.Packets), "/old> ambiguous-loss, >/new ambiguous-loss")
	expect(t, c.Packets, "/old> incomplete, /new>/new complete")
}

func TestALateRetransmissionFillsItsHole(t *testing.T) {
	var c packettest.Capture
	conn := c.Dial(client, server, 1, 1)
	conn.MSS = 100
	conn.Exchange(get("/a"), ok("/a", 200))
	again := c.Packets[5]
	again.Time = again.Time.Add(30 * time.Second)
	expect(t, append(without(5)(c.Packets), again), "/a>/a complete")
}

func TestABodyThatEndsWithTheConnection(t *testing.T) {
	for _, end := range []packet.Flags{packet.FIN, packet.RST} {
		var c packettest.Capture
		conn := c.Dial(client, server, 1, 1)
		conn.MSS = 40
		conn.Exchange(get("/a"), "HTTP/1.0 200 OK\r\nFor: /a\r\n\r\n"+strings.Repeat("x", 40))
		conn.Segment(proto.Server, end|packet.ACK, "")
		if end == packet.RST {
			expect(t, c.Packets, "/a>/a incomplete")
			continue
		}
		expect(t, c.Packets, "/a>/a complete")
		expect(t, without(5)(c.Packets), "/a>/a truncated")
		expect(t, without(6)(c.Packets), "/a>/a incomplete")
	}
}

func TestOtherProtocolsAreCounted(t *testing.T) {
	var c packettest.Capture
	c.Dial("10.0.0.1:1001", server, 1, 1).Exchange("\x16\x03\x01\x02\x00hello", "\x16\x03\x03\x00\x05hello")
	c.Dial("10.0.0.1:1002", server, 1, 1).Exchange("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x00\x00\x04\x00")
	c.Dial("10.0.0.1:1003", server, 1, 1).Send(proto.Server, "SSH-2.0-OpenSSH\r\n")
	c.Dial("10.0.0.1:1004", server, 1, 1).Close(proto.Client) // carries nothing
	joined := len(c.Packets)
	c.Dial("10.0.0.1:1005", server, 1, 1).Exchange("\x17\x03\x03\x00\x05hello", "\x17\x03\x03\x00\x05hello")
	ops, report := assemble(Options{}, without(joined, joined+1)(c.Packets))
	if got := describe(ops); got != strings.Repeat(", > unsupported", 4)[2:] || report != (Report{TLS: 2, HTTP2: 1}) {
		t.Errorf("%s %+v", got, report)
	}
}

func TestOperationsKeepTheirOrderWhileOneConnectionWaits(t *testing.T) {
	var c packettest.Capture
	old := c.Dial(client, server, 1, 1)
	fresh := c.Dial("10.0.0.1:40001", server, 1, 1)
	for i, conn := range []*packettest.Conn{old, fresh, fresh, old, fresh} {
		path := fmt.Sprint("/", i)
		conn.Exchange(get(path), ok(path, 1))
		c.Wait(700 * time.Millisecond)
	}
	expect(t, c.Packets[3:], "/0>/0 complete, /1>/1 complete, /2>/2 complete, /3>/3 complete, /4>/4 complete")
}

func TestDirectionsComeFromWherePacketsWereSeen(t *testing.T) {
	for want, local := range map[string][]string{"in": {server}, "out": {client}, "in ": {client, server}} {
		var c packettest.Capture
		threeExchanges(&c, 1, 1)
		var got []string
		a := New(Options{Protocols: protocols.All, Inbound: func(_ netip.AddrPort, local bool) bool {
			return local
		}}, func(op *recording.Operation) {
			got = append(got, fmt.Sprint(op.Direction, " ", op.Destination, " ", op.State))
		})
		for _, p := range c.Packets {
			if slices.Contains(local, p.From.String()) {
				a.Add(&p.Segment, p.Time, Sender)
			}
			if slices.Contains(local, p.To.String()) {
				a.Add(&p.Segment, p.Time, Receiver)
			}
		}
		a.Close("")
		if one := strings.TrimSpace(want) + " http://" + server +
			" complete"; !slices.Equal(got, []string{one, one, one}) {
			t.Errorf("seen at %v: %q", local, got)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	states := map[recording.State]int{}
	a := New(Options{Protocols: protocols.All}, func(op *recording.Operation) { states[op.State]++ })
	c := packettest.Capture{Step: time.Nanosecond}
	feed := func(list packets) {
		for _, p := range list {
			a.Add(&p.Segment, p.Time, Wire)
			if a.queued > maxQueued || len(a.flows) > 2*maxFlows || a.order.weight > maxOrdered {
				t.Fatalf("%d bytes queued, %d flows, %d bytes of operations", a.queued, len(a.flows), a.order.weight)
			}
		}
		c.Packets = nil
	}
	// A hole that nobody acknowledges, with more behind it than may be kept.
	conn := c.Dial(client, server, 1, 1)
	conn.MSS = 60_000
	conn.Exchange(get("/big"), ok("/big", maxQueued+1<<20))
	feed(without(5)(c.Packets))
	// Connections that never end.
	const many = maxFlows + 100
	for i := range many {
		c.Dial(fmt.Sprint("10.0.1.1:", 10_000+i), server, 1, 1).Send(proto.Client, get("/"))
		feed(c.Packets)
	}
	if a.open.len > maxFlows {
		t.Errorf("%d connections are open", a.open.len)
	}
	a.Close("the end")
	if states[recording.Truncated] != 1 || states[recording.Incomplete] != many {
		t.Error(states)
	}
}
