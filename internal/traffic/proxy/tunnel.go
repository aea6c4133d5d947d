package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// firstByteWait is how long a tunnel waits for the client before it assumes that the server speaks first.
const firstByteWait = 5 * time.Second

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
	tap := p.tap(to)
	defer tap.Close(pipe.Closed)

	peeked := pipe.Peek(client)
	var inner net.Conn = peeked
	dial := p.dial
	if to.TLS {
		_, at := pipe.SplitOrigin(to.String())
		if why := p.passThroughReason(readHello(peeked), at); why != "" {
			tap.Unsupported(why)
			dial = p.dialTCP
		} else if inner, err = p.terminateTLS(ctx, peeked, to); err != nil {
			if ctx.Err() == nil && !errors.Is(err, io.EOF) {
				tap.Unsupported(err.Error())
				p.OnError(to.String(), err)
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
