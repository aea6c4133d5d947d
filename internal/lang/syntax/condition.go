package syntax

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

func (p *parser) condition() Expr {
	return withMode(p, func(m *mode) { m.inCondition = true }, func() Expr {
		return p.logic("or", func() Expr { return p.logic("and", p.negated) })
	})
}

func (p *parser) logic(word string, operand func() Expr) Expr {
	first := operand()
	if !p.at(word) {
		return first
	}
	l := &Logic{first.Position(), word == "and", []Expr{first}}
	for p.accept(word) {
		l.Operands = append(l.Operands, operand())
	}
	for _, e := range l.Operands {
		if c, ok := WithoutParens(e).(*Literal); ok && (c.Value.Kind() == value.KindNumber || c.Value.Kind() == value.KindText) {
			panic(Errorf(c.Pos, "a number or text literal is always true, so it cannot be an operand of %q", word).
				Hintf(`repeat the test, or write "A is in list of 1, 2"; inside a condition a list uses commas`))
		}
	}
	return l
}

func (p *parser) negated() Expr {
	at := p.pos()
	if !p.accept("not") {
		return p.test()
	}
	p.descend()
	e := &Not{at, p.negated()}
	p.depth--
	return e
}

// A testForm is what may follow the subject of a test.
type testForm struct {
	phrase    string
	read      func(p *parser, subject Expr) Expr
	noOperand bool // nothing follows the phrase
}

func compare(op bytecode.Op) func(*parser, Expr) Expr {
	return func(p *parser, a Expr) Expr { return &Compare{Pos: a.Position(), Op: op, A: a, B: p.expression()} }
}

func binaryTest(op bytecode.Op) func(*parser, Expr) Expr {
	return func(p *parser, a Expr) Expr { return call(a.Position(), op, a, p.expression()) }
}

func unaryTest(op bytecode.Op) func(*parser, Expr) Expr {
	return func(_ *parser, a Expr) Expr { return call(a.Position(), op, a) }
}

func present(_ *parser, a Expr) Expr { return &Present{Pos: a.Position(), X: a} }

func not(read func(*parser, Expr) Expr) func(*parser, Expr) Expr {
	return func(p *parser, a Expr) Expr { return &Not{a.Position(), read(p, a)} }
}

// misworded rejects a test that people write but the language lacks, and suggests the right wording.
// Most of these would otherwise be read as equality with some name or field.
func misworded(right string) func(*parser, Expr) Expr {
	return func(p *parser, _ Expr) Expr {
		panic(Errorf(p.tokens[p.i-1].Pos, "there is no test with this wording").Hintf("write %s", right))
	}
}

// testForms is searched in order, so where two forms start with the same words, the longer must come first.
var (
	testForms []testForm
	testWords map[string]bool // that a test can start with
)

func init() {
	testForms = []testForm{
		{"is present", present, true},
		{"is not missing", present, true},
		{"is missing", not(present), true},
		{"is not present", not(present), true},
		{"is empty", unaryTest(bytecode.IsEmpty), true},
		{"is not empty", not(unaryTest(bytecode.IsEmpty)), true},
		{"is blank", unaryTest(bytecode.IsBlank), true},
		{"is not blank", not(unaryTest(bytecode.IsBlank)), true},
		{"is in", binaryTest(bytecode.IsIn), false},
		{"is not in", not(binaryTest(bytecode.IsIn)), false},
		{"is between", (*parser).between, false},

		{"is [not] one|any|none of", misworded(`"A is in L" or "A is not in L"`), false},
		{"is not between", misworded(`"not A is between B and C"`), false},
		{"is not equal to", misworded(`"A is not B"`), false},
		{"is not greater|less than", misworded(`"A is at most B" or "A is at least B"`), false},
		{
			"is [not] more|fewer|higher|lower|larger|smaller than",
			misworded(`"A is greater than B" or "A is less than B"`),
			false,
		},

		{"not in", misworded(`"A is not in L"`), false},
		{
			"not contain|contains|start|starts|end|ends|match|matches|have|include",
			misworded(`"not" before the whole test, as in "not A contains B"`),
			false,
		},
		{"not equal", misworded(`"A is not B"`), false},
		{"< >", misworded(`"A != B"`), false},

		{"[is] greater than or equal to", compare(bytecode.JumpAtLeast), false},
		{"[is] less than or equal to", compare(bytecode.JumpAtMost), false},
		{"[is] greater|less than or", misworded(`"A is at least B" or "A is at most B"`), false},
		{"[is] greater than", compare(bytecode.JumpGreater), false},
		{"[is] less than", compare(bytecode.JumpLess), false},
		{"[is] at least", compare(bytecode.JumpAtLeast), false},
		{"[is] at most", compare(bytecode.JumpAtMost), false},
		{">=", compare(bytecode.JumpAtLeast), false},
		{"<=", compare(bytecode.JumpAtMost), false},
		{">", compare(bytecode.JumpGreater), false},
		{"<", compare(bytecode.JumpLess), false},
		{"is equal to", compare(bytecode.JumpEqual), false},
		{"is not", compare(bytecode.JumpUnequal), false},
		{"not equals", compare(bytecode.JumpUnequal), false},
		{"!=", compare(bytecode.JumpUnequal), false},
		{"is|equals|==", compare(bytecode.JumpEqual), false},

		{"contains", binaryTest(bytecode.Contains), false},
		{"starts with", binaryTest(bytecode.StartsWith), false},
		{"ends with", binaryTest(bytecode.EndsWith), false},
		{"matches [the] pattern", (*parser).matches, false},
		{"matches shape|schema", binaryTest(bytecode.HasShape), false},
		{"matches the shape|schema", misworded(`"A matches shape S"`), false},
		{"has fields|field", (*parser).hasFields, false},
	}
	testWords = firstWords(testForms, func(t testForm) string { return t.phrase })
}

func (p *parser) nextTest() *testForm {
	if !testWords[p.peek().word] {
		return nil
	}
	for i := range testForms {
		t := &testForms[i]
		after := p.match(p.i, t.phrase)
		if after >= 0 && (!t.noOperand || p.endsTest(after)) {
			return t
		}
	}
	return nil
}

// endsTest reports whether a test such as "is empty" can end before token i.
// In "A is empty list" and "A is present value" it cannot, because its last word starts a value.
func (p *parser) endsTest(i int) bool {
	if !p.continuesName(i) && p.match(i, "of|.") < 0 {
		return true
	}
	return i == p.end-1 && p.match(i, ".") >= 0
}

func (p *parser) atTest() bool { return p.nextTest() != nil }

func (p *parser) test() Expr {
	subject := p.expression()
	t := p.nextTest()
	if t == nil {
		return subject
	}
	p.accept(t.phrase)
	e := t.read(p, subject)
	if p.atTest() {
		panic(Errorf(p.pos(), "tests do not chain").
			Hintf(`join two tests with "and"; a form that has an "and" of its own, such as "minimum of", may need parentheses`))
	}
	return e
}

func (p *parser) between(x Expr) Expr {
	low := withMode(p, until("and"), p.expression)
	p.expect("and")
	return &Between{Pos: x.Position(), X: x, Low: low, High: p.expression()}
}

func (p *parser) matches(text Expr) Expr {
	pattern := withMode(p, optionally("ignoring case"), p.expression)
	return call(text.Position(), bytecode.Matches, p.withCase(pattern), text)
}

func (p *parser) hasFields(x Expr) Expr {
	e := &Present{Pos: x.Position(), X: x}
	if p.tokens[p.i-1].word == "field" {
		e.Keys = []string{p.fieldName(false)}
		return e
	}
	if p.members(func() { e.Keys = append(e.Keys, p.fieldName(false)) }) > 1 {
		p.refuseAndAsComma(func(e Expr) bool {
			n, bare := e.(*Name)
			return bare && !p.known.keys[n.Key]
		})
	}
	return e
}
