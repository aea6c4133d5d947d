package release

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/effective"
)

// At most one published version of a rule is in force on any day. A step keeps that true by retiring versions
// (step.Replaces) and by moving last days (step.Ends). The plan functions decide which, for a Writer. The record states
// the result, and a reader checks only that it is sound, so stored registries do not depend on how steps are planned.

// published returns the published versions of v's rule other than v, earliest first.
func (r *Registry) published(v *Version) []*Version {
	var others []*Version
	for _, w := range r.rules[v.ID] {
		if w != v && w.Status == Published {
			others = append(others, w)
		}
	}
	slices.SortFunc(others, func(a, b *Version) int { return strings.Compare(a.From, b.From) })
	return others
}

func (v *Version) endsEarly() bool { return v.Until != v.DeclaredUntil }

// endedBy reports whether v was ended early so that next could start.
func (v *Version) endedBy(next *Version) bool {
	return v.endsEarly() && v.Until == effective.AddDays(next.From, -1)
}

// planPublication returns the versions that publishing v retires, and the last days that it moves.
// If an overlap can be resolved only with replace and that is false, the plan keeps it, and [Registry.publish]
// refuses the step.
func (r *Registry) planPublication(v *Version, replace bool, today string) (replaces []string, ends map[string]string) {
	ends = map[string]string{}
	dates := v.DeclaredDates()
	var retired []*Version
	for _, w := range r.published(v) {
		if !w.Dates().Overlap(dates) {
			continue
		}
		var endsW, endsV bool // which of the two is to end early
		switch {
		case w.From < v.From && replace:
			endsW = w.From <= today && today < v.From // retiring it would leave no version until v starts
		case w.From < v.From:
			isOver := v.From <= today && !dates.Include(today)
			endsW = !isOver || !w.Dates().Include(today) // a version whose dates are over does not end today's
		case w.From > v.From && w.From > today:
			// A fix to the current version takes that one's place, and does not cancel its successor.
			endsV = !replace || slices.ContainsFunc(retired, func(old *Version) bool { return old.endedBy(w) })
		}
		switch {
		case endsW:
			ends[w.Version] = effective.AddDays(v.From, -1)
		case endsV:
			dates.Until = effective.AddDays(w.From, -1)
			ends[v.Version] = dates.Until
		case replace:
			retired = append(retired, w)
			replaces = append(replaces, w.Version)
		}
	}
	if v.Status == Published && v.endsEarly() && ends[v.Version] == "" {
		ends[v.Version] = ""
	}
	remaining := slices.DeleteFunc(r.published(v), func(w *Version) bool { return slices.Contains(retired, w) })
	restoreEnds(ends, retired, remaining, v, today)
	return replaces, ends
}

// planRetirement returns the last days that retiring v moves.
func (r *Registry) planRetirement(v *Version, today string) map[string]string {
	ends := map[string]string{}
	restoreEnds(ends, []*Version{v}, r.published(v), nil, today)
	return ends
}

// restoreEnds undoes early ends that are no longer needed. If a version is retired before it starts, the version
// that was ended early for it is extended as far as the next one. Retiring a version that has started is meant to
// stop the rule, so that never brings an older version back.
// added is the version that the step publishes, or nil.
func restoreEnds(ends map[string]string, retired, remaining []*Version, added *Version, today string) {
	for _, w := range remaining {
		_, moved := ends[w.Version]
		if moved || !endedByUnstarted(w, retired, today) {
			continue
		}
		dates := w.DeclaredDates()
		for _, next := range append(slices.Clip(remaining), added) {
			if next != nil && next.From > w.From {
				dates = dates.EndedOn(effective.AddDays(next.From, -1))
			}
		}
		switch dates.Until {
		case w.Until:
		case w.DeclaredUntil:
			ends[w.Version] = ""
		default:
			ends[w.Version] = dates.Until
		}
	}
}

// endedByUnstarted reports whether v was ended by one of the retired versions that has not started.
func endedByUnstarted(v *Version, retired []*Version, today string) bool {
	return slices.ContainsFunc(retired, func(next *Version) bool { return next.From > today && v.endedBy(next) })
}

