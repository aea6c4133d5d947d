package audittest

import (
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/rule"
)

// Replay replays the log, and returns the counts and the verdicts of the runs that did not pass.
func (s *Site) Replay(functions ...reprise.Function) (outcome.Counts, []reprise.Verdict) {
	s.T.Helper()
	var verdicts []reprise.Verdict
	summary, err := reprise.Replay(s.T.Context(), s.Log, s.Journal, reprise.ReplayOptions{
		Functions: functions,
		Report: func(v reprise.Verdict) error {
			verdicts = append(verdicts, v)
			return nil
		},
	})
	if err != nil {
		s.T.Fatal(err)
	}
	return summary.Counts, verdicts
}

// WantReplays fails the test unless the log has n records and all of them replay.
func (s *Site) WantReplays(n int64) {
	s.T.Helper()
	if counts, verdicts := s.Replay(); counts != (outcome.Counts{Passed: n}) {
		s.T.Fatalf("replay gave %+v, want %d passed: %+v", counts, n, verdicts)
	}
}

// Verify verifies the log and the store, and fails the test on an error.
func (s *Site) Verify() reprise.Verification {
	s.T.Helper()
	found, err := reprise.Verify(s.T.Context(), s.Log, reprise.VerifyOptions{Journal: s.Journal})
	if err != nil {
		s.T.Fatal(err)
	}
	return found
}

// Backtest returns the report on a draft, and a summary of each run that was not the same.
func (s *Site) Backtest(draft *rule.Program) (*reprise.BacktestReport, string) {
	s.T.Helper()
	var lines []string
	summarize := func(run *reprise.BacktestRun) error {
		words := []string{string(run.Outcome)}
		for _, d := range run.Differences {
			words = append(words, strings.TrimSuffix(d.Path+":"+d.Write, ":"))
		}
		lines = append(lines, strings.Join(words, " "))
		return nil
	}
	report, err := reprise.Backtest(s.T.Context(), draft, s.Log, s.Journal, reprise.BacktestOptions{Report: summarize})
	if err != nil {
		s.T.Fatal(err)
	}
	return report, strings.Join(lines, "; ")
}
