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
	// ambiguous matches 1.234 and 1,234, whose separator groups thousands in some countries and is decimal in others.
	ambiguous = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	// formatted matches a number as a spreadsheet displays it, with a currency sign, grouping or a percent sign.
	formatted = regexp.MustCompile(`^[-−(]?(\p{Sc}\s?)?[-−]?(\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+|\d*)` +
		`([.,]\d+)?([eE][-+]\d+)?(\s?(%|\p{Sc}))?[-)]?$`)

	booleans = map[string]bool{
		"true":  true,
		"yes":   true,
		"y":     true,
		"1":     true,
		"false": false,
		"no":    false,
		"n":     false,
		"0":     false,
	}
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

// A survey summarizes the non-empty cells of a column.
type survey struct {
	// How many cells there are, and how many of them can be read in each way.
	cells, numbers, booleans, commaNumbers, formatted int

	leadingZero    bool // some number has a leading zero
	separatorKnown bool // some cell shows which separator is the decimal one

	notNumber  example // the first cell that is not a plain number
	punctuated example // the first cell that has digits and is not a plain integer
	notBoolean example
}

// An example is a cell to quote in a message.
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
	isNumber := value.SpellsNumber(cell)
	digits := strings.TrimPrefix(cell, "-")
	s.leadingZero = s.leadingZero || isNumber && len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
	if isNumber && len(digits) <= value.MaxDigits+1 {
		s.numbers++
	} else {
		s.notNumber.set(cell, line)
	}
	if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
		s.booleans++
	} else {
		s.notBoolean.set(cell, line)
	}
	if s.formatted+1 < s.cells || !strings.ContainsAny(cell, "0123456789") {
		return // it is text, however the rest are written
	}
	if isNumber && !strings.Contains(cell, ".") {
		s.formatted = s.formatted + 1
		s.commaNumbers = s.commaNumbers + 1
		return
	}
	s.punctuated.set(cell, line)
	s.separatorKnown = s.separatorKnown || !ambiguous.MatchString(cell)
	if isNumber || formatted.MatchString(cell) {
		s.formatted++
	}
	if commaNumber.MatchString(cell) && strings.Count(cell, ".") < 2 {
		s.commaNumbers++
	}
}

// decide returns the column's type, or an error if its cells could be read in two ways.
func (s *survey) decide(key string, separator rune, note func(string)) (Type, error) {
	unclear := func(e example, why string) error {
		return fmt.Errorf("line %d: the %s %.60q %s\nhint: say how to read the column, "+
			"with --column %[2]s=number, --column %[2]s=decimal-comma or --column %[2]s=text",
			e.line, key, e.cell, why)
	}
	switch {
	case s.cells == 0 || s.leadingZero:
		return Text, nil
	case s.booleans == s.cells:
		return Boolean, nil
	case 2*s.booleans >= s.cells:
		// As text, "false" would be true.
		return "", fmt.Errorf(
			"line %d: the %s %.60q is neither true nor false, as its other cells are\n"+
				"hint: say how to read the column, with --column %[2]s=boolean or --column %[2]s=text",
			s.notBoolean.line, key, s.notBoolean.cell)
	case s.formatted == s.cells && s.punctuated.line != 0 && !s.separatorKnown &&
		(separator == ';' || s.numbers < s.cells):
		return "", unclear(s.punctuated, "could have a decimal mark or a thousands mark")
	case s.numbers == s.cells:
		return Number, nil
	case s.commaNumbers == s.cells && separator != ',' && s.punctuated.line != 0:
		return DecimalComma, nil
	case s.formatted == s.cells && s.punctuated.line != 0:
		return "", unclear(s.notNumber,
			"looks like a number with separators, a sign of currency or percent, an unusual minus or an exponent")
	case 2*s.numbers >= s.cells:
		note(fmt.Sprintf("the column %s is read as text, because line %d has %.60q; "+
			"--column %[1]s=number refuses such rows instead", key, s.notNumber.line, s.notNumber.cell))
	}
	return Text, nil
}
