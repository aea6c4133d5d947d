package proxy

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Link is a client's connection, and one to the server that it called.
type Link struct {
	Client, Server net.Conn
	// To is the server's address, by the name that the client used if that is known. A name in TLS or in an HTTP
	// request takes its place, unless Fixed is set.
	To    pipe.Address
	Fixed bool
	// Reached, if set, is told the server's origin once that is known. The scheme is "tcp" or "unix" if nothing that
	// was said could be read.
	Reached func(origin string)
}

// Observe relays a link until it or ctx ends, and closes both connections. It tells the protocol from the client's
// first bytes, inside TLS too, and has p.Taps decode it. Any other protocol is relayed untouched, and becomes one
// unsupported operation. A connection on which nothing is said leaves no operation.
//
// It needs p.Authority, p.Taps, p.Protocols and p.OnError.
func (p *Proxy) Observe(ctx context.Context, link Link) {
	defer link.Client.Close()
	defer link.Server.Close()
	defer pipe.CloseWith(ctx, link.Client)()
	defer pipe.CloseWith(ctx, link.Server)()
	o := &observation{Proxy: p, Link: link, start: time.Now()}
	o.run(ctx, link.Client, link.Server)
	o.judgeHandshake(ctx)
	o.reached(o.unreadOrigin())
}

// An observation is the state of one call of Observe.
type observation struct {
	*Proxy
	Link
	start   time.Time
	opening bool       // a protocol asks for TLS by its own means, as PostgreSQL does
	tls     *handshake // the latest, or nil
}

// reached calls Link.Reached the first time only.
func (o *observation) reached(origin string) {
	if o.Reached != nil {
		o.Reached(origin)
		o.Reached = nil
	}
}

// unreadOrigin is the origin of a server whose protocol is not known.
func (o *observation) unreadOrigin() string { return o.To.Normal().Origin(o.To.Network()) }

// run relays two ends on which nothing has been said yet. They may be inside TLS or inside a proxy's tunnel.
func (o *observation) run(ctx context.Context, clientConn, serverConn net.Conn) {
	client := pipe.Peek(clientConn)
	server := pipe.Peek(serverConn)
	clientLeft := awaitFirstBytes(client, server)
	if len(client.Ahead()) == 0 && len(server.Ahead()) == 0 {
		if o.tls != nil {
			o.tls.clientLeft = clientLeft
		}
		return
	}
	o.tls.markUsed()
	if len(server.Ahead()) > 0 {
		o.relayOpaque(client, server, "the server speaks first, so it is not a protocol that reprise reads")
		return
	}
	if client.Ahead()[0] == tlsHandshake {
		o.runTLS(ctx, client, server)
		return
	}
	protocol, known := Detect(o.Protocols, client)
	switch {
	case !known && bytes.HasPrefix(client.Ahead(), []byte("PRI * HTTP/2")):
		o.relayOpaque(client, server, proto.ReasonHTTP2)
	case !known:
		o.relayOpaque(client, server, "it is not a protocol that reprise reads")
	case protocol.Info().Ability == httpmsg.Ability:
		o.relayHTTP(ctx, client, server)
	default:
		o.relay(ctx, protocol, client, server)
	}
}

func (o *observation) runTLS(ctx context.Context, client, server net.Conn) {
	clearClient, clearServer, err := o.intercept(ctx, client, server)
	switch {
	case err == nil:
		o.run(ctx, clearClient, clearServer)
	case errors.Is(err, proto.ErrOpaque):
		o.relayOpaque(clearClient, clearServer, err.Error())
	}
}

// awaitFirstBytes returns when either end has sent something, or has closed. It reports whether the client closed
// first.
func awaitFirstBytes(client, server *pipe.Peeked) (clientLeft bool) {
	if len(client.Ahead()) > 0 || len(server.Ahead()) > 0 {
		return false
	}
	past := time.Unix(1, 0)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.More() // an error comes again at the next read
		_ = client.SetReadDeadline(past)
	}()
	err := client.More()
	_ = server.SetReadDeadline(past)
	<-done
	_ = client.SetReadDeadline(time.Time{})
	_ = server.SetReadDeadline(time.Time{})
	return hungUp(err)
}

