package tape

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Nearly all the JSON that reaches this package is canonical already, and proving that
// is several times cheaper than parsing it and writing it out again. The functions
// here are sure when they say yes. When they say no, package value decides.

const (
	unsure        = -1
	scanDepth     = 64
	scanNumberLen = 40
)

func isCanonical(s string) bool { return scanValue(s, 0, scanDepth) == len(s) }

// scanValue returns the end of the canonical value that starts at i, or unsure.
func scanValue(s string, i, depth int) int {
	if i >= len(s) || depth == 0 {
		return unsure
	}
	switch s[i] {
	case '"':
		return scanString(s, i)
	case '{':
		return scanObject(s, i, depth, nil)
	case '[':
		if strings.HasPrefix(s[i:], "[]") {
			return i + 2
		}
		for {
			i = scanValue(s, i+1, depth-1)
			if i < 0 || i >= len(s) {
				return unsure
			}
			if s[i] == ']' {
				return i + 1
			}
			if s[i] != ',' {
				return unsure
			}
		}
	case 't':
		return scanWord(s, i, "true")
	case 'f':
		return scanWord(s, i, "false")
	case 'n':
		return scanWord(s, i, "null")
	}
	return scanNumber(s, i)
}

func scanWord(s string, i int, word string) int {
	if !strings.HasPrefix(s[i:], word) {
		return unsure
	}
	return i + len(word)
}

// scanObject calls visit, if there is one, with each member.
func scanObject(s string, i, depth int, visit func(member)) int {
	if strings.HasPrefix(s[i:], "{}") {
		return i + 2
	}
	previous := ""
	for {
		i++
		end := i + 1
		for end < len(s) && plain[s[end]] {
			end++
		}
		if end+1 >= len(s) || s[i] != '"' || s[end] != '"' || s[end+1] != ':' {
			return unsure
		}
		key := s[i+1 : end]
		i = scanValue(s, end+2, depth-1)
		if i < 0 || i >= len(s) || key <= previous {
			return unsure
		}
		if visit != nil {
			visit(member{key, s[end+2 : i]})
		}
		if s[i] == '}' {
			return i + 1
		}
		if s[i] != ',' {
			return unsure
		}
		previous = key
	}
}

// plain marks the ASCII bytes that stand for themselves in a string.
var plain = func() (t [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

func scanString(s string, i int) int {
	for i++; i < len(s); {
		switch c := s[i]; {
		case plain[c]:
			i++
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(s):
			switch s[i+1] {
			case '"', '\\', 'b', 'f', 'n', 'r', 't':
				i += 2
			case 'u':
				if !isControlEscape(s[i:]) {
					return unsure
				}
				i += len(`\u0000`)
			default:
				return unsure
			}
		default:
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 {
				return unsure
			}
			i += size
		}
	}
	return unsure
}

// isControlEscape reports whether s starts with the escape of a control character that has no shorter one.
func isControlEscape(s string) bool {
	if len(s) < len(`\u0000`) {
		return false
	}
	return s[2:5] == "000" && strings.IndexByte("01234567bef", s[5]) >= 0 ||
		s[2:5] == "001" && strings.IndexByte("0123456789abcdef", s[5]) >= 0
}

func scanNumber(s string, start int) int {
	digits := func(i int) int {
		for i < len(s) && s[i]-'0' <= 9 {
			i++
		}
		return i
	}
	first := start
	if s[first] == '-' {
		first++
	}
	end := digits(first)
	if end == first || s[first] == '0' && end > first+1 {
		return unsure
	}
	if point := end; end < len(s) && s[end] == '.' {
		end = digits(end + 1)
		if end == point+1 || s[end-1] == '0' {
			return unsure
		}
	}
	if end-start > scanNumberLen || s[start:end] == "-0" {
		return unsure
	}
	return end
}

// A member is a key of an object and the canonical text of its value.
type member struct{ key, text string }

// appendMembers appends the members of the JSON object in text, in key order.
func appendMembers(dst []member, text string) ([]member, error) {
	if strings.HasPrefix(text, "{") {
		found := dst
		if scanObject(text, 0, scanDepth, func(m member) { found = append(found, m) }) == len(text) {
			return found, nil
		}
	}
	// An entry's line is one level deeper than the values in it.
	decoder := value.Decoder{MaxDepth: value.DefaultMaxDepth + 1}
	object, err := decoder.DecodeString(text, new(value.Arena))
	if err != nil {
		return nil, err
	}
	if object.Kind() != value.KindRecord {
		return nil, errors.New("want a JSON object")
	}
	for i, key := range object.Keys() {
		dst = append(dst, member{key, object.At(i).String()})
	}
	return dst, nil
}

// unquote returns the string that canonical text denotes, or "" if it is not a string.
func unquote(text string) string {
	if !strings.HasPrefix(text, `"`) {
		return ""
	}
	if !strings.Contains(text, `\`) {
		return text[1 : len(text)-1]
	}
	v, _ := value.ParseString(text)
	return v.Text()
}
