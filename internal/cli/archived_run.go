package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// An archivedRun is one record of an open log, with the store that holds its attachments.
type archivedRun struct {
	log    *ledger.Log
	store  ledger.Store // nil if the log has none
	stored ledger.Record
	record *reprise.Record // nil if the record is not a run
}

// withRun opens a log and its store, and calls use with the record on one line. Its errors carry their exit code.
func (a *app) withRun(ctx context.Context, location, storeFlag string, line int64, use func(*archivedRun) error) error {
	log, err := a.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	if line < 1 {
		return usagef(`--line is missing; "reprise log %s" lists the records`, log)
	}
	r := &archivedRun{log: log}
	if r.stored, err = log.Record(ctx, line); err != nil {
		return readErrors.classify(err)
	}
	if r.stored.IsKind(record.KindRun) {
		r.record = new(reprise.Record)
		if err := r.record.Read(&r.stored); err != nil {
			return outcome.Exit(outcome.ExitVerifyFailed, fmt.Errorf("line %d: %w", line, err))
		}
	}
	if r.store, err = openOptionalStore(ctx, location, storeFlag); err != nil {
		return err
	}
	if r.store != nil {
		defer r.store.Close()
	}
	return use(r)
}

// isRuleRun reports whether the record is the run of a rule, and not of a Go function or of another kind.
func (r *archivedRun) isRuleRun() bool {
	return r.record != nil && record.RuntimeOf(r.record).HasArtifact
}

// journal returns the run's journal, verified against its record.
// If that was never made, is in another store or was erased, the error has the exit code for inconclusive.
func (r *archivedRun) journal(ctx context.Context) (*reprise.Journal, error) {
	if r.record == nil {
		return nil, fmt.Errorf("line %d is a record of kind %q, not a run", r.stored.Line, r.stored.Kind())
	}
	found := check.Run(ctx, r.log, r.store, r.record)
	return found.Journal, r.errorOf(found)
}

// errorOf returns the error, with its exit code, for a check of the run that did not pass.
func (r *archivedRun) errorOf(found check.RunReport) error {
	switch {
	case found.Outcome == outcome.Passed:
		return nil
	case found.Kind == check.Unreadable:
		return readErrors.classify(fmt.Errorf("line %d: %w", r.stored.Line, found.Err))
	case found.Outcome == outcome.Skipped:
		return outcome.Exit(found.Outcome.ExitCode(), errors.New(found.Text))
	}
	return outcome.Exit(found.Outcome.ExitCode(), fmt.Errorf("line %d: %s", r.stored.Line, found.Text))
}
