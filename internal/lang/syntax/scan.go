package syntax

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenNumber
	tokenText
	tokenSymbol
)

type token struct {
	Pos
	kind   tokenKind
	spaced bool   // white space comes before it
	closer int32  // for "(", the index of its ")"
	raw    string // as written
	word   string // a word in lower case, or a symbol; empty for literals
	text   string // what a text literal stands for
}

// scanner turns a statement into tokens.
type scanner struct {
	rest   string // of the physical line
	pos    Pos
	tokens []token
	open   []int // the parentheses not yet closed
}

// scan reads the statement that starts with first, taking more lines from r while
// a parenthesis is open.
func scan(first rawLine, r *reader) []token {
	var s scanner
	for line, ok := first, true; ; line, ok = r.next() {
		if !ok {
			panic(Errorf(s.tokens[s.open[len(s.open)-1]].Pos, "this parenthesis is never closed").Hintf("add the missing )"))
		}
		s.rest = line.text
		s.pos = line.pos()
		for spaced := true; s.rest != ""; {
			if c := s.rest[0]; c == ' ' || c == '\t' {
				s.advance(1)
				spaced = true
				continue
			}
			s.token(spaced)
			spaced = false
		}
		if len(s.open) == 0 {
			return s.tokens
		}
	}
}

func (s *scanner) advance(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	s.pos.Column += int32(utf8.RuneCountInString(taken))
	return taken
}

func inWord(r rune) bool {
	return r == '_' || r == '\'' || ucd.IsWordPart(r)
}

func wordLength(s string) int {
	if n := strings.IndexFunc(s, func(r rune) bool { return !inWord(r) }); n >= 0 {
		return n
	}
	return len(s)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (s *scanner) token(spaced bool) {
	t := token{Pos: s.pos, spaced: spaced}
	c := s.rest[0]
	length := wordLength(s.rest)
	number := s.numberLength()
	switch {
	case c == '"':
		t.kind = tokenText
		t.raw, t.text = s.text()
	case c == '\'':
		panic(Errorf(s.pos, "text needs double quotes").Hintf(`write "like this"`))
	case number > 0:
		t.kind = tokenNumber
		t.raw = s.advance(number)
	case length > 0:
		t.kind = tokenWord
		t.raw = s.advance(length)
		t.word = ucd.SimpleLower(t.raw)
	default:
		t.kind = tokenSymbol
		t.raw = s.symbol(spaced)
		t.word = t.raw
	}
	if len(s.tokens) == cap(s.tokens) { // append's own growth is slow on a line of megabytes
		s.tokens = slices.Grow(s.tokens, max(len(s.tokens), min(len(s.rest)/4, 16), 1))
	}
	s.tokens = append(s.tokens, t)
}

var escapes = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\'}

func (s *scanner) text() (raw, text string) {
	var b strings.Builder
	for i := 1; i < len(s.rest); i++ {
		c := s.rest[i]
		if c == '"' {
			return s.advance(i + 1), b.String()
		}
		if c == '\\' && i+1 < len(s.rest) {
			c = escapes[s.rest[i+1]]
			if c == 0 {
				s.advance(i)
				r, _ := utf8.DecodeRuneInString(s.rest[1:])
				panic(Errorf(s.pos, `\%c is not an escape; the escapes are \n, \r, \t, \" and \\`, r).Hintf(`write \\%c`, r))
			}
			i++
		}
		b.WriteByte(c)
	}
	d := Errorf(s.pos, "this text has no closing quote").Hintf(`end it with " on the same line; \n is a line break`)
	if strings.ContainsAny(s.rest, "“”") {
		d.Hintf(`curly quotes do not close text; use straight ones: "`)
	}
	panic(d)
}

var (
	bareDate = regexp.MustCompile(`^(\d{4}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?|` +
		`\d\d?[-/.]\d\d?[-/.]\d{4}|[0-3]?\d/[0-3]?\d/\d\d)(\b|T)`)
	groupedNumber  = regexp.MustCompile(`^(\d{1,3}(,\d{3})+|\d+(_\d+)+)(\.\d+)?\b`)
	exponentNumber = regexp.MustCompile(`^\d+(\.\d+)?[eE][-+]?\d+\b`)
	separators     = strings.NewReplacer(",", "", "_", "")
)

// plainLength measures the digits that s starts with, and their fraction.
func plainLength(s string) int {
	digitsFrom := func(i int) int {
		for i < len(s) && isDigit(s[i]) {
			i++
		}
		return i
	}
	whole := digitsFrom(0)
	if whole > 0 && whole+1 < len(s) && s[whole] == '.' && isDigit(s[whole+1]) {
		return digitsFrom(whole + 1)
	}
	return whole
}

// numberLength measures the number that comes next, or gives 0 for a word that
// only starts like one. Other spellings of a number are errors.
func (s *scanner) numberLength() int {
	digits := s.rest[:plainLength(s.rest)]
	after := s.rest[len(digits):]
	if digits == "" || after == "" || strings.IndexByte(" )+*:", after[0]) >= 0 || strings.HasPrefix(after, ", ") {
		return len(digits)
	}
	// A regular expression takes time in proportion to the text that it is given, and a line can be megabytes long.
	near := s.rest[:min(len(s.rest), len(digits)+80)]
	if date := bareDate.FindString(near); date != "" {
		if len(date) > 4 && date[4] == '-' && strings.Index(date, "-") == 4 {
			panic(Errorf(s.pos, "a date needs quotes").Hintf(`write "%s"`, strings.TrimSuffix(date, "T")))
		}
		panic(Errorf(s.pos, "a date needs quotes and the order year-month-day").
			Hintf(`write it like "2027-03-01"; for arithmetic, put spaces around the symbols`))
	}
	if grouped := groupedNumber.FindString(near); grouped != "" {
		d := Errorf(s.pos, "a number has no separators").Hintf("write %s", brief(separators.Replace(grouped)))
		if strings.Contains(grouped, ",") {
			d.Hint += "; between the members of a list, put a space after the comma"
		}
		panic(d)
	}
	if scientific := exponentNumber.FindString(near); scientific != "" {
		d := Errorf(s.pos, "a number has no exponent").Hintf("write it in plain digits")
		if v, err := value.Parse([]byte(scientific)); err == nil && len(v.String()) <= 60 {
			d.Hintf("write %v", v)
		}
		panic(d)
	}
	if after[0] == '%' {
		d := Errorf(s.pos, "%s%% is not a number", brief(digits))
		if v, err := value.ParseNumber(digits); err == nil {
			fraction, _ := value.Div(v, value.Int(100)) // at worst too small to show
			d.Hintf("write %v; for a remainder, put a space before %%", fraction)
		}
		panic(d)
	}
	if wordLength(after) > 0 && !strings.Contains(digits, ".") {
		return 0
	}
	return len(digits)
}

var symbols = []string{
	"**",
	"//",
	"==",
	"!=",
	">=",
	"<=",
	"+",
	"-",
	"*",
	"/",
	"%",
	"^",
	"<",
	">",
	"(",
	")",
	",",
	".",
	":",
	"=",
}

func (s *scanner) symbol(spaced bool) string {
	var before token
	if !spaced {
		before = s.tokens[len(s.tokens)-1]
	}
	after := s.rest[1:]
	switch s.rest[0] {
	case '-':
		if next := after[:wordLength(after)]; before.kind == tokenWord && strings.Trim(next, "0123456789") != "" {
			panic(Errorf(s.pos, `"-" between two words could be a name or a subtraction`).
				Hintf("write %[1]s_%[2]s for a name, or %[1]s - %[2]s to subtract", brief(before.raw), brief(next)))
		}
	case '%':
		if before.kind == tokenWord && isDigit(before.raw[len(before.raw)-1]) {
			panic(Errorf(s.pos, `"%%" directly after a digit reads as a percentage`).Hintf("put a space before %%"))
		}
	case '.':
		if digits := after[:plainLength(after)]; digits != "" && before.kind != tokenWord && before.kind != tokenNumber {
			panic(Errorf(s.pos, "a number starts with a digit").Hintf("write 0.%s", brief(digits)))
		}
	case '(':
		s.open = append(s.open, len(s.tokens))
	case ')':
		if len(s.open) == 0 {
			panic(Errorf(s.pos, "this parenthesis closes nothing").Hintf("remove it, or add the missing ("))
		}
		s.tokens[s.open[len(s.open)-1]].closer = int32(len(s.tokens))
		s.open = s.open[:len(s.open)-1]
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s.rest, symbol) {
			return s.advance(len(symbol))
		}
	}
	panic(s.stray())
}

