package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// recordedAt is where the operations of these tests claim to have gone. Nothing is ever sent there.
const recordedAt = "http://shop.test"

// response reads a status, header lines, and perhaps a blank line and a body.
func response(text string) *httpmsg.Response {
	head, body, _ := strings.Cut(text, "\n\n")
	line, fields, _ := strings.Cut(head, "\n")
	status, _ := strconv.Atoi(line)
	return &httpmsg.Response{Status: status, Message: message(fields, body)}
}

func in(req, resp string) *recording.Operation {
	r := request(req)
	return &recording.Operation{Direction: recording.In, Destination: r.Origin(), State: recording.Complete,
		Exchange: &http1.Exchange{Request: r, Response: response(resp)}}
}

// out is a call made during the inbound operation that follows it in the list.
func out(req, resp string) *recording.Operation {
	op := in(req, resp)
	op.Direction = recording.Out
	return op
}

// pause keeps the calls before it apart from the operation after it.
var pause *recording.Operation

func with(op *recording.Operation, change func(*recording.Operation)) *recording.Operation {
	change(op)
	return op
}

// record stores operations, one after another in time, as the recording "r" of a new catalog.
func record(t *testing.T, header recording.Header, ops ...*recording.Operation) catalog.Catalog {
	t.Helper()
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w, err := recordings.Create(catalog.Options{Name: "r", Header: header})
	if err != nil {
		t.Fatal(err)
	}
	now := w.Header.Created
	began := now
	for i, op := range ops {
		now = now.Add(time.Millisecond)
		if op == pause {
			began = now
			continue
		}
		op := *op
		op.Exchange = new(*http1.Of(&op)) // the writer redacts it in place
		if op.Connection == 0 {
			op.Connection = int64(1000 + i)
		}
		if op.Direction == recording.Out {
			op.Start = now
		} else if op.Start.IsZero() {
			op.Start, op.Duration = began, now.Sub(began)
			now = now.Add(time.Millisecond)
			began = now
		}
		w.Add(&op)
	}
	if _, err := w.Finish(catalog.Ending{}); err != nil {
		t.Fatal(err)
	}
	return recordings
}

// A target is a loopback server that counts connections and keeps requests as they came.
type target struct {
	addr  string
	peers chan string
	conns int

	mu       sync.Mutex
	requests []httpmsg.Request
}

// serve answers with the text of a response, as the function response reads it, or hangs up on "".
func serve(t *testing.T, answer func(req *httpmsg.Request) string) *target {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	s := &target{addr: l.Addr().String(), peers: make(chan string, 10_000)}
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			s.peers <- c.RemoteAddr().String()
			go s.converse(c, answer)
		}
	}()
	return s
}

func (s *target) converse(c net.Conn, answer func(*httpmsg.Request) string) {
	defer c.Close()
	for r := bufio.NewReader(c); ; {
		req, err := httpmsg.ReadRequest(r, c, "http", httpmsg.Limits{})
		if err != nil {
			return
		}
		s.mu.Lock()
		s.requests = append(s.requests, req)
		s.mu.Unlock()
		text := answer(&req)
		if text == "" {
			return
		}
		resp := response(text)
		resp.Header = append(resp.Header, httpmsg.Field{Name: "Content-Length", Value: strconv.Itoa(len(resp.Body.Data))})
		wire, _ := resp.AppendWire(nil, req.Method)
		if _, err := c.Write(wire); err != nil {
			return
		}
	}
}

func always(text string) func(*httpmsg.Request) string {
	return func(*httpmsg.Request) string { return text }
}

// connections is exact: it waits for one of its own, which queues behind all earlier ones.
func (s *target) connections(t *testing.T) int {
	t.Helper()
	c, err := net.Dial("tcp", s.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for <-s.peers != c.LocalAddr().String() {
		s.conns++
	}
	return s.conns
}

func (s *target) wantNothing(t *testing.T) {
	t.Helper()
	if n := s.connections(t); n != 0 {
		t.Errorf("the server got %d connections: %q", n, s.lines())
	}
}

// lines returns the method and target of each request.
func (s *target) lines() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, req := range s.requests {
		lines = append(lines, req.Method+" "+req.Target())
	}
	return lines
}

func (s *target) wantLines(t *testing.T, want ...string) {
	t.Helper()
	if got := s.lines(); !slices.Equal(got, want) {
		t.Errorf("the server got %q, want %q", got, want)
	}
}

func (s *target) url() string { return "http://" + s.addr }

// open passes every gate for this server.
func (s *target) open() Options { return openTo(s.url()) }

func openTo(url string) Options {
	return Options{KeepResults: true, Gates: Gates{Target: url, AllowHosts: []string{"127.0.0.1"}, Allowed: Allowed{true, true}, Execute: true}}
}

func replay(t *testing.T, recordings catalog.Catalog, opts Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), recordings, "r", opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantCounts(t *testing.T, r *Report, want outcome.Counts) {
	t.Helper()
	if r.Counts != want {
		t.Errorf("counts are %+v, want %+v\n%s", r.Counts, want, problems(r))
	}
}

func wantKind(t *testing.T, err error, kind outcome.ExitCode, mention string) {
	t.Helper()
	if err == nil || outcome.CodeOf(err) != kind || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want %v that mentions %q", err, kind, mention)
	}
}

// problems spells a report's groups.
func problems(r *Report) string {
	var b strings.Builder
	for _, g := range r.Groups {
		fmt.Fprintf(&b, "%d %s %s: %s\n  %s\n", g.Count, g.Outcome, g.Title(), g.Summary(), strings.Join(g.Example(), "\n  "))
	}
	return b.String()
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

// everything returns the report in each of its forms.
func everything(t *testing.T, r *Report) string {
	t.Helper()
	asJSON, err := json.Marshal(r)
	asXML, xmlErr := r.JUnit()
	if err := errors.Join(err, xmlErr); err != nil {
		t.Fatal(err)
	}
	return string(asJSON) + string(asXML) + problems(r)
}

// realServer is net/http's, for what a handwritten one would not show.
func realServer(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"] = nil
		handle(w, r, string(body))
	}))
	t.Cleanup(s.Close)
	return s.URL
}
