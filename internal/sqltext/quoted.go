package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// text reads a string whose opening quote is at open.
func (s *scanner) text(open int, backslashes bool) Token {
	var decoded []byte
	valid := true
	from := open + 1 // the start of what is not in decoded yet
	for i := from; i < len(s.sql); {
		switch c := s.sql[i]; {
		case c == '\\' && backslashes:
			var ok bool
			decoded, i, ok = s.appendEscape(append(decoded, s.sql[from:i]...), i)
			valid = valid && ok
			from = i
		case c != '\'':
			i++
		case s.at(i+1) == '\'':
			decoded = append(decoded, s.sql[from:i+1]...)
			i += 2
			from = i
		default:
			if next, ok := s.continuation(i + 1); ok {
				decoded = append(decoded, s.sql[from:i]...)
				i = next
				from = i
				continue
			}
			switch {
			case !valid:
				return s.take(Invalid, i+1)
			case decoded == nil:
				return s.takeAs(String, i+1, s.sql[from:i])
			}
			return s.takeAs(String, i+1, string(append(decoded, s.sql[from:i]...)))
		}
	}
	return s.take(Invalid, len(s.sql))
}

// continuation returns where a string that seems to end at i goes on. Two strings are one if only white space with a
// line break is between them.
func (s *scanner) continuation(i int) (next int, ok bool) {
	broken := false
	for {
		switch c := s.at(i); {
		case isSpace(c):
			broken = broken || !inLine(c)
			i++
		case c == '-' && s.at(i+1) == '-':
			i = s.skip(i, inLine)
		default:
			return i + 1, broken && c == '\''
		}
	}
}

// appendEscape decodes the escape whose backslash is at i.
func (s *scanner) appendEscape(dst []byte, i int) (_ []byte, next int, ok bool) {
	if i+1 == len(s.sql) {
		return dst, i + 1, false
	}
	c := s.sql[i+1]
	switch {
	case c == 'u' || c == 'U':
		r, rest, ok := cutCharacter(s.sql[i:], cutBackslashCode)
		if !ok {
			return dst, i + 2, false
		}
		return utf8.AppendRune(dst, r), len(s.sql) - len(rest), true
	case c == 'x' && isHex(s.at(i+2)):
		return s.appendByte(dst, i+2, 2, 16, isHex)
	case isOctal(c):
		return s.appendByte(dst, i+1, 3, 8, isOctal)
	}
	if control := strings.IndexByte("bfnrt", c); control >= 0 {
		c = "\b\f\n\r\t"[control]
	}
	return append(dst, c), i + 2, true
}

func isOctal(c byte) bool { return '0' <= c && c <= '7' }

func (s *scanner) appendByte(dst []byte, i, width, base int, isDigit func(byte) bool) (_ []byte, next int, ok bool) {
	end := i
	for end < i+width && isDigit(s.at(end)) {
		end++
	}
	n, _ := strconv.ParseUint(s.sql[i:end], base, 16)
	return append(dst, byte(n)), end, byte(n) != 0
}

// A codeCutter reads one Unicode escape from the start of text.
type codeCutter func(text string) (code rune, rest string, ok bool)

// cutCharacter reads one escape, or the two of a surrogate pair.
func cutCharacter(text string, cut codeCutter) (_ rune, rest string, ok bool) {
	r, rest, ok := cut(text)
	if !ok || !utf16.IsSurrogate(r) {
		return r, rest, ok && r != 0 && utf8.ValidRune(r)
	}
	second, rest, ok := cut(rest)
	r = utf16.DecodeRune(r, second)
	return r, rest, ok && r != utf8.RuneError
}

func cutBackslashCode(text string) (code rune, rest string, ok bool) {
	if digits, ok := strings.CutPrefix(text, `\U`); ok {
		return cutHex(digits, 8)
	}
	if digits, ok := strings.CutPrefix(text, `\u`); ok {
		return cutHex(digits, 4)
	}
	return 0, "", false
}

func cutHex(text string, width int) (code rune, rest string, ok bool) {
	if len(text) < width {
		return 0, "", false
	}
	n, err := strconv.ParseUint(text[:width], 16, 31)
	return rune(n), text[width:], err == nil
}

// withUnicodeEscapes decodes the escapes of a U& token that was just read, and takes in its UESCAPE clause.
func (s *scanner) withUnicodeEscapes(t Token) Token {
	if t.Kind == Invalid {
		return t
	}
	escape := s.escapeCharacter()
	t.End = s.pos
	cut := func(text string) (rune, string, bool) {
		digits, ok := strings.CutPrefix(text, escape)
		if !ok {
			return 0, "", false
		}
		if long, ok := strings.CutPrefix(digits, "+"); ok {
			return cutHex(long, 6)
		}
		return cutHex(digits, 4)
	}
	var decoded []byte
	for rest := t.Value; rest != ""; {
		switch {
		case rest[0] != escape[0]:
			decoded = append(decoded, rest[0])
			rest = rest[1:]
		case len(rest) > 1 && rest[1] == escape[0]:
			decoded = append(decoded, rest[0])
			rest = rest[2:]
		default:
			r, after, ok := cutCharacter(rest, cut)
			if !ok {
				return Token{Invalid, t.Span, s.sql[t.Start:t.End]}
			}
			decoded = utf8.AppendRune(decoded, r)
			rest = after
		}
	}
	t.Value = string(decoded)
	return t
}

// escapeCharacter reads a UESCAPE clause, if one is next.
func (s *scanner) escapeCharacter() string {
	const keyword = "uescape"
	ahead := *s
	ahead.skipComments()
	end := ahead.skip(ahead.pos, isNamePart)
	if end-ahead.pos != len(keyword) || lower(s.sql[ahead.pos:end]) != keyword {
		return `\`
	}
	ahead.pos = end
	ahead.skipComments()
	if ahead.at(ahead.pos)|0x20 == 'u' {
		return `\` // the server takes no U& string here, and reading one would recurse
	}
	t, _ := ahead.next()
	if t.Kind != String || len(t.Value) != 1 {
		return `\`
	}
	s.pos = ahead.pos
	return t.Value
}

func (s *scanner) skipComments() {
	for s.pos = s.skip(s.pos, isSpace); s.startsComment(s.pos); s.pos = s.skip(s.pos, isSpace) {
		s.comment()
	}
}

// bits reads B'01' or X'1f', in which a quote cannot be doubled.
func (s *scanner) bits() Token {
	var digits strings.Builder
	for i := s.pos + 2; ; {
		part, _, closed := strings.Cut(s.sql[i:], "'")
		if !closed {
			return s.take(Invalid, len(s.sql))
		}
		digits.WriteString(part)
		end := i + len(part) + 1
		next, ok := s.continuation(end)
		if !ok {
			return s.takeAs(BitString, end, digits.String())
		}
		i = next
	}
}

func (s *scanner) quotedName(open int) Token {
	for i := open + 1; i < len(s.sql); i++ {
		switch {
		case s.sql[i] != '"':
		case s.at(i+1) == '"':
			i++
		case i == open+1:
			return s.take(Invalid, i+1)
		default:
			return s.takeAs(QuotedName, i+1, strings.ReplaceAll(s.sql[open+1:i], `""`, `"`))
		}
	}
	return s.take(Invalid, len(s.sql))
}