const (
	// restWait is how long the rest of a first message may take to follow its start.
	restWait = 250 * time.Millisecond
	// maxPeek bounds the bytes that are looked at before a connection is relayed.
	maxPeek = 64 << 10
)

// Detect returns the protocol that a client speaks, whose first bytes are in client.Ahead. It waits briefly for more if
// those are too few to tell.
func Detect(protocols proto.Table, client *pipe.Peeked) (protocol proto.Protocol, known bool) {
	const enough = 8
	peekUntil(client, restWait, func(data []byte) bool {
		protocol, known = protocols.Detect(data)
		unfinishedLine := !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && b != '\r' || b > '~' })
		return known || len(data) >= enough && !unfinishedLine
	})
	if !known && isRequestLine(client.Ahead()) {
		// A method such as PROPFIND is not one by which a protocol is detected.
		return protocols.Detect([]byte("GET / HTTP/1.1\r\n"))
	}
	return protocol, known
}

func isRequestLine(data []byte) bool {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	_, err := httpmsg.ParseRequestHead(string(line)+"\n\r\n", "http")
	return err == nil
}

// peekUntil reads ahead until done accepts the bytes, the connection ends, or a limit is reached.
func peekUntil(conn *pipe.Peeked, wait time.Duration, done func([]byte) bool) {
	if done(conn.Ahead()) {
		return
	}
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	for len(conn.Ahead()) < maxPeek && conn.More() == nil && !done(conn.Ahead()) {
	}
	_ = conn.SetReadDeadline(time.Time{})
}

func (o *observation) relayOpaque(client, server net.Conn, reason string) {
	o.reached(o.unreadOrigin())
	pipe.Join(client, server, o.Taps.Opaque(o.unreadOrigin(), reason, o.start))
}

// relay relays a protocol other than HTTP.
func (o *observation) relay(ctx context.Context, protocol proto.Protocol, client, server net.Conn) {
	// The decoder is made once the connection is open, since TLS may give the server's name.
	var opening []proto.Segment
	var err error
	if opener, ok := protocol.(proto.Opener); ok {
		o.opening = true
		client, server, err = opener.Open(ctx, client, bare(server), proto.OpenOptions{
			Intercept: o.intercept,
			Saw: func(from proto.Side, data []byte) {
				o.tls.markUsed()
				opening = append(opening, proto.Segment{From: from, Data: bytes.Clone(data)})
			},
		})
	}
	if errors.Is(err, proto.ErrOpaque) {
		o.relayOpaque(client, server, err.Error())
		return
	}
	origin := o.To.Normal().Origin(protocol.Info().Ability)
	o.reached(origin)
	tap := o.Taps.Open(protocol, proto.Connection{Direction: recording.Out, Destination: origin})
	for _, segment := range opening {
		if segment.From == proto.Client {
			tap.Sent(segment.Data)
		} else {
			tap.Received(segment.Data)
		}
	}
	if err != nil {
		tap.Close(pipe.Closed)
		if o.tls != nil && !errors.Is(err, errHandshake) {
			o.tls.clientLeft = hungUp(err)
		}
		if ctx.Err() == nil && !hungUp(err) && !errors.Is(err, errHandshake) {
			o.OnError(origin, err)
		}
		return
	}
	o.tls.markUsed()
	pipe.Join(client, bare(server), tap)
}

// bare returns the connection under conn if nothing has been read ahead.
func bare(conn net.Conn) net.Conn {
	if p, ok := conn.(*pipe.Peeked); ok && len(p.Ahead()) == 0 {
		return p.Conn
	}
	return conn
}
