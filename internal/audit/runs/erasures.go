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

// ErrErased means that a run was erased.
var ErrErased = errors.New("the run was erased")

// Erasures finds which runs of a log were erased. It reads the log lazily.
type Erasures struct {
	log   *ledger.Log
	store ledger.Store // may be nil

	reachedOnce sync.Once
	reached     int64 // see [marks.LostUpTo]
	reachedErr  error

	mu      sync.Mutex
	read    int64           // the last line that has been read
	by      compact.LineMap // for each erased run, the first erasure record that lists it
	damaged compact.Lines   // the runs that were already damaged when they were erased
	kept    compact.Lines   // the runs whose journals were kept because another run needs them
	gaveUp  bool            // a missing journal had no erasure record
	err     error           // from the last read
}

// NewErasures returns the erasures of a log. store, which may be nil, helps to tell whether the log is cut short.
func NewErasures(log *ledger.Log, store ledger.Store) *Erasures {
	return &Erasures{log: log, store: store}
}

// LastRead returns the last line that has been read. It must not be called during a lookup.
func (e *Erasures) LastRead() int64 { return e.read }

// Lists reports whether an erasure record up to [Erasures.LastRead] lists the run at a line, even as damaged.
// It must not be called during a lookup.
func (e *Erasures) Lists(line int64) bool { return e.by.Get(line) != 0 }

// ErasedBy returns the line of the record that accounts for a run's missing journal, or 0.
func (e *Erasures) ErasedBy(ctx context.Context, line int64) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// An erasure may have run since the last read. But once one missing journal is unexplained the
	// log has failed anyway, and a million more must not cost a read each.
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

// CatchUp reads the records that have been appended since the last read, and calls see for each.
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

// LinesIn returns the earlier lines that a member of an erasure record lists. A malformed member lists none.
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
	x := &unfinishedSearch{Erasures: e}
	if err := e.eachRecord(ctx, x.noteRecord); err != nil {
		return nil, err
	}
	anyPresent := false
	err := e.store.Walk(ctx, func(hash ledger.Digest, _ []byte) error {
		if key := compact.KeyOf(hash); x.present.Has(key) {
			x.present.Put(key, true)
			anyPresent = true
		}
		return nil
	})
	if err != nil || !anyPresent {
		return nil, err
	}
	var unfinished compact.Lines
	err = e.eachRecord(ctx, func(r *ledger.Record) {
		if x.isUnfinished(r) {
			unfinished.Add(r.Line)
		}
	})
	return unfinished.Slice(), err
}

func (e *Erasures) eachRecord(ctx context.Context, visit func(*ledger.Record)) error {
	_, err := e.log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			visit(&records[i])
		}
		return nil
	})
	return err
}

// unfinishedSearch is the state of [Erasures.Unfinished].
type unfinishedSearch struct {
	*Erasures
	lines      compact.Lines      // the runs whose journals should be gone
	present    compact.Map[bool]  // those journals, and whether they are in the store
	lastStored compact.Map[int64] // for those journals, the last other run that stored the same bytes again
	paused     compact.Set        // the records of the erased runs that paused
}

func (x *unfinishedSearch) noteRecord(r *ledger.Record) {
	journalHash, hasJournal := record.JournalOf(r)
	resumes, _ := record.ResumesOf(r)
	key := compact.KeyOf(journalHash)
	shouldBeGone := hasJournal && (x.Lists(r.Line) || x.paused.Has(compact.KeyOf(resumes)))
	if !shouldBeGone {
		if x.present.Has(key) {
			x.lastStored.Put(key, r.Line)
		}
		return
	}
	if !x.kept.Has(r.Line) {
		x.lines.Add(r.Line)
		x.present.Put(key, false)
	}
	if r.Member("paused") != nil {
		x.paused.Add(compact.KeyOf(r.Hash))
	}
}

func (x *unfinishedSearch) isUnfinished(r *ledger.Record) bool {
	if !x.lines.Has(r.Line) {
		return false
	}
	journalHash, _ := record.JournalOf(r)
	present, _ := x.present.Get(compact.KeyOf(journalHash))
	lastStored, _ := x.lastStored.Get(compact.KeyOf(journalHash))
	return present && lastStored < r.Line
}

// ErasedBy returns the line of the record that erased the run at a line. It returns 0 if
// none did, or if the run was already missing or damaged, since an erasure never excuses damage.
func ErasedBy(ctx context.Context, log *ledger.Log, line int64) (int64, error) {
	e := NewErasures(log, nil)
	e.read = line
	return e.ErasedBy(ctx, line)
}
