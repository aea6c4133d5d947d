package check

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// ReplayOptions limit and watch a replay. The root package documents them.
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
	return summary, err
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
		const reason = "its journal is missing, and the log lacks later records that may say why; see reprise audit-verify"
		return archive.Verdict{Outcome: outcome.Inconclusive, Reason: reason}, nil
	default:
		return archive.OpenErrorVerdict(run.Err)
	}
}
