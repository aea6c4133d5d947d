package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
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

// journal reads the run's journal. One that was never made, is elsewhere or was erased is inconclusive.
func (r *archivedRun) journal(ctx context.Context) (*reprise.Journal, error) {
	switch {
	case r.record == nil:
		return nil, fmt.Errorf("line %d is a record of kind %q, not a run", r.stored.Line, r.stored.Kind())
	case r.store == nil && !r.record.Journal.IsZero():
		return nil, outcome.Exit(outcome.ExitInconclusive, errors.New("there is no journal beside the log; if it is elsewhere, name it with --journal"))
	case r.store == nil:
		return nil, readingError(reprise.ErrNoJournal)
	}
	j, err := reprise.NewArchive(r.store.NewReader()).Journal(ctx, r.record)
	if found := runs.Diagnose(ctx, r.log, r.store, r.stored.Line, err); found.State == runs.Erased {
		return nil, outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("the run was erased, as line %d records", found.ErasedBy))
	}
	if err != nil {
		return nil, readingError(fmt.Errorf("line %d: %w", r.stored.Line, err))
	}
	return j, nil
}
