package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// ErrSharedStore is matched by the error of erasing from a store that other logs
// use, or may use, without naming them all in [Options].
var ErrSharedStore = errors.New("the store may be shared with another log")

// checkOtherLogs fails unless opts names every other log that the store is known to serve. It reports
// whether there may be unknown ones, which only their journals would reveal.
func checkOtherLogs(ctx context.Context, log *ledger.Log, store ledger.Store, opts *Options,
) (mayBeShared bool, err error) {
	heads, err := ledger.BoundLogs(ctx, store)
	if err != nil {
		return false, err
	}
	own, err := log.ID(ctx)
	if err != nil {
		return false, err
	}
	delete(heads, own)
	for _, other := range opts.OtherLogs {
		id, err := other.ID(ctx)
		if err == nil && id == own {
			err = checkForked(ctx, log, other)
		} else if err == nil {
			err = checkComplete(ctx, other, store)
		}
		if err != nil {
			return false, err
		}
		delete(heads, id)
	}
	if len(heads) > 0 {
		id := slices.MinFunc(slices.Collect(maps.Keys(heads)), compareDigests)
		return false, fmt.Errorf("%w: %s also serves the log whose first record has the hash %v "+
			"(if that log is gone for good, delete the mark log-%[3]v there)", ErrSharedStore, store, id)
	}
	if opts.NoOtherLogs || len(opts.OtherLogs) > 0 {
		return false, nil
	}
	return marks.MayBeShared(ctx, store)
}

// checkForked accepts another log with the same first record only if it has since diverged.
// A plain backup of this log would make the erasure keep every run.
func checkForked(ctx context.Context, log, other *ledger.Log) error {
	head, err := other.Head(ctx)
	if err != nil {
		return err
	}
	if has, err := log.Has(ctx, head); err != nil || !has {
		return err
	}
	return fmt.Errorf("%w: %s is not another log, but %s or a backup of it", ErrSharedStore, other, log)
}

// rememberLogs records in the store which logs use it, so that the next erasure need not rely on its caller.
func (s *survey) rememberLogs(ctx context.Context) error {
	for _, l := range s.logs[1:] {
		if !l.used {
			continue
		}
		id, err := l.ID(ctx)
		if err != nil {
			return err
		}
		if err := ledger.AddBoundLog(ctx, s.store, id); err != nil {
			return err
		}
	}
	if shared, err := marks.Has(ctx, s.store, marks.SharedMark); err != nil || !shared || len(s.OtherLogs) > 0 {
		return err
	}
	if logs, err := ledger.BoundLogs(ctx, s.store); err != nil || len(logs) != 1 {
		return err
	}
	return s.store.Unmark(ctx, marks.SharedMark)
}

// checkComplete fails if another log has lost records, since what only those name would be removed.
func checkComplete(ctx context.Context, other *ledger.Log, store ledger.Store) error {
	heads, err := marks.ReadHeads(ctx, store)
	if err != nil {
		return err
	}
	found, err := heads.JudgeLog(ctx, other)
	if err != nil {
		return err
	}
	return found.LostRecords(other, store)
}
