// Package vm runs artifacts. It does no I/O and reads no clock: a run reaches the outside only through the frames
// that it is given. Start at [Load] and [Machine.Run]. dispatch.go runs instructions, builtins.go lists the
// function behind each built-in, and meter.go counts instructions and memory.
//
// Everything that a rule can observe here is frozen with its instruction set: results, costs, memory accounting
// and the text of errors. docs/formats.md specifies them.
package vm

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/value"
)

// Program is an artifact made ready to run. It is safe for concurrent use.
type Program struct {
	artifact   *bytecode.Artifact
	code       []instruction
	shapes     []*value.Shape // of the records that the code makes
	fieldSites []fieldSite    // in the order of the code
	variables  map[string]int
	initial    []value.Value // of the variables
	tables     []indexedTable
	zones      map[string]*calendar.Zone
	own        ownFiles

	strict      bool // a slip stops the run; see slips.go
	mustRespond bool // reaching the end is a slip

	hasOldPause bool // the code has the op checkpoint; see old_pause.go

	fieldKeys     func() map[string]bool
	probes        func() *probeTable
	observerTable func() *observerTable
}

// instruction is the form that the dispatch loop reads. Registers and jump targets are byte offsets, so that
// neither needs a multiplication. In a Field or a MakeRecord, d is an index into fieldSites or shapes,
// and in a LookUp into tables.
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
	p.hasOldPause = hasCheckpoint(a)
	p.strict = a.InstructionSet >= bytecode.StrictSet
	p.initial = p.initialValues()
	p.zones = map[string]*calendar.Zone{}
	for _, z := range a.Zones {
		p.zones[z.Name] = z
	}
	p.own = indexOwnFiles(a)
	p.fieldKeys = sync.OnceValue(p.findFieldKeys)
	p.probes = sync.OnceValue(p.buildProbes)
	p.observerTable = sync.OnceValue(p.buildObserverTable)
	for i, v := range a.Variables {
		p.variables[v.Key] = i
	}
	tableNumbers := map[string]uint32{}
	for i, t := range a.Tables {
		tableNumbers[t.Name] = uint32(i)
		p.tables = append(p.tables, indexedTable{t, sync.OnceValue(func() *table.Index { return table.NewIndex(t) })})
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
		case bytecode.Field, bytecode.FieldIfAny, bytecode.Part:
			operands[3] = uint32(len(p.fieldSites))
			missing := origin{Kind: missingField, Index: int32(pc)}
			p.fieldSites = append(p.fieldSites, fieldSite{a.Constant(in.Operands[2]).Text(), missing})
		case bytecode.LookUp:
			operands[3] = tableNumbers[a.Constant(in.Operands[1]).Text()]
		case bytecode.Respond:
			p.mustRespond = p.strict && a.Header.ID != ""
		case bytecode.MakeRecord:
			keys := in.Operands[1]
			if _, ok := shapes[keys]; !ok {
				shapes[keys] = uint32(len(p.shapes))
				p.shapes = append(p.shapes, value.NewShape(textsOf(a.Constant(keys))))
			}
			operands[3] = shapes[keys]
		}
		p.code[pc] = instruction{op: in.Op, a: operands[0], b: operands[1], c: operands[2], d: operands[3]}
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
