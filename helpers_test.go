package reprise_test

import (
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/audittest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A site adds the helpers that only these tests use.
type site struct{ audittest.Site }

func newSite(t *testing.T) *site { return &site{*audittest.NewSite(t)} }

// replay returns the counts and the verdicts of all that did not pass.
func (s *site) replay(functions ...reprise.Function) (outcome.Counts, []reprise.Verdict) {
	s.T.Helper()
	var verdicts []reprise.Verdict
	summary, err := reprise.Replay(s.T.Context(), s.Log, s.Journal, reprise.ReplayOptions{
		Functions: functions,
		Report:    func(v reprise.Verdict) error { verdicts = append(verdicts, v); return nil },
	})
	if err != nil {
		s.T.Fatal(err)
	}
	return summary.Counts, verdicts
}

func (s *site) wantReplays(n int64) {
	s.T.Helper()
	if counts, verdicts := s.replay(); counts != (outcome.Counts{Passed: n}) {
		s.T.Fatalf("replay gave %+v, want %d passed: %+v", counts, n, verdicts)
	}
}

func (s *site) verify() reprise.Verification {
	s.T.Helper()
	found, err := reprise.Verify(s.T.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
	if err != nil {
		s.T.Fatal(err)
	}
	return found
}
