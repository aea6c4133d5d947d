package sqltext

import (
	"slices"
	"strings"
)

// TextWithName returns Text with another name in the place of Name.
func (s *Statement) TextWithName(name string) string {
	if s.Name.Kind == 0 {
		return s.Text
	}
	return s.normalize(func(t Token) string {
		if t.Span == s.Name.Span {
			return name
		}
		return s.spelling(t)
	})
}

func (s *Statement) normalize(spell func(Token) string) string {
	var b strings.Builder
	b.Grow(min(len(s.SQL)+len(s.SQL)/8, 4*len(s.Tokens)+256))
	for i, t := range s.Tokens {
		if spaceBefore(s.Tokens, i) {
			b.WriteByte(' ')
		}
		b.WriteString(spell(t))
	}
	return b.String()
}

// spelling returns a token as Text has it. No other token is spelled like a literal's mark.
func (s *Statement) spelling(t Token) string {
	switch t.Kind {
	case Number:
		return "?"
	case Invalid:
		return "{?}"
	case String, BitString:
		return s.prefix(t) + "'?'"
	case QuotedName:
		if s.SQL[t.Start] != '"' {
			return quoteName(t.Value)
		}
	case Operator:
		if strings.Trim(t.Value, "?") == "" {
			return t.Value + "?"
		}
	}
	return s.SQL[t.Start:t.End]
}

// prefix returns the letter before a string's quote, if it gives the string another type.
func (s *Statement) prefix(t Token) string {
	if i := strings.IndexByte("bxn", s.SQL[t.Start]|0x20); i >= 0 {
		return "BXN"[i : i+1]
	}
	return ""
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// spaceBefore depends only on the tokens, so that the white space of the source makes no difference.
func spaceBefore(tokens []Token, i int) bool {
	if i == 0 {
		return false
	}
	before, t := tokens[i-1], tokens[i]
	if before.Kind == Punctuation {
		switch before.Value {
		case "(", "[":
			return false
		case ".", "::":
			return !t.isName() && !t.Is("*")
		}
	}
	if t.Kind != Punctuation {
		return true
	}
	switch t.Value {
	case "(":
		return !isCall(tokens, i-1) && !before.Is("cast") && !before.Is("any") || namesTarget(tokens, i-1)
	case "[", ".", "::":
		return before.Kind == Operator || before.Is(":") || before.Is(",")
	}
	return t.Value == ":"
}

// isCall reports whether the token at i, which a parenthesis follows, could name a function.
func isCall(tokens []Token, i int) bool {
	t := tokens[i]
	return t.Kind == QuotedName || t.Kind == Word && !reserved[t.Value] && !beforeGroup[t.Value]
}

// namesTarget reports whether the name that ends at i is a table that a list of columns may follow.
func namesTarget(tokens []Token, i int) bool {
	if i >= 2 && tokens[i-1].Is(".") {
		i -= 2
	}
	return i > 0 && (tokens[i-1].Is("into") || tokens[i-1].Is("table") || tokens[i-1].Is("copy"))
}

// Rewrite returns the SQL with new values for its Literals and its Comments. Either list may be nil, and what has not
// changed keeps its bytes. No value can end its literal or its comment. A number whose new value is not one becomes a
// string, and so does an Invalid token.
func (s *Statement) Rewrite(literals, comments []string) string {
	type edit struct {
		Span
		text string
	}
	var edits []edit
	for i, text := range literals {
		if old := s.Literals[i].Token; text != old.Value {
			edits = append(edits, edit{old.Span, s.literal(old, text)})
		}
	}
	for i, text := range comments {
		if old := s.Comments[i]; text != old.Value {
			edits = append(edits, edit{old.Span, "/* " + commentEscaper.Replace(text) + " */"})
		}
	}
	if len(edits) == 0 {
		return s.SQL
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.Start - b.Start })
	var b strings.Builder
	from := 0
	for _, e := range edits {
		b.WriteString(s.SQL[from:e.Start])
		// A space keeps the new token from joining its neighbour, as -1 would after a minus.
		if e.Start > 0 && !separates(s.SQL[e.Start-1]) {
			b.WriteByte(' ')
		}
		b.WriteString(e.text)
		if e.End < len(s.SQL) && !separates(s.SQL[e.End]) && s.SQL[e.End] != ':' {
			b.WriteByte(' ')
		}
		from = e.End
	}
	b.WriteString(s.SQL[from:])
	return b.String()
}

func separates(c byte) bool { return isSpace(c) || strings.IndexByte("()[],;", c) >= 0 }

var (
	commentEscaper   = strings.NewReplacer("/*/", "/ * /", "*/*", "* / *", "/*", "/ * ", "*/", "* / ", "\x00", " ")
	backslashEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\000`)
)

func (s *Statement) literal(old Token, text string) string {
	switch {
	case old.Kind == Number && isNumber(text):
		return text
	case !strings.ContainsAny(text, "\\\x00'"):
		if old.Kind == Invalid {
			return "'" + text + "'"
		}
		return s.prefix(old) + "'" + text + "'"
	case old.Kind == String && s.prefix(old) == "N" && s.opts.BackslashEscapes:
		return "N'" + backslashEscaper.Replace(text) + "'"
	case old.Kind == String && s.prefix(old) == "N" && !strings.Contains(text, "\x00"):
		return "N'" + strings.ReplaceAll(text, "'", "''") + "'"
	case !strings.ContainsAny(text, "\\\x00"):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	// This form means the same whatever standard_conforming_strings is.
	return "E'" + backslashEscaper.Replace(text) + "'"
}

func isNumber(text string) bool {
	s := scanner{sql: strings.TrimPrefix(text, "-")}
	t, _ := s.next()
	return t.Kind == Number && t.Value == s.sql
}
