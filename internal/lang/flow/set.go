package flow

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// class is a group of values that the tests treat alike. Each value is in exactly one.
type class uint8

const (
	nilClass class = iota
	falseClass
	trueClass
	emptyList
	filledList
	emptyRecord
	filledRecord
	integer
	fraction  // a number that is not whole
	numeral   // text that spells a number
	date      // text written YYYY-MM-DD
	looseDate // text that spells a date in another way
	instant   // text that spells a time
	blank     // text that has only white space, or nothing
	plainText // any other text
	numClasses
)

// cut is a place between two values. It puts all values in one order: by class, then by the number that a value is or
// spells (the day of a date, the second of a time), and then by text. Since that keeps all the spellings of a number
// together, both an interval and a single text are ranges of the order.
type cut struct {
	class  class
	number value.Value // nil at the start of a class, and in a class without numbers
	past   bool        // it follows every value with this number, instead of preceding text
	text   string
}

func (c *cut) compare(d *cut) int {
	switch {
	case c == d:
		return 0
	case c.class != d.class:
		return cmp.Compare(c.class, d.class)
	case c.number.IsNil() != d.number.IsNil():
		return falseFirst(d.number.IsNil())
	case !c.number.IsNil() && !c.number.Equal(d.number):
		return value.Compare(c.number, d.number)
	case c.past != d.past:
		return falseFirst(c.past)
	}
	return strings.Compare(c.text, d.text)
}

// falseFirst orders two booleans that differ, given the first.
func falseFirst(first bool) int {
	if first {
		return 1
	}
	return -1
}

// classStarts has the cut before each class, and one after the last.
var classStarts = func() (cuts [numClasses + 1]*cut) {
	for c := range cuts {
		cuts[c] = &cut{class: class(c)}
	}
	return cuts
}()

// set is a set of values. Its cuts ascend, and alternately start and end a range. It is never changed once made.
type set []*cut

// classes returns the set of all the values in a run of classes.
func classes(first, last class) set { return set{classStarts[first], classStarts[last+1]} }

func only(c class) set { return classes(c, c) }

func between(low, high *cut) set {
	if low.compare(high) >= 0 {
		return nil
	}
	return set{low, high}
}

func (s set) isEmpty() bool { return len(s) == 0 }

func (s set) equal(t set) bool {
	return slices.EqualFunc(s, t, func(c, d *cut) bool { return c.compare(d) == 0 })
}

// intersect searches the longer set for each range of the shorter, so that it mostly copies.
func (s set) intersect(t set) set {
	if len(s) < len(t) {
		return t.intersect(s)
	}
	var both set
	for ; len(t) > 0; t = t[2:] {
		first, end := s.inside(t[0], t[1])
		if first%2 == 1 {
			both = append(both, t[0])
		}
		both = append(both, s[first:end]...)
		if end%2 == 1 {
			both = append(both, t[1])
		}
	}
	return both
}

// inside returns the indices of the cuts of s that lie strictly between low and high.
func (s set) inside(low, high *cut) (first, end int) {
	first = sort.Search(len(s), func(i int) bool { return s[i].compare(low) > 0 })
	end = sort.Search(len(s), func(i int) bool { return s[i].compare(high) >= 0 })
	return first, end
}

func (s set) overlaps(t set) bool {
	if len(s) < len(t) {
		return t.overlaps(s)
	}
	for ; len(t) > 0; t = t[2:] {
		if first, end := s.inside(t[0], t[1]); first%2 == 1 || first < end {
			return true
		}
	}
	return false
}

func (s set) within(t set) bool { return !s.overlaps(t.complement()) }

func (s set) complement() set {
	rest := slices.Concat(anything[:1], s, anything[1:])
	if rest[0].compare(rest[1]) == 0 {
		rest = rest[2:]
	}
	if n := len(rest); rest[n-2].compare(rest[n-1]) == 0 {
		rest = rest[:n-2]
	}
	return rest
}

func (s set) without(t set) set { return s.intersect(t.complement()) }

// union halves its operands, so that the union of n single values takes about n log n steps.
func union(sets ...set) set {
	switch len(sets) {
	case 0:
		return nil
	case 1:
		return sets[0]
	}
	half := len(sets) / 2
	return union(sets[:half]...).complement().without(union(sets[half:]...)).complement()
}

// cost returns the units of work in combining s and t.
func cost(s, t set) int { return 1 + min(len(s), len(t)) + max(len(s), len(t))/copiesPerUnit }
