package reprise

import (
	"context"
	"sync"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// KindErasure is the kind of a record that lists, under "lines", the runs whose journals were removed on purpose.
const KindErasure = "erasure"

// erasures finds which runs of a log were erased. It reads the log only when a
// journal turns out to be missing.
type erasures struct {
	log  *ledger.Log
	once sync.Once
	by   map[int64]int64
	err  error
}

func newErasures(log *ledger.Log) *erasures { return &erasures{log: log, by: map[int64]int64{}} }

// of returns the line of the record that erased a run, or 0.
func (e *erasures) of(ctx context.Context, line int64) (int64, error) {
	e.once.Do(func() {
		_, e.err = e.log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
			for i := range records {
				if records[i].IsKind(KindErasure) {
					e.note(&records[i])
				}
			}
			return nil
		})
	})
	return e.by[line], e.err
}

func (e *erasures) note(erasure *ledger.Record) {
	lines, _ := value.Parse(erasure.Member("lines")) // with none, it excuses nothing
	for _, item := range lines.Items() {
		if line, ok := item.Int64(); ok && line < erasure.Line && e.by[line] == 0 {
			e.by[line] = erasure.Line
		}
	}
}

// ErasedBy returns the line of the record that erased the run at a line, or 0 if none did.
func ErasedBy(ctx context.Context, log *ledger.Log, line int64) (int64, error) {
	return newErasures(log).of(ctx, line)
}
