package tablefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A writtenTest is a cell of tests, taken apart but with its values not yet read.
type writtenTest struct {
	not, null bool
	terms     []writtenTerm
}

// A writtenTerm is a value, for which low and high are the same, or a range. An absent end is nil.
type writtenTerm struct {
	low, high         *operand
	lowOpen, highOpen bool
}

func exactly(o operand) writtenTerm { return writtenTerm{low: &o, high: &o} }

func isDash(s string) bool { return s == "-" || s == "–" || s == "—" || s == "−" }

func trim(s string) string { return sheet.Cell{Text: s}.Trimmed() }

var negation = regexp.MustCompile(`(?is)^not\s*\((.*)\)$`)

// parseTest takes a cell apart.
func (c *column) parseTest(cell sheet.Cell) (test writtenTest, err error) {
	s := cell.Trimmed()
	switch {
	case cell.Problem != "":
		return test, errors.New(cell.Problem)
	case s == "":
		return test, errors.New("the cell is empty; write a test, or `-` to match anything")
	case cell.Kind == sheet.Number && isDash(s):
		return test, errors.New("the cell shows `-`, but holds the number 0; enter `-` as text, or change its format")
	case cell.Kind != sheet.Written:
		return writtenTest{terms: []writtenTerm{exactly(operand{Cell: cell})}}, nil
	case isDash(s):
		return writtenTest{not: true}, nil
	case c.choices[s] && s != "null":
		return writtenTest{terms: []writtenTerm{exactly(operand{Cell: sheet.Cell{Text: s}, marked: types.Text})}}, nil
	}
	list := s
	sign, rest := cutSign(s)
	if m := negation.FindStringSubmatch(s); m != nil {
		test.not = true
		list = trim(m[1])
	} else if sign == "!=" {
		test.not = true
		list = rest
	}
	parts, err := c.splitList(list)
	if err != nil {
		return test, err
	}
	if sign == "!=" && len(parts) > 1 {
		return test, errNegationInList(s)
	}
	for _, part := range parts {
		if isAnyOf(trim(strings.TrimLeft(part, "=")), "null") {
			test.null = true
			continue
		}
		term, err := c.parseTerm(part, s)
		if err != nil {
			return test, err
		}
		test.terms = append(test.terms, term)
	}
	return test, c.checkList(test, s)
}

func errNegationInList(cell string) error {
	return fmt.Errorf("%s negates part of a list; to leave out several values, write `not(A, B)`", quote(cell))
}

// signs are the spellings of comparisons, the longer first, each with its usual spelling.
var signs = [][2]string{
	{"<=", "<="}, {">=", ">="}, {"!=", "!="}, {"<>", "!="}, {"==", "="}, {"=>", "=>"}, {"=<", "=<"},
	{"≤", "<="}, {"≥", ">="}, {"≠", "!="}, {"<", "<"}, {">", ">"}, {"=", "="},
}

func cutSign(s string) (sign, rest string) {
	for _, spelling := range signs {
		if rest, found := strings.CutPrefix(s, spelling[0]); found {
			return spelling[1], trim(rest)
		}
	}
	return "", s
}

func isQuote(r rune) bool { return r == '"' || r == '“' || r == '”' || r == '„' }

// quotedLength returns the length of the quoted text that s starts with, or 0. Straight quotes may hold curly ones.
func quotedLength(s string) int {
	first, size := utf8.DecodeRuneInString(s)
	if !isQuote(first) {
		return 0
	}
	escaped := false
	for i, r := range s[size:] {
		if !escaped && (r == '"' || first != '"' && isQuote(r)) {
			return size + i + utf8.RuneLen(r)
		}
		escaped = !escaped && r == '\\'
	}
	return 0
}

