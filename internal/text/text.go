// Package text prepares text for people to read. It counts ([Count]), shortens ([Shorten]), and escapes recorded
// text so that its control characters cannot affect a terminal or a page ([Escape]).
package text

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Plural returns a regular noun in the form that goes with the number n.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return noun
	}
	if stem, ok := strings.CutSuffix(noun, "y"); ok && !strings.ContainsAny(stem[max(0, len(stem)-1):], "aeiou") {
		return stem + "ies"
	}
	return noun + "s"
}

// Count returns a number with its noun, as in "1 record" or "2 records".
func Count[N int | int64](n N, noun string) string { return fmt.Sprintf("%d %s", n, Plural(n, noun)) }

// Ellipsis stands where text was left out.
const Ellipsis = "…"

// Truncate returns the whole characters in the first n bytes of s. It keeps bytes that are not UTF-8, to be escaped.
func Truncate(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Shorten is [Truncate] with an ellipsis after it, if anything was left out.
func Shorten(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Truncate(s, n) + Ellipsis
}

// Excerpt is [Shorten] for the part of s that starts with the character at byte from.
func Excerpt(s string, from, n int) string {
	before := Truncate(s, from)
	if before == "" {
		return Shorten(s, n)
	}
	return Ellipsis + Shorten(s[len(before):], n)
}
