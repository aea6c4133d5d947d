package reprise

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// ReplayOptions limit and watch a replay. The zero value replays every record.
type ReplayOptions struct {
	// Line, if set, is the one record to replay. The whole chain is still verified.
	Line int64
	// Scan limits the replay, and the check of the chain, to a range of lines.
	Scan ledger.ScanOptions
	// Functions are replayed against the records of their names and versions.
	Functions []Function
	// Report is told of each record that did not pass, in order. An error from it ends the replay.
	Report func(Verdict) error
}

// ReplayCounts is how many records had each outcome: Passed, Failed, Inconclusive, Skipped and Unsupported.
// Erasure records have none. Its OK method reports whether something passed and nothing failed or was inconclusive.
type ReplayCounts = outcome.Counts

// ReplaySummary is what a replay came to.
type ReplaySummary struct {
	Counts ReplayCounts
	Log    ledger.Summary
	// Prev is the hash that the first record links to, by which ranges can be joined.
	Prev ledger.Digest
}

// Replay verifies a log's chain and reproduces its runs from their journals, with
// nothing live. journal may be nil, which leaves every run inconclusive.
//
// A pass shows that the archived program gives the recorded output for the recorded
// input and answers. It does not show that the program is right for other inputs, or
// that those answers were true.
//
// With an error the counts prove nothing. A broken chain gives a [*ledger.BrokenError].
func Replay(ctx context.Context, log *ledger.Log, journal ledger.Store, opts ReplayOptions) (ReplaySummary, error) {
	var summary ReplaySummary
	erased := newErasures(log)
	short := sync.OnceValues(func() (bool, error) { return fallsShort(ctx, log, journal) })
	scanned, err := log.ScanParallel(ctx, opts.Scan, func() ledger.Worker {
		w := &replayWorker{ReplayOptions: &opts, erased: erased, short: short}
		if journal != nil {
			w.archive = NewArchive(journal.NewSnapshotReader())
		}
		return ledger.Worker{
			Prepare: func(lines []ledger.Record) error { return w.prepare(ctx, lines) },
			Visit: func(lines []ledger.Record) error {
				if lines[0].Line == opts.Scan.From {
					summary.Prev = lines[0].Prev()
				}
				return w.report(&summary.Counts)
			},
		}
	})
	summary.Log = scanned
	if err == nil && opts.Line > scanned.Head.Line {
		err = fmt.Errorf("%w: line %d is past the end of %s, which is line %d", ledger.ErrNoRecord, opts.Line, log, scanned.Head.Line)
	}
	return summary, err
}

type replayWorker struct {
	*ReplayOptions
	archive *Archive
	erased  *erasures
	short   func() (bool, error) // see fallsShort
	record  Record

	passed int64
	others []Verdict
}

func (w *replayWorker) prepare(ctx context.Context, lines []ledger.Record) error {
	w.passed, w.others = 0, w.others[:0]
	for i := range lines {
		// An erasure record has nothing to replay. It shows in the outcomes of the runs that it lists.
		if w.Line != 0 && lines[i].Line != w.Line || w.Line == 0 && lines[i].IsKind(KindErasure) {
			continue
		}
		v, err := w.judge(ctx, &lines[i])
		if err != nil {
			return fmt.Errorf("line %d: %w", lines[i].Line, err)
		}
		v.Line = lines[i].Line
		if v.Outcome == Passed {
			w.passed++
		} else {
			w.others = append(w.others, v)
		}
	}
	return nil
}

func (w *replayWorker) judge(ctx context.Context, line *ledger.Record) (Verdict, error) {
	if !line.IsKind(KindRun) {
		return Verdict{Outcome: Unsupported, Reason: fmt.Sprintf("a record of kind %.40q is not a run", line.Kind())}, nil
	}
	if err := w.record.Read(line); err != nil {
		return failed("%v", err), nil
	}
	if w.archive == nil {
		return Verdict{Outcome: Inconclusive, Reason: "there is no journal to replay it from"}, nil
	}
	v, err := w.archive.replay(ctx, &w.record, w.Functions, nil)
	if err != nil || !v.missing {
		return v, err
	}
	by, err := w.erased.of(ctx, line.Line)
	if by != 0 {
		v = Verdict{Outcome: Skipped, Reason: fmt.Sprintf("it was erased, as line %d records", by)}
	}
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken {
		err = nil // the replay's own scan comes to that line in its turn
	}
	if by != 0 || err != nil {
		return v, err
	}
	short, err := w.short()
	if short {
		v = Verdict{Outcome: Inconclusive, Reason: "its journal is missing, and the log lacks later records that may say why; see reprise audit-verify"}
	}
	return v, err
}

func (w *replayWorker) report(counts *ReplayCounts) error {
	counts.Passed += w.passed
	for _, v := range w.others {
		counts.Add(v.Outcome, 1)
		if w.Report != nil {
			if err := w.Report(v); err != nil {
				return err
			}
		}
	}
	return nil
}
