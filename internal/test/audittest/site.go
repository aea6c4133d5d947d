// Package audittest gives tests a log and a store in which to record runs. Start with [NewSite].
package audittest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A Site is a directory with an open log and store, and the options for running rules there.
type Site struct {
	T *testing.T
	reprise.Options
}

// NewSite returns a site in a temporary directory, which is closed when the test ends.
func NewSite(t *testing.T) *Site {
	s := &Site{T: t}
	s.Dir = t.TempDir()
	s.open("audit.jsonl")
	s.closeAtEnd()
	return s
}

// Reopen returns the site as another process would have it, with the log of the given name.
func (s *Site) Reopen(log string) *Site {
	other := &Site{T: s.T, Options: s.Options}
	other.open(log)
	other.closeAtEnd()
	if s.Journal == nil {
		other.Journal = nil
	}
	return other
}

func (s *Site) open(log string) {
	s.Log = must(ledger.OpenFile(s.T.Context(), s.Path(log), ledger.Options{Write: true}))
	s.Journal = must(ledger.OpenDir(s.T.Context(), s.Path("journal"), ledger.Options{Write: true}))
}

func (s *Site) close() {
	_ = s.Journal.Close()
	_ = s.Log.Close()
}

// closeAtEnd closes the log and the store that are open now, even if the test replaces them.
func (s *Site) closeAtEnd() {
	opened := *s
	s.T.Cleanup(opened.close)
}

// Path returns the path of a file in the site.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write writes a file in the site.
func (s *Site) Write(name, text string) {
	s.T.Helper()
	if err := os.WriteFile(s.Path(name), []byte(text), 0o600); err != nil {
		s.T.Fatal(err)
	}
}

// Run runs a rule, and fails the test if there is no result.
func (s *Site) Run(p *rule.Program, input string) *reprise.Result {
	s.T.Helper()
	result, err := reprise.Run(s.T.Context(), p, []byte(input), s.Options)
	if err != nil {
		s.T.Fatal(err)
	}
	return result
}

// RunAll runs a batch with a new engine.
func (s *Site) RunAll(ctx context.Context, p *rule.Program, inputs reprise.Inputs, emit func([]reprise.Answer) error,
) error {
	return must(reprise.NewEngine(p, s.Options)).RunAll(ctx, inputs, emit)
}

// Once sends a request with the idempotency key "order-4711" to a process that has just started.
func (s *Site) Once(ctx context.Context, p *rule.Program, input string) (*reprise.Result, error) {
	request := reprise.KeyedRequest{Scope: "t", Key: "order-4711", Body: []byte(input)}
	return reprise.NewKeys(s.Log, s.Journal, 0).Once(ctx, request, func(key *reprise.Key) (*reprise.Result, error) {
		return must(reprise.NewEngine(p, s.Options)).Do(ctx, reprise.Request{Input: request.Body, Key: key})
	})
}

// Record returns the run at a line, decoded and as it is stored.
func (s *Site) Record(line int64) (*reprise.Record, ledger.Record) {
	stored := must(s.Log.Record(s.T.Context(), line))
	record := new(reprise.Record)
	if err := record.Read(&stored); err != nil {
		s.T.Fatal(err)
	}
	return record, stored
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
