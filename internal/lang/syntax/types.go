package syntax

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A declaration is one "name: type" line, under inputs:, a record, a Table or a Read CSV.
type declaration struct {
	name     *Name
	typ      *types.Type // nil if the line is only a name
	notation types.Notation
}

// A declarationPlace says what the lines of a block of declarations declare.
type declarationPlace uint8

const (
	ofInputs declarationPlace = iota
	ofFields
	ofColumns
)

// declarations reads a block of declarations, and the blocks of fields beneath them.
func (b *blocks) declarations(indent string, place declarationPlace) (list []declaration) {
	seen := map[string]*types.Type{}
	b.each(indent, func(l line) {
		b.lines = b.lines[1:]
		var d declaration
		if l.tokens != nil {
			if err := catch(func() { d = b.withoutNames().parser(l.tokens).declaration(place) }); err != nil {
				err.Hint = cmp.Or(err.Hint, "a declaration is written like: income: number at least 0")
				b.Report(err)
				d = declaration{}
			}
		}
		if d.name == nil {
			b.skipBody(l)
			return
		}
		b.fields(l, d.typ, place)
		if earlier, twice := seen[d.name.Key]; twice && (earlier != nil || d.typ != nil) {
			b.Report(Errorf(d.name.Pos, "%s is declared twice", brief(d.name.Key)).Hintf("remove one"))
		}
		seen[d.name.Key] = d.typ
		list = append(list, d)
	})
	return list
}

// fields reads the lines under a declaration, if there are any, as the fields of its innermost type.
func (b *blocks) fields(opener line, t *types.Type, place declarationPlace) {
	for t != nil && t.Element != nil {
		t = t.Element
	}
	first, indented := b.next(opener.indent + " ")
	needsFields := opener.tokens[len(opener.tokens)-1].word == ":"
	switch {
	case !indented && needsFields:
		b.Report(Errorf(opener.Pos, "this declaration has no type, and no fields under it").Hintf(typesHint))
	case !indented:
	case t == nil || t.Kind != types.Record || place == ofColumns:
		b.Report(Errorf(first.Pos, "only a record has fields under it").
			Hintf(`line this up with the line above, or give that the type "record" or "list of records"`))
		b.skipBody(opener)
	default:
		b.under(opener, func(indent string) {
			for _, d := range b.declarations(indent, ofFields) {
				t.Fields = append(t.Fields, types.Field{Key: d.name.Key, Type: d.typ})
			}
			if len(t.Fields) > types.MaxFields {
				b.Report(Errorf(opener.Pos, "a record can declare at most %d fields", types.MaxFields).
					Hintf("group them in records of their own"))
			}
		})
	}
}

func (p *parser) declaration(place declarationPlace) declaration {
	colon := append(p.find(":"), p.end)[0]
	if commas := p.find(","); len(commas) > 0 && commas[0] < colon {
		panic(Errorf(p.tokens[commas[0]].Pos, "each line declares one name").Hintf("put each name on a line of its own"))
	}
	var d declaration
	if place == ofInputs {
		d.name = p.boundName(colon)
	} else {
		d.name = upTo(p, colon, p.columnName)
	}
	if place == ofInputs && p.done() {
		return d
	}
	if !p.accept(":") {
		panic(p.expected(`":" and a type`).Hintf(typesHint))
	}
	at := p.pos()
	d.typ = p.typeOrFields()
	if place == ofColumns {
		d.notation = p.notation(d.typ)
	}
	p.accept(":")
	if !p.done() {
		panic(Errorf(p.pos(), "%s is not part of a type", p.peek().quoted()).Hintf(typesHint))
	}
	if err := d.typ.Validate(); err != nil {
		panic(Errorf(at, "%v", err).Hintf(typesHint))
	}
	return d
}

// columnName reads the name of a field or a column: quoted text, or words.
func (p *parser) columnName() *Name {
	at := p.pos()
	return &Name{Pos: at, Key: p.fieldName(false)}
}

const typesHint = `a type is text, number, whole number, boolean, date, time, one of "a", "b", list of TYPE, record ` +
	`or any; "optional" may come before it, and a range such as "from 0 to 100" or "at least 0" after it`

