package check

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// A RunReport is the result of [Run].
type RunReport struct {
	// Finding has the outcome that this run would give the attachments in [Log]. For an erased run, its Line is
	// that of the erasure record.
	Finding
	Journal *journal.Journal // set if it passed
	Err     error            // from reading the run, unless it passed or was skipped
}

// Run verifies what was archived for one run against its record. store may be nil.
func Run(ctx context.Context, log *ledger.Log, store ledger.Store, run *record.Record) RunReport {
	if store == nil && run.Journal.IsZero() {
		return diagnosed(runs.Diagnosis{State: runs.NoJournal})
	}
	if store == nil {
		return diagnosed(runs.Diagnosis{State: runs.NoStore})
	}
	contents, err := archive.New(store.NewReader()).Open(ctx, run)
	if err == nil {
		err = verify.CheckEnding(run, contents.Journal)
	}
	r := diagnosed(runs.Diagnose(ctx, log, store, run.Line, err))
	if r.Outcome == outcome.Passed {
		r.Journal = contents.Journal
	}
	return r
}

func diagnosed(d runs.Diagnosis) RunReport {
	switch d.State {
	case runs.Available:
		return RunReport{Finding: Finding{
			Kind:    Verified,
			Outcome: outcome.Passed,
			Title:   "Matches the record",
			Text:    "the input, effects and output have the hashes that the record names",
		}}
	case runs.NoJournal:
		return RunReport{Finding: caveat("None was kept", notChecked(NoJournal, archive.ErrNoJournal.Error()))}
	case runs.NoStore:
		const reason = "there is no store beside the log; if it is elsewhere, name it with --journal"
		return RunReport{Finding: caveat("Not found", notChecked(NoStore, reason))}
	case runs.Erased:
		f := notChecked(Erased, fmt.Sprintf("the run was erased, as line %d records", d.ErasedBy))
		f.Title = "Erased"
		f.Line = d.ErasedBy
		return RunReport{Finding: f}
	}
	f := FindingOf(d.Err)
	switch d.State {
	case runs.Missing:
		f.Title = "Missing"
	case runs.Damaged:
		f.Title = "Does not match the record"
	case runs.UnknownRuntime:
		f.Kind = Kind(verify.UnknownRuntime)
		f.Title = "Not checked"
	case runs.Unexplained:
		f = Finding{
			Kind:    Kind(verify.UnexplainedJournals),
			Outcome: outcome.Inconclusive,
			Title:   "Missing",
			Text: "its journal is missing, and the log lacks later records that may say why; " +
				"see reprise audit-verify",
		}
	}
	return RunReport{Finding: f, Err: d.Err}
}
