package syntax

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// A statementForm is a statement that opens with a keyword.
type statementForm struct {
	phrase  string
	read    func(p *parser, at Pos) Stmt
	usage   string
	guarded bool // it may end in "if C"
}

// These clauses continue a block statement. They exist only until the blocks are nested.
type (
	otherwise struct {
		bindsNothing
		test Expr // of "Otherwise if"
	}
	when struct {
		bindsNothing
		test Expr
	}
)

var statementForms = slices.Concat(effectForms, []statementForm{
	{phrase: "set", read: (*parser).set, usage: "Set name to E", guarded: true},
	{phrase: "append", read: (*parser).appendTo, usage: "Append E to name", guarded: true},
	{phrase: "pop", read: (*parser).pop, usage: "Pop from name and save as other"},
	{phrase: "ask", read: (*parser).ask, usage: `Ask "prompt" as name`},
	{phrase: "read [the] [multiline] input|stdin", read: (*parser).input, usage: "Read the input as name"},
	{phrase: "respond", read: (*parser).respond, usage: "Respond with E", guarded: true},
	{phrase: "fail with", read: do(bytecode.Fail), usage: "Fail with E", guarded: true},
	{phrase: "print|show", read: do(bytecode.Print), usage: "Print E"},
	{phrase: "require", read: (*parser).require, usage: "Require C otherwise fail with E"},
	{phrase: "expect", read: (*parser).expectation, usage: `Expect name equals E as "id"`},
	{phrase: "verify", read: (*parser).verify, usage: "Verify A is at least B"},
	{phrase: "checkpoint", read: (*parser).checkpoint, usage: "Checkpoint E asking for name showing name"},
	{phrase: "break|continue", read: (*parser).leave, usage: "Break"},

	{phrase: "if", read: opener((*parser).ifLine), usage: "If C:"},
	{phrase: "otherwise if", read: opener((*parser).otherwiseIfLine), usage: "Otherwise if C:"},
	{phrase: "otherwise", read: opener((*parser).otherwiseLine), usage: "Otherwise:"},
	{phrase: "case", read: opener((*parser).caseLine), usage: "Case E:"},
	{phrase: "when", read: opener((*parser).when), usage: "When E:"},
	{phrase: "for each", read: opener((*parser).forEach), usage: "For each name in L:"},
	{phrase: "while|until", read: opener((*parser).whileLine), usage: "While C:"},
	{phrase: "try", read: opener((*parser).tryLine), usage: "Try:"},
})

// statement reads one line. A block's body is left empty.
func (p *parser) statement() (s Stmt, err *Diagnostic) {
	if d := p.unsupported(); d != nil {
		return nil, d
	}
	at := p.pos()
	form := p.statementForm()
	p.accept(form.phrase)
	if err = p.attempt(func() { s = p.withTrailingIf(form, at) }); err != nil {
		return nil, p.explain(err, form)
	}
	return s, nil
}

// statementForm returns the form that the line starts with. For a line with no keyword, the form has no phrase.
func (p *parser) statementForm() statementForm {
	if p.serviceEnd() > 0 {
		return statementForm{phrase: "call", read: named((*parser).service), usage: "Call Name service with E as name"}
	}
	switch {
	case p.tableNameEnd() > 0:
		return statementForm{phrase: "table", read: opener((*parser).table), usage: tableUsage}
	case p.definesFunction():
		return statementForm{phrase: "function", read: opener((*parser).function), usage: functionUsage}
	case p.inFunction && p.at("return"):
		return statementForm{phrase: "return", read: (*parser).returnLine, usage: "Return E", guarded: true}
	}
	for _, f := range statementForms {
		if p.at(f.phrase) {
			return f
		}
	}
	return statementForm{read: (*parser).plain, guarded: true}
}

// withTrailingIf reads a statement of the given form, and the "if C" after it, if there is one.
func (p *parser) withTrailingIf(form statementForm, at Pos) Stmt {
	ifs := p.find("if")
	if len(ifs) == 0 || form.phrase == "" && p.assigns() > ifs[0] {
		return upTo(p, p.end, func() Stmt { return form.read(p, at) })
	}
	var s Stmt
	if form.guarded {
		s = upTo(p, ifs[0], func() Stmt { return form.read(p, at) })
	}
	switch s.(type) {
	case *Assign, *Append, *Do, *Return:
	default:
		panic(Errorf(p.tokens[ifs[0]].Pos, `this statement cannot end in "if"`).
			Hintf(`only equals, Set, Append to a list, Respond with, Return and Fail with can; put it in an If block`))
	}
	p.i++
	if others := p.find("otherwise|else"); len(others) > 0 {
		panic(Errorf(p.tokens[others[0]].Pos, `a trailing "if" has no else part`).
			Hintf("assign the default on the line before"))
	}
	return &Guarded{s, upTo(p, p.end, p.condition)}
}

