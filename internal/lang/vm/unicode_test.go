package vm

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"unicode"
	"unicode/utf8"
)

// If a new Go or x/text changes this hash, old runs would no longer replay: keep the old answers.
func TestCaseMappingIsUnicode15(t *testing.T) {
	const want = "0deffbd861edf865d4e884b490d55c25e06d6b321bee2ce024dea459e342605e"
	h := sha256.New()
	for r := range rune(0x20000) { // no later plane has a cased letter
		if s := string(r); utf8.ValidRune(r) {
			if up, low, title := upper(s), lower(s), raiseFirst(s); up != s || low != s || title != s || isSpace(r) {
				fmt.Fprintf(h, "%s %s %s %s\n", s, up, low, title)
			}
		}
	}
	if got := fmt.Sprintf("%x", h.Sum(nil)); got != want {
		t.Errorf("with Unicode %s the hash is %s", unicode.Version, got)
	}
}

func TestLettersAfterUnicode15AreLeftAlone(t *testing.T) {
	// Unicode 16 gave U+0264 the capital U+A7CB, and added Garay.
	if got := upper("é\u0264\U00010D70") + lower("É\uA7CB\U00010D50"); got != "É\u0264\U00010D70é\uA7CB\U00010D50" {
		t.Errorf("got %+q", got)
	}
}
