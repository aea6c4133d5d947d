package compare

import (
	"strings"

	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// This file finds the extent of one change within a line. It decides nothing about it.

// A span is the same part of a recorded text and of a live one.
type span struct{ start, end, liveStart, liveEnd int }

func (s span) texts(c *cursor) (was, now string) {
	return c.was[s.start:s.end], c.now[s.liveStart:s.liveEnd]
}

// A change is a word, a number, a token or a timestamp that differs.
type change struct {
	whole span
	// core is what is left of whole without the letters that both sides share: 7 in issue-7, and the random part of
	// pay-3f9c….
	core span
	// recorded and live are set for a timestamp.
	recorded, live *timestamp.Stamp
}

func inWord(c byte) bool { return fresh.IsAlphanumeric(c) || c == '-' || c == '_' }

// inToken also accepts the other characters of base64, and their escapes.
func inToken(c byte) bool { return inWord(c) || c == '+' || c == '/' || c == '=' || c == '%' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func runEnd(text string, from int, in func(byte) bool) int {
	for from < len(text) && in(text[from]) {
		from++
	}
	return from
}

// findChange returns the change at which two texts differ, same bytes after the cursor. It ends by the offset limit
// of the recorded text, and the texts go on alike after it. ok is false if there is no such change.
func findChange(c *cursor, limit, same int) (_ change, ok bool) {
	f := finder{cursor: *c, at: c.i + same}
	f.was = c.was[:limit]
	f.isLast = limit == len(c.was)
	if ch, ok := f.uuid(); ok {
		return ch, true
	}
	ch, isTime := f.timestamp()
	if isTime {
		return ch, true
	}
	if s, ok := f.duration(); ok {
		return change{whole: s, core: s}, true
	}
	word, wordFits := f.word()
	token := f.run(inToken)
	// A token can have a slash in the same place on both sides by chance, but then its pieces differ in length.
	if f.fits(token) && (!wordFits || !word.sameLength() && token.sameLength() && f.isBase64(token)) {
		token = f.withoutName(token)
		return change{whole: token, core: token}, f.isBase64(token)
	}
	return change{whole: word, core: f.core(word)}, wordFits
}

// A finder has a cursor whose recorded text ends at the limit, and the offset in it of the first byte that differs.
type finder struct {
	cursor
	at     int
	isLast bool // the limit is the end of the recorded text
}

// from returns the empty span that starts at an offset of the recorded text, at or before the difference.
func (f *finder) from(start int) span {
	liveStart := f.j + start - f.i
	return span{start: start, end: start, liveStart: liveStart, liveEnd: liveStart}
}

func (s span) sameLength() bool { return s.end-s.start == s.liveEnd-s.liveStart }

// fits reports whether a span has something on both sides, covers the difference, and is followed by the same byte.
func (f *finder) fits(s span) bool {
	switch {
	case s.end == s.start || s.liveEnd == s.liveStart || s.end > len(f.was):
		return false
	case s.end <= f.at && s.sameLength():
		return false
	case s.end == len(f.was):
		return !f.isLast || s.liveEnd == len(f.now)
	}
	return s.liveEnd < len(f.now) && f.was[s.end] == f.now[s.liveEnd]
}

func (f *finder) uuid() (change, bool) {
	start := fresh.NextUUID(f.was[:min(len(f.was), f.at+fresh.UUIDLength)], max(f.i, f.at-fresh.UUIDLength+1))
	if start < 0 {
		return change{}, false
	}
	s := f.from(start)
	s.end += fresh.UUIDLength
	s.liveEnd += fresh.UUIDLength
	return change{whole: s, core: s}, s.liveEnd <= len(f.now) && fresh.IsUUID(f.now[s.liveStart:s.liveEnd])
}

func (f *finder) timestamp() (change, bool) {
	recorded, ok := timestamp.Covering(f.was, f.at)
	if !ok || recorded.Start < f.i {
		return change{}, false
	}
	s := f.from(recorded.Start)
	live, ok := timestamp.At(f.now, s.liveStart)
	if !ok {
		return change{}, false
	}
	s.end = recorded.End
	s.liveEnd = live.End
	return change{whole: s, core: s, recorded: new(recorded), live: new(live)}, f.fits(s)
}

// start returns where the run of bytes around the difference starts.
func (f *finder) start(in func(byte) bool) int {
	start := f.at
	for start > f.i && in(f.was[start-1]) && (in('%') || !fresh.AfterEscape(f.was, start)) {
		start--
	}
	return start
}

func (f *finder) run(in func(byte) bool) span {
	s := f.from(f.start(in))
	s.end = runEnd(f.was, s.start, in)
	s.liveEnd = runEnd(f.now, s.liveStart, in)
	return s
}

// word returns the word around the difference. A decimal number is one word.
func (f *finder) word() (span, bool) {
	s := f.run(inWord)
	if number := f.number(); number.start < s.start || number.end > s.end || number.liveEnd > s.liveEnd {
		if f.fits(number) {
			return number, true
		}
	}
	return s, f.fits(s)
}

// number returns the digits around the difference, with a fraction.
func (f *finder) number() span {
	start := f.start(isDigit)
	if start-2 >= f.i && f.was[start-1] == '.' && isDigit(f.was[start-2]) {
		for start--; start > f.i && isDigit(f.was[start-1]); {
			start--
		}
	}
	s := f.from(start)
	s.end = numberEnd(f.was, s.start)
	s.liveEnd = numberEnd(f.now, s.liveStart)
	return s
}

func numberEnd(text string, from int) int {
	end := runEnd(text, from, isDigit)
	if end > from && end+1 < len(text) && text[end] == '.' && isDigit(text[end+1]) {
		return runEnd(text, end+1, isDigit)
	}
	return end
}

// duration returns a number with its unit of time, which changes with its size: 980µs, and then 1.2ms.
func (f *finder) duration() (span, bool) {
	s := f.number()
	if s.end == s.start || s.liveEnd == s.liveStart || s.start > 0 && fresh.IsAlphanumeric(f.was[s.start-1]) {
		return s, false
	}
	unit, liveUnit := unitLength(f.was[s.end:]), unitLength(f.now[s.liveEnd:])
	s.end += unit
	s.liveEnd += liveUnit
	return s, unit > 0 && liveUnit > 0 && f.fits(s)
}

func unitLength(text string) int {
	for _, unit := range []string{"ns", "µs", "μs", "us", "ms", "s"} {
		rest, ok := strings.CutPrefix(strings.TrimPrefix(text, " "), unit)
		if ok && (rest == "" || !inWord(rest[0])) {
			return len(text) - len(rest)
		}
	}
	return 0
}

// isBase64 distinguishes two tokens from two paths.
func (f *finder) isBase64(s span) bool {
	const shortest = 16
	was, now := s.texts(&f.cursor)
	mixed := func(text string) bool {
		return len(text) >= shortest && text != strings.ToLower(text) && text != strings.ToUpper(text)
	}
	return mixed(was) && mixed(now)
}

// withoutName leaves out what comes before the value in /list?cursor=VALUE.
func (f *finder) withoutName(s span) span {
	if i := strings.LastIndexByte(f.was[s.start:f.at], '='); i >= 0 {
		s.start += i + 1
		s.liveStart += i + 1
	}
	return s
}

// core narrows a word to a number with the same letters around it, or to a long part after a prefix such as "pay-".
func (f *finder) core(word span) span {
	hasDigit := func(text string) bool { return strings.ContainsAny(text, "0123456789") }
	n := f.number()
	if n.start >= word.start && n.end > n.start && n.liveEnd > n.liveStart && n.end <= word.end && n.liveEnd <= word.liveEnd {
		prefix, suffix := f.was[word.start:n.start], f.was[n.end:word.end]
		if suffix == f.now[n.liveEnd:word.liveEnd] && !hasDigit(prefix) && !hasDigit(suffix) {
			return n
		}
	}
	const shortestPrefix, shortestRest = 2, 16
	letters := runEnd(f.was[:f.at], word.start, func(c byte) bool { return 'a' <= c && c <= 'z' })
	separated := letters < f.at && (f.was[letters] == '-' || f.was[letters] == '_')
	if separated && letters-word.start >= shortestPrefix && word.end-letters > shortestRest {
		word.liveStart += letters + 1 - word.start
		word.start = letters + 1
	}
	return word
}
