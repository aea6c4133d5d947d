package flow

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// A proof takes the statements on its path to succeed. So that its example is not one that they would plainly refuse,
// it keeps their operands to values that are safe. Asking for too much here can only lose a proof.

var (
	// Nil is left out, and so is text that "plus" would not know whether to add or to join.
	addends  = classes(integer, plainText).without(only(numeral))
	divisors = numbers.without(zero)
)

// assume returns the runs of s in which e can be evaluated. Only a proof leaves any out.
func (p *pass) assume(s state, e syntax.Expr) state {
	if p.goal != prove || !s.reached() {
		return s
	}
	p.spend(1)
	operands := syntax.Children(e)
	switch e := e.(type) {
	case *syntax.Field:
		s = p.each(s, func(b *box) *box {
			computes := mayCompute(e, p.term(b, e.X))
			return p.restrict(b, e.X, union(records, choose(computes, orderable, onlyNil)))
		})
	case *syntax.Chain:
		s = p.need(s, e.First, choose(e.Rest[0].Op == bytecode.Add, addends, numbers))
		for _, next := range e.Rest {
			s = p.need(s, next.X, rightOperands(next.Op))
		}
	case *syntax.Round:
		s = p.need(s, e.X, numbers)
	case *syntax.Each:
		return p.assume(p.need(s, e.List, lists), e.List)
	case *syntax.Reduce:
		return p.assume(p.need(s, e.List, lists), e.List)
	case *syntax.Call:
		s = p.assumeArguments(s, e)
	case *syntax.Compare:
		s = p.assumeCompared(s, e)
	case *syntax.Between:
		low, high := endTests(e)
		s = p.assumeCompared(s, low)
		s = p.assumeCompared(s, high)
	case *syntax.Logic, *syntax.Not:
		for _, operand := range operands {
			s = p.assumeCondition(s, operand)
		}
		return s
	case *syntax.Invoke:
		if p.callsExit {
			return state{}
		}
		for _, argument := range e.Args {
			s = p.need(s, argument, present)
		}
	case *syntax.LookUp:
		// The table may refuse just the values that later tests leave out.
		if e.Default == nil && p.readsTracked(e) {
			return state{}
		}
	case *syntax.Get:
		if e.Default == nil && p.readsTracked(e) {
			return state{}
		}
		s = p.need(p.need(s, e.Key, present), e.Record, records)
	}
	for _, operand := range operands {
		s = p.assume(s, operand)
	}
	return s
}

func rightOperands(op bytecode.Op) set {
	switch op {
	case bytecode.Add:
		return addends
	case bytecode.Divide, bytecode.FloorDivide, bytecode.Modulo:
		return divisors
	}
	return numbers
}

func (p *pass) assumeArguments(s state, e *syntax.Call) state {
	if propertySets[e.Op] != nil {
		return s
	}
	switch e.Op {
	case bytecode.HasShape, bytecode.Ordered, bytecode.Includes, bytecode.Fits:
		return s
	case bytecode.IsIn:
		return p.need(s, e.Args[1], lists)
	case bytecode.Count, bytecode.First, bytecode.Last, bytecode.Sum, bytecode.Average, bytecode.Minimum, bytecode.Maximum:
		return p.need(s, e.Args[0], lists)
	case bytecode.Contains:
		s = p.need(s, e.Args[0], union(lists, texts))
	case bytecode.StartsWith, bytecode.EndsWith:
		s = p.need(s, e.Args[0], texts)
	}
	for _, argument := range e.Args {
		s = p.need(s, argument, present)
	}
	return s
}

func (p *pass) assumeCompared(s state, e *syntax.Compare) state {
	s = p.each(s, func(b *box) *box {
		t := p.comparison(b, e)
		if t.subject == nil || !t.term.controlled {
			return b
		}
		return p.narrow(b, t.term, step{allowed: p.union(t.yes.allowed, t.no.allowed)})
	})
	if isEquality(e.Op) {
		return s
	}
	return p.need(p.need(s, e.A, orderable), e.B, orderable)
}

func (p *pass) assumeCondition(s state, e syntax.Expr) state {
	e = syntax.WithoutParens(e)
	return p.each(p.assume(s, e), func(b *box) *box {
		return choose(p.isUnassigned(b, e), b, p.restrict(b, e, booleans))
	})
}

func (p *pass) assumeParts(s state, statement syntax.Stmt) state {
	if p.goal != prove {
		return s
	}
	p.spend(1)
	parts := partsOf(statement)
	for _, e := range parts.conditions {
		s = p.assumeCondition(s, e)
	}
	for _, e := range append(parts.examined, parts.values...) {
		s = p.assume(s, e)
	}
	switch statement := statement.(type) {
	case *syntax.ForEach:
		s = p.need(s, statement.List, lists)
	case *syntax.Pop:
		s = p.need(s, statement.From, union(onlyNil, lists))
	case *syntax.Append:
		s = p.need(s, statement.Target, union(onlyNil, lists))
	case *syntax.Assign:
		if statement.Path != nil {
			s = p.need(s, statement.Target, union(onlyNil, records))
		}
	}
	return s
}

// need returns the runs of s in which e has an allowed value.
func (p *pass) need(s state, e syntax.Expr, allowed set) state {
	return p.each(s, func(b *box) *box { return p.restrict(b, e, allowed) })
}

func (p *pass) restrict(b *box, e syntax.Expr, allowed set) *box {
	if _, ok := e.(*syntax.Literal); ok { // the parser fills in nil for an operand that is left out
		return b
	}
	t := p.term(b, e)
	if t.controlled {
		return p.narrow(b, t, step{allowed: allowed})
	}
	return choose(p.values(b, t).overlaps(allowed), b, nil)
}

func (p *pass) readsTracked(e syntax.Expr) bool {
	p.spend(1)
	if n, ok := e.(*syntax.Name); ok {
		return p.variable(n.Key).tracked
	}
	for _, operand := range syntax.Children(e) {
		if p.readsTracked(operand) {
			return true
		}
	}
	return false
}
