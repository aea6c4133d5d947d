package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
)

func (c *compiler) block(body []syntax.Stmt) {
	for _, s := range body {
		c.begin(s.Position())
		c.statement(s)
	}
}

// begin starts the code of a statement.
func (c *compiler) begin(at syntax.Pos) {
	c.line = at.Line
	c.addProbe(bytecode.ProbeStatement, 0, nil, nil)
}

// assigning runs emit, whose code gives the variable n a value.
func (c *compiler) assigning(n *syntax.Name, emit func(variable register)) {
	end := new(label)
	c.addProbe(bytecode.ProbeAssignment, c.registers[n.Key], end, nil)
	emit(c.registers[n.Key])
	c.place(end)
}

// decide is like branch, for a statement's condition. It also adds the probe that reports the condition's result.
func (c *compiler) decide(condition syntax.Expr, sense bool, target *label) {
	fallThrough := new(label)
	if sense {
		c.addProbe(bytecode.ProbeCondition, 0, target, fallThrough)
	} else {
		c.addProbe(bytecode.ProbeCondition, 0, fallThrough, target)
	}
	c.branch(condition, sense, target)
	c.place(fallThrough)
}

func (c *compiler) statement(s syntax.Stmt) {
	defer c.release(c.temporaries)
	switch s := s.(type) {
	case *syntax.Guarded:
		end := new(label)
		c.decide(s.Condition, false, end)
		c.statement(s.Stmt)
		c.place(end)
	case *syntax.Assign:
		c.assigning(s.Target, func(v register) {
			if s.Path == nil {
				c.assign(v, s.Value)
			} else {
				c.emit(bytecode.SetField, v, v, c.texts(s.Path), c.operand(s.Value))
			}
		})
	case *syntax.Append:
		c.assigning(s.Target, func(v register) { c.emit(bytecode.Append, v, c.operand(s.Value)) })
	case *syntax.Pop:
		c.assigning(s.Target, func(v register) { c.emit(bytecode.Pop, c.registers[s.From.Key], v) })
	case *syntax.Ask:
		c.assigning(s.Target, func(v register) { c.emit(bytecode.Ask, v, c.text(s.Target.Key)) })
	case *syntax.Do:
		c.emit(s.Op, c.operand(s.X))
	case *syntax.Return:
		c.assign(c.result, s.X)
		c.jump(bytecode.Jump, c.returned)
	case *syntax.Effect:
		c.operand(s.Call)
	case *syntax.Require:
		met := new(label)
		c.decide(s.Condition, true, met)
		c.emit(bytecode.Fail, c.operand(s.Message))
		c.place(met)
	case *syntax.Check:
		c.check(s)
	case *syntax.Checkpoint:
		c.checkpoint(s)
	case *syntax.Choice:
		c.choice(s)
	case *syntax.Try:
		c.try(s)
	case *syntax.While:
		c.loop(s.Pos, s.Body, func(body *label) { c.decide(s.Condition, !s.Until, body) })
	case *syntax.ForEach:
		list := c.temporary()
		index := c.temporary()
		variable := c.registers[s.Target.Key]
		c.emit(bytecode.Each, list, index, c.operand(s.List))
		c.loop(s.Pos, s.Body, func(body *label) {
			c.addProbe(bytecode.ProbeLoop, variable, body, c.exit)
			c.jump(bytecode.Next, body, variable, list, index)
		})
	case *syntax.Leave:
		if s.Continue {
			c.jump(bytecode.Jump, c.nextIteration)
		} else {
			c.jump(bytecode.Jump, c.exit)
		}
	}
}

// loop emits the test after the body, so that each iteration takes one jump.
func (c *compiler) loop(at syntax.Pos, body []syntax.Stmt, test func(body *label)) {
	outerExit := c.exit
	outerNext := c.nextIteration
	c.exit, c.nextIteration = new(label), new(label)
	c.jump(bytecode.Jump, c.nextIteration)
	start := c.here()
	c.block(body)
	c.place(c.nextIteration)
	c.line = at.Line
	test(start)
	c.place(c.exit)
	c.exit = outerExit
	c.nextIteration = outerNext
}

func (c *compiler) choice(s *syntax.Choice) {
	var subject syntax.Expr
	if s.Subject != nil {
		subject = evaluated{s.Pos, c.operand(s.Subject)}
	}
	end := new(label)
	for i, arm := range s.Arms {
		test := arm.Test
		next := new(label)
		if subject != nil {
			test = &syntax.Compare{Op: bytecode.JumpEqual, A: subject, B: test}
		}
		if arm.Pos != s.Pos {
			c.begin(arm.Pos)
		}
		c.decide(test, false, next)
		c.block(arm.Body)
		if i+1 < len(s.Arms) || s.Otherwise != nil {
			c.jump(bytecode.Jump, end)
		}
		c.place(next)
	}
	c.block(s.Otherwise)
	c.place(end)
}

// try emits no code to enter the block: each instruction inside it records where its errors go.
func (c *compiler) try(s *syntax.Try) {
	outer := c.catch
	caught := new(label)
	end := new(label)
	c.catch = caught
	c.block(s.Body)
	c.catch = outer
	c.jump(bytecode.Jump, end)
	c.place(caught)
	// The move changes nothing. It gives the probe an instruction that is reached only after an error.
	c.line = s.Line
	c.assigning(&syntax.Name{Key: bytecode.LastError}, func(v register) { c.emit(bytecode.Move, v, v) })
	c.block(s.Otherwise)
	c.place(end)
}

func (c *compiler) check(s *syntax.Check) {
	subject := evaluated{s.Pos, c.operand(s.Subject)}
	other := evaluated{Pos: s.Pos}
	if s.Other != nil {
		other.register = c.operand(s.Other)
	}
	met := new(label)
	passed := c.temporary()
	end := new(label)
	c.decide(s.Test(subject, other), true, met)
	c.emit(bytecode.Move, passed, c.boolean(false))
	c.jump(bytecode.Jump, end)
	c.place(met)
	c.emit(bytecode.Move, passed, c.boolean(true))
	c.place(end)
	if s.Fatal {
		c.emit(bytecode.Validate, passed, subject.register, c.text(s.Label))
	} else {
		c.emit(bytecode.Expect, passed, c.text(s.Label))
	}
}

func (c *compiler) checkpoint(s *syntax.Checkpoint) {
	var keys []string
	for _, n := range s.Asking {
		keys = append(keys, n.Key)
	}
	slices.Sort(keys)
	answer := c.temporary()
	operands := []register{answer, c.operand(s.Prompt), c.texts(keys), c.text(s.Context)}
	for _, n := range s.Showing {
		operands = append(operands, c.registers[n.Key])
	}
	c.emit(bytecode.Pause, operands...)
	for _, n := range s.Asking {
		c.assigning(n, func(v register) { c.emit(bytecode.Field, v, answer, c.text(n.Key)) })
	}
}
