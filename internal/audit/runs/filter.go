package runs

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
)

// Filter picks runs. A run must meet all that is set, so the zero Filter picks every one.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              record.Ending
	Where               []Where // these need the runs' journals
}

// matchesRecord reports whether a record meets all of f but its Where.
func (f *Filter) matchesRecord(r *record.Record) bool {
	for key, want := range f.Labels {
		if got, ok := r.Labels[key]; !ok || got != want {
			return false
		}
	}
	return (f.RuleID == "" || f.RuleID == r.RuleID) && (f.RuleVersion == "" || f.RuleVersion == r.RuleVersion) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until)) && (f.Ending == "" || f.Ending == r.Ending())
}

// MatchesJournal reports whether a journal meets f's Where.
func (f *Filter) MatchesJournal(j *journal.Journal) bool {
	return !slices.ContainsFunc(f.Where, func(w Where) bool { return !w.matches(j) })
}
