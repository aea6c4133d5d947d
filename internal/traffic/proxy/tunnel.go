package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

const (
	// firstByteWait is how long a tunnel waits for the client before it assumes that the server speaks first.
	firstByteWait = 5 * time.Second

	tlsHandshake    = 0x16
	tlsRecordHeader = 5
)

// tunnel serves a CONNECT. It decrypts TLS that may carry HTTP/1, and passes the rest through.
func (p *Proxy) tunnel(ctx context.Context, client *bufferedConn, address string) {
	to, err := pipe.ParseOrigin("http://" + address)
	if err != nil {
		_, _ = io.WriteString(client, badRequest)
		return
	}
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	if dependency, ok := p.relayed(to); ok {
		p.Relay(ctx, client, dependency)
		return
	}
	_ = client.SetReadDeadline(time.Now().Add(firstByteWait))
	first, err := client.in.Peek(1)
	_ = client.SetReadDeadline(time.Time{})
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	if err == nil {
		to.TLS = first[0] == tlsHandshake
	} else {
		// A client may open a connection well before it needs it, so go by the port.
		to.TLS = to.URL().Port() == "443"
	}
	_, to.Host, _ = strings.Cut(httpmsg.NormalOrigin(to.String()), "://")
	tap := p.Tap(to)
	defer tap.Close(pipe.Closed)

	var inner net.Conn = client
	dial := p.dial
	if to.TLS {
		if why := p.passThroughReason(client, to); why != "" {
			tap.Unsupported(why)
			dial = p.dialTCP
		} else if inner, err = p.terminateTLS(ctx, client, to); err != nil {
			if ctx.Err() == nil && !errors.Is(err, io.EOF) {
				tap.Unsupported(err.Error())
				p.OnError(to, err)
			}
			return
		}
	}
	server, err := dial(ctx, to)
	if err != nil {
		p.refuse(ctx, inner, tap, to, err)
		return
	}
	defer pipe.CloseWith(ctx, server)()
	pipe.Join(inner, server, tap)
}

func (p *Proxy) terminateTLS(ctx context.Context, client net.Conn, to pipe.Origin) (net.Conn, error) {
	inner := tls.Server(client, p.Authority.ServerConfig(to.URL().Hostname()))
	if err := inner.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("the service did not accept the recorder's certificate (%w); "+
			"if it pins its own, list the host in record.direct", err)
	}
	return inner, nil
}

// passThroughReason says why a TLS connection must be passed through as it is, or returns "".
func (p *Proxy) passThroughReason(client *bufferedConn, to pipe.Origin) string {
	matches := func(host string) bool {
		return strings.EqualFold(host, to.URL().Hostname()) || strings.EqualFold(host, to.Address())
	}
	if slices.ContainsFunc(p.Direct, matches) {
		return "its host is listed in record.direct"
	}
	if offered := offeredProtocols(client); len(offered) > 0 && !slices.Contains(offered, "http/1.1") {
		return "the client does not offer HTTP/1.1, as with gRPC"
	}
	return ""
}

// offeredProtocols returns the ALPN protocols in the ClientHello, without consuming it.
func offeredProtocols(client *bufferedConn) (offered []string) {
	header, err := client.in.Peek(tlsRecordHeader)
	if err != nil {
		return nil
	}
	record, _ := client.in.Peek(tlsRecordHeader + int(header[3])<<8 + int(header[4]))
	_ = tls.Server(peekConn{client, bytes.NewReader(record)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			offered = hello.SupportedProtos
			return nil, io.EOF
		},
	}).Handshake()
	return offered
}

// peekConn is a connection that reads bytes which were already peeked, and discards what is written.
type peekConn struct {
	net.Conn
	peeked io.Reader
}

func (r peekConn) Read(p []byte) (int, error)  { return r.peeked.Read(p) }
func (r peekConn) Write(p []byte) (int, error) { return len(p), nil }
