package sqltext

import "strings"

// Options are the settings of a connection that change how its SQL is read.
type Options struct {
	// BackslashEscapes is true if standard_conforming_strings is off.
	BackslashEscapes bool
}

// A Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// A Kind is a kind of token.
type Kind uint8

// The kinds of token.
const (
	Word        Kind = iota + 1 // a keyword, or a name with no quotes
	QuotedName                  // "name" or U&"name"
	String                      // in any of its spellings
	BitString                   // B'01' or X'1f'
	Number                      // with its unary minus, if it has one
	Param                       // $1
	Operator                    // such as = or ->>
	Punctuation                 // ( ) [ ] , ; . : or ::
	Comment                     // -- or /* */
	Invalid                     // what the server refuses, such as a string that does not end
)

// A Token is one word, value or sign of a statement.
type Token struct {
	Kind Kind
	Span
	// Value is a word in lower case, a name or a string with its quotes and escapes decoded, the digits of a parameter,
	// or what is inside a comment without the spaces around it. For other tokens it is their text.
	Value string
}

// Is reports whether the token is the given operator, punctuation, or word in lower case.
func (t Token) Is(text string) bool {
	return t.Value == text && (t.Kind == Word || t.Kind == Punctuation || t.Kind == Operator)
}

func (t Token) isName() bool { return t.Kind == Word || t.Kind == QuotedName }

func (t Token) isLiteral() bool {
	return t.Kind == String || t.Kind == Number || t.Kind == BitString || t.Kind == Invalid
}

func (t Token) isValue() bool { return t.Kind == Param || t.isLiteral() }

// Scan returns the tokens of sql, without its comments.
func Scan(sql string, opts Options) []Token {
	tokens, _ := scanAll(sql, opts)
	return tokens
}

func scanAll(sql string, opts Options) (tokens, comments []Token) {
	s := scanner{sql: sql, opts: opts}
	tokens = make([]Token, 0, min(len(sql)/4+2, 512))
	for t, ok := s.next(); ok; t, ok = s.next() {
		switch {
		case t.Kind == Comment:
			comments = append(comments, t)
		case t.Kind == Number && endsInSign(tokens, comments):
			sign := &tokens[len(tokens)-1]
			*sign = Token{Number, Span{sign.Start, t.End}, "-" + t.Value}
		default:
			tokens = append(tokens, t)
		}
	}
	return tokens, comments
}

// beforeOperand has the keywords after which a minus cannot be a subtraction.
var beforeOperand = setOf(`select where and or not when then else case between limit offset to default having on from
	distinct all return returning symmetric for`)

// endsInSign reports whether the last token is a unary minus with no comment after it.
func endsInSign(tokens, comments []Token) bool {
	n := len(tokens)
	if n < 2 || !tokens[n-1].Is("-") || len(comments) > 0 && comments[len(comments)-1].Start > tokens[n-1].Start {
		return false
	}
	switch before := tokens[n-2]; before.Kind {
	case Operator:
		return true
	case Punctuation:
		return !before.Is(")") && !before.Is("]")
	case Word:
		return beforeOperand[before.Value] && (n == 2 || !tokens[n-3].Is("."))
	}
	return false
}

type scanner struct {
	sql  string
	opts Options
	pos  int
	// signsEnd is the end of a run of + and - that was cut off an operator. Each is an operator by itself, and
	// remembering that keeps a long run from being read once for each.
	signsEnd int
}

// at returns the byte at i, or 0 past the end.
func (s *scanner) at(i int) byte {
	if i < len(s.sql) {
		return s.sql[i]
	}
	return 0
}

// take returns the text up to end as a token.
func (s *scanner) take(kind Kind, end int) Token { return s.takeAs(kind, end, s.sql[s.pos:end]) }

func (s *scanner) takeAs(kind Kind, end int, value string) Token {
	t := Token{kind, Span{s.pos, end}, value}
	s.pos = end
	return t
}

func (s *scanner) skip(i int, while func(byte) bool) int {
	for i < len(s.sql) && while(s.sql[i]) {
		i++
	}
	return i
}

func (s *scanner) next() (_ Token, ok bool) {
	s.pos = s.skip(s.pos, isSpace)
	if s.pos == len(s.sql) {
		return Token{}, false
	}
	c, after := s.sql[s.pos], s.at(s.pos+1)
	switch {
	case isLetter(c):
		return s.word(), true
	case c == '\'':
		return s.text(s.pos, s.opts.BackslashEscapes), true
	case c == '"':
		return s.quotedName(s.pos), true
	case isDigit(c), c == '.' && isDigit(after):
		return s.number(), true
	case c == '$':
		return s.dollar(), true
	case s.startsComment(s.pos):
		return s.comment(), true
	case c == ':' && after == ':':
		return s.take(Punctuation, s.pos+2), true
	case c == ':' && after == '=':
		return s.take(Operator, s.pos+2), true
	case strings.IndexByte("(),.;[]:", c) >= 0:
		return s.take(Punctuation, s.pos+1), true
	case isOperator(c):
		return s.operator(), true
	}
	return s.take(Invalid, s.pos+1), true
}

