package compile

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/spelled"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// test checks a condition that is a comparison, a test of presence, or made of other conditions.
func (c *typeChecker) test(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Compare:
		a, b := c.operand(e.A), c.operand(e.B)
		if e.Op == bytecode.JumpEqual || e.Op == bytecode.JumpUnequal {
			c.checkEquality(a, b)
		} else {
			c.checkOrder(a, b)
		}
	case *syntax.Between:
		x := c.operand(e.X)
		c.checkOrder(x, c.operand(e.Low))
		c.checkOrder(x, c.operand(e.High))
	case *syntax.Present:
		if f, ok := e.X.(*syntax.Field); ok && e.Keys == nil {
			c.field(f, true)
		} else if x := c.operand(e.X); x.is(types.Record) {
			for _, key := range e.Keys {
				c.fieldOfRecord(e.Pos, x, key, true)
			}
		}
	default:
		for _, operand := range syntax.Children(e) {
			c.condition(operand)
		}
	}
}

func (c *typeChecker) checkNotItself(a, b operand) {
	if a.constant || !isSameRead(a.Expr, b.Expr) {
		return
	}
	d := syntax.Errorf(b.Position(), "%v is compared with itself", a).Hintf("correct one of the names")
	isItem := func(e element) bool { return e.key == elementKey }
	if name := firstName(a.Expr); name != elementKey && slices.ContainsFunc(c.elements, isItem) {
		d.Hintf(`in the long form of "where", a bare name is a variable; write item.%.60s for the field`, name)
	}
	c.Report(d)
}

// isSameRead reports whether a and b are one variable, or the same fields or built-ins of one operand applied to it.
func isSameRead(a, b syntax.Expr) bool {
	switch a := syntax.WithoutParens(a).(type) {
	case *syntax.Name:
		b, ok := syntax.WithoutParens(b).(*syntax.Name)
		return ok && a.Key == b.Key
	case *syntax.Field:
		b, ok := syntax.WithoutParens(b).(*syntax.Field)
		return ok && a.Key == b.Key && isSameRead(a.X, b.X)
	case *syntax.Call:
		b, ok := syntax.WithoutParens(b).(*syntax.Call)
		return ok && a.Op == b.Op && len(a.Args) == 1 && isSameRead(a.Args[0], b.Args[0])
	}
	return false
}

func (c *typeChecker) checkOrder(a, b operand) {
	c.checkNotItself(a, b)
	for _, o := range []operand{a, b} {
		c.need(o, "a number or a date", types.Number, types.Text, types.Date, types.Time)
	}
	ordered := []types.Kind{types.Number, types.Date, types.Time}
	if a.is(ordered...) && b.is(ordered...) && a.typ.Kind != b.typ.Kind {
		d := syntax.Errorf(a.Position(), "%v is %s and %v is %s, so they have no order", a, nounOf(a.typ), b, nounOf(b.typ))
		if a.is(types.Number) || b.is(types.Number) {
			c.Report(d.Hintf(`compare a date with one in quotes, or use "year of" or "days between"`))
		} else {
			c.Report(d.Hintf(writeZone))
		}
	}
}

func (c *typeChecker) checkEquality(a, b operand) {
	c.checkNotItself(a, b)
	c.checkNeverEqual(a, b)
	c.checkNeverEqual(b, a)
}

// checkNeverEqual reports a test of a for b that looks as if it could hold, and cannot.
func (c *typeChecker) checkNeverEqual(a, b operand) {
	text := b.value.Text()
	if a.typ != nil {
		c.work -= len(a.typ.Choices)
	}
	switch {
	case isWeekday(a) && b.constant && !b.value.IsNil() && !slices.ContainsFunc(weekdayType.Choices, b.value.Equal):
		c.Report(syntax.Errorf(b.Position(), "a weekday is never %v", b).
			Hintf(`write a name such as "Sunday"; for a record's field, write R.weekday`))
	case a.is(types.Record) && a.typ.Fields != nil && !c.inferred[a.typ] && b.is(types.Text, types.Number, types.Boolean):
		c.Report(syntax.Errorf(a.Position(), "%v is a record, so it is never %v", a, b).
			Hintf("compare one of its fields: %.200s", strings.Join(a.typ.Keys(), ", ")))
	case a.is(types.Text) && a.typ != textType && b.constant && b.is(types.Boolean):
		c.Report(syntax.Errorf(a.Position(), "%v is text, so it is never %v", a, b).
			Hintf("give it the type boolean, or compare it with text"))
	case a.typ == monthType && b.constant && b.is(types.Text):
		c.Report(syntax.Errorf(b.Position(), "a month is never %v", b).Hintf("write a number from 1 to 12"))
	case a.typ == nil || !b.is(types.Text):
	case a.is(types.Number):
		if a.constant && b.constant && !spelled.Is(text, a.value) || b.constant && !spelled.IsNumber(text) {
			return
		}
		c.Report(syntax.Errorf(b.Position(), "%v is a number and %v is text, so they are never equal", a, b).
			Hintf(`put quotes on both or on neither, or write "numeric value of"`))
	case a.constant || !b.constant:
	case a.is(types.Boolean) && slices.Contains([]string{"true", "false", "yes", "no", "y", "n"}, strings.ToLower(text)):
		c.Report(syntax.Errorf(b.Position(), "%v is true or false, so it is never the text %v", a, b).
			Hintf("write true or false, without quotes"))
	case a.is(types.Date) && text != "" && !calendar.IsDate(text):
		c.Report(syntax.Errorf(b.Position(), "%v is a date, so it is never %v", a, b).Hintf(`write it like "2027-03-04"`))
	case a.is(types.Time) && calendar.IsDate(text):
		c.Report(syntax.Errorf(b.Position(), "%v is a time, so it is never %v", a, b).Hintf(writeZone))
	case a.typ.Choices != nil && c.work > 0 && !slices.ContainsFunc(a.typ.Choices, b.value.Equal):
		// A value that is simply not among the choices may be left from an older version, and gets only a warning.
		isMeant := func(choice value.Value) bool { return near.IsSlip(text, choice.Text()) }
		if i := slices.IndexFunc(a.typ.Choices, isMeant); i >= 0 {
			c.Report(syntax.Errorf(b.Position(), "%v is never %v", a, b).Hintf("the closest is %v", a.typ.Choices[i]))
		}
	}
}

// isWeekday reports whether o is "weekday of X", for an X that is not known to be a record.
func isWeekday(o operand) bool {
	f, ok := o.Expr.(*syntax.Field)
	return o.typ == weekdayType || ok && o.typ == nil && isPart(f) && f.Key == "weekday"
}

// checkMembership checks the equalities that "x is in list" stands for, unless the list has several kinds.
func (c *typeChecker) checkMembership(x, list operand) {
	t := elementOf(list.typ)
	if t == nil || x.constant && list.constant {
		return
	}
	members := []operand{{Expr: list.Expr, typ: t, inList: true}}
	if list.constant {
		members = members[:0]
		for _, v := range list.value.Items() {
			members = append(members, operand{Expr: list.Expr, typ: typeOfLiteral(v), value: v, constant: true})
		}
	}
	for _, member := range members {
		c.checkNeverEqual(x, member)
		c.checkNeverEqual(member, x)
	}
}
