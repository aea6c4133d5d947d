package compare

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file recognises, in text, the values that a calibration never excuses. See [Learning].

var booleanWords = []string{"true", "false", "yes", "no", "on", "off"}

func isBoolean(at *proto.Site, was, now string) bool {
	isWord := func(text string) bool { return slices.Contains(booleanWords, strings.ToLower(text)) }
	isBit := func(text string) bool { return text == "0" || text == "1" }
	return isWord(was) || isWord(now) || isBit(was) && isBit(now) && fresh.HoldsFlag(at)
}

const (
	currencyPattern = `(\p{Sc}|(\b|\d)(USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|SGD|INR|BRL|MXN|SEK|NOK|DKK|PLN|ZAR)\b)`
	// restOfAmount is what may lie between the digits that changed and their currency, as in $1,234.50.
	restOfAmount = `[-+]?[\d.,' \x{a0}\x{202f}]*`
)

var (
	currency       = regexp.MustCompile(currencyPattern)
	currencyBefore = regexp.MustCompile(currencyPattern + ` ?` + restOfAmount + `$`)
	currencyAfter  = regexp.MustCompile(`^` + restOfAmount + currencyPattern)
)

// isAmount reports whether a part of a line is a quantity, by its name or by a currency beside it.
func isAmount(at *proto.Site, c *cursor, s span, shape baseline.Shape, random bool) bool {
	if random {
		return shape == baseline.Number && fresh.HoldsAmount(at)
	}
	if shape != baseline.Number && shape != baseline.SignedNumber {
		was, _ := s.texts(c)
		return shape != baseline.Duration && shape != baseline.Time && hasDigit(was) && fresh.HoldsAmount(at)
	}
	const looked = 32
	return fresh.HoldsAmount(at) || currencyBefore.MatchString(c.was[max(0, s.start-looked):s.start]) ||
		currencyAfter.MatchString(c.was[s.end:min(len(c.was), s.end+looked)])
}
