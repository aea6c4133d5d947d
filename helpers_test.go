package reprise_test

import (
	"os"
	"path/filepath"
	"testing"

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

// A site is a directory with an open log and journal.
type site struct {
	t *testing.T
	reprise.Options
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	s.Dir = t.TempDir()
	s.Log = must(ledger.OpenFile(t.Context(), s.path("audit.jsonl"), ledger.Options{Write: true}))
	s.Journal = must(ledger.OpenDir(t.Context(), s.path("journal"), ledger.Options{Write: true}))
	log, journal := s.Log, s.Journal
	t.Cleanup(func() { _, _ = log.Close(), journal.Close() })
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *site) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

const allowAll = "Rule:\n  id: t.rule\n  version: 1.0.0\nPermissions:\n  Filesystem operations\n  HTTP requests\n  Clock\n  Random\n  Call probe service\n"

// governed compiles a body under a header that allows it everything.
func governed(body string) *rule.Program {
	return must(rule.Compile("t.dvl", []byte(allowAll+body), rule.Limits{}))
}

func (s *site) run(p *rule.Program, input string) *reprise.Result {
	s.t.Helper()
	result, err := reprise.Run(s.t.Context(), p, []byte(input), s.Options)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

// replay returns the counts and the verdicts of all that did not pass.
func (s *site) replay(functions ...reprise.Function) (outcome.Counts, []reprise.Verdict) {
	s.t.Helper()
	var verdicts []reprise.Verdict
	summary, err := reprise.Replay(s.t.Context(), s.Log, s.Journal, reprise.ReplayOptions{
		Functions: functions,
		Report:    func(v reprise.Verdict) error { verdicts = append(verdicts, v); return nil },
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return summary.Counts, verdicts
}

func (s *site) wantReplays(n int64) {
	s.t.Helper()
	if counts, verdicts := s.replay(); counts != (outcome.Counts{Passed: n}) {
		s.t.Fatalf("replay gave %+v, want %d passed: %+v", counts, n, verdicts)
	}
}

func (s *site) verify() reprise.Verification {
	s.t.Helper()
	found, err := reprise.Verify(s.t.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
	if err != nil {
		s.t.Fatal(err)
	}
	return found
}

func (s *site) record(line int64) (*reprise.Record, ledger.Record) {
	stored, record := must(s.Log.Record(s.t.Context(), line)), new(reprise.Record)
	if err := record.Read(&stored); err != nil {
		s.t.Fatal(err)
	}
	return record, stored
}

func choosing(hashes ...ledger.Digest) func() ([]ledger.Digest, error) {
	return func() ([]ledger.Digest, error) { return hashes, nil }
}
