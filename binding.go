package reprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reprise/reprise/ledger"
)

// A store serves one log, since an erasure takes whatever that log does not name to be nobody's.
// [ledger.Log.Bind] holds a store to the log of its first record. A store that had journals before
// anything bound it may be shared by several logs, and gets [ledger.SharedMark].
//
// boundMark says that this has been looked into, and that every writer since has bound the store before adding to it.
const boundMark = "bound"

// Bind ties a journal to a log, both open for writing, before anything is added to either. With no
// journal it ties the log to its own marks. Running, resuming and erasing do this themselves; call
// it to learn sooner of a log that has lost records ([ledger.ErrCut]), or of a journal that is
// another log's ([ledger.ErrOtherLog]). Binding again costs nothing.
func Bind(ctx context.Context, log *ledger.Log, journal ledger.Store) error {
	if journal == nil {
		return log.Bind(ctx, log.Marks())
	}
	if log.IsBound(journal) {
		return nil
	}
	if err := noteEarlierJournals(ctx, journal); err != nil {
		return err
	}
	if shared, err := hasMark(ctx, journal, ledger.SharedMark); err != nil {
		return err
	} else if shared {
		if err := admitEarlierLog(ctx, log, journal); err != nil {
			return err
		}
	}
	return log.Bind(ctx, journal)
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

// IsBindingMark reports whether a mark speaks of the store that holds it, and so does not go with a copy.
func IsBindingMark(name string) bool {
	return name == boundMark || ledger.IsBindingMark(name)
}

// Reached returns the line that a log's writers saw it reach if it now ends before that, as an unfinished
// copy does, and otherwise 0. journal may be nil. Marks that may not be read are passed over.
func Reached(ctx context.Context, log *ledger.Log, journal ledger.Store) (int64, error) {
	witnesses := []ledger.MarkStore{log.Marks()}
	if journal != nil {
		witnesses = append(witnesses, journal)
	}
	var last int64
	for _, marks := range witnesses {
		heads, err := ledger.BoundLogs(ctx, marks)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return 0, err
		} else if len(heads) == 0 {
			continue
		}
		id, err := log.ID(ctx)
		if err != nil {
			return 0, unlessBroken(err)
		}
		last = max(last, heads[id].Line)
	}
	if last == 0 {
		return 0, nil
	}
	rest, err := log.Scan(ctx, ledger.ScanOptions{From: last, To: last}, nil)
	if err != nil || rest.Records > 0 {
		return 0, unlessBroken(err)
	}
	return last, nil
}

// unlessBroken leaves a broken chain to the caller's own scan to report.
func unlessBroken(err error) error {
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken {
		return nil
	}
	return err
}

// fallsShort reports whether a log lacks records, which may include the erasure of any of its runs.
func fallsShort(ctx context.Context, log *ledger.Log, store ledger.Store) (bool, error) {
	line, err := Reached(ctx, log, store)
	return line > 0, err
}

// mayBeShared reports whether a store may hold journals of more than one log. It changes nothing.
func mayBeShared(ctx context.Context, store ledger.Store) (bool, error) {
	if bound, err := hasMark(ctx, store, boundMark); err != nil || !bound {
		return true, err
	}
	if shared, err := hasMark(ctx, store, ledger.SharedMark); err != nil || shared {
		return true, err
	}
	logs, err := ledger.BoundLogs(ctx, store)
	return len(logs) > 1, err
}

// noteEarlierJournals makes the marks of a store that has never been bound.
func noteEarlierJournals(ctx context.Context, store ledger.Store) error {
	if bound, err := hasMark(ctx, store, boundMark); err != nil || bound {
		return err
	}
	found, err := hasJournals(ctx, store)
	if found {
		// Another process may have bound a new store meanwhile, and put that journal there.
		var bound bool
		if bound, err = hasMark(ctx, store, boundMark); err == nil && !bound {
			err = ensureMark(ctx, store, ledger.SharedMark, nil)
		}
	}
	if err != nil {
		return err
	}
	return ensureMark(ctx, store, boundMark, nil)
}

func hasJournals(ctx context.Context, store ledger.Store) (bool, error) {
	errFound := errors.New("found a journal")
	err := store.Walk(ctx, func(_ ledger.Digest, data []byte) error {
		if LooksLikeJournal(data) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// LooksLikeJournal reports whether an attachment begins as a journal of any format does.
func LooksLikeJournal(data []byte) bool {
	header, _, _ := bytes.Cut(data, []byte("\n"))
	return bytes.Contains(header, []byte(`"kind":"`+journalKind+`"`))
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
			journal, ok := records[i].Digest("journal_sha256")
			if !ok || records[i].Line < next {
				continue
			}
			if _, err := reader.Get(ctx, journal); err == nil {
				return errFound
			} else if !isDisproof(err) {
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

func hasMark(ctx context.Context, marks ledger.MarkStore, name string) (bool, error) {
	_, err := marks.ReadMark(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// ensureMark makes a mark, unless one of that name is there.
func ensureMark(ctx context.Context, marks ledger.MarkStore, name string, value []byte) error {
	if err := marks.Mark(ctx, name, value); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
