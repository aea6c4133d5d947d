package timestamp

import (
	"strings"
	"time"
)

// zones are the abbreviations that have one usual meaning. Those of the United States are as in RFC 822.
var zones = [...]struct {
	standard, daylight string
	offset             time.Duration // of standard time
}{
	{"UTC", "", 0},
	{"UT", "", 0},
	{"GMT", "BST", 0},
	{"WET", "WEST", 0},
	{"CET", "CEST", 1 * time.Hour},
	{"EET", "EEST", 2 * time.Hour},
	{"SAST", "", 2 * time.Hour},
	{"MSK", "", 3 * time.Hour},
	{"HKT", "", 8 * time.Hour},
	{"SGT", "", 8 * time.Hour},
	{"AWST", "", 8 * time.Hour},
	{"JST", "", 9 * time.Hour},
	{"KST", "", 9 * time.Hour},
	{"ACST", "ACDT", 9*time.Hour + 30*time.Minute},
	{"AEST", "AEDT", 10 * time.Hour},
	{"NZST", "NZDT", 12 * time.Hour},
	{"BRT", "", -3 * time.Hour},
	{"EST", "EDT", -5 * time.Hour},
	{"CST", "CDT", -6 * time.Hour},
	{"MST", "MDT", -7 * time.Hour},
	{"PST", "PDT", -8 * time.Hour},
	{"AKST", "AKDT", -9 * time.Hour},
	{"HST", "", -10 * time.Hour},
}

// afterClock finishes a time, with the zone after it if there is one.
func (s *scanner) afterClock() (Stamp, bool) {
	if t := *s; t.zone() {
		if stamp, ok := t.finish(); ok {
			return stamp, true
		}
	}
	return s.finish()
}

func (s *scanner) zone() bool {
	if s.literal("Z") || s.literal("z") {
		s.zoned = true
		s.region()
		return true
	}
	// The 11:00 of "10:00-11:00" ends a range. Only ISO 8601 puts an offset straight after minutes.
	endsRange := strings.HasPrefix(s.rest(), "-") && s.precision == time.Minute &&
		(s.at-s.start < len("T15:04") || !strings.Contains(s.text[s.at-len("T15:04"):s.at], "T"))
	if t := *s; !endsRange && t.numericOffset(2) {
		*s = t
		s.region()
		return true
	}
	if !s.space() {
		return false
	}
	if t := *s; t.numericOffset(4) {
		*s = t
		s.goSuffix()
		return true
	}
	return s.namedZone()
}

// zoneBeforeYear reads the zone in the middle of a timestamp, where any abbreviation must be one.
func (s *scanner) zoneBeforeYear() bool {
	if t := *s; t.namedZone() {
		*s = t
		return true
	}
	if t := *s; t.numericOffset(2) {
		*s = t
		return true
	}
	name := s.capitals()
	s.note(name)
	return name != ""
}

// namedZone reads CET, GMT+1, or JavaScript's "GMT+0100 (Central European Standard Time)".
func (s *scanner) namedZone() bool {
	name := s.capitals()
	standard, offset, ok := lookUp(name)
	if !ok {
		return false
	}
	s.note(standard)
	s.zoned = true
	s.offset = offset
	if t := *s; (name == "GMT" || name == "UTC") && t.numericOffset(1) {
		*s = t
		s.longName()
	}
	return true
}

func lookUp(name string) (standard string, offset time.Duration, ok bool) {
	if name == "" {
		return "", 0, false
	}
	for _, zone := range &zones {
		switch name {
		case zone.standard:
			return zone.standard, zone.offset, true
		case zone.daylight:
			return zone.standard, zone.offset + time.Hour, true
		}
	}
	return "", 0, false
}

// capitals reads a word of two to five capitals if one is next, and otherwise changes nothing.
func (s *scanner) capitals() string {
	rest := s.rest()
	n := 0
	for n < len(rest) && n <= 5 && isUpper(rest[n]) {
		n++
	}
	if n < 2 || n > 5 || n < len(rest) && isWord(rest[n]) {
		return ""
	}
	s.at += n
	return rest[:n]
}

// numericOffset reads +01:00, +0100, +01 or +1, if it has at least minDigits.
func (s *scanner) numericOffset(minDigits int) bool {
	sign, size := s.peek()
	if sign != '+' && sign != '-' {
		return false
	}
	s.note("±")
	if size > 1 {
		s.note("escaped")
	}
	s.at += size
	var hours, minutes int
	digits := s.digitsAhead()
	switch digits {
	case 4:
		s.note("0700")
		hours = s.take(2)
		minutes = s.take(2)
	case 1, 2:
		hours = s.take(digits)
		if t := *s; t.mark(':') && t.digitsAhead() == 2 {
			*s = t
			minutes = s.take(2)
			digits += 2
		}
	default:
		return false
	}
	s.zoned = true
	s.offset = time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if sign == '-' {
		s.offset = -s.offset
	}
	return digits >= minDigits && hours <= 14 && minutes < 60 && minutes%15 == 0 && !s.continuesWith(':')
}

// region reads Java's [Europe/Paris] if it is next, and otherwise changes nothing.
func (s *scanner) region() {
	t := *s
	if !t.mark('[') {
		return
	}
	from := t.at
	for t.at-s.at < 48 && t.at < len(t.text) {
		if t.mark(']') {
			if isUpper(t.text[from]) {
				*s = t
			}
			return
		}
		char, size := t.peek()
		if !isWord(char) && strings.IndexByte("/_+-:", char) < 0 {
			return
		}
		t.literal(t.rest()[:size])
	}
}

// longName reads a zone's name in parentheses if it is next, and otherwise changes nothing.
// The name is in the user's language and changes with daylight time, so it is no part of the layout.
func (s *scanner) longName() {
	t := *s
	if !t.space() || !t.mark('(') {
		return
	}
	for t.at-s.at < 80 && t.at < len(t.text) && !neverInside(t.text[t.at]) {
		if t.mark(')') {
			*s = t
			return
		}
		t.at++
	}
}

// goSuffix reads the " CET m=+0.5" that Go's String method puts after an offset, or as much of it as is there.
func (s *scanner) goSuffix() {
	t := *s
	if !t.space() {
		return
	}
	name := t.capitals()
	standard, _, known := lookUp(name)
	switch {
	case known:
		t.note(standard)
	case name != "":
		t.note(name)
	case !t.numericOffset(2) || t.offset != s.offset:
		return
	}
	*s = t
	if !t.space() || !t.literal("m") || !t.mark('=') {
		return
	}
	sign, size := t.peek()
	t.at += size
	whole := t.digitsAhead()
	t.at += whole
	if (sign == '+' || sign == '-') && whole > 0 && t.skip(".") && t.digitsAhead() == 9 {
		t.at += 9
		*s = t
	}
}
