package recorder

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// run is a call of Record that is in progress.
type run struct {
	recordings catalog.Catalog
	addr       string
	cancel     context.CancelFunc
	done       chan struct{}
	result     *Result
	err        error
}

func record(t *testing.T, opts Options) *run {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	r := &run{recordings: catalog.Catalog{Dir: t.TempDir()}, cancel: cancel, done: make(chan struct{})}
	ready := make(chan string, 1)
	opts.Catalog = r.recordings
	opts.Listen = "127.0.0.1:0"
	opts.Ready = func(r Ready) { ready <- r.Listen.String() }
	opts.Warn = func(m string) { t.Log(m) }
	go func() {
		defer close(r.done)
		r.result, r.err = Record(ctx, opts)
	}()
	t.Cleanup(func() { <-r.done })
	select {
	case r.addr = <-ready:
	case <-r.done:
		t.Fatal(r.err)
	}
	return r
}

func (r *run) finish() (ops []*recording.Operation) {
	r.cancel()
	<-r.done
	rec := must(r.recordings.Open(catalog.Latest))
	defer rec.Close()
	for op, err := range rec.Operations() {
		ops = append(ops, must(op, err))
	}
	return ops
}

// endpoint is one end of a connection on which a test writes raw bytes.
type endpoint struct {
	t *testing.T
	*net.TCPConn
}

// connect returns a client of the relay and the service's end of its connection.
func connect(t *testing.T) (r *run, client, service endpoint) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	r = record(t, Options{Upstream: "http://" + l.Addr().String()})
	wrap := func(c net.Conn) endpoint {
		t.Cleanup(func() { _ = c.Close() })
		must(0, c.SetDeadline(time.Now().Add(time.Minute)))
		return endpoint{t, c.(*net.TCPConn)}
	}
	return r, wrap(must(net.Dial("tcp", r.addr))), wrap(must(l.Accept()))
}

// send sends text and waits until exactly that has arrived.
func (w endpoint) send(peer endpoint, text string) {
	w.t.Helper()
	go func() { _, _ = io.WriteString(w, text) }()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(peer, got); err != nil || string(got) != text {
		w.t.Fatalf("sent %.200q, and %.200q arrived: %v", text, got, err)
	}
}

