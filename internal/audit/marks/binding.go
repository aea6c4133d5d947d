package marks

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// SharedMark names the mark of a store that already held attachments when it was first bound, until someone
// confirms which logs they belong to. Such a store may be used by logs that [ledger.BoundLogs] does not list.
const SharedMark = "maybe-shared"

// A store normally serves one log, because an erasure treats whatever that log does not name as garbage.
// [ledger.Log.Bind] ties a store to one log, which it identifies by its first record. A store that had journals
// before it was first bound may be shared by several logs, and gets [SharedMark].
//
// boundMark records that this check has been made. Every writer since has bound the store before adding to it.
const boundMark = "bound"

// Bind ties a store to a log, both open for writing, before anything is added to either. If store is nil,
// it ties the log to the log's own marks. Running, resuming and erasing do this themselves; call it to find
// out sooner that the log has lost records ([ledger.ErrCut]), or that the store belongs to another log
// ([ledger.ErrOtherLog]). Binding again costs nothing.
func Bind(ctx context.Context, log *ledger.Log, store ledger.Store) error {
	if store == nil {
		return log.Bind(ctx, log.Marks())
	}
	if log.IsBound(store) {
		return nil
	}
	if err := noteEarlierJournals(ctx, store); err != nil {
		return err
	}
	shared, err := Has(ctx, store, SharedMark)
	if err != nil {
		return err
	}
	if shared {
		if err := admitEarlierLog(ctx, log, store); err != nil {
			return err
		}
	}
	return log.Bind(ctx, store)
}

// BindCopy ties a store to the log with the given [ledger.Log.ID], before any of that log is copied there.
// If the store belongs to another log, the error matches [ledger.ErrOtherLog].
func BindCopy(ctx context.Context, store ledger.Store, id ledger.Digest) error {
	logs, err := ledger.BoundLogs(ctx, store)
	if err != nil {
		return err
	}
	if _, listed := logs[id]; !listed && len(logs) > 0 {
		return fmt.Errorf("%s: %w\nhint: give the destination its own store", store, ledger.ErrOtherLog)
	}
	if err := noteEarlierJournals(ctx, store); err != nil {
		return err
	}
	return ledger.AddBoundLog(ctx, store, id)
}

// IsBinding reports whether a mark describes the store that holds it, and so must not be copied to another.
func IsBinding(name string) bool {
	return name == boundMark || name == SharedMark || ledger.IsBindingMark(name)
}

// MayBeShared reports whether a store may hold journals of more than one log. It changes nothing.
func MayBeShared(ctx context.Context, store ledger.Store) (bool, error) {
	if bound, err := Has(ctx, store, boundMark); err != nil || !bound {
		return true, err
	}
	if shared, err := Has(ctx, store, SharedMark); err != nil || shared {
		return true, err
	}
	logs, err := ledger.BoundLogs(ctx, store)
	return len(logs) > 1, err
}

// noteEarlierJournals gives a store that has never been bound its boundMark, and SharedMark if it has journals.
func noteEarlierJournals(ctx context.Context, store ledger.Store) error {
	if bound, err := Has(ctx, store, boundMark); err != nil || bound {
		return err
	}
	found, err := hasJournals(ctx, store)
	if found {
		// Another process may have bound a new store meanwhile, and put that journal there.
		var bound bool
		if bound, err = Has(ctx, store, boundMark); err == nil && !bound {
			err = Ensure(ctx, store, SharedMark, nil)
		}
	}
	if err != nil {
		return err
	}
	return Ensure(ctx, store, boundMark, nil)
}

func hasJournals(ctx context.Context, store ledger.Store) (bool, error) {
	errFound := errors.New("found a journal")
	err := store.Walk(ctx, func(_ ledger.Digest, data []byte) error {
		if journal.HasHeader(data) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// admitEarlierLog lets a log keep using a store that it used before the store was bound.
func admitEarlierLog(ctx context.Context, log *ledger.Log, store ledger.Store) error {
	logs, err := ledger.BoundLogs(ctx, store)
	if err != nil {
		return err
	}
	id, err := log.ID(ctx)
	if err != nil {
		return err
	}
	if id.IsZero() {
		return fmt.Errorf("cannot append to %s: %w: %s has journals, and this log is empty\n"+
			"hint: if the log was rotated or emptied, put its records back under this name; "+
			"to start a new log, give it its own store", log, ledger.ErrOtherLog, store)
	}
	if _, listed := logs[id]; listed {
		return nil
	}
	if len(logs) > 0 {
		if used, err := hasUsed(ctx, log, store); err != nil || !used {
			return err // if nil, ledger.Log.Bind will refuse the log
		}
	}
	return ledger.AddBoundLog(ctx, store, id)
}

// hasUsed reports whether a store has the journal of any run of a log. It samples the runs at growing
// intervals, since looking for a missing journal is slow.
func hasUsed(ctx context.Context, log *ledger.Log, store ledger.Store) (bool, error) {
	errFound := errors.New("found a journal")
	reader := store.NewSnapshotReader()
	next := int64(1) // the first line that may be sampled
	_, err := log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			journalHash, ok := record.JournalOf(&records[i])
			if !ok || records[i].Line < next {
				continue
			}
			if _, err := reader.Get(ctx, journalHash); err == nil {
				return errFound
			} else if !journal.FailsVerification(err) {
				return err
			}
			next = records[i].Line + records[i].Line/32 + 1
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// CheckBinding returns an error for a log and a store that [Bind] would refuse. It writes nothing.
func CheckBinding(ctx context.Context, log *ledger.Log, store ledger.Store) error {
	heads, err := ReadHeads(ctx, store)
	if err != nil {
		return err
	}
	found, err := heads.JudgeLog(ctx, log)
	if err != nil {
		return err
	}
	if found.Listed() {
		return found.LostRecords(log, store)
	}
	foreign, err := isForeign(ctx, log, store, found.State != Unbound)
	if err != nil || !foreign {
		return err
	}
	return fmt.Errorf("%w: %s does not serve %s\nhint: name this log's own store; "+
		"if the log was rotated or emptied, put its records back", ledger.ErrOtherLog, store, log)
}

// isForeign reports whether a store that does not list a log belongs to another.
func isForeign(ctx context.Context, log *ledger.Log, store ledger.Store, listsOthers bool) (bool, error) {
	shared, err := MayBeShared(ctx, store)
	if err != nil || !shared {
		return listsOthers, err
	}
	if listsOthers {
		used, err := hasUsed(ctx, log, store)
		return !used, err
	}
	id, err := log.ID(ctx)
	if err != nil || !id.IsZero() {
		return false, err
	}
	return hasJournals(ctx, store)
}
