package value

import "strings"

// The functions in this file measure JSON text without decoding or checking it, so that a caller can bound or avoid
// the memory that decoding takes.

// CountMembers returns how many elements and fields the JSON text has, and how many records,
// without decoding it. For malformed text they are at least what a [Decoder] reads before it fails.
func CountMembers(text string) (members, records int64) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case ',':
			members++
		case '[', '{':
			if next := skipSpace(text, i+1); next < len(text) && text[next] != ']' && text[next] != '}' {
				members++
				if text[i] == '{' {
					records++
				}
			}
		}
	}
	return members, records
}

// StringEnd returns the offset after the string that opens at an offset of well-formed JSON text.
func StringEnd(text string, open int) int { return closingQuote(text, open) + 1 }

// closingQuote returns the offset of the quote that ends the string opened at open, or len(text).
func closingQuote(text string, open int) int {
	for i := open + 1; ; i++ {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}
