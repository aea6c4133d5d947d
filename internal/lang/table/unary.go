package table

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Test is one of DMN's unary tests. It matches a key that is in one of its terms, or nil if Null is set. Not reverses
// that, so "-" is Not alone. But as in DMN, nil is neither inside a range nor outside it: a test with Not and a range
// never matches nil.
type Test struct {
	Not   bool
	Null  bool
	Terms []Term
}

// Term is a range, or a single value if its ends are equal. An end that is nil is absent.
type Term struct {
	Low, High         value.Value
	LowOpen, HighOpen bool // the end is left out
}

// Exactly returns the term that matches only v.
func Exactly(v value.Value) Term { return Term{Low: v, High: v} }

func (t Term) isRange() bool { return !value.Equal(t.Low, t.High) }

// IsEmpty reports whether t is a range with its ends the wrong way round, or with equal ends and one left out.
func (t Term) IsEmpty(kind types.Kind) bool {
	if t.Low.IsNil() || t.High.IsNil() {
		return false
	}
	order := compare(kind, t.Low, t.High)
	return order > 0 || order == 0 && (t.LowOpen || t.HighOpen)
}

func (t Test) isWildcard() bool { return t.Not && !t.Null && len(t.Terms) == 0 }

func (t Test) hasRange() bool { return slices.ContainsFunc(t.Terms, Term.isRange) }

func (t Test) matchesNil() bool {
	if t.Not {
		return !t.Null && !t.hasRange()
	}
	return t.Null
}

// Spell returns the one stored spelling of a test on values of a kind. The terms are sorted and distinct, null is
// last, times are in UTC, and text is quoted as in JSON unless it is one word of ASCII letters, digits and "_".
func (t Test) Spell(kind types.Kind) string {
	if t.isWildcard() {
		return "-"
	}
	terms := slices.Clone(t.Terms)
	slices.SortFunc(terms, func(a, b Term) int { return compareTerms(kind, a, b) })
	var parts []string
	for _, term := range terms {
		parts = append(parts, term.spell(kind))
	}
	parts = slices.Compact(parts)
	if t.Null {
		parts = append(parts, "null")
	}
	if t.Not {
		return "not(" + strings.Join(parts, ", ") + ")"
	}
	return strings.Join(parts, ", ")
}

// compareTerms orders terms by where they start, and then by where they end.
func compareTerms(kind types.Kind, a, b Term) int {
	ends := func(x, y value.Value, xOpen, yOpen bool, outward int) int {
		if x.IsNil() || y.IsNil() {
			return outward * (oneIf(x.IsNil()) - oneIf(y.IsNil()))
		}
		return cmp.Or(compare(kind, x, y), outward*(oneIf(yOpen)-oneIf(xOpen)))
	}
	return cmp.Or(ends(a.Low, b.Low, a.LowOpen, b.LowOpen, -1), ends(a.High, b.High, a.HighOpen, b.HighOpen, 1))
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (t Term) spell(kind types.Kind) string {
	low, high := spellValue(kind, t.Low), spellValue(kind, t.High)
	switch {
	case t.Low.IsNil():
		return either(t.HighOpen, "< ", "<= ") + high
	case t.High.IsNil():
		return either(t.LowOpen, "> ", ">= ") + low
	case low == high:
		return low
	}
	return either(t.LowOpen, "(", "[") + low + ".." + high + either(t.HighOpen, ")", "]")
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func spellValue(kind types.Kind, v value.Value) string {
	switch {
	case v.IsNil():
		return "null"
	case kind == types.Time:
		instant, _ := calendar.ParseTime(v.Text())
		return instant.Format(time.RFC3339Nano)
	case kind == types.Date, kind == types.Text && isWord(v.Text()):
		return v.Text()
	}
	return v.String()
}

func isWord(s string) bool {
	for _, c := range []byte(s) {
		if (c|0x20)-'a' > 'z'-'a' && c-'0' > 9 && c != '_' {
			return false
		}
	}
	return s != "" && s != "null"
}

// parseTest reads what [Test.Spell] writes. It accepts a few other spellings, which [Table.Validate] rules out.
func parseTest(s string, kind types.Kind) (test Test, ok bool) {
	if s == "-" {
		return Test{Not: true}, true
	}
	if inner, negated := strings.CutPrefix(s, "not("); negated {
		test.Not = true
		s = strings.TrimSuffix(inner, ")")
	}
	for more := true; more; {
		var part string
		part, s, more = cutTerm(s)
		if part == "null" {
			test.Null = true
			continue
		}
		term, ok := parseTerm(part, kind)
		if !ok {
			return Test{}, false
		}
		test.Terms = append(test.Terms, term)
	}
	return test, true
}

// cutTerm cuts s at the first separator that is not in quotes.
func cutTerm(s string) (term, rest string, found bool) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case s[i] == '\\':
			i++
		case !quoted && strings.HasPrefix(s[i:], ", "):
			return s[:i], s[i+len(", "):], true
		}
	}
	return s, "", false
}

func parseTerm(s string, kind types.Kind) (term Term, ok bool) {
	if len(s) < 2 || !isOrdered(kind) || !strings.Contains("<>[(", s[:1]) {
		v, ok := parseValue(s, kind)
		return Exactly(v), ok
	}
	sign, end, _ := strings.Cut(s, " ")
	switch sign {
	case "<", "<=":
		term.HighOpen = sign == "<"
		term.High, ok = parseValue(end, kind)
		return term, ok
	case ">", ">=":
		term.LowOpen = sign == ">"
		term.Low, ok = parseValue(end, kind)
		return term, ok
	}
	low, high, _ := strings.Cut(s[1:len(s)-1], "..")
	term = Term{LowOpen: s[0] == '(', HighOpen: s[len(s)-1] == ')'}
	if term.Low, ok = parseValue(low, kind); !ok {
		return term, false
	}
	term.High, ok = parseValue(high, kind)
	return term, ok && !term.IsEmpty(kind)
}

func parseValue(s string, kind types.Kind) (value.Value, bool) {
	switch kind {
	case types.Number:
		v, err := value.ParseNumber(s)
		return v, err == nil
	case types.Boolean:
		return value.Bool(s == "true"), s == "true" || s == "false"
	case types.Date:
		return value.Text(s), calendar.IsDate(s)
	case types.Time:
		_, ok := calendar.ParseTime(s)
		return value.Text(s), ok
	case types.Text:
		if isWord(s) {
			return value.Text(s), len(s) <= MaxTextBytes
		}
		v, err := value.ParseString(s)
		return v, err == nil && v.Kind() == value.KindText && v.Len() <= MaxTextBytes
	}
	return value.Value{}, false
}
