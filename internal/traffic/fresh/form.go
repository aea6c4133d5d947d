package fresh

import (
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// This file says what a value's own text shows.

// A strength says how unlikely another value is to equal a fresh one by chance. It decides where that is substituted.
type strength uint8

const (
	notFresh strength = iota
	weak              // such as 7: only where an id of the same kind of thing belongs
	medium            // such as 81723645: wherever any id belongs
	strong            // such as ord_8f3a1c: in any whole value and, from distinctiveLength on, inside any text
)

const (
	distinctiveLength = 8
	tokenDigits       = 16 // a number this long equals no count and no amount by chance
	maxLength         = 4096
)

// missingValues are what a program prints for a value that it lacks.
var missingValues = []string{"0", "null", "nil", "none", "undefined", "nan", "00000000-0000-0000-0000-000000000000"}

// Missing reports whether text is empty, or is what a program prints for a value that it lacks.
func Missing(text string) bool { return text == "" || oneOf(missingValues, text) }

func strengthOf(text string) strength {
	if len(text) > maxLength || Missing(text) || redact.HasPlaceholder(text) {
		return notFresh
	}
	digits, letters := 0, 0
	for _, r := range text {
		switch {
		case '0' <= r && r <= '9':
			digits++
		case r <= ' ' || r == 0x7f || r == '"' || r == '\\':
			return notFresh
		case unicode.IsLetter(r):
			letters++
		}
	}
	switch {
	case digits+letters == 0, digits+letters < len(text) && value.SpellsNumber(text):
		return notFresh
	case digits == len(text) && digits >= tokenDigits:
		return strong
	case digits == len(text) && digits >= 6:
		return medium
	case digits < len(text) && (len(text) >= distinctiveLength || len(text) >= 4 && digits > 0 && letters > 0):
		return strong
	}
	return weak
}

// Distinctive reports whether text is too long to equal a fresh value by chance.
func Distinctive(text string) bool { return strengthOf(text) > weak }

// CouldBeGenerated distinguishes two ids from two words, such as the plans "gold" and "silver".
func CouldBeGenerated(recorded, live string) bool {
	return strings.ContainsFunc(recorded, unicode.IsDigit) || strings.ContainsFunc(live, unicode.IsDigit) ||
		len(recorded) == len(live) && len(live) >= distinctiveLength
}

// SameForm reports whether one generator could have made two ids. A UUID does not become a number, a long id does not
// lose half its length, and ord_ does not become usr_.
func SameForm(recorded, live string) bool {
	if isDigits(recorded) && isDigits(live) {
		return true
	}
	shorter, longer := min(len(recorded), len(live)), max(len(recorded), len(live))
	was, now := typePrefix(recorded), typePrefix(live)
	return IsUUID(recorded) == IsUUID(live) && (longer < distinctiveLength || 2*shorter > longer) &&
		(was == now || was == "" || now == "")
}

// typePrefix returns the lower-case word and the underscore with which an id starts, or "".
func typePrefix(id string) string {
	const shortest = 2
	n := len(id) - len(strings.TrimLeftFunc(id, func(r rune) bool { return 'a' <= r && r <= 'z' }))
	if n < shortest || n == len(id) || id[n] != '_' {
		return ""
	}
	return id[:n+1]
}

// UUIDLength is the length of a UUID with its hyphens.
const UUIDLength = 36

// IsUUID reports whether text is a UUID of any version, with its hyphens.
func IsUUID[T string | []byte](text T) bool {
	if len(text) != UUIDLength {
		return false
	}
	for i := range UUIDLength {
		c := text[i]
		isHex := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f'
		if hyphen := i == 8 || i == 13 || i == 18 || i == 23; hyphen && c != '-' || !hyphen && !isHex {
			return false
		}
	}
	return true
}

// IsRandomUUID reports whether text is a UUID of a version that is made from randomness or the time. Versions 3 and 5
// are hashes of a name, and are the same in every run.
func IsRandomUUID(text string) bool {
	const version, variant = 14, 19
	return IsUUID(text) && strings.IndexByte("1467", text[version]) >= 0 &&
		strings.IndexByte("89abAB", text[variant]) >= 0
}

// NextUUID returns the offset of the first UUID in text that starts at or after from, or -1.
func NextUUID(text string, from int) int {
	const firstHyphen = 8
	for from+UUIDLength <= len(text) {
		i := strings.IndexByte(text[from+firstHyphen:], '-')
		if i < 0 || from+i+UUIDLength > len(text) {
			break
		}
		from += i
		if text[from+13] == '-' && IsUUID(text[from:from+UUIDLength]) {
			return from
		}
		from++
	}
	return -1
}

// IsAlphanumeric reports whether c is an ASCII letter or digit.
func IsAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// AfterEscape reports whether a percent escape ends at an offset in text.
func AfterEscape(text string, at int) bool {
	return at >= 3 && text[at-3] == '%' && IsAlphanumeric(text[at-2]) && IsAlphanumeric(text[at-1])
}

func startsWord(text string, at int) bool {
	return at == 0 || !IsAlphanumeric(text[at-1]) || AfterEscape(text, at)
}

func endsWord(text string, at int) bool { return at == len(text) || !IsAlphanumeric(text[at]) }

// inDecimal reports whether text[start:end] is a short whole part or fraction of a decimal number.
func inDecimal(text string, start, end int) bool {
	isPoint := func(at int) bool {
		return 0 < at && at+1 < len(text) && text[at] == '.' && isDigit(text[at-1]) && isDigit(text[at+1])
	}
	return end-start < distinctiveLength && (isPoint(start-1) || isPoint(end)) && isDigits(text[start:end])
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }
