package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
)

// filterFlags are the flags that pick runs from a log.
type filterFlags struct {
	rule, since, until, outcome string
	labels, where               []string
}

func (f *filterFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.rule, "rule", "", "only runs of this `id`, or id@version")
	flags.StringArrayVar(&f.labels, "label", nil, "only runs labelled `key=value` (repeatable)")
	flags.StringVar(&f.since, "since", "", "only from this `time` on: a day in UTC, an RFC 3339 time, or an age such as 24h or 30d")
	flags.StringVar(&f.until, "until", "", "only up to and including this `time`")
	flags.StringVar(&f.outcome, "outcome", "", "only runs with this `ending`: success, failed or paused")
	flags.StringArrayVar(&f.where, "where", nil, "only runs whose journal has `path=value`, from input or response (repeatable)")
}

var endings = map[string]reprise.Ending{
	"": "", "success": reprise.EndedInSuccess, "ok": reprise.EndedInSuccess,
	"failed": reprise.EndedInFailure, "failure": reprise.EndedInFailure, "paused": reprise.EndedInPause,
}

func (f *filterFlags) filter() (filter reprise.Filter, err error) {
	filter.RuleID, filter.RuleVersion, _ = strings.Cut(f.rule, "@")
	if filter.Labels, err = pairs("label", f.labels); err != nil {
		return filter, err
	}
	var known bool
	if filter.Ending, known = endings[strings.ToLower(f.outcome)]; !known {
		return filter, usagef("--outcome is success, failed or paused, not %q", f.outcome)
	}
	if filter.Since, _, err = parseMoment("since", f.since); err != nil {
		return filter, err
	}
	if _, filter.Until, err = parseMoment("until", f.until); err != nil {
		return filter, err
	}
	for _, text := range f.where {
		where, err := reprise.ParseWhere(text)
		if err != nil {
			return filter, usagef("--where: %v", err)
		}
		filter.Where = append(filter.Where, where)
	}
	return filter, nil
}

// parseMoment returns the start of the day or second that text names, and the start of the next.
func parseMoment(flag, text string) (start, end time.Time, err error) {
	if text == "" {
		return start, end, nil
	}
	if day, err := time.Parse("2006-1-2", text); err == nil {
		return day, day.AddDate(0, 0, 1), nil
	}
	hours, inDays := strings.CutSuffix(text, "d")
	if age, err := time.ParseDuration(hours + "h"); inDays && err == nil {
		start = time.Now().Add(-24 * age)
	} else if age, err := time.ParseDuration(text); err == nil {
		start = time.Now().Add(-age)
	} else if start, err = time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1))); err != nil {
		return start, end, usagef("--%s takes a day such as 2027-03-01, a time such as 2027-03-01T09:30:00Z, or an age such as 24h or 30d, not %q", flag, text)
	}
	start = start.Truncate(time.Second)
	return start, start.Add(time.Second), nil
}
