package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A signature is what the type checker knows of a built-in.
type signature struct {
	// operands has a letter for each: n for a number, l for a list, d for a date, and - for anything.
	operands string
	// result is given the type of the first operand that is a list. It is nil if the result may be anything.
	result func(list *types.Type) *types.Type
}

func always(t *types.Type) func(*types.Type) *types.Type {
	return func(*types.Type) *types.Type { return t }
}

func sameElements(list *types.Type) *types.Type { return listOf(elementOf(list)) }

var signatures = func() map[bytecode.Op]signature {
	all := map[bytecode.Op]signature{}
	add := func(operands string, result func(*types.Type) *types.Type, ops ...bytecode.Op) {
		for _, op := range ops {
			all[op] = signature{operands, result}
		}
	}
	add("nn", always(numberType), bytecode.Power, bytecode.Negate, bytecode.Number, bytecode.Absolute)
	add("l", always(numberType), bytecode.Sum, bytecode.Average)
	add("l", always(wholeType), bytecode.Count)
	add("", always(wholeType), bytecode.Length)
	add("", always(numberType), bytecode.Now, bytecode.Draw)
	add("l", elementOf, bytecode.First, bytecode.Last, bytecode.Minimum, bytecode.Maximum)
	add("nl", elementOf, bytecode.Item)
	add("lnn", sameElements, bytecode.Slice, bytecode.Reverse, bytecode.Unique)
	add("nl", sameElements, bytecode.Take, bytecode.Drop)
	add("ll", sameElements, bytecode.Intersection, bytecode.Difference)
	add("ll", always(listOf(nil)), bytecode.Union, bytecode.Zip, bytecode.Flatten)
	add("ln", listOf, bytecode.Chunk)
	add("l", nil, bytecode.Group, bytecode.Index)
	add("nn", always(listOf(wholeType)), bytecode.Range)
	add("", always(listOf(nil)), bytecode.Values, bytecode.Entries, bytecode.ReadCSV)
	add("", always(listOf(textType)), bytecode.Keys, bytecode.Words, bytecode.Split, bytecode.AllMatches,
		bytecode.SplitMatches, bytecode.ListFiles, bytecode.FindFiles)
	add("", always(textType), bytecode.Uppercase, bytecode.Lowercase, bytecode.Trim, bytecode.Normalize,
		bytecode.TitleCase, bytecode.SentenceCase, bytecode.URLEncode, bytecode.Slugify, bytecode.Replace,
		bytecode.ReplaceMatches, bytecode.ReadText)
	add("l", always(textType), bytecode.Join)
	add("", always(booleanType), bytecode.IsEmpty, bytecode.IsBlank, bytecode.Contains, bytecode.StartsWith,
		bytecode.EndsWith, bytecode.HasShape, bytecode.IsGiven, bytecode.Ordered, bytecode.Includes, bytecode.Fits,
		bytecode.Inside, bytecode.Prefix, bytecode.Suffix, bytecode.Matches, bytecode.FileExists)
	add("-l", always(booleanType), bytecode.IsIn)
	add("", always(dateType), bytecode.Date, bytecode.DateInZone, bytecode.Today)
	add("d", always(dateType), bytecode.MonthStart, bytecode.MonthEnd)
	add("ndl", always(dateType), bytecode.AddDays, bytecode.AddMonths, bytecode.AddYears, bytecode.AddBusinessDays)
	add("ddl", always(wholeType), bytecode.DaysBetween, bytecode.MonthsBetween, bytecode.YearsBetween,
		bytecode.BusinessDays, bytecode.BusinessDaysSkipping)
	return all
}()

func (c *typeChecker) call(e *syntax.Call) *types.Type {
	s := signatures[e.Op]
	args := make([]operand, len(e.Args))
	var list *types.Type
	for i, arg := range slices.Backward(e.Args) {
		args[i] = c.operand(arg)
		switch (s.operands + "---")[i] {
		case 'n':
			c.number(args[i])
		case 'd':
			c.date(args[i])
		case 'l':
			c.need(args[i], "a list", types.List)
			list = args[i].typ
			c.realLists[e] = list != nil
		}
	}
	c.checkCall(e, args)
	if e.Op == bytecode.Group || e.Op == bytecode.Index {
		return c.grouped(e.Op, elementOf(list))
	}
	if v, own := c.ownValues[e]; own && s.result == nil {
		return c.shapeOf([]value.Value{v})
	} else if s.result == nil {
		return nil
	}
	return s.result(list)
}

// grouped returns the type of what Group or Index makes of a list's elements.
func (c *typeChecker) grouped(op bytecode.Op, item *types.Type) *types.Type {
	t := &types.Type{Kind: types.Record}
	c.members[t] = item
	if op == bytecode.Group {
		c.members[t] = listOf(item)
	}
	return t
}
