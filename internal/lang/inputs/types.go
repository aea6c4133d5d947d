package inputs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Type is how the cells of a column are read.
type Type string

// The types. An empty cell is null, in all but a column of text.
const (
	Text         Type = "text"
	Number       Type = "number"
	DecimalComma Type = "decimal-comma" // a number written 1.234,5
	Boolean      Type = "boolean"
)

// ParseType reads the name of a type.
func ParseType(name string) (Type, error) {
	switch t := Type(strings.ToLower(name)); t {
	case Text, Number, DecimalComma, Boolean:
		return t, nil
	}
	return "", fmt.Errorf("%q is not text, number, decimal-comma or boolean", name)
}

var (
	pointGrouped = regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	commaNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$`)
	// eitherWay is 1.234 or 1,234, which is a thousand times more in some countries than in others.
	eitherWay = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	// dressed is a number as a spreadsheet displays it.
	dressed = regexp.MustCompile(`^[-−(]?(\p{Sc}\s?)?[-−]?(\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+|\d*)([.,]\d+)?([eE][-+]\d+)?(\s?(%|\p{Sc}))?[-)]?$`)

	booleans  = map[string]bool{"true": true, "yes": true, "y": true, "1": true, "false": false, "no": false, "n": false, "0": false}
	fromComma = strings.NewReplacer(".", "", ",", ".")
)

func (t Type) read(cell string) (value.Value, error) {
	if t == Text {
		return value.Text(cell), nil
	}
	cell = strings.Replace(strings.TrimSpace(cell), "−", "-", 1)
	switch {
	case cell == "":
		return value.Value{}, nil
	case t == Boolean:
		if b, ok := booleans[strings.ToLower(cell)]; ok {
			return value.Bool(b), nil
		}
		return value.Value{}, errors.New("is not true, false, yes, no, 1 or 0")
	case t == DecimalComma && !commaNumber.MatchString(cell):
		return value.Value{}, errors.New("is not a number with a decimal comma")
	case t == DecimalComma:
		cell = fromComma.Replace(cell)
	case strings.Contains(cell, ",") && pointGrouped.MatchString(cell):
		cell = strings.ReplaceAll(cell, ",", "")
	}
	v, err := value.ParseNumber(cell)
	if errors.Is(err, value.ErrNotNumber) {
		return v, errors.New("is not a number")
	} else if err != nil {
		return v, fmt.Errorf("cannot be used: %w", err)
	}
	return v, nil
}

// A survey is what the cells of a column that are not empty have been.
type survey struct {
	cells, numbers, booleans, commaNumbers, dressed int
	padded, clear                                   bool // one has a leading zero; one shows which mark is the decimal one
	odd, marked, notBoolean                         example
}

type example struct {
	cell string
	line int
}

func (e *example) set(cell string, line int) {
	if e.line == 0 {
		*e = example{strings.Clone(cell), line}
	}
}

func (s *survey) add(cell string, line int) {
	if cell == "" {
		return
	}
	s.cells++
	spelt, digits := value.SpellsNumber(cell), strings.TrimPrefix(cell, "-")
	s.padded = s.padded || spelt && len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
	if spelt && len(digits) <= value.MaxDigits+1 {
		s.numbers++
	} else {
		s.odd.set(cell, line)
	}
	if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
		s.booleans++
	} else {
		s.notBoolean.set(cell, line)
	}
	if s.dressed+1 < s.cells || !strings.ContainsAny(cell, "0123456789") {
		return // it is text, however the rest are written
	}
	if spelt && !strings.Contains(cell, ".") {
		s.dressed, s.commaNumbers = s.dressed+1, s.commaNumbers+1
		return
	}
	s.marked.set(cell, line)
	s.clear = s.clear || !eitherWay.MatchString(cell)
	if spelt || dressed.MatchString(cell) {
		s.dressed++
	}
	if commaNumber.MatchString(cell) && strings.Count(cell, ".") < 2 {
		s.commaNumbers++
	}
}

func (s *survey) decide(key string, separator rune, note func(string)) (Type, error) {
	doubt := func(e example, why string) error {
		return fmt.Errorf("line %d: the %s %.60q %s\nhint: say how to read the column, with --column %[2]s=number, --column %[2]s=decimal-comma or --column %[2]s=text",
			e.line, key, e.cell, why)
	}
	switch {
	case s.cells == 0 || s.padded:
		return Text, nil
	case s.booleans == s.cells:
		return Boolean, nil
	case 2*s.booleans >= s.cells:
		// As text, "false" would be true.
		return "", fmt.Errorf("line %d: the %s %.60q is neither true nor false, as its other cells are\nhint: say how to read the column, with --column %[2]s=boolean or --column %[2]s=text",
			s.notBoolean.line, key, s.notBoolean.cell)
	case s.dressed == s.cells && s.marked.line != 0 && !s.clear && (separator == ';' || s.numbers < s.cells):
		return "", doubt(s.marked, "could have a decimal mark or a thousands mark")
	case s.numbers == s.cells:
		return Number, nil
	case s.commaNumbers == s.cells && separator != ',' && s.marked.line != 0:
		return DecimalComma, nil
	case s.dressed == s.cells && s.marked.line != 0:
		return "", doubt(s.odd, "looks like a number with separators, a sign of currency or percent, an unusual minus or an exponent")
	case 2*s.numbers >= s.cells:
		note(fmt.Sprintf("the column %s is read as text, because line %d has %.60q; --column %[1]s=number refuses such rows instead", key, s.odd.line, s.odd.cell))
	}
	return Text, nil
}
