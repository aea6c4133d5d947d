package proto

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// bytesPrefix starts the text form of a string that is not UTF-8. Each byte follows as the character with its number,
// so whatever stands in the bytes as ASCII, such as a UUID in a pickle, can still be read and found. A string that
// itself starts with the prefix is written in that way too, so no two strings have the same form.
const bytesPrefix = "(bytes) "

// TextForm returns any string as valid UTF-8.
func TextForm(raw string) string {
	if utf8.ValidString(raw) && !strings.HasPrefix(raw, bytesPrefix) {
		return raw
	}
	var out strings.Builder
	out.Grow(len(bytesPrefix) + len(raw) + len(raw)/2)
	out.WriteString(bytesPrefix)
	for _, c := range []byte(raw) {
		out.WriteRune(rune(c))
	}
	return out.String()
}

// FromTextForm reverses TextForm.
func FromTextForm(text string) (string, error) {
	chars, isBytes := strings.CutPrefix(text, bytesPrefix)
	if !isBytes {
		return text, nil
	}
	raw := make([]byte, 0, len(chars))
	for _, r := range chars {
		if r > 0xff {
			return "", errors.New("a string of bytes has a character above U+00FF")
		}
		raw = append(raw, byte(r))
	}
	return string(raw), nil
}
