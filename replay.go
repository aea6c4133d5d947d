package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/verify"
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

// ReplaySummary sums up a replay. Counts has a field for each [Outcome], and an OK method that reports whether
// something passed and nothing failed or was inconclusive. Log is the chain's [ledger.Summary], and Prev is the
// hash that the first record links to, by which ranges can be joined.
//
// Its Verdict method returns the verdict by which "reprise replay" exits. A log that is known to have lost
// records is inconclusive.
type ReplaySummary = verify.ReplaySummary

// Verdict is the result of replaying one record: its Line, its [Outcome] and the Reason. For a run
// that differs, Effect is the first effect that does, counted from 1, and Paths say where.
type Verdict = archive.Verdict

// Outcome is what a replay made of one record.
type Outcome = outcome.Outcome

// The outcomes.
const (
	Passed       = outcome.Passed       // attempted, and the same
	Failed       = outcome.Failed       // attempted, and different
	Inconclusive = outcome.Inconclusive // it should have been judged, and could not be
	Skipped      = outcome.Skipped      // not attempted: it was erased or filtered out
	Unsupported  = outcome.Unsupported  // not attempted: this program cannot replay its kind
)

// Replay verifies a log's chain and reproduces its runs from their journals, with
// nothing live. journal may be nil, which leaves every run inconclusive.
//
// A pass shows that the archived program gives the recorded output for the recorded
// input and answers. It does not show that the program is right for other inputs, or
// that those answers were true.
//
// With an error the counts prove nothing. A broken chain gives a [*ledger.BrokenError].
func Replay(ctx context.Context, log *ledger.Log, store ledger.Store, opts ReplayOptions) (ReplaySummary, error) {
	replay := verify.ReplayOptions{Line: opts.Line, Scan: opts.Scan, Report: opts.Report}
	for _, f := range opts.Functions {
		replay.Functions = append(replay.Functions, f.forReplay())
	}
	return verify.Replay(ctx, log, store, replay)
}
