package reprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/ledger"
)

// Listing is what [List] came to.
type Listing struct {
	ledger.Summary
	Matched int64
	// Erased and Unjournaled count the runs that a Where could not be held against.
	Erased, Unjournaled int64
	// UnseenPaths are those of a Where at which none of the journals that were read has a value.
	// Such a path is likely misspelt, so finding nothing there proves nothing.
	UnseenPaths []string
}

// List verifies a log's chain and calls visit, in order, for each line that filter picks.
// run is nil for a record of another kind, which only a filter by time alone picks.
// Both last until visit returns. journal is needed only for a Where.
func List(ctx context.Context, log *ledger.Log, journal ledger.Store, filter Filter, scan ledger.ScanOptions,
	visit func(line *ledger.Record, run *Record) error,
) (listing Listing, err error) {
	if len(filter.Where) > 0 && journal == nil {
		return listing, errors.New("a condition on inputs or outputs needs the journal")
	}
	erased, paths := newErasures(log), newPathCensus(filter.Where)
	listing.Summary, err = log.ScanParallel(ctx, scan, func() ledger.Worker {
		l := &lister{Filter: &filter, erasures: erased, paths: paths}
		if len(filter.Where) > 0 {
			l.archive = NewArchive(journal.NewSnapshotReader())
		}
		return ledger.Worker{
			Prepare: func(lines []ledger.Record) error { return l.prepare(ctx, lines) },
			Visit:   func(lines []ledger.Record) error { return l.visit(lines, &listing, visit) },
		}
	})
	listing.UnseenPaths = paths.unseen()
	return listing, err
}

type lister struct {
	*Filter
	archive  *Archive
	erasures *erasures
	paths    *pathCensus
	record   Record

	picked              []int
	erased, unjournaled int64
}

func (l *lister) prepare(ctx context.Context, lines []ledger.Record) error {
	l.picked, l.erased, l.unjournaled = l.picked[:0], 0, 0
	for i := range lines {
		ok, err := l.picks(ctx, &lines[i])
		if isDisproof(err) {
			return &VerifyError{lines[i].Line, err}
		} else if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
		if ok {
			l.picked = append(l.picked, i)
		}
	}
	return nil
}

func (l *lister) picks(ctx context.Context, line *ledger.Record) (bool, error) {
	if !line.IsKind(KindRun) {
		return l.Ending == "" && l.archive == nil && l.matchesRecord(&Record{Time: line.Time()}), nil
	}
	if err := l.record.Read(line); err != nil || !l.matchesRecord(&l.record) || l.archive == nil {
		return err == nil && l.matchesRecord(&l.record), err
	}
	j, err := l.archive.Journal(ctx, &l.record)
	if errors.Is(err, ErrNoJournal) {
		l.unjournaled++
		return false, nil
	}
	if erasable(err) {
		if by, _ := l.erasures.of(ctx, line.Line); by != 0 { // if the log cannot be read, this scan says so too
			l.erased++
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	l.paths.note(j)
	return l.matchesJournal(j), nil
}

func (l *lister) visit(lines []ledger.Record, listing *Listing, visit func(*ledger.Record, *Record) error) error {
	listing.Erased += l.erased
	listing.Unjournaled += l.unjournaled
	for _, i := range l.picked {
		run := &l.record
		if !lines[i].IsKind(KindRun) || run.Read(&lines[i]) != nil {
			run = nil
		}
		listing.Matched++
		if err := visit(&lines[i], run); err != nil {
			return err
		}
	}
	return nil
}