var typeForms = []struct {
	phrase string
	typ    types.Type
}{
	{"text|texts|string|strings", types.Type{Kind: types.Text}},
	{"number|numbers|decimal|decimals", types.Type{Kind: types.Number}},
	{"whole number|numbers", types.Type{Kind: types.Number, Whole: true}},
	{"integer|integers", types.Type{Kind: types.Number, Whole: true}},
	{"boolean|booleans|bool", types.Type{Kind: types.Boolean}},
	{"date|dates", types.Type{Kind: types.Date}},
	{"time|times", types.Type{Kind: types.Time}},
	{"list|lists", types.Type{Kind: types.List}},
	{"record|records", types.Type{Kind: types.Record}},
	{"any", types.Type{Kind: types.Any}},
}

// typeOrFields reads a type. If the line ends first, the type is a record whose fields follow.
func (p *parser) typeOrFields() *types.Type {
	if p.done() || p.at(":") {
		return &types.Type{Kind: types.Record}
	}
	p.descend()
	optional := p.accept("optional")
	t := p.baseType()
	t.Optional = optional
	if t.Kind == types.List && p.accept("of") {
		t.Element = p.typeOrFields()
	} else {
		p.bounds(t)
	}
	return t
}

func (p *parser) baseType() *types.Type {
	if p.accept("one of") {
		return p.choices()
	}
	for _, f := range typeForms {
		if p.accept(f.phrase) {
			return &f.typ
		}
	}
	d := p.expected("a type").Hintf(typesHint)
	words := []string{"text", "number", "boolean", "date", "time", "list", "record", "optional", "whole"}
	if like := near.Closest(p.peek().word, words); like != "" && !slices.Contains(words, p.peek().word) {
		d.Hintf("did you mean %q?", like)
	}
	panic(d)
}

// choices reads the values of "one of". In parentheses they can go on over several lines.
func (p *parser) choices() *types.Type {
	t := &types.Type{Kind: types.Text}
	grouped := p.accept("(")
	for more := true; more; more = p.accept(", [or|and]") || p.accept("or|and") {
		t.Choices = append(t.Choices, p.typeConstant())
	}
	if grouped {
		p.expect(")")
	}
	if t.Choices[0].Kind() == value.KindNumber {
		t.Kind = types.Number
	}
	return t
}

func (p *parser) typeConstant() value.Value {
	switch {
	case p.peek().kind == tokenText:
		return value.Text(p.quotedText("a value"))
	case p.accept("-"):
		return value.Neg(p.number().(*Literal).Value)
	case p.peek().kind == tokenNumber:
		return p.number().(*Literal).Value
	}
	panic(p.expected("a number, or text in double quotes").Hintf(`write it like: one of "gold", "silver"`))
}

var boundForms = []struct {
	phrase          string
	high, exclusive bool
}{
	{"from|between|>=", false, false}, {"at least", false, false},
	{"greater than", false, true}, {">", false, true},
	{"to|<=", true, false}, {"at most", true, false},
	{"less than", true, true}, {"<", true, true},
}

// bounds reads a range, if one follows.
func (p *parser) bounds(t *types.Type) {
	between := p.at("between")
	for p.bound(t) {
		if between {
			p.expect("and")
			t.High = &types.Bound{Value: p.typeConstant()}
			return
		}
		p.accept("and|,")
	}
}

func (p *parser) bound(t *types.Type) bool {
	for _, f := range boundForms {
		end := &t.Low
		if f.high {
			end = &t.High
		}
		if *end == nil && p.accept(f.phrase) {
			*end = &types.Bound{Value: p.typeConstant(), Exclusive: f.exclusive}
			return true
		}
	}
	return false
}

// notation reads "with decimal comma" or the like after a column's type, if it is there.
func (p *parser) notation(t *types.Type) types.Notation {
	if !p.accept("with [a|the]") {
		return ""
	}
	fitting := map[types.Kind][]types.Notation{
		types.Number: {types.DecimalPoint, types.DecimalComma},
		types.Date:   {types.DayFirst, types.MonthFirst},
		types.Time:   {types.DayFirst, types.MonthFirst},
	}
	for _, n := range fitting[t.Kind] {
		if p.accept(string(n)) {
			return n
		}
	}
	panic(p.expected("a notation").
		Hintf(`a number can be "with decimal point" or "with decimal comma", and a date "with day first" or "with month first"`))
}
