package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
)

// An echo is a known secret that appears again in a place with a harmless name, such as a token in an error message. It
// may be escaped there. So the text is searched as it is, and again after each kind of escaping has been undone, and
// the offsets of what is found are mapped back to the original.

// findEchoes returns the edits, in order, that remove what search finds in text, also under up to two layers of
// percent escapes, JSON escapes and HTML entities.
func findEchoes(text []byte, search func([]Edit, []byte) []Edit) []Edit {
	found := searchInWindows(text, search)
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

func (p *Pass) echoes(text []byte) (edits []Edit) {
	if len(text) < shortestEcho && !p.hasShortSecret.Load() {
		return nil // as most of a database's cells are
	}
	if len(text) > 0 && p.KnowsSecrets() {
		edits = findEchoes(text, p.search)
	}
	p.registry.observe(text, edits)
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
		if p.statement && !p.sweeping {
			edits[i].text = p.keepEcho(e, string(text[e.start:e.end]))
			continue
		}
		p.noteEcho(e)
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

// Undoing escapes takes a copy of the text for each layer, so a long text is searched a window at a time. An escaped
// secret is found if it is no longer than the overlap.
const (
	echoWindow  = 2 << 20
	echoOverlap = 256 << 10
)

// searchInWindows may return an edit more than once.
func searchInWindows(text []byte, search func([]Edit, []byte) []Edit) []Edit {
	if len(text) <= echoWindow {
		return searchEscaped(text, search, escapeLayers)
	}
	found := search(nil, text)
	for start := 0; start+echoOverlap < len(text); start += echoWindow - echoOverlap {
		window := text[start:min(start+echoWindow, len(text))]
		found = append(found, Shift(searchEscaped(window, search, escapeLayers), start)...)
	}
	return found
}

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
		found = append(found, esc.relocate(searchEscaped(plain, search, layers-1), text)...)
	}
	return found
}
