package syntax

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

var effectForms = []statementForm{
	{phrase: "get [the] url at", read: fetch(bytecode.HTTPGet), usage: "Get the url at E as name"},
	{phrase: "delete [the] url at", read: fetch(bytecode.HTTPDelete), usage: "Delete the url at E as name"},
	{phrase: "post to", read: send(bytecode.HTTPPost), usage: "Post to E with B as name"},
	{phrase: "put to", read: send(bytecode.HTTPPut), usage: "Put to E with B as name"},
	{phrase: "patch to", read: send(bytecode.HTTPPatch), usage: "Patch to E with B as name"},
	{phrase: "read text from", read: onPath(bytecode.ReadText), usage: "Read text from E as name"},
	{phrase: "read json from", read: onPath(bytecode.ReadJSON), usage: "Read JSON from E as name"},
	{phrase: "read csv from", read: opener(named((*parser).readCSV)), usage: "Read CSV from E as name"},
	{phrase: "write|overwrite", read: (*parser).write, usage: "Write E to P"},
	{phrase: "export", read: (*parser).export, usage: "Export E to P"},
	{phrase: "check if", read: named((*parser).exists), usage: "Check if E exists as name"},
	{phrase: "get file info for", read: onPath(bytecode.FileInfo), usage: "Get file info for E as name"},
	{phrase: "list files in", read: onPath(bytecode.ListFiles), usage: "List files in E as name"},
	{phrase: "find files matching", read: named((*parser).findFiles), usage: "Find files matching P in E as name"},
	{phrase: "get [the] current time", read: clock(bytecode.Now), usage: "Get the current time as name"},
	{phrase: "get [the] current date", read: clock(bytecode.Today), usage: "Get the current date as name"},
	{phrase: "draw a random", read: named((*parser).draw), usage: "Draw a random number between A and B as name"},
	{phrase: "ask the model", read: named((*parser).model), usage: "Ask the model with E as name"},
}

func effect(at Pos, op bytecode.Op, args ...Expr) *Effect {
	return &Effect{bindsNothing{at}, call(at, op, args...)}
}

// lastAs returns the position of the "as" that names a result.
func (p *parser) lastAs() int {
	places := p.find("as")
	if len(places) == 0 {
		p.i = p.end
		p.expect("as")
	}
	return places[len(places)-1]
}

// named makes a reader for "EFFECT as name". read parses the part before "as", and must return an [*Effect].
func named(read func(*parser, Pos) Stmt) func(*parser, Pos) Stmt {
	return func(p *parser, at Pos) Stmt {
		s := upTo(p, p.lastAs(), func() Stmt { return read(p, at) })
		p.i++
		return &Assign{Pos: at, Value: s.(*Effect).Call, Target: p.boundName(p.end)}
	}
}

func onPath(op bytecode.Op) func(*parser, Pos) Stmt {
	return named(func(p *parser, at Pos) Stmt { return effect(at, op, p.expression()) })
}

func (p *parser) readCSV(at Pos) Stmt {
	end := p.end
	if end-2 > p.i && p.match(end-2, "sheet") >= 0 && p.tokens[end-1].kind == tokenText {
		end -= 2
	}
	s := effect(at, bytecode.ReadCSV, upTo(p, end, p.expression))
	s.Call.Layout.Sheet = p.sheetName()
	return s
}

func clock(op bytecode.Op) func(*parser, Pos) Stmt {
	return named(func(_ *parser, at Pos) Stmt { return effect(at, op) })
}

// request makes a reader for an HTTP statement. read parses the part before "using headers".
func request(read func(*parser, Pos) Stmt) func(*parser, Pos) Stmt {
	return named(func(p *parser, at Pos) Stmt {
		end := append(p.find("using headers"), p.end)[0]
		s := upTo(p, end, func() Stmt { return read(p, at) })
		if p.accept("using headers") {
			s.(*Effect).Call.Args[1] = p.expression()
		}
		return s
	})
}

