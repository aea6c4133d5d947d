package fleet

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Replay is [reprise.Replay] done by the workers, of the log as it stands now. report may be nil.
func (q *Queue) Replay(ctx context.Context, scan ledger.ScanOptions, report func(reprise.Verdict) error) (reprise.ReplaySummary, error) {
	m := &replayMerger{report: report}
	err := q.distribute(ctx, job{}, scan, m.add)
	return m.ReplaySummary, err
}

type replayMerger struct {
	reprise.ReplaySummary
	report func(reprise.Verdict) error
}

func (m *replayMerger) add(j job, found *findings) error {
	part := &found.Replay
	if m.Log.Records == 0 {
		m.Prev = part.Prev
	} else if part.Log.Records > 0 && part.Prev != m.Log.Head.Hash {
		// Each worker checked its first link, but against a line that it read at its own time.
		return &ledger.BrokenError{Line: j.From, Reason: "does not link to the line before it as that was replayed: the log changed meanwhile"}
	}
	m.Counts.Passed += part.Counts.Passed
	if part.Log.Records > 0 {
		m.Log.Records, m.Log.Head = m.Log.Records+part.Log.Records, part.Log.Head
	}
	counts := map[reprise.Outcome]*int64{
		reprise.Failed: &m.Counts.Failed, reprise.Inconclusive: &m.Counts.Inconclusive, reprise.Skipped: &m.Counts.Skipped, reprise.Unsupported: &m.Counts.Unsupported,
	}
	if err := eachItem(found.Items, func(v *reprise.Verdict) error {
		if counts[v.Outcome] == nil {
			return fmt.Errorf("a worker gave line %d the outcome %q", v.Line, v.Outcome)
		}
		*counts[v.Outcome]++
		if m.report == nil {
			return nil
		}
		return m.report(*v)
	}); err != nil {
		return err
	}
	if err := found.err(); err != nil {
		return err
	}
	return whole(j, j.From+part.Log.Records-1)
}

// whole refuses a range that ended early, as it does if the log is cut while the workers read it.
func whole(j job, last int64) error {
	if last != j.To {
		return &ledger.BrokenError{Line: max(last+1, j.From), Reason: "was in the log when the work began, and its worker did not find it"}
	}
	return nil
}

// Backtest is [reprise.Backtest] done by the workers, on the log as it stands now.
func (q *Queue) Backtest(ctx context.Context, draft *rule.Program, opts reprise.BacktestOptions) (*reprise.BacktestReport, error) {
	filter, err := json.Marshal(selection{opts.Filter, opts.Report != nil})
	if err != nil {
		return nil, err
	}
	var merged *reprise.BacktestReport
	err = q.distribute(ctx, job{Draft: draft.Artifact(), Filter: filter}, opts.Scan, func(j job, found *findings) error {
		if opts.Report != nil {
			if err := eachItem(found.Items, opts.Report); err != nil {
				return err
			}
		}
		if err := found.err(); err != nil {
			return err
		}
		if err := whole(j, found.Backtest.To); err != nil {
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
		// There was no record to share out, so the report is that of a range past the end.
		const pastAnyLog = 1 << 62
		return reprise.Backtest(ctx, draft, q.log, nil, reprise.BacktestOptions{Filter: opts.Filter, Scan: ledger.ScanOptions{From: pastAnyLog}})
	}
	return merged, nil
}
