// Package spelled recognizes text that a person would read as a number, such as "1,200" or "$5". The compiler and
// the VM use it to stop a rule that treats such text as a number, so it is frozen with the instruction set.
package spelled

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

const longest = 64

var displayed = regexp.MustCompile(`^(\(?)([-+−]?)(?:[$€£¥₹] ?)?([-−]?)` +
	`((?:\d{1,3}(?:[,.' \x{a0}\x{202f}]\d{2,3})*[,.' \x{a0}\x{202f}]\d{3}|\d+)(?:[.,]\d+)?|\.\d+)` +
	`(?:[ \x{a0}]?[%$€£])?(\)?)$`)

// split returns the digits of a displayed number, with their separators, and whether it is negative.
func split(text string) (digits string, negative bool) {
	if len(text) > longest || !strings.ContainsAny(text, "0123456789") {
		return "", false
	}
	m := displayed.FindStringSubmatch(ucd.Trim(text))
	if m == nil || len(m[1]) != len(m[5]) {
		return "", false
	}
	return m[4], m[1] != "" || m[3] != "" || m[2] != "" && m[2] != "+"
}

// IsNumber reports whether text is a number, plain or with separators, a currency sign or a percent sign.
func IsNumber(text string) bool {
	digits, _ := split(text)
	return digits != ""
}

// Is reports whether text spells the number n, with a decimal point or with a decimal comma.
func Is(text string, n value.Value) bool {
	digits, negative := split(text)
	if digits == "" {
		return false
	}
	return slices.ContainsFunc([]rune{'.', ','}, func(mark rune) bool {
		v, ok := read(digits, mark)
		if negative {
			v = value.Neg(v)
		}
		return ok && value.Equal(v, n)
	})
}

// read takes mark as the decimal mark, and any other separator as one between thousands.
func read(digits string, mark rune) (value.Value, bool) {
	whole, fraction, hasMark := strings.Cut(digits, string(mark))
	groups := strings.FieldsFunc(whole, func(r rune) bool { return r < '0' || r > '9' })
	if len(groups) > 1 && len(groups[len(groups)-1]) != 3 {
		return value.Int(0), false
	}
	plain := "0" + strings.Join(groups, "")
	if hasMark {
		plain += "." + fraction
	}
	v, err := value.ParseNumber(plain)
	if err != nil {
		return value.Int(0), false
	}
	return v, true
}
