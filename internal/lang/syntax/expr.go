package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// expression reads an expression. A test can be part of it only inside parentheses.
func (p *parser) expression() Expr {
	p.descend()
	e := withMode(p, func(m *mode) { m.inOperand = false }, func() Expr {
		if e := p.openForm(); e != nil {
			return e
		}
		return p.chain(additive, func() Expr { return p.chain(multiplicative, p.unary) })
	})
	p.depth--
	return e
}

type operator struct {
	phrase string
	op     bytecode.Op
}

var (
	additive       = []operator{{"plus|+", bytecode.Add}, {"minus|-", bytecode.Subtract}}
	multiplicative = []operator{
		{"times|*", bytecode.Multiply}, {"modulo|%", bytecode.Modulo},
		{"divided by", bytecode.Divide}, {"/", bytecode.Divide},
		{"integer divided by", bytecode.FloorDivide}, {"//", bytecode.FloorDivide},
	}
	powers = []operator{{"to the power of", bytecode.Power}, {"**|^", bytecode.Power}}

	operatorWords = firstWords(slices.Concat(additive, multiplicative, powers),
		func(o operator) string { return o.phrase })
)

// operator reads one of operators, if it comes next.
func (p *parser) operator(operators []operator) (bytecode.Op, bool) {
	if !operatorWords[p.peek().word] {
		return 0, false
	}
	for _, o := range operators {
		if p.at(o.phrase) {
			p.refuseBareMath()
			return o.op, p.accept(o.phrase)
		}
	}
	return 0, false
}

func (p *parser) refuseBareMath() {
	if p.noBareMath {
		panic(Errorf(p.pos(), "it is ambiguous whether this arithmetic is inside the form before it or outside").
			Hintf("add parentheses around the arithmetic, or around the form"))
	}
}

func (p *parser) chain(operators []operator, operand func() Expr) Expr {
	first := operand()
	var rest []Step
	for op, ok := p.operator(operators); ok; op, ok = p.operator(operators) {
		rest = append(rest, Step{op, operand()})
	}
	if rest == nil {
		return first
	}
	return &Chain{first.Position(), first, rest}
}

func call(at Pos, op bytecode.Op, args ...Expr) *Call { return &Call{Pos: at, Op: op, Args: args} }

func (p *parser) unary() Expr {
	if p.at("-") {
		return p.negation(p.unary)
	}
	e := p.primary()
	depth := p.depth
	for p.at("squared|cubed") {
		p.refuseBareMath()
		p.descend()
		exponent := int64(2)
		if p.at("cubed") {
			exponent = 3
		}
		e = call(e.Position(), bytecode.Power, e, &Literal{p.pos(), value.Int(exponent)})
		p.i++
	}
	if _, ok := p.operator(powers); ok {
		p.descend()
		e = call(e.Position(), bytecode.Power, e, p.unary())
	}
	p.depth = depth
	return e
}

func (p *parser) negation(operand func() Expr) Expr {
	at := p.pos()
	p.i++
	p.descend()
	e := operand()
	p.depth--
	if l, ok := e.(*Literal); ok && l.Value.Kind() == value.KindNumber {
		return &Literal{at, value.Neg(l.Value)}
	}
	return call(at, bytecode.Negate, e)
}

// operand reads an operand of a built-in.
func (p *parser) operand() Expr {
	if p.at("-") {
		return p.negation(p.operand)
	}
	p.descend()
	e := withMode(p, func(m *mode) { m.inOperand = true }, p.primary)
	p.depth--
	return e
}

// startsOperand reports whether token i can begin an operand.
func (p *parser) startsOperand(i int) bool {
	switch t := p.peekAt(i); t.kind {
	case tokenNumber, tokenText:
		return true
	case tokenSymbol:
		return t.word == "(" || t.word == "-"
	case tokenWord:
		return p.continuesName(i) || p.stopAt(i) != nil && p.match(i+1, p.stopAt(i).phrase) >= 0
	}
	return false
}

// primary reads a built-in, a field, a literal, a name or parentheses.
func (p *parser) primary() Expr {
	if p.peek().kind == tokenWord {
		if e := p.openOperand(); e != nil {
			return e
		}
		if e := p.builtin(); e != nil {
			return e
		}
	}
	if f := p.fieldOf(); f != nil {
		f.X = p.operand()
		return f
	}
	return p.atom()
}

