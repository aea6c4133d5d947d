package flow

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// mirrored gives the comparison that says the same with its operands swapped.
var mirrored = map[bytecode.Op]bytecode.Op{
	bytecode.JumpEqual: bytecode.JumpEqual, bytecode.JumpUnequal: bytecode.JumpUnequal,
	bytecode.JumpLess: bytecode.JumpGreater, bytecode.JumpGreater: bytecode.JumpLess,
	bytecode.JumpAtMost: bytecode.JumpAtLeast, bytecode.JumpAtLeast: bytecode.JumpAtMost,
}

func isEquality(op bytecode.Op) bool { return op == bytecode.JumpEqual || op == bytecode.JumpUnequal }

// isPoint reports whether t is a constant that sets tell from every other value.
func (t *term) isPoint() bool { return t.constant != nil && isSingle(*t.constant) }

func (p *pass) comparison(b *box, e *syntax.Compare) test {
	if _, known := mirrored[e.Op]; !known {
		return newTest(p.term(b, e), nil, only(trueClass), only(falseClass))
	}
	x, y := p.term(b, e.A), p.term(b, e.B)
	_, literalFirst := e.A.(*syntax.Literal)
	var t test
	switch {
	case x.isPoint() && (!y.isPoint() || literalFirst):
		t = p.withConstant(y, e.B, mirrored[e.Op], *x.constant)
	case y.isPoint():
		t = p.withConstant(x, e.A, e.Op, *y.constant)
	case x.id <= y.id:
		t = p.relationTest(b, x, e.Op, y)
	default:
		t = p.relationTest(b, y, mirrored[e.Op], x)
	}
	t.setting = x.setting || y.setting
	return t
}

func (p *pass) withConstant(x *term, subject syntax.Expr, op bytecode.Op, c value.Value) test {
	p.spend(10)
	if isEquality(op) {
		t := membership(x, subject, setOf(c))
		t.no.allowed = t.no.allowed.without(lookAlikes(c))
		t.no.unequal = []value.Value{c}
		return choose(op == bytecode.JumpEqual, t, t.negated())
	}
	below, above := around(c, op == bytecode.JumpAtMost || op == bytecode.JumpGreater)
	t := newTest(x, subject, below, above)
	return choose(op == bytecode.JumpLess || op == bytecode.JumpAtMost, t, t.negated())
}

// The ways in which two values can be related. A term of relationForm has one of these whole numbers as its value, so
// every comparison of the same two terms is a test of one term.
const (
	less = iota
	tied // they differ but order the same, as "1" and "1.0" do
	same // and they have an order
	greater
	sameUnordered
	otherUnordered
)

// outcomes has the relations for which each comparison holds.
var outcomes = map[bytecode.Op]set{
	bytecode.JumpLess:    wholeNumbers(less, less),
	bytecode.JumpAtMost:  wholeNumbers(less, same),
	bytecode.JumpAtLeast: wholeNumbers(tied, greater),
	bytecode.JumpGreater: wholeNumbers(greater, greater),
	bytecode.JumpEqual:   equalRelations,
	bytecode.JumpUnequal: allRelations.without(equalRelations),
}

var (
	allRelations     = wholeNumbers(less, otherUnordered)
	orderedRelations = wholeNumbers(less, greater)
	equalRelations   = union(wholeNumbers(same, same), wholeNumbers(sameUnordered, sameUnordered))
)

func (p *pass) relationTest(b *box, x *term, op bytecode.Op, y *term) test {
	relation := p.made(recipe{form: relationForm, a: x, b: y}, func(t *term) {
		t.domain = choose(x == y, equalRelations, allRelations)
		t.computedBy(relate, x, y)
	})
	possible := orderedRelations
	if isEquality(op) {
		possible = allRelations
		// A number ties only with text that spells it, and "is" fails on those.
		xs, ys := p.values(b, x), p.values(b, y)
		if xs.within(numbers) || ys.within(numbers) || xs.within(only(date)) && ys.within(only(date)) {
			possible = possible.without(wholeNumbers(tied, tied))
		}
	}
	return newTest(relation, nil, possible.intersect(outcomes[op]), possible.without(outcomes[op]))
}

// relate is the formula of a relation. It does not offer a tie, on which "is" may fail.
func relate(a, b value.Value) (value.Value, bool) {
	if !isSingle(a) || !isSingle(b) {
		return value.Value{}, false
	}
	x, y := place(a), place(b)
	first, last, ordered := family(x.class)
	if !ordered || y.class < first || y.class > last {
		return value.Int(choose[int64](a.Equal(b), sameUnordered, otherUnordered)), true
	}
	if order := value.Compare(x.number, y.number); order != 0 {
		return value.Int(choose[int64](order < 0, less, greater)), true
	}
	return value.Int(same), a.Equal(b)
}
