// Package compile turns a parsed rule into an artifact. Start at [Program]. The resolver gives each variable a
// register, expands short forms, reads the tables and a governed rule's own files, and reports errors and misreadings.
// The type checker and package flow then report the slips that can be known without a run. Last, the compiler emits
// code.
package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/flow"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// Program resolves and compiles p. It adds what it finds to p's errors and
// warnings, and returns nil if there are errors.
func Program(p *syntax.Program, files Files) *bytecode.Artifact {
	if len(p.Errors) > 0 {
		return nil
	}
	r := resolve(p, files)
	if len(p.Errors) == 0 {
		flow.Check(p)
	}
	if len(p.Errors) > 0 {
		return nil
	}
	c := &compiler{resolver: r, constantsByText: map[string]register{}}
	c.block(p.Body)
	c.line = 0
	c.emit(bytecode.Finish)
	a := c.link()
	r.freezeZones(a)
	if len(p.Errors) > 0 {
		return nil
	}
	a.InstructionSet = max(a.LowestInstructionSet(), bytecode.StrictSet)
	return a
}

// A register is a variable's number. Until link lays out all the registers, it can also be the number of a
// temporary or a constant, with one of these flags set.
type register int32

const (
	temporaryFlag register = 1 << 28
	constantFlag  register = 1 << 29
)

// A label is a position in the code. It can be used as a jump target before its position is known.
type label struct{ pc int32 }

type instruction struct {
	op            bytecode.Op
	registers     []register
	target, catch *label
	line          bytecode.Line
}

type probe struct {
	bytecode.Probe
	end, otherwise *label
}

type compiler struct {
	*resolver
	code   []instruction
	probes []probe

	constants       []value.Value
	constantsByText map[string]register

	temporaries, maxTemporaries int
	frame
}

// frame is where the compiler is in the rule, or in the function that it is compiling in.
type frame struct {
	bindings []binding // of the enclosing list forms, innermost last

	line                bytecode.Line
	catch               *label
	exit, nextIteration *label // of the innermost loop

	result   register // of the function
	returned *label
}

type binding struct {
	key      string
	register register
}

func (c *compiler) emit(op bytecode.Op, registers ...register) { c.jump(op, nil, registers...) }

func (c *compiler) jump(op bytecode.Op, target *label, registers ...register) {
	if len(c.code) == cap(c.code) { // append's own growth is slow on a rule of megabytes
		c.code = slices.Grow(c.code, len(c.code))
	}
	c.code = append(c.code, instruction{op: op, registers: registers, target: target, catch: c.catch, line: c.line})
}

func (c *compiler) place(l *label) { l.pc = int32(len(c.code)) }

func (c *compiler) here() *label { return &label{int32(len(c.code))} }

func (c *compiler) temporary() register {
	c.temporaries++
	c.maxTemporaries = max(c.maxTemporaries, c.temporaries)
	return temporaryFlag | register(c.temporaries-1)
}

// release frees the temporaries made since there were n.
func (c *compiler) release(n int) { c.temporaries = n }

func (c *compiler) constant(v value.Value) register {
	text := v.String()
	r, ok := c.constantsByText[text]
	if !ok {
		r = constantFlag | register(len(c.constants))
		c.constants = append(c.constants, v)
		c.constantsByText[text] = r
	}
	return r
}

func (c *compiler) text(s string) register { return c.constant(value.Text(s)) }

func (c *compiler) texts(list []string) register {
	items := make([]value.Value, len(list))
	for i, s := range list {
		items[i] = value.Text(s)
	}
	return c.constant(value.List(items))
}

// addProbe adds a probe that starts at the next instruction.
func (c *compiler) addProbe(kind bytecode.ProbeKind, variable register, end, otherwise *label) {
	p := bytecode.Probe{Kind: kind, Line: c.line, Start: int32(len(c.code)), Variable: int32(variable)}
	c.probes = append(c.probes, probe{p, end, otherwise})
}

// link gives registers and labels their final numbers.
func (c *compiler) link() *bytecode.Artifact {
	a := &bytecode.Artifact{
		Header:      c.Header,
		Files:       c.Files,
		Variables:   c.variables,
		Temporaries: c.maxTemporaries,
		Constants:   c.constants,
		Code:        make([]bytecode.Instruction, len(c.code)),
		Data:        c.data,
		Written:     c.written,
	}
	for _, d := range c.Tables {
		a.Tables = append(a.Tables, c.tables[d.Name.Key].Table)
	}
	pc := func(l *label) int32 {
		if l == nil {
			return 0
		}
		return l.pc
	}
	for i, in := range c.code {
		operands := make([]int32, 0, len(in.registers)+1)
		for _, r := range in.registers {
			switch {
			case r&constantFlag != 0:
				r = (r &^ constantFlag) + register(a.FirstConstant())
			case r&temporaryFlag != 0:
				r = (r &^ temporaryFlag) + register(len(a.Variables))
			}
			operands = append(operands, int32(r))
		}
		if in.target != nil {
			operands = append(operands, in.target.pc)
		}
		a.Code[i] = bytecode.Instruction{Op: in.op, Operands: slices.Clip(operands), Line: in.line, Catch: pc(in.catch)}
	}
	for _, p := range c.probes {
		p.End, p.Else = pc(p.end), pc(p.otherwise)
		a.Probes = append(a.Probes, p.Probe)
	}
	return a
}
