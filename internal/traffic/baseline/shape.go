package baseline

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// A Shape is what a value that varies must still look like.
type Shape string

// The shapes.
const (
	Time Shape = "time" // in the recorded value's spelling
	// NearTime is a time that is out by less than a minute, as one that background work has stored is.
	NearTime     Shape = "time within a minute"
	UUID         Shape = "uuid"
	Duration     Shape = "duration" // a number and a unit of time, such as 3ms
	Number       Shape = "number"   // not negative
	SignedNumber Shape = "signed number"
	Hex          Shape = "hex"   // about as long as the recorded value
	Token        Shape = "token" // about as long as the recorded value, with no white space
	Word         Shape = "word"
	Text         Shape = "text"
	Secret       Shape = "secret" // a redacted value
)

// shapes goes from the narrowest to the widest, and ends with those that two texts alone do not show.
var shapes = []Shape{Time, UUID, Duration, Number, SignedNumber, Hex, Token, Word, Text, Secret, NearTime}

// ShapeOf returns the narrowest shape that two values have, or "" if one of them is missing.
func ShapeOf(recorded, live string) Shape {
	for _, s := range shapes {
		if s != Secret && s != NearTime && s.Fits(recorded, live) {
			return s
		}
	}
	return ""
}

var (
	number   = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?([eE]-[0-9]+)?$`)
	duration = regexp.MustCompile(`^[0-9]+(\.[0-9]+)? ?(ns|µs|μs|us|ms|s)$`)
)

// Fits reports whether both values have the shape.
func (s Shape) Fits(recorded, live string) bool {
	both := func(has func(string) bool) bool { return has(recorded) && has(live) }
	switch s {
	case Time:
		was, wasTime := timestamp.At(recorded, 0)
		now, isTime := timestamp.At(live, 0)
		return wasTime && isTime && was.End == len(recorded) && now.End == len(live) &&
			timestamp.SameFormat(was, now) && !was.Numeric
	case NearTime:
		return false // see [Entries.AllowsNearTime]
	case UUID:
		return both(fresh.IsUUID[string]) && !fresh.Missing(live)
	case Duration:
		return both(duration.MatchString)
	case Number:
		return both(number.MatchString)
	case SignedNumber:
		return both(func(text string) bool { return number.MatchString(strings.TrimPrefix(text, "-")) })
	}
	if fresh.Missing(recorded) || fresh.Missing(live) {
		return false
	}
	switch s {
	case Hex:
		// A shorter token can have only these characters by chance.
		const shortest = 16
		return len(recorded) >= shortest && both(isHex) && aboutAsLong(recorded, live)
	case Token:
		return len(recorded) >= 8 && !strings.ContainsFunc(recorded+live, unicode.IsSpace) && aboutAsLong(recorded, live)
	case Word:
		return !strings.ContainsFunc(recorded+live, unicode.IsSpace)
	}
	return true
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

// aboutAsLong allows for a token whose leading zeros are dropped, or of which some characters are escaped.
func aboutAsLong(recorded, live string) bool {
	length := func(text string) int { return len(text) - 2*strings.Count(text, "%") }
	was, now := length(recorded), length(live)
	return max(was-now, now-was) <= 1+was/8
}

// Context returns the end of the text before a value, which tells that value from others in the same text. Each word
// with a digit in it becomes #, so the context is the same in messages with other numbers and ids.
func Context(before string) string {
	const looked, kept = 200, 24
	var out []rune
	for word := range splitWords(before[max(0, len(before)-looked):]) {
		if strings.ContainsAny(word, "0123456789") {
			word = "#"
		}
		out = append(out, []rune(word)...)
	}
	// It starts with a whole word, so that it reads well.
	start := max(0, len(out)-kept)
	for start > 0 && start < len(out)-1 && unicode.IsLetter(out[start-1]) && unicode.IsLetter(out[start]) {
		start++
	}
	return string(out[start:])
}

// splitWords yields each run of letters and digits, and each run of other characters.
func splitWords(text string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		for start, end := 0, 1; start < len(text); end++ {
			if end < len(text) && fresh.IsAlphanumeric(text[end]) == fresh.IsAlphanumeric(text[start]) {
				continue
			}
			if !yield(text[start:end]) {
				return
			}
			start = end
		}
	}
}
