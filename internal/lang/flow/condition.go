package flow

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// test is a condition with no "and", "or" or "not", as it applies in one box. With a value of its term that is in
// neither set, the run fails.
type test struct {
	term    *term
	subject syntax.Expr // that gives the term, or nil
	yes, no step
	setting bool // it involves configuration
}

func newTest(t *term, subject syntax.Expr, yes, no set) test {
	return test{t, subject, step{allowed: yes, stated: true}, step{allowed: no, stated: true}, t.setting}
}

// membership returns a test that no value fails.
func membership(t *term, subject syntax.Expr, yes set) test {
	return newTest(t, subject, yes, yes.complement())
}

func (t test) negated() test {
	t.yes, t.no = t.no, t.yes
	return t
}

// isOneSided reports whether t could go only one way even if no test came before it.
func (t test) isOneSided() bool {
	return !t.term.domain.overlaps(t.yes.allowed) || !t.term.domain.overlaps(t.no.allowed)
}

// split returns the runs of s in which a condition holds, and those in which it does not.
func (p *pass) split(s state, condition syntax.Expr) (yes, no state) {
	if !s.reached() {
		return s, s
	}
	switch e := condition.(type) {
	case *syntax.Paren:
		return p.split(s, e.X)
	case *syntax.Not:
		no, yes = p.split(s, e.X)
		return yes, no
	case *syntax.Logic:
		return p.splitAll(s, e.And, e.Operands)
	case *syntax.Between:
		low, high := endTests(e)
		return p.splitAll(s, true, []syntax.Expr{low, high})
	case *syntax.Present:
		if e.Keys != nil {
			return p.splitFields(s, e)
		}
	case *syntax.Literal: // "While true" must be understood even with no budget left
		if e.Value.Kind() == value.KindBool {
			return choose(e.Value.Bool(), s, state{}), choose(e.Value.Bool(), state{}, s)
		}
	}
	return p.splitBy(p.assume(s, condition), func(b *box) test { return p.test(b, condition) })
}

// endTests returns the two comparisons that a "between" stands for.
func endTests(e *syntax.Between) (low, high *syntax.Compare) {
	low = &syntax.Compare{Op: bytecode.JumpAtLeast, A: e.X, B: e.Low}
	high = &syntax.Compare{Op: bytecode.JumpAtMost, A: e.X, B: e.High}
	return low, high
}

// splitAll splits s by conditions that are joined by "and", or else by "or".
func (p *pass) splitAll(s state, and bool, conditions []syntax.Expr) (yes, no state) {
	var decided state
	for _, e := range conditions {
		holds, fails := p.split(s, e)
		decided = p.either(decided, choose(and, fails, holds))
		s = choose(and, holds, fails)
	}
	return choose(and, s, decided), choose(and, decided, s)
}

// splitFields splits s by "has fields", which unlike reading a field works on any value.
func (p *pass) splitFields(s state, e *syntax.Present) (yes, no state) {
	yes = p.assume(s, e.X)
	for _, key := range e.Keys {
		var lacking state
		yes, lacking = p.splitBy(yes, func(b *box) test {
			return membership(p.field(p.term(b, e.X), key), &syntax.Field{X: e.X, Key: key}, present)
		})
		no = p.either(no, lacking)
	}
	return yes, no
}

func (p *pass) splitBy(s state, testIn func(*box) test) (yes, no state) {
	if !s.reached() {
		return s, s
	}
	for _, b := range s.boxes {
		if p.exhausted() {
			return p.givenUp(), p.givenUp()
		}
		t := testIn(b)
		p.admit(&yes, b, t)
		p.admit(&no, b, t.negated())
	}
	if p.goal != prove && !yes.reached() && !no.reached() {
		// The test always fails. That is a mistake of another kind, and its error says more than a dead branch would.
		return s, s
	}
	return yes, no
}