func fetch(op bytecode.Op) func(*parser, Pos) Stmt {
	return request(func(p *parser, at Pos) Stmt {
		return effect(at, op, p.expression(), &Literal{Pos: at}, &Literal{Pos: at})
	})
}

func send(op bytecode.Op) func(*parser, Pos) Stmt {
	return request(func(p *parser, at Pos) Stmt {
		return p.pair("with", func(url, body Expr) Stmt { return effect(at, op, url, &Literal{Pos: at}, body) })
	})
}

// pair reads two expressions with a keyword between them.
func (p *parser) pair(keyword string, build func(a, b Expr) Stmt) Stmt {
	return p.split(keyword, func(at int) Stmt {
		a := upTo(p, at, p.expression)
		p.i++
		// "to file P" is the form, unless that is a name: "to file path".
		if keyword == "to" && p.at("file") && p.startsOperand(p.i+1) && p.knownEnd() <= p.i+1 &&
			(p.tokens[0].word == "overwrite" || !p.isNameWord(p.i+1)) {
			p.i++
		}
		return build(a, p.expression())
	})
}

func (p *parser) write(at Pos) Stmt {
	return p.pair("to", func(x, path Expr) Stmt { return effect(at, bytecode.WriteFile, path, x) })
}

func (p *parser) export(at Pos) Stmt {
	format := bytecode.ExportText
	end := p.end
	if end-2 > p.i && p.match(end-2, "as csv") >= 0 {
		format = bytecode.ExportCSV
		end = end - 2
	}
	s := upTo(p, end, func() Stmt {
		return p.pair("to", func(x, path Expr) Stmt { return effect(at, bytecode.WriteFile, path, call(at, format, x)) })
	})
	p.i = p.end
	return s
}

func (p *parser) exists(at Pos) Stmt {
	if p.end-1 <= p.i || p.match(p.end-1, "exists") < 0 {
		p.i = p.end
		p.expect("exists")
	}
	path := upTo(p, p.end-1, p.expression)
	p.i++
	return effect(at, bytecode.FileExists, path)
}

func (p *parser) findFiles(at Pos) Stmt {
	return p.pair("in", func(pattern, dir Expr) Stmt { return effect(at, bytecode.FindFiles, dir, pattern) })
}

func (p *parser) draw(at Pos) Stmt {
	whole := &Literal{at, value.Bool(p.accept("whole"))}
	p.expect("number")
	if !p.accept("between") {
		panic(Errorf(at, "a random draw without bounds is not supported").
			Hintf("write Draw a random number between 0 and 1 as name"))
	}
	low := withMode(p, until("and"), p.expression)
	p.expect("and")
	return effect(at, bytecode.Draw, low, p.expression(), whole)
}

func (p *parser) model(at Pos) Stmt {
	id := &Literal{Pos: at}
	if p.peek().kind == tokenText {
		id.Value = value.Text(p.quotedText("the model"))
	}
	p.expect("with")
	end := p.end
	if end-2 > p.i && p.match(end-2, "expecting json") >= 0 {
		end -= 2
	}
	s := effect(at, bytecode.AskModel, id, upTo(p, end, p.expression), &Literal{at, value.Bool(end < p.end)})
	p.i = p.end
	return s
}

// serviceEnd returns the position of "service" in "Call Name service", or -1.
func (p *parser) serviceEnd() int {
	if p.tokens[0].word != "call" {
		return -1
	}
	end := 2
	for p.isNameWord(end-1) && p.match(end, "service with|as") < 0 {
		end++
	}
	if !p.isNameWord(end - 1) {
		return -1
	}
	return end
}

func (p *parser) service(at Pos) Stmt {
	end := p.serviceEnd()
	if end < 0 { // "as" follows "service"
		p.i = p.end
		p.expect("with")
	}
	name := &Literal{p.pos(), value.Text(Key(rawWords(p.tokens[p.i:end])))}
	p.i = end + 1
	p.expect("with")
	return effect(at, bytecode.CallService, name, p.expression())
}
