package timestamp

import (
	"strings"
	"time"
)

// A bare number is a time only from the start of 2001 to the start of 2100. The four units then do not overlap.
const (
	firstUnixSecond = 978307200
	lastUnixSecond  = 4102444800
	minUnixDigits   = 9
	maxUnixDigits   = 19
)

// unixTime reads a bare number.
func (s scanner) unixTime() (Stamp, bool) {
	digits := s.digitsAhead()
	if digits > maxUnixDigits || s.text[s.at] == '0' || s.isFraction() {
		return Stamp{}, false
	}
	number := s.takeLong(digits)
	for unit := time.Second; unit > 0; unit /= 1000 {
		seconds := number / uint64(time.Second/unit)
		if seconds < firstUnixSecond || seconds >= lastUnixSecond {
			continue
		}
		s.note(unitName(unit))
		s.zoned = true
		s.precision = unit
		since := time.Duration(number) * unit
		t := s
		part := t.fraction(".", unit)
		if t.endsWord() {
			s = t
			since += part
		}
		if !s.endsWord() {
			break
		}
		stamp := s.stamp(time.Unix(0, int64(since)).UTC())
		stamp.Numeric = true
		return stamp, true
	}
	return Stamp{}, false
}

func unitName(unit time.Duration) string {
	switch unit {
	case time.Second:
		return "seconds"
	case time.Millisecond:
		return "milliseconds"
	case time.Microsecond:
		return "microseconds"
	}
	return "nanoseconds"
}

func (s *scanner) takeLong(n int) uint64 {
	var number uint64
	for range n {
		number = number*10 + uint64(s.take(1))
	}
	return number
}

// isFraction reports whether the digits follow the point of a decimal number, as in 0.1767225600 and not in
// v1.1767225600 or 1.2.1767225600.
func (s *scanner) isFraction() bool {
	if !s.follows('.') {
		return false
	}
	before := strings.TrimRight(s.text[max(0, s.start-2*maxUnixDigits):s.start-1], "0123456789")
	return before == "" || !isLetter(before[len(before)-1]) && before[len(before)-1] != '.'
}

// dotNetDate reads /Date(1767366245000)/ or /Date(1767366245000+0100)/, whose number is in UTC either way.
func (s scanner) dotNetDate() (Stamp, bool) {
	if !s.mark('/') || !s.literal("Date(") {
		return Stamp{}, false
	}
	isNegative := s.skip("-")
	digits := s.digitsAhead()
	if digits == 0 || digits > len("253402300799999") {
		return Stamp{}, false
	}
	milliseconds := int64(s.takeLong(digits))
	if isNegative {
		milliseconds = -milliseconds
	}
	if t := s; t.numericOffset(4) {
		s = t
	}
	if !s.mark(')') || !s.mark('/') {
		return Stamp{}, false
	}
	s.zoned = true
	s.precision = time.Millisecond
	return s.stamp(time.UnixMilli(milliseconds).UTC()), true
}
