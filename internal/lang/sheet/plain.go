package sheet

import "github.com/reprise/reprise/internal/value"

// A plainNumber describes text that is an optional "-", digits, and perhaps "." and more digits. Most numbers are
// written so, and every cell of a batch is tested, so they do not go through [parseNumeral].
type plainNumber struct {
	whole, fraction int // how many digits each has
	startsWithZero  bool
}

func scanPlain(s string) (p plainNumber, ok bool) {
	if s != "" && s[0] == '-' {
		s = s[1:]
	}
	for p.whole < len(s) && s[p.whole]-'0' <= 9 {
		p.whole++
	}
	if p.whole == 0 {
		return p, false
	}
	p.startsWithZero = s[0] == '0'
	if p.whole == len(s) {
		return p, true
	}
	p.fraction = len(s) - p.whole - 1
	return p, s[p.whole] == '.' && p.fraction > 0 && allDigits(s[p.whole+1:])
}

// isAmbiguous reports whether the point could also group thousands.
func (p plainNumber) isAmbiguous() bool { return p.fraction == 3 && p.whole <= 3 && !p.startsWithZero }

// isQuantity reports false for what is likelier to be an identifier: 02134, or more digits than a number can have.
func (p plainNumber) isQuantity() bool {
	return (p.whole == 1 || !p.startsWithZero) && p.whole+p.fraction <= value.MaxDigits
}

// addPlain is add for a plain number.
func (e *evidence) addPlain(text string, line int, p plainNumber) {
	if p.fraction > 0 {
		e.add(text, line, true, p.isAmbiguous(), true)
	}
}

// mayBeNumeral quickly rules out most words and dates.
func mayBeNumeral(s string) bool {
	const mostLetters = 4 // a currency's code, and an exponent's e
	letters := 0
	for i := range len(s) {
		if (s[i]|0x20)-'a' < 26 {
			letters++
		}
		joinsDigits := (s[i] == '-' || s[i] == '/') && 0 < i && i < len(s)-1 && s[i-1]-'0' <= 9 && s[i+1]-'0' <= 9
		if letters > mostLetters || joinsDigits {
			return false
		}
	}
	return true
}
