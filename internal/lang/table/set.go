package table

import (
	"cmp"
	"slices"
	"sort"
)

// A span is the integers from low up to, but not including, high.
type span struct{ low, high int32 }

// A set is spans that are sorted and not empty, and do not touch.
type set []span

// setOf returns the union of any spans, in their memory.
func setOf(spans []span) set {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	s := set(spans[:0])
	for _, next := range spans {
		s = s.extend(next)
	}
	return s
}

// extend adds a span that starts no earlier than any in s.
func (s set) extend(next span) set {
	switch last := len(s) - 1; {
	case next.low >= next.high:
	case last >= 0 && next.low <= s[last].high:
		s[last].high = max(s[last].high, next.high)
	default:
		s = append(s, next)
	}
	return s
}

// complement returns the integers from 0 up to size that are not in s.
func (s set) complement(size int32) set {
	var rest set
	from := int32(0)
	for _, part := range s {
		rest = rest.extend(span{from, part.low})
		from = part.high
	}
	return rest.extend(span{from, size})
}

// from returns s without the spans that lie wholly below n.
func (s set) from(n int32) set {
	if len(s) == 0 || n < s[0].high {
		return s
	}
	return s[sort.Search(len(s), func(i int) bool { return n < s[i].high }):]
}

func (s set) has(n int32) bool {
	if len(s) > 1 {
		s = s.from(n)
	}
	return len(s) > 0 && uint32(n-s[0].low) < uint32(s[0].high-s[0].low)
}

// covers reports whether all of part is in s.
func (s set) covers(part span) bool {
	s = s.from(part.low)
	return len(s) > 0 && s[0].low <= part.low && part.high <= s[0].high
}

// firstCommon returns the least integer that is in both sets.
func (s set) firstCommon(other set) (int32, bool) {
	for len(s) > 0 && len(other) > 0 {
		switch {
		case s[0].high <= other[0].low:
			s = s.from(other[0].low)
		case other[0].high <= s[0].low:
			other = other.from(s[0].low)
		default:
			return max(s[0].low, other[0].low), true
		}
	}
	return 0, false
}

// appendCommon appends the intersection of two sets to dst, which must be empty.
func (s set) appendCommon(dst, other set) set {
	for len(s) > 0 && len(other) > 0 {
		dst = dst.extend(span{max(s[0].low, other[0].low), min(s[0].high, other[0].high)})
		if s[0].high < other[0].high {
			s = s[1:].from(other[0].low)
		} else {
			other = other[1:].from(s[0].low)
		}
	}
	return dst
}

func (s set) union(other set) set { return setOf(slices.Concat(s, other)) }

// size returns how many integers s has.
func (s set) size() (n int) {
	for _, part := range s {
		n += int(part.high - part.low)
	}
	return n
}
