package flow

import (
	"github.com/reprise/reprise/internal/lang/syntax"
)

// A loop's body is followed once. To rule something out, that pass stands for every iteration, so it starts with what
// the body assigns forgotten. In a proof it is the first iteration.

// loopExits gathers the runs that leave the body of a loop early.
type loopExits struct{ broken, continued state }

func (p *pass) leave(l *syntax.Leave, s state) {
	switch {
	case p.loop == nil: // the resolver reports that
	case l.Continue:
		p.loop.continued = p.either(p.loop.continued, s)
	default:
		p.loop.broken = p.either(p.loop.broken, s)
	}
}

// iterate returns the runs of s that are ready for the next iteration, and those that met a Break.
func (p *pass) iterate(body []syntax.Stmt, s state) (again, broken state) {
	outer := p.loop
	exits := new(loopExits)
	p.loop = exits
	s = p.block(body, s)
	p.loop = outer
	return p.either(s, exits.continued), exits.broken
}

func (p *pass) while(w *syntax.While, s state) state {
	split := func(s state) (inside, done state) {
		p.at = w.Pos
		yes, no := p.split(s, w.Condition)
		return choose(w.Until, no, yes), choose(w.Until, yes, no)
	}
	entered, skipped := split(s)
	if !entered.reached() {
		p.warnOfBranch(w.Pos, w.Condition, !w.Until, entered)
		return skipped
	}
	if p.goal != prove {
		entered, _ = split(p.forget(entered, w.Body))
	}
	again, broken := p.iterate(w.Body, entered)
	_, done := split(again)
	return p.either(skipped, p.either(done, broken))
}

func (p *pass) forEach(f *syntax.ForEach, s state) state {
	none := only(emptyList)
	if p.goal != prove {
		none = emptyValues
	}
	entered, skipped := p.splitBy(p.assume(s, f.List), func(b *box) test {
		return membership(p.term(b, f.List), f.List, none).negated()
	})
	if p.goal == prove {
		return skipped
	}
	if !entered.reached() {
		p.warnOfEmptyLoop(f)
		return skipped
	}
	element := p.elementOf(entered, f.List)
	entered = p.set(p.forget(entered, f.Body), f.Target.Key, func(*box) *term { return element })
	again, broken := p.iterate(f.Body, entered)
	return p.either(skipped, p.either(again, broken))
}

// elementOf returns a term for an element of list, as that is in s.
func (p *pass) elementOf(s state, list syntax.Expr) *term {
	element := p.unknown(anything)
	if !p.exhausted() {
		typed := p.term(s.boxes[0], list).typed
		alike := p.each(s, func(b *box) *box { return choose(p.term(b, list).typed == typed, b, nil) })
		if typed != nil && len(alike.boxes) == len(s.boxes) {
			p.declare(element, typed.Element)
		}
	}
	return element
}

// forget returns s after any number of the statements in body have run, in any order.
func (p *pass) forget(s state, body []syntax.Stmt) state {
	if p.exhausted() {
		return choose(s.reached(), p.givenUp(), s)
	}
	var keys []string
	assigned := map[string][]set{}
	walk(body, func(statement syntax.Stmt) {
		p.spend(2)
		for _, key := range written(statement) {
			if !p.variable(key).tracked {
				continue
			}
			if assigned[key] == nil {
				keys = append(keys, key)
			}
			p.spend(16)
			assigned[key] = append(assigned[key], writtenValues(statement))
		}
	})
	for _, key := range keys {
		values := union(assigned[key]...)
		s = p.set(s, key, func(b *box) *term {
			return p.unknown(p.union(values, p.values(b, p.held(b, p.variable(key)))))
		})
	}
	return s
}

// writtenValues returns the values that a statement may give the variables that it changes, whatever the state.
func writtenValues(s syntax.Stmt) set {
	switch s := s.(type) {
	case *syntax.Append:
		return only(filledList)
	case *syntax.Assign:
		literal, isLiteral := s.Value.(*syntax.Literal)
		switch {
		case s.Path != nil:
			return records
		case isLiteral:
			return setOf(literal.Value)
		case isCondition(s.Value):
			return booleans
		}
	}
	return anything
}
