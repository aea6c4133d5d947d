package cli

import (
	"context"
	"errors"
	"io/fs"

	"github.com/reprise/reprise/internal/seal"
	"github.com/reprise/reprise/ledger"
)

// openLog is how every command opens an audit log. Its errors carry their exit code.
// In messages name the log by its String method, never by location, which may hold a password.
func (a *app) openLog(ctx context.Context, location string, opts ledger.Options) (*ledger.Log, error) {
	opts.OnTorn = func(path string) { a.notef("the log's last line was torn, and has been set aside in %s", path) }
	log, err := ledger.OpenFile(ctx, location, opts)
	return log, openingError(err, opts)
}

// openStore is openLog for attachments.
func (a *app) openStore(ctx context.Context, location string, opts ledger.Options) (ledger.Store, error) {
	store, err := ledger.OpenDir(ctx, location, opts)
	return store, openingError(err, opts)
}

// openingError takes what cannot be read as bad input, and what cannot be written as storage trouble.
func openingError(err error, opts ledger.Options) error {
	switch {
	case err == nil:
		return nil
	case !opts.Write, opts.MustExist && errors.Is(err, fs.ErrNotExist):
		return exit(exitUsage, err)
	}
	return exit(exitStorage, err)
}

// readingError gives its exit code to an error from reading a log, an attachment or a proof.
func readingError(err error) error {
	_, broken := errors.AsType[*ledger.BrokenError](err)
	_, disproved := errors.AsType[*seal.ProofError](err)
	switch {
	case err == nil:
		return nil
	case broken, disproved, errors.Is(err, ledger.ErrMissing), errors.Is(err, ledger.ErrDamaged):
		return exit(exitVerifyFailed, err)
	case errors.Is(err, ledger.ErrNewerFormat), errors.Is(err, ledger.ErrNoRecord):
		return exit(exitUsage, err)
	}
	return exit(exitStorage, err)
}
