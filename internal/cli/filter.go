package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/runs"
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
	flags.StringArrayVar(&f.where, "where", nil, "only runs whose journal has `path=value`, from input, response or effects (repeatable)")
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
	filter.Ending, known = endings[strings.ToLower(f.outcome)]
	if !known {
		return filter, usagef("--outcome is success, failed or paused, not %q", f.outcome)
	}
	if filter.Since, _, err = runs.ParseTime(f.since); err != nil {
		return filter, usagef("--since %v", err)
	}
	if _, filter.Until, err = runs.ParseTime(f.until); err != nil {
		return filter, usagef("--until %v", err)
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
