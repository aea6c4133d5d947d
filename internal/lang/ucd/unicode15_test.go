// Go 1.27 moves to Unicode 17, so only earlier releases have tables to compare ours with.
//go:build !go1.27

package ucd

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func TestSetsAgreeWithPackageUnicode(t *testing.T) {
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts} {
		for name, table := range tables {
			set, ok := Named(strings.ToUpper(name))
			if !ok || len(set) == 0 {
				t.Fatalf("%s is unknown", name)
			}
			for _, r := range set {
				for _, edge := range []rune{max(r.Lo-1, 0), r.Lo, r.Hi, min(r.Hi+1, unicode.MaxRune)} {
					if set.Has(edge) != unicode.Is(table, edge) {
						t.Fatalf("%s differs at %U", name, edge)
					}
				}
			}
		}
	}
}

func TestCharactersAgreeWithPackageUnicode(t *testing.T) {
	upper := cases.Upper(language.Und)
	lower := cases.Lower(language.Und)
	for r := range rune(0x20000) { // no later plane has a cased letter
		if s := string(r); utf8.ValidRune(r) && (Upper(s) != upper.String(s) || Lower(s) != lower.String(s) ||
			SimpleLower(s) != strings.ToLower(s) || Capitalize(s) != string(unicode.ToTitle(r)) ||
			Fold(r) != unicode.SimpleFold(r) ||
			IsSpace(r) != unicode.IsSpace(r) || IsUpper(r) != unicode.IsUpper(r) || IsLower(r) != unicode.IsLower(r) ||
			IsWordPart(r) != unicode.In(r, unicode.L, unicode.M, unicode.Nd)) {
			t.Fatalf("%U differs", r)
		}
	}
}
