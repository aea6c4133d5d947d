package timestamp

import (
	"strings"
	"time"
)

// pressMonths are the months as the Associated Press and Django write them.
var pressMonths = [...]string{
	"Jan.", "Feb.", "March", "April", "May", "June", "July", "Aug.", "Sept.", "Oct.", "Nov.", "Dec.",
}

// startsName reports whether text starts like the name of a month or a weekday.
func startsName(text string) bool {
	switch text[:min(len(text), 3)] {
	case "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
		"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun":
		return true
	}
	return false
}

// dated reads a timestamp that has a date.
func (s scanner) dated() (Stamp, bool) {
	if s.weekdayName() {
		s.mark(',')
		if !s.space() {
			return Stamp{}, false
		}
	}
	switch s.digitsAhead() {
	case 0:
		return s.monthFirstDate()
	case 1, 2:
		return s.dayFirstDate()
	case 4:
		return s.yearFirstDate()
	case 8:
		return s.basicDate()
	}
	return Stamp{}, false
}

// weekdayName reads the name of a weekday if one is next, and otherwise changes nothing.
func (s *scanner) weekdayName() bool {
	if !startsName(s.rest()) {
		return false
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		switch name := day.String(); {
		case s.skip(name):
			s.note("Monday")
		case s.skip(name[:3]):
			s.note("Mon")
		default:
			continue
		}
		s.hasWeekday = true
		s.weekday = day
		return true
	}
	return false
}

func (s *scanner) monthName() bool {
	if !startsName(s.rest()) {
		return false
	}
	for i, press := range &pressMonths {
		long := time.Month(i + 1).String()
		short := long[:3]
		from := s.at
		if !strings.HasPrefix(s.rest(), short) {
			continue
		}
		if !s.skip(long) && !s.skip(press) && !s.skip("Sept") && !s.skip(short) {
			return false
		}
		var ways uint8
		name := s.text[from:s.at]
		if name == short || name == "Sept" { // British English shortens only this month to four letters
			ways |= shortName
		}
		if name == long {
			ways |= longName
		}
		if name == press {
			ways |= pressName
		}
		s.allow(monthName, ways)
		s.note("Jan")
		s.month = i + 1
		return true
	}
	return false
}

func (s *scanner) monthNumber() (ok bool) {
	s.note("1")
	s.month, ok = s.padded(monthPadding)
	return ok
}

func (s *scanner) dayNumber() (ok bool) {
	s.note("2")
	s.day, ok = s.padded(dayPadding)
	return ok
}

// ordinal reads the "nd" of "2nd" if it is next, and otherwise changes nothing.
func (s *scanner) ordinal() {
	suffix := "th"
	if last := s.day % 10; last >= 1 && last <= 3 && s.day/10 != 1 {
		suffix = [...]string{"st", "nd", "rd"}[last-1]
	}
	if s.skip(suffix) {
		s.note("nd")
	}
}

func (s *scanner) fullYear() (ok bool) {
	s.note("2006")
	s.year, ok = s.fixed(4)
	return ok
}

// yearFirstDate reads 2026-01-02, 2026/1/2 or 2026.01.02, and any time after it.
func (s *scanner) yearFirstDate() (Stamp, bool) {
	s.fullYear()
	separator, _ := s.peek()
	if separator != '-' && separator != '/' && separator != '.' {
		return Stamp{}, false
	}
	if !s.mark(separator) || !s.monthNumber() || !s.mark(separator) || !s.dayNumber() {
		return Stamp{}, false
	}
	isPadded := (s.styles[monthPadding]|s.styles[dayPadding])&zeroPadded == 0
	if separator == '.' && (!isPadded || s.follows('.')) {
		return Stamp{}, false // a version, such as 2026.1.2
	}
	return s.afterDate()
}

