package compare

import (
	"strings"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// This file finds the extent of one change within a line. It decides nothing about it.

// A span is the same part of a recorded text and of a live one.
type span struct {
	start, end, liveStart, liveEnd int
	// fixed is the length of a prefix, such as ord_, that belongs to the value and must not change.
	fixed int
}

func (s span) texts(c *cursor) (was, now string) {
	return c.was[s.start:s.end], c.now[s.liveStart:s.liveEnd]
}

func (s span) context(c *cursor) baseline.Context {
	return baseline.ContextOf(c.was[:s.start+s.fixed], c.was[s.end:])
}

// An extent is a word, a number, a token or a timestamp that differs.
type extent struct {
	whole span
	// core is what is left of whole without the words that both sides share: 7 in issue-7, and the random part of
	// pay-3f9c….
	core span
}

// spans returns the whole and, if it is another, the core.
func (e *extent) spans() []span {
	if e.core == e.whole {
		return []span{e.whole}
	}
	return []span{e.whole, e.core}
}

// A change is one place in which two texts differ.
type change struct {
	extent
	// other is a less likely extent, or zero. Two texts do not always show whether a slash lies within a token or
	// after it, and the baseline may know better.
	other extent
	// recorded and live are set for a timestamp.
	recorded, live *timestamp.Stamp
}

func changeOf(s span) change { return change{extent: extent{whole: s, core: s}} }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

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
	if ch, ok := f.timestamp(); ok {
		return ch, true
	}
	if s, ok := f.duration(); ok {
		return changeOf(s), true
	}
	word, token := f.word(), f.token()
	switch {
	case token == word || !f.fits(token):
		return change{extent: f.extent(word)}, f.fits(word)
	case !f.fits(word):
		return change{extent: f.extent(token)}, token.sameLength() || f.isBase64(token)
	case f.isBase64(token) && !f.isSegment(word, token):
		return change{extent: f.extent(token), other: f.extent(word)}, true
	}
	return change{extent: f.extent(word), other: f.extent(token)}, true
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
	return changeOf(s), s.liveEnd <= len(f.now) && fresh.IsUUID(f.now[s.liveStart:s.liveEnd])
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
	ch := changeOf(s)
	ch.recorded = new(recorded)
	ch.live = new(live)
	return ch, f.fits(s)
}

// start returns where the run of bytes around the difference starts.
func (f *finder) start(in func(byte) bool) int {
	start := f.at
	for start > f.i && in(f.was[start-1]) && !fresh.AfterEscape(f.was, start) {
		start--
	}
	return start
}

// word returns the word around the difference. A decimal number is one word.
func (f *finder) word() span {
	s := f.from(f.start(fresh.InWord))
	s.end = runEnd(f.was, s.start, fresh.InWord)
	s.liveEnd = runEnd(f.now, s.liveStart, fresh.InWord)
	n := f.number()
	if n.start >= s.start && n.end <= s.end && n.liveEnd <= s.liveEnd || !f.fits(n) {
		return s
	}
	// The digits after the point of v1.7f3a are the start of a token.
	unit := f.was[n.end:runEnd(f.was, n.end, fresh.IsAlphanumeric)]
	liveUnit := f.now[n.liveEnd:runEnd(f.now, n.liveEnd, fresh.IsAlphanumeric)]
	if unit != liveUnit || n.start > 0 && isLetter(f.was[n.start-1]) && !fresh.AfterEscape(f.was, n.start) {
		return s
	}
	return n
}

// token returns the token that starts with the word around the difference.
func (f *finder) token() span {
	s := f.from(f.tokenStart())
	if strings.HasSuffix(f.was[:s.start], "/") {
		s.end = fresh.SegmentEnd(f.was, s.start)
		s.liveEnd = fresh.SegmentEnd(f.now, s.liveStart)
		if f.fits(s) {
			return s
		}
	}
	s.end = fresh.TokenEnd(f.was, s.start)
	s.liveEnd = fresh.TokenEnd(f.now, s.liveStart)
	return s
}

