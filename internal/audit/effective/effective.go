// Package effective does arithmetic on a rule's effective dates. Start with [Dates].
//
// A day is a string, YYYY-MM-DD in UTC, as in headers and records, so days can be compared as strings.
package effective

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/rule"
)

// Dates is a range of days. Both ends are included, and an empty one is open.
type Dates struct{ From, Until string }

// Of returns the dates that a header declares.
func Of(h rule.Header) Dates { return Dates{h.EffectiveFrom, h.EffectiveUntil} }

// Unbounded reports whether both ends are open.
func (d Dates) Unbounded() bool { return d == Dates{} }

// Include reports whether a day is within d.
func (d Dates) Include(day string) bool { return d.From <= day && (d.Until == "" || day <= d.Until) }

// Overlap reports whether d and other share a day.
func (d Dates) Overlap(other Dates) bool {
	first := max(d.From, other.From)
	return d.Include(first) && other.Include(first)
}

// EndedOn returns d without the days after last. If last is empty, it returns d.
func (d Dates) EndedOn(last string) Dates {
	if last != "" && (d.Until == "" || last < d.Until) {
		d.Until = last
	}
	return d
}

// String returns the dates in words.
func (d Dates) String() string {
	switch {
	case d.Unbounded():
		return "any day"
	case d.Until == "":
		return "from " + d.From
	case d.From == "":
		return "until " + d.Until
	}
	return d.From + " to " + d.Until
}

// Day returns the day of t in UTC.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// CheckDay returns an error unless text is a day.
func CheckDay(text string) error {
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return fmt.Errorf("%.40q is not a day written YYYY-MM-DD", text)
	}
	return nil
}

// AddDays returns the date n days after day, or "" if day is not a valid date.
func AddDays(day string, n int) string {
	t, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return ""
	}
	return Day(t.AddDate(0, 0, n))
}
