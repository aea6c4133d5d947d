// Package compile turns a parsed rule into an artifact. Start at [Program].
package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// Program resolves and compiles p. It adds what it finds to p's errors and
// warnings, and returns nil if there are errors.
func Program(p *syntax.Program) *bytecode.Artifact {
	if len(p.Errors) > 0 {
		return nil
	}
	r := resolve(p)
	if len(p.Errors) > 0 {
		return nil
	}
	c := &compiler{resolver: r, constantsByText: map[string]register{}}
	c.block(p.Body)
	c.line = 0
	c.emit(bytecode.Finish)
	a := c.link()
	a.InstructionSet = a.LowestInstructionSet()
	return a
}

// A register is a variable's number or, until link has laid them all out, a
// temporary's or a constant's number with a mark.
type register int32

const (
	temporaryMark register = 1 << 28
	constantMark  register = 1 << 29
)

// A label is a place in the code that may not have been reached yet.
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

	temporaries, mostTemporaries int
	private                      []binding // of the enclosing list forms, innermost last

	line            bytecode.Line
	catch           *label
	exit, nextRound *label // of the innermost loop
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
	c.code = append(c.code, instruction{op, registers, target, c.catch, c.line})
}

func (c *compiler) place(l *label) { l.pc = int32(len(c.code)) }

func (c *compiler) here() *label { return &label{int32(len(c.code))} }

func (c *compiler) temporary() register {
	c.temporaries++
	c.mostTemporaries = max(c.mostTemporaries, c.temporaries)
	return temporaryMark | register(c.temporaries-1)
}

// release frees the temporaries made since there were n.
func (c *compiler) release(n int) { c.temporaries = n }

func (c *compiler) constant(v value.Value) register {
	text := v.String()
	r, ok := c.constantsByText[text]
	if !ok {
		r = constantMark | register(len(c.constants))
		c.constants, c.constantsByText[text] = append(c.constants, v), r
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

// watch adds a probe that starts at the next instruction.
func (c *compiler) watch(kind bytecode.ProbeKind, variable register, end, otherwise *label) {
	p := bytecode.Probe{Kind: kind, Line: c.line, Start: int32(len(c.code)), Variable: int32(variable)}
	c.probes = append(c.probes, probe{p, end, otherwise})
}

// link gives registers and labels their final numbers.
func (c *compiler) link() *bytecode.Artifact {
	a := &bytecode.Artifact{
		Header:      c.Header,
		Files:       c.Files,
		Variables:   c.variables,
		Temporaries: c.mostTemporaries,
		Constants:   c.constants,
		Code:        make([]bytecode.Instruction, len(c.code)),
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
			case r&constantMark != 0:
				r = r&^constantMark + register(a.FirstConstant())
			case r&temporaryMark != 0:
				r = r&^temporaryMark + register(len(a.Variables))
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
