package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/rule"
)

// ErrNotInForce means that the day is outside the rule's effective dates. Nothing has run.
var ErrNotInForce = errors.New("not in force")

// dateCheck keeps an engine's runs within its rule's effective dates.
type dateCheck struct {
	version string // ID@VERSION, for messages
	dates   effective.Dates
	now     func() time.Time

	// Unless one of these is set, each run is checked against the day on which it starts.
	asOf, chosenOn string
	resumes        *record.Record // the paused run, whose dates were checked when it began
}

func newDateCheck(h rule.Header, s *Settings) dateCheck {
	c := dateCheck{
		version:  h.ID + "@" + h.Version,
		dates:    effective.Of(h).EndedOn(s.LastDay),
		now:      s.Host.Now,
		asOf:     s.AsOf,
		chosenOn: s.ChosenOn,
	}
	if c.now == nil {
		c.now = time.Now
	}
	return c
}

// admit checks the day of a run that starts now, and returns its record's chosen_on.
// That is "" if the record has an as_of or the rule has no dates.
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

// AsOf returns an engine like e whose runs are as of another day. It shares e's workers and committer.
func (e *Engine) AsOf(day string) (*Engine, error) {
	if err := effective.CheckDay(day); err != nil {
		return nil, err
	}
	shared := e.Template.Record
	shared.AsOf = day
	template, err := record.NewTemplate(shared, nil)
	if err != nil {
		return nil, err
	}
	derived := *e
	derived.Template = template
	derived.dates.asOf = day
	return &derived, nil
}

// ChosenAt returns an engine like e whose version was chosen on the day of t in UTC. That may be e itself.
func (e *Engine) ChosenAt(t time.Time) *Engine {
	if e.dates.dates.Unbounded() {
		return e
	}
	derived := *e
	derived.dates.chosenOn = effective.Day(t)
	return &derived
}
