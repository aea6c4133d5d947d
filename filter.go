package reprise

import (
	"slices"
	"time"
)

// Ending is how a record says that its run ended.
type Ending string

// The endings. A run that succeeded responded or finished.
const (
	EndedInSuccess Ending = "success"
	EndedInFailure Ending = "failed"
	EndedInPause   Ending = "paused"
)

// Ending returns how the run ended.
func (r *Record) Ending() Ending {
	switch {
	case r.Paused:
		return EndedInPause
	case r.Success:
		return EndedInSuccess
	}
	return EndedInFailure
}

// Filter picks runs. A run must meet all that is set, so the zero Filter picks every one.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              Ending
	Where               []Where // these need the runs' journals
}

// matchesRecord reports whether a record meets all of f but its Where.
func (f *Filter) matchesRecord(r *Record) bool {
	for key, want := range f.Labels {
		if got, ok := r.Labels[key]; !ok || got != want {
			return false
		}
	}
	return (f.RuleID == "" || f.RuleID == r.RuleID) && (f.RuleVersion == "" || f.RuleVersion == r.RuleVersion) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until)) && (f.Ending == "" || f.Ending == r.Ending())
}

// matchesJournal reports whether a journal meets f's Where.
func (f *Filter) matchesJournal(j *Journal) bool {
	return !slices.ContainsFunc(f.Where, func(w Where) bool { return !w.matches(j) })
}