// stray returns the error for a character that cannot start a token.
func (s *scanner) stray() *Diagnostic {
	r, size := utf8.DecodeRuneInString(s.rest)
	d := Errorf(s.pos, "%q cannot be used outside text", r)
	switch digits := groupedOrPlain(s.rest[size:]); {
	case strings.ContainsRune("“”„‘’«»", r):
		return Errorf(s.pos, "curly quotes cannot be used outside text").
			Hintf(`use straight ones: " around text and ' in a name`)
	case unicode.Is(unicode.Sc, r) && digits != "":
		return Errorf(s.pos, "a number has no currency sign").Hintf("write %s", brief(digits))
	case unicode.Is(unicode.Sc, r):
		return Errorf(s.pos, "a number has no currency sign, nor has a name").Hintf("remove it, or put it in quotes")
	case r == '[' || r == ']':
		return Errorf(s.pos, "there are no square brackets").
			Hintf(`write "list of 1, 2" for a list, or "item 1 of L" for an element`)
	case r == '{' || r == '}':
		return d.Hintf(`write "record with 1 as count" for a record; indent to make a block`)
	case r == '&' || r == '|' || r == '!':
		return d.Hintf(`write "and", "or" or "not"`)
	case r == ';':
		return d.Hintf("put each statement on a line of its own")
	case unicode.IsSpace(r) || !unicode.IsGraphic(r):
		return Errorf(s.pos, "the invisible character %U cannot be used outside text", r).
			Hintf("delete it, or put a plain space in its place")
	}
	return d.Hintf("a name is made of letters, digits and _")
}

func groupedOrPlain(s string) string {
	if grouped := groupedNumber.FindString(s); grouped != "" {
		return separators.Replace(grouped)
	}
	return s[:plainLength(s)]
}
