package calendar

import (
	"slices"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// DaysBetween returns the days from one date to another.
func DaysBetween(from, to time.Time) int64 { return (to.Unix() - from.Unix()) / secondsPerDay }

// MonthsBetween returns the whole months from one date to another, counted like an age: a month is complete on the
// same day of a later month or, if that month is too short, on the first of the next.
func MonthsBetween(from, to time.Time) int64 {
	if to.Before(from) {
		return -MonthsBetween(to, from)
	}
	months := 12*(to.Year()-from.Year()) + int(to.Month()-from.Month())
	if to.Day() < from.Day() {
		months--
	}
	return int64(months)
}

// YearsBetween returns the whole years from one date to another, counted like an age.
func YearsBetween(from, to time.Time) int64 { return MonthsBetween(from, to) / 12 }

// MonthStart returns the first day of a date's month.
func MonthStart(t time.Time) time.Time { return t.AddDate(0, 0, 1-t.Day()) }

// MonthEnd returns the last day of a date's month.
func MonthEnd(t time.Time) time.Time { return MonthStart(t).AddDate(0, 1, -1) }

// Holidays is the weekdays that are not business days, as ascending numbers of days from the zero Time.
type Holidays []int64

// NewHolidays takes dates in any order. Repeats and weekends do no harm.
func NewHolidays(dates []time.Time) Holidays {
	var h Holidays
	for _, t := range dates {
		if t.Weekday() != time.Saturday && t.Weekday() != time.Sunday {
			h = append(h, dayNumber(t))
		}
	}
	slices.Sort(h)
	return slices.Compact(h)
}

// dayNumber counts from the zero Time, which is a Monday.
func dayNumber(t time.Time) int64 { return DaysBetween(time.Time{}, t) }

// before returns the number of business days before a day.
func (h Holidays) before(day int64) int64 {
	holidays, _ := slices.BinarySearch(h, day)
	return day/7*5 + min(day%7, 5) - int64(holidays)
}

// Between counts the business days from one date to another, including to and not from.
func (h Holidays) Between(from, to time.Time) int64 {
	if to.Before(from) {
		return h.before(dayNumber(to)) - h.before(dayNumber(from))
	}
	return h.before(dayNumber(to)+1) - h.before(dayNumber(from)+1)
}

// Add returns the nth business day after a date, or before it if n is negative. For 0 it returns the date.
// A result before the year 1 is some day of the year 0.
func (h Holidays) Add(n int64, from time.Time) time.Time {
	if n == 0 {
		return from
	}
	// Business days are numbered from 1. Find the first day that has the wanted number.
	wanted := h.before(dayNumber(from)+1) + n
	if n < 0 {
		wanted = h.before(dayNumber(from)) + 1 + n
	}
	if wanted < 1 {
		return time.Time{}.AddDate(0, 0, -1)
	}
	low, high := int64(0), 2*(wanted+int64(len(h)))+7
	for low < high {
		middle := (low + high) / 2
		if h.before(middle+1) < wanted {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return time.Time{}.AddDate(0, 0, int(low))
}
