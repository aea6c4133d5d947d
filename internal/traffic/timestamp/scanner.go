package timestamp

import (
	"strings"
	"time"
)

// A scanner reads one timestamp. It is copied to try an alternative, so a method that fails may leave it anywhere,
// unless its comment says otherwise.
type scanner struct {
	text      string
	start, at int
	layout    uint64
	styles    styles

	year, month, day int
	// eitherOrder is set if month and day may be the other way round.
	eitherOrder bool
	hasWeekday  bool
	weekday     time.Weekday
	// clock is the time since midnight.
	clock     time.Duration
	precision time.Duration
	zoned     bool
	offset    time.Duration
}

// styles has, for each choice that a formatter makes, the set of ways that a text rules out.
type styles [5]uint8

// The choices.
const (
	monthName = iota
	monthPadding
	dayPadding
	hourPadding
	fieldOrder
)

// The ways, three for each choice.
const (
	shortName, unpadded, monthFirst = 1, 1, 1
	longName, zeroPadded, dayFirst  = 2, 2, 2
	pressName, spacePadded          = 4, 4
	everyStyle                      = 7
)

// allow rules out every other way of making a choice.
func (s *scanner) allow(choice int, ways uint8) { s.styles[choice] |= everyStyle &^ ways }

// note adds to the layout, which is an FNV-1a hash.
func (s *scanner) note(part string) {
	for i := range len(part) {
		s.layout = (s.layout ^ uint64(part[i])) * 1099511628211
	}
}

func (s *scanner) rest() string { return s.text[s.at:] }

// skip passes over word if it is next, and otherwise changes nothing.
func (s *scanner) skip(word string) bool {
	if !strings.HasPrefix(s.rest(), word) {
		return false
	}
	s.at += len(word)
	return true
}

// literal is skip for a word that is part of the layout.
func (s *scanner) literal(word string) bool {
	if !s.skip(word) {
		return false
	}
	s.note(word)
	return true
}

// escapes are the spellings of punctuation other than percent escapes of one byte.
var escapes = [...]struct {
	text string
	char byte
}{
	{"\u202f", ' '}, {"\u00a0", ' '}, {"%E2%80%AF", ' '}, {"%C2%A0", ' '}, {`\u202f`, ' '}, {`\u202F`, ' '},
	{`\u00a0`, ' '}, {`\u00A0`, ' '}, {"&nbsp;", ' '}, {`\/`, '/'}, {`\u002B`, '+'}, {`\u002b`, '+'},
	{"&#43;", '+'}, {"&#x2B;", '+'}, {"&#x2F;", '/'}, {`\u002D`, '-'},
}

// peek returns the next character, unescaped, and how many bytes it takes. It returns zeros at the end.
func (s *scanner) peek() (char byte, size int) {
	rest := s.rest()
	if rest == "" {
		return 0, 0
	}
	c := rest[0]
	if c != '%' && c != '\\' && c != '&' && c < 0x80 {
		return c, 1
	}
	for _, escape := range &escapes {
		if strings.HasPrefix(rest, escape.text) {
			return escape.char, len(escape.text)
		}
	}
	size = len("%3A")
	if strings.HasPrefix(rest, "%25") {
		size = len("%253A") // a URL in another's query is escaped twice
	}
	if c == '%' && len(rest) >= size && isHex(rest[size-2]) && isHex(rest[size-1]) {
		return unhex(rest[size-2])<<4 | unhex(rest[size-1]), size
	}
	return c, 1
}

func unhex(c byte) byte {
	if isDigit(c) {
		return c - '0'
	}
	return c | 0x20 - 'a' + 10
}

// mark reads one character of punctuation if it is next, and otherwise changes nothing.
func (s *scanner) mark(want byte) bool {
	char, size := s.peek()
	return char == want && s.literal(s.rest()[:size])
}

// space is mark for a space, which a query may spell as a plus sign.
func (s *scanner) space() bool { return s.mark(' ') || s.literal("+") }

// digitsAhead counts the digits that come next, up to more than any field has.
func (s *scanner) digitsAhead() int {
	n := 0
	for n <= maxUnixDigits && s.at+n < len(s.text) && isDigit(s.text[s.at+n]) {
		n++
	}
	return n
}

// take reads n digits, which must be there.
func (s *scanner) take(n int) int {
	number := 0
	for range n {
		number = number*10 + int(s.text[s.at]-'0')
		s.at++
	}
	return number
}

// fixed reads a number of exactly n digits.
func (s *scanner) fixed(n int) (int, bool) {
	if s.digitsAhead() != n {
		return 0, false
	}
	return s.take(n), true
}

// padded reads a number of one or two digits, and notes how it is padded.
func (s *scanner) padded(choice int) (int, bool) {
	n := s.digitsAhead()
	if n != 1 && n != 2 {
		return 0, false
	}
	number := s.take(n)
	switch {
	case n == 1:
		s.allow(choice, unpadded|spacePadded)
	case number < 10:
		s.allow(choice, zeroPadded)
	}
	return number, true
}

// fraction reads a decimal fraction of unit, if one is next, and sets the precision.
func (s *scanner) fraction(point string, unit time.Duration) time.Duration {
	s.precision = unit
	t := *s
	if !t.skip(point) {
		return 0
	}
	n := t.digitsAhead()
	if n == 0 || n > 9 {
		return 0
	}
	scale := time.Duration(1)
	for range n {
		scale *= 10
	}
	part := time.Duration(t.take(n)) * unit / scale
	s.at = t.at
	s.precision = max(unit/scale, time.Nanosecond)
	return part
}

func (s *scanner) endsWord() bool { return s.at == len(s.text) || !isWord(s.text[s.at]) }

// continuesWith reports whether a separator and a digit come next.
func (s *scanner) continuesWith(separator byte) bool {
	char, size := s.peek()
	return char == separator && s.at+size < len(s.text) && isDigit(s.text[s.at+size])
}

// follows reports whether a digit and a separator come just before the timestamp.
func (s *scanner) follows(separator byte) bool {
	return s.start >= 2 && s.text[s.start-1] == separator && isDigit(s.text[s.start-2])
}

// finish returns the timestamp that has been read, if it is a real time and ends a word. It changes nothing.
func (s *scanner) finish() (Stamp, bool) {
	if !s.endsWord() || s.at-s.start > maxLength {
		return Stamp{}, false
	}
	first, firstOK := s.instant(s.month, s.day)
	second, secondOK := s.instant(s.day, s.month)
	secondOK = secondOK && s.eitherOrder
	stamp := s.stamp(first)
	switch {
	case !firstOK && !secondOK:
		return Stamp{}, false
	case !firstOK:
		stamp.Time = second
		stamp.styles[fieldOrder] = everyStyle &^ dayFirst
	case !secondOK:
		stamp.styles[fieldOrder] = everyStyle &^ monthFirst
	case s.month != s.day:
		stamp.Other = second
	}
	return stamp, true
}

func (s *scanner) instant(month, day int) (time.Time, bool) {
	if month < 1 || month > 12 || s.year < 1 {
		return time.Time{}, false
	}
	date := time.Date(s.year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if date.Day() != day || s.hasWeekday && date.Weekday() != s.weekday {
		return time.Time{}, false
	}
	return date.Add(s.clock - s.offset), true
}

func (s *scanner) stamp(t time.Time) Stamp {
	return Stamp{
		Start:     s.start,
		End:       s.at,
		Time:      t,
		Precision: s.precision,
		Layout:    Layout{s.layout},
		Zoned:     s.zoned,
		Offset:    s.offset,
		styles:    s.styles,
	}
}