// basicDate reads 20260102T150405Z. Without its time it would be just a number.
func (s *scanner) basicDate() (Stamp, bool) {
	s.note("20060102")
	s.year = s.take(4)
	s.month = s.take(2)
	s.day = s.take(2)
	if !s.literal("T") {
		// File names have these, but so do serial numbers.
		if s.year < 2001 || s.year >= 2100 || !s.mark('-') && !s.mark('_') {
			return Stamp{}, false
		}
	}
	if !s.basicClock() {
		return Stamp{}, false
	}
	return s.afterClock()
}

// dayFirstDate reads 2 January 2026, 02-Jan-26, 02/Jan/2026, 02.01.2026 or 01/02/2026, and any time after it.
func (s *scanner) dayFirstDate() (Stamp, bool) {
	s.dayNumber()
	s.ordinal()
	separator, _ := s.peek()
	switch {
	case s.space():
		if !s.monthName() {
			return Stamp{}, false
		}
		s.mark(',')
		if !s.space() {
			return Stamp{}, false
		}
		return s.lastYear()
	case separator != '-' && separator != '/' && separator != '.', s.follows(separator):
		return Stamp{}, false
	}
	s.mark(separator)
	if s.digitsAhead() == 0 {
		if !s.monthName() || !s.mark(separator) {
			return Stamp{}, false
		}
		return s.lastYear()
	}
	if !s.monthNumber() || !s.mark(separator) {
		return Stamp{}, false
	}
	if separator != '.' {
		s.eitherOrder = true
		s.month, s.day = s.day, s.month
	}
	return s.lastYear()
}

// lastYear reads the year that ends a date, and any time after it. Two digits are a year only if a time follows.
func (s *scanner) lastYear() (Stamp, bool) {
	if s.digitsAhead() != 2 {
		if !s.fullYear() {
			return Stamp{}, false
		}
		return s.afterDate()
	}
	s.note("06")
	s.year = 2000 + s.take(2)
	if s.year >= 2069 { // as POSIX has it
		s.year -= 100
	}
	return s.withTime()
}

// monthFirstDate reads "Jan 2, 2026" and any time after it, or asctime's "Jan  2 15:04:05 2026".
func (s *scanner) monthFirstDate() (Stamp, bool) {
	if !s.monthName() || !s.space() {
		return Stamp{}, false
	}
	switch {
	case s.skip(" "):
		s.allow(dayPadding, spacePadded)
		if s.digitsAhead() != 1 {
			return Stamp{}, false
		}
	case s.digitsAhead() == 1:
		s.allow(dayPadding, unpadded)
	}
	if !s.dayNumber() {
		return Stamp{}, false
	}
	s.ordinal()
	s.mark(',')
	if !s.space() {
		return Stamp{}, false
	}
	if s.digitsAhead() == 4 {
		return s.lastYear()
	}
	if !s.clockTime() {
		return Stamp{}, false
	}
	// Java and date(1) put the zone before the year, and git after it.
	if t := *s; t.space() && t.zoneBeforeYear() && t.space() && t.fullYear() {
		return t.finish()
	}
	if !s.space() || !s.fullYear() {
		return Stamp{}, false
	}
	return s.afterClock()
}

// afterDate finishes a date, with the time after it if there is one.
func (s *scanner) afterDate() (Stamp, bool) {
	if stamp, ok := s.withTime(); ok {
		return stamp, true
	}
	s.precision = 24 * time.Hour
	return s.finish()
}

// withTime reads what joins a date to a time, and the time.
func (s scanner) withTime() (Stamp, bool) {
	switch {
	case s.literal("T"), s.literal("t"), s.mark('_'):
		if t := s; t.isoClock() {
			return t.afterClock()
		}
		if !s.basicClock() {
			return Stamp{}, false
		}
		return s.afterClock()
	case s.mark(':'): // the common log format
	default:
		s.mark(',')
		if !s.space() {
			return Stamp{}, false
		}
		if s.literal("at") && !s.space() {
			return Stamp{}, false
		}
	}
	if !s.clockTime() {
		return Stamp{}, false
	}
	return s.afterClock()
}
