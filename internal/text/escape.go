package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// NeedsEscape reports whether r can move a terminal's cursor or reorder what is shown, or has no form in XML.
func NeedsEscape(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	notInXML := r == 0xfffe || r == 0xffff
	return notInXML || unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape replaces each character that [NeedsEscape], and each byte that is not UTF-8, with a Go escape sequence.
func Escape(s string) string { return escape(s, NeedsEscape) }

// EscapeLines is [Escape] for text that keeps its line breaks and tabs.
func EscapeLines(s string) string {
	return escape(s, func(r rune) bool { return NeedsEscape(r) && r != '\n' && r != '\t' })
}

// EscapeInvalid escapes only the bytes that are not UTF-8, for a format that has escapes of its own for the rest.
func EscapeInvalid(s string) string { return escape(s, func(rune) bool { return false }) }

func escape(s string, escaped func(rune) bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, escaped) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || escaped(r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}
