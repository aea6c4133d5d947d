package vm

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/rangetable"
)

// The instruction set knows Unicode 15.0, whichever version the Go toolchain knows.
// Unicode never changes the case pairs that it has assigned, so it is enough to leave
// alone the characters that came later and those whose other case did.
var assigned = rangetable.Assigned("15.0.0")

func known(r rune) bool { return unicode.Is(assigned, r) }

func hasKnownCases(r rune) bool {
	return known(r) && known(unicode.ToUpper(r)) && known(unicode.ToLower(r))
}

func isSpace(r rune) bool {
	return r == ' ' || '\t' <= r && r <= '\r' || r >= 0x85 && (r == 0x85 || r == 0xa0 || r == 0x1680 ||
		0x2000 <= r && r <= 0x200a || r == 0x2028 || r == 0x2029 || r == 0x202f || r == 0x205f || r == 0x3000)
}

func trim(s string) string { return strings.TrimFunc(s, isSpace) }

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// mapCase returns a full case mapping, in which ß becomes SS.
func mapCase(ascii func(string) string, full func(language.Tag, ...cases.Option) cases.Caser) func(string) string {
	casers := sync.Pool{New: func() any { return new(runes.If(runes.Predicate(hasKnownCases), full(language.Und), nil)) }}
	return func(s string) string {
		if isASCII(s) {
			return ascii(s)
		}
		caser := casers.Get().(*runes.Transformer)
		defer casers.Put(caser)
		mapped, _, err := transform.String(caser, s)
		if err != nil {
			panic("vm: mapping the case of valid text: " + err.Error())
		}
		return mapped
	}
}

var (
	upper = mapCase(strings.ToUpper, cases.Upper)
	lower = mapCase(strings.ToLower, cases.Lower)
)

func raiseFirst(s string) string {
	r, size := utf8.DecodeRuneInString(s)
	if size == 0 || !hasKnownCases(r) {
		return s
	}
	return string(unicode.ToTitle(r)) + s[size:]
}
