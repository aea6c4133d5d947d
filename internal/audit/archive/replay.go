package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Verdict is the outcome of replaying one record, and why.
type Verdict struct {
	Line    int64           `json:"line"`
	Outcome outcome.Outcome `json:"outcome"`
	Reason  string          `json:"reason"`
	Effect  int             `json:"effect,omitzero"` // the first that differs, from 1
	Paths   []string        `json:"paths"`           // where it differs
}

// A Function is a Go function that the caller supplies, since its runs archive no artifact.
type Function struct {
	ID, Version string
	Replay      func(ctx context.Context, rec *record.Record, j *journal.Journal) (Verdict, error)
}

// Replay runs the archived rule on the journal's input and answers its effects from
// the tape, with no live effects. An error means that reading failed or ctx ended.
func (a *Archive) Replay(ctx context.Context, rec *record.Record) (Verdict, error) {
	return a.replay(ctx, rec, nil)
}

func (a *Archive) replay(ctx context.Context, rec *record.Record, trace func(rule.Event)) (Verdict, error) {
	var v Verdict
	contents, err := a.Open(ctx, rec)
	switch {
	case err != nil:
		v, err = OpenErrorVerdict(err)
	case trace != nil:
		v, err = a.replayRule(ctx, rec, contents.artifact, contents.Journal, trace)
	default:
		v, err = a.ReplayContents(ctx, rec, contents, nil)
	}
	v.Line = rec.Line
	return v, err
}

// ReplayContents is [Archive.Replay] for a run that has just been opened. It leaves the verdict's Line to the caller.
func (a *Archive) ReplayContents(ctx context.Context, rec *record.Record, c Contents, functions []Function,
) (Verdict, error) {
	if c.artifact != nil {
		return a.replayRule(ctx, rec, c.artifact, c.Journal, nil)
	}
	for _, f := range functions {
		if f.ID == rec.RuleID && f.Version == rec.RuleVersion {
			return f.Replay(ctx, rec, c.Journal)
		}
	}
	reason := fmt.Sprintf("%s@%s is a Go function, which only a program that has it can replay",
		rec.RuleID, rec.RuleVersion)
	return Verdict{Outcome: outcome.Unsupported, Reason: reason}, nil
}

// OpenErrorVerdict returns the verdict on a run that [Archive.Open] refused. A failure to read stays an error.
func OpenErrorVerdict(err error) (Verdict, error) {
	switch {
	case errors.Is(err, ErrNoJournal), errors.Is(err, ledger.ErrNewerFormat):
		return Verdict{Outcome: outcome.Inconclusive, Reason: err.Error()}, nil
	case journal.FailsVerification(err):
		return Failf("%v", err), nil
	}
	return Verdict{}, err
}

// Failf returns a failed verdict with a formatted reason.
func Failf(format string, args ...any) Verdict {
	return Verdict{Outcome: outcome.Failed, Reason: fmt.Sprintf(format, args...)}
}

func (a *Archive) frame(ability string) *tape.Frame {
	if a.playback == nil {
		a.playback = new(tape.Tape).Play()
	}
	return a.playback.Frame(ability)
}

func (a *Archive) replayRule(ctx context.Context, rec *record.Record, p *loadedArtifact, j *journal.Journal,
	trace func(rule.Event),
) (_ Verdict, err error) {
	runner := p.runner
	if runner == nil || p.limits != j.Limits || trace != nil {
		opts := rule.Options{Limits: j.Limits, Frames: a.frame, Trace: trace, Reserve: a.Reserve}
		if runner, err = p.program.NewRunner(opts); err != nil {
			return Verdict{}, err
		}
		if trace == nil {
			p.runner = runner
			p.limits = j.Limits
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
			return PlaybackVerdict(stopped), nil //nolint:nilerr // A divergence is a verdict.
		}
	}
	if err != nil {
		return Failf("the archived run cannot be repeated: %v", err), nil
	}
	v := CompareOutput(rec, j, result.Output, result.Status != rule.Failed, result.Status == rule.Paused)
	switch {
	case v.Outcome == outcome.Passed && result.Instructions != rec.Instructions:
		v = Failf("the run took %d instructions, but the record says %d", result.Instructions, rec.Instructions)
		v.Paths = []string{"instruction_count"}
	case v.Outcome == outcome.Passed && hasAnswer(j.Tape) == rec.Resumes.IsZero():
		v = Failf("the tape and the record disagree on whether the run was resumed")
		v.Paths = []string{"resumes"}
	}
	return v, nil
}

// hasAnswer reports whether a checkpoint on the tape was answered.
func hasAnswer(t *tape.Tape) bool {
	return t.Len() > 0 && slices.ContainsFunc(t.Entries(), IsAnsweredCheckpoint)
}

// IsAnsweredCheckpoint reports whether an effect is a checkpoint that a resume has answered.
func IsAnsweredCheckpoint(e tape.Entry) bool {
	return e.Ability == vm.AbilityCheckpoint && e.Result.String() != "null"
}

// PlaybackVerdict returns the verdict for the error of a playback.
func PlaybackVerdict(err error) Verdict {
	if miss, ok := errors.AsType[*tape.MismatchError](err); ok {
		effect := fmt.Sprintf("effect %d (%s.%s)", miss.Call.Seq, miss.Call.Ability, miss.Call.Op)
		v := Verdict{Outcome: outcome.Failed, Effect: miss.Call.Seq}
		if errors.Is(miss, tape.ErrExhausted) {
			v.Reason = effect + " is not in the journal"
		} else {
			v.Reason = effect + " differs from the journal"
			v.Paths = miss.Paths
		}
		return v
	}
	if unused, ok := errors.AsType[*tape.UnusedError](err); ok {
		first := unused.Entries[0]
		v := Failf("effect %d (%s.%s) of the journal was never asked for", first.Seq, first.Ability, first.Op)
		v.Effect = first.Seq
		return v
	}
	return Failf("%v", err)
}

// CompareOutput compares a replay's output with the journal's, which has the record's hash.
func CompareOutput(rec *record.Record, j *journal.Journal, output []byte, success, paused bool) Verdict {
	switch {
	case !bytes.Equal(output, j.Output):
		const shown = 20
		v := Failf("the output differs from the record's")
		recorded, _ := value.Parse(j.Output) // if it is not JSON, the whole output is reported
		replayed, _ := value.Parse(output)
		differences := value.Diff(recorded, replayed)
		for _, d := range differences[:min(len(differences), shown)] {
			v.Paths = append(v.Paths, append(value.Path{}.Key("output"), d.Path...).String())
		}
		return v
	case success != rec.Success:
		v := Failf("the run's success is %t, but the record says %t", success, rec.Success)
		v.Paths = []string{"success"}
		return v
	case paused != rec.Paused:
		v := Failf("the run and the record disagree on whether it paused")
		v.Paths = []string{"paused"}
		return v
	}
	return Verdict{Outcome: outcome.Passed}
}
