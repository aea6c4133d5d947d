package vm

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// Event is something that a traced run did.
type Event struct {
	Kind   bytecode.ProbeKind // never ProbeLoop, which shows as a condition and an assignment
	Line   bytecode.Line
	Result bool        // of a condition
	Name   string      // of an assignment's variable, or a look-up's table
	Rows   []int32     // that a look-up matched, as indexes in the table; it lasts only until Trace returns
	Value  value.Value // of an assignment; it lasts only until Trace returns
}

// LookedUp is the Kind of the event for a look-up in a table. It needs no probe.
const LookedUp bytecode.ProbeKind = "look_up"

// opProbe replaces an instruction at which a probe starts or ends, as a breakpoint does, in a copy of the code.
// The fast path stops there. A run that is not traced uses the original code, and pays nothing for probes.
const opProbe = bytecode.NumOps

type probeTable struct {
	code     []instruction
	starting [][]int32 // by instruction
}

func (p *Program) buildProbes() *probeTable {
	t := &probeTable{code: slices.Clone(p.code), starting: make([][]int32, len(p.code))}
	for i := range p.artifact.Probes {
		probe := &p.artifact.Probes[i]
		t.starting[probe.Start] = append(t.starting[probe.Start], int32(i))
		for _, pc := range []int32{probe.Start, probe.End, probe.Else} {
			t.code[pc] = instruction{op: opProbe}
		}
	}
	return t
}

// openProbe notes that a condition or an assignment has started. They nest, because one may call a function.
func (m *Machine) openProbe(probe int32) {
	if len(m.open) >= len(m.artifact.Probes) { // the compiler's probes all end, but a loaded artifact's need not
		m.open = m.open[:0]
	}
	m.open = append(m.open, probe)
}

// closeProbe returns the innermost open probe if it ends at pc, and otherwise -1.
func (m *Machine) closeProbe(pc int32) int32 {
	if len(m.open) == 0 {
		return -1
	}
	probe := m.open[len(m.open)-1]
	p := &m.artifact.Probes[probe]
	if pc != p.End && (pc != p.Else || p.Kind == bytecode.ProbeAssignment) {
		return -1
	}
	m.open = m.open[:len(m.open)-1]
	return probe
}

// trace reports the probes that end or start at the current instruction.
func (m *Machine) trace() {
	pc := int32(m.next/instructionSize - 1)
	if probe := m.closeProbe(pc); probe >= 0 {
		p := &m.artifact.Probes[probe]
		if p.Kind != bytecode.ProbeAssignment {
			m.Trace(Event{Kind: bytecode.ProbeCondition, Line: p.Line, Result: pc == p.End})
		}
		if p.Kind != bytecode.ProbeCondition && pc == p.End {
			name := m.artifact.Variables[p.Variable].Name()
			m.Trace(Event{Kind: bytecode.ProbeAssignment, Line: p.Line, Name: name, Value: m.registers[p.Variable]})
		}
	}
	for _, probe := range m.probes().starting[pc] {
		if p := &m.artifact.Probes[probe]; p.Kind == bytecode.ProbeStatement {
			m.Trace(Event{Kind: p.Kind, Line: p.Line})
		} else {
			m.openProbe(probe)
		}
	}
}
