package flow

import (
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

var (
	anything    = classes(nilClass, plainText)
	onlyNil     = only(nilClass)
	present     = onlyNil.complement()
	booleans    = classes(falseClass, trueClass)
	lists       = classes(emptyList, filledList)
	records     = classes(emptyRecord, filledRecord)
	numbers     = classes(integer, fraction)
	orderable   = classes(integer, instant)
	texts       = classes(numeral, plainText)
	emptyText   = setOf(value.Text(""))
	emptyValues = union(onlyNil, emptyText, only(emptyList), only(emptyRecord))
)

// kindSets has all the values of each kind.
var kindSets = map[value.Kind]set{
	value.KindNil: onlyNil, value.KindBool: booleans, value.KindNumber: numbers, value.KindText: texts,
	value.KindList: lists, value.KindRecord: records,
}

const (
	secondsPerDay = 24 * 60 * 60
	// longestText is the length of the longest text that sets tell from others. It bounds the cost of a comparison.
	longestText = 256
)

// place returns the cut just before v.
func place(v value.Value) *cut {
	switch v.Kind() {
	case value.KindBool:
		return classStarts[choose(v.Bool(), trueClass, falseClass)]
	case value.KindList:
		return classStarts[choose(v.Len() > 0, filledList, emptyList)]
	case value.KindRecord:
		return classStarts[choose(v.Len() > 0, filledRecord, emptyRecord)]
	case value.KindNumber:
		return &cut{class: choose(v.IsWhole(), integer, fraction), number: v}
	case value.KindText:
		return placeText(v.Text())
	}
	return classStarts[nilClass]
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// placeText reads text as the VM does when it orders it.
func placeText(s string) *cut {
	trimmed := ucd.Trim(s)
	if n, err := value.ParseNumber(trimmed); err == nil {
		return &cut{class: numeral, number: n, text: s}
	}
	if day, ok := calendar.ParseDate(trimmed); ok {
		n := value.Int(day.Unix() / secondsPerDay)
		if calendar.IsDate(s) {
			return &cut{class: date, number: n}
		}
		return &cut{class: looseDate, number: n, text: s}
	}
	if t, ok := calendar.ParseTime(trimmed); ok {
		n := value.AddExactly(value.Int(t.Unix()), value.Scaled(int64(t.Nanosecond()), 9))
		return &cut{class: instant, number: n, text: s}
	}
	return &cut{class: choose(trimmed == "", blank, plainText), text: s}
}

// isSingle reports whether setOf(v) has no value but v.
func isSingle(v value.Value) bool {
	if v.Kind() == value.KindText {
		return v.Len() <= longestText
	}
	return v.Len() == 0
}

// setOf returns the smallest set that has v.
func setOf(v value.Value) set {
	if !isSingle(v) && v.Kind() == value.KindText {
		return texts
	}
	c := place(v)
	switch c.class {
	case integer, fraction, date:
		return set{c, edge(c.class, c.number, true)}
	case numeral, looseDate, instant, blank, plainText:
		return set{c, &cut{class: c.class, number: c.number, text: c.text + "\x00"}}
	}
	return only(c.class)
}

func setOfAll(values []value.Value) set {
	sets := make([]set, len(values))
	for i, v := range values {
		sets[i] = setOf(v)
	}
	return union(sets...)
}

// edge returns the cut of class c just before the number n, or just past it. Two cuts with no value between them come
// out the same, so that nothing lies between "at most 17" and "at least 18" among the whole numbers.
func edge(c class, n value.Value, past bool) *cut {
	switch c {
	case integer, date, looseDate:
		if past || !n.IsWhole() {
			n = value.AddExactly(value.Round(n, 0, value.Floor), value.Int(1))
		}
		past = false
	case fraction:
		past = past && !n.IsWhole()
	}
	return &cut{class: c, number: n, past: past}
}

// family returns the run of classes whose values can be ordered with those of c.
func family(c class) (first, last class, ok bool) {
	switch c {
	case integer, fraction, numeral:
		return integer, numeral, true
	case date, looseDate:
		return date, looseDate, true
	}
	return c, c, c == instant
}

// around returns the values that order below v, and the rest of those that can be ordered with it. Those that order
// the same as v go in the first if inclusive.
func around(v value.Value, inclusive bool) (below, above set) {
	at := place(v)
	first, last, ok := family(at.class)
	if !ok {
		return nil, nil
	}
	for c := first; c <= last; c++ {
		below = append(below, classStarts[c], edge(c, at.number, inclusive))
	}
	return below, classes(first, last).without(below)
}

// lookAlikes returns the values that "is" refuses to compare with v: the texts that spell a number, or the number
// that a text spells.
func lookAlikes(v value.Value) set {
	switch at := place(v); at.class {
	case integer, fraction:
		return between(edge(numeral, v, false), edge(numeral, v, true))
	case numeral:
		return setOf(at.number)
	}
	return nil
}

// typeSet returns the values of a declared type. It does not look inside lists and records.
func typeSet(t *types.Type) set {
	s := kindSets[t.Kind.ValueKind()]
	switch {
	case t.Choices != nil:
		s = setOfAll(t.Choices)
	case t.Kind == types.Any:
		s = present
	case t.Kind == types.Date:
		s = only(date)
	case t.Kind == types.Time:
		s = only(instant)
	case t.Whole:
		s = only(integer)
	}
	for _, f := range t.Fields {
		if !f.Type.Optional {
			s = only(filledRecord)
		}
	}
	if t.Low != nil {
		_, above := around(t.Low.Value, t.Low.Exclusive)
		s = s.intersect(above)
	}
	if t.High != nil {
		below, _ := around(t.High.Value, !t.High.Exclusive)
		s = s.intersect(below)
	}
	if t.Optional {
		return union(s, onlyNil)
	}
	return s
}