func (r *Registry) publish(v *Version, s *step, e Event) error {
	last, moved := s.Ends[v.Version]
	dates := v.DeclaredDates().EndedOn(last)
	switch {
	case v.Status == Proposed:
		return refuse("%v is not approved, and only an approved version can be published", v.Identity)
	case v.Status == Published && (!moved || dates == v.Dates()):
		return refuse("%v is already published (%v)", v.Identity, v.Dates())
	case (s.Action == supersede) != (len(s.Ends) > 0):
		return refuse("its action is %s, which does not go with its ends", s.Action)
	}
	var retired []*Version
	for _, w := range r.published(v) {
		if slices.Contains(s.Replaces, w.Version) && w.Dates().Overlap(dates) {
			retired = append(retired, w)
		}
	}
	if len(retired) != len(s.Replaces) {
		return refuse("it replaces a version that is not published on the same days")
	}
	retirement := e
	retirement.Action = Retire
	retirement.ReplacedBy = v.Version
	for _, w := range retired {
		w.Status = Retired
		w.History = append(w.History, retirement)
	}
	ends := map[string]string{v.Version: ""} // a publication starts afresh from the header's dates
	maps.Copy(ends, s.Ends)
	return r.moveEnds(ends, append(r.published(v), v), retired, v, e)
}

func (r *Registry) retire(v *Version, s *step, e Event) error {
	if v.Status != Published {
		return refuse("%v is %s, and only a published version can be retired", v.Identity, v.Status)
	}
	return r.moveEnds(s.Ends, r.published(v), []*Version{v}, v, e)
}

// moveEnds applies the new last days of a step whose own version is subject, and checks that the versions which it
// leaves published share no day.
func (r *Registry) moveEnds(ends map[string]string, published, retired []*Version, subject *Version, e Event) error {
	for _, version := range slices.Sorted(maps.Keys(ends)) {
		i := slices.IndexFunc(published, func(w *Version) bool { return w.Version == version })
		if i < 0 {
			return refuse("it moves the end of %.40q, which is not published", version)
		}
		w := published[i]
		last := ends[version]
		startsNext := func(next *Version) bool { return last == effective.AddDays(next.From, -1) }
		if last != "" && (!w.DeclaredDates().Include(last) || !slices.ContainsFunc(published, startsNext)) {
			return refuse("it ends %v on %.40q, which is not a day of its own before another version starts",
				w.Identity, last)
		}
		dates := w.DeclaredDates().EndedOn(last)
		if dates == w.Dates() {
			continue
		}
		change := EndChange{Line: e.Line, Time: e.Time, Until: dates.Until, Action: e.Action, Version: subject.Version}
		extended := dates.EndedOn(w.Until) != dates
		if extended && w != subject {
			if !endedByUnstarted(w, retired, effective.Day(e.Time)) {
				return refuse("it extends %v, but does not retire a successor that has yet to start", w.Identity)
			}
			// An extension decides what will run, so it needs the same signature as a publication.
			if r.signsPublications(w.ID) {
				change.signatureFault = e.signatureFault("extension")
			}
		}
		w.Until = dates.Until
		w.EndChanges = append(w.EndChanges, change)
	}
	return checkNoOverlap(published, ends)
}

// checkNoOverlap returns a [*RefusalError] if a version in ends shares a day with another published version.
func checkNoOverlap(published []*Version, ends map[string]string) error {
	for _, v := range slices.Backward(published) {
		if _, moved := ends[v.Version]; !moved {
			continue
		}
		for _, w := range published {
			if w != v && w.Dates().Overlap(v.Dates()) {
				return refuse("the effective dates of %v (%v) overlap those of %v (%v), which is published\n"+
					"hint: retire that first, or do both in one step with --replace", v.Identity, v.Dates(),
					w.Identity, w.Dates())
			}
		}
	}
	return nil
}

// NextGap returns the first day, from a given one on, on which no published version of a rule is in force, or ""
// if there is none.
func (r *Registry) NextGap(id, day string) string {
	const lastDay = "9999-12-31"
	for {
		i := slices.IndexFunc(r.rules[id], func(v *Version) bool {
			return v.Status == Published && v.Dates().Include(day)
		})
		if i < 0 {
			return day
		}
		until := r.rules[id][i].Until
		if until == "" || until == lastDay {
			return ""
		}
		day = effective.AddDays(until, 1)
	}
}
