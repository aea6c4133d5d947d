// Package proxy stands between a service and its dependencies, and shows what they say to a decoder.
//
// Start with [Proxy.Observe], which relays one connection and tells its protocol from its bytes. An [Authority] made
// for one run lets it read TLS. Where a service's connections cannot be caught, [Environment] points the service at
// [Proxy.Serve], an HTTP proxy.
package proxy

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Proxy forwards a service's calls to the real dependencies. Where one cannot be
// reached, or its certificate does not verify, the service's connection is closed
// with no reply.
type Proxy struct {
	Authority *Authority
	// Roots verify dependencies. Nil means the system's.
	Roots  *x509.CertPool
	Limits httpmsg.Limits
	// Direct lists hosts whose TLS is passed through without being decrypted, as a host that requires a client
	// certificate needs.
	Direct []string
	// Relayed returns the dependency behind an address, if that is the address of a relay. A client that obeys the
	// proxy variables calls those through the proxy too. It may be nil.
	Relayed func(called pipe.Origin) (pipe.Origin, bool)
	// Next gives the proxy through which this machine reaches a URL, if any. It may be nil.
	Next func(*url.URL) (*url.URL, error)
	// Taps decode the connections, in HTTP/1 unless one of Protocols is detected.
	Taps      *capture.Taps
	Protocols proto.Table
	// Names are for messages.
	Names option.Names
	// OnError is called when a call could not be made.
	OnError func(origin string, err error)

	verdicts verdicts
}

func (p *Proxy) tap(to pipe.Origin) pipe.Tap { return p.Taps.New(recording.Out, to) }

// Serve speaks the proxy protocol on a connection from the service.
func (p *Proxy) Serve(ctx context.Context, conn net.Conn) {
	(&forwarder{Proxy: p, client: buffer(conn)}).run(ctx)
}

// Relay treats each request on conn as a call to one dependency.
func (p *Proxy) Relay(ctx context.Context, conn net.Conn, to pipe.Origin) {
	(&forwarder{Proxy: p, client: buffer(conn), relayTo: &to}).run(ctx)
}

// bufferedConn is a connection of which some bytes have been read ahead.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func buffer(conn net.Conn) *bufferedConn {
	return &bufferedConn{conn, bufio.NewReaderSize(conn, 32<<10)}
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *bufferedConn) CloseWrite() error {
	pipe.CloseWrite(c.Conn)
	return nil
}

func (p *Proxy) relayed(called pipe.Origin) (pipe.Origin, bool) {
	if p.Relayed == nil {
		return pipe.Origin{}, false
	}
	return p.Relayed(called)
}

func (p *Proxy) next(to pipe.Origin) (*url.URL, error) {
	if p.Next == nil {
		return nil, nil
	}
	return p.Next(to.URL())
}

// dial connects to a dependency and verifies it.
func (p *Proxy) dial(ctx context.Context, to pipe.Origin) (net.Conn, error) {
	conn, err := p.dialTCP(ctx, to)
	if err != nil {
		return nil, err
	}
	return to.Secure(ctx, conn, p.Roots)
}

// dialTCP opens a byte stream to a dependency, through the next proxy if there is one.
func (p *Proxy) dialTCP(ctx context.Context, to pipe.Origin) (net.Conn, error) {
	next, err := p.next(to)
	if err != nil {
		return nil, errors.New("this machine's own proxy variable is not a URL")
	}
	if next == nil {
		return pipe.Origin{Host: to.Address()}.Dial(ctx, nil)
	}
	conn, err := p.dialNext(ctx, next)
	if err != nil {
		return nil, err
	}
	defer pipe.CloseWith(ctx, conn)()
	_ = conn.SetDeadline(time.Now().Add(pipe.DialTimeout))
	tunnel := buffer(conn)
	var resp httpmsg.Response
	_, err = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", to.Address(), proxyAuthorization(next))
	if err == nil {
		resp, err = httpmsg.ReadResponse(tunnel.in, http.MethodConnect, p.Limits, nil)
	}
	if err == nil && !resp.Tunnels(http.MethodConnect) {
		err = fmt.Errorf("it answered %d", resp.Status)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy %s did not connect: %w", next.Host, err)
	}
	return tunnel, conn.SetDeadline(time.Time{})
}

func (p *Proxy) dialNext(ctx context.Context, next *url.URL) (net.Conn, error) {
	if next.Scheme != "http" && next.Scheme != "https" {
		return nil, fmt.Errorf("this machine's own proxy is %s, and only HTTP proxies can be used", next.Scheme)
	}
	return pipe.Origin{TLS: next.Scheme == "https", Host: next.Host}.Dial(ctx, p.Roots)
}

// proxyAuthorization returns the header line that the next proxy wants, or "".
func proxyAuthorization(next *url.URL) string {
	if next.User == nil {
		return ""
	}
	password, _ := next.User.Password()
	credential := base64.StdEncoding.EncodeToString([]byte(next.User.Username() + ":" + password))
	return "Proxy-Authorization: Basic " + credential + "\r\n"
}

func (p *Proxy) refuse(ctx context.Context, client net.Conn, tap pipe.Tap, to pipe.Origin, err error) {
	if ctx.Err() == nil {
		p.OnError(to.String(), err)
	}
	pipe.Refuse(client, tap, err)
}
