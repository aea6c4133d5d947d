package flow

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// box describes some of the runs that reach a line. It is never changed once made.
type box struct {
	bindings []*binding // of the variables that have been assigned, in the order of their ids
	facts    []*fact    // in the order of their terms' ids
}

type binding struct {
	variable *variable
	term     *term
}

// fact is the values that a term may still have.
type fact struct {
	term    *term
	values  set
	history *step
}

// step is a test that narrowed a fact. Messages are made from these.
type step struct {
	line     bytecode.Line
	allowed  set
	stated   bool          // the test is of this very term, and does not just imply something of it
	unequal  []value.Value // if the test only showed that the term is none of these
	previous *step
}

// steps returns the tests that narrowed f, the latest first. f may be nil.
func (f *fact) steps() (steps []*step) {
	if f == nil {
		return nil
	}
	for s := f.history; s != nil; s = s.previous {
		steps = append(steps, s)
	}
	return steps
}

func (b *box) findBinding(v *variable) (int, bool) {
	return slices.BinarySearchFunc(b.bindings, v.id, func(x *binding, id int) int { return x.variable.id - id })
}

func (b *box) findFact(t *term) (int, bool) {
	return slices.BinarySearchFunc(b.facts, t.id, func(f *fact, id int) int { return f.term.id - id })
}

// fact returns what tests have shown of t, or nil.
func (b *box) fact(t *term) *fact {
	if i, found := b.findFact(t); found {
		return b.facts[i]
	}
	return nil
}

// put returns a copy of list with x at i, in place of what is there or before it.
func put[T any](list []T, i int, replace bool, x T) []T {
	return slices.Concat(list[:i], []T{x}, list[i+choose(replace, 1, 0):])
}

func (p *pass) bind(b *box, v *variable, t *term) *box {
	p.spend(3 + len(b.bindings)/copiesPerUnit)
	i, found := b.findBinding(v)
	return &box{bindings: put(b.bindings, i, found, &binding{v, t}), facts: b.facts}
}

// held returns the term that v holds in b.
func (p *pass) held(b *box, v *variable) *term {
	if i, found := b.findBinding(v); found {
		return b.bindings[i].term
	}
	return p.initial(v)
}

// values returns the values that t may have in b.
func (p *pass) values(b *box, t *term) set {
	values := t.domain
	if f := b.fact(t); f != nil {
		values = f.values
	}
	if t.parent == nil {
		return values
	}
	p.spend(cost(values, present))
	switch parent := p.values(b, t.parent); {
	case !parent.overlaps(only(filledRecord)):
		return values.intersect(onlyNil)
	case t.isRequired() && parent.within(records):
		return values.intersect(present)
	}
	return values
}

// narrow returns the part of b in which t has a value that s allows, or nil if there is none.
func (p *pass) narrow(b *box, t *term, s step) *box {
	before := p.values(b, t)
	p.spend(cost(before, s.allowed))
	after := before.intersect(s.allowed)
	if after.isEmpty() {
		return nil
	}
	if after.equal(before) {
		return b
	}
	p.spend(4 + len(b.facts)/copiesPerUnit)
	s.line = p.at.Line
	i, found := b.findFact(t)
	if found {
		s.previous = b.facts[i].history
	}
	b = &box{bindings: b.bindings, facts: put(b.facts, i, found, &fact{t, after, &s})}
	if other, allowed := t.implies(after); other != nil {
		return p.narrow(b, other, step{allowed: allowed})
	}
	return b
}

// state is the runs that reach a line.
type state struct {
	boxes []*box
	// If there are no boxes, these may say why.
	conflict *conflict     // the test that left none
	always   bytecode.Line // of a condition that holds whatever its names hold, and whose branch did not go on
}

func (s state) reached() bool { return len(s.boxes) > 0 }

// each returns the boxes that f gives for those of s, leaving out nil. If the budget runs out, it gives up.
func (p *pass) each(s state, f func(*box) *box) state {
	if !s.reached() {
		return s
	}
	var out state
	for _, b := range s.boxes {
		if p.exhausted() {
			return p.givenUp()
		}
		if next := f(b); next != nil {
			out.boxes = append(out.boxes, next)
		}
	}
	return out
}

// givenUp returns what a pass can safely say of a line when it has no budget left.
func (p *pass) givenUp() state {
	if p.goal == prove {
		return state{}
	}
	return start()
}

// either returns the runs of two states.
func (p *pass) either(s, t state) state {
	switch {
	case !s.reached() && !t.reached():
		return state{conflict: cmp.Or(s.conflict, t.conflict)}
	case !s.reached():
		return t
	case !t.reached():
		return s
	case p.exhausted():
		return p.givenUp()
	}
	boxes := slices.Concat(s.boxes, t.boxes)
	p.spend(1 + len(boxes)/copiesPerUnit)
	switch {
	case len(boxes) <= p.width:
	case p.goal == prove:
		// The two ends have the paths on which most tests held, and on which fewest did.
		boxes = slices.Delete(boxes, p.width/2, len(boxes)-p.width/2)
	default:
		for _, surplus := range boxes[p.width:] {
			i := p.nearest(boxes[:p.width], surplus)
			boxes[i] = p.join(boxes[i], surplus)
		}
		boxes = boxes[:p.width]
	}
	return state{boxes: boxes}
}

// nearest returns the index of the box that loses least by being joined with b.
func (p *pass) nearest(boxes []*box, b *box) int {
	distances := make([]int, len(boxes))
	for i, other := range boxes {
		p.spend(1 + (len(b.facts)+len(b.bindings)+len(other.facts)+len(other.bindings))/copiesPerUnit)
		distances[i] = unshared(b.facts, other.facts, func(f *fact) int { return f.term.id }) +
			unshared(b.bindings, other.bindings, func(x *binding) int { return x.variable.id })
	}
	return slices.Index(distances, slices.Min(distances))
}

// unshared counts the elements that are in only one of two lists, which are in the order of id.
func unshared[T comparable](a, b []T, id func(T) int) (n int) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == b[0]:
			a, b = a[1:], b[1:]
			continue
		case id(a[0]) <= id(b[0]):
			a = a[1:]
		default:
			b = b[1:]
		}
		n++
	}
	return n + len(a) + len(b)
}

// join returns a box that has the runs of both a and b.
func (p *pass) join(a, b *box) *box {
	p.spend(2 + (len(a.facts)+len(a.bindings)+len(b.bindings))/2)
	joined := &box{bindings: a.bindings}
	for _, f := range a.facts {
		switch g := b.fact(f.term); {
		case g == f:
			joined.facts = append(joined.facts, f)
		case g != nil:
			joined.facts = append(joined.facts, &fact{f.term, p.union(f.values, g.values), commonHistory(f, g)})
		}
	}
	for _, x := range slices.Concat(a.bindings, b.bindings) {
		s, t := p.held(a, x.variable), p.held(b, x.variable)
		if s != t && p.held(joined, x.variable) == s && !p.exhausted() {
			merged := p.unknown(p.union(p.values(a, s), p.values(b, t)))
			merged.setting = s.setting || t.setting
			joined = p.bind(joined, x.variable, merged)
		}
	}
	return joined
}

// commonHistory returns the steps that two facts share, if they parted only at the last.
func commonHistory(f, g *fact) *step {
	if f.history != nil && g.history != nil && f.history.previous == g.history.previous {
		return f.history.previous
	}
	return nil
}

func (p *pass) union(s, t set) set {
	p.spend(4 * cost(s, t))
	return union(s, t)
}
