package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
)

// This file has the part of a collector that gathers what a verdict depends on, as opposed to the results.

type excuseKey struct {
	routeKey
	direction recording.Direction
	compare.Excuse
}

// countExcuses is called with c.mu held.
func (c *collector) countExcuses(route routeKey, direction recording.Direction, excuses []compare.Excuse) {
	for _, e := range excuses {
		key := excuseKey{routeKey: route, direction: direction, Excuse: e}
		if len(c.excuses) >= maxListed && c.excuses[key] == 0 {
			key.routeKey = routeKey{route: otherRoutes}
			key.Excuse = compare.Excuse{Path: "**", Why: e.Why}
		}
		c.excuses[key]++
	}
}

func (c *collector) addCallExcuses(route routeKey, excuses []compare.Excuse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.countExcuses(route, recording.Out, excuses)
}

// mostFailed reports whether more operations have failed than passed, which suggests one cause outside the build.
func (c *collector) mostFailed() bool {
	const enough = 5
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts.Failed >= enough && c.counts.Failed > c.counts.Passed
}

func (c *collector) addUnsentWrite() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsentWrites++
}

// maxLacking bounds the secrets that a report asks for.
const maxLacking = 8

// addLacking adds the secret with a label, unless it is listed already or the list is full.
func (c *collector) addLacking(label string, describe func() LackingSecret) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := slices.ContainsFunc(c.lacking, func(s LackingSecret) bool { return s.Label == label })
	if !listed && len(c.lacking) < maxLacking {
		c.lacking = append(c.lacking, describe())
	}
}

func (c *collector) sortedRedactions() (list []Redaction) {
	for path, count := range c.redactions {
		list = append(list, Redaction{Path: path, Direction: recording.In, Count: count})
	}
	for path, count := range c.calls.Redacted {
		list = append(list, Redaction{Path: path, Direction: recording.Out, Count: count})
	}
	slices.SortFunc(list, func(a, b Redaction) int {
		return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Path, b.Path))
	})
	return list
}

func (c *collector) sortedExcuses() (list []Excused) {
	for key, count := range c.excuses {
		list = append(list, Excused{
			Route:     strings.TrimSpace(key.method + " " + key.route),
			Direction: key.direction,
			Path:      key.Path,
			Why:       key.Why,
			Count:     count,
		})
	}
	slices.SortFunc(list, func(a, b Excused) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Why, b.Why))
	})
	return list
}

func bindingsAmong(excused []Excused) (list []Binding) {
	for _, e := range excused {
		if e.Why == compare.FreshValue {
			list = append(list, Binding{Route: e.Route, Path: e.Path, Count: e.Count})
		}
	}
	return list
}

func sortedProposals(counts map[Proposal]int64) (list []Proposal) {
	for p, count := range counts {
		p.Count = count
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b Proposal) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path))
	})
	return list
}

func (c *collector) addHabit(statement string, habit baseline.Habit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	countListed(c.habits, baseline.Statement{Habit: habit, Text: statement})
}

func (c *collector) sortedHabits() (habits []Habit) {
	for statement, count := range c.habits {
		habits = append(habits, Habit{Statement: statement, Count: count})
	}
	slices.SortFunc(habits, func(a, b Habit) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Text, b.Text), cmp.Compare(a.Habit, b.Habit))
	})
	return habits
}
