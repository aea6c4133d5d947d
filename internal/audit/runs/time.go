package runs

import (
	"fmt"
	"strings"
	"time"
)

// ParseTime reads a time that bounds a [Filter]. It returns the start of the day or second that text names,
// and the start of the next. Both are zero for empty text. The error completes a sentence that begins with
// the setting's name.
func ParseTime(text string) (start, end time.Time, err error) {
	if text == "" {
		return start, end, nil
	}
	if day, err := time.Parse("2006-1-2", text); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	start, err = parseInstant(text)
	if err != nil {
		return start, end, fmt.Errorf("takes a day such as 2027-03-01, a time such as 2027-03-01T09:30:00Z, "+
			"or an age such as 24h or 30d, not %q", text)
	}
	start = start.Truncate(time.Second)
	return start, start.Add(time.Second), nil
}

// parseInstant reads an age or an RFC 3339 time.
func parseInstant(text string) (time.Time, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		// ParseDuration has no unit for days.
		if hours, err := time.ParseDuration(days + "h"); err == nil {
			return time.Now().Add(-24 * hours), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age), nil
	}
	return time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
}
