// Package timestamp reads timestamps in their usual spellings, anywhere in a text. Start with [Covering].
//
// It reads English names and the Gregorian calendar, and loads no zone database. Punctuation may be escaped as in
// a URL, a JSON string or HTML. Nothing here allocates.
package timestamp

import (
	"strings"
	"time"
)

// maxLength bounds a timestamp's bytes, and so how far Covering looks back.
const maxLength = 160

// Stamp is a timestamp in a text.
type Stamp struct {
	// Start and End are offsets in the text.
	Start, End int
	// Time is the start of the interval that the text stands for, in UTC. A text with no zone is read as UTC.
	Time time.Time
	// Other is the second reading of a date such as 01/02/2026, with the day first. It is zero if there is none.
	Other time.Time
	// Precision is that of the last field: 24 hours for a date, a minute, a second, a millisecond and so on.
	Precision time.Duration
	Layout    Layout
	// Zoned is set if the text gives its offset or a zone with a known offset, or is a Unix time.
	Zoned bool
	// Offset is the distance east of UTC, if Zoned.
	Offset time.Duration
	// Numeric is set for a bare number: Unix seconds, milliseconds, microseconds or nanoseconds from 2001 to 2100.
	Numeric bool
	// TimeOnly is set for a time of day with no date. Time is then on 1970-01-01.
	TimeOnly bool

	styles styles
}

// Layout identifies a timestamp's fields, their order and their punctuation. It leaves out what one formatter
// varies from one time to the next: the digits of a fraction, padding, the length of a month's name, and daylight
// time. Z and a numeric offset have different layouts.
type Layout struct{ hash uint64 }

// SameFormat reports whether one formatter could have written both a and b. It is stricter than comparing layouts,
// which cannot tell "Jan" from "January", since "May" goes with both. SameFormat can, and likewise "02" from "2",
// and 13/01/2026 from 01/13/2026.
func SameFormat(a, b Stamp) bool {
	for i := range a.styles {
		if a.styles[i]|b.styles[i] == everyStyle {
			return false
		}
	}
	return a.Layout == b.Layout
}

// At returns the longest timestamp that starts exactly at start, which must be the start of a word.
func At(text string, start int) (Stamp, bool) {
	if start < 0 || start >= len(text) || !mayStart(text, start) {
		return Stamp{}, false
	}
	return read(text, start)
}

// Covering returns the longest timestamp with Start <= at <= End. Of two as long, it returns the later.
func Covering(text string, at int) (Stamp, bool) {
	var best Stamp
	if at < 0 || at > len(text) {
		return best, false
	}
	for start := min(at, len(text)-1); start >= max(0, at-maxLength); start-- {
		if start < at && neverInside(text[start]) {
			break
		}
		if !mayStart(text, start) {
			continue
		}
		stamp, ok := read(text, start)
		if ok && stamp.End >= at && stamp.End-stamp.Start > best.End-best.Start {
			best = stamp
		}
	}
	return best, best.End > 0
}

// Next returns the first timestamp that starts at or after from.
func Next(text string, from int) (Stamp, bool) {
	for start := max(from, 0); start < len(text); start++ {
		if !mayStart(text, start) {
			continue
		}
		if stamp, ok := read(text, start); ok {
			return stamp, true
		}
	}
	return Stamp{}, false
}

func neverInside(c byte) bool {
	return c < ' ' || c == '"' || c == '<' || c == '>' || c == '{' || c == '}'
}

// mayStart is the quick test that rules out most offsets.
func mayStart(text string, i int) bool {
	return firstBytes[text[i]] && startsWord(text, i)
}

var firstBytes = func() (set [256]bool) {
	for _, c := range `0123456789ADFJMNOSTWmn/\` {
		set[c] = true
	}
	return set
}()

func startsWord(text string, i int) bool {
	rest := text[i:]
	if rest[0] == '/' || rest[0] == '\\' {
		return strings.HasPrefix(rest, "/Date(") || strings.HasPrefix(rest, `\/Date(`)
	}
	if i > 0 && isWord(text[i-1]) && !followsEscape(text[:i]) {
		return false
	}
	return isDigit(rest[0]) || startsName(rest) ||
		strings.HasPrefix(rest, "noon") || strings.HasPrefix(rest, "midnight")
}

// followsEscape reports whether text ends in an escape such as %3D, %253D or \u0022.
func followsEscape(text string) bool {
	n := len(text)
	if n < 3 || !isHex(text[n-1]) || !isHex(text[n-2]) {
		return false
	}
	return text[n-3] == '%' || n >= 5 && text[n-5:n-2] == "%25" || n >= 6 && text[n-6:n-2] == `\u00`
}

func read(text string, start int) (Stamp, bool) {
	s := scanner{text: text, start: start, at: start}
	digits := s.digitsAhead()
	switch c := text[start]; {
	case digits >= minUnixDigits:
		return s.unixTime()
	case c == '/' || c == '\\':
		return s.dotNetDate()
	case c == 'n' || c == 'm':
		return s.timeOfDay()
	}
	if stamp, ok := s.dated(); ok || digits == 0 || digits > 2 {
		return stamp, ok
	}
	return s.timeOfDay()
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c &^ 0x20) }
func isWord(c byte) bool   { return isDigit(c) || isLetter(c) }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
