package tablefile

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
)

// A guess is what one operand looks like by itself.
type guess struct {
	kind types.Kind // empty for what may be a number or a code, such as +44, 1E5 or TOP 10
	// padded is set for digits with a leading zero, which make a column of numbers one of codes.
	padded bool
}

var (
	// These are wider than what can be read, so that 31/2/2027 and 1/2/27 are refused and do not become text.
	dateShape = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?|\d{1,4}/\d\d?/\d{2,4}|\d\d?[-.]\d\d?[-.]\d{4}|\d\d\.\d\d\.\d\d)$`)
	timeShape = regexp.MustCompile(`^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[Tt, ]+\d\d?:\d\d`)
	exponent  = regexp.MustCompile(`\d[eE][-+]\d+$`)

	dateReader = sheet.NewColumn(types.Column{Type: &types.Type{Kind: types.Date}}, ',')
)

func isDate(s string) bool {
	const longest = 40
	if len(s) > longest || !hasDigit(s) || !strings.ContainsAny(s, "-/. ") {
		return false
	}
	if dateShape.MatchString(s) {
		return true
	}
	_, err := dateReader.Read(sheet.Cell{Text: s})
	return err == nil
}

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func isAnyOf(s string, words ...string) bool {
	for _, word := range words {
		if strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}

func guessOf(o operand) guess {
	s := o.Trimmed()
	switch {
	case o.marked != "":
		return guess{kind: o.marked}
	case o.Kind == sheet.Number:
		return guess{kind: types.Number}
	case o.Kind == sheet.Code, len(s) > 1 && s[0] == '0' && strings.Trim(s, "0123456789") == "":
		return guess{kind: types.Number, padded: true}
	case o.Kind == sheet.Boolean, isAnyOf(s, "true", "false", "yes", "no"):
		return guess{kind: types.Boolean}
	case sheet.IsNumber(s):
		isCurrencySign := func(r rune) bool { return unicode.Is(unicode.Sc, r) }
		plain := s[0] != '+' && !strings.ContainsFunc(s, unicode.IsLetter)
		if plain || strings.ContainsFunc(s, isCurrencySign) || strings.Contains(s, "%") || exponent.MatchString(s) {
			return guess{kind: types.Number}
		}
		return guess{}
	case strings.Contains(s, ":") && timeShape.MatchString(s):
		return guess{kind: types.Time}
	case isDate(s):
		return guess{kind: types.Date}
	}
	return guess{kind: types.Text}
}

// inferKind returns the kind of the ends of the column's ranges, if it has any, or else that of most of its values.
// Text does not win a tie with numbers or dates, so that a stray "n/a" is refused.
func (c *column) inferKind(operands []operand) types.Kind {
	if len(operands) == 0 {
		return types.Any
	}
	all, ends := map[types.Kind]int{}, map[types.Kind]int{}
	padded := false
	for _, o := range operands {
		g := guessOf(o)
		padded = padded || g.padded
		all[g.kind] += c.entries[o.entry].count
		if o.isEnd {
			ends[g.kind] += c.entries[o.entry].count
		}
	}
	ends[types.Number] += ends[""]
	if kind := commonest(ends, types.Number, types.Date, types.Time); ends[kind] > 0 {
		return kind
	}
	if all[types.Number] > 0 {
		all[types.Number] += all[""]
	} else {
		all[types.Text] += all[""]
	}
	kind := commonest(all, types.Number, types.Date, types.Time, types.Text, types.Boolean)
	if kind == types.Number && padded {
		return types.Text
	}
	return kind
}

// commonest returns the first of the kinds with the highest count.
func commonest(counts map[types.Kind]int, kinds ...types.Kind) types.Kind {
	best := kinds[0]
	for _, kind := range kinds {
		if counts[kind] > counts[best] {
			best = kind
		}
	}
	return best
}
