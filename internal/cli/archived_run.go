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

// archivedRun is one record of a log, with the means to read what was archived for it.
type archivedRun struct {
	log    *ledger.Log
	store  ledger.Store // nil if there is no journal beside the log
	stored ledger.Record
	record *reprise.Record // nil if it is not a run
}

// withRun opens a log and its journal for a look at one line. Its errors carry their exit code.
func (a *app) withRun(ctx context.Context, location, journal string, line int64, use func(*archivedRun) error) error {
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
		return readingError(err)
	}
	if r.stored.IsKind(record.KindRun) {
		r.record = new(reprise.Record)
		if err := r.record.Read(&r.stored); err != nil {
			return outcome.Exit(outcome.ExitVerifyFailed, fmt.Errorf("line %d: %w", line, err))
		}
	}
	if r.store, err = a.openJournal(ctx, journal, location, ledger.Options{}); err == nil {
		defer r.store.Close()
	} else if !errors.Is(err, errNoJournal) {
		return err
	}
	return use(r)
}

// journal returns the run's journal, verified against its record. A command that needs the journal is
// inconclusive if that was never made, is elsewhere or was erased.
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
		return readingError(fmt.Errorf("line %d: %w", r.stored.Line, found.Err))
	case found.Outcome == outcome.Skipped:
		return outcome.Exit(found.Outcome.ExitCode(), errors.New(found.Text))
	}
	return outcome.Exit(found.Outcome.ExitCode(), fmt.Errorf("line %d: %s", r.stored.Line, found.Text))
}
