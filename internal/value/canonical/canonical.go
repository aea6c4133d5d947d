// Package canonical checks that text is canonical JSON, without decoding it. Start at [Valid].
//
// Canonical JSON is what [value.AppendJSON] writes, and docs/formats.md defines it. The checker is written by hand
// because every line of a log and every value of a tape passes through it, and it is several times faster than
// decoding the text and encoding it again. bench/audit and bench/tape measure that.
package canonical

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Valid reports whether [value.Canonical] would return text unchanged.
func Valid(text []byte) bool { return Checker{}.SkipValue(text, 0, 0) == len(text) }

// A Checker checks the parts of a text. The zero Checker accepts what [Valid] accepts.
//
// Its Skip methods take the offset at which a value starts, and return the offset after it or [Invalid]. depth is
// the number of arrays and objects that enclose the value.
type Checker struct {
	// LongNumbers also accepts numbers of more than [value.MaxPlainDigits] digits. The format allows them, but
	// package value cannot decode them, so this is for a caller that only verifies text.
	LongNumbers bool
}

// Invalid is the offset that stands for text that is not canonical JSON.
const Invalid = -1

// SkipValue checks the value that starts at offset i.
func (c Checker) SkipValue(text []byte, i, depth int) int {
	if i >= len(text) {
		return Invalid
	}
	switch text[i] {
	case '"':
		return skipString(text, i)
	case '{':
		return c.skipObject(text, i, depth, nil)
	case '[':
		return c.skipArray(text, i, depth)
	case 't':
		return skipLiteral(text, i, "true")
	case 'f':
		return skipLiteral(text, i, "false")
	case 'n':
		return skipLiteral(text, i, "null")
	}
	return c.skipNumber(text, i)
}

// Object reports whether text is exactly one canonical object. It calls member with the offsets at which each value
// starts and ends, in order, and may do so before it finds a fault. Between the end of one value and the start of the
// next are a comma, the quoted key and a colon.
func (c Checker) Object(text []byte, member func(start, end int)) bool {
	return len(text) > 0 && text[0] == '{' && c.skipObject(text, 0, 0, member) == len(text)
}

// Unquote returns the contents of a canonical string. If it has no escapes, the result shares quoted's memory.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	v, _ := value.ParseString(value.AsString(quoted)) // A canonical string always parses.
	return value.AsBytes(v.Text())
}

func (c Checker) skipArray(text []byte, i, depth int) int {
	if depth >= value.DefaultMaxDepth {
		return Invalid
	}
	if end := skipLiteral(text, i, "[]"); end != Invalid {
		return end
	}
	for {
		i = c.SkipValue(text, i+1, depth+1)
		if i < 0 || i == len(text) {
			return Invalid
		}
		if text[i] != ',' {
			return skipLiteral(text, i, "]")
		}
	}
}

func (c Checker) skipObject(text []byte, i, depth int, member func(start, end int)) int {
	if depth >= value.DefaultMaxDepth {
		return Invalid
	}
	if end := skipLiteral(text, i, "{}"); end != Invalid {
		return end
	}
	var previousKey []byte
	for first := true; ; first = false {
		i++ // past the brace or the comma
		if i == len(text) || text[i] != '"' {
			return Invalid
		}
		key, colon := readKey(text, i)
		if colon < 0 || skipLiteral(text, colon, ":") < 0 {
			return Invalid
		}
		if !first && !sortsBefore(previousKey, key) {
			return Invalid
		}
		previousKey = key
		i = c.SkipValue(text, colon+1, depth+1)
		if i < 0 || i == len(text) {
			return Invalid
		}
		if member != nil {
			member(colon+1, i)
		}
		if text[i] != ',' {
			return skipLiteral(text, i, "}")
		}
	}
}

// readKey returns the contents of the string at offset i, and the offset after it. Most keys are short and plain ASCII,
// and take only the first loop.
func readKey(text []byte, i int) (key []byte, end int) {
	for j := i + 1; j+8 <= len(text); j += 8 {
		if special := specialBytes(binary.LittleEndian.Uint64(text[j:])); special != 0 {
			j += bits.TrailingZeros64(special) / 8
			if text[j] == '"' {
				return text[i+1 : j], j + 1
			}
			break
		}
	}
	end = skipString(text, i)
	if end < 0 {
		return nil, Invalid
	}
	return Unquote(text[i:end]), end
}

// sortsBefore reports whether a is less than b. Adjacent keys usually differ in their first byte.
func sortsBefore(a, b []byte) bool {
	if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
		return a[0] < b[0]
	}
	return string(a) < string(b)
}

func skipLiteral(text []byte, i int, literal string) int {
	if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal {
		return end
	}
	return Invalid
}

func (c Checker) skipNumber(text []byte, i int) int {
	negative := text[i] == '-'
	if negative {
		i++
	}
	end := skipDigits(text, i)
	digits := end - i
	if digits == 0 || digits > 1 && text[i] == '0' {
		return Invalid
	}
	if end < len(text) && text[end] == '.' {
		end = skipDigits(text, end+1)
		digits = end - i - len(".")
		if last := text[end-1]; last == '.' || last == '0' {
			return Invalid
		}
	} else if negative && text[i] == '0' {
		return Invalid
	}
	if digits > value.MaxPlainDigits && !c.LongNumbers {
		return Invalid
	}
	return end
}

func skipDigits(text []byte, i int) int {
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

func skipString(text []byte, i int) int {
	for i++; i < len(text); {
		for i+8 <= len(text) {
			if special := specialBytes(binary.LittleEndian.Uint64(text[i:])); special != 0 {
				i += bits.TrailingZeros64(special) / 8
				break
			}
			i += 8
		}
		if i == len(text) {
			break
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(text, i)
			if i < 0 {
				return Invalid
			}
		case c < ' ':
			return Invalid
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return Invalid
			}
			i += size
		}
	}
	return Invalid
}

// specialBytes tests eight bytes of a string at once. The lowest bit set in its result lies in the first byte that
// is a quote, a backslash, a control character or not ASCII. The result is 0 if there is no such byte.
//
// Subtracting n from an ASCII byte sets its high bit just when the byte is below n. XOR with 2 turns the quote, 0x22,
// into 0x20, so one subtraction finds both it and the control characters. A borrow can set bits in later bytes, which
// is why only the lowest bit counts.
func specialBytes(word uint64) uint64 {
	const eachByte = 0x0101010101010101
	quoteOrControl := (word ^ 2*eachByte) - 0x21*eachByte
	backslash := (word ^ '\\'*eachByte) - eachByte
	return (word | quoteOrControl | backslash) & (0x80 * eachByte)
}

func skipEscape(text []byte, i int) int {
	if i+1 >= len(text) {
		return Invalid
	}
	switch text[i+1] {
	case '"', '\\', 'b', 'f', 'n', 'r', 't':
		return i + 2
	}
	if skipLiteral(text, i, `\u00`) < 0 || i+6 > len(text) {
		return Invalid
	}
	var lastDigits string
	switch text[i+4] {
	case '0':
		lastDigits = "01234567bef" // The others have a short escape.
	case '1':
		lastDigits = "0123456789abcdef"
	}
	if strings.IndexByte(lastDigits, text[i+5]) < 0 {
		return Invalid
	}
	return i + 6
}
