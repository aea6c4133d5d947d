package proxy

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A Database is the server behind a relay that is not for HTTP.
type Database struct {
	Scheme string // of its origin
	At     pipe.Address
	TLS    bool // its connections start with TLS
}

// RelayDatabase connects a client to a database, and observes them. If the database needs TLS and the client does not
// start it, the relay does, and verifies the server.
func (p *Proxy) RelayDatabase(ctx context.Context, conn net.Conn, db Database) {
	client := pipe.Peek(conn)
	if db.TLS && client.More() != nil {
		return
	}
	server, err := db.At.Dial(ctx)
	if err == nil && db.TLS && client.Ahead()[0] != tlsHandshake {
		server, err = p.secure(ctx, server, db.At.Host)
	}
	if err != nil {
		if ctx.Err() == nil {
			p.OnError(db.At.Origin(db.Scheme), err)
		}
		return
	}
	p.Observe(ctx, Link{Client: client, Server: server, To: db.At, Fixed: true})
}

// secure starts TLS on conn, or else closes it.
func (p *Proxy) secure(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, pipe.DialTimeout)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{ServerName: host, RootCAs: p.Roots})
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}
