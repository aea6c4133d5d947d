package near

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/lang/ucd"
)

// IsSlip reports whether given is name in another letter case, with other separators, or with a typo.
//
// An input is refused on this evidence, so it is stricter than [Closest], which only words a hint. Names that people
// use side by side are not slips for each other: rate and date, min_age and max_age, line_1 and line_2, borrower and
// coborrower.
func IsSlip(given, name string) bool { return spell(given).isSlipFor(spell(name)) }

// Slips returns, for each of names that has one, the first of given that is a slip for it.
func Slips(given, names []string) map[string]string {
	if len(given) == 0 || len(names) == 0 {
		return nil
	}
	wanted := make([]spelling, len(names))
	for i, name := range names {
		wanted[i] = spell(name)
	}
	found := map[string]string{}
	for _, key := range given {
		s := spell(key)
		for i := range wanted {
			if s.isNear(&wanted[i]) && found[names[i]] == "" && s.isSlipFor(wanted[i]) {
				found[names[i]] = key
			}
		}
	}
	return found
}

// A spelling is a key, prepared so that nearly every other key can be told from it in a few instructions.
type spelling struct {
	key, folded, digits string
	bytes               uint64 // a bit for each byte of folded, modulo 64
}

func spell(key string) spelling {
	const longest = 128
	if len(key) > longest {
		return spelling{}
	}
	s := spelling{key: key, folded: fold(ucd.SimpleLower(key))}
	s.digits = digitsOf(s.folded)
	for _, c := range []byte(s.folded) {
		s.bytes |= 1 << (c % 64)
	}
	return s
}

// isNear is false if s and other are more than two edits apart, or have different digits.
func (s *spelling) isNear(other *spelling) bool {
	return bits.OnesCount64(s.bytes^other.bytes) <= 4 && s.digits == other.digits &&
		max(len(s.folded)-len(other.folded), len(other.folded)-len(s.folded)) <= 2
}

func (s spelling) isSlipFor(name spelling) bool {
	a, b := s.folded, name.folded
	if s.key == name.key || a == "" || !s.isNear(&name) {
		return false
	}
	if a == b {
		return true
	}
	// A typo is judged within its word, so that long words around a short one do not excuse changing that.
	x, y := wordsOf(s.key), wordsOf(name.key)
	if len(x) != len(y) {
		return len(b) >= 5 && isTypo(a, b) && distance(a, b) == 1 && !isExtraWord(x, y)
	}
	typos := 0
	for i := range x {
		if x[i] == y[i] {
			continue
		}
		if !isTypo(x[i], y[i]) {
			return false
		}
		typos++
	}
	return typos == 1 || typos == 2 && distance(a, b) == 2
}

func digitsOf(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }), "")
}

// wordsOf splits a key at separators and where a capital follows a small letter.
func wordsOf(key string) []string {
	var spaced strings.Builder
	afterLower := false
	for _, r := range key {
		if afterLower && ucd.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		afterLower = ucd.IsLower(r)
	}
	isSeparator := func(r rune) bool { return r == '_' || r == '-' || r <= unicode.MaxASCII && unicode.IsSpace(r) }
	return strings.FieldsFunc(ucd.SimpleLower(spaced.String()), isSeparator)
}

// isExtraWord reports whether one name is the other with a word added at an end, as plan_a is to plan.
func isExtraWord(x, y []string) bool {
	if len(x) < len(y) {
		x, y = y, x
	}
	shorter := strings.Join(y, "")
	return strings.Join(x[1:], "") == shorter || strings.Join(x[:len(x)-1], "") == shorter
}

// isTypo reports whether two different words are likely to be one word, mistyped. The shorter they are, the more
// likely it is that both are real, so the less they may differ.
func isTypo(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(b) < 2 || areBothWords(a, b) {
		return false
	}
	switch edits := distance(a, b); {
	case edits > 2:
		return false
	case edits == 2:
		return len(b) >= 7 && !strings.HasPrefix(a, b) && (a[:7] == b[:7] || a[:3] == b[:3] && a[len(a)-1] == b[len(b)-1])
	case isSwap(a, b), isDoubling(a, b):
		return true
	case len(a) > len(b):
		return len(a) >= 4 && a[0] == b[0] || len(a) >= 6
	}
	return len(a) >= 5 && a[0] == b[0] || len(a) >= 7
}

// realPairs are words that differ by one edit and that records often have side by side.
var realPairs = [][2]string{
	{"country", "county"}, {"contract", "contact"}, {"stage", "state"}, {"states", "status"}, {"price", "prize"},
	{"trial", "trail"}, {"unit", "unity"}, {"plan", "plant"}, {"score", "store"}, {"score", "scope"},
	{"owned", "owed"}, {"rate", "rated"}, {"lease", "leave"}, {"charge", "change"}, {"file", "filed"},
}

// areBothWords reports whether a and b are such a pair, or two roles such as payer and payee.
func areBothWords(a, b string) bool {
	if slices.Contains(realPairs, [2]string{a, b}) || slices.Contains(realPairs, [2]string{b, a}) {
		return true
	}
	isRole := func(word string) bool { return slices.Contains([]string{"er", "ee", "ed"}, word[len(word)-2:]) }
	return len(a) == len(b) && a[:len(a)-2] == b[:len(b)-2] && isRole(a) && isRole(b)
}

// firstDifference returns the first position at which a differs from b, which is no longer than a.
func firstDifference(a, b string) int {
	i := 0
	for i < len(b) && a[i] == b[i] {
		i++
	}
	return i
}

// isSwap and isDoubling classify the one edit between a and b.
func isSwap(a, b string) bool {
	i := firstDifference(a, b)
	return len(a) == len(b) && i+1 < len(a) && a[i+1] != b[i+1]
}

func isDoubling(a, b string) bool {
	i := firstDifference(a, b)
	return len(a) > len(b) && i > 0 && a[i] == a[i-1]
}
