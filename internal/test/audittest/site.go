// Package audittest gives tests a log and a store in which to record runs. Start with [NewSite].
package audittest

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A Site is a directory with an open log and journal.
type Site struct {
	T *testing.T
	reprise.Options
}

// NewSite returns a site in a temporary directory, which is closed when the test ends.
func NewSite(t *testing.T) *Site {
	s := &Site{T: t}
	s.Dir = t.TempDir()
	s.Log = must(ledger.OpenFile(t.Context(), s.Path("audit.jsonl"), ledger.Options{Write: true}))
	s.Journal = must(ledger.OpenDir(t.Context(), s.Path("journal"), ledger.Options{Write: true}))
	log, journal := s.Log, s.Journal
	t.Cleanup(func() { _, _ = log.Close(), journal.Close() })
	return s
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

const allowAll = "Rule:\n  id: t.rule\n  version: 1.0.0\nPermissions:\n  Filesystem operations\n  HTTP requests\n  Clock\n  Random\n  Call probe service\n"

// Governed compiles a body under a header that allows it everything.
func Governed(body string) *rule.Program {
	return must(rule.Compile("t.dvl", []byte(allowAll+body), rule.Limits{}))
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

// Record returns the run at a line, decoded and as it is stored.
func (s *Site) Record(line int64) (*reprise.Record, ledger.Record) {
	stored, record := must(s.Log.Record(s.T.Context(), line)), new(reprise.Record)
	if err := record.Read(&stored); err != nil {
		s.T.Fatal(err)
	}
	return record, stored
}

// Choosing returns a callback that has a store remove the given attachments.
func Choosing(hashes ...ledger.Digest) func() ([]ledger.Digest, error) {
	return func() ([]ledger.Digest, error) { return hashes, nil }
}

// Backtest returns the report, and a line for each run that was not the same.
func (s *Site) Backtest(draft *rule.Program) (*reprise.BacktestReport, string) {
	s.T.Helper()
	var lines []string
	report, err := reprise.Backtest(s.T.Context(), draft, s.Log, s.Journal, reprise.BacktestOptions{Report: func(run *reprise.BacktestRun) error {
		words := []string{string(run.Outcome)}
		for _, d := range run.Differences {
			words = append(words, strings.TrimSuffix(d.Path+":"+d.Write, ":"))
		}
		lines = append(lines, strings.Join(words, " "))
		return nil
	}})
	if err != nil {
		s.T.Fatal(err)
	}
	return report, strings.Join(lines, "; ")
}

// InputList is a batch's inputs, held in memory.
type InputList struct {
	Inputs []string
	line   int64
}

// Ready implements [reprise.Inputs].
func (l *InputList) Ready() bool { return true }

// Next implements [reprise.Inputs].
func (l *InputList) Next() ([]byte, int64, error) {
	l.line++
	if int(l.line) > len(l.Inputs) {
		return nil, 0, io.EOF
	}
	return []byte(l.Inputs[l.line-1]), l.line, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
