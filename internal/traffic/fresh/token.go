package fresh

import "strings"

// A token is a run of the characters of base64 or base64url, with any padding. In a URL, its symbols are escaped.

// InWord reports whether c is an ASCII letter, a digit, a hyphen or an underscore.
func InWord(c byte) bool { return IsAlphanumeric(c) || c == '-' || c == '_' }

// symbolLength returns the length of a symbol at the start of text, plain or escaped, or 0.
func symbolLength(text string, symbol byte, escaped string) int {
	switch {
	case text != "" && text[0] == symbol:
		return 1
	case len(text) >= len(escaped) && strings.EqualFold(text[:len(escaped)], escaped):
		return len(escaped)
	}
	return 0
}

// SymbolLength returns the length of the + or / with which text starts, plain or escaped, or 0.
func SymbolLength(text string) int {
	return max(symbolLength(text, '+', "%2B"), symbolLength(text, '/', "%2F"))
}

// TokenEnd returns where the token that starts at an offset ends. It stops once that is too long to be bound.
func TokenEnd(text string, from int) int { return tokenEnd(text, from, false) }

// SegmentEnd is TokenEnd for a segment of a path, in which a slash would be escaped.
func SegmentEnd(text string, from int) int { return tokenEnd(text, from, true) }

func tokenEnd(text string, from int, inPath bool) int {
	end := from
	for end < len(text) && end-from <= maxLength && (!inPath || text[end] != '/') {
		if InWord(text[end]) {
			end++
		} else if n := SymbolLength(text[end:]); n > 0 {
			end += n
		} else {
			break
		}
	}
	padded := end
	for padded-from <= maxLength && symbolLength(text[padded:], '=', "%3D") > 0 {
		padded += symbolLength(text[padded:], '=', "%3D")
	}
	if padded < len(text) && InWord(text[padded]) {
		return end // the sign is that of name=value
	}
	return padded
}

// TokenLength returns the length of a token, with each escape as one character.
func TokenLength(token string) int { return len(token) - 2*strings.Count(token, "%") }

// HasSymbols reports whether a token has a character that a word lacks.
func HasSymbols(token string) bool { return strings.ContainsAny(token, "+/=%") }

// IsPadded reports whether a token ends with padding.
func IsPadded(token string) bool { return strings.HasSuffix(UnescapeToken(token), "=") }

var (
	tokenEscaper   = strings.NewReplacer("+", "%2B", "/", "%2F", "=", "%3D")
	tokenUnescaper = strings.NewReplacer("%2B", "+", "%2b", "+", "%2F", "/", "%2f", "/", "%3D", "=", "%3d", "=")
)

// UnescapeToken returns a token with plain symbols.
func UnescapeToken(token string) string {
	if !strings.Contains(token, "%") {
		return token
	}
	return tokenUnescaper.Replace(token)
}