func (s *scanner) word() Token {
	prefix, after := s.sql[s.pos]|0x20, s.at(s.pos+1)
	switch {
	case after == '\'' && prefix == 'e':
		return s.text(s.pos+1, true)
	case after == '\'' && prefix == 'n':
		return s.text(s.pos+1, s.opts.BackslashEscapes)
	case after == '\'' && (prefix == 'b' || prefix == 'x'):
		return s.bits()
	case after == '&' && prefix == 'u' && s.at(s.pos+2) == '\'':
		return s.withUnicodeEscapes(s.text(s.pos+2, false))
	case after == '&' && prefix == 'u' && s.at(s.pos+2) == '"':
		return s.withUnicodeEscapes(s.quotedName(s.pos + 2))
	}
	end := s.skip(s.pos, isNamePart)
	return s.takeAs(Word, end, lower(s.sql[s.pos:end]))
}

func (s *scanner) number() Token {
	digits := func(c byte) bool { return isDigit(c) || c == '_' }
	end := s.skip(s.pos, digits)
	if s.sql[s.pos] == '0' && strings.IndexByte("xXoObB", s.at(s.pos+1)) >= 0 && isHex(s.at(s.pos+2)) {
		end = s.skip(s.pos+2, func(c byte) bool { return isHex(c) || c == '_' })
	} else {
		if s.at(end) == '.' && s.at(end+1) != '.' {
			end = s.skip(end+1, digits)
		}
		exponent := end + 1
		if s.at(exponent) == '+' || s.at(exponent) == '-' {
			exponent++
		}
		if s.at(end)|0x20 == 'e' && isDigit(s.at(exponent)) {
			end = s.skip(exponent, digits)
		}
	}
	if isLetter(s.at(end)) {
		return s.take(Invalid, s.skip(end, isNamePart))
	}
	return s.take(Number, end)
}

// dollar reads a parameter or a string in dollar quotes.
func (s *scanner) dollar() Token {
	if isDigit(s.at(s.pos + 1)) {
		end := s.skip(s.pos+1, isDigit)
		if isLetter(s.at(end)) {
			return s.take(Invalid, s.skip(end, isNamePart))
		}
		return s.takeAs(Param, end, s.sql[s.pos+1:end])
	}
	tagEnd := s.skip(s.pos+1, func(c byte) bool { return isLetter(c) || isDigit(c) })
	if s.at(tagEnd) != '$' {
		return s.take(Invalid, s.pos+1)
	}
	quote := s.sql[s.pos : tagEnd+1]
	inside, _, closed := strings.Cut(s.sql[tagEnd+1:], quote)
	if !closed {
		return s.take(Invalid, len(s.sql))
	}
	return s.takeAs(String, s.pos+2*len(quote)+len(inside), inside)
}

func (s *scanner) startsComment(i int) bool {
	return s.at(i) == '-' && s.at(i+1) == '-' || s.at(i) == '/' && s.at(i+1) == '*'
}

func (s *scanner) comment() Token {
	if s.sql[s.pos] == '-' {
		end := s.skip(s.pos, inLine)
		return s.takeAs(Comment, end, strings.TrimSpace(s.sql[s.pos+2:end]))
	}
	depth := 0
	for i := s.pos; i+1 < len(s.sql); i++ {
		switch s.sql[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return s.takeAs(Comment, i+1, strings.TrimSpace(s.sql[s.pos+2:i-1]))
			}
		}
	}
	return s.take(Invalid, len(s.sql))
}

// operator reads the longest operator. As in a=-1, one that has only the characters of standard SQL does not end in a
// sign.
func (s *scanner) operator() Token {
	if s.pos < s.signsEnd {
		return s.take(Operator, s.pos+1)
	}
	end := s.pos + 1
	for isOperator(s.at(end)) && !s.startsComment(end) {
		end++
	}
	if text := s.sql[s.pos:end]; len(text) > 1 && !strings.ContainsAny(text, "~!@#%^&|`?") {
		s.signsEnd = end
		end = s.pos + max(1, len(strings.TrimRight(text, "+-")))
	}
	return s.take(Operator, end)
}

func isSpace(c byte) bool    { return c == ' ' || '\t' <= c && c <= '\r' }
func inLine(c byte) bool     { return c != '\n' && c != '\r' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isHex(c byte) bool      { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isLetter(c byte) bool   { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
func isNamePart(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }
func isOperator(c byte) bool { return strings.IndexByte("=<>+-*/~!@#%^&|`?", c) >= 0 }

// lower folds only ASCII, as the server does in UTF-8.
func lower(word string) string {
	for i := range len(word) {
		if word[i] < 'A' || word[i] > 'Z' {
			continue
		}
		if known, ok := upperKeywords[word]; ok {
			return known
		}
		folded := []byte(word)
		for j, c := range folded {
			if 'A' <= c && c <= 'Z' {
				folded[j] = c | 0x20
			}
		}
		return string(folded)
	}
	return word
}
