package flow

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// term returns the term for the value of e in b. An expression that it does not know is like no other.
func (p *pass) term(b *box, e syntax.Expr) *term {
	p.spend(1)
	switch e := e.(type) {
	case *syntax.Literal:
		return p.constant(e.Value, false)
	case *syntax.Paren:
		return p.term(b, e.X)
	case *syntax.Name:
		return p.read(b, e.Key)
	case *syntax.Field:
		return p.fieldOrPart(p.term(b, e.X), e)
	case *syntax.Call:
		return p.call(e.Op, p.termsOf(b, e.Args))
	case *syntax.Chain:
		t := p.term(b, e.First)
		for _, next := range e.Rest {
			t = p.arithmetic(next.Op, t, p.term(b, next.X))
		}
		return t
	case *syntax.List:
		return p.list(p.termsOf(b, e.Items))
	case *syntax.Record:
		return p.unknown(records)
	case *syntax.Round:
		domain := choose(e.Op == bytecode.Format, texts, choose(e.Places == nil, only(integer), numbers))
		return p.other(b, e, domain, fmt.Sprint("round ", e.Op, e.Mode))
	case *syntax.Each:
		return p.listForm(b, e)
	case *syntax.LookUp:
		return p.other(b, e, anything, fmt.Sprint("look up ", e.Table.Key, e.Default != nil))
	case *syntax.Get:
		return p.other(b, e, anything, "get")
	case *syntax.Compare:
		return p.other(b, e, booleans, "compare "+e.Op.String())
	case *syntax.Present:
		return p.other(b, e, booleans, fmt.Sprintf("present %q", e.Keys))
	case *syntax.Logic:
		return p.other(b, e, booleans, choose(e.And, "and", "or"))
	case *syntax.Between:
		return p.other(b, e, booleans, "between")
	case *syntax.Not:
		return p.other(b, e, booleans, "not")
	}
	return p.unknown(anything)
}

func (p *pass) termsOf(b *box, list []syntax.Expr) []*term {
	terms := make([]*term, len(list))
	for i, e := range list {
		terms[i] = p.term(b, e)
	}
	return terms
}

func (p *pass) read(b *box, key string) *term {
	for _, l := range slices.Backward(p.locals) {
		if l.key == key {
			return l.term
		}
	}
	if v := p.variable(key); v.tracked {
		return p.held(b, v)
	}
	return p.unknown(anything)
}

// withOperands completes a recipe.
func (p *pass) withOperands(r recipe, operands []*term) recipe {
	for _, operand := range operands {
		r.a = p.made(recipe{form: operandsForm, a: r.a, b: operand}, func(*term) {})
	}
	return r
}

// other returns the term for an expression of which only the domain is known. label must say everything about it
// but its operands.
func (p *pass) other(b *box, e syntax.Expr, domain set, label string) *term {
	r := p.withOperands(recipe{form: otherForm, text: label}, p.termsOf(b, syntax.Children(e)))
	return p.made(r, func(t *term) { t.domain = domain })
}

func (p *pass) list(items []*term) *term {
	values := make([]value.Value, len(items))
	for i, item := range items {
		if item.constant == nil || !isSingle(*item.constant) {
			r := p.withOperands(recipe{form: otherForm, text: "list"}, items)
			return p.made(r, func(t *term) { t.domain = only(filledList) })
		}
		values[i] = *item.constant
	}
	return p.constant(value.List(values), slices.ContainsFunc(items, func(t *term) bool { return t.setting }))
}

func (p *pass) listForm(b *box, e *syntax.Each) *term {
	if e.Form == syntax.Sort { // no test depends on an order, so it is not worth telling one from another
		return p.unknown(anything)
	}
	list := p.term(b, e.List)
	r := recipe{form: otherForm, text: string(e.Form), a: list}
	if e.Body != nil {
		element := p.made(recipe{form: localForm, a: list, text: fmt.Sprint(len(p.locals))}, func(*term) {})
		p.locals = append(p.locals, local{"item", element})
		r.b = p.term(b, e.Body)
		p.locals = p.locals[:len(p.locals)-1]
	}
	return p.made(r, func(t *term) {
		if e.Form == syntax.Any || e.Form == syntax.All {
			t.domain = booleans
			t.computedBy(func(list, _ value.Value) (value.Value, bool) {
				return value.Bool(e.Form == syntax.All), list.Kind() == value.KindList && list.Len() == 0
			}, list)
		}
	})
}

// partDomains has the results of the words that compute on a date or a number, but are fields of a record.
var partDomains = map[string]set{
	"year": only(integer), "floor": only(integer), "ceiling": only(integer),
	"month": wholeNumbers(1, 12), "day": wholeNumbers(1, 31), "weekday": weekdays(),
}

