package reprise

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// KindErasure is the kind of a record that lists, under "lines", the runs whose journals were removed on purpose.
const KindErasure = "erasure"

// ErrErased is matched by the error of using a run that was erased.
var ErrErased = errors.New("the run was erased")

// errArtifact is matched by the error for an artifact that cannot be read.
var errArtifact = errors.New("its artifact")

// erasable reports whether an erasure could account for err. None removes an artifact or damages anything.
func erasable(err error) bool {
	return errors.Is(err, ledger.ErrMissing) && !errors.Is(err, errArtifact)
}

// erasures finds which runs of a log were erased. It reads the log only when it is asked.
type erasures struct {
	log *ledger.Log

	mu      sync.Mutex
	read    int64           // the last line looked at
	by      compact.LineMap // for each run listed, the first record that lists it
	damaged compact.Lines   // the runs that had failed verification by then
	kept    compact.Lines   // the runs whose journals had to stay for another's sake
	settled bool
	err     error
}

func newErasures(log *ledger.Log) *erasures {
	return &erasures{log: log}
}

// of returns the line of the record that accounts for a run's missing journal, or 0.
func (e *erasures) of(ctx context.Context, line int64) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// An erasure may have run since the last look. Once one look was in vain the
	// log has failed anyway, and a million lost journals must not cost a look each.
	if e.by.Get(line) == 0 && !e.settled {
		e.err = e.catchUp(ctx)
		e.settled = e.by.Get(line) == 0
	}
	if e.damaged.Has(line) {
		return 0, e.err
	}
	return e.by.Get(line), e.err
}

// catchUp reads the records that it has not seen.
func (e *erasures) catchUp(ctx context.Context) error {
	return e.catchUpWith(ctx, func(*ledger.Record) {})
}

// catchUpWith is catchUp, and shows each of those records to see.
func (e *erasures) catchUpWith(ctx context.Context, see func(*ledger.Record)) error {
	_, err := e.log.Scan(ctx, ledger.ScanOptions{From: e.read + 1}, func(records []ledger.Record) error {
		for i := range records {
			see(&records[i])
			if records[i].IsKind(KindErasure) {
				e.note(&records[i])
			}
		}
		e.read = records[len(records)-1].Line
		return nil
	})
	return err
}

func (e *erasures) note(erasure *ledger.Record) {
	for _, line := range linesIn(erasure, "lines") {
		e.by.Add(line, erasure.Line)
	}
	for _, line := range linesIn(erasure, "damaged") {
		e.damaged.Add(line)
	}
	for _, line := range linesIn(erasure, "kept") {
		e.kept.Add(line)
	}
}

// linesIn returns the earlier lines that a member lists. What is malformed lists none.
func linesIn(erasure *ledger.Record, member string) (lines []int64) {
	list, _ := value.Parse(erasure.Member(member))
	for _, item := range list.Items() {
		if line, ok := item.Int64(); ok && line < erasure.Line {
			lines = append(lines, line)
		}
	}
	return lines
}

// refuse fails if an erasure now lists the run at a line, whether or not its journal is gone.
func (e *erasures) refuse(ctx context.Context, line int64) error {
	e.read = max(e.read, line)
	if err := e.catchUp(ctx); err != nil || e.by.Get(line) == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w, as line %d records", line, ErrErased, e.by.Get(line))
}

// unfinished returns the erased runs whose journals are in the store though no other run needs
// them, and the runs that were resuming a run while it was erased.
func (e *erasures) unfinished(ctx context.Context, store ledger.Store) ([]int64, error) {
	if err := e.catchUp(ctx); err != nil {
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
	err = store.Walk(ctx, func(hash ledger.Digest, _ []byte) error {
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
	e := newErasures(log)
	e.read = line
	return e.of(ctx, line)
}
