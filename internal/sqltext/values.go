package sqltext

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// uniform gives a value one form, whether it came as a number or as text. Text that a number would not be written as,
// such as 007 or 1.10, stays text.
func uniform(v value.Value) value.Value {
	switch v.Kind() {
	case value.KindText:
		if text := v.Text(); len(text) <= value.MaxDigits && value.SpellsNumber(text) {
			if n, err := value.ParseNumber(text); err == nil && string(value.AppendNumber(nil, n)) == text {
				return n
			}
		}
	case value.KindList:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = uniform(item)
		}
		// The record keeps an array from being taken for an expression.
		return value.Record(field("array", value.List(items)))
	}
	return v
}

func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return `\x` + hex.EncodeToString([]byte(text))
}

// tokenValue returns the value of a literal, a parameter, TRUE, FALSE or NULL.
func (c changeReader) tokenValue(t Token) (value.Value, bool) {
	switch {
	case t.Kind == Param:
		if n := paramNumber(t); 0 < n && n <= len(c.params) {
			return uniform(c.params[n-1]), true
		}
	case t.Kind == Number:
		if n, err := value.ParseNumber(t.Value); err == nil {
			return n, true
		}
		if n, err := value.Parse([]byte(t.Value)); err == nil && len(n.String()) <= value.MaxDigits {
			return n, true
		}
		return value.Text(t.Value), true
	case t.Kind == BitString:
		return value.Text(validText(c.s.prefix(t) + t.Value)), true
	case t.isLiteral():
		return uniform(value.Text(validText(t.Value))), true
	case t.Is("true"), t.Is("false"):
		return value.Bool(t.Is("true")), true
	}
	return value.Value{}, t.Is("null")
}

// cell returns the value of a column of the current row.
func (c changeReader) cell(ref reference) (value.Value, bool) {
	v, ok := c.row[ref.name]
	return v, ok && (ref.qualifier == c.rowAlias || ref.qualifier == "" && c.rowAlias != "excluded")
}

// constant returns the value of r, if it is one with nothing but parentheses and harmless casts around it.
func (c changeReader) constant(r run, depth int) (value.Value, bool) {
	if r.to-r.from == 1 {
		if v, ok := c.tokenValue(c.tokens[r.from]); ok {
			return v, true
		}
	}
	if ref, ok := c.plainColumn(r); ok {
		return c.cell(ref)
	}
	if depth == maxWrappers {
		return value.Value{}, false
	}
	if inside, ok := c.enclosed(r); ok {
		return c.constant(inside, depth+1)
	}
	if operand, typ, ok := c.uncast(r); ok {
		v, ok := c.constant(operand, depth+1)
		return v, ok && !c.changesValue(typ, v)
	}
	if !c.accept(&r, "array") || !c.first(r).Is("[") || c.next(r.from) != r.to {
		return value.Value{}, false
	}
	var items []value.Value
	for _, item := range c.items(run{r.from + 1, r.to - 1}) {
		v, ok := c.constant(item, depth+1)
		if !ok {
			return value.Value{}, false
		}
		items = append(items, v)
	}
	return value.Record(field("array", value.List(items))), true
}

var wholeNumberTypes = setOf("int integer bigint smallint int2 int4 int8")

// changesValue reports whether a cast would round v or cut it short.
func (c changeReader) changesValue(typ run, v value.Value) bool {
	if v.Kind() != value.KindText && v.Kind() != value.KindNumber {
		return false
	}
	text := v.String()
	if v.Kind() == value.KindText {
		text = v.Text()
	}
	_, fraction, _ := strings.Cut(text, ".")
	name := c.first(typ).Value
	var sizes []int
	for _, t := range c.tokens[typ.from:typ.to] {
		if t.Kind == Number {
			sizes = append(sizes, paramNumber(t))
		}
	}
	switch {
	case wholeNumberTypes[name], name == "real", name == "float4":
		return fraction != ""
	case name == "date":
		return len(text) > len("2006-01-02")
	case len(sizes) == 0:
		return false
	case name == "numeric" || name == "decimal":
		return len(fraction) > append(sizes, 0)[1]
	case strings.HasPrefix(name, "time"):
		return len(fraction)-len(strings.TrimLeft(fraction, "0123456789")) > sizes[0]
	}
	return utf8.RuneCountInString(text) > sizes[0]
}

