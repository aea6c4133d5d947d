package backtest

import (
	"context"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Verdict returns Passed if the draft was tried on some run and its result is known for every run that was to be
// tried, and otherwise Inconclusive. A change is a result, not a failure: see Counts.Changed.
func (r *Report) Verdict() outcome.Outcome {
	counts := outcome.Counts{Passed: r.Counts.Same + r.Counts.Changed, Inconclusive: r.Counts.Inconclusive}
	if r.Reached > 0 {
		counts.Inconclusive++
	}
	return counts.Verdict(false)
}

// NoteLostRecords sets r.Reached, unless the range stops before the log's end. [Run] calls it, and so does
// a caller that has merged the reports on closed ranges.
func NoteLostRecords(
	ctx context.Context,
	r *Report,
	log *ledger.Log,
	store ledger.Store,
	scan ledger.ScanOptions,
) error {
	if scan.To != 0 {
		return nil
	}
	var err error
	r.Reached, err = marks.LostUpTo(ctx, log, store)
	return err
}
