package runs

import (
	"context"
	"errors"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// Listing summarizes a [List].
type Listing struct {
	ledger.Summary
	Matched int64
	// Erased and Unjournaled count the runs to which a Where could not be applied.
	Erased, Unjournaled int64
	// UnseenPaths are those of a Where at which none of the journals that were read has a value.
	// Such a path is likely misspelt, so finding nothing there proves nothing.
	UnseenPaths []string
}

// List verifies a log's chain and calls visit, in order, for each line that filter selects.
// run is nil for a record of another kind, which is selected only if the filter tests nothing but the time.
// line and run are valid until visit returns. store is needed only for a Where.
func List(ctx context.Context, log *ledger.Log, store ledger.Store, filter Filter, scan ledger.ScanOptions,
	visit func(line *ledger.Record, run *record.Record) error,
) (Listing, error) {
	q := Query{Log: log, Store: store, Range: scan, Filter: &filter, Paths: NewPathCoverage(filter.Where)}
	if len(filter.Where) > 0 {
		if store == nil {
			return Listing{}, errors.New("a condition on inputs or outputs needs the store")
		}
		q.Depth = WithJournal
	}
	l := &lister{filter: &filter, visit: visit}
	summary, err := Scan(ctx, q, func() Handler[State] {
		return Handler[State]{Examine: l.examine, Emit: l.emit}
	})
	l.listing.Summary = summary.Summary
	l.listing.UnseenPaths = q.Paths.Unseen()
	return l.listing, err
}

// A lister is shared by all handlers. Only emit changes it.
type lister struct {
	filter  *Filter
	visit   func(*ledger.Record, *record.Record) error
	record  record.Record
	listing Listing
}

func (l *lister) examine(run *Run) (state State, emit bool, err error) {
	switch run.State {
	case NotRun:
		f := l.filter
		picked := f.Ending == "" && len(f.Where) == 0 && f.matchesRecord(&record.Record{Time: run.Stored.Time()})
		return run.State, picked, nil
	case NotRead, Available, NoJournal, Erased:
		return run.State, true, nil
	case Excluded:
		return run.State, false, nil
	default:
		return run.State, false, run.Err
	}
}

func (l *lister) emit(line *ledger.Record, state *State) error {
	switch *state {
	case Erased:
		l.listing.Erased++
		return nil
	case NoJournal:
		l.listing.Unjournaled++
		return nil
	case NotRun:
		l.listing.Matched++
		return l.visit(line, nil)
	default:
		// Decoding again is cheaper than keeping a record for each line of a batch.
		if err := l.record.Read(line); err != nil {
			return err
		}
		l.listing.Matched++
		return l.visit(line, &l.record)
	}
}
