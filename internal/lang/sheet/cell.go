// Package sheet reads CSV files as people save them, and keeps text from acting as
// a formula in the ones that we write. Start at [NewReader] or [Inert].
package sheet

import (
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Inert returns text with an apostrophe before it if a spreadsheet would run it as
// a formula. A rule's CSV export depends on this, so its answers never change.
func Inert(text string) string {
	first := strings.TrimLeft(text, " \n")
	if first != "" && strings.IndexByte("=+-@\t\r", first[0]) >= 0 && !value.SpellsNumber(text) {
		return "'" + text
	}
	return text
}
