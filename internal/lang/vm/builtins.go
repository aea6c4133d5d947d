package vm

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// A function implements an op of the form A = f(B, C, D): a, b and c are the values of the operands B, C and D, and
// the result goes in A. It charges m for its work before doing it, and reports an error with [raise].
type function func(m *Machine, a, b, c value.Value) value.Value

// one, two and test adapt a Go function of fewer operands, or with a boolean result.
func one(f func(*Machine, value.Value) value.Value) function {
	return func(m *Machine, a, _, _ value.Value) value.Value { return f(m, a) }
}

func two(f func(m *Machine, a, b value.Value) value.Value) function {
	return func(m *Machine, a, b, _ value.Value) value.Value { return f(m, a, b) }
}

func test(f func(m *Machine, a, b value.Value) bool) function {
	return func(m *Machine, a, b, _ value.Value) value.Value { return value.Bool(f(m, a, b)) }
}

// builtins has the implementation of every op for which [bytecode.Op.IsFunction] is true.
var builtins = [bytecode.NumOps]function{
	bytecode.Add:         two((*Machine).add),
	bytecode.Subtract:    arithmetic(value.Sub, 0),
	bytecode.Multiply:    arithmetic(value.Mul, 0),
	bytecode.Modulo:      arithmetic(value.Mod, 0),
	bytecode.Divide:      arithmetic(value.Div, costOfDivision),
	bytecode.FloorDivide: arithmetic(value.FloorDiv, costOfDivision),
	bytecode.Power:       two((*Machine).power),
	bytecode.Negate:      signed(value.Neg),
	bytecode.Number:      one((*Machine).number),
	bytecode.Absolute:    signed(value.Abs),
	bytecode.Lesser:      lesserOrGreater(-1),
	bytecode.Greater:     lesserOrGreater(1),
	bytecode.Round:       (*Machine).round,
	bytecode.Format:      (*Machine).format,

	bytecode.IsEmpty:    one(isEmpty),
	bytecode.IsBlank:    one(isBlank),
	bytecode.IsIn:       test((*Machine).isIn),
	bytecode.Contains:   test((*Machine).contains),
	bytecode.StartsWith: affix(strings.HasPrefix),
	bytecode.EndsWith:   affix(strings.HasSuffix),
	bytecode.HasShape:   test((*Machine).hasShape),
	bytecode.IsGiven:    one(isGiven),
	bytecode.Ordered:    test((*Machine).atMost),
	bytecode.Includes:   test((*Machine).includes),
	bytecode.Fits:       test((*Machine).fits),

	bytecode.Count:          one((*Machine).count),
	bytecode.First:          one((*Machine).first),
	bytecode.Last:           one((*Machine).last),
	bytecode.Item:           two((*Machine).item),
	bytecode.Slice:          (*Machine).slice,
	bytecode.Take:           two((*Machine).take),
	bytecode.Drop:           two((*Machine).drop),
	bytecode.Sum:            one((*Machine).sum),
	bytecode.Average:        one((*Machine).average),
	bytecode.Minimum:        minOrMax(-1),
	bytecode.Maximum:        minOrMax(1),
	bytecode.Sort:           sorting(1),
	bytecode.SortDescending: sorting(-1),
	bytecode.Range:          two((*Machine).rangeOf),
	bytecode.Get:            (*Machine).get,
	bytecode.Reverse:        one((*Machine).reverse),
	bytecode.Unique:         one((*Machine).unique),
	bytecode.Flatten:        one((*Machine).flatten),
	bytecode.Union:          two((*Machine).union),
	bytecode.Intersection:   filterByMembership(true),
	bytecode.Difference:     filterByMembership(false),
	bytecode.Zip:            two((*Machine).zip),
	bytecode.Chunk:          two((*Machine).chunk),
	bytecode.Group:          groupBy(value.List),
	bytecode.Index:          groupBy(func(items []value.Value) value.Value { return items[len(items)-1] }),
	bytecode.Keys:           members(func(_ *Machine, key, _ value.Value) value.Value { return key }),
	bytecode.Values:         ofRecord(members(func(_ *Machine, _, v value.Value) value.Value { return v })),
	bytecode.Entries:        ofRecord(members((*Machine).entry)),
	bytecode.ValueOf:        one(valueOf),

	bytecode.Uppercase:    mapText(ucd.Upper),
	bytecode.Lowercase:    mapText(ucd.Lower),
	bytecode.Trim:         mapText(func(s string) string { return strings.Clone(ucd.Trim(s)) }),
	bytecode.Normalize:    mapText(normalize),
	bytecode.TitleCase:    mapText(titleCase),
	bytecode.SentenceCase: mapText(func(s string) string { return ucd.Capitalize(ucd.Lower(normalize(s))) }),
	bytecode.URLEncode:    one((*Machine).urlEncode),
	bytecode.Slugify:      mapText(slugify),
	bytecode.Words:        one((*Machine).words),
	bytecode.Length:       one((*Machine).length),
	bytecode.Replace:      (*Machine).replace,
	bytecode.Split:        two((*Machine).split),
	bytecode.Join:         two((*Machine).join),
	bytecode.Inside:       inside,
	bytecode.Prefix:       textTest(strings.HasPrefix),
	bytecode.Suffix:       textTest(strings.HasSuffix),

	bytecode.IgnoreCase:     one((*Machine).ignoreCase),
	bytecode.Matches:        test((*Machine).matches),
	bytecode.FirstMatch:     two((*Machine).firstMatch),
	bytecode.AllMatches:     two((*Machine).allMatches),
	bytecode.ReplaceMatches: (*Machine).replaceMatches,
	bytecode.SplitMatches:   two((*Machine).splitMatches),

	bytecode.Date:                 one((*Machine).dateFrom),
	bytecode.AddDays:              two((*Machine).addDays),
	bytecode.AddMonths:            addMonths(1),
	bytecode.AddYears:             addMonths(12),
	bytecode.DaysBetween:          between(calendar.DaysBetween),
	bytecode.YearsBetween:         between(calendar.YearsBetween),
	bytecode.BusinessDays:         between(calendar.Holidays(nil).Between),
	bytecode.BusinessDaysSkipping: (*Machine).businessDaysSkipping,
	bytecode.AddBusinessDays:      (*Machine).addBusinessDays,
	bytecode.MonthsBetween:        between(calendar.MonthsBetween),
	bytecode.MonthStart:           mapDate(calendar.MonthStart),
	bytecode.MonthEnd:             mapDate(calendar.MonthEnd),
	bytecode.DateInZone:           two((*Machine).dateInZone),

	bytecode.ExportText: one((*Machine).exportText),
	bytecode.ExportCSV:  one((*Machine).exportCSV),

	bytecode.HTTPGet:     request("GET"),
	bytecode.HTTPDelete:  request("DELETE"),
	bytecode.HTTPPost:    request("POST"),
	bytecode.HTTPPut:     request("PUT"),
	bytecode.HTTPPatch:   request("PATCH"),
	bytecode.ReadText:    onPath(OpReadText),
	bytecode.ReadJSON:    onPath(OpReadJSON),
	bytecode.ReadCSV:     onPath(OpReadCSV),
	bytecode.ReadSheet:   two((*Machine).readSheet),
	bytecode.WriteFile:   writeTo(OpWrite),
	bytecode.AppendFile:  writeTo(OpAppend),
	bytecode.FileExists:  onPath(OpExists),
	bytecode.FileInfo:    onPath(OpInfo),
	bytecode.ListFiles:   onPath(OpList),
	bytecode.FindFiles:   two((*Machine).findFiles),
	bytecode.Now:         clock(OpNow),
	bytecode.Today:       clock(OpToday),
	bytecode.Draw:        (*Machine).draw,
	bytecode.AskModel:    (*Machine).askModel,
	bytecode.CallService: two((*Machine).callService),
	bytecode.Checkpoint:  (*Machine).checkpoint,
	bytecode.Pause:       (*Machine).checkpoint,
}
