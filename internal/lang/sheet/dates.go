package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A writtenDate is a date as a person writes it. Each field is YYYY-MM-DD, or empty if the text cannot be read in
// that order. They are equal if the order does not matter.
type writtenDate struct {
	dayFirst, monthFirst string
}

// These continue a sentence that starts with a cell.
var (
	errNotDate   = errors.New("is not a date; write it as YYYY-MM-DD")
	errNoSuchDay = errors.New("is not a day of the calendar")
	errShortYear = errors.New("has a year of two digits, which could be in any century; write all four")
	errSerial    = errors.New("is a number, perhaps a spreadsheet's count of days; format the column as dates")
	errHasTime   = errors.New("has a time of day, so it is more than a date")
	errNotTime   = errors.New("is not a time; write it like 2027-03-04T09:30:00Z")
	errNoOffset  = errors.New("does not say its offset from UTC; write it as text, like 2027-03-04T09:30:00+01:00")
)

// clockPattern matches the time of day at the end of a cell: hour, minute, second, AM or PM, and offset.
var clockPattern = regexp.MustCompile(`(?i)(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?[ \x{202f}]?([AP]M)? ?` +
	`(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$`)

// A clock is a time of day, in the parts that RFC 3339 has.
type clock struct {
	hour           int
	minute, second string
	offset         string // empty if none was written
}

// cutClock splits a cell into its date and its time of day, if it has one.
func cutClock(s string) (date string, c clock, found bool) {
	if !strings.Contains(s, ":") {
		return s, c, false
	}
	m := clockPattern.FindStringSubmatch(s)
	if m == nil {
		return s, c, false
	}
	c.hour, _ = strconv.Atoi(m[1])
	c.minute = m[2]
	c.second = strings.Replace(cmp.Or(m[3], "00"), ",", ".", 1)
	if m[4] != "" {
		if c.hour > 12 {
			return s, c, false
		}
		c.hour %= 12
		if strings.EqualFold(m[4], "PM") {
			c.hour += 12
		}
	}
	switch zone := m[5]; {
	case zone == "":
	case unicode.IsLetter(rune(zone[0])):
		c.offset = "Z"
	default:
		c.offset = zone[:3] + ":" + cmp.Or(strings.TrimPrefix(zone[3:], ":"), "00")
	}
	return s[:len(s)-len(m[0])], c, true
}

func (c clock) isMidnight() bool { return c.hour == 0 && strings.Trim(c.minute+c.second, "0.") == "" }

// parseDate reads the date in s, whatever time of day follows it.
func parseDate(s string) (writtenDate, error) {
	if calendar.IsDate(s) {
		return writtenDate{s, s}, nil
	} else if len(s) > calendar.LongestTime {
		return writtenDate{}, errNotDate
	} else if value.SpellsNumber(s) {
		return writtenDate{}, errSerial
	}
	s, _, _ = cutClock(s)
	parts := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune("-/.,", r) || unicode.IsSpace(r) })
	weekday := -1
	if len(parts) == 4 {
		weekday = indexOfName(parts[0], 7, func(i int) string { return time.Weekday(i).String() })
		if weekday >= 0 {
			parts = parts[1:]
		}
	}
	if len(parts) != 3 {
		return writtenDate{}, errNotDate
	}
	d, err := dateOfParts(parts[0], parts[1], parts[2])
	if day, _ := calendar.ParseDate(d.dayFirst); err == nil && weekday >= 0 && int(day.Weekday()) != weekday {
		return writtenDate{}, errNoSuchDay
	}
	return d, err
}

func dateOfParts(a, b, c string) (d writtenDate, err error) {
	both := func(date string, err error) (writtenDate, error) { return writtenDate{date, date}, err }
	switch {
	case len(a) == 4 && allDigits(a):
		return both(isoDate(a, b, c))
	case monthNamed(a) > 0:
		return both(isoDate(c, a, b))
	case monthNamed(b) > 0:
		return both(isoDate(c, b, a))
	}
	var otherErr error
	d.dayFirst, err = isoDate(c, b, a)
	d.monthFirst, otherErr = isoDate(c, a, b)
	if otherErr == nil {
		return d, nil
	}
	return d, err
}

func isoDate(year, month, day string) (string, error) {
	if m := monthNamed(month); m > 0 {
		month = strconv.Itoa(m)
		for _, ordinal := range []string{"st", "nd", "rd", "th"} {
			day = strings.TrimSuffix(day, ordinal)
		}
	}
	switch {
	case !allDigits(year+month+day) || len(month) > 2 || len(day) > 2 || len(year) != 2 && len(year) != 4:
		return "", errNotDate
	case len(year) == 2 || strings.HasPrefix(year, "00"):
		return "", errShortYear
	}
	t, ok := calendar.ParseDate(year + "-" + month + "-" + day)
	if !ok {
		return "", errNoSuchDay
	}
	return t.Format(time.DateOnly), nil
}

// monthNamed returns the number of a month from its English name, or 0.
func monthNamed(word string) int {
	return 1 + indexOfName(word, 12, func(i int) string { return time.Month(i + 1).String() })
}

// indexOfName finds the name of which word is at least the first three letters, or returns -1.
func indexOfName(word string, names int, name func(int) string) int {
	if len(word) < 3 || isDigit(rune(word[0])) {
		return -1
	}
	for i := range names {
		if full := name(i); len(word) <= len(full) && strings.EqualFold(word, full[:len(word)]) {
			return i
		}
	}
	return -1
}

func (d writtenDate) in(order types.Notation) (string, error) {
	date := d.dayFirst
	if order == types.MonthFirst {
		date = d.monthFirst
	}
	if date == "" {
		return "", fmt.Errorf("is not a date with the %s", order)
	}
	return date, nil
}

// readDate returns a cell's date as YYYY-MM-DD.
func readDate(s string, order types.Notation) (string, error) {
	d, err := parseDate(s)
	if err != nil {
		return "", err
	}
	if _, c, found := cutClock(s); found && !c.isMidnight() {
		return "", errHasTime
	}
	return d.in(order)
}

// readTime returns a cell's time in RFC 3339, with the offset that it was written with.
func readTime(s string, order types.Notation) (string, error) {
	d, err := parseDate(s)
	if errors.Is(err, errNotDate) {
		return "", errNotTime
	} else if err != nil {
		return "", err
	}
	_, c, _ := cutClock(s)
	if c.offset == "" {
		return "", errNoOffset
	}
	date, err := d.in(order)
	if err != nil {
		return "", err
	}
	t := fmt.Sprintf("%sT%02d:%s:%s%s", date, c.hour, c.minute, c.second, c.offset)
	if _, ok := calendar.ParseTime(t); !ok {
		return "", errNotTime
	}
	return t, nil
}
