package value

import (
	"slices"

	"github.com/reprise/reprise/internal/heap"
)

// AppendJSON appends v as canonical JSON: compact, with keys sorted by bytes,
// numbers in plain digits and only the escapes that JSON requires.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.Kind() {
	case KindNil:
		return append(dst, "null"...)
	case KindBool:
		if v.n != 0 {
			return append(dst, "true"...)
		}
		return append(dst, "false"...)
	case KindNumber:
		return AppendNumber(dst, v)
	case KindText:
		return AppendString(dst, v.Text())
	case KindList:
		dst = append(dst, '[')
		for i, item := range v.Items() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(dst, item)
		}
		return append(dst, ']')
	case kindPacked:
		return append(dst, v.packedText()...)
	default:
		shape := v.Shape()
		dst = append(dst, '{')
		for i, field := range v.Values() {
			if shape.prefixes != nil {
				dst = append(dst, shape.prefixes[i]...)
			} else {
				dst = appendKey(dst, i, shape.keys[i])
			}
			dst = AppendJSON(dst, field)
		}
		return append(dst, '}')
	}
}

func appendKey(dst []byte, position int, key string) []byte {
	if position > 0 {
		dst = append(dst, ',')
	}
	return append(AppendString(dst, key), ':')
}

// shortEscape gives the letter after the backslash for each byte that must be
// escaped: 'u' where there is no short form, and 0 for all other bytes.
var shortEscape = func() (t [256]byte) {
	for c := range 0x20 {
		t[c] = 'u'
	}
	for _, letter := range []byte(`"\bfnrt`) {
		t[unescaped[letter]] = letter
	}
	return t
}()

// AppendString appends s, which must be valid UTF-8, as a canonical JSON string.
func AppendString(dst []byte, s string) []byte {
	if len(s) >= longText {
		return appendLongString(dst, s)
	}
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		letter := shortEscape[c]
		if letter == 0 {
			continue
		}
		dst = append(dst, s[start:i]...)
		dst = append(dst, '\\', letter)
		if letter == 'u' {
			dst = append(dst, '0', '0', lowerHex[c>>4], lowerHex[c&0xf])
		}
		start = i + 1
	}
	dst = append(dst, s[start:]...)
	return append(dst, '"')
}

const (
	lowerHex = "0123456789abcdef"
	longText = 256
)

// appendLongString is AppendString for text such as an HTTP body, where escapes
// can be so dense that copying the runs between them costs more than their bytes.
func appendLongString(dst []byte, s string) []byte {
	const (
		block = 256  // bytes of s that are escaped at a time
		room  = 2048 // a power of two, so that a masked index needs no bounds check
	)
	var out [room]byte
	dst = append(slices.Grow(dst, len(s)+2), '"')
	for len(s) > 0 {
		part := s[:min(len(s), block)]
		n := 0
		for i := range len(part) {
			c := part[i]
			switch letter := shortEscape[c]; letter {
			case 0:
				out[n&(room-1)] = c
				n++
			case 'u':
				n = len(append(out[:n], '\\', 'u', '0', '0', lowerHex[c>>4], lowerHex[c&0xf]))
			default:
				out[n&(room-1)] = '\\'
				out[(n+1)&(room-1)] = letter
				n += 2
			}
		}
		dst = append(dst, out[:n]...)
		s = s[len(part):]
	}
	return append(dst, '"')
}

// AppendIndented appends v as JSON for people: as [AppendJSON], with one member
// a line, indented by two spaces. A rule can produce this text, so it must not
// depend on the version of a library.
func AppendIndented(dst []byte, v Value) []byte { return appendIndented(dst, v, 0) }

func appendIndented(dst []byte, v Value, depth int) []byte {
	if v.Kind() < KindList || v.n == 0 {
		return AppendJSON(dst, v)
	}
	brackets := v.brackets()
	keys := v.Keys()
	dst = append(dst, brackets[0])
	for i, member := range v.members() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendLineBreak(dst, depth+1)
		if keys != nil {
			dst = append(AppendString(dst, keys[i]), ": "...)
		}
		dst = appendIndented(dst, member, depth+1)
	}
	return append(appendLineBreak(dst, depth), brackets[1])
}

// brackets returns the two characters that enclose the list or record v.
func (v Value) brackets() string {
	if v.Kind() == KindRecord {
		return "{}"
	}
	return "[]"
}

func appendLineBreak(dst []byte, depth int) []byte {
	dst = append(dst, '\n')
	for range depth {
		dst = append(dst, "  "...)
	}
	return dst
}

// JSONLength returns how many bytes [AppendJSON] would append.
func JSONLength(v Value) int64 {
	switch v.Kind() {
	case KindText:
		return stringLength(v.Text())
	case KindList, KindRecord:
		commas := max(v.Len()-1, 0)
		length := int64(len("[]") + commas)
		for _, key := range v.Keys() {
			length += stringLength(key) + int64(len(":"))
		}
		for _, member := range v.members() {
			length += JSONLength(member)
		}
		return length
	case KindNumber:
		var room [160]byte
		return int64(len(AppendNumber(room[:0], v)))
	case KindBool:
		return int64(len("false")) - v.n // n is 1 for true, which is one letter shorter.
	case kindPacked:
		return v.n
	}
	return int64(len("null"))
}

func stringLength(s string) int64 {
	length := int64(len(s) + len(`""`))
	for i := range len(s) {
		switch shortEscape[s[i]] {
		case 0:
		case 'u':
			length += 5
		default:
			length++
		}
	}
	return length
}

// Marshal returns v as canonical JSON in a buffer of just that size, where [AppendJSON] would grow one in steps.
func Marshal(v Value) []byte { return AppendJSON(heap.Grow([]byte(nil), int(JSONLength(v))), v) }
