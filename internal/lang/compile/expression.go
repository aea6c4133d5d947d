package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// evaluated is an expression whose value is already in a register.
type evaluated struct {
	syntax.Pos
	register register
}

func (c *compiler) boolean(b bool) register { return c.constant(value.Bool(b)) }

// constantOf returns the value of an expression that is made of literals alone.
func (r *resolver) constantOf(e syntax.Expr) (value.Value, bool) {
	switch e := e.(type) {
	case *syntax.Literal:
		return e.Value, true
	case *syntax.Paren:
		return r.constantOf(e.X)
	case *syntax.Call:
		if e.Op == bytecode.IgnoreCase {
			pattern, ok := r.constantOf(e.Args[0])
			return value.Text(bytecode.IgnoreCaseFlag + pattern.Text()), ok && pattern.Kind() == value.KindText
		}
	case *syntax.List, *syntax.Record:
		// Every enclosing literal asks again, so the result is cached.
		v, seen := r.folded[e]
		if !seen {
			v = r.fold(e)
			r.folded[e] = v
		}
		if v != nil {
			return *v, true
		}
	}
	return value.Value{}, false
}

func (r *resolver) fold(literal syntax.Expr) *value.Value {
	var members []value.Value
	for _, e := range syntax.Children(literal) {
		v, ok := r.constantOf(e)
		if !ok {
			return nil
		}
		members = append(members, v)
	}
	record, ok := literal.(*syntax.Record)
	if !ok {
		return new(value.List(members))
	}
	fields := make([]value.Field, len(members))
	for i, v := range members {
		fields[i] = value.Field{Key: record.Keys[i], Value: v}
	}
	return new(value.Record(fields...))
}

// existing returns the register that holds e without any work, if there is one.
func (c *compiler) existing(e syntax.Expr) (register, bool) {
	switch e := e.(type) {
	case evaluated:
		return e.register, true
	case *syntax.Paren:
		return c.existing(e.X)
	case *syntax.Name:
		r := c.lookUp(e)
		// Append overwrites the element that Pop removed, which is unsafe once the list may have been copied.
		if c.popped[e.Key] && r == c.registers[e.Key] {
			c.emit(bytecode.Share, r)
		}
		return r, true
	}
	if v, ok := c.constantOf(e); ok {
		return c.constant(v), true
	}
	return 0, false
}

func (c *compiler) lookUp(n *syntax.Name) register {
	for _, b := range slices.Backward(c.bindings) {
		if b.key == n.Key {
			return b.register
		}
	}
	return c.registers[n.Key]
}

// operand returns a register that holds e. A temporary lasts until the caller releases it.
func (c *compiler) operand(e syntax.Expr) register {
	r, ok := c.existing(e)
	if !ok {
		r = c.temporary()
		c.compute(r, e)
	}
	return r
}

func (c *compiler) operands(first register, list []syntax.Expr) []register {
	registers := []register{first}
	for _, e := range list {
		registers = append(registers, c.operand(e))
	}
	return registers
}

// assign emits code that puts e in dst. It writes dst last, so that an error leaves dst unchanged.
func (c *compiler) assign(dst register, e syntax.Expr) {
	if r, ok := c.existing(e); ok {
		c.emit(bytecode.Move, dst, r)
	} else {
		c.compute(dst, e)
	}
}

func (c *compiler) compute(dst register, e syntax.Expr) {
	defer c.release(c.temporaries)
	switch e := e.(type) {
	case *syntax.Paren:
		c.compute(dst, e.X)
	case *syntax.Field:
		op := bytecode.Field
		if isPart(e) {
			op = bytecode.Part
		}
		c.emit(op, dst, c.operand(e.X), c.text(e.Key))
	case *syntax.Invoke:
		c.inline(dst, e)
	case *syntax.LookUp:
		c.lookUpInTable(dst, e)
	case *syntax.Get:
		c.get(dst, e)
	case *syntax.Call:
		c.call(dst, e)
	case *syntax.Chain:
		c.chain(dst, e)
	case *syntax.Round:
		x := c.operand(e.X)
		places := c.constant(value.Int(0))
		if e.Places != nil {
			places = c.operand(e.Places)
		}
		c.emit(e.Op, dst, x, places, c.constant(value.Int(int64(e.Mode))))
	case *syntax.List:
		c.emit(bytecode.MakeList, c.operands(dst, e.Items)...)
	case *syntax.Record:
		c.record(dst, e.Keys, c.operands(dst, e.Values)[1:])
	case *syntax.Each:
		c.each(dst, e)
	case *syntax.Reduce:
		c.reduce(dst, e)
	default:
		no, end := new(label), new(label)
		c.branch(e, false, no)
		c.emit(bytecode.Move, dst, c.boolean(true))
		c.jump(bytecode.Jump, end)
		c.place(no)
		c.emit(bytecode.Move, dst, c.boolean(false))
		c.place(end)
	}
}

