// Package ucd has the Unicode 15.0 tables that the rule language uses. Those of package unicode change with the Go
// release, and a run must replay the same way in every build. Start at [Named], [Upper] and [Lower].
package ucd

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Range is the characters from Lo to Hi.
type Range struct{ Lo, Hi rune }

// Set is a list of ranges in ascending order that do not overlap.
type Set []Range

// NewSet returns the union of ranges. It reuses their memory.
func NewSet(ranges []Range) Set {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Lo, b.Lo) })
	set := ranges[:0]
	for _, r := range ranges {
		if last := len(set) - 1; last >= 0 && r.Lo <= set[last].Hi {
			set[last].Hi = max(set[last].Hi, r.Hi)
		} else {
			set = append(set, r)
		}
	}
	return set
}

// Has reports whether r is in s.
func (s Set) Has(r rune) bool {
	i, _ := slices.BinarySearchFunc(s, r, func(in Range, r rune) int { return cmp.Compare(in.Hi, r) })
	return i < len(s) && s[i].Lo <= r
}

//go:embed unicode15.txt
var data string

type database struct {
	named                     map[string]Set
	upper, lower, title, fold map[rune]string

	cased, ignorable, letters, marks, digits, capitals, smalls Set
}

// tables parses the embedded data on first use. Text that is all ASCII never needs it.
var tables = sync.OnceValue(func() *database {
	db := &database{named: map[string]Set{}}
	mappings := map[string]map[rune]string{"upper": {}, "lower": {}, "title": {}, "fold": {}}
	for line := range strings.Lines(data) {
		switch words := strings.Fields(line); words[0] {
		case "#":
		case "set":
			var set Set
			for _, word := range words[2:] {
				lo, hi, _ := strings.Cut(word, "-")
				set = append(set, Range{codePoint(lo), codePoint(cmp.Or(hi, lo))})
			}
			for name := range strings.SplitSeq(words[1], ",") {
				db.named[normalizeName(name)] = set
			}
		default:
			for _, word := range words[2:] {
				mappings[words[0]][codePoint(words[1])] += string(codePoint(word))
			}
		}
	}
	db.upper = mappings["upper"]
	db.lower = mappings["lower"]
	db.title = mappings["title"]
	db.fold = mappings["fold"]
	db.cased = db.named["*cased"]
	db.ignorable = db.named["*caseignorable"]
	db.letters = db.named["l"]
	db.marks = db.named["m"]
	db.digits = db.named["nd"]
	db.capitals = db.named["lu"]
	db.smalls = db.named["ll"]
	return db
})

func codePoint(hex string) rune {
	n, err := strconv.ParseInt(hex, 16, 32)
	if err != nil {
		panic("ucd: " + err.Error())
	}
	return rune(n)
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '_' || r == '-' || r == ' ':
			return -1
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Named returns a general category, a script, Any, ASCII or Assigned.
// It ignores the case of ASCII letters in name, and any "_", "-" and spaces.
func Named(name string) (Set, bool) {
	set, ok := tables().named[normalizeName(name)]
	return set, ok && !strings.Contains(name, "*")
}

// IsWordPart reports whether r is a letter, a mark or a decimal digit.
func IsWordPart(r rune) bool {
	return IsLetter(r) || IsDigit(r) || r >= utf8.RuneSelf && tables().marks.Has(r)
}

// IsLetter reports whether r is in the category L.
func IsLetter(r rune) bool {
	return 'a' <= r|0x20 && r|0x20 <= 'z' || r >= utf8.RuneSelf && tables().letters.Has(r)
}

// IsDigit reports whether r is in the category Nd.
func IsDigit(r rune) bool {
	return '0' <= r && r <= '9' || r >= utf8.RuneSelf && tables().digits.Has(r)
}

// IsUpper reports whether r is in the category Lu.
func IsUpper(r rune) bool {
	return 'A' <= r && r <= 'Z' || r >= utf8.RuneSelf && tables().capitals.Has(r)
}

// IsLower reports whether r is in the category Ll.
func IsLower(r rune) bool {
	return 'a' <= r && r <= 'z' || r >= utf8.RuneSelf && tables().smalls.Has(r)
}

// IsSpace reports whether r has the property White_Space.
func IsSpace(r rune) bool {
	return r == ' ' || '\t' <= r && r <= '\r' || r >= 0x85 && (r == 0x85 || r == 0xa0 || r == 0x1680 ||
		0x2000 <= r && r <= 0x200a || r == 0x2028 || r == 0x2029 || r == 0x202f || r == 0x205f || r == 0x3000)
}

// Trim returns s without white space at its ends.
func Trim(s string) string { return strings.TrimFunc(s, IsSpace) }

// IsASCII reports whether s has only ASCII characters.
func IsASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