func TestBytesPassUnchangedAndUnbuffered(t *testing.T) {
	r, client, service := connect(t)
	client.send(service, "POST /a%2fb?x=%zz HTTP/1.1\r\nx-b:1\r\nHOST: shop\r\nX-B:  2\r\n"+
		"Expect: 100-continue\r\nContent-Le")
	client.send(service, "ngth: 2\r\n\r\n")
	service.send(client, "HTTP/1.1 100 Continue\r\n\r\n")
	client.send(service, "hi")
	service.send(client, "HTTP/1.1 200 Fine\r\ncontent-type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
	service.send(client, "9\r\ndata: 1\n\n\r\n")
	service.send(client, "9\r\ndata: 2\n\n\r\n0\r\n\r\n")
	client.send(service, "GET /ws HTTP/1.1\r\nHost: shop\r\nUpgrade: websocket\r\n\r\n")
	service.send(client, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n\x81\x02hi")
	client.send(service, "\x81\x82abcd\x09\x0b")

	ops := r.finish()
	if len(ops) != 2 || r.err != nil || ops[1].State != recording.Unsupported || ops[0].Connection != ops[1].Connection {
		t.Fatalf("%+v, %v", ops, r.err)
	}
	req := http1.Of(ops[0]).Request
	resp := http1.Of(ops[0]).Response
	got := fmt.Sprintf("%s %s %v %s %q", ops[0].State, req.URL, req.Header[:3], resp.Reason, resp.Body.Pieces())
	want := `complete http://shop/a%2fb?x=%zz [{x-b 1} {HOST shop} {X-B 2}] Fine ["data: 1\n\n" "data: 2\n\n"]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestHalfCloseAndLargeBody(t *testing.T) {
	r, client, service := connect(t)
	body := make([]byte, 3<<20)
	must(rand.NewChaCha8([32]byte{}).Read(body))
	client.send(service, "GET / HTTP/1.0\r\n\r\n")
	must(0, client.CloseWrite())
	if rest := must(io.ReadAll(service)); len(rest) > 0 {
		t.Errorf("%q was added", rest)
	}
	service.send(client, "HTTP/1.0 200 OK\r\n\r\n"+string(body))
	must(0, service.Close())
	must(io.ReadAll(client))
	ops := r.finish()
	if len(ops) != 1 || ops[0].State != recording.Complete || !bytes.Equal(http1.Of(ops[0]).Response.Body.Data, body) {
		t.Errorf("%d operations, %v", len(ops), r.err)
	}
}

func TestResetIsPassedOnAndIsNotComplete(t *testing.T) {
	r, client, service := connect(t)
	client.send(service, "GET / HTTP/1.0\r\n\r\n")
	service.send(client, "HTTP/1.0 200 OK\r\n\r\nthe first ha")
	must(0, errors.Join(service.SetLinger(0), service.Close()))
	if _, err := io.ReadAll(client); err == nil {
		t.Error("the client saw an orderly end")
	}
	if ops := r.finish(); len(ops) != 1 || ops[0].State != recording.Incomplete {
		t.Errorf("%+v", ops)
	}
}

func TestStoppingLetsARequestFinishAndPassesNoNewOne(t *testing.T) {
	r, client, service := connect(t)
	client.send(service, "GET /slow HTTP/1.1\r\n\r\n")
	r.cancel()
	for {
		probe, err := net.Dial("tcp", r.addr)
		if err != nil {
			break
		}
		must(0, probe.Close())
	}
	service.send(client, "HTTP/1.1 204 No Content\r\n\r\n")
	_, _ = io.WriteString(client, "POST /late HTTP/1.1\r\n\r\n")
	late, _ := io.ReadAll(service)
	// Either the service got the request and it is recorded, or neither.
	if ops := r.finish(); ops[0].State != recording.Complete || (len(ops) == 2) != (len(late) > 0) {
		t.Errorf("%+v; the service got %q", ops, late)
	}
}

func TestManyClientsAreAllRecordedInCausalOrder(t *testing.T) {
	var served atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		fmt.Fprint(w, r.URL.Path)
	}))
	defer service.Close()
	r := record(t, Options{Upstream: service.URL})
	const clients, each = 8, 100
	var wg sync.WaitGroup
	for c := range clients {
		wg.Go(func() {
			// Each request follows the last one's response, on another connection.
			conns := []net.Conn{must(net.Dial("tcp", r.addr)), must(net.Dial("tcp", r.addr))}
			for i := range each {
				fmt.Fprintf(conns[i%2], "GET /%d/%d HTTP/1.1\r\nHost: h\r\n\r\n", c, i)
				must(httpmsg.ReadResponse(bufio.NewReader(conns[i%2]), "GET", httpmsg.Limits{}, nil))
			}
			must(0, errors.Join(conns[0].Close(), conns[1].Close()))
		})
	}
	wg.Wait()
	ops := r.finish()
	next := map[int]int{}
	for _, op := range ops {
		var c, i int
		must(fmt.Sscanf(http1.Of(op).Request.Path(), "/%d/%d", &c, &i))
		if op.State != recording.Complete || string(http1.Of(op).Response.Body.Data) != http1.Of(op).Request.Path() ||
			i != next[c] {
			t.Fatalf("%+v is not number %d of its client", op, next[c])
		}
		next[c]++
	}
	if len(ops) != clients*each || served.Load() != clients*each {
		t.Errorf("%d recorded and %d served", len(ops), served.Load())
	}
}

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func TestServiceThatIsDown(t *testing.T) {
	r := record(t, Options{Upstream: "http://" + freeAddress()})
	if resp, err := http.Post("http://"+r.addr+"/a", "text/plain", strings.NewReader("hi")); err == nil {
		t.Error(resp.Status, resp.Body.Close())
	}
	ops := r.finish()
	if outcome.CodeOf(r.err) != outcome.ExitUnreachable || len(ops) != 1 || ops[0].State != recording.Incomplete ||
		!strings.Contains(ops[0].Reason, "refused") {
		t.Errorf("%v, %+v", r.err, ops)
	}
}

func TestDependencyRelay(t *testing.T) {
	dependency := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host)
	}))
	defer dependency.Close()
	at := freeAddress()
	r := record(t, Options{Upstream: "http://" + freeAddress(), Dependencies: []string{at + "=" + dependency.URL}})
	resp, err := http.Get("http://" + at + "/rates")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if host := must(io.ReadAll(resp.Body)); "http://"+string(host) != dependency.URL {
		t.Errorf("the dependency was called as %s", host)
	}
	ops := r.finish()
	if len(ops) != 1 || ops[0].Direction != recording.Out || http1.Of(ops[0]).Request.URL != dependency.URL+"/rates" ||
		r.result.Outbound != 1 {
		t.Errorf("%+v", ops)
	}
	got := must(r.recordings.List())[0].Dependencies
	if len(got) != 1 || got[0] != (recording.Dependency{Listen: at, URL: dependency.URL}) {
		t.Errorf("the header has %v", got)
	}
}

func TestRelayToItselfIsRefused(t *testing.T) {
	at := freeAddress()
	_, err := Record(t.Context(), Options{Listen: at, Upstream: "http://" + at})
	if err == nil || !strings.Contains(err.Error(), "where the recorder itself listens") {
		t.Error(err)
	}
}

func TestRedirectPastTheRelayIsDetected(t *testing.T) {
	for location, want := range map[string]bool{
		"http://127.0.0.1:81/docs/": true, "http://localhost:81": true, "/docs/": false,
		"http://127.0.0.1:8100/docs/": false,
	} {
		resp := &httpmsg.Response{
			Status:  301,
			Message: httpmsg.Message{Header: httpmsg.Header{{Name: "Location", Value: location}}},
		}
		op := &recording.Operation{
			Direction:   recording.In,
			Destination: "http://127.0.0.1:81",
			Exchange:    &http1.Exchange{Response: resp},
		}
		if redirectsPastRelay(op) != want {
			t.Errorf("%s: want %v", location, want)
		}
	}
}
