package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(err error) { must(0, err) }

func compile(id, version, body string) *rule.Program {
	source := "Rule:\n  id: " + id + "\n  version: " + version + "\nPermissions:\n  Call probe service\n" + body
	return must(rule.Compile(id+".dvl", []byte(source), rule.Limits{}))
}

var programs = []*rule.Program{
	compile("t.double", "1.0.0", "Respond with n * 2\n"),
	compile("t.fail", "1.0.0", "Fail with why\n"),
	compile("t.quiet", "1.0.0", "x equals 1\n"),
	compile("t.call", "1.0.0", "Call probe service with n as a\nRespond with a\n"),
	compile("t.pause", "1.0.0", "Call probe service with n as a\n"+
		"Checkpoint \"sure?\" asking for reply\nRespond with reply\n"),
}

// A site is a running server, with its log and store in a temporary directory and a real port.
type site struct {
	*testing.T
	*Server
	dir     string
	opts    reprise.Options
	source  Source
	config  Config
	address string
	stop    func() error

	// The probe service reports each call on called, and then waits for gate to be closed.
	called, gate chan struct{}
}

// newSite starts a server. If change is not nil, it is called first to adjust the settings.
func newSite(t *testing.T, change func(*site)) *site {
	t.Parallel()
	s := &site{
		T:      t,
		dir:    t.TempDir(),
		source: Source{Programs: programs},
		called: make(chan struct{}, 100),
		gate:   make(chan struct{}),
	}
	s.opts.Log = must(ledger.OpenFile(t.Context(), s.path("audit.jsonl"), ledger.Options{Write: true}))
	s.opts.Journal = must(ledger.OpenDir(t.Context(), s.path("journal"), ledger.Options{Write: true}))
	s.opts.Services = map[string]reprise.Service{"probe": func(ctx context.Context, _ []byte) ([]byte, error) {
		s.called <- struct{}{}
		select {
		case <-s.gate:
			return []byte(`"probed"`), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}
	logged := must(os.Create(s.path("stderr")))
	store := s.opts.Journal
	t.Cleanup(func() {
		_ = s.opts.Log.Close()
		_ = store.Close()
		_ = logged.Close()
	})
	s.config = Config{Logger: slog.New(slog.NewJSONHandler(logged, nil)), AccessLog: true}
	if change != nil {
		change(s)
	}
	s.start()
	return s
}

func (s *site) start() {
	s.config.Rules = must(NewRules(s.source, s.opts))
	server := must(New(s.config))
	l := must(Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, s.config.Token, nil))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, l) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	s.Server = server
	s.address = l.Addr().String()
	s.stop = stop
	s.Cleanup(func() { _ = stop() })
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

type reply struct {
	Status               int `json:"-"`
	Text                 string
	Type, Detail, Resume string
	Line                 int64
	Hash                 ledger.Digest `json:"sha256"`
	Version              string        `json:"rule_version"`
	Response, Record     json.RawMessage
}

var document = sync.OnceValue(func() *openapi3.T { return must(openapi3.NewLoader().LoadFromData(openAPI)) })

// send makes a request such as "GET /healthz", and validates the response against the OpenAPI document.
func (s *site) send(request, body string, headers ...string) (r reply) {
	s.Helper()
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, text, _ := strings.Cut(header, ": ")
		req.Header.Set(name, text)
		if name == "Host" {
			req.Host = text
		}
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	check(err)
	defer resp.Body.Close()
	text := must(io.ReadAll(resp.Body))
	_ = json.Unmarshal(text, &r) // some answers are plain text
	r.Status, r.Text = resp.StatusCode, string(text)

	_, pattern := s.mux.Handler(req)
	if item := document().Paths.Value(pattern); item != nil && item.GetOperation(method) != nil {
		route := &routers.Route{Spec: document(), PathItem: item, Method: method, Operation: item.GetOperation(method)}
		if err := openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, Route: route},
			Status:                 r.Status,
			Header:                 resp.Header,
			Body:                   io.NopCloser(bytes.NewReader(text)),
			Options:                &openapi3filter.Options{IncludeResponseStatus: true},
		}); err != nil {
			s.Errorf("%s: the document does not allow %d %s: %v", request, r.Status, text, err)
		}
	}
	return r
}

// want is like send, but fails the test unless the response has the status and contains text.
func (s *site) want(status int, text, request, body string, headers ...string) reply {
	s.Helper()
	r := s.send(request, body, headers...)
	if r.Status != status || !strings.Contains(r.Text, text) {
		s.Errorf("%s %.80s %q: got %d %s, want %d with %s", request, body, headers, r.Status, r.Text, status, text)
	}
	return r
}

// dial sends the start of a request, and leaves its connection open.
func (s *site) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", s.address))
	s.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	must(io.WriteString(conn, text))
	return conn
}

func (s *site) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("timed out waiting for " + what)
		}
	}
}

func (s *site) wantReplays(n int64) {
	s.Helper()
	summary := must(reprise.Replay(s.Context(), s.opts.Log, s.opts.Journal, reprise.ReplayOptions{}))
	if summary.Counts != (outcome.Counts{Passed: n}) {
		s.Errorf("replay gave %+v, want %d passed", summary.Counts, n)
	}
}
