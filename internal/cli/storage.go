package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
	"github.com/reprise/reprise/ledger/s3"
)

const (
	auditLogEnv = "REPRISE_AUDIT_LOG"
	tornLogNote = "the log's last line is torn, so it is not a record; see reprise audit-verify"

	// storeForms is the part of a flag's help that lists the locations which [openStore] accepts.
	storeForms = "a `directory` or an s3:// URL"
)

var errNoStore = errors.New("there is no store beside the log\nhint: if it is elsewhere, name it with --journal")

// A scheme has at least two letters, so that a Windows drive is not taken for one.
var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)

// scheme returns the scheme of a location in lower case, or "" for a path.
func scheme(location string) string {
	if match := schemePattern.FindStringSubmatch(location); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

func isURL(location string) bool { return scheme(location) != "" }

// The places where a connection string holds a password.
var (
	passwordInURL       = regexp.MustCompile(`(?i)(\b(?:postgres\w*|s3):/+[^\s:@/]*:)\S*@`)
	passwordAsParameter = regexp.MustCompile(
		`(?i)((?:\bpostgres\w*:/\S*[?&]|\b(?:host|dbname|user)=.* )(?:ssl)?password=)(?:'[^']*'|[^\s&"]+)`)
)

// hidePasswords is for messages that quote an argument, since a URL may be mistyped or given to the wrong flag.
func hidePasswords(message string) string {
	message = passwordInURL.ReplaceAllString(message, "${1}xxxxx@")
	return passwordAsParameter.ReplaceAllString(message, "${1}xxxxx")
}

// openLog is how every command opens an audit log. Its errors carry their exit code.
// In messages, name the log by its String method and never by location, which may contain a password.
func (a *app) openLog(ctx context.Context, location string, opts ledger.Options) (log *ledger.Log, err error) {
	opts.OnTorn = a.noteTornLine
	switch s := scheme(location); s {
	case "":
		log, err = ledger.OpenFile(ctx, location, opts)
	case "postgres", "postgresql": // PostgreSQL defines both, and hosted databases hand out either
		log, err = postgres.Open(ctx, location, opts)
	default:
		return nil, fmt.Errorf("an audit log is a file or a postgres:// URL, not %s://", s)
	}
	return log, classifyOpenError(err, opts)
}

// noteTornLine is called while the log is locked, so it does not wait long for a blocked terminal.
func (a *app) noteTornLine(path string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.notef("the log's last line was torn, and has been moved to %s", path)
	}()
	select {
	case <-done:
	case <-time.After(200 * time.Millisecond):
	}
}

// openStore is how every command opens a store. Its errors carry their exit code.
func openStore(ctx context.Context, location string, opts ledger.Options) (store ledger.Store, err error) {
	switch s := scheme(location); s {
	case "":
		store, err = ledger.OpenDir(ctx, location, opts)
	case "s3":
		store, err = s3.Open(ctx, location, opts)
	default:
		return nil, fmt.Errorf("a store is a directory or an s3:// URL, not %s://", s)
	}
	return store, classifyOpenError(err, opts)
}

// closeStore closes a store that was written to. A failure is only a warning, because closing only writes an index.
func (a *app) closeStore(store ledger.Store) {
	if err := store.Close(); err != nil && !errors.Is(err, context.Canceled) {
		a.notef("the attachments are safe, but the store's index was not written: %v", err)
	}
}

// defaultStore returns where a log's store is unless a flag says otherwise, or "" for a log in a database.
func defaultStore(logLocation string) string {
	if isURL(logLocation) {
		return ""
	}
	return logLocation + ".attachments"
}

// openStoreOf opens a log's store: the one that flag names, or else the default one.
// If the default one does not exist, the error is [errNoStore].
func openStoreOf(ctx context.Context, logLocation, flag string, opts ledger.Options) (ledger.Store, error) {
	if flag != "" {
		return openStore(ctx, flag, opts)
	}
	if isURL(logLocation) {
		return nil, errNoStore
	}
	store, err := openStore(ctx, defaultStore(logLocation), opts)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoStore
	}
	return store, err
}

// openOptionalStore is openStoreOf for a reader that can work without the default store.
// The store is nil if that does not exist.
func openOptionalStore(ctx context.Context, logLocation, flag string) (ledger.Store, error) {
	store, err := openStoreOf(ctx, logLocation, flag, ledger.Options{})
	if errors.Is(err, errNoStore) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

// openStoreToCheck is openOptionalStore for a check that also goes on if it may not read the default store.
func openStoreToCheck(ctx context.Context, logLocation, flag string) (store ledger.Store, denied bool, err error) {
	store, err = openOptionalStore(ctx, logLocation, flag)
	if flag == "" && errors.Is(err, fs.ErrPermission) {
		return nil, true, nil
	}
	return store, false, err
}

// localPaths returns those locations that are files or directories.
func localPaths(locations ...string) []string {
	return slices.DeleteFunc(locations, func(location string) bool { return location == "" || isURL(location) })
}

// pathsRead returns the local paths that a reader of a log and its store uses.
func pathsRead(logLocation, storeFlag string) []string {
	return localPaths(logLocation, cmp.Or(storeFlag, defaultStore(logLocation)))
}

// protectedPaths returns the local paths that belong to a log. No rule may write to them.
func protectedPaths(logLocation, storeFlag string) []string {
	return localPaths(logLocation, logLocation+".marks", storeFlag, defaultStore(logLocation))
}