// openOperand reads an open-ended form that stands as an operand.
func (p *parser) openOperand() Expr {
	return withMode(p, func(m *mode) { m.noBareMath = true }, func() Expr {
		e := p.openForm()
		if e != nil {
			for _, operators := range [][]operator{additive, multiplicative, powers} {
				p.operator(operators)
			}
		}
		return e
	})
}

// fieldOf reads "F of", if that comes next.
func (p *parser) fieldOf() *Field {
	t := p.peek()
	if t.kind == tokenText && p.match(p.i+1, "of") >= 0 {
		p.i += 2
		return &Field{Pos: t.Pos, Key: t.text}
	}
	if t.kind != tokenWord || !p.isNameWord(p.i) {
		return nil
	}
	end := p.nameEnd()
	if p.match(end, "of") < 0 {
		return nil
	}
	n := withMode(p, func(m *mode) { m.binding = false }, func() *Name { return p.takeName(end) })
	p.i++
	return &Field{Pos: t.Pos, Key: n.Key, Words: n.Words}
}

var constants = map[string]value.Value{
	"true": value.Bool(true), "yes": value.Bool(true), "false": value.Bool(false), "no": value.Bool(false),
	"nil": {}, "null": {}, "nothing": {},
	"empty list": value.List(nil), "empty record": value.Record(),
}

// atom reads a literal, a name or parentheses, with any dotted fields.
func (p *parser) atom() Expr {
	var e Expr
	switch t := p.peek(); {
	case t.kind == tokenText:
		p.i++
		return &Literal{t.Pos, value.Text(t.text)}
	case t.kind == tokenNumber && p.knownEnd() <= p.i+1:
		return p.number()
	case p.at("decimal") && (p.peekAt(p.i+1).kind == tokenNumber || p.at("decimal -") && p.knownEnd() == p.i):
		p.i++
		if p.at("-") {
			return p.negation(p.number)
		}
		return p.number()
	case t.word == "(":
		e = p.group()
	case p.invocationEnd() >= 0:
		e = p.invocation(p.invocationEnd())
	case p.isNameWord(p.i) && !p.isOperatorPhrase(p.i):
		n := p.takeName(p.nameEnd())
		if constant, ok := constants[strings.Join(n.Words, " ")]; ok {
			return &Literal{n.Pos, constant}
		}
		p.names = append(p.names, n)
		e = n
	case p.i == len(p.tokens) && p.i > 1 && operatorWords[p.tokens[p.i-1].word]:
		panic(p.expected("a value").Hintf("a statement goes on to the next line only inside parentheses"))
	default:
		panic(p.expected("a value").
			Hintf("a value is a number, text in double quotes, a name or a form such as \"count of items\""))
	}
	depth := p.depth
	for p.at(".") && !p.peek().spaced && p.peekAt(p.i+1).kind == tokenWord && !p.tokens[p.i+1].spaced {
		p.descend()
		p.i++
		e = &Field{Pos: e.Position(), X: e, Key: p.takeName(p.i + 1).Key}
	}
	p.depth = depth
	return e
}

func (p *parser) number() Expr {
	t := p.peek()
	if t.kind != tokenNumber {
		panic(p.expected("a number"))
	}
	v, err := value.ParseNumber(t.raw)
	if err != nil {
		panic(Errorf(t.Pos, "%v", err).
			Hintf("write at most %d significant digits, or put it in quotes if it is a code", value.MaxDigits))
	}
	p.i++
	return &Literal{t.Pos, v}
}

// group reads an expression in parentheses. Its meaning does not depend on the context, so it is cached for
// when the parser backtracks.
func (p *parser) group() Expr {
	open := p.i
	outer := p.state
	closer := int(p.tokens[open].closer)
	if closer >= p.end {
		panic(p.expected("a value"))
	}
	group := p.groups[open]
	if group == nil {
		p.i = open + 1
		p.mode = mode{}
		group = &Paren{p.tokens[open].Pos, upTo(p, closer, p.value)}
		if p.groups == nil {
			p.groups = map[int]*Paren{}
		}
		p.groups[open] = group
	}
	p.state = outer
	p.i = closer + 1
	return group
}

// value reads the remaining tokens as an expression or, if a test or a logical word follows, as a condition.
func (p *parser) value() Expr {
	start := p.state
	if !p.at("not") {
		e := p.expression()
		switch e.(type) {
		case *List, *Record, *Each, *Reduce, *LookUp, *Get:
			return e
		}
		if !p.atTest() && !p.at("and|or") {
			return e
		}
	}
	p.state = start
	return p.condition()
}
