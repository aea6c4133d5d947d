// Package postgres keeps an audit log in PostgreSQL, as one chain for any number
// of writers on any number of machines. Start with [Open].
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reprise/reprise/ledger"
)

// Open opens the log at a URL such as postgres://user@host/database. The URL
// and the PG* environment variables mean what they do to libpq, with one more
// parameter: log=NAME picks one of several logs in a database, and is "default"
// if absent. The tables are in the first schema of the search path.
//
// With [ledger.Options.Write], Open creates or upgrades the tables. If the log
// is needed and absent, the error matches [io/fs.ErrNotExist]. Neither errors nor
// the log's String method show the password.
func Open(ctx context.Context, location string, opts ledger.Options) (*ledger.Log, error) {
	config, name, err := parse(location)
	if err != nil {
		return nil, err
	}
	b := &backend{name: describe(&config.ConnConfig.Config, name), writable: opts.Write}
	if b.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, fmt.Errorf("%s: %w", b, err)
	}
	if b.id, err = findLog(ctx, b.pool, name, opts); err != nil {
		b.pool.Close()
		return nil, fmt.Errorf("open %s: %w", b, err)
	}
	if opts.Write {
		head, err := b.Head(ctx)
		if err != nil {
			b.pool.Close()
			return nil, fmt.Errorf("cannot append to %s: %w", b, err)
		}
		opts.Seen = cmp.Or(opts.Seen, head)
	}
	return ledger.NewLog(b, opts), nil
}

const defaultLog = "default"

// parse quotes nothing of the URL in its errors: in a malformed one, any part may be the password.
func parse(location string) (config *pgxpool.Config, log string, err error) {
	scheme, rest, _ := strings.Cut(location, "://")
	if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" {
		return nil, "", errors.New("a PostgreSQL URL begins with postgres://")
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, "", errors.New(`the PostgreSQL URL is ambiguous: in a name or password, write "@" as %40, "/" as %2F and "?" as %3F`)
	}
	if config, err = pgxpool.ParseConfig(scheme + "://" + rest); err != nil {
		cause := "check its escapes, its port and its parameters, and the PG* variables"
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			cause = file.Error()
		}
		return nil, "", fmt.Errorf("the PostgreSQL URL cannot be used: %s", cause)
	}
	conn := config.ConnConfig
	// Messages name the user and the database.
	if strings.Contains(strings.ToLower(conn.User+" "+conn.Database), "password=") {
		return nil, "", errors.New(`the PostgreSQL URL has "password=" in a name: its parameters begin with "?" and are joined by "&"`)
	}
	log, named := conn.RuntimeParams["log"]
	if !named {
		log = defaultLog
	} else if log == "" {
		return nil, "", errors.New("the PostgreSQL URL has log= without a name")
	}
	delete(conn.RuntimeParams, "log")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "reprise"
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 10 * time.Second
	}
	return config, log, nil
}

func describe(c *pgconn.Config, log string) string {
	u := url.URL{Scheme: "postgres", User: url.User(c.User), Path: "/" + c.Database}
	query := url.Values{}
	if strings.HasPrefix(c.Host, "/") {
		query.Set("host", c.Host)
	} else {
		u.Host = net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))
	}
	if log != defaultLog {
		query.Set("log", log)
	}
	if path := c.RuntimeParams["search_path"]; path != "" {
		query.Set("search_path", path)
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// backend keeps a row for each record.
type backend struct {
	pool *pgxpool.Pool
	id   int32
	name string

	writable bool
	lastLine int64 // at which the last call of Extend left the log
}

func (b *backend) String() string { return b.name }

func (b *backend) Close() error {
	b.pool.Close()
	return nil
}

var (
	// patience is how long an operation is tried again, which is enough for a restart of the server.
	patience = 20 * time.Second
	// attemptTime bounds one try, so that a silent network is noticed.
	attemptTime = 60 * time.Second
)

// persist tries until it succeeds, fails for a reason that will not pass, or runs out of patience.
func persist(ctx context.Context, try func(context.Context) error) error {
	var firstFailure time.Time
	for pause := time.Millisecond; ; pause = min(4*pause, 250*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		err := try(attempt)
		cancel()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if err == nil || !passing(err) || time.Since(firstFailure) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// passing reports whether an error is that of a connection, or of a server that is stopping or starting.
func passing(err error) bool {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, shutdown, tooManyClients, idleTooLong = "08", "57P", "53300", "25P03"
		return strings.HasPrefix(server.Code, connection) || strings.HasPrefix(server.Code, shutdown) ||
			server.Code == tooManyClients || server.Code == idleTooLong
	}
	_, broken := errors.AsType[*ledger.BrokenError](err)
	return !broken && !errors.Is(err, ledger.ErrNewerFormat) && !errors.Is(err, context.Canceled)
}
