package compile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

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
	case isRounding(f):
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

// isRounding reports whether f is a part of a number, and not of a date.
func isRounding(f *syntax.Field) bool { return isPart(f) && (f.Key == "floor" || f.Key == "ceiling") }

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
