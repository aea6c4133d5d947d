package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// BacktestOptions configure [Backtest]. The zero value tries every run of the draft's rule.
type BacktestOptions struct {
	// Filter selects runs. If its RuleID is empty, the draft's id is used.
	Filter Filter
	// Scan limits the backtest, and the check of the chain, to a range of lines. See [BacktestReport].
	Scan ledger.ScanOptions
	// Report is called in order for each run that changed or was inconclusive. The run is valid
	// until Report returns; use its Clone method to keep it. An error ends the backtest.
	Report func(*BacktestRun) error
}

// BacktestReport says what a draft would have done to recorded runs. Start with Counts, which has the number
// of runs that were the Same, Changed, Inconclusive or Skipped. Paths summarizes the changes to each part of
// the output, Writes summarizes those to write effects, and Largest has the runs that changed most.
// Its Verdict method returns the verdict that decides the exit code of "reprise backtest".
//
// Its size does not grow with the log, and it survives a round trip through JSON. To split up a large
// backtest, run it on adjacent ranges of lines and combine the reports with the Merge method. The
// result is exactly the report on the whole range.
type BacktestReport = backtest.Report

// BacktestRun is a run that changed or was inconclusive. Line identifies it, and Outcome says which of the two
// it is. Differences lists how the draft's run differs, and Reason says why the draft's output is unknown.
type BacktestRun = backtest.RunResult

// Backtest runs a draft on the input of each recorded run of its rule, and reports what would have changed.
// It makes no live effects and writes nothing. store may be nil, which leaves every run inconclusive.
//
// Effects are answered from the run's own tape, matched by request and subject to the draft's permissions.
// A read makes the run inconclusive if it has no recorded answer, or if it comes after different writes than
// it did in the recorded run. A write that is changed, added, dropped or moved is a change. A paused run and
// its resumption count as two runs.
//
// A broken chain gives a [*ledger.BrokenError]. A journal that is missing or does not match its
// record gives a [*VerifyError].
func Backtest(ctx context.Context, draft *rule.Program, log *ledger.Log, store ledger.Store, opts BacktestOptions,
) (*BacktestReport, error) {
	return backtest.Run(ctx, draft, log, store, backtest.Options{
		Filter: runs.Filter(opts.Filter),
		Scan:   opts.Scan,
		Report: opts.Report,
	})
}
