package sheet

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// An untypedSurvey counts the cells of a column that has no type. It can only refuse the column: what a cell is does
// not depend on the others, beyond the decimal mark of a number such as 1.250.
type untypedSurvey struct {
	cells, numbers int
	displayed      example // a number as a format shows it, which would be read as text
	withComma      example // a number that is plain if the column has decimal commas
}

func hasLeadingZero(s string) bool {
	s = strings.TrimPrefix(s, "-")
	return len(s) > 1 && s[0] == '0' && isDigit(rune(s[1]))
}

// hasDecimalComma reports whether s, which is n, is plain apart from a comma that can be its decimal mark.
func (c *Column) hasDecimalComma(s string, n numeral) bool {
	return c.separator != ',' && n.isPlain() && n.asComma && strings.Contains(s, ",") && !hasLeadingZero(s) &&
		isDigit(rune(n.digits[0]))
}

func (c *Column) observeUntyped(cell Cell, s string, line int) {
	u := &c.untyped
	u.cells++
	if cell.Kind == Number {
		u.numbers++
	}
	if cell.Kind != Written {
		return
	}
	if p, ok := scanPlain(s); ok {
		if p.isQuantity() {
			u.numbers++
			c.evidence.addPlain(s, line, p)
		}
		return
	}
	switch n, ok := parseNumeral(s); {
	case !ok || n.unusual || hasLeadingZero(s):
		return
	case c.hasDecimalComma(s, n):
		c.evidence.add(s, line, n.asPoint, n.asComma, n.isAmbiguous())
		u.withComma.set(s, line)
	default:
		u.displayed.set(s, line)
	}
	u.numbers++
}

func (c *Column) settleUntyped() error {
	u := &c.untyped
	mostlyNumbers := 2*u.numbers >= u.cells
	var cell example
	switch {
	case u.displayed.exists() && mostlyNumbers:
		cell = u.displayed
	case u.withComma.exists() && (c.notation != types.DecimalComma || !mostlyNumbers):
		cell = u.withComma
	default:
		return nil
	}
	const reason = "looks like a number with separators, a sign of currency or percent, an unusual minus or an exponent"
	return &NotationError{c.declared.Key, cell.line, cell.text, reason, decimalMarks}
}

func (c *Column) readUntyped(cell Cell, s string) (value.Value, error) {
	if err := lostDigits(cell, s); err != nil {
		return value.Value{}, err
	}
	if cell.Kind == Written && c.notation == types.DecimalComma {
		p, isPlain := scanPlain(s)
		if n, ok := parseNumeral(s); ok && (isPlain && p.isQuantity() || c.hasDecimalComma(s, n)) {
			return n.value(c.notation)
		}
	}
	return ByItself(cell, ','), nil
}

// ByItself reads a cell of a column that has no type and has not been observed. It never fails: what is in doubt in
// a table with this separator stays text.
func ByItself(cell Cell, separator rune) value.Value {
	s := cell.Plain()
	switch p, isPlain := scanPlain(s); {
	case s == "":
		return value.Value{}
	case isPlain:
		inDoubt := cell.Kind == Written && separator != ',' && p.isAmbiguous()
		if v, err := value.ParseNumber(s); err == nil && p.isQuantity() && cell.Kind != Code && !inDoubt {
			return v
		}
	case strings.EqualFold(s, "true"):
		return value.Bool(true)
	case strings.EqualFold(s, "false"):
		return value.Bool(false)
	}
	return value.Text(s)
}