func (c *compiler) call(dst register, e *syntax.Call) {
	switch e.Op {
	case bytecode.ReadCSV:
		if !e.Layout.IsEmpty() {
			c.emit(bytecode.ReadSheet, dst, c.operand(e.Args[0]), c.constant(e.Layout.Value()))
			return
		}
	case bytecode.Count, bytecode.First, bytecode.Last, bytecode.IsEmpty:
		// These keep no reference to the list, so looking at a stack does not make it shared.
		if n, ok := e.Args[0].(*syntax.Name); ok {
			c.emit(e.Op, dst, c.lookUp(n))
			return
		}
	}
	c.emit(e.Op, c.operands(dst, e.Args)...)
}

func (c *compiler) chain(dst register, e *syntax.Chain) {
	left := c.operand(e.First)
	partial := dst
	if len(e.Rest) > 1 {
		partial = c.temporary()
	}
	for i, step := range e.Rest {
		if i == len(e.Rest)-1 {
			partial = dst
		}
		before := c.temporaries
		c.emit(step.Op, partial, left, c.operand(step.X))
		c.release(before)
		left = partial
	}
}

func (c *compiler) record(dst register, keys []string, values []register) {
	last := map[string]register{}
	for i, key := range keys {
		last[key] = values[i]
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(keys)))
	operands := []register{dst, c.texts(sorted)}
	for _, key := range sorted {
		operands = append(operands, last[key])
	}
	c.emit(bytecode.MakeRecord, operands...)
}

var opposite = map[bytecode.Op]bytecode.Op{
	bytecode.JumpEqual: bytecode.JumpUnequal, bytecode.JumpUnequal: bytecode.JumpEqual,
	bytecode.JumpLess: bytecode.JumpAtLeast, bytecode.JumpAtLeast: bytecode.JumpLess,
	bytecode.JumpGreater: bytecode.JumpAtMost, bytecode.JumpAtMost: bytecode.JumpGreater,
	bytecode.JumpIf: bytecode.JumpUnless, bytecode.JumpPresent: bytecode.JumpNil,
}

// branch emits code that jumps to target if the truth of e equals sense, and otherwise falls through.
func (c *compiler) branch(e syntax.Expr, sense bool, target *label) {
	defer c.release(c.temporaries)
	jumpIf := func(op bytecode.Op, registers ...register) {
		if !sense {
			op = opposite[op]
		}
		c.jump(op, target, registers...)
	}
	switch e := e.(type) {
	case *syntax.Paren:
		c.branch(e.X, sense, target)
	case *syntax.Not:
		c.branch(e.X, !sense, target)
	case *syntax.Compare:
		jumpIf(e.Op, c.operand(e.A), c.operand(e.B))
	case *syntax.Logic:
		c.logic(e.And, e.Operands, sense, target)
	case *syntax.Between:
		x := evaluated{e.Pos, c.operand(e.X)}
		c.logic(true, []syntax.Expr{
			&syntax.Compare{Op: bytecode.JumpAtLeast, A: x, B: e.Low},
			&syntax.Compare{Op: bytecode.JumpAtMost, A: x, B: e.High},
		}, sense, target)
	case *syntax.Present:
		x := evaluated{e.Pos, c.operand(e.X)}
		if e.Keys == nil {
			jumpIf(bytecode.JumpPresent, x.register)
			return
		}
		var fields []syntax.Expr
		for _, key := range e.Keys {
			field := &syntax.Call{Op: bytecode.FieldIfAny, Args: []syntax.Expr{x, &syntax.Literal{Value: value.Text(key)}}}
			fields = append(fields, &syntax.Present{X: field})
		}
		c.logic(true, fields, sense, target)
	default:
		jumpIf(bytecode.JumpIf, c.operand(e))
	}
}

func (c *compiler) logic(and bool, operands []syntax.Expr, sense bool, target *label) {
	// Short-circuit: a false operand decides "and", and a true one decides "or".
	decided := target
	fallThrough := new(label)
	if and == sense {
		decided = fallThrough
	}
	last := len(operands) - 1
	for _, e := range operands[:last] {
		c.branch(e, !and, decided)
	}
	c.branch(operands[last], sense, target)
	c.place(fallThrough)
}
