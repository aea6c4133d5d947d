package reprise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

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
	by      map[int64]int64 // for each run listed, the first record that lists it
	damaged map[int64]bool  // the runs that had failed verification by then
	settled bool
	err     error
}

func newErasures(log *ledger.Log) *erasures {
	return &erasures{log: log, by: map[int64]int64{}, damaged: map[int64]bool{}}
}

// of returns the line of the record that accounts for a run's missing journal, or 0.
func (e *erasures) of(ctx context.Context, line int64) (int64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// An erasure may have run since the last look. Once one look was in vain the
	// log has failed anyway, and a million lost journals must not cost a look each.
	if e.by[line] == 0 && !e.settled {
		e.err = e.catchUp(ctx)
		e.settled = e.by[line] == 0
	}
	if e.damaged[line] {
		return 0, e.err
	}
	return e.by[line], e.err
}

// catchUp reads the records that it has not seen.
func (e *erasures) catchUp(ctx context.Context) error {
	_, err := e.log.Scan(ctx, ledger.ScanOptions{From: e.read}, func(records []ledger.Record) error {
		for i := range records {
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
		if e.by[line] == 0 {
			e.by[line] = erasure.Line
		}
	}
	for _, line := range linesIn(erasure, "damaged") {
		e.damaged[line] = true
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
	if err := e.catchUp(ctx); err != nil || e.by[line] == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w, as line %d records", line, ErrErased, e.by[line])
}

// unfinished returns the erased runs whose journals are in the store though no other run needs
// them, and the runs that were resuming a run while it was erased.
func (e *erasures) unfinished(ctx context.Context, store ledger.Store) ([]int64, error) {
	if err := e.catchUp(ctx); err != nil {
		return nil, err
	}
	unwanted, paused := map[ledger.Digest][]int64{}, map[ledger.Digest]bool{}
	_, err := e.log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			r := &records[i]
			journal, _ := r.Digest("journal_sha256")
			if resumes, _ := r.Digest("resumes"); e.by[r.Line] == 0 && !paused[resumes] {
				delete(unwanted, journal)
				continue
			}
			if unwanted[journal] = append(unwanted[journal], r.Line); r.Member("paused") != nil {
				paused[r.Hash] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var lines []int64
	err = store.Walk(ctx, func(hash ledger.Digest, _ []byte) error {
		lines = append(lines, unwanted[hash]...)
		delete(unwanted, hash)
		return nil
	})
	slices.Sort(lines)
	return lines, err
}

// ErasedBy returns the line of the record that erased the run at a line. It returns 0 if
// none did, or if the run was missing or damaged already, which no erasure makes good.
func ErasedBy(ctx context.Context, log *ledger.Log, line int64) (int64, error) {
	e := newErasures(log)
	e.read = line
	return e.of(ctx, line)
}
