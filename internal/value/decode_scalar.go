package value

import (
	"errors"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/heap"
)

var (
	errBadUTF8   = errors.New("text is not valid UTF-8")
	errBadEscape = errors.New("text has an escape that JSON does not define")
	errSurrogate = errors.New("text has half of a surrogate pair")
	errControl   = errors.New("text has a line break or control character that is not escaped")
	errOpenText  = errors.New("text has no closing quote")
)

// plain is true for the ASCII bytes that need no escape in a string.
var plain = func() (t [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

func (d *Decoder) text(open int) (Value, int) {
	s := d.src
	i := open + 1
	for i < len(s) && plain[s[i]] {
		i++
	}
	if i < len(s) && s[i] == '"' {
		return Text(s[open+1 : i]), i + 1
	}
	return d.richText(open, i)
}

// richText continues at i with text that has escapes or is not ASCII.
func (d *Decoder) richText(open, i int) (Value, int) {
	s := d.src
	for i < len(s) {
		switch c := s[i]; {
		case plain[c]:
			i++
		case c == '"':
			return Text(s[open+1 : i]), i + 1
		case c == '\\':
			return d.escapedText(open, i)
		case c < ' ':
			return d.fail(i, errControl)
		default:
			r, size := utf8.DecodeRuneInString(s[i:])
			if r == utf8.RuneError && size == 1 {
				return d.fail(i, errBadUTF8)
			}
			i += size
		}
	}
	return d.fail(open, errOpenText)
}

// maxScratch bounds the memory that a Decoder keeps for unescaping.
const maxScratch = 64 << 10

// escapedText continues from the first escape, at i. It has to be fast, because a recorded JSON body is a string with
// an escape every few bytes.
func (d *Decoder) escapedText(open, i int) (Value, int) {
	s := d.src
	text := append(d.scratch[:0], s[open+1:i]...)
	for i < len(s) {
		if len(text) >= maxScratch && cap(text)-len(text) < 256 {
			// Unescaping never lengthens text, so this makes room for all the rest.
			text = heap.Grow(text, closingQuote(s, open)-i+256)
		}
		text = slices.Grow(text, 256)
		read, wrote := copySimple(text[len(text):cap(text)], s[i:])
		text = text[:len(text)+wrote]
		i += read
		if read > 0 {
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == '"' && cap(text) > maxScratch:
			return Text(AsString(text)), i + 1
		case r == '"':
			d.scratch = text
			return Text(string(text)), i + 1
		case r == '\\':
			var err error
			if r, size, err = unescape(s[i:]); err != nil {
				return d.fail(i, err)
			}
		case r < ' ':
			return d.fail(i, errControl)
		case r == utf8.RuneError && size == 1:
			return d.fail(i, errBadUTF8)
		}
		text = utf8.AppendRune(text, r)
		i += size
	}
	return d.fail(open, errOpenText)
}

// copySimple copies plain bytes and two-byte escapes, until it meets anything else or dst is full.
func copySimple(dst []byte, s string) (read, wrote int) {
	for ; wrote < len(dst) && read+1 < len(s); read, wrote = read+1, wrote+1 {
		c := s[read]
		if !plain[c] {
			if c != '\\' || unescaped[s[read+1]] == 0 {
				break
			}
			read++
			c = unescaped[s[read]]
		}
		dst[wrote] = c
	}
	return read, wrote
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func unescape(s string) (r rune, size int, err error) {
	if len(s) >= 2 && unescaped[s[1]] != 0 {
		return rune(unescaped[s[1]]), 2, nil
	}
	r, ok := codeUnit(s)
	if !ok {
		return 0, 0, errBadEscape
	}
	if !utf16.IsSurrogate(r) {
		return r, 6, nil
	}
	low, _ := codeUnit(s[6:])
	r = utf16.DecodeRune(r, low)
	if r == utf8.RuneError {
		return 0, 0, errSurrogate
	}
	return r, 12, nil
}

func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil
}

func (d *Decoder) number(start int) (Value, int) {
	s := d.src
	i := start
	if s[i] == '-' {
		i++
	}
	first := i
	var n int64 // correct as long as there are at most maxScale digits
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		n = n*10 + int64(s[i]-'0')
	}
	point := i
	scale := 0
	if i == first {
		return d.unexpected(i, "a digit")
	}
	if s[first] == '0' && i > first+1 {
		return d.fail(start, errors.New("a number cannot start with 0; put it in quotes if it is a code"))
	}
	if i < len(s) && s[i] == '.' {
		for i++; i < len(s) && s[i]-'0' <= 9; i++ {
			n = n*10 + int64(s[i]-'0')
		}
		scale = i - point - 1
		if scale == 0 {
			return d.unexpected(i, "a digit")
		}
	}
	if point-first+scale > maxScale || i < len(s) && s[i]|0x20 == 'e' {
		return d.longNumber(start, s[first:point], s[i-scale:i], i)
	}
	if first != start {
		n = -n
	}
	return small(n, uint32(scale)), i
}

func (d *Decoder) longNumber(start int, whole, fraction string, i int) (Value, int) {
	s := d.src
	var exponent int64
	if i < len(s) && s[i]|0x20 == 'e' {
		sign := int64(1)
		i++
		if i < len(s) && (s[i] == '+' || s[i] == '-') {
			if s[i] == '-' {
				sign = -1
			}
			i++
		}
		first := i
		for ; i < len(s) && s[i]-'0' <= 9; i++ {
			exponent = min(exponent*10+int64(s[i]-'0'), 1<<50)
		}
		if i == first {
			return d.unexpected(i, "a digit")
		}
		exponent *= sign
	}
	v, err := numberOf(s[start] == '-', whole, fraction, exponent, d.Bounded)
	if err != nil {
		return d.fail(start, err)
	}
	return v, i
}
