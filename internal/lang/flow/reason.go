package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// conflict is a box in which a test could not hold. The list goes on to the other boxes of the same state.
type conflict struct {
	box  *box
	test test
	next *conflict
}

// reason says why something can never run, and what to do about it.
type reason struct{ text, hint string }

const correctOrRemove = "correct the condition, or remove what depends on it"

// explain says why a condition never has the given result. s is the empty state that splitting by it left.
func (p *pass) explain(at syntax.Pos, condition syntax.Expr, result bool, s state) reason {
	if p.isAlways(condition, !result) {
		return explainAlone(condition, result)
	}
	vague := reason{"no run that gets this far meets its condition", correctOrRemove}
	if s.conflict == nil || p.exhausted() {
		return vague
	}
	var latest bytecode.Line
	for c := s.conflict; c != nil; c = c.next {
		latest = max(latest, p.culprit(c, at.Line))
	}
	t := s.conflict.test
	name := subjectName(t.subject)
	if latest != 0 {
		return reason{
			fmt.Sprintf("the test on %s has already ruled it out", p.lineName(latest, at)),
			"put the narrower test first, correct one of the two, or remove this one",
		}
	}
	if why, ok := p.explainByType(s.conflict); ok {
		return why
	}
	if values, ok := p.heldValues(s.conflict); ok && t.subject != nil {
		if len(values) == 1 && values[0].IsNil() {
			return reason{name + " has no value here", "assign it before this line, or correct the name"}
		}
		return reason{
			fmt.Sprintf("%s is only ever %s here", name, describeAll(values, " or ")),
			"check the spelling of the value, and the lines that assign " + name,
		}
	}
	return vague
}

// explainAlone explains a condition that can be judged without the rest of the rule.
func explainAlone(condition syntax.Expr, result bool) reason {
	if !result {
		return reason{"its condition always holds", correctOrRemove}
	}
	if !hasName(condition) {
		return reason{"its condition is always false", correctOrRemove}
	}
	if e, ok := condition.(*syntax.Between); ok && !hasName(e.Low) && !hasName(e.High) {
		return reason{`the ends of its "between" are reversed`, "put the lower end first"}
	}
	if e, ok := condition.(*syntax.Logic); ok && e.And {
		return reason{"its condition contradicts itself", `if either test is enough, join them with "or"`}
	}
	return reason{"its condition holds for no value", correctOrRemove}
}

func hasName(e syntax.Expr) bool {
	_, ok := e.(*syntax.Name)
	return ok || slices.ContainsFunc(syntax.Children(e), hasName)
}

// culprit returns the line of the earlier test that ruled out the test of c, or 0 if none is known to have.
func (p *pass) culprit(c *conflict, current bytecode.Line) bytecode.Line {
	t := c.test.term
	left := p.values(new(box), t).intersect(c.test.yes.allowed)
	if left.isEmpty() {
		return 0
	}
	var line bytecode.Line
	for ; t != nil && line == 0; t = t.parent { // a test of a record can settle one of its field
		steps := c.box.fact(t).steps()
		p.spend(len(steps))
		for _, s := range slices.Backward(steps) {
			if s.line == current || left.isEmpty() && t == c.test.term || p.exhausted() {
				break
			}
			p.spend(cost(left, s.allowed))
			if t != c.test.term || !left.within(s.allowed) {
				line = s.line
			}
			left = left.intersect(s.allowed)
		}
	}
	return line
}

func (p *pass) explainByType(c *conflict) (reason, bool) {
	t := c.test.term
	for other := c; other != nil; other = other.next {
		if other.test.term.typed == nil || other.test.term.typed != t.typed {
			return reason{}, false
		}
	}
	p.spend(len(t.typed.Choices))
	why := reason{
		fmt.Sprintf("%s is declared as %s", subjectName(c.test.subject), text.Shorten(t.typed.String(), 200)),
		"correct the condition, or the type under inputs:",
	}
	if c.test.yes.allowed.equal(onlyNil) {
		why.text += ", and so is never missing"
		why.hint = `remove the test, or declare it as "optional"`
	}
	return why, true
}

// heldValues lists the values that the tested term has in the boxes of c, if they are few.
func (p *pass) heldValues(c *conflict) (values []value.Value, ok bool) {
	var held set
	for ; c != nil; c = c.next {
		held = p.union(held, c.test.term.domain)
	}
	for len(values) < mostListed && !held.isEmpty() {
		p.spend(200 + 2*len(held))
		samples := held.samples()
		if len(samples) == 0 || !isSingle(samples[0]) {
			return nil, false
		}
		values = append(values, samples[0])
		held = held.without(setOf(samples[0]))
	}
	return values, held.isEmpty()
}

// subjectName names the subject of a test, which may be nil.
func subjectName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Paren:
		return subjectName(e.X)
	case *syntax.Name:
		return brief(bytecode.Variable{Key: e.Key, Local: strings.Contains(e.Key, ".")}.Name())
	case *syntax.Field:
		return brief(e.Key + " of " + subjectName(e.X))
	}
	return "the value"
}
