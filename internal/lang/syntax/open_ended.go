package syntax

import (
	"cmp"
	"slices"
)

const openFormWords = "list|record|map|filter|reject|find|partition|any|all|reduce|sort|look"

// openForm reads an open-ended form: one that extends to the end of the expression, such as "list of" or "map".
// It returns nil if none starts here.
func (p *parser) openForm() Expr {
	word := p.peek().word
	if isArticle(p.peek().raw) {
		word = p.peekAt(p.i + 1).word
	}
	if word == "" || !oneOf(word, openFormWords) {
		return nil
	}
	start := p.formStart()
	before := p.state
	at := p.pos()
	if start < 0 {
		return nil
	}
	p.i = start
	var e Expr
	switch {
	case p.accept("list of"):
		e = p.list(at)
	case p.accept("record with"):
		e = p.record(at)
	case p.accept("any|all of"):
		e = p.optionalBody(at, EachForm(word+" of"), "where", p.where)
	case p.at("look up"):
		e = p.lookUp(at)
	case oneOf(word, "list|record|any|all|look") || !p.startsOperand(start+1):
	case p.accept("sort"):
		e = p.sort(at)
	case p.accept("reduce"):
		e = p.reduce(at)
	case p.accept("map"):
		if list := p.listBefore("to", "map L to E"); list != nil {
			e = &Each{Pos: at, Form: Map, List: list, Body: p.expression()}
		}
	default:
		p.i++
		if list := p.listBefore("where", word+" L where W"); list != nil {
			e = &Each{Pos: at, Form: EachForm(word), List: list, Body: p.where()}
		}
	}
	if e == nil {
		p.state = before
	}
	return e
}

// listBefore reads a form's list and the phrase after it, or gives nil if that is missing.
func (p *parser) listBefore(phrase, usage string) Expr {
	if p.canFollow(phrase, p.i) {
		list := withMode(p, until(phrase), p.operand)
		if p.accept(phrase) {
			return list
		}
	}
	p.abandoned = usage
	return nil
}

func (p *parser) optionalBody(at Pos, form EachForm, phrase string, body func() Expr) *Each {
	e := &Each{Pos: at, Form: form, List: withMode(p, optionally(phrase), p.operand)}
	if p.at(phrase) && p.canFollow(phrase, p.i) {
		p.i++
		e.Body = body()
	}
	return e
}

func (p *parser) where() Expr {
	if p.inCondition {
		panic(Errorf(p.tokens[p.i-1].Pos, `inside a condition, a form with "where" goes in parentheses`).
			Hintf(`write it like (any of lines where price > 10)`))
	}
	return p.condition()
}

func (p *parser) sort(at Pos) Expr {
	const direction = "[in] ascending|descending"
	e := withMode(p, optionally(direction), func() *Each { return p.optionalBody(at, Sort, "by", p.expression) })
	p.refuseSortOptions(e.List, e.Body)
	if p.accept(direction) {
		e.Descending = p.tokens[p.i-1].word == "descending"
		p.accept("order")
	}
	return e
}

// refuseSortOptions rejects a misworded direction or a second key at the end of a sort. "price desc" would otherwise
// be read as a field.
func (p *parser) refuseSortOptions(list, key Expr) {
	last := cmp.Or(key, list)
	for f, ok := last.(*Field); ok; f, ok = last.(*Field) {
		last = f.X
	}
	n, ok := last.(*Name)
	if !ok || len(n.Words) < 2 || p.known.keys[n.Key] {
		return
	}
	const orQuote = "; a field of this name goes in double quotes"
	ending := n.Words[len(n.Words)-1]
	if ending == "order" {
		ending = n.Words[len(n.Words)-2]
	}
	if oneOf(ending, "asc|desc|reverse|reversed") {
		panic(Errorf(n.Pos, "sort has no direction %q", ending).Hintf(`write "ascending" or "descending"` + orQuote))
	}
	if slices.Index(n.Words, "then") > 0 {
		panic(Errorf(n.Pos, "sort takes one key").
			Hintf("it is stable, so sort by the second key and then sort that by the first" + orQuote))
	}
}

func (p *parser) reduce(at Pos) Expr {
	const usage = "reduce L starting at E with total and each to E"
	r := &Reduce{Pos: at, List: p.listBefore("starting at", usage)}
	if r.List == nil {
		return nil
	}
	r.Start = withMode(p, until("with"), p.expression)
	p.expect("with")
	nameBefore := func(phrase string) *Name {
		end := p.i
		for end < p.end && p.match(end, phrase) < 0 {
			end++
		}
		if end == p.end {
			panic(Errorf(p.pos(), "reduce needs %q", phrase).Hintf("the form is %q", usage))
		}
		n := p.boundName(end)
		p.i++
		return n
	}
	r.Total, r.Element = nameBefore("and"), nameBefore("to")
	if r.Total.Key == r.Element.Key {
		panic(Errorf(r.Element.Pos, "reduce needs two different names").Hintf("the form is %q", usage))
	}
	r.Body = p.expression()
	return r
}

// members reads the members of a list or record literal. A literal directly inside another has only one member.
func (p *parser) members(member func()) (count int) {
	outer := p.mode
	p.inLiteral = true
	count = 1
	for member(); !outer.inLiteral && p.separator(); count++ {
		member()
	}
	p.mode = outer
	if count == 1 {
		p.refuseAndAsComma(func(Expr) bool { return true })
	}
	return count
}

func (p *parser) separator() bool {
	if !p.inCondition {
		return p.accept(", [and]") || p.accept("and")
	}
	if p.at(", and") {
		panic(usesCommas(p.tokens[p.i+1].Pos))
	}
	return p.accept(",")
}

func usesCommas(at Pos) *Diagnostic {
	return Errorf(at, `inside a condition "and" is the logical word, so a list there uses commas`).
		Hintf("separate the members with commas alone, or put the list in parentheses")
}

// refuseAndAsComma is called after a list in a condition. It rejects "and" followed by a bare value for which
// suspect is true, because that value was much more likely meant as another member than as a condition.
func (p *parser) refuseAndAsComma(suspect func(Expr) bool) {
	if !p.inCondition || p.inLiteral || !p.at("and") || !p.startsOperand(p.i+1) {
		return
	}
	before := p.state
	at := p.pos()
	bare := false
	p.i++
	if !p.at("(") && p.attempt(func() { bare = suspect(p.atom()) && (p.done() || p.at("and|or|,")) }) == nil && bare {
		panic(usesCommas(at))
	}
	p.state = before
}

func (p *parser) list(at Pos) Expr {
	l := &List{Pos: at}
	p.members(func() { l.Items = append(l.Items, p.expression()) })
	return l
}

func (p *parser) record(at Pos) Expr {
	r := &Record{Pos: at}
	p.members(func() {
		member := p.expression()
		if inner, ok := member.(*Record); ok {
			panic(Errorf(inner.Pos, "a record directly inside another needs parentheses").
				Hintf("write record with (record with 1 as inner) as outer"))
		}
		if !p.accept("as") {
			d := p.expected(`"as" and the field's name`).Hintf(`each member of a record is "VALUE as FIELD"`)
			if p.atTest() {
				d.Hintf("a condition as a member goes in parentheses")
			}
			panic(d)
		}
		r.Keys = append(r.Keys, p.fieldName(false))
		r.Values = append(r.Values, member)
	})
	return r
}
