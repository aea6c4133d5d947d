package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/ledger"
)

// VerifyOptions says what [Verify] checks besides the chain.
type VerifyOptions struct {
	// Anchors are hashes of records, kept elsewhere, that must be in the chain.
	Anchors []ledger.Digest
	// Journal, if set, has every attachment checked, and each journal verified against its record.
	Journal ledger.Store
	// Also adds checks to the same scan. Each function is called once per goroutine to make a worker.
	Also     []func() ledger.Worker
	Progress func(done, total int64)
}

// Verification is what [Verify] checked. It embeds the chain's [ledger.Summary], and counts the runs whose
// Journals were verified, those that are Unjournaled and those that were Erased.
//
// Its Conclusive method reports whether nothing was left unchecked. If not, other fields say why, such as
// Unrecorded, the runs that began to write and have no record, or Reached, for a log that was once longer.
type Verification = verify.Verification

// Verify checks a log in one pass, and stops at the first fault, which is a
// [*ledger.BrokenError] or a [*VerifyError]. Any other error is a failure to read.
// What only leaves the result inconclusive, such as a torn last line, is no error: see [Verification].
//
// A chain alone cannot show that its tail was cut or replaced, nor that its host
// recorded truthful inputs or ran in a protected environment.
func Verify(ctx context.Context, log *ledger.Log, opts VerifyOptions) (Verification, error) {
	return verify.Log(ctx, log, verify.Options{
		Anchors:  opts.Anchors,
		Store:    opts.Journal,
		Also:     opts.Also,
		Progress: opts.Progress,
	})
}
