package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// An errorTable gives exit codes, and hints, to the errors of the library. The first row that matches is used.
// An error that matches none is left as it is, and exits 2 unless it carries a code of its own.
//
// There are several tables because an error's meaning depends on what was being done. A broken chain is a failed
// verification to a command that reads the log, but a storage failure to one that only wanted to append a record.
type errorTable []struct {
	matches func(error) bool
	code    outcome.ExitCode
	hint    string
}

// readErrors is for reading a log, an attachment or a proof.
var readErrors = errorTable{
	{hasType[*ledger.BrokenError], outcome.ExitVerifyFailed, ""},
	{hasType[*seal.ProofError], outcome.ExitVerifyFailed, ""},
	{hasType[*reprise.VerifyError], outcome.ExitVerifyFailed, ""},
	{is(ledger.ErrMissing, ledger.ErrDamaged), outcome.ExitVerifyFailed, ""},
	{is(reprise.ErrBadJournal, reprise.ErrDiverged), outcome.ExitVerifyFailed, ""},
	{is(ledger.ErrNewerFormat, ledger.ErrNoRecord, reprise.ErrNotRun), outcome.ExitUsage, ""},
	{is(reprise.ErrNoJournal, reprise.ErrErased), outcome.ExitInconclusive, ""},
	{anyError, outcome.ExitStorage, ""},
}

// runErrors is for a run, or a batch, that has no result.
var runErrors = errorTable{
	{hasType[*reprise.StorageError], outcome.ExitStorage, ""},
	{is(reprise.ErrBatchChanged), outcome.ExitRefused,
		"if this is that batch again, add --carry-on; if it is a new one, add --restart"},
	{is(reprise.ErrBatchRunning), outcome.ExitRefused,
		"wait for it; --restart runs every input here too, and repeats their writes"},
	{is(reprise.ErrNotInForce), outcome.ExitRefused,
		"its last day ended during the batch; give the remaining inputs to the next version, " +
			"or keep to one day with --as-of"},
}

// resumeErrors is for resuming a paused run.
var resumeErrors = slices.Concat(errorTable{
	{is(reprise.ErrResumed), outcome.ExitRefused, ""},
	{hasType[*rule.InputError], outcome.ExitUsage, ""},
	{is(reprise.ErrNoCredential, reprise.ErrNotPaused), outcome.ExitUsage, ""},
}, readErrors)

// releaseErrors is for reading or changing a registry, and for evidence.
var releaseErrors = errorTable{
	{hasType[*release.WriteError], outcome.ExitStorage, ""},
	{hasType[*release.RefusalError], outcome.ExitRefused, ""},
	{hasType[*release.InvalidError], outcome.ExitVerifyFailed, ""},
	{hasType[*ledger.BrokenError], outcome.ExitVerifyFailed,
		"restore it from version control; if two branches both added to it, " +
			"keep one side and repeat the other's steps"},
	{is(fs.ErrNotExist), outcome.ExitUsage, `only "reprise release propose" creates a registry`},
}

// copyErrors is for audit-copy.
var copyErrors = slices.Concat(errorTable{
	{hasType[*logcopy.ErasureError], outcome.ExitInconclusive,
		`run "reprise audit-verify" on the destination to find the lines, and "reprise erase" on those, ` +
			"with --other-log none if no other log uses its store"},
	{is(logcopy.ErrDiverged, ledger.ErrOtherLog), outcome.ExitRefused, ""},
	{hasType[*logcopy.WriteError], outcome.ExitStorage, "run the command again to continue"},
	{is(context.Canceled, logcopy.ErrErasedMeanwhile), outcome.ExitStorage, "run the command again to continue"},
	{is(ledger.ErrMissing), outcome.ExitVerifyFailed,
		"no record was copied. Check --from-journal; if the attachment is lost, --log-only now adds the records"},
}, readErrors)

// classify returns err with its exit code and hint, or nil if err is nil.
func (t errorTable) classify(err error) error {
	if err == nil {
		return nil
	}
	for _, row := range t {
		if !row.matches(err) {
			continue
		}
		if row.hint != "" {
			err = withHint(err, row.hint)
		}
		return outcome.Exit(row.code, err)
	}
	return err
}

// classifyOpenError is for opening a log or a store. One that cannot be read is bad input.
// One that cannot be reached or written is a storage failure.
func classifyOpenError(err error, opts ledger.Options) error {
	switch {
	case err == nil:
		return nil
	case hasType[*net.OpError](err):
		return outcome.Exit(outcome.ExitStorage, err)
	case !opts.Write, opts.MustExist && errors.Is(err, fs.ErrNotExist):
		return outcome.Exit(outcome.ExitUsage, err)
	}
	return outcome.Exit(outcome.ExitStorage, err)
}

// withHint adds a line to err that suggests the next step.
func withHint(err error, hint string) error { return fmt.Errorf("%w\nhint: %s", err, hint) }

// hasType reports whether err is or wraps an E.
func hasType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// is returns a function that reports whether an error is one of the targets.
func is(targets ...error) func(error) bool {
	return func(err error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
}

func anyError(error) bool { return true }
