package backtest

import (
	"hash/maphash"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

type eventKind uint8

const (
	wasFalse eventKind = iota
	wasTrue
	assigned
	wrote
	ended
)

// An event is a step of a run that can affect its result.
type event struct {
	kind     eventKind
	line     bytecode.Line
	variable int32  // that was assigned
	file     int32  // from 1, the own file that was assigned
	hash     uint64 // of what was assigned or written
}

func (e *event) isCondition() bool { return e.kind == wasFalse || e.kind == wasTrue }

// These bound a trace's memory and time. A trace that reaches one is truncated, so two
// runs that first differ after that have no divergence, rather than a wrong one.
const (
	maxEvents = 1 << 18
	maxWork   = 1 << 22 // as [value.Hash] counts it
)

// A trace is the events of one run.
type trace struct {
	sites     []site // by probe
	variables []variable
	files     ownFiles
	events    []event
	work      int    // how much hashing is still allowed
	truncated bool   // it stopped before the run did
	run       uint64 // counts the runs, so that variables need not be cleared between them
}

// A site is a place in the rule that the VM reports to its observer.
type site struct {
	line     bytecode.Line
	variable int32
	decides  bool // it is a condition
	assigns  bool // it assigns variable
	appends  bool // and does so by appending to it

	reads bytecode.DataForm // if it assigns what it reads from a file
}

// variable describes the last value that was assigned to a variable.
type variable struct {
	run    uint64 // in which it was assigned
	hash   uint64
	length int // if it was a list, or else -1
}

func newTrace(a *bytecode.Artifact) trace {
	t := trace{variables: make([]variable, len(a.Variables)), files: ownFiles{a.Data, map[int]uint64{}}}
	for _, p := range a.Probes {
		t.sites = append(t.sites, site{
			line:     p.Line,
			variable: p.Variable,
			decides:  p.Kind != bytecode.ProbeAssignment,
			assigns:  p.Kind != bytecode.ProbeCondition,
			appends:  p.Kind == bytecode.ProbeAssignment && p.End > 0 && isAppendTo(a, int(p.End)-1, p.Variable),
			reads:    formRead(a, p),
		})
	}
	return t
}

// isAppendTo reports whether the instruction at an index appends to a variable.
func isAppendTo(a *bytecode.Artifact, index int, variable int32) bool {
	return a.Code[index].Op == bytecode.Append && a.Code[index].Operands[0] == variable
}

func (t *trace) reset() {
	t.events = t.events[:0]
	t.work = maxWork
	t.truncated = false
	t.run++
}

// Observe implements [vm.Observer].
func (t *trace) Observe(probe int, held bool, v *value.Value) bool {
	s := &t.sites[probe]
	if s.decides && held {
		t.add(wasTrue, s.line, 0, 0)
	} else if s.decides {
		t.add(wasFalse, s.line, 0, 0)
	}
	if s.reads != "" && t.observeFile(s, v) {
		return !t.truncated
	}
	if s.assigns && held {
		last := &t.variables[s.variable]
		items := v.Items()
		// Hashing the whole list after each append would take quadratic time.
		if s.appends && last.run == t.run && len(items) > 0 && last.length == len(items)-1 {
			last.hash = value.HashAppend(last.hash, value.Hash(&items[last.length], &t.work))
		} else {
			last.hash = value.Hash(v, &t.work)
		}
		last.run = t.run
		last.length = len(items)
		if v.Kind() != value.KindList {
			last.length = -1
		}
		t.add(assigned, s.line, s.variable, last.hash)
	}
	return !t.truncated
}

// observeFile adds the event of reading v, if that is one of the version's own files.
func (t *trace) observeFile(s *site, v *value.Value) bool {
	index, hash := t.files.find(s.reads, v)
	if index < 0 {
		return false
	}
	t.variables[s.variable] = variable{run: t.run, hash: hash, length: -1}
	t.add(assigned, s.line, s.variable, hash)
	if !t.truncated {
		t.events[len(t.events)-1].file = int32(index + 1)
	}
	return true
}

func (t *trace) add(kind eventKind, line bytecode.Line, variable int32, hash uint64) {
	t.truncated = t.truncated || t.work < 0 || len(t.events) == maxEvents
	if !t.truncated {
		t.events = append(t.events, event{kind: kind, line: line, variable: variable, hash: hash})
	}
}

var seed = maphash.MakeSeed()

// effect adds an event for a write or a checkpoint.
func (t *trace) effect(line bytecode.Line, ability, op string, text tape.Value) {
	var args value.Value
	if ability == vm.AbilityHTTP {
		args, _ = value.Parse([]byte(text.String())) // the VM wrote it
	}
	if ability == vm.AbilityCheckpoint || host.IsWrite(ability, op, args) {
		t.add(wrote, line, 0, maphash.Comparable(seed, request{ability, op, text.String()}))
	}
}

// assigns reports whether the run assigned a variable, or may have. -1 stands for one that the rule does not have.
func (t *trace) assigns(variable int32) bool {
	return variable >= 0 && (t.truncated || t.variables[variable].run == t.run)
}
