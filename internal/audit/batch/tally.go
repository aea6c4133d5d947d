package batch

import (
	"errors"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/rule"
)

// A Tally counts how the inputs of a batch ended.
type Tally struct {
	Inputs  int64
	Failed  int64
	Paused  int64
	Refused int64 // could not be read
	Unknown int64 // an earlier run began to write and has no record
	Earlier int64 // answered from an interrupted attempt; these are also counted above
}

// Add counts one answer.
func (t *Tally) Add(a *Answer) {
	t.Inputs++
	if a.Earlier {
		t.Earlier++
	}
	_, unknown := errors.AsType[*UnrecordedError](a.Refused)
	switch {
	case unknown:
		t.Unknown++
	case a.Refused != nil:
		t.Refused++
	case a.Status == rule.Failed:
		t.Failed++
	case a.Status == rule.Paused:
		t.Paused++
	}
}

// ExitCode returns the exit code of a batch that ran to its end: that of the input that most needs attention.
func (t *Tally) ExitCode() outcome.ExitCode {
	switch {
	case t.Inputs == 0, t.Unknown > 0:
		return outcome.ExitInconclusive
	case t.Refused > 0:
		return outcome.ExitUsage
	case t.Failed > 0:
		return outcome.ExitRuleFailed
	case t.Paused > 0:
		return outcome.ExitPaused
	}
	return outcome.ExitOK
}
