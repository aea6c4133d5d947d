package baseline

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/traffic/fresh"
)

// A Context tells one part of a recorded text from the others, and says where it ends. It is zero for a whole text.
type Context struct {
	// After is the end of the text before the part. Each word with a digit in it is #, so that it is the same in
	// messages with other numbers and ids.
	After string `json:"after,omitempty"`
	// Before is the character that follows the part, unless that ends the line.
	Before string `json:"before,omitempty"`
}

// ContextOf returns the context of the part that lies between two texts.
func ContextOf(left, right string) Context {
	c := Context{After: ending(left)}
	if next, _ := utf8.DecodeRuneInString(right); right != "" && next != '\r' && next != '\n' {
		c.Before = string(next)
	}
	return c
}

func ending(before string) string {
	const looked, kept = 200, 24
	var out []rune
	for word := range splitWords(before[max(0, len(before)-looked):]) {
		if strings.ContainsAny(word, "0123456789") {
			word = "#"
		}
		out = append(out, []rune(word)...)
	}
	// It starts with a whole word, so that it reads well.
	start := max(0, len(out)-kept)
	for start > 0 && start < len(out)-1 && unicode.IsLetter(out[start-1]) && unicode.IsLetter(out[start]) {
		start++
	}
	return string(out[start:])
}

// splitWords yields each run of letters and digits, and each run of other characters.
func splitWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for start, end := 0, 1; start < len(text); end++ {
			if end < len(text) && fresh.IsAlphanumeric(text[end]) == fresh.IsAlphanumeric(text[start]) {
				continue
			}
			if !yield(text[start:end]) {
				return
			}
			start = end
		}
	}
}
