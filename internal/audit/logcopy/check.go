package logcopy

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// ErrErasedMeanwhile means that the copy would have had a run without its journal, and not yet the record that says why.
var ErrErasedMeanwhile = errors.New("a run was erased while the log was being copied")

func (c *copier) noteErasure(erasure *ledger.Record, after int64) {
	for _, line := range runs.LinesIn(erasure, "lines") {
		if line > after {
			c.erased[line] = true
		}
	}
}

// checkJournals reads back the journal of each run that is about to be copied. Without that, a
// copy from the wrong store, or from a stale one, would pass for a backup.
func (c *copier) checkJournals(ctx context.Context) error {
	if c.report.Had >= c.report.Head.Line {
		return nil
	}
	var lacking int64
	_, err := c.from.Log.ScanParallel(ctx, ledger.ScanOptions{From: c.report.Had + 1, To: c.report.Head.Line}, func() ledger.Worker {
		destination := c.to.Store.NewSnapshotReader()
		var missing int64
		return ledger.Worker{
			Prepare: func(records []ledger.Record) error {
				for i := range records {
					journal, named := records[i].Digest("journal_sha256")
					if !named || !records[i].IsKind(record.KindRun) || c.erased[records[i].Line] {
						continue
					}
					if _, err := destination.Get(ctx, journal); errors.Is(err, ledger.ErrMissing) {
						missing = records[i].Line
						break
					} else if err != nil {
						return writing(err)
					}
				}
				return nil
			},
			Visit: func(records []ledger.Record) error {
				c.progress(int64(len(records)))
				if missing == 0 {
					return nil
				}
				lacking = missing
				return fmt.Errorf("line %d: its journal is not in %s: %w", missing, c.from.Store, ledger.ErrMissing)
			},
		}
	})
	if lacking != 0 && runs.Diagnose(ctx, c.from.Log, c.from.Store, lacking, err).State == runs.Erased {
		return ErrErasedMeanwhile
	}
	return err
}
