package redis

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

const testOrigin = "redis://127.0.0.1:6379"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// wire returns commands as a client sends them. Each is given as it would be typed.
func wire(lines ...string) string {
	var out []byte
	for _, line := range lines {
		n := node{kind: array}
		for _, word := range must(splitInline(line + "\n")) {
			n.items = append(n.items, bulkOf(word))
		}
		out = n.appendWire(out)
	}
	return string(out)
}

// A tap is a decoder with what it has emitted. Its segments acknowledge all that the other side has sent.
type tap struct {
	proto.Decoder
	ops  []*recording.Operation
	sent [2]int64
	now  time.Time
}

func newTap(conn proto.Connection) *tap {
	conn.Destination = testOrigin
	conn.Direction = recording.Out
	p := &tap{now: time.Unix(1_800_000_000, 0)}
	p.Decoder = Protocol{}.NewDecoder(conn, func(op *recording.Operation) { p.ops = append(p.ops, op) })
	return p
}

func (p *tap) send(from proto.Side, data string) {
	p.now = p.now.Add(time.Millisecond)
	p.Feed(proto.Segment{From: from, Data: []byte(data), Time: p.now, Acked: p.sent[1-from]})
	p.sent[from] += int64(len(data))
}

func (p *tap) lose(from proto.Side, size int) {
	p.Gap(from, int64(size), "a test", p.now)
	p.sent[from] += int64(size)
}

// decode returns the operations of a connection on which the client sent all before the server answered.
func decode(client, server string) []*recording.Operation {
	p := newTap(proto.Connection{})
	p.send(proto.Client, client)
	p.send(proto.Server, server)
	p.Close("closed", p.now)
	return p.ops
}

func exchangeOf(op *recording.Operation) *Exchange { return op.Exchange.(*Exchange) }

// call returns the one exchange that some commands make.
func call(server string, lines ...string) *Exchange {
	return exchangeOf(decode(wire(lines...), server)[0])
}

func storedForm(x *Exchange) string {
	text := string(x.AppendArgs(nil))
	if x.HasResponse() {
		text += " " + string(x.AppendResult(nil))
	}
	return text
}

// reread returns an exchange as a reader of its entry gets it.
func reread(t testing.TB, x *Exchange) *Exchange {
	t.Helper()
	parse := func(text []byte) value.Value {
		if again, err := value.Canonical(text); err != nil || string(again) != string(text) {
			t.Fatalf("%s is not canonical JSON: %v", text, err)
		}
		return must(value.Parse(text))
	}
	var result value.Value
	if x.HasResponse() {
		result = parse(x.AppendResult(nil))
	}
	_, opName := x.Kind()
	op, err := Protocol{}.Parse(opName, parse(x.AppendArgs(nil)), result)
	if err != nil {
		t.Fatalf("%s: %v", storedForm(x), err)
	}
	if got := storedForm(exchangeOf(op)); got != storedForm(x) {
		t.Fatalf("%s was read back as %s", storedForm(x), got)
	}
	return exchangeOf(op)
}

