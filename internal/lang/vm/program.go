// Package vm runs artifacts. It does no I/O and reads no clock: its only door
// is the frames that a run is given. Start at [Load] and [Machine.Run].
//
// All that a rule can observe here is frozen with its instruction set: results,
// costs, memory accounting and the text of errors. docs/instruction-set.md
// specifies them.
package vm

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// Program is an artifact made ready to run. It is safe for concurrent use.
type Program struct {
	artifact  *bytecode.Artifact
	code      []instruction
	shapes    []*value.Shape // of the records that the code makes
	fieldKeys []string       // of the Field instructions, in order
	variables map[string]int

	pausesWithAll bool // it has instruction set 1's checkpoint

	probes        func() *probeTable
	observerTable func() *observerTable
}

// instruction is the form that the dispatch loop reads. A register is its offset in
// bytes and a target is an instruction's, so that neither needs a multiplication.
type instruction struct {
	op         bytecode.Op
	a, b, c, d uint32
}

const (
	registerSize    = uint32(unsafe.Sizeof(value.Value{}))
	instructionSize = uint32(unsafe.Sizeof(instruction{}))
)

// Load prepares an artifact that has passed its Check.
func Load(a *bytecode.Artifact) *Program {
	p := &Program{artifact: a, code: make([]instruction, len(a.Code)), variables: map[string]int{}}
	p.pausesWithAll = hasCheckpoint(a)
	p.probes, p.observerTable = sync.OnceValue(p.buildProbes), sync.OnceValue(p.buildObserverTable)
	for i, v := range a.Variables {
		p.variables[v.Key] = i
	}
	shapes := map[int32]uint32{}
	for pc, in := range a.Code {
		var operands [4]uint32
		for i, letter := range strings.TrimSuffix(in.Op.Operands(), string(bytecode.Rest)) {
			operands[i] = uint32(in.Operands[i]) * registerSize
			if letter == bytecode.Target {
				operands[i] = uint32(in.Operands[i]) * instructionSize
			}
		}
		switch in.Op {
		case bytecode.Field:
			operands[3] = uint32(len(p.fieldKeys))
			p.fieldKeys = append(p.fieldKeys, a.Constant(in.Operands[2]).Text())
		case bytecode.MakeRecord:
			keys := in.Operands[1]
			if _, ok := shapes[keys]; !ok {
				shapes[keys] = uint32(len(p.shapes))
				p.shapes = append(p.shapes, value.NewShape(textsOf(a.Constant(keys))))
			}
			operands[3] = shapes[keys]
		}
		p.code[pc] = instruction{in.Op, operands[0], operands[1], operands[2], operands[3]}
	}
	return p
}

// InstructionSet returns the set that the artifact declares. An op whose behaviour differs between sets
// asks for it, so that a stored artifact goes on behaving as it did.
func (p *Program) InstructionSet() int { return p.artifact.InstructionSet }

func textsOf(list value.Value) []string {
	texts := make([]string, list.Len())
	for i, item := range list.Items() {
		texts[i] = item.Text()
	}
	return texts
}
