package release

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// Audit verifies that a registry allowed each run of a log. It shares a scan of the log through [Audit.Worker].
type Audit struct {
	// Published counts the runs whose artifact was published, and in force, at the head that they name.
	Published int64 `json:"published"`
	// Unpublished counts the others, and Breaches has the first thousand of them.
	Unpublished int64    `json:"unpublished"`
	Breaches    []Breach `json:"unpublished_runs"`
	// Late counts the published ones that were recorded after their version was next retired or ended,
	// which a long batch, a resumed run or a stale copy of the registry can cause. FirstLate is the first one's line.
	Late      int64 `json:"after_retirement"`
	FirstLate int64 `json:"first_after_retirement,omitzero"`
	// OtherDay counts the published ones whose version was chosen for another day than their own, as --as-of does.
	OtherDay      int64 `json:"other_day"`
	FirstOtherDay int64 `json:"first_other_day,omitzero"`
	// UnversionedFiles counts the published ones whose version reads files under instruction set 1, where they are no
	// part of what was approved.
	UnversionedFiles      int64 `json:"unversioned_files"`
	FirstUnversionedFiles int64 `json:"first_unversioned_files,omitzero"`

	registry    *Registry
	unversioned map[*Version]bool
}

// Breach is a run that the registry did not allow.
type Breach struct {
	Line   int64  `json:"line"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

const maxBreaches = 1000

// NewAudit returns an audit against r.
func NewAudit(r *Registry) *Audit {
	a := &Audit{registry: r, Breaches: []Breach{}, unversioned: map[*Version]bool{}}
	for _, v := range r.All() {
		if v.readsUnversionedFiles() {
			a.unversioned[v] = true
		}
	}
	return a
}

// Worker returns the audit's part of one goroutine of the scan.
func (a *Audit) Worker() ledger.Worker {
	// Only records are read, so the query needs no log, no store and no context.
	q := runs.Query{Depth: runs.RecordOnly}
	newWorker := runs.Workers(context.Background(), q, func() runs.Handler[auditedRun] {
		return runs.Handler[auditedRun]{Examine: a.examine, Emit: a.count}
	})
	return newWorker()
}

// auditedRun is what the registry says of one run.
type auditedRun struct {
	rule     Identity
	breach   string // why the run was not allowed, if it was not
	late     bool
	otherDay bool

	unversionedFiles bool
}

func (a *Audit) examine(run *runs.Run) (result auditedRun, emit bool, err error) {
	switch run.State {
	case runs.NotRun:
		return result, false, nil
	case runs.Malformed:
		return result, false, run.Err
	}
	rec := &run.Record
	result.rule = Identity{rec.RuleID, rec.RuleVersion}
	v := a.registry.Version(result.rule)
	head := a.registry.LineOf(rec.Registry)
	result.breach = a.registry.breachOf(rec, v, head)
	if result.breach == "" {
		result.late = isLate(rec, v, head)
		result.otherDay = usedAnotherDay(rec)
		result.unversionedFiles = a.unversioned[v]
	}
	return result, true, nil
}

func (a *Audit) count(line *ledger.Record, run *auditedRun) error {
	if run.breach != "" {
		a.Unpublished++
		if len(a.Breaches) < maxBreaches {
			a.Breaches = append(a.Breaches, Breach{Line: line.Line, Rule: run.rule.String(), Reason: run.breach})
		}
		return nil
	}
	a.Published++
	if run.late {
		a.Late++
		a.FirstLate = cmp.Or(a.FirstLate, line.Line)
	}
	if run.unversionedFiles {
		a.UnversionedFiles++
		a.FirstUnversionedFiles = cmp.Or(a.FirstUnversionedFiles, line.Line)
	}
	if run.otherDay {
		a.OtherDay++
		a.FirstOtherDay = cmp.Or(a.FirstOtherDay, line.Line)
	}
	return nil
}

// isLate reports whether a run that its head allowed would have been refused by the registry as it stood at the
// run's time.
func isLate(run *record.Record, v *Version, head int64) bool {
	status := Published
	datesLine := head
	// Times have a resolution of one second, so a tie is resolved in the run's favour.
	for i := range v.History {
		e := &v.History[i]
		beforeRun := e.Time.Before(run.Time) || e.Action == Publish && e.Time.Equal(run.Time)
		if e.Line > head && beforeRun {
			status = e.Action.status()
		}
	}
	for i := range v.EndChanges {
		if change := &v.EndChanges[i]; change.Line > head && change.Time.Before(run.Time) {
			datesLine = change.Line
		}
	}
	return status == Retired || datesLine != head && !inForce(run, v.DatesAt(datesLine))
}

// usedAnotherDay reports whether a run's version was chosen for a day other than the one on which it ran.
// A run that was under way at midnight, or paused over it, does not count.
func usedAnotherDay(run *record.Record) bool {
	if run.AsOf == "" && (run.ChosenOn == "" || !run.Resumes.IsZero()) {
		return false
	}
	day := run.Day()
	if day == effective.Day(run.Time) {
		return false
	}
	return run.AsOf != "" || day != effective.Day(run.Time.AddDate(0, 0, -1))
}

// Breach says why the registry did not allow a run, as an [Audit] would, or returns "".
func (r *Registry) Breach(run *record.Record) string {
	return r.breachOf(run, r.Version(Identity{run.RuleID, run.RuleVersion}), r.LineOf(run.Registry))
}

// breachOf says why a registry whose last line was head did not allow a run, or returns "".
func (r *Registry) breachOf(run *record.Record, v *Version, head int64) string {
	switch {
	case run.Registry.IsZero():
		return "its record names no registry: it was run without --governed"
	case head == 0:
		return fmt.Sprintf("it names the registry head %v, which this registry does not have", run.Registry)
	case v == nil || v.StatusAt(head) == "":
		return fmt.Sprintf("that version had not been proposed at line %d of the registry", head)
	case v.Artifact != run.Artifact || !record.RuntimeOf(run).HasArtifact:
		return fmt.Sprintf("its artifact %v is not the one in the registry", run.Artifact)
	case v.StatusAt(head) != Published:
		return fmt.Sprintf("that version was %s, not published, at line %d of the registry", v.StatusAt(head), head)
	case r.HasKeys() && v.untrustedAt(head) != "":
		return "that version " + v.untrustedAt(head)
	case !inForce(run, v.DatesAt(head)):
		return fmt.Sprintf("that version (%s) was not in force on %s, the day of the run", v.DatesAt(head), run.Day())
	}
	return ""
}

func inForce(run *record.Record, dates effective.Dates) bool {
	if dates.Unbounded() {
		return true
	}
	day := run.Day()
	return day == "" || dates.Include(day) // a resumption with no day is checked at the record of its pause
}