func wholeNumbers(low, high int64) set {
	return between(edge(integer, value.Int(low), false), edge(integer, value.Int(high), true))
}

func weekdays() set {
	var names []value.Value
	for day := time.Sunday; day <= time.Saturday; day++ {
		names = append(names, value.Text(day.String()))
	}
	return setOfAll(names)
}

// mayCompute reports whether e may be a built-in, and not a field, if its operand is x.
func mayCompute(e *syntax.Field, x *term) bool {
	return e.Words != nil && partDomains[e.Key] != nil && x.domain.overlaps(orderable)
}

func (p *pass) fieldOrPart(x *term, e *syntax.Field) *term {
	if !mayCompute(e, x) {
		return p.field(x, e.Key)
	}
	return p.made(recipe{form: partForm, text: e.Key, a: x}, func(t *term) {
		if !x.domain.overlaps(records) {
			t.domain = partDomains[e.Key]
		}
	})
}

var counts = between(edge(integer, value.Int(0), false), classStarts[integer+1])

// resultDomains has the results of the built-ins for which they matter.
var resultDomains = map[bytecode.Op]set{
	bytecode.Count: counts, bytecode.Length: counts,
	bytecode.DaysBetween: only(integer), bytecode.YearsBetween: only(integer), bytecode.BusinessDays: only(integer),
	bytecode.MonthsBetween: only(integer), bytecode.BusinessDaysSkipping: only(integer),
	bytecode.IsIn: booleans, bytecode.Contains: booleans, bytecode.StartsWith: booleans, bytecode.EndsWith: booleans,
	bytecode.HasShape: booleans, bytecode.Matches: booleans, bytecode.FileExists: booleans,
}

func (p *pass) call(op bytecode.Op, args []*term) *term {
	domain := choose(resultDomains[op] != nil, resultDomains[op], anything)
	if op.IsEffect() {
		return p.unknown(domain)
	}
	return p.made(p.withOperands(recipe{form: callForm, op: op}, args), func(t *term) {
		t.domain = domain
		if op == bytecode.Count || op == bytecode.Length {
			t.measured = args[0]
		}
		if f := formulas[op]; f != nil {
			t.computedBy(f, args...)
		}
	})
}

// formulas has the built-ins that an example can go through. They handle only the plainest operands.
var formulas = map[bytecode.Op]formula{
	bytecode.StartsWith: textTest(strings.HasPrefix),
	bytecode.EndsWith:   textTest(strings.HasSuffix),
	bytecode.Contains: func(whole, part value.Value) (value.Value, bool) {
		if whole.Kind() == value.KindList {
			return value.Bool(false), whole.Len() == 0
		}
		return textTest(strings.Contains)(whole, part)
	},
	bytecode.IsIn: func(_, list value.Value) (value.Value, bool) {
		return value.Bool(false), list.Kind() == value.KindList && list.Len() == 0
	},
	bytecode.Count: func(list, _ value.Value) (value.Value, bool) {
		return value.Int(int64(list.Len())), list.Kind() == value.KindList
	},
	bytecode.Length: func(v, _ value.Value) (value.Value, bool) {
		if v.Kind() == value.KindText {
			return value.Int(int64(utf8.RuneCountInString(v.Text()))), true
		}
		return value.Int(int64(v.Len())), v.Kind() == value.KindList
	},
}

func textTest(test func(whole, part string) bool) formula {
	return func(a, b value.Value) (value.Value, bool) {
		return value.Bool(test(a.Text(), b.Text())), a.Kind() == value.KindText && b.Kind() == value.KindText
	}
}

// folded has the operators that are worked out when both operands are constant numbers.
var folded = map[bytecode.Op]func(a, b value.Value) (value.Value, error){
	bytecode.Add: value.Add, bytecode.Subtract: value.Sub, bytecode.Multiply: value.Mul, bytecode.Divide: value.Div,
}

func (t *term) isNumber() bool { return t.constant != nil && t.constant.Kind() == value.KindNumber }

func (p *pass) arithmetic(op bytecode.Op, a, b *term) *term {
	if fold := folded[op]; fold != nil && a.isNumber() && b.isNumber() {
		if v, err := fold(*a.constant, *b.constant); err == nil {
			return p.constant(v, a.setting || b.setting)
		}
	}
	return p.made(recipe{form: callForm, op: op, a: a, b: b}, func(t *term) {
		operands := p.union(a.domain, b.domain).intersect(present) // arithmetic fails on nil
		switch {
		case op == bytecode.FloorDivide, op != bytecode.Divide && op != bytecode.Power && operands.within(only(integer)):
			t.domain = only(integer)
		case op != bytecode.Add || operands.within(numbers):
			t.domain = numbers
		default:
			t.domain = classes(integer, plainText)
		}
	})
}