// explain improves on the error of a line that could not be read.
func (p *parser) explain(err *Diagnostic, form statementForm) *Diagnostic {
	p.i = 0
	p.end = len(p.tokens)
	if equals := p.assigns(); form.phrase != "" && p.looksLikeAssignment(equals) {
		d := Errorf(p.pos(), "a line that opens with %q is that statement, not an assignment", p.tokens[0].raw)
		if equals == 1 {
			return d.Hintf("choose another name")
		}
		return d.Hintf("use underscores: write %s", brief(Key(rawWords(p.tokens[:equals]))))
	}
	if d := p.devlishConstruct(form.phrase == ""); d != nil {
		return d
	}
	if err.Hint == "" && form.usage != "" {
		err.Hintf("the form is: %s", form.usage)
	} else if err.Hint == "" {
		err.Hintf("an assignment is: name equals E")
	}
	return err
}

// looksLikeAssignment reports whether a line that starts with a keyword was probably meant to assign to a name
// that starts with that word. equals is the result of assigns.
func (p *parser) looksLikeAssignment(equals int) bool {
	if equals <= 0 || p.at("if|otherwise|while|until|require|expect|set|verify") {
		return false
	}
	followsWith := equals > 1 && p.tokens[equals-1].word == "with"
	opensBlock := p.peekAt(p.end-1).word == ":"
	return !followsWith && !opensBlock && !p.at("respond|fail with")
}

// assigns returns the position of the "equals" that follows a line's first words, or -1.
func (p *parser) assigns() int {
	for i := p.i; i < p.end && (p.tokens[i].kind == tokenWord || p.tokens[i].kind == tokenNumber); i++ {
		if p.tokens[i].word == "equals" {
			return i
		}
	}
	return -1
}

// plain reads a line that opens with no keyword: a validation or an assignment.
func (p *parser) plain(at Pos) Stmt {
	equals := p.assigns()
	for _, must := range p.find("must|should") {
		if must > 0 && (equals < 0 || must < equals) && p.nextValidationForm(must+1) != nil {
			return p.validation(at, must)
		}
	}
	if equals < 0 {
		panic(p.unknownStatement())
	}
	if of := slices.IndexFunc(p.tokens[:equals], func(t token) bool { return t.word == "of" }); of > 0 {
		target := p.tokens[:equals]
		panic(Errorf(p.tokens[of].Pos, `"of" cannot be a separate word of a name`).
			Hintf("use underscores: write %s; to change a field, write Set %s to E",
				brief(Key(rawWords(target))), brief(sourceOf(target))))
	}
	target := p.boundName(equals)
	if p.gathering {
		p.known.add([]*Name{target})
		p.i = p.end // the value can bind nothing
		return &Assign{Pos: at, Target: target}
	}
	p.i++
	return &Assign{Pos: at, Target: target, Value: p.value()}
}

func (p *parser) set(at Pos) Stmt {
	return p.split("to|equals", func(keyword int) Stmt {
		s := &Assign{Pos: at}
		end := keyword
		if p.match(keyword-1, "equal to") >= 0 && keyword-1 > p.i {
			end--
		}
		s.Target, s.Path = p.target(end)
		p.i = keyword + 1
		if p.tokens[keyword].word == "to" && end == keyword && p.i+1 < p.end {
			p.accept("be")
		}
		s.Value = p.value()
		return s
	})
}

// target reads a name or a path of fields from the tokens before end.
func (p *parser) target(end int) (*Name, []string) {
	if !slices.ContainsFunc(p.tokens[p.i:max(p.i, end)], func(t token) bool { return t.word == "of" || t.word == "." }) {
		return p.boundName(end), nil
	}
	e := upTo(p, end, func() Expr { return withMode(p, func(m *mode) { m.binding = true }, p.operand) })
	var path []string
	for f, ok := e.(*Field); ok; f, ok = e.(*Field) {
		path = append(path, f.Key)
		e = f.X
	}
	name, ok := e.(*Name)
	if !ok {
		panic(Errorf(e.Position(), "only a name or a field can be set").
			Hintf(`a field that is named like a built-in goes in quotes: "count" of tally`))
	}
	slices.Reverse(path)
	return name, path
}

