package syntax

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/types"
)

const tableUsage = `Table name from "file.csv" by column, column`

// Binds implements [Stmt]. A table's name is not a variable.
func (*Table) Binds() []*Name { return nil }

// tableNameEnd returns the position of "from" if the line is `Table NAME from "file"`, and otherwise -1.
func (p *parser) tableNameEnd() int {
	if p.tokens[0].word != "table" {
		return -1
	}
	for i := 2; p.isNameWord(i - 1); i++ {
		if p.match(i, "from") >= 0 && p.peekAt(i+1).kind == tokenText {
			return i
		}
	}
	return -1
}

func (p *parser) table(at Pos) Stmt {
	t := &Table{Pos: at, Name: p.takeName(p.tableNameEnd())}
	p.expect("from")
	t.File = p.quotedText("the file")
	t.Layout.Sheet = p.sheetName()
	p.expect("by")
	const policyClause = "[with|using] hit policy"
	end := append(p.find(policyClause), p.end)[0]
	upTo(p, end, func() Stmt {
		for more := true; more; more = p.separator() && !p.done() {
			t.By = append(t.By, p.columnName())
		}
		return nil
	})
	if p.accept(policyClause) {
		end := append(p.find("of"), p.end)[0]
		t.Policy = strings.ToLower(strings.Join(rawWords(p.tokens[p.i:end]), " "))
		t.Policy = strings.Replace(t.Policy, "collect with ", "collect ", 1)
		if t.Policy == "" {
			panic(p.expected("a hit policy").Hintf("write it like: with hit policy first"))
		}
		p.i = end
		if p.accept("of") {
			t.Aggregate = p.columnName()
		}
	}
	return t
}

func (p *parser) sheetName() string {
	if !p.accept("sheet") {
		return ""
	}
	return p.quotedText("the sheet's name")
}

// columns reads the declarations under a Table or a Read CSV, if there are any.
func (b *blocks) columns(opener line) (columns []types.Column) {
	if _, indented := b.next(opener.indent + " "); !indented {
		return nil
	}
	b.under(opener, func(indent string) {
		for _, d := range b.declarations(indent, ofColumns) {
			columns = append(columns, types.Column{Key: d.name.Key, Type: d.typ, Notation: d.notation})
		}
	})
	return columns
}

// lookUp reads "look up TABLE for KEYS" or "look up KEY in RECORD", either with "otherwise DEFAULT". It returns nil
// if the words are a name.
func (p *parser) lookUp(at Pos) Expr {
	p.expect("look up")
	for end := p.i + 1; p.isNameWord(end - 1); end++ {
		if p.match(end, "for") >= 0 && p.known.tables[p.keyBefore(end)] {
			return p.lookUpInTable(at, end)
		}
	}
	if p.canFollow("in", p.i) && p.startsOperand(p.i) {
		e := &Get{Pos: at, Key: withMode(p, until("in"), p.expression)}
		if p.accept("in") {
			e.Record = withMode(p, optionally("otherwise"), p.operand)
			e.Default = p.lookUpDefault()
			return e
		}
	} else if fors := p.find("for"); len(fors) > 0 && fors[0] > p.i && fors[0] < p.wordsEnd(p.i) {
		name := p.keyBefore(fors[0])
		d := Errorf(p.pos(), "there is no table %s", brief(name)).
			Hintf(`declare it with %s; for a record, write "look up KEY in RECORD"`, tableUsage)
		if like := near.Closest(name, p.known.tableNames); like != "" {
			d.Hintf("the closest is %s", like)
		}
		panic(d)
	}
	return nil
}

func (p *parser) lookUpInTable(at Pos, nameEnd int) Expr {
	e := &LookUp{Pos: at, Table: p.takeName(nameEnd)}
	p.expect("for")
	// Inside a condition or a literal, "and" belongs to that.
	andSeparates := !p.inCondition && !p.inLiteral
	key := func() Expr {
		return withMode(p, func(m *mode) {
			optionally("otherwise")(m)
			m.inLiteral = true
		}, p.expression)
	}
	for more := true; more; more = p.accept(", [and]") || andSeparates && p.accept("and") {
		e.Keys = append(e.Keys, key())
	}
	e.Default = p.lookUpDefault()
	return e
}

func (p *parser) lookUpDefault() Expr {
	if !p.accept("otherwise") {
		return nil
	}
	return p.expression()
}
