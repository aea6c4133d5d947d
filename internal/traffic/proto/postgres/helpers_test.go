package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/value"
)

const testOrigin = "postgres://db.example:5432"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var authority = sync.OnceValue(func() *proxy.Authority { return must(proxy.NewAuthority()) })

// listen serves connections on loopback. stop waits until those that are open have ended.
func listen(t testing.TB, serve func(net.Conn)) (address string, stop func()) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	var open sync.WaitGroup
	open.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			open.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() { _ = l.Close() })
	return l.Addr().String(), func() {
		_ = l.Close()
		open.Wait()
	}
}

// A tape is what a relay has recorded.
type tape struct {
	mu       sync.Mutex
	ops      []*recording.Operation // as they were read back after storing
	streams  [][]proto.Segment      // of each connection
	failures []error                // of Open
}

// record runs a client against the server through a relay. The client is given the URL of the database.
func record(t testing.TB, database string, client func(location string)) *tape {
	u := must(url.Parse(database))
	server := u.Host
	recorded := new(tape)
	var stop func()
	u.Host, stop = listen(t, func(conn net.Conn) { recorded.relay(t, conn, server) })
	client(u.String())
	stop()
	return recorded
}

func (r *tape) relay(t testing.TB, client net.Conn, address string) {
	server := must(net.Dial("tcp", address))
	defer server.Close()
	var stream []proto.Segment
	var offsets [2]int64
	d := Protocol{}.NewDecoder(proto.Connection{Direction: recording.Out, Destination: testOrigin},
		func(op *recording.Operation) { r.ops = append(r.ops, stored(t, op)) })
	saw := func(from proto.Side, data []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		s := proto.Segment{From: from, Data: slices.Clone(data), Time: time.Now(), Acked: offsets[1-from]}
		offsets[from] += int64(len(data))
		stream = append(stream, s)
		d.Feed(s)
	}
	client, server, err := Protocol{}.Open(t.Context(), client, server,
		proto.OpenOptions{Intercept: intercept, Saw: saw})
	if err == nil {
		var copies sync.WaitGroup
		pump := func(from proto.Side, src, dst net.Conn) {
			_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
				saw(from, data)
				return dst.Write(data)
			}), struct{ io.Reader }{src})
			_ = dst.Close()
		}
		copies.Go(func() { pump(proto.Client, client, server) })
		pump(proto.Server, server, client)
		copies.Wait()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	d.Close("the connection was closed", time.Now())
	r.streams = append(r.streams, stream)
	if err != nil {
		r.failures = append(r.failures, err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func intercept(ctx context.Context, client, server net.Conn) (_, _ net.Conn, _ error) {
	config := authority().ServerConfig("127.0.0.1").Clone()
	config.NextProtos = []string{"postgresql"}
	ours := tls.Server(client, config)
	if err := ours.HandshakeContext(ctx); err != nil {
		return nil, nil, err
	}
	theirs := tls.Client(server, &tls.Config{InsecureSkipVerify: true})
	return ours, theirs, theirs.HandshakeContext(ctx)
}

// line returns an operation's entry.
func line(t testing.TB, op *recording.Operation) string {
	encoder := recording.Encoder{AttachFrom: 1 << 40}
	text, err := encoder.Append(nil, op)
	if err != nil {
		t.Errorf("%+v cannot be stored: %v", op, err)
	}
	return string(text)
}

// stored returns an operation as it is read back, and checks that nothing was lost.
func stored(t testing.TB, op *recording.Operation) *recording.Operation {
	if err := op.Exchange.(*Exchange).Load(); err != nil {
		t.Error(err)
	}
	text := line(t, op)
	entry := must(value.ParseString(text))
	if entry.String() != text {
		t.Errorf("the entry is not canonical:\n%s", text)
	}
	parsed, err := Protocol{}.Parse(entry.Field("op").Text(), entry.Field("args"), entry.Field("result"))
	if err != nil {
		t.Errorf("%v:\n%s", err, text)
		return op
	}
	back := *op
	back.Exchange = parsed.Exchange
	if again := line(t, &back); again != text || identityOf(exchangeOf(&back)) != identityOf(exchangeOf(op)) {
		t.Errorf("stored\n%s\nand read\n%s", text, again)
	}
	return &back
}

func exchangeOf(op *recording.Operation) *Exchange { return op.Exchange.(*Exchange) }

func identityOf(x *Exchange) string { return x.RequestValue(recording.Limits{}).String() }

func (r *tape) text(t testing.TB) string {
	var all strings.Builder
	for _, op := range r.ops {
		all.WriteString(line(t, op) + "\n")
	}
	return all.String()
}

// find returns the first statement whose text has a part.
func (r *tape) find(t testing.TB, part string) *Exchange {
	t.Helper()
	for _, op := range r.ops {
		if x := exchangeOf(op); x.request.op == opStatement && strings.Contains(x.Text(), part) {
			return x
		}
	}
	t.Fatalf("no statement has %q in\n%s", part, r.text(t))
	return nil
}

// A book answers with the first unused operation that has exactly the same identity.
type book struct {
	mu       sync.Mutex
	ops      []*recording.Operation
	unused   map[string][]*recording.Operation
	problems []string
	pushes   chan proto.Statement
}

func newBook(ops []*recording.Operation) *book {
	b := &book{ops: ops, unused: map[string][]*recording.Operation{}, pushes: make(chan proto.Statement, len(ops))}
	for _, op := range ops {
		switch x := exchangeOf(op); {
		case x.Purpose() == proto.Push:
			b.pushes <- x
		case x.HasRequest() && x.Purpose() != proto.Housekeeping:
			b.unused[identityOf(x)] = append(b.unused[identityOf(x)], op)
		}
	}
	return b
}

func (b *book) Answer(_ context.Context, call proto.Statement) proto.Reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := identityOf(call.(*Exchange))
	if len(b.unused[id]) == 0 {
		b.problems = append(b.problems, "not recorded: "+id)
		return proto.Reply{Refusal: "not recorded"}
	}
	op := b.unused[id][0]
	if call.Purpose() != proto.Lookup && call.Purpose() != proto.Setting {
		b.unused[id] = b.unused[id][1:]
	}
	return proto.Reply{Recorded: exchangeOf(op), Took: op.Duration}
}

func (b *book) Describe(call proto.Statement) proto.Reply {
	best := proto.Reply{Refusal: "not recorded"}
	bestRank := 0
	for _, op := range b.ops {
		x := exchangeOf(op)
		rank := 1
		if x.Purpose() == proto.Lookup {
			rank = 3
		} else if !x.Failed() {
			rank = 2
		}
		if x.HasRequest() && rank > bestRank && x.Route() == call.Route() {
			best = proto.Reply{Recorded: x}
			bestRank = rank
		}
	}
	return best
}

func (b *book) Push(ctx context.Context) (proto.Statement, bool) {
	select {
	case push := <-b.pushes:
		return push, true
	case <-ctx.Done():
		return nil, false
	}
}

func (*book) Close() {}

// complaints is the [proto.Answerer] of a book.
type complaints struct {
	proto.Answerer
	book *book
}

func (c complaints) UnexpectedConnection(_, reason string) {
	c.book.mu.Lock()
	defer c.book.mu.Unlock()
	c.book.problems = append(c.book.problems, reason)
}

func (b *book) respond(conn net.Conn) {
	Protocol{}.Respond(conn, proto.RespondOptions{
		Answerer:   complaints{book: b},
		NewSession: func() proto.Session { return b },
		Origin:     testOrigin,
		TLS:        func(string) *tls.Config { return authority().ServerConfig("127.0.0.1") },
	})
}

// replay runs a client against the responder, and returns the calls that were missed or no longer made.
func (r *tape) replay(t testing.TB, database string, client func(location string)) (problems []string) {
	b := newBook(r.ops)
	u := must(url.Parse(database))
	var stop func()
	u.Host, stop = listen(t, b.respond)
	client(u.String())
	stop()
	for id, left := range b.unused {
		if len(left) > 0 && !slices.Contains([]proto.Purpose{proto.Lookup, proto.Setting}, exchangeOf(left[0]).
			Purpose()) {
			b.problems = append(b.problems, fmt.Sprintf("not made %d times: %s", len(left), id))
		}
	}
	slices.Sort(b.problems)
	return b.problems
}

// A client uses a database, and returns all that it saw.
type client func(location string) (transcript string)

// sameInReplay records one client against a new database, and checks that the others see the same with no server.
func sameInReplay(t *testing.T, schema string, recorded client, replayed ...client) (_ *tape, transcript string) {
	t.Helper()
	database := newDatabase(t, schema)
	r := record(t, database, func(location string) { transcript = recorded(location) })
	t.Log(transcript)
	for _, op := range r.ops {
		if op.State != recording.Complete {
			t.Errorf("an operation is not complete:\n%s", line(t, op))
		}
	}
	if strings.Contains(r.text(t), testserver.PostgresPassword) || len(r.failures) > 0 {
		t.Errorf("the password was stored, or a connection failed: %v", r.failures)
	}
	checkChunking(t, r)
	for i, run := range replayed {
		var got string
		problems := r.replay(t, database, func(location string) { got = run(location) })
		if diff := cmp.Diff(strings.Split(transcript, "\n"), strings.Split(got, "\n")); diff != "" ||
			len(problems) > 0 {
			t.Errorf("replay %d (-recorded +replayed):\n%.4000s\n%.4000s", i, diff, strings.Join(problems, "\n"))
		}
	}
	return r, transcript
}

// decode returns the entries of a stream's operations, with no times.
func decode(t testing.TB, conn proto.Connection, stream []proto.Segment, chunk int) (lines []string) {
	conn.Direction = recording.Out
	conn.Destination = testOrigin
	d := Protocol{}.NewDecoder(conn, func(op *recording.Operation) {
		op.Start = time.Time{}
		op.Duration = 0
		lines = append(lines, line(t, stored(t, op)))
	})
	for _, s := range stream {
		for data := range slices.Chunk(s.Data, chunk) {
			d.Feed(proto.Segment{From: s.From, Data: slices.Clone(data), Acked: s.Acked})
			d.Status()
		}
	}
	d.Close("the end", time.Time{})
	return lines
}

func checkChunking(t testing.TB, r *tape) {
	for _, stream := range r.streams {
		whole := decode(t, proto.Connection{}, stream, 1<<30)
		if diff := cmp.Diff(whole, decode(t, proto.Connection{}, stream, 3)); diff != "" {
			t.Errorf("small pieces are decoded differently:\n%.4000s", diff)
		}
	}
}

var shared struct {
	sync.Once
	server *testserver.ScratchPostgres
	err    error
}

func TestMain(m *testing.M) {
	code := m.Run()
	if shared.server != nil {
		_ = shared.server.Close()
	}
	os.Exit(code)
}

// newDatabase returns the URL of a new database on a server that has TLS and SCRAM. The URL asks for TLS.
func newDatabase(t testing.TB, schema string) string {
	shared.Do(func() {
		shared.server, shared.err = testserver.LaunchScratchPostgres(testserver.PostgresOptions{TLS: true})
	})
	if errors.Is(shared.err, testserver.ErrNotInstalled) {
		testenv.Lacks(t, shared.err.Error())
	} else if shared.err != nil {
		t.Fatal(shared.err)
	}
	location := shared.server.NewDatabase(t)
	if err := testserver.Exec(t.Context(), location, schema); err != nil {
		t.Fatal(err)
	}
	return strings.Replace(location, "sslmode=disable", "sslmode=require", 1)
}
