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
	Token        Shape = "token" // about as long as the recorded value, in the characters of base64 or base64url
	Word         Shape = "word"
	Text         Shape = "text"
	Secret       Shape = "secret" // a redacted value
	// KnownID is an id that is bound elsewhere, in a place whose name does not say what it identifies.
	KnownID Shape = "known id"
)

var (
	// textShapes are those that two texts alone show, from the narrowest to the widest.
	textShapes = []Shape{Time, UUID, Duration, Number, SignedNumber, Hex, Token, Word, Text}
	shapes     = append([]Shape{Secret, NearTime, KnownID}, textShapes...)
)

// ShapeOf returns the narrowest shape that two values have, or "" if one of them is missing.
func ShapeOf(recorded, live string) Shape {
	for _, s := range textShapes {
		if s.Fits(recorded, live) {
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
	case Secret, NearTime, KnownID:
		return false // see [Entries.HasShape]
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
		return areTokens(recorded, live)
	case Word:
		return !strings.ContainsFunc(recorded+live, unicode.IsSpace)
	}
	return true
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

func areTokens(recorded, live string) bool {
	const shortest = 8
	if len(recorded) < shortest || fresh.TokenEnd(recorded, 0) < len(recorded) || fresh.TokenEnd(live, 0) < len(live) {
		return false
	}
	// Base64 can lack symbols by chance. A slash that also makes the value longer has been added to it.
	if !fresh.HasSymbols(recorded) && fresh.HasSymbols(live) && !fresh.IsPadded(live) {
		return fresh.TokenLength(recorded) == fresh.TokenLength(live)
	}
	return aboutAsLong(recorded, live)
}

// aboutAsLong allows for a token whose leading zeros are dropped.
func aboutAsLong(recorded, live string) bool {
	was, now := fresh.TokenLength(recorded), fresh.TokenLength(live)
	return max(was-now, now-was) <= 1+was/8
}
