package reprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Outcome is what a replay made of one record.
type Outcome = outcome.Outcome

// The outcomes.
const (
	Passed       = outcome.Passed       // attempted, and the same
	Failed       = outcome.Failed       // attempted, and different
	Inconclusive = outcome.Inconclusive // it should have been judged, and could not be
	Skipped      = outcome.Skipped      // not attempted: it was erased or filtered out
	Unsupported  = outcome.Unsupported  // not attempted: this program cannot replay its kind
)

// Verdict is the outcome of replaying one record, and why.
type Verdict struct {
	Line    int64    `json:"line"`
	Outcome Outcome  `json:"outcome"`
	Reason  string   `json:"reason"`
	Effect  int      `json:"effect,omitzero"` // the first that differs, from 1
	Paths   []string `json:"paths"`           // where it differs

	missing bool // an attachment is not in the store
}

func failed(format string, args ...any) Verdict {
	return Verdict{Outcome: Failed, Reason: fmt.Sprintf(format, args...)}
}

// Replay runs the archived rule on the journal's input and answers its effects from
// the tape, with nothing live. An error is a failure to read, or the end of ctx.
func (a *Archive) Replay(ctx context.Context, record *Record) (Verdict, error) {
	return a.replay(ctx, record, nil, nil)
}

func (a *Archive) replay(ctx context.Context, record *Record, functions []Function, trace func(rule.Event)) (v Verdict, err error) {
	p, j, err := a.open(ctx, record)
	switch {
	case err == nil && p != nil:
		v, err = a.replayRule(ctx, record, p, j, trace)
	case err == nil:
		v, err = replayFunction(ctx, record, j, functions)
	case errors.Is(err, ErrNoJournal):
		v, err = Verdict{Outcome: Inconclusive, Reason: err.Error()}, nil
	case errors.Is(err, ledger.ErrNewerFormat):
		v, err = Verdict{Outcome: Inconclusive, Reason: err.Error()}, nil
	case isDisproof(err):
		v, err = Verdict{Outcome: Failed, Reason: err.Error(), missing: erasable(err)}, nil
	}
	v.Line = record.Line
	return v, err
}

func (a *Archive) frame(ability string) *tape.Frame {
	if a.playback == nil {
		a.playback = emptyTape.Play()
	}
	return a.playback.Frame(ability)
}

func (a *Archive) replayRule(ctx context.Context, record *Record, p *archived, j *Journal, trace func(rule.Event)) (_ Verdict, err error) {
	runner := p.runner
	if runner == nil || p.limits != j.Limits || trace != nil {
		if runner, err = p.program.NewRunner(rule.Options{Limits: j.Limits, Frames: a.frame, Trace: trace, Reserve: a.reserve}); err != nil {
			return Verdict{}, err
		}
		if trace == nil {
			p.runner, p.limits = runner, j.Limits
		}
	}
	a.playback = nil
	if j.Tape.Len() > 0 {
		a.playback = j.Tape.Play()
	}
	result, err := runner.Run(ctx, j.Input)
	if ctx.Err() != nil {
		return Verdict{}, context.Cause(ctx)
	}
	if a.playback != nil {
		if stopped := a.playback.Stop(); stopped != nil && (err == nil || a.playback.Err() != nil) {
			return divergence(stopped), nil //nolint:nilerr // A divergence is a verdict.
		}
	}
	if err != nil {
		return failed("the archived run cannot be repeated: %v", err), nil
	}
	v := compare(record, j, result.Output, result.Status != rule.Failed, result.Status == rule.Paused)
	switch {
	case v.Outcome == Passed && result.Instructions != record.Instructions:
		v = failed("the run took %d instructions, but the record says %d", result.Instructions, record.Instructions)
		v.Paths = []string{"instruction_count"}
	case v.Outcome == Passed && hasAnswer(j.Tape) == record.Resumes.IsZero():
		v = failed("the tape and the record disagree on whether the run was resumed")
		v.Paths = []string{"resumes"}
	}
	return v, nil
}

// hasAnswer reports whether a checkpoint on the tape was answered.
func hasAnswer(t *tape.Tape) bool {
	return t.Len() > 0 && slices.ContainsFunc(t.Entries(), func(e tape.Entry) bool {
		return e.Ability == vm.AbilityCheckpoint && e.Result.String() != "null"
	})
}

// divergence describes the verdict of a playback that failed.
func divergence(err error) Verdict {
	if miss, ok := errors.AsType[*tape.MismatchError](err); ok {
		v := failed("effect %d (%s.%s) differs from the journal", miss.Call.Seq, miss.Call.Ability, miss.Call.Op)
		v.Effect, v.Paths = miss.Call.Seq, miss.Paths
		if errors.Is(miss, tape.ErrExhausted) {
			v.Reason, v.Paths = fmt.Sprintf("effect %d (%s.%s) is not in the journal", miss.Call.Seq, miss.Call.Ability, miss.Call.Op), nil
		}
		return v
	}
	if unused, ok := errors.AsType[*tape.UnusedError](err); ok {
		first := unused.Entries[0]
		v := failed("effect %d (%s.%s) of the journal was never asked for", first.Seq, first.Ability, first.Op)
		v.Effect = first.Seq
		return v
	}
	return failed("%v", err)
}

// compare holds a replay's output against the journal's, which has the record's hash.
func compare(record *Record, j *Journal, output []byte, success, paused bool) Verdict {
	switch {
	case !bytes.Equal(output, j.Output):
		const shown = 20
		v := failed("the output differs from the record's")
		recorded, _ := value.Parse(j.Output) // if it is not JSON, all of it differs
		replayed, _ := value.Parse(output)
		differences := value.Diff(recorded, replayed)
		for _, d := range differences[:min(len(differences), shown)] {
			v.Paths = append(v.Paths, append(value.Path{}.Key("output"), d.Path...).String())
		}
		return v
	case success != record.Success:
		return Verdict{Outcome: Failed, Reason: fmt.Sprintf("the run's success is %t, but the record says %t", success, record.Success), Paths: []string{"success"}}
	case paused != record.Paused:
		return Verdict{Outcome: Failed, Reason: "the run and the record disagree on whether it paused", Paths: []string{"paused"}}
	}
	return Verdict{Outcome: Passed}
}
