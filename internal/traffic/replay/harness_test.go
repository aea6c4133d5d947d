package replay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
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
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// recordedAt is where the operations of these tests claim to have gone. Nothing is ever sent there.
const recordedAt = "http://shop.test"

// parseResponse reads a status, header lines, and perhaps a blank line and a body.
func parseResponse(text string) *httpmsg.Response {
	head, body, _ := strings.Cut(text, "\n\n")
	line, fields, _ := strings.Cut(head, "\n")
	status, _ := strconv.Atoi(line)
	return &httpmsg.Response{Status: status, Message: message(fields, body)}
}

func in(req, resp string) *recording.Operation {
	r := parseRequest(req)
	return &recording.Operation{Direction: recording.In, Destination: r.Origin(), State: recording.Complete,
		Exchange: &http1.Exchange{Request: r, Response: parseResponse(resp)}}
}

// out is a call made during the inbound operation that follows it in the list.
func out(req, resp string) *recording.Operation {
	op := in(req, resp)
	op.Direction = recording.Out
	return op
}

// pause separates the calls before it from the operation after it.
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
			op.Start = began
			op.Duration = now.Sub(began)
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

// serve answers with the text of a response, as parseResponse reads it, or hangs up on "".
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
			go s.serveConn(c, answer)
		}
	}()
	return s
}

func (s *target) serveConn(c net.Conn, answer func(*httpmsg.Request) string) {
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
		resp := parseResponse(text)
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

// connections returns an exact count. It makes one more connection and waits for that, which is accepted last.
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
	return Options{
		KeepResults: true, Gates: Gates{
			Target: url, AllowHosts: []string{"127.0.0.1"}, Allowed: Allowed{Read: true, Write: true}, Execute: true,
		},
	}
}

// flagNames spells the options that these tests look for in messages.
var flagNames = option.Names{
	option.AllowWrite:   "--allow-write",
	option.AllowSignIn:  "--allow-sign-in",
	option.Calibrate:    "--calibrate",
	option.SecretEnv:    "--secret-env",
	option.Concurrency:  "--concurrency",
	option.Forward:      "--forward",
	option.Isolate:      "--isolate",
	option.Port:         "--port",
	option.Service:      "--service",
	option.Speed:        "--speed",
	option.StartTimeout: "--start-timeout",
	option.Timeout:      "--timeout",
}

// runNamed is Run for the recording that record makes.
func runNamed(ctx context.Context, recordings catalog.Catalog, opts Options) (*Report, error) {
	opts.Names = flagNames
	return Run(ctx, recordings, "r", opts)
}

// JUnit is set by junit_test.go. This package's own tests cannot import package junit, which imports this one.
var JUnit func(*Report) ([]byte, error)

// proposed lists a report's proposals, one on each line.
func proposed(r *Report) string {
	var b strings.Builder
	for _, p := range r.Proposals {
		fmt.Fprintf(&b, "%s: %s %s\n", p.Route, p.Kind, p.Path)
	}
	return b.String()
}

// accepted returns a report's proposals as settings.
func accepted(r *Report) (s Settings) {
	for _, p := range r.Proposals {
		route := RouteSettings{Route: p.Route}
		if p.Kind == compare.Unordered {
			route.Unordered = []string{p.Path}
		} else {
			route.Ignore = []string{p.Path}
		}
		s.Routes = append(s.Routes, route)
	}
	return s
}

func replay(t *testing.T, recordings catalog.Catalog, opts Options) *Report {
	t.Helper()
	report, err := runNamed(t.Context(), recordings, opts)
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

func wantError(t *testing.T, err error, code outcome.ExitCode, mention string) {
	t.Helper()
	if err == nil || outcome.CodeOf(err) != code || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want %v that mentions %q", err, code, mention)
	}
}

// problems formats a report's groups.
func problems(r *Report) string {
	var b strings.Builder
	for _, g := range r.Groups {
		fmt.Fprintf(&b, "%d %s %s: %s\n  %s\n", g.Count, g.Outcome, g.Title(), g.Summary(),
			strings.Join(g.Example(), "\n  "))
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
	asXML, xmlErr := JUnit(r)
	if err := errors.Join(err, xmlErr); err != nil {
		t.Fatal(err)
	}
	return string(asJSON) + string(asXML) + problems(r)
}

// realServer starts a net/http server, for behaviour that the handwritten one lacks.
func realServer(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"] = nil
		handle(w, r, string(body))
	}))
	t.Cleanup(s.Close)
	return s.URL
}

var epoch = time.Now().Add(-time.Hour).Truncate(time.Second)

// at puts an operation between two times, in milliseconds.
func at(start, end time.Duration, op *recording.Operation) *recording.Operation {
	op.Start = epoch.Add(start * time.Millisecond)
	op.Duration = (end - start) * time.Millisecond
	return op
}

// recordAsTimed is record for operations that have their times, each on a connection of its own.
func recordAsTimed(t *testing.T, end catalog.Ending, ops ...*recording.Operation) catalog.Catalog {
	t.Helper()
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w, err := recordings.Create(catalog.Options{Name: "r", Header: recording.Header{StartedService: true}})
	if err != nil {
		t.Fatal(err)
	}
	for i, op := range ops {
		op.Connection = int64(1 + i)
		w.Add(op)
	}
	if _, err := w.Finish(end); err != nil {
		t.Fatal(err)
	}
	return recordings
}

// wantOutcomes checks the first letter of each inbound operation's outcome, with a ! for each result of a call.
// Unless all pass, each operation must make the same number of calls.
func wantOutcomes(t *testing.T, r *Report, want string) {
	t.Helper()
	got := []byte(strings.Repeat("p", r.Recording.Inbound))
	step := (r.Recording.Inbound + r.Recording.Outbound) / r.Recording.Inbound
	for _, result := range r.Results {
		if i := (int(result.Seq) - 1) / step; result.Direction == recording.In && i < len(got) {
			got[i] = result.Outcome[0]
		} else {
			got = append(got, '!')
		}
	}
	if string(got) != want {
		t.Errorf("the outcomes are %s, want %s\n%s", got, want, problems(r))
	}
}

func wantHidden(t *testing.T, got string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(got, secret) {
			t.Errorf("%q is in:\n%s", secret, got)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