func (p *parser) appendTo(at Pos) Stmt {
	return p.split("to", func(to int) Stmt {
		x := upTo(p, to, p.expression)
		p.i++
		if p.at("file") && p.i+1 < p.end {
			if p.knownEnd() == p.end {
				panic(Errorf(p.pos(), `this name could also be read as the form "Append E to file P"`).
					Hintf("use underscores: write %s", brief(Key(rawWords(p.tokens[p.i:p.end])))))
			}
			p.i++
			return effect(at, bytecode.AppendFile, p.expression(), x)
		}
		return &Append{at, p.boundName(p.end), x}
	})
}

func (p *parser) pop(at Pos) Stmt {
	p.expect("from")
	saves := p.find("and save as")
	if len(saves) == 0 {
		p.i = p.end
		p.expect("and save as")
	}
	from := p.boundName(saves[0])
	p.expect("and save as")
	return &Pop{at, from, p.boundName(p.end)}
}

func (p *parser) quotedText(what string) string {
	t := p.peek()
	if t.kind != tokenText {
		panic(p.expected(what + " in double quotes"))
	}
	p.i++
	return t.text
}

func (p *parser) ask(at Pos) Stmt {
	p.accept("multiline")
	p.quotedText("the prompt")
	return p.input(at)
}

func (p *parser) input(at Pos) Stmt {
	p.expect("as")
	return &Ask{at, p.boundName(p.end)}
}

func (p *parser) respond(at Pos) Stmt {
	p.expect("with")
	return &Do{bindsNothing{at}, bytecode.Respond, p.value()}
}

func do(op bytecode.Op) func(*parser, Pos) Stmt {
	return func(p *parser, at Pos) Stmt { return &Do{bindsNothing{at}, op, p.expression()} }
}

func (p *parser) require(at Pos) Stmt {
	s := &Require{bindsNothing: bindsNothing{at}, Message: &Literal{at, value.Text("Requirement failed")}}
	fails := p.find("otherwise")
	if len(fails) == 0 {
		s.Condition = p.condition()
		return s
	}
	s.Condition = upTo(p, fails[0], p.condition)
	p.expect("otherwise fail with")
	s.Message = p.expression()
	return s
}

func (p *parser) leave(at Pos) Stmt {
	return &Leave{bindsNothing{at}, p.tokens[0].word == "continue"}
}

// opener reads the first line of a block, whose colon is optional.
func opener(read func(*parser, Pos) Stmt) func(*parser, Pos) Stmt {
	return func(p *parser, at Pos) Stmt {
		end := p.end
		if end > p.i && p.tokens[end-1].word == ":" {
			end--
		}
		last := p.tokens[end-1]
		if end > p.i+1 && oneOf(last.word, "then|do") && !oneOf(p.tokens[end-2].word, ".|to") {
			panic(Errorf(last.Pos, "a block opens without %q", last.word).Hintf("put a colon in its place"))
		}
		s := upTo(p, end, func() Stmt { return read(p, at) })
		p.i = p.end
		return s
	}
}

func (p *parser) ifLine(at Pos) Stmt {
	return &Choice{bindsNothing: bindsNothing{at}, Arms: []Arm{{Pos: at, Test: p.condition()}}}
}

func (p *parser) otherwiseIfLine(at Pos) Stmt { return &otherwise{bindsNothing{at}, p.condition()} }

func (*parser) otherwiseLine(at Pos) Stmt { return &otherwise{bindsNothing{at}, nil} }

func (p *parser) caseLine(at Pos) Stmt {
	return &Choice{bindsNothing: bindsNothing{at}, Subject: p.expression()}
}

func (p *parser) whileLine(at Pos) Stmt {
	return &While{bindsNothing: bindsNothing{at}, Until: p.tokens[0].word == "until", Condition: p.condition()}
}

func (*parser) tryLine(at Pos) Stmt { return &Try{bindsNothing: bindsNothing{at}} }

func (p *parser) when(at Pos) Stmt {
	s := &when{bindsNothing{at}, p.expression()}
	if p.at(",|or|and") {
		panic(Errorf(p.pos(), "When takes one value").Hintf("give each value a When of its own, or use If with \"is in\""))
	}
	return s
}

func (p *parser) forEach(at Pos) Stmt {
	return p.split("in", func(keyword int) Stmt {
		target := p.boundName(keyword)
		p.i++
		return &ForEach{Pos: at, Target: target, List: p.expression()}
	})
}
