package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// ReplayOptions limit a replay and report its progress. The root package documents them.
type ReplayOptions struct {
	Line      int64
	Scan      ledger.ScanOptions
	Functions []archive.Function
	Report    func(archive.Verdict) error
}

// ReplaySummary sums up a replay.
type ReplaySummary struct {
	// Counts is how many records had each outcome. Erasure records have none.
	Counts outcome.Counts
	Log    ledger.Summary
	// Prev is the hash that the first record links to, by which ranges can be joined.
	Prev ledger.Digest
}

// Verdict returns the verdict on the whole replay. With strict, a record that this program cannot replay makes it
// inconclusive. An erased run does not, because the log accounts for it and no later replay could do better.
func (s ReplaySummary) Verdict(strict bool) outcome.Outcome {
	counts := s.Counts
	counts.Skipped = 0 // only erased runs are skipped
	return counts.Verdict(strict)
}

// Replay verifies a log's chain and reproduces its runs from their journals, with nothing live.
// store may be nil, which leaves every run inconclusive. With an error the counts prove nothing.
func Replay(ctx context.Context, log *ledger.Log, store ledger.Store, opts ReplayOptions) (ReplaySummary, error) {
	var summary ReplaySummary
	examine := func(run *runs.Run) (archive.Verdict, bool, error) {
		v, err := replayRun(ctx, run, opts.Functions)
		v.Line = run.Stored.Line
		return v, true, err
	}
	report := func(_ *ledger.Record, v *archive.Verdict) error {
		summary.Counts.Add(v.Outcome, 1)
		if v.Outcome == outcome.Passed || opts.Report == nil {
			return nil
		}
		return opts.Report(*v)
	}
	q := runs.Query{Log: log, Store: store, Range: opts.Scan, Depth: runs.WithArtifact, Skip: opts.skips}
	scanned, err := runs.Scan(ctx, q, func() runs.Handler[archive.Verdict] {
		return runs.Handler[archive.Verdict]{Examine: examine, Emit: report}
	})
	summary.Log = scanned.Summary
	if scanned.First == opts.Scan.From {
		summary.Prev = scanned.Prev
	}
	if err == nil && opts.Line > scanned.Head.Line {
		err = fmt.Errorf("%w: line %d is past the end of %s, which is line %d",
			ledger.ErrNoRecord, opts.Line, log, scanned.Head.Line)
	}
	err = Conclude(ctx, log, store, opts, &summary, err)
	return summary, err
}

// Conclude adds to a replay's summary what is wrong with the log as a whole, and returns the replay's error.
// err is the error with which its scan ended. A broken chain counts as one failure. If all of the log was
// replayed and it is known to have lost records, those count as one inconclusive record, which is reported.
//
// [Replay] calls it. A caller that joins the replays of several ranges calls it once more, for the whole.
func Conclude(ctx context.Context, log *ledger.Log, store ledger.Store, opts ReplayOptions,
	summary *ReplaySummary, err error,
) error {
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken {
		summary.Counts.Failed++
	}
	wholeLog := opts.Line == 0 && opts.Scan.From == 0 && opts.Scan.To == 0
	if err != nil || !wholeLog {
		return err
	}
	reached, err := marks.LostUpTo(ctx, log, store)
	if err != nil || reached == 0 {
		return err
	}
	summary.Counts.Inconclusive++
	if opts.Report == nil {
		return nil
	}
	return opts.Report(archive.Verdict{
		Line:    summary.Log.Head.Line + 1,
		Outcome: outcome.Inconclusive,
		Reason:  marks.DescribeCutShort(log.String(), reached),
	})
}

func (o *ReplayOptions) skips(line *ledger.Record) bool {
	if o.Line != 0 {
		return line.Line != o.Line
	}
	// An erasure record has nothing to replay. It shows in the outcomes of the runs that it lists.
	return line.IsKind(record.KindErasure)
}

func replayRun(ctx context.Context, run *runs.Run, functions []archive.Function) (archive.Verdict, error) {
	if run.LookupErr != nil {
		return archive.Verdict{}, run.LookupErr
	}
	switch run.State {
	case runs.Available:
		return run.Archive.ReplayContents(ctx, &run.Record, run.Contents, functions)
	case runs.NotRun:
		reason := fmt.Sprintf("a record of kind %.40q is not a run", run.Stored.Kind())
		return archive.Verdict{Outcome: outcome.Unsupported, Reason: reason}, nil
	case runs.NoStore:
		return archive.Verdict{Outcome: outcome.Inconclusive, Reason: "there is no journal to replay it from"}, nil
	case runs.Erased:
		reason := fmt.Sprintf("it was erased, as line %d records", run.ErasedBy)
		return archive.Verdict{Outcome: outcome.Skipped, Reason: reason}, nil
	case runs.Unexplained:
		const reason = "its journal is missing, and the log lacks later records that may say why; " +
			"see reprise audit-verify"
		return archive.Verdict{Outcome: outcome.Inconclusive, Reason: reason}, nil
	default:
		return archive.OpenErrorVerdict(run.Err)
	}
}
