package recorder

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

// A dependency is the server behind a relay. One of web and database is set.
type dependency struct {
	web      pipe.Origin
	database proxy.Database
}

// databaseSchemes gives the scheme of a database's origin for each that its URL may have.
var databaseSchemes = map[string]string{
	"postgres": "postgres", "postgresql": "postgres", "redis": "redis", "rediss": "redis",
}

// parseDependency reads the URL of a dependency. It drops a database's user, password, name and options, which the
// service sends for itself. Its errors do not quote the text.
func parseDependency(url string) (d dependency, err error) {
	scheme, rest, _ := strings.Cut(url, "://")
	scheme = strings.ToLower(scheme)
	if scheme == "http" || scheme == "https" {
		d.web, err = pipe.ParseOrigin(url)
		return d, err
	}
	if databaseSchemes[scheme] == "" {
		return d, errors.New("write the URL like https://pay.example.com, postgres://db:5432 or redis://cache:6379")
	}
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	if strings.Contains(rest[len(authority):], "@") {
		// Guessing could take a part of the password for the host, which is stored.
		return d, errors.New("write the URL with only a host and a port, like " + scheme + "://db:1234")
	}
	authority = authority[strings.LastIndexByte(authority, '@')+1:]
	d.database = proxy.Database{Scheme: databaseSchemes[scheme], TLS: scheme == "rediss"}
	_, d.database.At = pipe.SplitOrigin(d.database.Scheme + "://" + authority)
	if at := d.database.At; !at.IsUnix() && (at.Host == "" || at.Port == 0 || strings.Contains(at.Host, ",")) {
		return d, errors.New("write the URL with one host and a port from 1 to 65535, like " + scheme + "://db:1234")
	}
	return d, nil
}

func (d dependency) isWeb() bool { return d.web.Host != "" }

// origin is what the dependency's operations are recorded under.
func (d dependency) origin() string {
	if d.isWeb() {
		return d.web.String()
	}
	return d.database.At.Normal().Origin(d.database.Scheme)
}

func (d dependency) relay(ctx context.Context, p *proxy.Proxy, client net.Conn) {
	if d.isWeb() {
		p.Relay(ctx, client, d.web)
	} else {
		p.RelayDatabase(ctx, client, d.database)
	}
}
