package vm

import (
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/value"
)

const costOfDate = 8

func (m *Machine) date(v value.Value) time.Time {
	m.charge(costOfDate)
	s := m.trimmed(m.reading(v.Text()))
	t, ok := calendar.ParseDate(s)
	if ok {
		return t
	}
	m.raiseIfNil(v, "a date")
	if m.strict && calendar.HasTimeForm(s) {
		raise(`%s is a time, and its date depends on the place: write date from T in zone "Area/City"`, describe(v))
	}
	raise(`Expected a date written YYYY-MM-DD, such as "2027-03-04", but found %s`, describe(v))
	return t
}

func (m *Machine) dateText(t time.Time) value.Value {
	if t.Year() < 1 || t.Year() > 9999 {
		raise("The date is outside the years 1 to 9999")
	}
	return m.made(t.Format(time.DateOnly))
}

func (m *Machine) dateFrom(v value.Value) value.Value {
	if s := m.trimmed(v.Text()); len(s) > len(time.DateOnly) && len(s) <= calendar.LongestTime {
		m.charge(costOfDate)
		if calendar.HasTimeForm(s) {
			v = value.Text(s[:len(time.DateOnly)])
		}
	}
	return m.dateText(m.date(v))
}

// instant reads an RFC 3339 time, or the Unix seconds that the clock gives.
func (m *Machine) instant(v value.Value) time.Time {
	m.charge(2 * costOfDate)
	if v.Kind() == value.KindNumber {
		const far = 1 << 40 // beyond the years of any zone
		return time.Unix(max(-far, min(m.whole(value.Round(v, 0, value.Floor)), far)), 0)
	}
	t, ok := calendar.ParseTime(m.trimmed(m.reading(v.Text())))
	if !ok {
		m.raiseIfNil(v, "a time")
		raise(`Expected a time with an offset, such as "2027-03-04T09:30:00Z", but found %s`, describe(v))
	}
	return t
}

func (m *Machine) dateInZone(v, name value.Value) value.Value {
	t := m.instant(v)
	zone := m.zones[m.strictText(name)]
	if zone == nil {
		raise("The rule has no time zone %s: a zone must be named in the rule, its types or its tables", describe(name))
	}
	local, ok := zone.WallClock(t)
	if !ok {
		raise("%s is outside the years %d to %d, for which a zone has rules",
			describe(v), calendar.FirstZoneYear, calendar.LastZoneYear)
	}
	return m.dateText(local)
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

func mapDate(f func(time.Time) time.Time) function {
	return one(func(m *Machine, v value.Value) value.Value { return m.dateText(f(m.date(v))) })
}

func between(count func(from, to time.Time) int64) function {
	return two(func(m *Machine, from, to value.Value) value.Value { return value.Int(count(m.date(from), m.date(to))) })
}

func (m *Machine) holidays(list value.Value) calendar.Holidays {
	items := m.list(list)
	m.charge(sortCost(len(items), 0))
	m.allocate(int64(len(items)) * cellBytes)
	dates := make([]time.Time, len(items))
	for i, item := range items {
		dates[i] = m.date(item)
	}
	return calendar.NewHolidays(dates)
}

func (m *Machine) addBusinessDays(count, date, holidays value.Value) value.Value {
	n := clampOffset(m.whole(count))
	from := m.date(date)
	m.charge(costOfDate)
	return m.dateText(m.holidays(holidays).Add(int64(n), from))
}

func (m *Machine) businessDaysSkipping(from, to, holidays value.Value) value.Value {
	first, last := m.date(from), m.date(to)
	return value.Int(m.holidays(holidays).Between(first, last))
}
