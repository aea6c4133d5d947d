package compile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/spelled"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// This file reports the slips that types show. The VM stops a run at the others.

// An operand is an expression that has been checked.
type operand struct {
	syntax.Expr
	typ      *types.Type
	inList   bool        // it stands for any element of Expr
	value    value.Value // if it is constant
	constant bool
}

func (c *typeChecker) operand(e syntax.Expr) operand {
	v, constant := c.constantOf(e)
	return operand{Expr: e, typ: c.typeOf(e), value: v, constant: constant}
}

func (o operand) is(kinds ...types.Kind) bool {
	return o.typ != nil && slices.Contains(kinds, o.typ.Kind)
}

// String names o for a message.
func (o operand) String() string {
	if o.inList {
		return "each element of " + operand{Expr: o.Expr}.String()
	} else if path := pathOf(o.Expr); path != "" {
		return fmt.Sprintf("%.80s", path)
	} else if o.constant {
		return string(value.AppendBrief(nil, o.value, 60))
	}
	return "this value"
}

// pathOf returns a variable or a field of one in dotted form, or "" for any other expression.
func pathOf(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Name:
		return sourceKey(e.Key)
	case *syntax.Paren:
		return pathOf(e.X)
	case *syntax.Field:
		if record := pathOf(e.X); record != "" {
			return record + "." + e.Key
		}
	}
	return ""
}

func nounOf(t *types.Type) string {
	if t.Kind == types.Text {
		return "text"
	}
	return "a " + string(t.Kind)
}

// need reports o if its type is known and is none of kinds. A literal is left to the run, whose error shows it.
func (c *typeChecker) need(o operand, use string, kinds ...types.Kind) {
	if o.typ != nil && !o.constant && !o.is(kinds...) {
		c.Report(syntax.Errorf(o.Position(), "%v is %s, so it cannot be used as %s", o, nounOf(o.typ), use).
			Hintf("use another value here, or correct its type"))
	}
}

func (c *typeChecker) number(o operand) { c.need(o, "a number", types.Number, types.Text) }

func (c *typeChecker) date(o operand) {
	if o.is(types.Time) {
		c.Report(syntax.Errorf(o.Position(), "%v is a time, and its date depends on the place", o).Hintf(writeZone))
	}
	c.need(o, "a date", types.Date, types.Text)
}

const writeZone = `write date from T in zone "Area/City"`

func (c *typeChecker) list(e syntax.Expr) *types.Type {
	o := c.operand(e)
	c.need(o, "a list", types.List)
	return o.typ
}

func (c *typeChecker) condition(e syntax.Expr) {
	o := c.operand(e)
	switch {
	case o.is(types.Record):
		c.Report(syntax.Errorf(e.Position(), "%v is a record, not true or false", o).Hintf(`test it with "is present"`))
	case o.is(types.List):
		c.Report(syntax.Errorf(e.Position(), "%v is a list, not true or false", o).Hintf(`test it with "is not empty"`))
	case o.typ != nil && !o.is(types.Boolean):
		c.Report(syntax.Errorf(e.Position(), "%v is %s, not true or false", o, nounOf(o.typ)).
			Hintf(`compare it with a value, or test it with "is present"`))
	case o.constant && o.value.IsNil():
		c.Report(syntax.Errorf(e.Position(), "nil is not true or false").Hintf("write false"))
	}
}

// field checks a field. tested says that the rule only asks whether it is present.
func (c *typeChecker) field(f *syntax.Field, tested bool) *types.Type {
	x := c.operand(f.X)
	switch {
	case x.typ == nil:
		return nil
	case x.is(types.Record):
		t := c.fieldOfRecord(f.Pos, x, f.Key, tested)
		c.realFields[f] = hasField(x.typ, f.Key)
		return t
	case isPart(f) && (f.Key == "floor" || f.Key == "ceiling"):
		c.number(x)
		return wholeType
	case isPart(f) && f.Key == "weekday":
		c.date(x)
		return weekdayType
	case isPart(f) && f.Key == "month":
		c.date(x)
		return monthType
	case isPart(f):
		c.date(x)
		return wholeType
	}
	d := syntax.Errorf(f.Pos, "%v is %s, so it has no field %.60s", x, nounOf(x.typ), f.Key).
		Hintf("only a record has fields, and no built-in has that name")
	if like, mistaken := notBuiltins[f.Key]; mistaken {
		d.Hintf("%s", like.instead)
	} else if x.is(types.List) {
		d.Hintf("for that field of each element, write (map L to %.60s of item)", f.Key)
	}
	c.Report(d)
	return nil
}

var monthType = &types.Type{Kind: types.Number, Whole: true}

var weekdayType = func() *types.Type {
	t := &types.Type{Kind: types.Text}
	for day := range strings.FieldsSeq("Monday Tuesday Wednesday Thursday Friday Saturday Sunday") {
		t.Choices = append(t.Choices, value.Text(day))
	}
	return t
}()

// isPart reports whether f is written like "year of X", which is a built-in unless X turns out to be a record.
func isPart(f *syntax.Field) bool { return f.Words != nil && slices.Contains(bytecode.Parts, f.Key) }

