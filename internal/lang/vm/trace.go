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
	Name   string      // of an assignment
	Value  value.Value // of an assignment; it lasts only until Trace returns
}

// opProbe replaces an instruction at which a probe starts or ends, as a breakpoint does, in a copy of the code.
// The fast path stops there. A run that is not traced uses the original code, and pays nothing for probes.
const opProbe = bytecode.NumOps

type probeTable struct {
	code     []instruction
	starting [][]*bytecode.Probe // by instruction
}

func (p *Program) buildProbes() *probeTable {
	t := &probeTable{code: slices.Clone(p.code), starting: make([][]*bytecode.Probe, len(p.code))}
	for i := range p.artifact.Probes {
		probe := &p.artifact.Probes[i]
		t.starting[probe.Start] = append(t.starting[probe.Start], probe)
		for _, pc := range []int32{probe.Start, probe.End, probe.Else} {
			t.code[pc] = instruction{op: opProbe}
		}
	}
	return t
}

// trace reports the probes that end or start at the current instruction.
func (m *Machine) trace() {
	pc := int32(m.next/instructionSize - 1)
	if p := m.pending; p != nil && (pc == p.End || pc == p.Else && p.Kind != bytecode.ProbeAssignment) {
		m.pending = nil
		if p.Kind != bytecode.ProbeAssignment {
			m.Trace(Event{Kind: bytecode.ProbeCondition, Line: p.Line, Result: pc == p.End})
		}
		if p.Kind != bytecode.ProbeCondition && pc == p.End {
			name := m.artifact.Variables[p.Variable].Key
			m.Trace(Event{Kind: bytecode.ProbeAssignment, Line: p.Line, Name: name, Value: m.registers[p.Variable]})
		}
	}
	for _, p := range m.probes().starting[pc] {
		if p.Kind == bytecode.ProbeStatement {
			m.Trace(Event{Kind: p.Kind, Line: p.Line})
		} else {
			m.pending = p
		}
	}
}
