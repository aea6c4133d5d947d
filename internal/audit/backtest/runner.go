package backtest

import (
	"context"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/host"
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
	// result and output are those of the last run, and valid until the next. result is nil if the player stopped it.
	result *vm.Result
	output []byte

	artifact *bytecode.Artifact
	machine  *vm.Machine
	trace    trace
	lines    []SourceLine // without indentation, indexed by [bytecode.Line], which counts from 1
}

// newVersionRunner returns a runner for a program.
func newVersionRunner(program *rule.Program) (*versionRunner, error) {
	a, err := bytecode.Decode(program.Artifact())
	if err != nil {
		return nil, err
	}
	s := &versionRunner{
		artifact: a,
		machine:  vm.Load(a).NewMachine(),
		trace:    newTrace(a),
		lines:    []SourceLine{{}},
	}
	for _, file := range a.Files {
		for i, text := range slices.Collect(strings.Lines(file.Text)) {
			s.lines = append(s.lines, SourceLine{File: file.Name, Line: i + 1, Text: strings.TrimSpace(text)})
		}
	}
	s.machine.Frames = host.StubFrames(func(ability, op string, args tape.Value) (tape.Value, error) {
		if s.machine.Observer != nil {
			s.trace.effect(s.machine.Line(), ability, op, args)
		}
		return s.answer(ability, op, args)
	})
	return s, nil
}

// run runs the version on a recorded run. If traced is set, it keeps a trace
// for [versionPair.firstDifference]. It fails only if ctx ends.
func (s *versionRunner) run(ctx context.Context, recorded *recordedRun, allowed *permissions, traced bool) (err error) {
	m := s.machine
	s.start(recorded.entries, allowed)
	m.Arena.Reset()
	m.Limits = recorded.limits
	m.Observer = nil
	if traced {
		s.trace.reset()
		m.Observer = &s.trace
	}
	s.result, err = m.Run(ctx, recorded.input)
	switch {
	case err == nil:
		s.output = s.result.AppendOutput(s.output[:0])
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.stopReason == "":
		s.stopReason = "the draft cannot be run on what was recorded: " + err.Error()
	}
	if traced {
		s.trace.add(ended, s.lastLine(), 0, 0)
	}
	return nil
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