// tokenStart allows for two tokens that start with the same symbol by chance, or with the % of two symbols. One
// character may come before a plus, which unlike a slash seldom follows a name as short as that.
func (f *finder) tokenStart() int {
	start := f.start(fresh.InWord)
	isFirst := func(at int) bool {
		return at == 0 || !fresh.IsAlphanumeric(f.was[at-1]) && !strings.HasPrefix(f.was[at-1:], "//")
	}
	for from := start - 1; from >= max(f.i, start-len("%2F")); from-- {
		symbol := f.was[from : from+fresh.SymbolLength(f.was[from:])]
		switch {
		case from+len(symbol) < start:
		case isFirst(from):
			return from
		case fresh.UnescapeToken(symbol) == "+" && from > f.i && isFirst(from-1):
			return from - 1
		}
	}
	return start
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
		if ok && (rest == "" || !fresh.InWord(rest[0])) {
			return len(text) - len(rest)
		}
	}
	return 0
}

// isBase64 distinguishes two tokens from two paths.
func (f *finder) isBase64(token span) bool {
	const shortest, long = 6, 16
	was, now := token.texts(&f.cursor)
	hasBothCases := func(text string) bool { return text != strings.ToLower(text) && text != strings.ToUpper(text) }
	was, now = fresh.UnescapeToken(was), fresh.UnescapeToken(now)
	if len(was) == len(now) {
		return len(was) >= shortest && (hasBothCases(was) || hasBothCases(now))
	}
	return min(len(was), len(now)) >= long && hasBothCases(was) && hasBothCases(now)
}

// isSegment reports whether the symbols beside a word separate it from the rest of a path, although together they
// could be one token.
func (f *finder) isSegment(word, token span) bool {
	const long = 16
	rest := fresh.UnescapeToken(f.was[min(word.end, token.end):token.end])
	liveRest := fresh.UnescapeToken(f.now[min(word.liveEnd, token.liveEnd):token.liveEnd])
	afterSlash := strings.HasSuffix(fresh.UnescapeToken(f.was[max(0, word.start-len("%2F")):word.start]), "/")
	switch {
	case fresh.IsPadded(rest), fresh.IsPadded(liveRest):
		return false
	case rest == liveRest:
		return rest != "" || afterSlash
	case strings.Contains(rest+liveRest, "+"), strings.HasSuffix(f.was[:token.start], "/"):
		return false
	}
	return afterSlash || word.sameLength() && word.end-word.start >= long && len(rest) > long
}

// extent narrows a word to a number with the same letters around it, or to what lies between shared words.
func (f *finder) extent(whole span) extent {
	if n := f.number(); f.isOnlyNumberIn(n, whole) {
		return extent{whole: whole, core: n}
	}
	// A shorter value could not be found again without its prefix.
	const shortestCore = 8
	core := whole
	was, now := whole.texts(&f.cursor)
	prefix := sharedWords(was, now)
	if min(len(was), len(now))-prefix < shortestCore {
		core.fixed = prefix
		return extent{whole: whole, core: core}
	}
	core.start += prefix
	core.liveStart += prefix
	for {
		was, now = core.texts(&f.cursor)
		suffix := was[max(0, strings.LastIndexAny(was, "-_")):]
		isWord := len(suffix) > shortestShared && runEnd(suffix, 1, isLetter) == len(suffix)
		if !isWord || !strings.HasSuffix(now, suffix) || min(len(was), len(now))-len(suffix) < shortestCore {
			return extent{whole: whole, core: core}
		}
		core.end -= len(suffix)
		core.liveEnd -= len(suffix)
	}
}

// isOnlyNumberIn reports whether a word has the same letters on both sides, and no digits but the number's.
func (f *finder) isOnlyNumberIn(n, word span) bool {
	isInside := n.start >= word.start && n.end <= word.end && n.liveEnd <= word.liveEnd
	if !isInside || n.end == n.start || n.liveEnd == n.liveStart {
		return false
	}
	prefix, suffix := f.was[word.start:n.start], f.was[n.end:word.end]
	return suffix == f.now[n.liveEnd:word.liveEnd] && !hasDigit(prefix) && !hasDigit(suffix)
}

// shortestShared is the length of the shortest word that two tokens are taken not to share by chance.
const shortestShared = 2

// sharedWords returns the length of the words, each with its separator, that two texts start with, such as sk_live_.
func sharedWords(was, now string) (length int) {
	shared := was[:commonPrefix(was, now)]
	for length < len(shared) && isLetter(shared[length]) {
		end := runEnd(shared, length, fresh.IsAlphanumeric)
		if end-length < shortestShared || end == len(shared) || !fresh.InWord(shared[end]) {
			break
		}
		length = end + 1
	}
	return length
}
