package vm

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// Observer is a cheaper [Machine.Trace], for millions of runs. It is not told of statements.
type Observer interface {
	// Observe is called when the run reaches the end of a probe, which is given by its index in the artifact.
	// result is a condition's result. v points to the probe's variable, and is valid until Observe returns.
	// After Observe returns false, the run goes on unobserved until it ends or catches an error.
	Observe(probe int, result bool, v *value.Value) (more bool)
}

type observerTable struct {
	code     []instruction
	starting []int32 // by instruction: the probe that starts there, or -1
}

func (p *Program) buildObserverTable() *observerTable {
	t := &observerTable{code: slices.Clone(p.code), starting: make([]int32, len(p.code))}
	for pc := range t.starting {
		t.starting[pc] = -1
	}
	for i, probe := range p.artifact.Probes {
		if probe.Kind == bytecode.ProbeStatement {
			continue
		}
		t.starting[probe.Start] = int32(i)
		t.code[probe.Start] = instruction{op: opProbe}
		t.code[probe.End] = instruction{op: opProbe}
		if probe.Kind != bytecode.ProbeAssignment {
			t.code[probe.Else] = instruction{op: opProbe}
		}
	}
	return t
}

// dispatchObserved runs instructions until the run ends or its observer wants no more.
func (m *Machine) dispatchObserved() {
	t := m.observerTable()
	probes := m.artifact.Probes
	for more := true; more && m.result.Status == 0; {
		m.fastPath(t.code)
		if m.fuel < 0 {
			m.refuel()
		}
		pc := int32(m.next/instructionSize - 1)
		if probe := m.closeProbe(pc); probe >= 0 {
			more = m.Observer.Observe(int(probe), pc == probes[probe].End, &m.registers[probes[probe].Variable])
		}
		if probe := t.starting[pc]; probe >= 0 {
			m.openProbe(probe)
		}
		m.step(&m.code[pc])
	}
}

// Line returns the line that is being run. After a run it returns the last line that ran, or 0 if none did.
func (m *Machine) Line() bytecode.Line {
	if m.next == 0 {
		return 0
	}
	return m.current().Line
}
