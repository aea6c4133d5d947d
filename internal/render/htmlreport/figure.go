package htmlreport

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/audit/backtest"
)

// figure writes a delta with its sign and its thousands. A long fraction is cut, and ends in an ellipsis.
func figure(delta backtest.Value) string {
	digits, negative := strings.CutPrefix(string(delta), "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	n, ok := new(big.Int).SetString(whole, 10)
	if !ok || digits == "0" {
		return digits
	}
	places := 4
	if n.Sign() == 0 {
		places += len(fraction) - len(strings.TrimLeft(fraction, "0"))
	}
	if len(fraction) > places {
		fraction = fraction[:places] + "…"
	}
	text := strings.TrimSuffix(humanize.BigComma(n)+"."+fraction, ".")
	if negative {
		return "−" + text
	}
	return "+" + text
}

// bound writes the bound of a bucket, which has one digit that is not 0, in a few characters.
func bound(v backtest.Value) string {
	n, _ := strconv.ParseFloat(string(v), 64)
	return strings.ReplaceAll(strconv.FormatFloat(n, 'g', -1, 64), "-", "−")
}
