package sheet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/currency"
	"golang.org/x/text/width"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A numeral is a number as a person or a spreadsheet writes it. Its value may depend on the notation.
type numeral struct {
	digits   string // with their decimal and grouping marks
	negative bool
	percent  bool
	currency string
	exponent int

	scientific bool
	decorated  bool // it has more than digits, marks and a leading "-"
	// unusual is set for what is a number only in a column that is declared to have them: +4912, 1E5, ALL 20.
	unusual bool
	// asPoint and asComma say whether the digits can be read with each decimal mark.
	asPoint, asComma bool
}

// parseNumeral reports false if s is not a number in any notation.
func parseNumeral(s string) (n numeral, ok bool) {
	const longest = 256
	if len(s) > longest || !mayBeNumeral(s) {
		return n, false
	}
	// The full-width digits that East Asian keyboards type all start with these bytes.
	if strings.Contains(s, "\xef\xbc") {
		if narrow := width.Narrow.String(s); narrow != s {
			n, ok = parseNumeral(narrow)
			n.decorated = true
			return n, ok
		}
	}
	start := strings.IndexFunc(s, isDigit)
	if start < 0 {
		return accountingZero(s)
	}
	end := strings.LastIndexFunc(s, isDigit) + 1
	if start > 0 && (s[start-1] == '.' || s[start-1] == ',') && !endsInLetter(s[:start-1]) {
		start--
	}
	n.digits = s[start:end]
	if e := strings.IndexAny(n.digits, "eE"); e > 0 {
		exponent, err := strconv.ParseInt(n.digits[e+1:], 10, 8)
		if err != nil {
			return n, false
		}
		n.unusual = isDigit(rune(n.digits[e+1]))
		n.exponent = int(exponent)
		n.scientific = true
		n.digits = n.digits[:e]
	}
	n.asPoint = isGrouped(n.digits, '.')
	n.asComma = isGrouped(n.digits, ',')
	before, after := s[:start], s[end:]
	n.decorated = n.scientific || before != "" && before != "-" || after != ""
	ok = (n.asPoint || n.asComma) && n.readAffixes(before, after)
	return n, ok
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func endsInLetter(s string) bool {
	r, _ := utf8.DecodeLastRuneInString(s)
	return unicode.IsLetter(r)
}

// accountingZero reads "$ -", which is how the accounting format shows 0.
func accountingZero(s string) (numeral, bool) {
	sign := strings.TrimSpace(strings.Trim(s, "-"))
	r, size := utf8.DecodeRuneInString(sign)
	ok := size == len(sign) && len(s) > size && isCurrencySign(r)
	return numeral{digits: "0", currency: sign, decorated: true, asPoint: true, asComma: true}, ok
}

// readAffixes reads what surrounds the digits: one sign or a pair of parentheses, and a currency or a percent sign.
func (n *numeral) readAffixes(before, after string) bool {
	if before == "" && after == "" {
		return true
	}
	signs := 0
	if strings.Contains(before, "(") && strings.Contains(after, ")") {
		before = strings.Replace(before, "(", "", 1)
		after = strings.Replace(after, ")", "", 1)
		n.negative = true
		signs++
	}
	if rest, found := strings.CutPrefix(before, "+"); found {
		before = rest
		n.unusual = true
		signs++
	}
	isSpaceOrMinus := func(r rune) bool {
		if r == '-' || r == '−' || r == '–' {
			n.negative = true
			signs++
			return true
		}
		return unicode.IsSpace(r)
	}
	before = strings.TrimRightFunc(strings.TrimLeftFunc(before, isSpaceOrMinus), isSpaceOrMinus)
	after = strings.TrimRightFunc(strings.TrimLeftFunc(after, isSpaceOrMinus), isSpaceOrMinus)
	switch unit := before + after; {
	case signs > 1 || before != "" && after != "":
		return false
	case unit == "":
		return true
	case unit == "%":
		n.percent = true
		return true
	default:
		n.currency = unit
		n.unusual = n.unusual || !strings.ContainsFunc(unit, isCurrencySign)
		return isCurrency(unit)
	}
}

func isCurrencySign(r rune) bool { return unicode.Is(unicode.Sc, r) }

// isCurrency accepts a sign ($, R$), an ISO 4217 code, and a few abbreviations.
func isCurrency(unit string) bool {
	sign := strings.TrimLeftFunc(unit, unicode.IsUpper)
	if r, size := utf8.DecodeRuneInString(sign); size == len(sign) && isCurrencySign(r) {
		return len(unit)-size <= 3
	}
	switch strings.TrimSuffix(unit, ".") {
	case "kr", "zł", "Kč", "Ft", "Fr", "Rs", "lei":
		return true
	}
	_, err := currency.ParseISO(unit)
	return err == nil && sign == ""
}

// isGrouped reports whether digits is a number with the given decimal mark. Its whole part may be in groups of three,
// or in the Indian way, with one kind of mark between them.
func isGrouped(digits string, decimal byte) bool {
	whole := digits
	if i := strings.IndexByte(digits, decimal); i >= 0 {
		whole = digits[:i]
		if i+1 == len(digits) || !allDigits(digits[i+1:]) {
			return false
		}
	}
	if allDigits(whole) {
		return true
	}
	first := strings.IndexFunc(whole, func(r rune) bool { return !isDigit(r) })
	mark, size := utf8.DecodeRuneInString(whole[first:])
	if first == 0 || first > 3 || whole[0] == '0' || !strings.ContainsRune(".,'’ \u00a0\u202f\u2009", mark) {
		return false
	}
	middle := 3
	if mark == ',' && first < 3 && strings.IndexByte(whole[first+1:], ',') == 2 {
		middle = 2
	}
	for rest := whole[first+size:]; ; {
		group, more, found := strings.Cut(rest, whole[first:first+size])
		if !found {
			return len(group) == 3 && allDigits(group)
		} else if len(group) != middle || !allDigits(group) {
			return false
		}
		rest = more
	}
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return true
}

// isAmbiguous reports whether n has two values, as 1.250 and 1,250 have.
func (n numeral) isAmbiguous() bool {
	return n.asPoint && n.asComma && strings.ContainsAny(n.digits, ".,")
}

// isPlain reports whether n is only digits, points, commas and a leading "-".
func (n numeral) isPlain() bool {
	return !n.decorated && strings.Trim(n.digits, "0123456789.,") == ""
}

var errShortened = errors.New("has lost digits: a spreadsheet shortened it when it saved the file; " +
	"format the column as text or as a plain number, and save it again")

// value reads n in a notation.
func (n numeral) value(notation types.Notation) (value.Value, error) {
	decimal, fits := ".", n.asPoint
	if notation == types.DecimalComma {
		decimal, fits = ",", n.asComma
	}
	if !fits {
		return value.Value{}, fmt.Errorf("is not a number with a %s", notation)
	}
	whole, fraction, _ := strings.Cut(n.digits, decimal)
	if !allDigits(whole) {
		whole = strings.Join(strings.FieldsFunc(whole, func(r rune) bool { return !isDigit(r) }), "")
	}
	// Zeros that an exponent adds stand for digits that were dropped, if the number is as long as those that a
	// spreadsheet shortens by itself or has the decimals of a rounded display. Programs do write 1e+05 exactly.
	const shortenedFrom = 11
	if n.exponent > len(fraction) && (n.exponent >= shortenedFrom || len(fraction) >= 2) {
		return value.Value{}, errShortened
	}
	point := len(whole) + n.exponent
	if n.percent {
		point -= 2
	}
	v, err := parseNumber(withPointAt(whole+fraction, point))
	if err != nil {
		return v, err
	}
	if n.negative {
		v = value.Neg(v)
	}
	return v, nil
}

// withPointAt puts a decimal point after so many of the digits, adding zeros if that is outside them.
func withPointAt(digits string, point int) string {
	switch {
	case point <= 0:
		return "0." + strings.Repeat("0", -point) + digits
	case point >= len(digits):
		return digits + strings.Repeat("0", point-len(digits))
	}
	return digits[:point] + "." + digits[point:]
}

// IsNumber reports whether s is a number in some notation.
func IsNumber(s string) bool {
	_, ok := parseNumeral(s)
	return ok
}
