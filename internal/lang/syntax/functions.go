package syntax

import "slices"

const (
	functionUsage = "Function name(parameter, parameter):"
	maxParameters = 100
)

// Binds implements [Stmt]. A function's name is not a variable, and its parameters are its own.
func (*Function) Binds() []*Name { return nil }

// definesFunction reports whether the line is "Function NAME(".
func (p *parser) definesFunction() bool {
	end := p.wordsEnd(0)
	return p.tokens[0].word == "function" && end > 1 && p.match(end, "(") >= 0 && len(p.find("must|should")) == 0
}

func (p *parser) function(at Pos) Stmt {
	f := &Function{Pos: at, Name: p.boundName(p.wordsEnd(p.i))}
	if word := f.Name.Key; formsByWord[word] != nil || oneOf(word, openFormWords+"|round|format") {
		panic(Errorf(f.Name.Pos, "%q is a word of the language", word).Hintf("choose another name"))
	}
	closer := int(p.peek().closer)
	p.expect("(")
	for _, end := range p.commaEnds(closer) {
		n := p.boundName(end)
		if len(f.Parameters) == maxParameters {
			panic(Errorf(n.Pos, "a function can have at most %d parameters", maxParameters).Hintf("pass a record"))
		}
		if slices.ContainsFunc(f.Parameters, func(other *Name) bool { return other.Key == n.Key }) {
			panic(Errorf(n.Pos, "%s is a parameter twice", brief(n.Key)).Hintf("rename one"))
		}
		f.Parameters = append(f.Parameters, n)
		p.accept(",")
	}
	p.expect(")")
	return f
}

// commaEnds returns where each of the comma-separated parts before closer ends.
func (p *parser) commaEnds(closer int) []int {
	if p.i == closer {
		return nil
	}
	outer := p.end
	p.end = closer
	ends := append(p.find(","), closer)
	p.end = outer
	return ends
}

func (p *parser) returnLine(at Pos) Stmt { return &Return{bindsNothing{at}, p.value()} }

// invocationEnd returns the position of the "(" if a call of a named function starts here, and otherwise -1.
func (p *parser) invocationEnd() int {
	if len(p.known.functions) == 0 {
		return -1
	}
	const mostWords = 32
	end := p.i
	for p.isNameWord(end) && end-p.i < mostWords {
		end++
	}
	if end == p.i || p.match(end, "(") < 0 || !p.known.functions[p.keyBefore(end)] {
		return -1
	}
	return end
}

// invocation reads a call whose "(" is at open. Like a group, it is cached for when the parser backtracks.
func (p *parser) invocation(open int) Expr {
	outer := p.state
	closer := int(p.tokens[open].closer)
	if closer >= p.end {
		panic(p.expected("a value"))
	}
	e := p.invocations[p.i]
	if e == nil {
		e = &Invoke{Pos: p.pos(), Function: p.takeName(open)}
		p.i++
		p.mode = mode{}
		for _, end := range p.commaEnds(closer) {
			e.Args = append(e.Args, upTo(p, end, p.value))
			p.i++
		}
		if p.invocations == nil {
			p.invocations = map[int]*Invoke{}
		}
		p.invocations[outer.i] = e
	}
	p.state = outer
	p.i = closer + 1
	return e
}

// define reads the block under a Function or a Table, and adds the definition to the program.
func (b *blocks) define(opener line, s Stmt) {
	if opener.indent != "" {
		b.Report(Errorf(opener.Pos, "a Function or a Table cannot be inside a block").
			Hintf("move it out, and do not indent it"))
	}
	switch s := s.(type) {
	case *Function:
		b.inFunction = true
		s.Body = b.body(opener)
		b.inFunction = false
		b.functions = append(b.functions, s)
	case *Table:
		s.Layout.Columns = b.columns(opener)
		b.tables = append(b.tables, s)
	}
}

// gatherDefinitions collects the names of the functions and tables, and of the functions' parameters.
func (l *loader) gatherDefinitions() {
	for _, f := range l.files {
		for _, line := range f.lines {
			if line.tokens == nil || !oneOf(line.tokens[0].word, "function|table") {
				continue
			}
			// A definition with an error still gives its name, so that its uses do not cause more.
			p := l.parser(line.tokens)
			p.i = 1
			if end := p.tableNameEnd(); end > 0 {
				l.known.tables[p.keyBefore(end)] = true
				l.known.tableNames = append(l.known.tableNames, p.keyBefore(end))
			} else if p.definesFunction() {
				l.known.functions[p.keyBefore(p.wordsEnd(0))] = true
				_ = catch(func() { l.known.add(p.function(line.Pos).(*Function).Parameters) })
			}
		}
	}
}
