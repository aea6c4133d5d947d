package reprise

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/rule"
)

// ErrNotInForce is matched by the error for a run on a day outside its rule's effective dates. Nothing has run.
var ErrNotInForce = errors.New("not in force")

// dateCheck holds an engine's runs to its rule's effective dates.
type dateCheck struct {
	version string // ID@VERSION, for messages
	dates   effective.Dates
	now     func() time.Time

	// Unless one of these is set, each run is judged by the day on which it starts.
	asOf, chosenOn string
	resumes        *Record // the paused run, whose dates were checked when it began
}

func newDateCheck(h rule.Header, opts *Options) dateCheck {
	c := dateCheck{
		version: h.ID + "@" + h.Version, dates: effective.Of(h).EndedOn(opts.LastDay),
		now: opts.Now, asOf: opts.AsOf, chosenOn: opts.ChosenOn,
	}
	if c.now == nil {
		c.now = time.Now
	}
	return c
}

// admit returns the chosen_on of a run that starts now. That is "" if its record has an as_of or its rule has no dates.
func (c *dateCheck) admit() (chosenOn string, err error) {
	switch {
	case c.resumes != nil:
		return c.resumes.ChosenOn, nil
	case c.dates.Unbounded():
		return "", nil
	case c.asOf != "":
		return "", c.check(c.asOf)
	case c.chosenOn != "":
		return c.chosenOn, c.check(c.chosenOn)
	}
	today := effective.Day(c.now())
	return today, c.check(today)
}

func (c *dateCheck) check(day string) error {
	if !c.dates.Include(day) {
		return fmt.Errorf("%s (%v) is %w on %s", c.version, c.dates, ErrNotInForce, day)
	}
	return nil
}

// AsOf returns an engine like e whose [Options.AsOf] is day. It shares e's state, so it is cheap enough to make for one run.
func (e *Engine) AsOf(day string) (*Engine, error) {
	if err := effective.CheckDay(day); err != nil {
		return nil, err
	}
	record := e.stamp.Record
	record.AsOf = day
	s, err := newStamp(record, nil)
	if err != nil {
		return nil, err
	}
	derived := *e
	derived.stamp, derived.dates.asOf = s, day
	return &derived, nil
}

// ChosenAt returns an engine like e whose [Options.ChosenOn] is the day of t in UTC. It shares e's state, as [Engine.AsOf] does.
func (e *Engine) ChosenAt(t time.Time) *Engine {
	if e.dates.dates.Unbounded() {
		return e
	}
	derived := *e
	derived.dates.chosenOn = effective.Day(t)
	return &derived
}

// Day returns the day, YYYY-MM-DD, on which the run's version had to be in force: its AsOf, or else its ChosenOn,
// or else the day of its Time in UTC. A resumption has the day of its pause; if it does not repeat that, Day is "".
func (r *Record) Day() string {
	switch {
	case r.AsOf != "":
		return r.AsOf
	case r.ChosenOn != "":
		return r.ChosenOn
	case !r.Resumes.IsZero():
		return ""
	}
	return effective.Day(r.Time)
}
