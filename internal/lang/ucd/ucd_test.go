package ucd

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTheTablesNeverChange(t *testing.T) {
	if got := fmt.Sprintf("%x",
		sha256.Sum256([]byte(data))); got != "b390ed6b22d113670e03867ccfd9dc088fc8a246223a8e8bfa6cdf116288f620" {
		t.Errorf("unicode15.txt has the hash %s: old runs would no longer replay", got)
	}
}

func TestLaterVersionsOfUnicodeAreUnknown(t *testing.T) {
	// Unicode 16 gave U+0264 the capital U+A7CB and added Garay; 15.1 folded U+FB05 to U+FB06.
	if got := Upper("é\u0264\U00010D70") + Lower("É\uA7CB\U00010D50"); got != "É\u0264\U00010D70é\uA7CB\U00010D50" {
		t.Errorf("got %+q", got)
	}
	if _, named := Named("Garay"); named || IsLetter(0x10D70) || Fold(0xFB05) != 0xFB05 {
		t.Error("Garay is known, or U+FB05 folds")
	}
}

func TestFinalSigma(t *testing.T) {
	for text, want := range map[string]string{
		"Σ": "σ", "ΟΔΟΣ": "οδος", "ΣΟΣ ΣΟΣ.": "σος σος.", "ΑΣ'Α": "ασ'α", "Α\u0301Σ\u0301": "α\u0301ς\u0301", "1Σ": "1σ",
		"ΑΣΣ":                                "ασς",
		"ΑΣ" + strings.Repeat("'", 99) + "Α": "ασ" + strings.Repeat("'", 99) + "α",
	} {
		if got := Lower(text); got != want {
			t.Errorf("%s gives %s, not %s", text, got, want)
		}
	}
}

func TestNewSetIsTheUnion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		ranges := make([]Range, random.IntN(6))
		for i := range ranges {
			lo := random.Int32N(30)
			ranges[i] = Range{lo, lo + random.Int32N(8)}
		}
		set := NewSet(slices.Clone(ranges))
		for r := range rune(40) {
			if set.Has(r) != slices.ContainsFunc(ranges, func(in Range) bool { return in.Lo <= r && r <= in.Hi }) {
				t.Fatalf("%v gives %v", ranges, set)
			}
		}
	}
}
