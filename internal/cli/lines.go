package cli

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/ledger"
)

const linesUsage = "only the records from line A to line B, as `A-B`; either end may be left out"

// parseLines reads --lines. An empty flag is the whole log.
func parseLines(text string) (scan ledger.ScanOptions, err error) {
	if text == "" {
		return scan, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	ok := text != "-"
	number := func(text string) int64 {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		ok = ok && (text == "" || err == nil && n > 0)
		return n
	}
	scan.From, scan.To = number(from), number(to)
	if !ok || scan.To != 0 && scan.To < scan.From {
		return scan, usagef("--lines takes a range such as 1-5000, counting from 1, not %q", text)
	}
	return scan, nil
}
