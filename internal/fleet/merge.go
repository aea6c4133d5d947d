package fleet

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Replay is like [reprise.Replay], but runs on the workers. It covers the records that exist now. report may be nil.
func (q *Queue) Replay(
	ctx context.Context,
	scan ledger.ScanOptions,
	report func(reprise.Verdict) error,
) (reprise.ReplaySummary, error) {
	m := &replayMerger{report: report}
	err := q.distribute(ctx, job{}, scan, m.add)
	opts := verify.ReplayOptions{Scan: scan, Report: report}
	err = verify.Conclude(ctx, q.log, q.store, opts, &m.ReplaySummary, err)
	return m.ReplaySummary, err
}

// replayMerger adds up the findings of consecutive ranges.
type replayMerger struct {
	reprise.ReplaySummary
	report func(reprise.Verdict) error
}

func (m *replayMerger) add(j job, found *findings) error {
	part := &found.Replay
	if m.Log.Records == 0 {
		m.Prev = part.Prev
	} else if part.Log.Records > 0 && part.Prev != m.Log.Head.Hash {
		// A worker checks the link into its range, but the line before may have changed since another worker read it.
		return &ledger.BrokenError{
			Line:   j.From,
			Reason: "does not link to the line that was replayed before it: the log changed meanwhile",
		}
	}
	m.Counts.Passed += part.Counts.Passed
	if part.Log.Records > 0 {
		m.Log.Records += part.Log.Records
		m.Log.Head = part.Log.Head
	}
	if err := eachItem(found.Items, m.addVerdict); err != nil {
		return err
	}
	if err := found.err(); err != nil {
		return err
	}
	return checkComplete(j, j.From+part.Log.Records-1)
}

// addVerdict counts and reports a record that did not pass. Workers send only a count of those that passed.
func (m *replayMerger) addVerdict(v *reprise.Verdict) error {
	switch v.Outcome {
	case outcome.Failed, outcome.Inconclusive, outcome.Skipped, outcome.Unsupported:
		m.Counts.Add(v.Outcome, 1)
	default:
		return fmt.Errorf("a worker gave line %d the outcome %q", v.Line, v.Outcome)
	}
	if m.report == nil {
		return nil
	}
	return m.report(*v)
}

// checkComplete returns an error if a range ended early, which happens if the log is truncated while workers read it.
func checkComplete(j job, last int64) error {
	if last == j.To {
		return nil
	}
	return &ledger.BrokenError{
		Line:   max(last+1, j.From),
		Reason: "was in the log when the command started, but its worker did not find it",
	}
}

// Backtest is like [reprise.Backtest], but runs on the workers. It covers the records that exist now.
func (q *Queue) Backtest(
	ctx context.Context,
	draft *rule.Program,
	opts reprise.BacktestOptions,
) (*reprise.BacktestReport, error) {
	filter, err := json.Marshal(selection{opts.Filter, opts.Report != nil})
	if err != nil {
		return nil, err
	}
	var merged *reprise.BacktestReport
	each := job{Draft: compressDraft(compiled.Of(draft).Encoded), Filter: filter}
	err = q.distribute(ctx, each, opts.Scan, func(j job, found *findings) error {
		if opts.Report != nil {
			if err := eachItem(found.Items, opts.Report); err != nil {
				return err
			}
		}
		if err := found.err(); err != nil {
			return err
		}
		if err := checkComplete(j, found.Backtest.To); err != nil {
			return err
		}
		if merged == nil {
			merged = found.Backtest
			return nil
		}
		return merged.Merge(found.Backtest)
	})
	if err != nil {
		return nil, err
	}
	if merged == nil {
		// No record was in range. Get an empty report by backtesting a range past the end of the log.
		const pastAnyLog = 1 << 62
		merged, err = reprise.Backtest(ctx, draft, q.log, nil, reprise.BacktestOptions{
			Filter: opts.Filter,
			Scan:   ledger.ScanOptions{From: pastAnyLog},
		})
		if err != nil {
			return nil, err
		}
	}
	return merged, backtest.NoteLostRecords(ctx, merged, q.log, q.store, opts.Scan)
}
