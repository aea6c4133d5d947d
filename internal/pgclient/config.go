// Package pgclient connects to PostgreSQL as libpq would, directly or through a pooler such as PgBouncer.
// Start with [Parse], then [Config.Connect].
package pgclient

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const defaultLog = "default"

// Config is what a log's URL, the PG* variables and libpq's files say.
type Config struct {
	*pgxpool.Config
	// Log is the name of the log in the database.
	Log string
}

// Parse reads a postgres:// URL. Each of libpq's settings is honoured, or ignored if that is harmless, or
// refused by name. Errors quote nothing of the URL: in a malformed one, any part may be the password.
func Parse(location string) (*Config, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("a PostgreSQL URL begins with postgres://")
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, errors.New(`the PostgreSQL URL is ambiguous: ` +
			`in a name or password, write "@" as %40, "/" as %2F and "?" as %3F`)
	}
	config, err := pgxpool.ParseConfig(scheme + "://" + rest)
	if err != nil {
		return nil, fmt.Errorf("the PostgreSQL URL cannot be used: %s", safeCause(err))
	}
	conn := &config.ConnConfig.Config
	// Messages name the user and the database.
	if strings.Contains(strings.ToLower(conn.User+" "+conn.Database), "password=") {
		return nil, errors.New(`the PostgreSQL URL has "password=" in a name: ` +
			`its parameters begin with "?" and are joined by "&"`)
	}
	log, named := conn.RuntimeParams["log"]
	if named && log == "" {
		return nil, errors.New("the PostgreSQL URL has log= without a name")
	}
	delete(conn.RuntimeParams, "log")
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 10*time.Second)
	if err := applyLibpq(conn); err != nil {
		return nil, err
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "reprise")
	return &Config{Config: config, Log: cmp.Or(log, defaultLog)}, nil
}

// checkedByPgx matches the settings whose values pgx may reject.
var checkedByPgx = regexp.MustCompile(`\b(ssl(mode|certmode|cert|key|password)|connect_timeout|target_session_attrs|` +
	`(min|max)_protocol_version|channel_binding|require_auth)\b`)

// safeCause explains an error of pgx's parser without repeating any of its text.
func safeCause(err error) string {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file.Error()
	}
	if parsing, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bare := *parsing
		bare.ConnString = ""
		if strings.Contains(bare.Error(), "failed to read service") {
			return "its service is not in PGSERVICEFILE or ~/.pg_service.conf (PGSYSCONFDIR is not searched)"
		}
		if name := checkedByPgx.FindString(bare.Error()); name != "" {
			return "check the setting " + name
		}
	}
	return "check its escapes, its port and its parameters, and the PG* variables"
}

// String returns a URL of the log that holds no secret.
func (c *Config) String() string {
	conn := c.ConnConfig
	u := url.URL{Scheme: "postgres", User: url.User(conn.User), Path: "/" + conn.Database}
	query := url.Values{}
	if strings.HasPrefix(conn.Host, "/") {
		query.Set("host", conn.Host)
	} else {
		u.Host = net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port)))
	}
	if c.Log != defaultLog {
		query.Set("log", c.Log)
	}
	if path := conn.RuntimeParams["search_path"]; path != "" {
		query.Set("search_path", path)
	}
	u.RawQuery = query.Encode()
	return u.String()
}