// unquote returns the text in quotes, if that is all of s.
func unquote(s string) (inner string, ok bool) {
	if s == "" || quotedLength(s) != len(s) {
		return "", false
	}
	_, opening := utf8.DecodeRuneInString(s)
	_, closing := utf8.DecodeLastRuneInString(s)
	inner = s[opening : len(s)-closing]
	if !strings.Contains(inner, `\`) {
		return inner, true
	}
	v, err := value.ParseString(`"` + inner + `"`)
	return v.Text(), err == nil
}

// splitList cuts s at the commas that separate terms.
func (c *column) splitList(s string) (parts []string, err error) {
	if _, rest := cutSign(s); !strings.Contains(s, ",") || isDate(rest) {
		return []string{s}, nil
	}
	start := 0
	for i := 0; i <= len(s); i++ {
		if n := quotedLength(s[i:]); n > 0 {
			i += n - 1
		} else if strings.IndexFunc(s[i:min(i+utf8.UTFMax, len(s))], isQuote) == 0 {
			return nil, errStrayQuotes(s)
		} else if i == len(s) || s[i] == ',' && !betweenDigits(s, i) {
			more, err := c.splitDigits(trim(s[start:i]))
			if err != nil {
				return nil, err
			}
			parts = append(parts, more...)
			start = i + 1
		}
	}
	return parts, nil
}

func betweenDigits(s string, i int) bool {
	return i > 0 && i+1 < len(s) && isDigit(s[i-1]) && isDigit(s[i+1])
}

var thousands = regexp.MustCompile(`,\d\d\d\b`)

// splitDigits decides whether the commas between the digits of s are part of a number or make a list.
func (c *column) splitDigits(s string) ([]string, error) {
	if !strings.Contains(s, ",") || strings.Contains(s, "..") || strings.ContainsFunc(s, isQuote) {
		return []string{s}, nil
	}
	sign, number := cutSign(s)
	if !sheet.IsNumber(number) {
		if sign == "" && !thousands.MatchString(s) || c.Type.Kind == types.Text {
			return strings.Split(s, ","), nil
		}
		return []string{s}, nil
	}
	hasUnit := strings.Trim(number, "-0123456789.,") != ""
	compared := sign != "" && (c.separator == ';' || thousands.MatchString(s))
	if c.Notation != "" || c.Type.Kind != types.Text && (hasUnit || compared) {
		return []string{s}, nil
	}
	if c.Type.Kind == types.Text {
		return nil, errTextOrList(s, strings.ReplaceAll(s, ",", ", "))
	}
	notation := types.DecimalComma
	if thousands.MatchString(s) && c.separator != ';' {
		notation = types.DecimalPoint
	}
	return nil, fmt.Errorf("%s could be one number or a list; for a list, put a space after each comma; "+
		"for a number, %s", quote(s), c.declaring("number with "+string(notation)))
}

// parseTerm reads one part of a cell.
func (c *column) parseTerm(s, cell string) (term writtenTerm, err error) {
	sign, rest := cutSign(s)
	switch {
	case rest == "" || isDash(rest):
		return term, fmt.Errorf("%s lacks a value; `-` matches anything only by itself", quote(cell))
	case c.choices[s]:
		return exactly(operand{Cell: sheet.Cell{Text: s}, marked: types.Text}), nil
	case sign == "!=", negation.MatchString(s):
		return term, errNegationInList(cell)
	case sign == "=>" || sign == "=<":
		return term, fmt.Errorf("%s is not a comparison; write %s", quote(s), quote(sign[1:]+"= "+rest))
	case sign == "" && strings.Contains("[]()", s[:1]):
		return c.parseRange(s, cell)
	}
	o, err := parseOperand(rest, cell)
	o.isEnd = sign != "" && sign != "="
	switch sign {
	case "<", "<=":
		return writtenTerm{high: &o, highOpen: sign == "<"}, err
	case ">", ">=":
		return writtenTerm{low: &o, lowOpen: sign == ">"}, err
	}
	return exactly(o), err
}

func (c *column) parseRange(s, cell string) (term writtenTerm, err error) {
	last := s[len(s)-1]
	from, to, found := strings.Cut(s[1:max(1, len(s)-1)], "..")
	if !found || !strings.ContainsRune("[])", rune(last)) || s[0] == ')' || strings.HasPrefix(to, ".") {
		return term, errNotRange(cell)
	}
	from, to = trim(from), trim(to)
	if from == "" || to == "" {
		return term, fmt.Errorf("%s lacks an end; for a range with only one, write a comparison such as `>= 65`", quote(s))
	}
	low, lowErr := parseOperand(from, cell)
	high, highErr := parseOperand(to, cell)
	low.isEnd = true
	high.isEnd = true
	return writtenTerm{&low, &high, s[0] != '[', last != ']'}, cmp.Or(lowErr, highErr)
}

var constructor = regexp.MustCompile(`(?i)^(date and time|date|time)\s*\((.*)\)$`)

// parseMarked reads a value in quotes or in date("…"), date and time("…") or time("…").
func parseMarked(s string) (o operand, ok bool) {
	o.marked = types.Text
	if strings.HasSuffix(s, ")") {
		if m := constructor.FindStringSubmatch(s); m != nil {
			o.marked = types.Time
			if strings.EqualFold(m[1], "date") {
				o.marked = types.Date
			}
			s = trim(m[2])
		}
	}
	o.Text, ok = unquote(s)
	return o, ok
}

func parseOperand(s, cell string) (operand, error) {
	if o, ok := parseMarked(s); ok {
		return o, nil
	}
	return operand{Cell: sheet.Cell{Text: s}}, checkBare(s, cell)
}
