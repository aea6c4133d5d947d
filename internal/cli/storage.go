package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
	"github.com/reprise/reprise/ledger/s3"
)

// A scheme has two letters at least, so that a Windows drive is not one.
var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)

// scheme returns the scheme of a location in lower case, or "" for a path.
func scheme(location string) string {
	if match := schemePattern.FindStringSubmatch(location); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// openLog is how every command opens an audit log. Its errors carry their exit code.
// In messages name the log by its String method, never by location, which may hold a password.
func (a *app) openLog(ctx context.Context, location string, opts ledger.Options) (log *ledger.Log, err error) {
	opts.OnTorn = a.noteTorn
	switch s := scheme(location); s {
	case "":
		log, err = ledger.OpenFile(ctx, location, opts)
	case "postgres", "postgresql":
		log, err = postgres.Open(ctx, location, opts)
	default:
		return nil, outcome.Exit(outcome.ExitUsage, fmt.Errorf("an audit log is a file or a postgres:// URL, not %s://", s))
	}
	return log, openingError(err, opts)
}

// noteTorn is called while the log is locked, so it does not wait long for a terminal.
func (a *app) noteTorn(path string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.notef("the log's last line was torn, and has been set aside in %s", path)
	}()
	select {
	case <-done:
	case <-time.After(200 * time.Millisecond):
	}
}

// openStore is openLog for attachments.
func (a *app) openStore(ctx context.Context, location string, opts ledger.Options) (store ledger.Store, err error) {
	switch s := scheme(location); s {
	case "":
		store, err = ledger.OpenDir(ctx, location, opts)
	case "s3":
		store, err = s3.Open(ctx, location, opts)
	default:
		return nil, outcome.Exit(outcome.ExitUsage, fmt.Errorf("a journal is a directory or an s3:// URL, not %s://", s))
	}
	return store, openingError(err, opts)
}

// defaultJournal returns where a log's attachments are unless a flag says otherwise, or "" for a log in a database.
func defaultJournal(logLocation string) string {
	if scheme(logLocation) != "" {
		return ""
	}
	return logLocation + ".attachments"
}

// openingError takes what cannot be read as bad input, and what cannot be reached or written as storage trouble.
func openingError(err error, opts ledger.Options) error {
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return nil
	case unreachable:
	case !opts.Write, opts.MustExist && errors.Is(err, fs.ErrNotExist):
		return outcome.Exit(outcome.ExitUsage, err)
	}
	return outcome.Exit(outcome.ExitStorage, err)
}

// readingError gives its exit code to an error from reading a log, an attachment or a proof.
func readingError(err error) error {
	_, broken := errors.AsType[*ledger.BrokenError](err)
	_, disproved := errors.AsType[*seal.ProofError](err)
	_, faulted := errors.AsType[*reprise.VerifyError](err)
	switch {
	case err == nil:
		return nil
	case broken, disproved, faulted, errors.Is(err, ledger.ErrMissing), errors.Is(err, ledger.ErrDamaged),
		errors.Is(err, reprise.ErrBadJournal), errors.Is(err, reprise.ErrDiverged):
		return outcome.Exit(outcome.ExitVerifyFailed, err)
	case errors.Is(err, ledger.ErrNewerFormat), errors.Is(err, ledger.ErrNoRecord), errors.Is(err, reprise.ErrNotRun):
		return outcome.Exit(outcome.ExitUsage, err)
	case errors.Is(err, reprise.ErrNoJournal), errors.Is(err, reprise.ErrErased):
		return outcome.Exit(outcome.ExitInconclusive, err)
	}
	return outcome.Exit(outcome.ExitStorage, err)
}

// The places where a connection string holds a password.
var (
	passwordInURL       = regexp.MustCompile(`(?i)(\b(?:postgres\w*|s3):/+[^\s:@/]*:)\S*@`)
	passwordAsParameter = regexp.MustCompile(`(?i)((?:\bpostgres\w*:/\S*[?&]|\b(?:host|dbname|user)=.* )(?:ssl)?password=)(?:'[^']*'|[^\s&"]+)`)
)

// hidePasswords is for messages that quote an argument: a URL may be mistyped, or given to the wrong flag.
func hidePasswords(message string) string {
	return passwordAsParameter.ReplaceAllString(passwordInURL.ReplaceAllString(message, "${1}xxxxx@"), "${1}xxxxx")
}

// openJournal opens the attachments that --journal names, or those in the default
// place. If that place does not exist, the error is [errNoJournal].
func (a *app) openJournal(ctx context.Context, location, logLocation string, opts ledger.Options) (ledger.Store, error) {
	if location != "" {
		return a.openStore(ctx, location, opts)
	}
	location = defaultJournal(logLocation)
	if location == "" {
		return nil, errNoJournal
	}
	store, err := a.openStore(ctx, location, opts)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoJournal
	}
	return store, err
}

var errNoJournal = errors.New("there is no journal beside the log\nhint: if it is elsewhere, name it with --journal")
