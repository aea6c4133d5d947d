// Package calendar reads the dates and times of the rule language, and holds the rules of time zones. Start at
// [ParseDate] and [ParseTime]. A rule can observe all of it, so it is frozen with the instruction set.
package calendar

import (
	"regexp"
	"strings"
	"time"
)

// ParseDate reads year-month-day. The year must have four digits, so that no other order is mistaken for it.
// The month and the day may have one.
func ParseDate(s string) (time.Time, bool) {
	year, rest, _ := strings.Cut(s, "-")
	month, day, _ := strings.Cut(rest, "-")
	y, m, d := digits(year, 4, 4), digits(month, 1, 2), digits(day, 1, 2)
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	return t, y >= 1 && m >= 1 && m <= 12 && t.Day() == d
}

// IsDate reports whether s is a day written in full as YYYY-MM-DD, so that equal days are equal texts.
func IsDate(s string) bool {
	if len(s) != len(time.DateOnly) {
		return false
	}
	_, ok := ParseDate(s)
	return ok
}

// digits parses a number of fewest to most digits, or returns -1.
func digits(s string, fewest, most int) int {
	if len(s) < fewest || len(s) > most {
		return -1
	}
	n := 0
	for _, c := range []byte(s) {
		if c-'0' > 9 {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

// The time package's own parser accepts other spellings in different Go releases.
var rfc3339 = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)[Tt ]([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[-+]([01]\d|2[0-3]):[0-5]\d)$`)

// LongestTime is the length of the longest text that is read as a time.
const LongestTime = 64

// HasTimeForm reports whether s is spelled as an RFC 3339 time. Its day may still not exist.
func HasTimeForm(s string) bool {
	return len(s) > len(time.DateOnly) && len(s) <= LongestTime && rfc3339.MatchString(s)
}

// ParseTime reads an RFC 3339 time, and returns its instant in UTC. It drops digits beyond nanoseconds, and takes a
// leap second as the last nanosecond of the second before it.
func ParseTime(s string) (time.Time, bool) {
	if !HasTimeForm(s) {
		return time.Time{}, false
	}
	day, ok := ParseDate(s[:len(time.DateOnly)])
	clock := s[len(time.DateOnly)+1:]
	zoneStart := strings.IndexAny(clock, "Zz+-")
	fraction := strings.TrimPrefix(clock[len(time.TimeOnly):zoneStart], ".")
	seconds := time.Duration(digits(clock[6:8], 2, 2)) * time.Second
	seconds += time.Duration(digits((fraction + "000000000")[:9], 9, 9))
	t := day.Add(hoursAndMinutes(clock) + min(seconds, time.Minute-1))
	switch clock[zoneStart] {
	case '+':
		t = t.Add(-hoursAndMinutes(clock[zoneStart+1:]))
	case '-':
		t = t.Add(hoursAndMinutes(clock[zoneStart+1:]))
	}
	return t, ok
}

// hoursAndMinutes reads the HH:MM that s starts with.
func hoursAndMinutes(s string) time.Duration {
	return time.Duration(digits(s[:2], 2, 2))*time.Hour + time.Duration(digits(s[3:5], 2, 2))*time.Minute
}
