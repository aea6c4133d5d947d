package tablefile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A value needs no quotes, so almost anything is a valid test of text. This file refuses what was probably meant as
// something else. Quotes always say that text is meant, and so does a "one of" that lists it.

func inQuotes(s string) string { return quote(value.Text(s).String()) }

// orText ends a message that has offered the spelling of what s probably means.
func orText(s string) string { return ", or " + inQuotes(s) + " if it is text" }

const figure = `(-?[$€£]?\d(?:[\d.,]*\d)?[%kKmM]?|\d{4}-\d\d-\d\d)`

// A phrase is a way of writing a range in words, with its spelling as a test.
type phrase struct {
	pattern  *regexp.Regexp
	spelling string
}

func newPhrase(pattern, spelling string) phrase {
	// A unit may follow, as in "under 18 years".
	return phrase{regexp.MustCompile(`(?i)^` + strings.ReplaceAll(pattern, "N", figure) + `(?: \pL+)?$`), spelling}
}

// phrases are compiled on first use, since they are large and most commands read no table.
var phrases = sync.OnceValue(func() []phrase {
	return []phrase{
		newPhrase(`(?:from |between )?N ?(?:-|–|—|to|through|thru|and|\.\.\.?|…) ?N`, "[$1..$2]"),
		newPhrase(`N ?(?:\+|-|–|plus|(?:and|or|&) (?:up|over|above|more|older|higher|greater|later))`, ">= $1"),
		newPhrase(`N (?:and|or|&) (?:under|below|less|fewer|younger|lower|earlier)`, "<= $1"),
		newPhrase(`(?:over|above|after|(?:more|greater|older) than) N`, "> $1"),
		newPhrase(`(?:under|below|before|(?:less|fewer|younger) than) N`, "< $1"),
		newPhrase(`(?:at least|from|min\.?|minimum) N`, ">= $1"),
		newPhrase(`(?:at most|up to|until|max\.?|maximum) N`, "<= $1"),
	}
})

var (
	bracketed   = regexp.MustCompile(`^([\[\](]) ?` + figure + ` ?(?:-|–|,|;|to|\.\.\.|…) ?` + figure + ` ?([\[\])])$`)
	conjunction = regexp.MustCompile(`(?i)^>(=?) ?` + figure + ` ?(?:and|&&?)? ?<(=?) ?` + figure + `$`)
)

func errNotRange(cell string) error {
	if m := bracketed.FindStringSubmatch(cell); m != nil {
		return fmt.Errorf("%s is not a range; write %s", quote(cell), quote(m[1]+m[2]+".."+m[3]+m[4]))
	}
	return fmt.Errorf("%s is not a range; write one like `[18..25)`%s", quote(cell), orText(cell))
}

func errStrayQuotes(cell string) error {
	return fmt.Errorf("%s has stray quotes; write each text as `\"CA\"`, with `\\\"` for a quote inside it", quote(cell))
}

// checkBare refuses a value without quotes that has the punctuation of a test, whatever the column's type.
func checkBare(s, cell string) error {
	switch {
	case strings.ContainsFunc(s, isQuote), s[0] == '\'', strings.HasPrefix(s, "‘"):
		return errStrayQuotes(cell)
	case strings.ContainsAny(s, "<>=≤≥≠"), s[0] == '!':
		if m := conjunction.FindStringSubmatch(cell); m != nil {
			brackets := map[string]string{"": "()", "=": "[]"}
			return fmt.Errorf("%s is not a test; write %s",
				quote(cell), quote(brackets[m[1]][:1]+m[2]+".."+m[4]+brackets[m[3]][1:]))
		}
		return fmt.Errorf("%s is not a test; write one like `>= 65`, `[18..25)` or `not(TX)`%s", quote(cell), orText(cell))
	case strings.Contains(s, ".."), strings.Contains(s, "…"):
		if spelling := spellingOf(s); spelling != "" {
			return fmt.Errorf("%s is not a range; write %s", quote(s), quote(spelling))
		}
		return errNotRange(cell)
	case strings.Trim(s, "*?-–—_ ") == "":
		return fmt.Errorf("%s is not a test; write `-` to match anything%s", quote(s), orText(s))
	case strings.Contains(s, "*"):
		return fmt.Errorf("%s is not a test, since there are no patterns; list the values%s", quote(s), orText(s))
	case strings.ContainsAny(s, "\r\n"):
		return fmt.Errorf("%s has a line break; write the cell on one line, with commas between values", quote(cell))
	}
	for _, word := range []string{"not ", "except ", "all except ", "all but ", "other than "} {
		if len(s) > len(word) && strings.EqualFold(s[:len(word)], word) {
			return fmt.Errorf("%s is not a test; write %s%s", quote(s), quote("not("+s[len(word):]+")"), orText(s))
		}
	}
	if len(s) > len("not(") && strings.EqualFold(s[:len("not(")], "not(") {
		return fmt.Errorf("%s is not a test; `not(…)` must enclose the whole cell", quote(cell))
	}
	return nil
}

