package sheet

import (
	"cmp"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
)

// Loose returns a form that a cell's text shares with the text of its value under any declared type, given its decimal
// mark and its order of day and month. So Yes, true and 1 have one form, and so have 25/4/1980 and 1980-04-25.
func Loose(text string, mark, order types.Notation) string {
	s := Cell{Text: text}.Trimmed()
	if truth, ok := BooleanWord(s); ok && truth {
		return "1"
	} else if ok {
		return "0"
	}
	if !strings.ContainsFunc(s, isDigit) {
		return foldChoice(s)
	}
	if n, ok := parseNumeral(s); ok {
		if !n.asPoint {
			mark = types.DecimalComma
		} else if !n.asComma {
			mark = types.DecimalPoint
		}
		if v, err := n.value(mark); err == nil {
			return v.String()
		}
	}
	d, err := parseDate(s)
	if err != nil {
		return foldChoice(s)
	}
	if d.dayFirst == "" {
		order = types.MonthFirst
	} else if d.monthFirst == "" {
		order = types.DayFirst
	}
	instant, _ := readTime(s, order)
	date, _ := readDate(s, order)
	return cmp.Or(instant, date, foldChoice(s))
}
