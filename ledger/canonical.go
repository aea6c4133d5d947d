package ledger

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// The skip functions check canonical JSON without decoding it. Each takes the
// offset of a value in b and returns the offset after it, or notCanonical.
const notCanonical = -1

// eachByte times a byte is that byte in all eight places of a word.
const eachByte = 0x0101010101010101

func skipValue(b []byte, i, depth int) int {
	if i >= len(b) {
		return notCanonical
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{':
		return skipObject(b, i, depth+1, nil)
	case '[':
		return skipArray(b, i, depth+1)
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return notCanonical
}

func skipDigits(b []byte, i int) int {
	for i < len(b) && b[i]-'0' <= 9 {
		i++
	}
	return i
}

func skipNumber(b []byte, i int) int {
	negative := b[i] == '-'
	if negative {
		i++
	}
	end := skipDigits(b, i)
	if end == i || b[i] == '0' && end > i+1 {
		return notCanonical
	}
	if end < len(b) && b[end] == '.' {
		end = skipDigits(b, end+1)
		if b[end-1] == '.' || b[end-1] == '0' {
			return notCanonical
		}
	} else if negative && b[i] == '0' {
		return notCanonical
	}
	return end
}

func skipString(b []byte, i int) int {
	for i++; i < len(b); {
		for i+8 <= len(b) {
			// The lowest marked byte is the first quote, backslash, control or non-ASCII byte.
			w := binary.LittleEndian.Uint64(b[i:])
			marks := (w | ((w ^ 2*eachByte) - 0x21*eachByte) | ((w ^ '\\'*eachByte) - eachByte)) & (0x80 * eachByte)
			if marks != 0 {
				i += bits.TrailingZeros64(marks) / 8
				break
			}
			i += 8
		}
		if i == len(b) {
			break
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			i = skipEscape(b, i)
			if i < 0 {
				return notCanonical
			}
		case c < ' ':
			return notCanonical
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return notCanonical
			}
			i += size
		}
	}
	return notCanonical
}

func skipEscape(b []byte, i int) int {
	if i+1 >= len(b) {
		return notCanonical
	}
	switch b[i+1] {
	case '"', '\\', 'b', 'f', 'n', 'r', 't':
		return i + 2
	}
	if skipWord(b, i, `\u00`) < 0 || i+6 > len(b) {
		return notCanonical
	}
	var allowed []byte
	switch b[i+4] {
	case '0':
		allowed = []byte("01234567bef") // the others have a short escape
	case '1':
		allowed = []byte("0123456789abcdef")
	}
	if bytes.IndexByte(allowed, b[i+5]) < 0 {
		return notCanonical
	}
	return i + 6
}

func skipArray(b []byte, i, depth int) int {
	if depth > value.DefaultMaxDepth {
		return notCanonical
	}
	if end := skipWord(b, i, "[]"); end >= 0 {
		return end
	}
	for {
		i = skipValue(b, i+1, depth)
		if i < 0 || i == len(b) {
			return notCanonical
		}
		if b[i] != ',' {
			return skipWord(b, i, "]")
		}
	}
}

// skipObject also tells member, if there is one, where each value starts and ends.
func skipObject(b []byte, i, depth int, member func(start, end int)) int {
	if depth > value.DefaultMaxDepth {
		return notCanonical
	}
	if end := skipWord(b, i, "{}"); end >= 0 {
		return end
	}
	var before []byte
	for {
		i++
		if i == len(b) || b[i] != '"' {
			return notCanonical
		}
		colon := skipString(b, i)
		if colon < 0 || skipWord(b, colon, ":") < 0 {
			return notCanonical
		}
		key := unquote(b[i:colon])
		if before != nil && bytes.Compare(before, key) >= 0 {
			return notCanonical
		}
		before = key
		i = skipValue(b, colon+1, depth)
		if i < 0 || i == len(b) {
			return notCanonical
		}
		if member != nil {
			member(colon+1, i)
		}
		if b[i] != ',' {
			return skipWord(b, i, "}")
		}
	}
}

// unquote returns the text of a string that has passed skipString.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := strconv.Unquote(string(quoted)) // every canonical escape is one of Go's
	return []byte(text)
}
