package compile

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/spelled"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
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
	if f, ok := e.(*syntax.Field); ok && isRounding(f) && !c.realFields[f] {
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