func (c *typeChecker) fieldOfRecord(at syntax.Pos, x operand, key string, tested bool) *types.Type {
	if t, ok := c.members[x.typ]; ok {
		return t
	}
	if x.typ.Fields == nil || hasField(x.typ, key) || tested && c.inferred[x.typ] {
		return known(x.typ.Field(key))
	}
	isMeant := func(f types.Field) bool { return near.IsSlip(key, f.Key) }
	_, isVariable := c.registers[key]
	// A literal whose keys are data, such as "CA", is a map. Reading a field of it was probably meant as a look-up.
	isMap := !c.open[x.typ] && (isVariable || slices.ContainsFunc(x.typ.Fields, hasDataKey))
	if (c.open[x.typ] || c.inferred[x.typ]) && !isMap && !slices.ContainsFunc(x.typ.Fields, isMeant) {
		return nil
	}
	if !c.HasRoom(at.Line) { // the hint is slow to work out
		return nil
	}
	d := syntax.Errorf(at, "%v has no field %.60s", x, key).Hintf("its fields are %.200s", strings.Join(x.typ.Keys(), ", "))
	if like := near.Closest(key, x.typ.Keys()); like != "" {
		d.Hintf("the closest is %s", like)
	} else if isMap {
		d.Hint += fmt.Sprintf(`; for the field that a name holds, write "look up %.60s in %v"`, key, x)
	}
	c.Report(d)
	return nil
}

// hasDataKey reports whether f's key starts as no name's does.
func hasDataKey(f types.Field) bool {
	first, _ := utf8.DecodeRuneInString(f.Key)
	return ucd.IsUpper(first) || ucd.IsDigit(first)
}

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
	switch a := withoutParens(a).(type) {
	case *syntax.Name:
		b, ok := withoutParens(b).(*syntax.Name)
		return ok && a.Key == b.Key
	case *syntax.Field:
		b, ok := withoutParens(b).(*syntax.Field)
		return ok && a.Key == b.Key && isSameRead(a.X, b.X)
	case *syntax.Call:
		b, ok := withoutParens(b).(*syntax.Call)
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

func (c *typeChecker) checkCall(e *syntax.Call, args []operand) {
	switch e.Op {
	case bytecode.IsIn:
		c.checkMembership(args[0], args[1])
	case bytecode.StartsWith, bytecode.EndsWith:
		c.checkNotItself(args[0], args[1])
	case bytecode.Contains, bytecode.Includes:
		c.checkNotItself(args[0], args[1])
		c.checkMembership(args[1], args[0])
	case bytecode.Ordered:
		c.checkOrder(args[0], args[1])
	case bytecode.Group, bytecode.Index:
		item := operand{Expr: &syntax.Name{Key: elementKey}, typ: elementOf(args[0].typ)}
		if item.is(types.Record) {
			c.fieldOfRecord(args[1].Position(), item, args[1].value.Text(), false)
		}
	case bytecode.DateInZone:
		c.need(args[0], "a time", types.Time, types.Text, types.Number)
	case bytecode.Date:
		if args[0].is(types.Time) {
			c.Warn(syntax.Errorf(e.Pos, "this is the day as the caller wrote it, so one instant can give two days").
				Hintf(writeZone))
		}
	}
}

func (c *typeChecker) chain(e *syntax.Chain) *types.Type {
	left := c.operand(e.First)
	before := e.First
	for _, step := range e.Rest {
		if step.Op == bytecode.Multiply || step.Op == bytecode.Divide {
			c.checkNotRoundedEarly(before)
		}
		before = step.X
		right := c.operand(step.X)
		result := c.arithmetic(step.Op, left, right)
		left = operand{Expr: e, typ: result}
	}
	return left.typ
}

// checkNotRoundedEarly reports "ceiling of weight" before "/ 5".
func (c *typeChecker) checkNotRoundedEarly(e syntax.Expr) {
	if f, ok := e.(*syntax.Field); ok && isPart(f) && (f.Key == "floor" || f.Key == "ceiling") && !c.realFields[f] {
		c.Report(syntax.Errorf(f.Pos, "this rounds only the operand that follows it, not the arithmetic after that").
			Hintf("show which is meant with parentheses: %[1]s of (a / b), or (%[1]s of a) / b", f.Key))
	}
}

func (c *typeChecker) arithmetic(op bytecode.Op, a, b operand) *types.Type {
	texts := []types.Kind{types.Text, types.Date, types.Time}
	if op == bytecode.Add {
		c.checkSum(a, b)
		c.checkSum(b, a)
		if a.is(texts...) || b.is(texts...) {
			return textType
		} else if a.typ == nil || b.typ == nil {
			return nil
		}
	}
	c.number(a)
	c.number(b)
	staysWhole := op != bytecode.Divide && a.is(types.Number) && a.typ.Whole && b.is(types.Number) && b.typ.Whole
	if staysWhole || op == bytecode.FloorDivide {
		return wholeType
	}
	return numberType
}

// checkSum reports a number that "plus" would join to other, when adding was meant.
func (c *typeChecker) checkSum(number, other operand) {
	switch {
	case !number.is(types.Number):
	case other.is(types.Date, types.Time):
		c.Report(syntax.Errorf(other.Position(), "%v is %s, so plus would join %v to its text", other, nounOf(other.typ), number).
			Hintf(`write "add N days to D"`))
	case other.constant && spelled.IsNumber(other.value.Text()):
		c.Report(syntax.Errorf(other.Position(), "%v is text, so it cannot be added to %v", other, number).
			Hintf(`write the number in plain digits without quotes, or write "join" to join text`))
	}
}
