package backtest

import (
	"context"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// recordedRun is what a recorded run was given. Its input is decoded once, for every version that runs on it.
type recordedRun struct {
	input   value.Value
	entries []tape.Entry
	limits  vm.Limits

	decoder value.Decoder
	arena   value.Arena
}

// Set takes the parts of a journal, which must not change while s is in use.
func (s *recordedRun) Set(input []byte, effects *tape.Tape, limits rule.Limits) (err error) {
	if limits, err = limits.Resolved(); err != nil {
		return err
	}
	s.limits = vm.Limits{Instructions: limits.Instructions, Memory: limits.MemoryBytes, Nesting: limits.Nesting}
	s.entries = nil
	if effects.Len() > 0 {
		s.entries = effects.Entries()
	}
	s.arena.Reset()
	s.decoder.Bounded, s.decoder.Tagged, s.decoder.MaxDepth = true, true, limits.Nesting
	if s.input, err = s.decoder.Decode(input, &s.arena); err != nil || s.input.Kind() != value.KindRecord {
		_, err = rule.ParseInput(input, limits) // which says why
	}
	return err
}

// versionRunner runs one version of a rule on one recorded run after another. It is not safe for concurrent use.
type versionRunner struct {
	player
	// Outcome and Output are those of the last run, until the next. Outcome is nil if the player stopped it.
	Outcome *vm.Result
	Output  []byte

	artifact *bytecode.Artifact
	machine  *vm.Machine
	trace    trace
	lines    []Line // by their numbers in the artifact
}

// Line is a line of a rule's source, without its indentation.
type Line struct {
	File   string // as its Import names it; empty for the main file
	Number int
	Text   string
}

// newVersionRunner returns a runner for a program.
func newVersionRunner(program *rule.Program) (*versionRunner, error) {
	a, err := bytecode.Decode(program.Artifact())
	if err != nil {
		return nil, err
	}
	s := &versionRunner{artifact: a, machine: vm.Load(a).NewMachine(), trace: newTrace(a), lines: []Line{{}}}
	for _, file := range a.Files {
		for i, text := range slices.Collect(strings.Lines(file.Text)) {
			s.lines = append(s.lines, Line{file.Name, i + 1, strings.TrimSpace(text)})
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

// Run runs the version on a given. traced readies the run for [versionPair.Part]. It fails only if ctx ends.
func (s *versionRunner) Run(ctx context.Context, given *recordedRun, may *permissions, traced bool) (err error) {
	m := s.machine
	s.start(given.entries, may)
	m.Arena.Reset()
	m.Limits, m.Observer = given.limits, nil
	if traced {
		s.trace.reset()
		m.Observer = &s.trace
	}
	s.Outcome, err = m.Run(ctx, given.input)
	switch {
	case err == nil:
		s.Output = s.Outcome.AppendOutput(s.Output[:0])
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.Stopped == "":
		s.Stopped = "the draft cannot be run on what was recorded: " + err.Error()
	}
	if traced {
		s.trace.add(ended, s.lastLine(), 0, 0)
	}
	return nil
}

// Comparable returns an output of s's version in the form in which to compare it with the draft's last.
// A pause of instruction set 1 recorded every variable, and one of a later set only those that it shows.
func (s *versionRunner) Comparable(output []byte, draft *versionRunner) []byte {
	if draft.Outcome.Status != vm.Paused || draft.artifact.InstructionSet == 1 {
		return output
	}
	return s.machine.RestrictPause(output, draft.Outcome.Variables.Keys())
}

// lastLine is where the run ended. For one that ran off the end, that is the last line at which it did something.
func (s *versionRunner) lastLine() bytecode.Line {
	switch events := s.trace.events; {
	case s.Outcome == nil:
		return s.machine.Line()
	case s.Outcome.Line == 0 && len(events) > 0:
		return events[len(events)-1].line
	}
	return s.Outcome.Line
}
