package sqltext

import "slices"

// separators are the keywords that end an operand of a comparison.
var separators = setOf(`and or case when then else end where having on order group by limit offset fetch for from
	using left right inner full cross`)

// expression names the values in r, which may also be a list or a series of clauses. A value that is not compared with
// a column is for the column inherited.
func (p *parser) expression(r run, inherited Column) {
	if r.empty() {
		return
	}
	if r.to-r.from == 1 {
		p.nameValue(r.from, inherited)
		return
	}
	if p.depth >= maxDepth {
		p.s.MayWrite = true
		p.nameAll(r, inherited)
		return
	}
	p.depth++
	from := r.from
	column := inherited
	between := false
	for i := r.from; i < r.to; i = p.next(i) {
		word := p.keyword(r, i)
		switch {
		case word == "between":
			between = true
		case word == "and" && between:
			between = false
		case word == "from" && p.isDistinctFrom(r, i), (word == "left" || word == "right") && p.at(r, i+1).Is("("):
		case separators[word] || p.tokens[i].Is(","):
			p.term(run{from, i}, column)
			from = i + 1
			switch word {
			case "limit", "fetch":
				column = Column{Name: "limit"}
			case "offset":
				column = Column{Name: "offset"}
			default:
				column = inherited
			}
		}
	}
	p.term(run{from, r.to}, column)
	p.depth--
}

// term names the values of an expression that has at most one comparison at its top.
func (p *parser) term(r run, inherited Column) {
	p.accept(&r, "not")
	c, ok := p.comparison(r)
	if !ok {
		p.operand(r, inherited)
		return
	}
	if items, ok := p.tuple(c.left); ok && len(items) > 1 {
		p.tupleComparison(items, c)
		return
	}
	left, right := inherited, inherited
	if column, ok := p.columnIn(c.left, 0); ok {
		left = Column{}
		right = column
	} else if column, ok := p.columnIn(c.right, 0); ok {
		left = column
		right = Column{}
	}
	p.operand(c.left, left)
	p.operand(c.right, right)
}

// tupleComparison reads (a, b) > (1, 2) and (a, b) IN ((1, 2), (3, 4)).
func (p *parser) tupleComparison(left []run, c comparison) {
	columns := make([]Column, len(left))
	for i, item := range left {
		columns[i], _ = p.columnIn(item, 0)
		p.expression(item, Column{})
	}
	rows, ok := p.tuple(c.right)
	if !ok || !p.at(c.operator, c.operator.to-1).Is("in") {
		rows = []run{c.right}
	}
	for _, row := range rows {
		p.row(row, columns)
	}
}

// operand gives all the values in r to one column, apart from those in a comparison further in.
func (p *parser) operand(r run, column Column) {
	for i := r.from; i < r.to; i = p.next(i) {
		if p.closer[i] == 0 {
			p.nameValue(i, column)
			continue
		}
		if i > r.from && p.tokens[i].Is("(") && isCall(p.tokens, i-1) && !p.isType(r, i-1) {
			p.noteCall(p.tokens[i-1].Value)
		}
		inside := run{i + 1, int(p.closer[i])}
		switch {
		case p.isQuery(inside):
			p.query(inside, []Column{column}, false)
		case i > r.from && p.isType(r, i-1):
		case p.at(r, i-1).Is("set_config") && p.first(inside).Kind == String:
			p.expression(inside.after(inside.from), Column{Name: p.first(inside).Value})
		default:
			p.expression(inside, column)
		}
	}
}

// isType reports whether the name at i is that of a type, whose size may follow.
func (p *parser) isType(r run, i int) bool {
	return p.at(r, i-1).Is("::") || p.at(r, i-1).Is("as") || p.tokens[i].Is("varying")
}

func (p *parser) noteCall(function string) {
	switch {
	case writingFunctions[function]:
		p.s.MayWrite = true
	case p.scope != nil && !onlyReads(function):
		p.scope.calls = true
		p.s.Calls = append(p.s.Calls, function)
	}
}

// columnIn returns the first column that r is made from, as in a, lower(a::text) or a + 1.
func (p *parser) columnIn(r run, depth int) (Column, bool) {
	if depth > maxWrappers || p.isQuery(r) {
		return Column{}, false
	}
	for !r.empty() {
		t := p.first(r)
		if t.Is("case") {
			break
		}
		if t.Is("::") || t.Is("as") || t.Is("collate") {
			r.from++
			p.typeName(&r)
			continue
		}
		if p.accept(&r, "at", "time", "zone") {
			continue
		}
		ref, named := p.reference(&r)
		inside, grouped := p.group(&r)
		switch {
		case grouped && named && measures[ref.name]:
		case grouped:
			if column, ok := p.columnIn(inside, depth+1); ok {
				return column, true
			}
		case named && p.first(r).Kind != String && !p.first(r).Is("."):
			return p.resolve(ref), true
		case !named:
			r.from = p.next(r.from)
		}
	}
	return Column{}, false
}

func (p *parser) nameAll(r run, column Column) {
	for i := r.from; i < r.to; i++ {
		p.nameValue(i, column)
	}
}

// nameValue gives the token at i, if it is a value, the first column that is found for it.
func (p *parser) nameValue(i int, column Column) {
	t := p.tokens[i]
	switch {
	case column.Name == "":
	case t.Kind == Param:
		if p.s.params == nil {
			p.s.params = map[int]Column{}
		}
		if n := paramNumber(t); p.s.params[n].Name == "" {
			p.s.params[n] = column
		}
	case t.isLiteral():
		if literal := p.s.literalAt(t); literal.Column.Name == "" {
			literal.Column = column
		}
	}
}

func (s *Statement) literalAt(t Token) *Literal {
	i, _ := slices.BinarySearchFunc(s.Literals, t.Start, func(l Literal, start int) int { return l.Start - start })
	return &s.Literals[i]
}
