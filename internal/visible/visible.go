// Package visible escapes recorded text, so that a terminal or a page shows it and does not obey it.
package visible

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Steers reports whether r can move a terminal's cursor or reorder what is shown, or has no form in XML.
func Steers(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff
}

// Line spells each character that steers, and each byte that is not UTF-8, as a Go escape.
func Line(s string) string { return escape(s, Steers) }

// Lines is [Line] for text that keeps its line breaks and tabs.
func Lines(s string) string {
	return escape(s, func(r rune) bool { return Steers(r) && r != '\n' && r != '\t' })
}

// UTF8 escapes only the bytes that are not UTF-8, for a format that has escapes of its own for the rest.
func UTF8(s string) string { return escape(s, func(rune) bool { return false }) }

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

// Prefix returns the whole characters in the first n bytes of s. It keeps bytes that are not UTF-8, to be escaped.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}
