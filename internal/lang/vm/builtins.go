package vm

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// A function is an op that gives one value for up to three.
type function func(m *Machine, a, b, c value.Value) value.Value

func one(f func(*Machine, value.Value) value.Value) function {
	return func(m *Machine, a, _, _ value.Value) value.Value { return f(m, a) }
}

func two(f func(m *Machine, a, b value.Value) value.Value) function {
	return func(m *Machine, a, b, _ value.Value) value.Value { return f(m, a, b) }
}

func test(f func(m *Machine, a, b value.Value) bool) function {
	return func(m *Machine, a, b, _ value.Value) value.Value { return value.Bool(f(m, a, b)) }
}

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
	bytecode.Lesser:      pick(-1),
	bytecode.Greater:     pick(1),
	bytecode.Round:       (*Machine).round,
	bytecode.Format:      (*Machine).format,

	bytecode.IsEmpty:    one(isEmpty),
	bytecode.IsBlank:    one(isBlank),
	bytecode.IsIn:       test(func(m *Machine, x, list value.Value) bool { return m.has(m.list(list), x) }),
	bytecode.Contains:   test((*Machine).contains),
	bytecode.StartsWith: affix(strings.HasPrefix),
	bytecode.EndsWith:   affix(strings.HasSuffix),
	bytecode.HasShape:   test((*Machine).hasShape),
	bytecode.IsGiven:    one(isGiven),
	bytecode.Ordered:    test((*Machine).atMost),
	bytecode.Includes:   test((*Machine).includes),
	bytecode.Fits:       test((*Machine).fits),

	bytecode.Count:        one(func(m *Machine, v value.Value) value.Value { return value.Int(int64(len(m.list(v)))) }),
	bytecode.First:        one(func(m *Machine, v value.Value) value.Value { return elementAt(m.list(v), 0) }),
	bytecode.Last:         one(func(m *Machine, v value.Value) value.Value { return elementAt(m.list(v), int64(v.Len())-1) }),
	bytecode.Item:         two((*Machine).item),
	bytecode.Slice:        (*Machine).slice,
	bytecode.Take:         two((*Machine).take),
	bytecode.Drop:         two((*Machine).drop),
	bytecode.Sum:          one((*Machine).sum),
	bytecode.Average:      one((*Machine).average),
	bytecode.Minimum:      extreme(-1),
	bytecode.Maximum:      extreme(1),
	bytecode.Sort:         two((*Machine).sort),
	bytecode.Reverse:      one((*Machine).reverse),
	bytecode.Unique:       one(func(m *Machine, v value.Value) value.Value { return m.union(v, value.Value{}) }),
	bytecode.Flatten:      one((*Machine).flatten),
	bytecode.Union:        two((*Machine).union),
	bytecode.Intersection: sift(true),
	bytecode.Difference:   sift(false),
	bytecode.Zip:          two((*Machine).zip),
	bytecode.Chunk:        two((*Machine).chunk),
	bytecode.Group:        keyed(value.List),
	bytecode.Index:        keyed(func(items []value.Value) value.Value { return items[len(items)-1] }),
	bytecode.Keys:         members(func(_ *Machine, key, _ value.Value) value.Value { return key }),
	bytecode.Values:       members(func(_ *Machine, _, v value.Value) value.Value { return v }),
	bytecode.Entries:      members(func(m *Machine, key, v value.Value) value.Value { return m.recordOf(entryShape, key, v) }),
	bytecode.ValueOf:      one(valueOf),

	bytecode.Uppercase:    mapText(ucd.Upper),
	bytecode.Lowercase:    mapText(ucd.Lower),
	bytecode.Trim:         mapText(func(s string) string { return strings.Clone(ucd.Trim(s)) }),
	bytecode.Normalize:    mapText(normalize),
	bytecode.TitleCase:    mapText(titleCase),
	bytecode.SentenceCase: mapText(func(s string) string { return ucd.RaiseFirst(ucd.Lower(normalize(s))) }),
	bytecode.URLEncode:    one((*Machine).urlEncode),
	bytecode.Slugify:      mapText(slugify),
	bytecode.Words: one(func(m *Machine, v value.Value) value.Value {
		return m.pieces(strings.FieldsFuncSeq(m.eachCharacter(m.text(v)), ucd.IsSpace))
	}),
	bytecode.Length:  one((*Machine).length),
	bytecode.Replace: (*Machine).replace,
	bytecode.Split:   two((*Machine).split),
	bytecode.Join:    two((*Machine).join),
	bytecode.Inside:  textTest(strings.Contains),
	bytecode.Prefix:  textTest(strings.HasPrefix),
	bytecode.Suffix:  textTest(strings.HasSuffix),

	bytecode.IgnoreCase:     one(func(m *Machine, v value.Value) value.Value { return m.made(bytecode.IgnoreCaseFlag + m.strictText(v)) }),
	bytecode.Matches:        test((*Machine).matches),
	bytecode.FirstMatch:     two((*Machine).firstMatch),
	bytecode.AllMatches:     two((*Machine).allMatches),
	bytecode.ReplaceMatches: (*Machine).replaceMatches,
	bytecode.SplitMatches:   two((*Machine).splitMatches),

	bytecode.Date:         one((*Machine).dateFrom),
	bytecode.AddDays:      two((*Machine).addDays),
	bytecode.AddMonths:    addMonths(1),
	bytecode.AddYears:     addMonths(12),
	bytecode.DaysBetween:  between(daysBetween),
	bytecode.YearsBetween: between(yearsBetween),
	bytecode.BusinessDays: between(businessDays),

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
