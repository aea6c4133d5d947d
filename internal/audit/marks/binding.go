package marks

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/ledger"
)

// SharedMark names the mark of a store that already held attachments when it was first bound, until someone
// confirms which logs they belong to. Such a store may be used by logs that [ledger.BoundLogs] does not list.
const SharedMark = "maybe-shared"

// A store serves one log, since an erasure takes whatever that log does not name to be nobody's.
// [ledger.Log.Bind] holds a store to the log of its first record. A store that had journals before
// anything bound it may be shared by several logs, and gets [SharedMark].
//
// boundMark says that this has been looked into, and that every writer since has bound the store before adding to it.
const boundMark = "bound"

// Bind ties a journal to a log, both open for writing, before anything is added to either. With no
// journal it ties the log to its own marks. Running, resuming and erasing do this themselves; call
// it to learn sooner of a log that has lost records ([ledger.ErrCut]), or of a journal that is
// another log's ([ledger.ErrOtherLog]). Binding again costs nothing.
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
	if shared, err := Has(ctx, store, SharedMark); err != nil {
		return err
	} else if shared {
		if err := admitEarlierLog(ctx, log, store); err != nil {
			return err
		}
	}
	return log.Bind(ctx, store)
}

// BindCopy ties a store to the log with a [ledger.Log.ID], before any of that log is copied there.
// If the store is another log's, the error matches [ledger.ErrOtherLog].
func BindCopy(ctx context.Context, store ledger.Store, id ledger.Digest) error {
	logs, err := ledger.BoundLogs(ctx, store)
	if err != nil {
		return err
	}
	if _, listed := logs[id]; !listed && len(logs) > 0 {
		return fmt.Errorf("%s: %w\nhint: give the copy a journal of its own", store, ledger.ErrOtherLog)
	}
	if err := noteEarlierJournals(ctx, store); err != nil {
		return err
	}
	return ledger.AddBoundLog(ctx, store, id)
}

// IsBinding reports whether a mark speaks of the store that holds it, and so does not go with a copy.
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

// noteEarlierJournals makes the marks of a store that has never been bound.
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

// admitEarlierLog lets a log go on using a store that it used before the store was bound.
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
			"to start a new log, give it a journal of its own", log, ledger.ErrOtherLog, store)
	}
	if _, listed := logs[id]; listed {
		return nil
	}
	if len(logs) > 0 {
		if used, err := hasUsed(ctx, log, store); err != nil || !used {
			return err // and ledger.Log.Bind refuses it
		}
	}
	return ledger.AddBoundLog(ctx, store, id)
}

// hasUsed reports whether a store has the journal of any run of a log. It asks for ever fewer as it
// goes on, since a journal that is not there is slow to look for.
func hasUsed(ctx context.Context, log *ledger.Log, store ledger.Store) (bool, error) {
	errFound := errors.New("found a journal")
	reader, next := store.NewSnapshotReader(), int64(1)
	_, err := log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			journalHash, ok := records[i].Digest("journal_sha256")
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
	return fmt.Errorf("%w: %s does not serve %s\nhint: name this log's own journal; "+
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
