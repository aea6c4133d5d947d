package ucd

import (
	"strings"
	"unicode/utf8"
)

// Upper returns the full upper case of s, in which ß becomes SS.
func Upper(s string) string {
	if IsASCII(s) {
		return strings.ToUpper(s)
	}
	upper := tables().upper
	return mapRunes(s, func(_ int, r rune) string { return upper[r] })
}

// Lower returns the full lower case of s, in which a Σ that ends a word becomes ς.
func Lower(s string) string {
	if IsASCII(s) {
		return strings.ToLower(s)
	}
	db := tables()
	return mapRunes(s, func(at int, r rune) string {
		if r == 'Σ' && db.endsWord(s[:at], s[at+len("Σ"):]) {
			return "ς"
		}
		return db.lower[r]
	})
}

// endsWord is the condition Final_Sigma, for a letter between two texts.
func (db *database) endsWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, db.ignorable.Has))
	right, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(after, db.ignorable.Has))
	return db.cased.Has(left) && !db.cased.Has(right)
}

// SimpleLower returns s with each character mapped to one lower-case character, regardless of its context.
func SimpleLower(s string) string {
	if IsASCII(s) {
		return strings.ToLower(s)
	}
	lower := tables().lower
	return mapRunes(s, func(_ int, r rune) string {
		_, size := utf8.DecodeRuneInString(lower[r])
		return lower[r][:size]
	})
}

// mapRunes replaces each character for which to returns a non-empty string.
func mapRunes(s string, to func(at int, r rune) string) string {
	var b strings.Builder
	b.Grow(len(s))
	for at, r := range s {
		if other := to(at, r); other != "" {
			b.WriteString(other)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Capitalize returns s with its first character in title case.
func Capitalize(s string) string {
	r, size := utf8.DecodeRuneInString(s)
	if r < utf8.RuneSelf {
		return strings.ToUpper(s[:size]) + s[size:]
	}
	if title, ok := tables().title[r]; ok {
		return title + s[size:]
	}
	return s
}

// Fold is like unicode.SimpleFold: it returns the next in the cycle of characters that differ from r only in case.
func Fold(r rune) rune {
	// The cycles of k and s include the Kelvin sign and the long s.
	if r < utf8.RuneSelf && r != 'k' && r != 's' {
		if IsLetter(r) {
			return r ^ 0x20
		}
		return r
	}
	if next, ok := tables().fold[r]; ok {
		r, _ = utf8.DecodeRuneInString(next)
	}
	return r
}
