package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// example looks for an input that is in b, a box of a proof, and returns clauses that describe it. It has to settle
// on values for the operands of each formula, since the facts about those are not independent.
func (p *pass) example(b *box) (clauses []string, ok bool) {
	tested := b
	pinned := map[*term]value.Value{}
	for _, f := range tested.facts {
		if f.term.formula == nil {
			continue
		}
		b = p.satisfy(b, f, pinned)
		if b == nil {
			return nil, false
		}
	}
	for _, t := range p.chosenTerms(b, pinned) {
		v, isPinned := pinned[t]
		f := tested.fact(t)
		unequal := unequalValues(f)
		p.spend(len(unequal))
		if !isPinned {
			samples := p.samples(b, t)
			if len(samples) == 0 {
				return nil, false
			}
			v = samples[0]
		}
		switch {
		case !isPinned && !wasStated(f), v.Kind() == value.KindRecord && v.Len() > 0 && hasStatedField(tested, t):
		case !isPinned && unequal != nil && !t.hasFewValues():
			clauses = append(clauses, t.name()+" is "+noneOf(unequal))
		default:
			clauses = append(clauses, t.name()+" is "+describe(v))
		}
		b = p.narrow(b, t, step{allowed: setOf(v)})
		if b == nil {
			return nil, false
		}
	}
	return clauses, true
}

// chosenTerms returns the terms to which an example must give values, with each record before its fields.
func (p *pass) chosenTerms(b *box, pinned map[*term]value.Value) (chosen []*term) {
	for _, f := range b.facts {
		if _, isPinned := pinned[f.term]; f.term.controlled && !isPinned {
			chosen = append(chosen, f.term)
		}
	}
	for t := range pinned {
		chosen = append(chosen, t)
	}
	slices.SortFunc(chosen, func(s, t *term) int { return s.id - t.id })
	return chosen
}

// samples returns values to try for t. It includes those next to any hints.
func (p *pass) samples(b *box, t *term, hints ...value.Value) []value.Value {
	if t.constant != nil {
		return []value.Value{*t.constant}
	}
	if p.exhausted() {
		return nil
	}
	values := p.values(b, t)
	p.spend(200 + 2*len(values))
	found := values.samples()
	for _, hint := range hints {
		if isSingle(hint) {
			below, above := around(hint, false)
			for _, near := range []set{setOf(hint), below, above.without(setOf(hint))} {
				found = append(found, values.intersect(near).samples()...)
			}
		}
	}
	return found
}

// satisfy pins the operands of f's formula to values that make f true. It returns nil if it finds none.
func (p *pass) satisfy(b *box, f *fact, pinned map[*term]value.Value) *box {
	operands := f.term.operands
	pin := func(b *box, t *term, v value.Value) *box {
		if old, isPinned := pinned[t]; b == nil || isPinned && !old.Equal(v) {
			return nil
		}
		return p.narrow(b, t, step{allowed: setOf(v)})
	}
	last := len(operands) - 1
	for first := range operands { // each operand in turn takes a value, and the other a value near it
		x, y := operands[first], operands[last-first]
		for _, u := range p.samples(b, x) {
			withX := pin(b, x, u)
			if withX == nil {
				continue
			}
			for _, v := range p.samples(withX, y, u) {
				p.spend(4 + (u.Len()+v.Len())/64)
				result, ok := f.term.formula(choose(first == 0, u, v), choose(first == 0, v, u))
				if !ok || !setOf(result).overlaps(f.values) || x == y && !u.Equal(v) {
					continue
				}
				if both := pin(withX, y, v); both != nil {
					pinned[x] = u
					pinned[y] = v
					deleteConstants(pinned, operands)
					return both
				}
			}
		}
	}
	return nil
}

func deleteConstants(pinned map[*term]value.Value, terms []*term) {
	for _, t := range terms {
		if t.constant != nil {
			delete(pinned, t)
		}
	}
}

// wasStated reports whether a condition tested the term of f, which may be nil.
func wasStated(f *fact) bool {
	return slices.ContainsFunc(f.steps(), func(s *step) bool { return s.stated })
}

// hasStatedField reports whether a test of a field of t shows that t is a record.
func hasStatedField(b *box, t *term) bool {
	return slices.ContainsFunc(b.facts, func(f *fact) bool { return f.term.parent == t && !f.values.overlaps(onlyNil) })
}

// hasFewValues reports whether t's type lists its values, so that naming one says more than naming the others.
func (t *term) hasFewValues() bool {
	return t.typed != nil && (t.typed.Choices != nil || t.domain.within(classes(nilClass, trueClass)))
}

// unequalValues returns the values that the term of f was tested against, if it was only ever found not to equal them.
func unequalValues(f *fact) (values []value.Value) {
	for _, s := range slices.Backward(f.steps()) {
		if s.stated && s.unequal == nil {
			return nil
		}
		values = append(values, s.unequal...)
	}
	return values
}

func noneOf(values []value.Value) string {
	others := slices.DeleteFunc(slices.Clone(values), value.Value.IsNil)
	prefix := choose(len(others) < len(values), "present and ", "")
	switch len(others) {
	case 0:
		return "present"
	case 1:
		return prefix + "not " + describe(others[0])
	}
	return prefix + "none of " + describeAll(others, ", ")
}

// mostListed is how many values or clauses a message lists.
const mostListed = 8

func describeAll(values []value.Value, separator string) string {
	var words []string
	for _, v := range values[:min(len(values), mostListed)] {
		words = append(words, describe(v))
	}
	if len(values) > mostListed {
		return fmt.Sprintf("%s (and %d more)", strings.Join(words, separator), len(values)-mostListed)
	}
	return strings.Join(words, separator)
}

// describe returns what follows "is" in a sentence about v.
func describe(v value.Value) string {
	switch v.Kind() {
	case value.KindNil:
		return "missing"
	case value.KindList:
		return choose(v.Len() == 0, "an empty list", "a list of one element")
	case value.KindRecord:
		return choose(v.Len() == 0, "an empty record", "a record")
	}
	return string(value.AppendBrief(nil, v, 60))
}

// when returns the end of a sentence that gives an example.
func when(clauses []string) string {
	if len(clauses) == 0 {
		return ""
	}
	if len(clauses) > mostListed {
		clauses = append(clauses[:mostListed], "so on")
	}
	return " when " + strings.Join(clauses, " and ")
}
