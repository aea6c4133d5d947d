package runs

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
)

// Filter selects runs. A run must match every field that is set, so the zero Filter selects all runs.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              record.Ending
	Where               []Where // these need the runs' journals
}

// matchesRecord reports whether a record matches every field of f except Where.
func (f *Filter) matchesRecord(r *record.Record) bool {
	for key, want := range f.Labels {
		if got, ok := r.Labels[key]; !ok || got != want {
			return false
		}
	}
	return (f.RuleID == "" || f.RuleID == r.RuleID) &&
		(f.RuleVersion == "" || f.RuleVersion == r.RuleVersion) &&
		!r.Time.Before(f.Since) &&
		(f.Until.IsZero() || r.Time.Before(f.Until)) &&
		(f.Ending == "" || f.Ending == r.Ending())
}

// MatchesJournal reports whether a journal matches all of f's Where.
func (f *Filter) MatchesJournal(j *journal.Journal) bool {
	return !slices.ContainsFunc(f.Where, func(w Where) bool { return !w.matches(j) })
}
