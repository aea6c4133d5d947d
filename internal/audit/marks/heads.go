package marks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reprise/reprise/ledger"
)

// Heads holds the last known head of each log that uses a store.
type Heads struct {
	Place ledger.MarkStore
	byLog map[ledger.Digest]ledger.Position
}

// ReadHeads reads the heads in a store, or in a log's own marks.
func ReadHeads(ctx context.Context, place ledger.MarkStore) (Heads, error) {
	byLog, err := ledger.BoundLogs(ctx, place)
	return Heads{Place: place, byLog: byLog}, err
}

// A LogState says how a log compares with the heads that were seen.
type LogState int

// The states of a log.
const (
	Unbound   LogState = iota // no head was seen, so there is nothing to compare
	Intact                    // the log has the record that was seen
	CutShort                  // it ends before that record
	Rewritten                 // it has another record at that line
	OtherLog                  // the heads are all of logs that begin with another record
	Emptied                   // it has no first record to identify it, so any of the heads may be its own
)

// A Finding is the result of comparing a log with heads.
type Finding struct {
	State LogState
	Seen  ledger.Position // the head that was compared; for Emptied, the furthest of all
}

// Listed reports whether one of the heads is the log's own.
func (f Finding) Listed() bool {
	return f.State == Intact || f.State == CutShort || f.State == Rewritten
}

// LostRecords returns an error that matches [ledger.ErrCut] if the log was cut short or rewritten.
func (f Finding) LostRecords(log *ledger.Log, store ledger.Store) error {
	if f.State != CutShort && f.State != Rewritten {
		return nil
	}
	return fmt.Errorf("%w: %s has seen %s reach line %d, and that record is not there now\n"+
		"hint: if it was rotated, cut or restored, put the records back; if it is a backup, name the original",
		ledger.ErrCut, store, log, f.Seen.Line)
}

// Judge compares a log with the heads. id is the hash of the log's first record, or zero if it has none.
// hashAt returns the hash of the record at a line, or false if the log ends before it.
//
// Callers treat [OtherLog] and [Emptied] differently, because a store that several logs shared
// before it was bound lists each of them only after that log's next write.
func (h Heads) Judge(id ledger.Digest, hashAt func(line int64) (ledger.Digest, bool)) Finding {
	seen, listed := h.byLog[id]
	switch {
	case len(h.byLog) == 0:
		return Finding{State: Unbound}
	case !listed && id.IsZero():
		return Finding{State: Emptied, Seen: h.furthest()}
	case !listed:
		return Finding{State: OtherLog}
	case seen.Line == 0:
		return Finding{State: Intact}
	}
	hash, found := hashAt(seen.Line)
	switch {
	case !found:
		return Finding{State: CutShort, Seen: seen}
	case hash != seen.Hash:
		return Finding{State: Rewritten, Seen: seen}
	}
	return Finding{State: Intact, Seen: seen}
}

// JudgeLog is [Heads.Judge] for a caller that is not scanning the log. It reads the records that it needs.
func (h Heads) JudgeLog(ctx context.Context, log *ledger.Log) (Finding, error) {
	if len(h.byLog) == 0 {
		return Finding{State: Unbound}, nil
	}
	id, err := log.ID(ctx)
	if err != nil {
		return Finding{}, err
	}
	var readErr error
	found := h.Judge(id, func(line int64) (ledger.Digest, bool) {
		var stored ledger.Record
		stored, readErr = log.Record(ctx, line)
		return stored.Hash, readErr == nil
	})
	if readErr != nil && !errors.Is(readErr, ledger.ErrNoRecord) {
		return Finding{}, readErr
	}
	return found, nil
}

func (h Heads) furthest() ledger.Position {
	var last ledger.Position
	for _, seen := range h.byLog {
		if seen.Line > last.Line {
			last = seen
		}
	}
	return last
}

// LostUpTo returns the last line that a log is known to have had, if it now ends before that line, as an
// unfinished backup does. Otherwise it returns 0. store may be nil. Marks that the user has no permission to
// read are skipped, and a broken chain is left for the caller's own scan to report.
func LostUpTo(ctx context.Context, log *ledger.Log, store ledger.Store) (int64, error) {
	places := []ledger.MarkStore{log.Marks()}
	if store != nil {
		places = append(places, store)
	}
	var reached int64
	for _, place := range places {
		heads, err := ReadHeads(ctx, place)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return 0, err
		}
		found, err := heads.JudgeLog(ctx, log)
		if _, broken := errors.AsType[*ledger.BrokenError](err); err != nil && !broken {
			return 0, err
		}
		if found.State == CutShort {
			reached = max(reached, found.Seen.Line)
		}
	}
	return reached, nil
}
