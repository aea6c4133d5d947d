// Package effective has the arithmetic of a rule's effective dates. A day is text, YYYY-MM-DD in UTC,
// as headers and records write it, so days compare as strings do.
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

// EndedOn returns d without the days after last. An empty last takes none away.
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

// AddDays returns the day that is n after another, or "" if that is not a day.
func AddDays(day string, n int) string {
	t, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return ""
	}
	return Day(t.AddDate(0, 0, n))
}