// describe gives each operation on a line, as its text, its state unless that is complete, and its reply.
func describe(ops []*recording.Operation) string {
	var lines []string
	for _, op := range ops {
		x := exchangeOf(op)
		line := x.Text()
		if x.database != 0 {
			line += fmt.Sprintf(" db%d", x.database)
		}
		if op.State != recording.Complete {
			line += " (" + string(op.State) + ")"
		}
		if x.HasResponse() {
			line += " " + string(x.reply.appendJSON(nil, x.resp))
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n")
}

func identityOf(x proto.Replayable) string {
	id := x.Identity(proto.IdentityOptions{Normalize: func(text []byte) []byte { return text }})
	return x.Target().Method + " " + id.Value.String()
}

// A book answers each statement with the first unused one that is exactly equal.
type book struct {
	mu       sync.Mutex
	unused   []*Exchange
	problems []string
}

func newBook(t testing.TB, ops []*recording.Operation) *book {
	b := new(book)
	for _, op := range ops {
		if x := reread(t, exchangeOf(op)); x.HasRequest() && x.Purpose() != proto.Housekeeping {
			b.unused = append(b.unused, x)
		}
	}
	return b
}

func (b *book) find(useUp bool, matches func(*Exchange) bool) *Exchange {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.unused, matches)
	if i < 0 {
		return nil
	}
	x := b.unused[i]
	if useUp {
		b.unused = slices.Delete(b.unused, i, i+1)
	}
	return x
}

func (b *book) Answer(proto.Replayable) proto.Reply { panic("a statement belongs to its session") }

func (b *book) UnexpectedConnection(_, reason string) { b.report(reason) }

func (b *book) report(problem string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.problems = append(b.problems, problem)
}

func (b *book) options() proto.RespondOptions {
	return proto.RespondOptions{Answerer: b, Origin: testOrigin, NewSession: func() proto.Session { return session{b} }}
}

// check fails if a statement had no answer, or recorded work was not asked for.
func (b *book) check(t *testing.T) {
	t.Helper()
	if x := b.find(false, func(x *Exchange) bool { return x.Purpose() == proto.Work }); x != nil {
		b.report("not made: " + identityOf(x))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.problems) > 0 {
		t.Errorf("problems:\n%s", strings.Join(b.problems, "\n"))
	}
}

type session struct{ *book }

func (s session) Answer(ctx context.Context, live proto.Statement) proto.Reply {
	id := identityOf(live)
	if x := s.find(live.Purpose() != proto.Lookup, func(x *Exchange) bool { return identityOf(x) == id }); x != nil {
		return proto.Reply{Recorded: x}
	}
	if live.Purpose() == proto.Wait {
		<-ctx.Done()
		return proto.Reply{Usual: true}
	}
	s.report("not recorded: " + id)
	return proto.Reply{Refusal: "not recorded"}
}

func (s session) Describe(live proto.Statement) proto.Reply {
	if x := s.find(false, func(x *Exchange) bool { return x.Route() == live.Route() }); x != nil {
		return proto.Reply{Recorded: x}
	}
	return proto.Reply{Refusal: "not recorded"}
}

func (s session) Push(ctx context.Context) (proto.Statement, bool) {
	if x := s.find(true, func(x *Exchange) bool { return x.Purpose() == proto.Push }); x != nil {
		return x, true
	}
	<-ctx.Done()
	return nil, false
}

func (session) Close() {}

// served returns all that the responder sends to a client that sends its bytes at once and then closes its side.
func served(opts proto.RespondOptions, client string) string {
	var out strings.Builder
	serve(struct {
		io.Reader
		io.Writer
	}{strings.NewReader(client), &out}, opts)
	return out.String()
}

// listen handles each connection to the address that it returns. stop waits until all have been handled.
func listen(t *testing.T, handle func(net.Conn)) (addr string, stop func()) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			handlers.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	stop = func() {
		_ = l.Close()
		handlers.Wait()
	}
	t.Cleanup(stop)
	return l.Addr().String(), stop
}

func respondWith(t *testing.T, b *book, config *tls.Config) (addr string, stop func()) {
	opts := b.options()
	opts.TLS = func(string) *tls.Config { return config }
	return listen(t, func(conn net.Conn) { Protocol{}.Respond(conn, opts) })
}

// relayTo records the connections that are made to addr. finish returns their operations once they have ended.
func relayTo(t *testing.T, server string) (addr string, finish func() []*recording.Operation) {
	var mu sync.Mutex
	var ops []*recording.Operation
	addr, stop := listen(t, func(client net.Conn) {
		upstream := must(net.Dial("tcp", server))
		d := Protocol{}.NewDecoder(proto.Connection{Destination: testOrigin}, func(op *recording.Operation) {
			ops = append(ops, op)
		})
		relay := func(from proto.Side, src, dst net.Conn) {
			defer dst.Close()
			buf := make([]byte, 4096)
			for n, err := src.Read(buf); err == nil; n, err = src.Read(buf) {
				mu.Lock()
				d.Feed(proto.Segment{From: from, Data: buf[:n], Time: time.Now(), Acked: proto.NoAck})
				mu.Unlock()
				_, _ = dst.Write(buf[:n])
			}
		}
		var both sync.WaitGroup
		both.Go(func() { relay(proto.Client, client, upstream) })
		relay(proto.Server, upstream, client)
		both.Wait()
		mu.Lock()
		defer mu.Unlock()
		d.Close("closed", time.Now())
	})
	return addr, func() []*recording.Operation {
		stop()
		return ops
	}
}

// converse sends commands and a QUIT to a server, and returns all that it sends.
func converse(addr, client string) string {
	conn := must(net.Dial("tcp", addr))
	defer conn.Close()
	must(io.WriteString(conn, client+wire("QUIT")))
	return string(must(io.ReadAll(conn)))
}
