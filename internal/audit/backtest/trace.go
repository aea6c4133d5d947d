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

// An event is something that a run did and that can lead to another result.
type event struct {
	kind     eventKind
	line     bytecode.Line
	variable int32  // that was assigned
	hash     uint64 // of what was assigned or written
}

func (d *event) isCondition() bool { return d.kind <= wasTrue }

// These bound a trace's memory and time. A trace that comes to one stops there, so two
// runs that first differ later have no divergence, and never a wrong one.
const (
	maxEvents = 1 << 18
	mostWork  = 1 << 22 // as [value.Hash] counts it
)

// A trace is the events of one run.
type trace struct {
	sites     []site // by probe
	variables []variable
	events    []event
	work      int  // that is left
	cut       bool // it stopped before the run did
	run       uint64
}

type site struct {
	line                      bytecode.Line
	variable                  int32
	decides, assigns, appends bool
}

// variable is what was last assigned to one.
type variable struct {
	run    uint64 // in which that was
	hash   uint64
	length int // if it was a list, or else -1
}

func newTrace(a *bytecode.Artifact) trace {
	t := trace{variables: make([]variable, len(a.Variables))}
	for _, p := range a.Probes {
		t.sites = append(t.sites, site{
			line: p.Line, variable: p.Variable, decides: p.Kind != bytecode.ProbeAssignment, assigns: p.Kind != bytecode.ProbeCondition,
			appends: p.Kind == bytecode.ProbeAssignment && p.End > 0 && a.Code[p.End-1].Op == bytecode.Append && a.Code[p.End-1].Operands[0] == p.Variable,
		})
	}
	return t
}

func (t *trace) reset() { t.events, t.work, t.cut, t.run = t.events[:0], mostWork, false, t.run+1 }

// Observe implements [vm.Observer].
func (t *trace) Observe(probe int, held bool, v *value.Value) bool {
	s := &t.sites[probe]
	if s.decides && held {
		t.add(wasTrue, s.line, 0, 0)
	} else if s.decides {
		t.add(wasFalse, s.line, 0, 0)
	}
	if s.assigns && held {
		last, items := &t.variables[s.variable], v.Items()
		// Hashing all of a list for each element that it gains would take quadratic time.
		if s.appends && last.run == t.run && len(items) > 0 && last.length == len(items)-1 {
			last.hash = value.HashAppend(last.hash, value.Hash(&items[last.length], &t.work))
		} else {
			last.hash = value.Hash(v, &t.work)
		}
		last.run, last.length = t.run, len(items)
		if v.Kind() != value.KindList {
			last.length = -1
		}
		t.add(assigned, s.line, s.variable, last.hash)
	}
	return !t.cut
}

func (t *trace) add(kind eventKind, line bytecode.Line, variable int32, hash uint64) {
	t.cut = t.cut || t.work < 0 || len(t.events) == maxEvents
	if !t.cut {
		t.events = append(t.events, event{kind, line, variable, hash})
	}
}

var seed = maphash.MakeSeed()

func (t *trace) effect(line bytecode.Line, ability, op string, text tape.Value) {
	var args value.Value
	if ability == vm.AbilityHTTP {
		args, _ = value.Parse([]byte(text.String())) // the VM wrote it
	}
	if ability == vm.AbilityCheckpoint || host.IsWrite(ability, op, args) {
		t.add(wrote, line, 0, maphash.Comparable(seed, request{ability, op, text.String()}))
	}
}

// assigns reports whether the run gave, or may have given, a variable a value. It takes -1 for one that the rule does not have.
func (t *trace) assigns(variable int32) bool {
	return variable >= 0 && (t.cut || t.variables[variable].run == t.run)
}