// admit adds to s the part of b in which t holds.
func (p *pass) admit(s *state, b *box, t test) {
	p.spend(cost(t.yes.allowed, t.term.domain))
	switch {
	case p.goal == findDead && t.setting && t.isOneSided():
		s.boxes = append(s.boxes, b) // with another setting, this could go the other way
	case p.goal == prove && !t.term.isProvable() && !p.values(b, t.term).within(t.yes.allowed):
		// The caller cannot make it go this way, and it does not have to.
	default:
		if part := p.narrow(b, t.term, t.yes); part != nil {
			s.boxes = append(s.boxes, part)
		} else {
			s.conflict = &conflict{box: b, test: t, next: s.conflict}
		}
	}
}

func (p *pass) test(b *box, condition syntax.Expr) test {
	switch e := condition.(type) {
	case *syntax.Compare:
		return p.comparison(b, e)
	case *syntax.Present:
		t := membership(p.term(b, e.X), e.X, present)
		t.yes.unequal = []value.Value{{}}
		return t
	case *syntax.Call:
		if t, ok := p.builtinTest(b, e); ok {
			return t
		}
	}
	t := p.term(b, condition)
	no := only(falseClass)
	// The nil of an unassigned name counts as false wherever it is copied to. Only what comes from outside cannot be it.
	if p.goal != prove && !t.controlled || p.isUnassigned(b, condition) {
		no = classes(nilClass, falseClass)
	}
	return newTest(t, condition, only(trueClass), no)
}

// isUnassigned reports whether e is a name that the rule assigns and, in b, has not yet. It then counts as false.
func (p *pass) isUnassigned(b *box, e syntax.Expr) bool {
	n, ok := e.(*syntax.Name)
	if !ok {
		return false
	}
	v := p.variable(n.Key)
	_, assigned := b.findBinding(v)
	return v.bound && !v.declared && !assigned
}

// propertySets has the values for which each test of one operand holds.
var propertySets = map[bytecode.Op]set{
	bytecode.IsEmpty: emptyValues,
	bytecode.IsBlank: union(onlyNil, only(blank)),
	bytecode.IsGiven: present.without(emptyText),
}

// shapeSets has the values that match the common type words.
var shapeSets = map[string]set{
	"text": texts, "string": texts, "number": numbers, "boolean": booleans, "list": lists, "record": records,
}

func (p *pass) builtinTest(b *box, e *syntax.Call) (test, bool) {
	if yes := propertySets[e.Op]; yes != nil {
		return membership(p.term(b, e.Args[0]), e.Args[0], yes), true
	}
	switch e.Op {
	case bytecode.Ordered:
		t := p.comparison(b, &syntax.Compare{Op: bytecode.JumpAtMost, A: e.Args[0], B: e.Args[1]})
		t.no.allowed = t.yes.allowed.complement() // values that have no order do not fail here
		return t, true
	case bytecode.HasShape:
		if word, ok := e.Args[1].(*syntax.Literal); ok && word.Value.Len() <= longestText {
			yes := shapeSets[strings.ToLower(word.Value.Text())]
			return membership(p.term(b, e.Args[0]), e.Args[0], yes), yes != nil
		}
	case bytecode.IsIn:
		if list := p.term(b, e.Args[1]); list.constant != nil && list.constant.Kind() == value.KindList {
			return p.listTest(p.term(b, e.Args[0]), e.Args[0], list), true
		}
	}
	return test{}, false
}

func (p *pass) listTest(x *term, subject syntax.Expr, list *term) test {
	items := list.constant.Items()
	if list.members == nil {
		p.spend(32 * len(items))
		list.members = setOfAll(items)
		refused := []set{list.members}
		for _, item := range items {
			refused = append(refused, lookAlikes(item))
		}
		list.others = union(refused...).complement()
	}
	t := newTest(x, subject, list.members, list.others)
	t.no.unequal = items
	t.setting = t.setting || list.setting
	return t
}