// spellingOf returns the test that a range in words stands for, or "".
func spellingOf(s string) string {
	if !hasDigit(s) || value.SpellsNumber(s) || isDate(s) {
		return ""
	}
	for _, p := range phrases() {
		if p.pattern.MatchString(s) {
			return p.pattern.ReplaceAllString(s, p.spelling)
		}
	}
	return ""
}

// checkWords refuses a value without quotes whose words say that it is a test. A declared "text" overrules that.
func (c *column) checkWords(o operand) error {
	s := o.Trimmed()
	if o.marked != "" || o.Kind != sheet.Written || c.choices == nil && c.Type.Kind == types.Text {
		return nil
	}
	err := errInWords(s)
	switch {
	case err == nil, sheet.Lists(c.Type, s):
		return nil
	case c.inferred:
		return fmt.Errorf("%w%s", err, orText(s))
	}
	return err
}

func errInWords(s string) error {
	if isAnyOf(strings.Trim(s, "."), "any", "anything", "all", "other", "others", "all other", "all others", "any other",
		"else", "otherwise", "default", "rest", "n/a") {
		return fmt.Errorf("%s is not a wildcard; write `-` to match anything", quote(s))
	}
	if isAnyOf(s, "nil", "blank", "empty", "missing") {
		return fmt.Errorf("%s is not a test; write `null` to match a missing key", quote(s))
	}
	if isAnyOf(s, "ditto", "same", "as above", "same as above", "〃") {
		return fmt.Errorf("%s is not a test; repeat the cell above", quote(s))
	}
	if spelling := spellingOf(s); spelling != "" {
		return fmt.Errorf("%s is not a range; write %s", quote(s), quote(spelling))
	}
	return nil
}

// checkList refuses a list without quotes that may be one text with a comma in it, such as "Washington, D.C." or
// "Portland, OR". The items of a true list are single words that are written alike.
func (c *column) checkList(test writtenTest, cell string) error {
	if len(test.terms) < 2 || c.choices != nil || c.Type.Kind != types.Text && !c.inferred {
		return nil
	}
	styles := map[letterCase]bool{}
	plain := true
	var items []string
	for _, term := range test.terms {
		if term.low != term.high || term.low.marked != "" {
			return nil
		}
		s := term.low.Text
		items = append(items, value.Text(s).String())
		if guessOf(*term.low).kind == types.Text {
			plain = plain && !strings.Contains(s, " ") && !strings.HasSuffix(s, ".")
		}
		if !hasDigit(s) {
			styles[letterCaseOf(s)] = true
		}
	}
	if plain && len(styles) <= 1 {
		return nil
	}
	if m := negation.FindStringSubmatch(cell); m != nil {
		cell = m[1]
	}
	return errTextOrList(cell, strings.Join(items, ", "))
}

func errTextOrList(s, list string) error {
	return fmt.Errorf("%s could be one text or a list; write %s or %s", quote(s), inQuotes(s), quote(list))
}

type letterCase struct{ startsUpper, hasLower bool }

func letterCaseOf(s string) letterCase {
	return letterCase{strings.IndexFunc(s, unicode.IsUpper) == 0, strings.ContainsFunc(s, unicode.IsLower)}
}

var (
	sureSeparator  = regexp.MustCompile(` *[;|] *| or `)
	maybeSeparator = regexp.MustCompile(` *[/&+] *| and | OR `)
	spacedCodes    = regexp.MustCompile(`^([A-Z]{2}( [A-Z]{2})+|\d{5}( \d{5})+)$`)
	code           = regexp.MustCompile(`^([A-Z]{2,3}|\d{5})$`)
)

// checkSeparators refuses text that is a list with something other than commas. named are the column's texts.
func checkSeparators(s string, named map[string]operand) error {
	if !strings.ContainsAny(s, " ;|/&+") {
		return nil
	}
	all := func(parts []string, test func(string) bool) bool {
		return len(parts) > 1 && !slices.ContainsFunc(parts, func(part string) bool { return !test(part) })
	}
	isNamed := func(part string) bool {
		_, ok := named[strings.ToLower(part)]
		return ok
	}
	parts := sureSeparator.Split(s, -1)
	if spacedCodes.MatchString(s) {
		parts = strings.Fields(s)
	} else if len(parts) == 1 {
		parts = maybeSeparator.Split(s, -1)
		if !all(parts, code.MatchString) && !all(parts, isNamed) {
			return nil
		}
	}
	return fmt.Errorf("%s is not a list; write %s%s", quote(s), quote(strings.Join(parts, ", ")), orText(s))
}

// checkCase refuses text without quotes that differs from an earlier one only in letter case. It returns the first
// operand of each text, by its lower case.
func (c *column) checkCase(operands []operand) map[string]operand {
	named := map[string]operand{}
	for _, o := range operands {
		s := o.Trimmed()
		first, seen := named[strings.ToLower(s)]
		switch {
		case !seen:
			named[strings.ToLower(s)] = o
		case first.Trimmed() != s && o.marked == "":
			c.refuse(o.entry, fmt.Errorf("%s differs from %s on line %d only in letter case; "+
				"write them alike, or write %s if they are different",
				quote(s), quote(first.Trimmed()), c.entries[first.entry].line, inQuotes(s)))
		}
	}
	return named
}
