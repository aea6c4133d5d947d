// Package formula keeps text from being run as a formula in the CSV files that reprise writes.
package formula

import (
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Escape returns text with an apostrophe before it if a spreadsheet would run it as a formula.
// A rule's CSV export uses it, so it is frozen with the instruction set.
func Escape(text string) string {
	first := strings.TrimLeft(text, " \n")
	if first != "" && strings.IndexByte("=+-@\t\r", first[0]) >= 0 && !value.SpellsNumber(text) {
		return "'" + text
	}
	return text
}
