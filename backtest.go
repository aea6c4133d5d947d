package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// BacktestOptions limit and watch a backtest. The zero value tries every run of the draft's rule.
type BacktestOptions struct {
	// Filter picks runs. Unless it names a rule, it takes the draft's id.
	Filter Filter
	// Scan limits the backtest, and the check of the chain, to a range of lines. See [BacktestReport].
	Scan ledger.ScanOptions
	// Report is told of each run that changed or was inconclusive, in order. The run lasts
	// until it returns; its Clone method makes a copy. An error from it ends the backtest.
	Report func(*BacktestRun) error
}

// BacktestReport is what a draft would have done to recorded runs. Counts says how many stayed the Same,
// Changed, were Inconclusive or were Skipped. Paths sums up the changes to each part of the output, Writes
// those to write effects, and Largest has the runs that changed most. Its Verdict method returns the
// verdict by which "reprise backtest" exits.
//
// Its size does not grow with the log, and it passes through JSON unchanged. Its Merge method adds the
// report on the lines just before or after, and gives exactly the report on all of those lines.
type BacktestReport = backtest.Report

// BacktestRun is a run that changed or was inconclusive: its Line and Outcome, the Differences between the
// recorded run and the draft's, or the Reason why the draft's output is not known.
type BacktestRun = backtest.RunResult

// Backtest runs a draft on the input of each recorded run of its rule, with nothing
// live and nothing written, and reports what it would have changed. journal may be nil,
// which leaves every run inconclusive.
//
// Effects are answered from the run's own tape, by request and under the draft's
// permissions. A read with no recorded answer, or one that follows other writes than it did, makes the
// run inconclusive. A write that is changed, added, dropped or moved is a change. A paused run and its
// resumption count as two.
//
// A broken chain gives a [*ledger.BrokenError], and a journal that is missing or
// not its record's own a [*VerifyError].
func Backtest(ctx context.Context, draft *rule.Program, log *ledger.Log, journal ledger.Store, opts BacktestOptions,
) (*BacktestReport, error) {
	return backtest.Run(ctx, draft, log, journal, backtest.Options{
		Filter: runs.Filter(opts.Filter),
		Scan:   opts.Scan,
		Report: opts.Report,
	})
}
