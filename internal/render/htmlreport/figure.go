package htmlreport

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/text"
)

// figure formats a delta with a sign and thousands separators. A long fraction is shortened with an ellipsis.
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
	fraction = text.Shorten(fraction, places)
	size := strings.TrimSuffix(humanize.BigComma(n)+"."+fraction, ".")
	if negative {
		return "−" + size
	}
	return "+" + size
}

// bound formats the bound of a bucket in a few characters. A bound has only one significant digit.
func bound(v backtest.Value) string {
	n, _ := strconv.ParseFloat(string(v), 64)
	return strings.ReplaceAll(strconv.FormatFloat(n, 'g', -1, 64), "-", "−")
}
