package redact

import (
	"bytes"
	"encoding/base64"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An echo is a known secret that appears again in a place with a harmless name, such as a token in an error message. It
// may be escaped there. So the text is searched as it is, and again after each kind of escaping has been undone, and
// the offsets of what is found are mapped back to the original.

// findEchoes returns the edits, in order, that remove what search finds in text, also under up to two layers of
// percent escapes, JSON escapes and HTML entities.
func findEchoes(text []byte, search func([]Edit, []byte) []Edit) []Edit {
	found := searchEscaped(text, search, escapeLayers)
	if len(found) == 0 {
		return nil
	}
	// A short secret may happen to be part of a placeholder.
	placeholders := placeholderSpans(asString(text))
	return joinOverlaps(slices.DeleteFunc(found, func(e Edit) bool {
		around, ok := spanAround(placeholders, e)
		return ok && e.start >= around.signature
	}))
}

// A span is where a placeholder lies. For a JWT, start is that of its header; otherwise it equals signature.
type span struct{ start, signature, end int }

func placeholderSpans(text string) (spans []span) {
	for at := 0; ; {
		start, end, _, ok := FindPlaceholder(text[at:])
		if !ok {
			return spans
		}
		signature := strings.LastIndex(text[:at+end], placeholderStart)
		spans = append(spans, span{at + start, signature, at + end})
		at += end
	}
}

// spanAround returns the span that holds all that an edit replaces.
func spanAround(spans []span, e Edit) (_ span, ok bool) {
	i, _ := slices.BinarySearchFunc(spans, e.end, func(s span, end int) int { return s.end - end })
	if i == len(spans) || spans[i].start > e.start {
		return span{}, false
	}
	return spans[i], true
}

// Echoes removes the secrets that are known from a part of the message.
func (p *Pass) Echoes(text string) string { return applyToString(text, p.echoes(asBytes(text))) }

func (p *Pass) echoes(text []byte) []Edit {
	p.registry.observe(text)
	if len(text) == 0 || !p.KnowsSecrets() {
		return nil
	}
	edits := findEchoes(text, p.search)
	if len(edits) == 0 || p.rules != ForRecording {
		return edits
	}
	spans := placeholderSpans(asString(text))
	for i, e := range edits {
		if around, ok := spanAround(spans, e); ok {
			// It is in the claims of a JWT, which must stay valid base64.
			edits[i] = Replace(around.start, around.end, p.redactStoredJWT(string(text[around.start:around.end])))
			continue
		}
		p.registry.echoed(e.echoOf, p.Side)
	}
	return joinOverlaps(edits)
}

// Spells reports whether all of text is the secret, in any spelling whose echo would be removed.
func Spells(text, secret string) bool {
	if text == secret {
		return true
	}
	if secret == "" || len(text) < len(secret) {
		return false
	}
	forms := spellings(secret)
	forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(secret)))
	forms = append(forms, base64.RawURLEncoding.EncodeToString([]byte(secret)))
	whole := func(found []Edit, plain []byte) []Edit {
		if slices.Contains(forms, asString(plain)) {
			return append(found, Edit{end: len(plain)})
		}
		return found
	}
	return len(searchEscaped(asBytes(text), whole, escapeLayers)) > 0
}

const escapeLayers = 2

// escaping is one kind of escape sequence, which starts with the lead character.
type escaping struct {
	lead byte
	// undo appends what the escape at the start of text stands for, and returns its length, or 0.
	undo func(dst, text []byte) ([]byte, int)
}

var escapings = []escaping{{'%', undoPercent}, {'\\', undoBackslash}, {'&', undoEntity}}

func searchEscaped(text []byte, search func([]Edit, []byte) []Edit, layers int) []Edit {
	found := search(nil, text)
	if layers == 0 {
		return found
	}
	var plain []byte
	for _, esc := range escapings {
		if bytes.IndexByte(text, esc.lead) < 0 {
			continue
		}
		plain = esc.unescape(plain, text, nil)
		if len(plain) == len(text) {
			continue
		}
		inner := searchEscaped(plain, search, layers-1)
		if len(inner) == 0 {
			continue
		}
		// Each entry pairs the end of an escape in plain with its end in text.
		ends := [][2]int{{0, 0}}
		esc.unescape(plain, text, func(inPlain, inText int) { ends = append(ends, [2]int{inPlain, inText}) })
		locate := func(at int) int {
			i, _ := slices.BinarySearchFunc(ends, at+1, func(m [2]int, at int) int { return m[0] - at })
			return ends[i-1][1] + at - ends[i-1][0]
		}
		for _, e := range inner {
			e.start = locate(e.start)
			e.end = locate(e.end)
			found = append(found, e)
		}
	}
	return found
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
