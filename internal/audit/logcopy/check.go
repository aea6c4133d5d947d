package logcopy

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// ErrErasedMeanwhile means that a run was erased during the copying, so the destination would
// have lacked both its journal and the erasure record that explains that.
var ErrErasedMeanwhile = errors.New("a run was erased while the log was being copied")

// checkJournals reads back, from the destination, the journal of each run that is about to be copied.
// Otherwise copying from the wrong store, or from a stale one, would appear to make a good backup.
func (c *copier) checkJournals(ctx context.Context) error {
	lines, ok := c.newLines()
	if !ok {
		return nil
	}
	q := runs.Query{Log: c.from.Log, Range: lines, Depth: runs.RecordOnly}
	_, err := runs.Scan(ctx, q, func() runs.Handler[error] {
		destination := c.to.Store.NewSnapshotReader()
		return runs.Handler[error]{
			Examine: func(run *runs.Run) (readErr error, emit bool, err error) {
				return c.readJournal(ctx, destination, run.Stored), true, nil
			},
			Emit: func(line *ledger.Record, readErr *error) error {
				c.progress(1)
				return c.explain(ctx, line.Line, *readErr)
			},
		}
	})
	return err
}

// readJournal reads the journal that a line names, if it is a run that has one and was not erased.
func (c *copier) readJournal(ctx context.Context, store ledger.Reader, line *ledger.Record) error {
	hash, ok := record.JournalOf(line)
	if !ok || !line.IsKind(record.KindRun) || c.erased.Has(line.Line) {
		return nil
	}
	_, err := store.Get(ctx, hash)
	return err
}

// explain returns the error to report for a journal that could not be read from the destination.
func (c *copier) explain(ctx context.Context, line int64, err error) error {
	if !errors.Is(err, ledger.ErrMissing) {
		return atDestination(err)
	}
	if runs.Diagnose(ctx, c.from.Log, c.from.Store, line, err).State == runs.Erased {
		return ErrErasedMeanwhile
	}
	return fmt.Errorf("line %d: its journal is not in %s: %w", line, c.from.Store, ledger.ErrMissing)
}
