package backtest

import (
	"context"
	"errors"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// recordedRun is the input, tape and limits of a recorded run. The input is decoded once, for both versions.
type recordedRun struct {
	input   value.Value
	entries []tape.Entry
	limits  vm.Limits

	decoder value.Decoder
	arena   value.Arena
}

// load sets s from a journal, which must not change while s is in use.
func (s *recordedRun) load(j *journal.Journal) error {
	limits, err := j.Limits.Resolved()
	if err != nil {
		return err
	}
	s.limits = vm.Limits{Instructions: limits.Instructions, Memory: limits.MemoryBytes, Nesting: limits.Nesting}
	s.entries = nil
	if j.Tape.Len() > 0 {
		s.entries = j.Tape.Entries()
	}
	s.arena.Reset()
	s.decoder.Bounded = true
	s.decoder.Tagged = true
	s.decoder.MaxDepth = limits.Nesting
	s.input, err = s.decoder.Decode(j.Input, &s.arena)
	if err != nil || s.input.Kind() != value.KindRecord {
		_, err = rule.ParseInput(j.Input, limits) // for its error message
	}
	return err
}

// versionRunner runs one version of a rule on one recorded run after another. It is not safe for concurrent use.
type versionRunner struct {
	player
	// These are of the last run, and valid until the next. result is nil if the player stopped the run, or if the
	// version refused its input, which sets refusal.
	result  *vm.Result
	output  []byte
	refusal *types.Misfit
	lookUps lookUps

	source
	parts    compiled.Parts
	artifact *bytecode.Artifact
	machine  *vm.Machine
	trace    trace
	traced   bool
	onLookUp func(vm.Event)
}

// newVersionRunner returns a runner for a program. All the runners of a program share its code and its tables.
func newVersionRunner(program *rule.Program) *versionRunner {
	parts := compiled.Of(program)
	s := &versionRunner{
		lookUps:  lookUps{seen: map[tableRow]bool{}},
		source:   newSource(parts.Artifact),
		parts:    parts,
		artifact: parts.Artifact,
		machine:  parts.Code.NewMachine(),
		trace:    newTrace(parts.Artifact),
	}
	s.machine.Frames = host.StubFrames(func(ability, op string, args tape.Value) (tape.Value, error) {
		if s.traced {
			s.trace.effect(s.machine.Line(), ability, op, args)
		}
		return s.answer(ability, op, args)
	})
	s.onLookUp = func(e vm.Event) {
		if s.traced {
			s.lookUps.note(e, &s.trace)
		} else {
			s.lookUps.note(e, nil)
		}
	}
	return s
}

// A role is what a version needs to run as one side of a comparison.
type role struct {
	permissions
	changedRows rowIndex // nil unless the two versions differ in a table
}

// run runs the version on a recorded run. If traced is set, it keeps a trace
// for [versionPair.firstDifference]. It fails only if ctx ends.
func (s *versionRunner) run(ctx context.Context, recorded *recordedRun, as *role, traced bool) error {
	m := s.machine
	m.Observer = nil
	m.Trace = nil
	s.traced = traced
	s.lookUps.reset(as.changedRows)
	if as.changedRows != nil {
		m.Observer = noObserver{}
		m.Trace = s.onLookUp
	}
	if traced {
		s.trace.reset()
		m.Observer = &s.trace
	}
	err := s.execute(ctx, recorded, as)
	if traced {
		s.trace.add(ended, s.lastLine(), 0, 0)
	}
	return err
}

// runWithStatements repeats the last run, and reports every event of it. It leaves the trace as it was.
func (s *versionRunner) runWithStatements(ctx context.Context, recorded *recordedRun, as *role, report func(vm.Event),
) error {
	s.machine.Observer = nil
	s.machine.Trace = report
	s.traced = false
	return s.execute(ctx, recorded, as)
}

func (s *versionRunner) execute(ctx context.Context, recorded *recordedRun, as *role) (err error) {
	m := s.machine
	s.start(recorded.entries, &as.permissions)
	m.Arena.Reset()
	m.Limits = recorded.limits
	s.refusal = nil
	s.result, err = m.Run(ctx, recorded.input)
	if err == nil {
		s.output = s.result.AppendOutput(s.output[:0])
		return nil
	}
	s.refusal, _ = errors.AsType[*types.Misfit](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.refusal == nil && s.stopReason == "":
		s.stopReason = "the draft cannot be run on what was recorded: " + err.Error()
	}
	return nil
}

// refusedKey returns the key of the first input that the last run refused.
func (s *versionRunner) refusedKey() string {
	path, _ := value.ParsePath(s.refusal.Problems[0].Path) // the VM formatted it from a valid path
	return path[0].Key
}

// lineOfVariable returns the line that declares an input, or else first uses it, or 0 if the version has no such name.
func (s *versionRunner) lineOfVariable(key string) bytecode.Line {
	for _, v := range s.artifact.Variables {
		if v.Key == key {
			return v.Line
		}
	}
	return 0
}

// comparableOutput returns an output of s's version in the form in which to compare it with the draft's last.
// A pause of instruction set 1 recorded every variable, and one of a later set only those that it shows.
func (s *versionRunner) comparableOutput(output []byte, draft *versionRunner) []byte {
	if draft.result.Status != vm.Paused || draft.artifact.InstructionSet == 1 {
		return output
	}
	return s.machine.RestrictPause(output, draft.result.Variables.Keys())
}

// lastLine is where the run ended. For one that ran off the end, that is the last line at which it did something.
func (s *versionRunner) lastLine() bytecode.Line {
	switch events := s.trace.events; {
	case s.result == nil:
		return s.machine.Line()
	case s.result.Line == 0 && len(events) > 0:
		return events[len(events)-1].line
	}
	return s.result.Line
}
