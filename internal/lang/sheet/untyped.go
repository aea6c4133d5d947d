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

// isPlainNumber reports whether s is a number in plain digits that is not likely to be an identifier.
func isPlainNumber(s string) bool {
	return value.SpellsNumber(s) && !hasLeadingZero(s) && len(strings.TrimPrefix(s, "-")) <= value.MaxDigits+strings.Count(s, ".")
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
	switch {
	case cell.Kind == Number, cell.Kind == Written && !strings.Contains(s, ".") && isPlainNumber(s):
		u.numbers++
		return
	case cell.Kind != Written:
		return
	}
	n, ok := parseNumeral(s)
	switch {
	case !ok || n.unusual:
		return
	case isPlainNumber(s):
		c.evidence.add(s, line, n.asPoint, n.asComma, n.isAmbiguous())
	case value.SpellsNumber(s), hasLeadingZero(s):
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
		if n, ok := parseNumeral(s); ok && (isPlainNumber(s) || c.hasDecimalComma(s, n)) {
			return n.value(c.notation)
		}
	}
	return ByItself(cell, ','), nil
}

// ByItself reads a cell of a column that has no type and has not been observed. It never fails: what is in doubt in
// a table with this separator stays text.
func ByItself(cell Cell, separator rune) value.Value {
	s := cell.Plain()
	switch {
	case s == "":
		return value.Value{}
	case cell.Kind == Code:
	case isPlainNumber(s):
		if cell.Kind == Written && separator != ',' && strings.Contains(s, ".") && isGrouped(strings.TrimPrefix(s, "-"), ',') {
			break
		}
		if v, err := value.ParseNumber(s); err == nil {
			return v
		}
	case strings.EqualFold(s, "true"):
		return value.Bool(true)
	case strings.EqualFold(s, "false"):
		return value.Bool(false)
	}
	return value.Text(s)
}
