package redact

import (
	"bytes"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escaping is one kind of escape sequence, which starts with the lead character.
type escaping struct {
	lead byte
	// undo appends what the escape at the start of text stands for, and returns its length, or 0.
	undo func(dst, text []byte) ([]byte, int)
}

var (
	percents    = escaping{'%', undoPercent}
	backslashes = escaping{'\\', undoBackslash}
	entities    = escaping{'&', undoEntity}
	escapings   = []escaping{percents, backslashes, entities}
)

// undoEscapes returns text with each kind of escape undone in turn.
func undoEscapes(text string, kinds ...escaping) string {
	for _, esc := range kinds {
		if strings.IndexByte(text, esc.lead) >= 0 {
			text = asString(esc.unescape(nil, asBytes(text), nil))
		}
	}
	return text
}

// relocate moves edits that were made for the unescaped form of text to their places in text, and returns them.
func (esc escaping) relocate(edits []Edit, text []byte) []Edit {
	if len(edits) == 0 {
		return nil
	}
	// Each entry pairs the end of an escape in the unescaped form with its end in text.
	ends := [][2]int{{0, 0}}
	esc.unescape(nil, text, func(inPlain, inText int) { ends = append(ends, [2]int{inPlain, inText}) })
	locate := func(at int) int {
		i, _ := slices.BinarySearchFunc(ends, at+1, func(m [2]int, at int) int { return m[0] - at })
		return ends[i-1][1] + at - ends[i-1][0]
	}
	for i, e := range edits {
		edits[i].start = locate(e.start)
		edits[i].end = locate(e.end)
	}
	return edits
}

// unescape returns text with its escapes undone, in the memory of spare, which may be nil. If onEscape is not nil, it
// is called with the end of each escape in both texts.
func (esc escaping) unescape(spare, text []byte, onEscape func(inPlain, inText int)) []byte {
	plain := slices.Grow(spare[:0], len(text))
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], esc.lead)
		if i < 0 {
			return append(plain, text[at:]...)
		}
		plain = append(plain, text[at:at+i]...)
		at += i
		var n int
		plain, n = esc.undo(plain, text[at:])
		if n == 0 {
			plain = append(plain, esc.lead)
			n = 1
		} else if onEscape != nil {
			onEscape(len(plain), at+n)
		}
		at += n
	}
}

func undoPercent(dst, text []byte) ([]byte, int) {
	if b, ok := hexAfter(text, "%", 2); ok {
		return append(dst, byte(b)), 3
	}
	return dst, 0
}

func undoBackslash(dst, text []byte) ([]byte, int) {
	if r, ok := hexAfter(text, `\u`, 4); ok {
		if low, ok := hexAfter(text[6:], `\u`, 4); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			return utf8.AppendRune(dst, utf16.DecodeRune(r, low)), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return append(dst, "\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	return dst, 0
}

func undoEntity(dst, text []byte) ([]byte, int) {
	const longest = len("&CounterClockwiseContourIntegral;")
	n := 1
	for n < min(len(text), longest) && (foldName(text[n]) != 0 || text[n] == '#') {
		n++
	}
	if n == len(text) || text[n] != ';' {
		return dst, 0
	}
	entity := asString(text[:n+1])
	// In "&ampx;" only "&amp" is an entity, and the rest must not be counted as part of it.
	plain := html.UnescapeString(entity)
	if plain == ";" || !strings.HasSuffix(plain, ";") && len(plain) < len(entity) {
		return append(dst, plain...), len(entity)
	}
	return dst, 0
}

func hexAfter(text []byte, prefix string, digits int) (rune, bool) {
	if len(text) < len(prefix)+digits || string(text[:len(prefix)]) != prefix {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[len(prefix):len(prefix)+digits]), 16, 16)
	return rune(n), err == nil
}