// value returns a constant as itself, and any other expression as a list of its text and its values.
func (c changeReader) value(r run) value.Value {
	if v, ok := c.constant(r, 0); ok {
		return v
	}
	for range maxWrappers {
		if inside, ok := c.enclosed(r); ok && !c.isQuery(inside) && len(c.items(inside)) == 1 {
			r = inside
		}
	}
	text, values := c.canonical(r, false)
	return value.List(slices.Insert(values, 0, value.Text(text)))
}

func (c changeReader) values(items []run) []value.Value {
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = c.value(item)
	}
	return values
}

// synonyms has one spelling for each word or operator that has several.
var synonyms = map[string]string{"!=": "<>", "current_timestamp": "now()", "transaction_timestamp": "now"}

// canonical returns r in lower case, with no needless quotes or qualifiers and with ? for each value, and those values.
// If named is true, a value whose column is known is a record of one member.
func (c changeReader) canonical(r run, named bool) (text string, values []value.Value) {
	// In a subquery, a qualifier may be all that tells two tables apart.
	simple := c.w.table.name != "" && !slices.ContainsFunc(c.tokens[r.from:r.to], func(t Token) bool {
		return t.Is("select") || t.Is("table")
	})
	var spelled []Token
	for rest := r; !rest.empty(); {
		t := c.first(rest)
		start := rest.from
		v, isValue := c.tokenValue(t)
		ref, isReference := c.reference(&rest)
		if isReference {
			v, isValue = c.cell(ref)
		} else {
			rest.from++
		}
		if isReference && (!isValue || !simple || c.first(rest).Is("(")) {
			isColumn := simple && c.isOwn(ref) && !c.first(rest).Is("(")
			spelled = c.appendReference(spelled, run{start, rest.from}, isColumn)
			continue
		}
		if !isValue || t.Kind == Word && reserved[t.Value] && c.followsIs(r, start) {
			t.Value = strings.ReplaceAll(t.Value, "?", "??")
			if t.Kind == Param {
				t.Value = "$" + t.Value
			}
			spelled = append(spelled, t)
			continue
		}
		if t.Kind == Number && strings.Contains(t.Value, ".") && !c.keepsMeaning(r, start, rest.from) {
			v = value.Text(t.Value) // a / 2.0 is not a / 2
		}
		if after := rest; c.accept(&after, "::") {
			typ := after
			isHarmless := c.typeName(&after) && !c.changesValue(typ.before(after.from), v)
			if isHarmless && c.keepsMeaning(r, start, after.from) {
				rest = after
			}
		}
		if name := c.columnOfValue(t); named && name != "" {
			v = value.Record(field(name, v))
		}
		values = append(values, v)
		spelled = append(spelled, Token{Kind: Number, Value: "?"})
	}
	var b strings.Builder
	for i, t := range spelled {
		if spaceBefore(spelled, i) {
			b.WriteByte(' ')
		}
		if synonym, ok := synonyms[t.Value]; ok && t.Kind != QuotedName {
			t.Value = synonym
		}
		b.WriteString(t.Value)
	}
	return validText(b.String()), values
}

func (c changeReader) followsIs(r run, i int) bool {
	return c.at(r, i-1).Is("is") || c.at(r, i-1).Is("not")
}

// keepsMeaning reports whether the cast of the value between two indexes can be left out. In a division, the type
// decides whether the result is rounded.
func (c changeReader) keepsMeaning(r run, from, to int) bool {
	return !c.at(r, from-1).Is("/") && !c.at(r, to).Is("/")
}

func (c changeReader) columnOfValue(t Token) string {
	switch {
	case t.Kind == Param:
		return c.s.Param(paramNumber(t)).Name
	case t.isLiteral():
		return c.s.literalAt(t).Column.Name
	}
	return ""
}

func (c changeReader) appendReference(dst []Token, r run, unqualified bool) []Token {
	if unqualified {
		r.from = r.to - 1
	} else if c.first(r).Value == "public" && r.to-r.from > 1 {
		r.from += 2
	}
	for _, t := range c.tokens[r.from:r.to] {
		if t.Kind == QuotedName && isPlainName(t.Value) && lower(t.Value) == t.Value && !reserved[t.Value] {
			t.Kind = Word
		} else if t.Kind == QuotedName {
			t.Value = quoteName(t.Value)
		}
		dst = append(dst, t)
	}
	return dst
}
