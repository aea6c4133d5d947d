package release

import (
	"fmt"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

// Audit holds the runs of a log against a registry, during a scan of the log.
// Give [Audit.Worker] to [reprise.VerifyOptions.Also].
type Audit struct {
	// Published counts the runs whose artifact was published at the head that they name.
	Published int64 `json:"published"`
	// Unpublished counts the others, and Breaches has the first thousand of them.
	Unpublished int64    `json:"unpublished"`
	Breaches    []Breach `json:"unpublished_runs"`
	// Late counts the published ones that were recorded after their version was next retired,
	// as a long batch, a resumed run or a stale copy of the registry leads to. FirstLate is a line.
	Late      int64 `json:"after_retirement"`
	FirstLate int64 `json:"first_after_retirement,omitzero"`

	registry *Registry
}

// Breach is a run that the registry did not allow.
type Breach struct {
	Line   int64  `json:"line"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

const mostBreaches = 1000

// NewAudit returns an audit against r.
func NewAudit(r *Registry) *Audit { return &Audit{registry: r, Breaches: []Breach{}} }

// Worker returns the audit's part of one worker of the scan.
func (a *Audit) Worker() ledger.Worker {
	var batch Audit
	var run reprise.Record
	return ledger.Worker{
		Prepare: func(lines []ledger.Record) error {
			batch = Audit{registry: a.registry}
			for i := range lines {
				if lines[i].IsKind(reprise.KindRun) {
					if err := run.Read(&lines[i]); err != nil {
						return &reprise.VerifyError{Line: lines[i].Line, Err: err}
					}
					batch.judge(&run)
				}
			}
			return nil
		},
		Visit: func([]ledger.Record) error {
			if a.Late == 0 {
				a.FirstLate = batch.FirstLate
			}
			a.Published, a.Unpublished, a.Late = a.Published+batch.Published, a.Unpublished+batch.Unpublished, a.Late+batch.Late
			a.Breaches = append(a.Breaches, batch.Breaches[:min(len(batch.Breaches), mostBreaches-len(a.Breaches))]...)
			return nil
		},
	}
}

func (a *Audit) judge(run *reprise.Record) {
	id := Identity{run.RuleID, run.RuleVersion}
	v, head := a.registry.Version(id), a.registry.LineOf(run.Registry)
	if reason := a.registry.breachOf(run, v, head); reason != "" {
		if a.Unpublished++; len(a.Breaches) < mostBreaches {
			a.Breaches = append(a.Breaches, Breach{run.Line, id.String(), reason})
		}
		return
	}
	a.Published++
	status := Published
	for i := range v.History {
		// Times are to the second, so within one the run gets the benefit of the doubt.
		if e := &v.History[i]; e.Line > head && (e.Time.Before(run.Time) || e.Action == Publish && e.Time.Equal(run.Time)) {
			status = e.Action.leadsTo()
		}
	}
	if status == Retired {
		if a.Late++; a.FirstLate == 0 {
			a.FirstLate = run.Line
		}
	}
}

// Breach says why the registry did not allow a run, as an [Audit] judges it, or returns "".
func (r *Registry) Breach(run *reprise.Record) string {
	return r.breachOf(run, r.Version(Identity{run.RuleID, run.RuleVersion}), r.LineOf(run.Registry))
}

// breachOf says why a registry whose last line was head did not allow a run, or returns "".
func (r *Registry) breachOf(run *reprise.Record, v *Version, head int64) string {
	switch {
	case run.Registry.IsZero():
		return "its record names no registry: it was run without --governed"
	case head == 0:
		return fmt.Sprintf("it names the registry head %v, which this registry does not have", run.Registry)
	case v == nil || v.StatusAt(head) == "":
		return fmt.Sprintf("that version had not been proposed at line %d of the registry", head)
	case v.Artifact != run.Artifact || run.Runtime != reprise.RuntimeNative:
		return fmt.Sprintf("its artifact %v is not the one in the registry", run.Artifact)
	case v.StatusAt(head) != Published:
		return fmt.Sprintf("that version was %s, not published, at line %d of the registry", v.StatusAt(head), head)
	case r.HasKeys() && v.untrustedAt(v.eventsBy(head)) != "":
		return "that version " + v.untrustedAt(v.eventsBy(head))
	case run.AsOf != "" && !v.InForce(run.AsOf):
		return fmt.Sprintf("that version (%s) is not in force on %s, the day that the record names", v.Dates(), run.AsOf)
	}
	return ""
}
