package vm

import (
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/value"
)

const (
	secondsPerDay = 24 * 60 * 60
	costOfDate    = 8
)

// parseDate reads year-month-day. The year must have four digits, so that no other order is mistaken for it.
func parseDate(s string) (time.Time, bool) {
	year, rest, _ := strings.Cut(s, "-")
	month, day, _ := strings.Cut(rest, "-")
	y, m, d := digits(year, 4, 4), digits(month, 1, 2), digits(day, 1, 2)
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	return t, y >= 1 && m >= 1 && m <= 12 && t.Day() == d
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

func (m *Machine) date(v value.Value) time.Time {
	m.charge(costOfDate)
	t, ok := parseDate(m.trimmed(m.reading(v.Text())))
	if !ok {
		raise(`Expected a date written YYYY-MM-DD, such as "2027-03-04", but found %s`, describe(v))
	}
	return t
}

func (m *Machine) dateText(t time.Time) value.Value {
	if t.Year() < 1 || t.Year() > 9999 {
		raise("The date is outside the years 1 to 9999")
	}
	return m.made(t.Format(time.DateOnly))
}

var rfc3339 = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)[Tt ]([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[-+]([01]\d|2[0-3]):[0-5]\d)$`)

func (m *Machine) dateFrom(v value.Value) value.Value {
	const longestTime = 64
	if s := m.trimmed(v.Text()); len(s) > len(time.DateOnly) && len(s) <= longestTime {
		m.charge(costOfDate)
		if rfc3339.MatchString(s) {
			v = value.Text(s[:len(time.DateOnly)])
		}
	}
	return m.dateText(m.date(v))
}

// clampOffset limits a count of days or months so that it cannot overflow. A count that it changes is still large
// enough to put the date out of range.
func clampOffset(n int64) int { return int(max(-4_000_000, min(n, 4_000_000))) }

func (m *Machine) addDays(count, date value.Value) value.Value {
	n := clampOffset(m.whole(count))
	return m.dateText(m.date(date).AddDate(0, 0, n))
}

func addMonths(each int64) function {
	return two(func(m *Machine, count, date value.Value) value.Value {
		n := clampOffset(m.whole(count) * each)
		year, month, day := m.date(date).Date()
		lastDay := time.Date(year, month+time.Month(n)+1, 0, 0, 0, 0, 0, time.UTC)
		return m.dateText(lastDay.AddDate(0, 0, min(day-lastDay.Day(), 0)))
	})
}

func between(count func(from, to time.Time) int64) function {
	return two(func(m *Machine, from, to value.Value) value.Value { return value.Int(count(m.date(from), m.date(to))) })
}

func daysBetween(from, to time.Time) int64 { return (to.Unix() - from.Unix()) / secondsPerDay }

func yearsBetween(from, to time.Time) int64 {
	if to.Before(from) {
		return -yearsBetween(to, from)
	}
	years := to.Year() - from.Year()
	if to.Month() < from.Month() || to.Month() == from.Month() && to.Day() < from.Day() {
		years--
	}
	return int64(years)
}

func businessDays(from, to time.Time) int64 {
	// The zero Time is a Monday, so this counts the weekdays before a day.
	before := func(t time.Time, offset int64) int64 {
		days := daysBetween(time.Time{}, t) + offset
		return days/7*5 + min(days%7, 5)
	}
	if to.Before(from) {
		return before(to, 0) - before(from, 0)
	}
	return before(to, 1) - before(from, 1)
}
