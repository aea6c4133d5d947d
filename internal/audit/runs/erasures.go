package runs

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// ErrErased is matched by the error of using a run that was erased.
var ErrErased = errors.New("the run was erased")

// Erasures finds which runs of a log were erased. It reads the log only when it is asked.
type Erasures struct {
	log   *ledger.Log
	store ledger.Store // may be nil

	reachedOnce sync.Once
	reached     int64 // see [marks.Reached]
	reachedErr  error

	mu      sync.Mutex
	read    int64           // the last line looked at
	by      compact.LineMap // for each run listed, the first record that lists it
	damaged compact.Lines   // the runs that had failed verification by then
	kept    compact.Lines   // the runs whose journals had to stay for another's sake
	gaveUp  bool
	err     error
}

// NewErasures returns the erasures of a log. store, which may be nil, helps to tell whether the log is cut short.
func NewErasures(log *ledger.Log, store ledger.Store) *Erasures {
	return &Erasures{log: log, store: store}
}

// LastRead returns the last line that has been looked at. It must not be called during a lookup.
func (e *Erasures) LastRead() int64 { return e.read }

// Lists reports whether an erasure record up to [Erasures.LastRead] lists the run at a line, even as damaged.
// It must not be called during a lookup.
func (e *Erasures) Lists(line int64) bool { return e.by.Get(line) != 0 }

// ErasedBy returns the line of the record that accounts for a run's missing journal, or 0.
func (e *Erasures) ErasedBy(ctx context.Context, line int64) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// An erasure may have run since the last look. Once one look was in vain the
	// log has failed anyway, and a million lost journals must not cost a look each.
	if e.by.Get(line) == 0 && !e.gaveUp {
		e.err = e.readNew(ctx)
		e.gaveUp = e.by.Get(line) == 0
	}
	if e.damaged.Has(line) {
		return 0, e.err
	}
	return e.by.Get(line), e.err
}

// readNew reads the records that it has not seen.
func (e *Erasures) readNew(ctx context.Context) error {
	return e.CatchUp(ctx, func(*ledger.Record) {})
}

// CatchUp is readNew, and shows each of those records to see.
func (e *Erasures) CatchUp(ctx context.Context, see func(*ledger.Record)) error {
	_, err := e.log.Scan(ctx, ledger.ScanOptions{From: e.read + 1}, func(records []ledger.Record) error {
		for i := range records {
			see(&records[i])
			if records[i].IsKind(record.KindErasure) {
				e.note(&records[i])
			}
		}
		e.read = records[len(records)-1].Line
		return nil
	})
	return err
}

func (e *Erasures) note(erasure *ledger.Record) {
	for _, line := range LinesIn(erasure, "lines") {
		e.by.Add(line, erasure.Line)
	}
	for _, line := range LinesIn(erasure, "damaged") {
		e.damaged.Add(line)
	}
	for _, line := range LinesIn(erasure, "kept") {
		e.kept.Add(line)
	}
}

// LinesIn returns the earlier lines that a member of an erasure record lists. What is malformed lists none.
func LinesIn(erasure *ledger.Record, member string) (lines []int64) {
	list, _ := value.Parse(erasure.Member(member))
	for _, item := range list.Items() {
		if line, ok := item.Int64(); ok && line < erasure.Line {
			lines = append(lines, line)
		}
	}
	return lines
}

// CheckNotErased fails if an erasure now lists the run at a line, whether or not its journal is gone.
func (e *Erasures) CheckNotErased(ctx context.Context, line int64) error {
	e.read = max(e.read, line)
	if err := e.readNew(ctx); err != nil || e.by.Get(line) == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w, as line %d records", line, ErrErased, e.by.Get(line))
}

// Unfinished returns the erased runs whose journals are in the store though no other run needs
// them, and the runs that were resuming a run while it was erased.
func (e *Erasures) Unfinished(ctx context.Context) ([]int64, error) {
	if err := e.readNew(ctx); err != nil {
		return nil, err
	}
	var (
		lines      compact.Lines      // whose journals should be gone
		present    compact.Map[bool]  // those journals, and whether they are in the store
		lastWanted compact.Map[int64] // of those, the last line that has stored one again
		paused     compact.Set
	)
	_, err := e.log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			r := &records[i]
			journal, ok := r.Digest("journal_sha256")
			resumes, _ := r.Digest("resumes")
			key := compact.KeyOf(journal)
			if !ok || e.by.Get(r.Line) == 0 && !paused.Has(compact.KeyOf(resumes)) {
				if present.Has(key) {
					lastWanted.Put(key, r.Line)
				}
				continue
			}
			if !e.kept.Has(r.Line) {
				lines.Add(r.Line)
				present.Put(key, false)
			}
			if r.Member("paused") != nil {
				paused.Add(compact.KeyOf(r.Hash))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	anyPresent := false
	err = e.store.Walk(ctx, func(hash ledger.Digest, _ []byte) error {
		if key := compact.KeyOf(hash); present.Has(key) {
			present.Put(key, true)
			anyPresent = true
		}
		return nil
	})
	if err != nil || !anyPresent {
		return nil, err
	}
	var unfinished compact.Lines
	_, err = e.log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			if !lines.Has(records[i].Line) {
				continue
			}
			journal, _ := records[i].Digest("journal_sha256")
			isPresent, _ := present.Get(compact.KeyOf(journal))
			wanted, _ := lastWanted.Get(compact.KeyOf(journal))
			if isPresent && wanted < records[i].Line {
				unfinished.Add(records[i].Line)
			}
		}
		return nil
	})
	return unfinished.Slice(), err
}

// ErasedBy returns the line of the record that erased the run at a line. It returns 0 if
// none did, or if the run was missing or damaged already, which no erasure makes good.
func ErasedBy(ctx context.Context, log *ledger.Log, line int64) (int64, error) {
	e := NewErasures(log, nil)
	e.read = line
	return e.ErasedBy(ctx, line)
}
