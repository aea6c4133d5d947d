package timestamp

import "time"

// timeOfDay reads a time with no date.
func (s scanner) timeOfDay() (Stamp, bool) {
	// Neither the tail of a longer run of numbers, nor a ratio or a verse such as 3:16.
	isShort := s.digitsAhead() == 1
	if s.follows(':') || !s.clockTime() || isShort && s.at-s.start == len("3:16") && s.text[s.start+1] == ':' {
		return Stamp{}, false
	}
	s.year = 1970
	s.month = 1
	s.day = 1
	stamp, ok := s.afterClock()
	if !ok {
		return Stamp{}, false
	}
	const day = 24 * time.Hour
	stamp.Time = time.Unix(0, 0).UTC().Add((s.clock - stamp.Offset + day) % day)
	stamp.TimeOnly = true
	return stamp, true
}

// clockTime reads 15:04, 15:04:05.000, 3:04 PM, 3 p.m. or noon.
func (s *scanner) clockTime() bool {
	if t := *s; t.pressClock() {
		*s = t
		return true
	}
	hour, ok := s.padded(hourPadding)
	if !ok || !s.mark(':') || !s.minutes(hour) {
		return false
	}
	if s.continuesWith(':') && (!s.mark(':') || !s.seconds()) {
		return false
	}
	s.note("15:04")
	t := *s
	t.space()
	for _, names := range [...][2]string{{"AM", "PM"}, {"am", "pm"}, {"a.m.", "p.m."}} {
		if t.halfOfDay(hour, names[0], names[1]) {
			*s = t
			break
		}
	}
	return !s.continuesWith(':')
}

// pressClock reads a time as the Associated Press and Django write it, which leave out minutes that are zero.
func (s *scanner) pressClock() bool {
	layout := s.layout
	s.precision = time.Minute
	switch {
	case s.skip("midnight"):
	case s.skip("noon"):
		s.clock = 12 * time.Hour
	default:
		hour, ok := s.padded(hourPadding)
		s.clock = time.Duration(hour) * time.Hour
		if !ok || s.mark(':') && !s.minutes(hour) || !s.space() || !s.halfOfDay(hour, "a.m.", "p.m.") {
			return false
		}
	}
	s.layout = layout
	s.note("noon")
	return true
}

// halfOfDay reads am or pm if one is next and suits the hour, and otherwise changes nothing.
func (s *scanner) halfOfDay(hour int, am, pm string) bool {
	t := *s
	isPM := t.skip(pm)
	if !isPM && !t.skip(am) || !t.endsWord() || hour < 1 || hour > 12 {
		return false
	}
	if hour == 12 {
		t.clock -= 12 * time.Hour
	}
	if isPM {
		t.clock += 12 * time.Hour
	}
	t.note(pm)
	*s = t
	return true
}

// isoClock reads the 15:04:05.000 after a T, or the 15-04-05 of a file's name.
func (s *scanner) isoClock() bool {
	hour, ok := s.fixed(2)
	separator, _ := s.peek()
	if !ok || separator != ':' && separator != '-' || !s.mark(separator) || !s.minutes(hour) {
		return false
	}
	if !s.continuesWith(separator) {
		return separator == ':'
	}
	// Java leaves out seconds that are zero, so they are no part of the layout.
	layout := s.layout
	s.mark(separator)
	s.layout = layout
	return s.seconds() && !s.continuesWith(':')
}

// basicClock reads 150405.000.
func (s *scanner) basicClock() bool {
	if s.digitsAhead() != 6 {
		return false
	}
	s.note("150405")
	hour := s.take(2)
	minute := s.take(2)
	s.clock = time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
	return hour < 24 && minute < 60 && s.seconds()
}

func (s *scanner) minutes(hour int) bool {
	minute, ok := s.fixed(2)
	s.clock = time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
	s.precision = time.Minute
	return ok && hour < 24 && minute < 60
}

func (s *scanner) seconds() bool {
	second, ok := s.fixed(2)
	s.clock += time.Duration(second)*time.Second + s.fraction(".", time.Second)
	return ok && second < 60
}
