package syntax

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
)

// line is one statement of a file, before it has been parsed.
type line struct {
	Pos
	indent  string
	tokens  []token // nil for an Import, or a line that could not be scanned
	imports *file   // what an Import splices in
}

// blocks nests a file's statements by their indentation.
type blocks struct {
	*loader
	lines []line
	depth int
}

func misindented(at Pos, indent, want string) *Diagnostic {
	if both := indent + want; strings.Contains(both, " ") && strings.Contains(both, "\t") {
		return Errorf(at, "this block is indented with both tabs and spaces").Hintf("use one or the other")
	}
	return Errorf(at, "this line's indentation matches no block").
		Hintf("line it up with the statements that it belongs with")
}

// next returns the next line if it belongs to a block indented by indent, or lies deeper.
func (b *blocks) next(indent string) (line, bool) {
	if len(b.lines) == 0 || len(b.lines[0].indent) < len(indent) || b.full() {
		return line{}, false
	}
	return b.lines[0], true
}

// take parses the next line. It returns nil if the line has an error.
func (b *blocks) take() Stmt {
	l := b.lines[0]
	b.lines = b.lines[1:]
	if l.tokens == nil {
		return nil
	}
	s, err := b.parser(l.tokens).statement()
	if err != nil {
		b.Report(err)
	}
	return s
}

// skipBody skips the lines indented under opener. After an error in opener, they would only cause more errors.
func (b *blocks) skipBody(opener line) {
	for len(b.lines) > 0 && len(b.lines[0].indent) > len(opener.indent) {
		if len(b.Errors) == 0 { // a program that compiles must never have lost a line
			b.Report(misindented(b.lines[0].Pos, b.lines[0].indent, opener.indent))
		}
		b.lines = b.lines[1:]
	}
}

// each calls statement for each line of a block. statement must consume the line.
func (b *blocks) each(indent string, statement func(line)) {
	for l, ok := b.next(indent); ok; l, ok = b.next(indent) {
		if l.indent != indent {
			b.Report(misindented(l.Pos, l.indent, indent))
			b.lines = b.lines[1:]
			for len(b.lines) > 0 && b.lines[0].indent == l.indent {
				b.lines = b.lines[1:]
			}
			b.skipBody(l)
			continue
		}
		statement(l)
	}
}

// under calls read with the indentation of the block that opener opens.
func (b *blocks) under(opener line, read func(indent string)) {
	first, ok := b.next(opener.indent + " ")
	switch {
	case !ok && len(b.lines) > 0 && b.lines[0].indent != "" && !strings.HasPrefix(opener.indent, b.lines[0].indent):
		b.Report(misindented(b.lines[0].Pos, b.lines[0].indent, opener.indent))
	case !ok:
		b.Report(Errorf(opener.Pos, "this block is empty").Hintf("indent the statements that belong to it"))
	case strings.Trim(first.indent, first.indent[:1]) != "" || !strings.HasPrefix(first.indent, opener.indent):
		b.Report(misindented(first.Pos, first.indent, opener.indent))
	case b.depth >= b.maxDepth:
		b.Report(tooDeep(first.Pos, b.maxDepth))
	default:
		b.depth++
		read(first.indent)
		b.depth--
		if l, ok := b.next(opener.indent + " "); ok {
			b.Report(misindented(l.Pos, l.indent, first.indent))
		}
	}
	b.skipBody(opener)
}

func (b *blocks) body(opener line) (body []Stmt) {
	b.under(opener, func(indent string) { body = b.statements(indent) })
	return body
}

func (b *blocks) statements(indent string) (body []Stmt) {
	b.each(indent, func(l line) {
		if l.imports != nil {
			b.lines = b.lines[1:]
			body = append(body, (&blocks{loader: b.loader, lines: l.imports.lines}).statements("")...)
		} else if s := b.statement(l); s != nil {
			body = append(body, s)
		}
	})
	return body
}

