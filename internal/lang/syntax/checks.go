package syntax

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
)

// A validationForm is what can follow "must" in a validation.
type validationForm struct {
	phrase    string
	test      func(subject, other Expr) Expr
	noOperand bool // nothing follows the phrase
}

func testOf(op bytecode.Op) func(a, b Expr) Expr {
	return func(a, b Expr) Expr { return call(a.Position(), op, a, b) }
}

func isEqual(a, b Expr) Expr    { return &Compare{Pos: a.Position(), Op: bytecode.JumpEqual, A: a, B: b} }
func isAtLeast(a, b Expr) Expr  { return call(a.Position(), bytecode.Ordered, b, a) }
func isGiven(a, _ Expr) Expr    { return call(a.Position(), bytecode.IsGiven, a) }
func isNotGiven(a, _ Expr) Expr { return &Not{a.Position(), isGiven(a, nil)} }

var validationForms = []validationForm{
	{"be at least", isAtLeast, false},
	{"be at most", testOf(bytecode.Ordered), false},
	{"equal|equals", isEqual, false},
	{"contain|contains", testOf(bytecode.Includes), false},
	{"match|matches", testOf(bytecode.Fits), false},
	{"be one of", testOf(bytecode.IsIn), false},
	{"be in", testOf(bytecode.IsIn), false},
	{"be present|provided", isGiven, true},
	{"exist", isGiven, true},
	{"be missing|blank", isNotGiven, true},
	{"not be present", isNotGiven, true},
}

func (p *parser) nextValidationForm(i int) *validationForm {
	for n := range validationForms {
		if p.match(i, validationForms[n].phrase) >= 0 {
			return &validationForms[n]
		}
	}
	return nil
}

func (p *parser) validation(at Pos, must int) Stmt {
	s := &Check{bindsNothing: bindsNothing{at}, Label: sourceOf(p.tokens[p.i:p.end]), Fatal: true}
	s.Subject = upTo(p, must, p.expression)
	p.i++
	d := p.nextValidationForm(p.i)
	p.accept(d.phrase)
	s.Test = d.test
	if !d.noOperand {
		s.Other = p.expression()
	}
	return s
}

func (p *parser) verify(at Pos) Stmt {
	s := &Check{bindsNothing: bindsNothing{at}, Label: sourceOf(p.tokens[p.i:p.end]), Fatal: true, Subject: p.expression()}
	switch {
	case p.accept("is at least"):
		s.Test = isAtLeast
	case p.accept("is at most"):
		s.Test = testOf(bytecode.Ordered)
	default:
		panic(p.expected(`"is at least" or "is at most"`).Hintf(`for another test, write "Require C"`))
	}
	s.Other = p.expression()
	return s
}

func (p *parser) expectation(at Pos) Stmt {
	s := &Check{bindsNothing: bindsNothing{at}}
	upTo(p, p.lastAs(), func() Stmt {
		s.Subject = p.expression()
		if _, ok := s.Subject.(*Name); !ok {
			panic(Errorf(s.Subject.Position(), "the subject of Expect is a plain name").
				Hintf("assign the value to a name first"))
		}
		switch {
		case p.accept("equals"):
			s.Test = isEqual
			s.Other = p.expression()
		case p.accept("contains"):
			s.Test = testOf(bytecode.Includes)
			s.Other = p.expression()
		case p.accept("is present"):
			s.Test = isGiven
		default:
			panic(p.expected(`"equals", "contains" or "is present"`))
		}
		return s
	})
	p.i++
	s.Label = p.quotedText("the id")
	return s
}