func (b *blocks) statement(l line) Stmt {
	if startsWhenClause(l.tokens) {
		b.Report(trigger(l.Pos))
	}
	s := b.take()
	switch s := s.(type) {
	case nil:
		b.skipBody(l)
		for _, ok := b.otherwise(l); ok; _, ok = b.otherwise(l) {
			b.skipBody(l)
		}
	case *Function, *Table:
		b.define(l, s)
		return nil
	case *Assign:
		if read, ok := s.Value.(*Call); ok && read.Op == bytecode.ReadCSV {
			read.Layout.Columns = b.columns(l)
		}
	case *Choice:
		if s.Subject != nil {
			b.under(l, func(indent string) { b.arms(s, indent) })
		} else {
			s.Arms[0].Body = b.body(l)
			b.otherwiseIfs(s, l)
		}
	case *Try:
		s.Body = b.body(l)
		if o, ok := b.otherwise(l); ok {
			if o.test != nil {
				b.Report(Errorf(o.Pos, `the Otherwise of a Try takes no "if"`).Hintf("put an If inside it"))
			}
			s.Otherwise = b.body(line{Pos: o.Pos, indent: l.indent})
		}
	case *ForEach:
		s.Body = b.body(l)
	case *While:
		s.Body = b.body(l)
	case *when:
		b.Report(trigger(l.Pos))
		b.skipBody(l)
		return nil
	case *otherwise:
		b.Report(Errorf(l.Pos, "this Otherwise belongs to no If, Try or Case").
			Hintf("line it up with its If or Try, or with the Whens of its Case"))
		b.skipBody(l)
		return nil
	}
	return s
}

// startsWhenClause reports whether a line starts with "When" and is not an attempt to assign to "when NAME".
func startsWhenClause(tokens []token) bool {
	if len(tokens) == 0 || tokens[0].word != "when" {
		return false
	}
	return len(tokens) < 3 || tokens[2].word != "equals" || tokens[len(tokens)-1].word == ":"
}

// trigger returns the error for a When outside a Case, which in Devlish is a trigger.
func trigger(at Pos) *Diagnostic {
	return unsupportedConstruct(at, "When … outside a Case (triggers)", "write If, or put the When under a Case")
}

// otherwise takes the next line if it is an Otherwise that lines up with opener.
func (b *blocks) otherwise(opener line) (*otherwise, bool) {
	l, ok := b.next(opener.indent)
	if !ok || l.indent != opener.indent || l.tokens == nil || l.tokens[0].word != "otherwise" {
		return nil, false
	}
	if o, ok := b.take().(*otherwise); ok {
		return o, true
	}
	return &otherwise{bindsNothing{l.Pos}, &Literal{Pos: l.Pos}}, true
}

func (b *blocks) otherwiseIfs(s *Choice, opener line) {
	for o, ok := b.otherwise(opener); ok; o, ok = b.otherwise(opener) {
		body := b.body(line{Pos: o.Pos, indent: opener.indent})
		if o.test == nil {
			s.Otherwise = body
			return
		}
		s.Arms = append(s.Arms, Arm{o.Pos, o.test, body})
	}
}

func (b *blocks) arms(s *Choice, indent string) {
	closed := false
	b.each(indent, func(l line) {
		arm := b.take()
		w, isWhen := arm.(*when)
		o, isOtherwise := arm.(*otherwise)
		switch {
		case isWhen && !closed:
			s.Arms = append(s.Arms, Arm{w.Pos, w.test, b.body(l)})
		case isOtherwise && !closed && o.test == nil && (len(s.Arms) > 0 || len(b.Errors) > 0):
			s.Otherwise = b.body(l)
			closed = true
		default:
			b.Report(Errorf(l.Pos, "a Case holds one or more When blocks, then at most one Otherwise").
				Hintf("put statements under a When"))
			b.skipBody(l)
		}
	})
}
