package http1

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Respond implements [proto.Responder]. It answers in the clear and over TLS, whether the client calls it directly
// or as a proxy.
func (Protocol) Respond(conn net.Conn, opts proto.RespondOptions) {
	respond(conn, conn.LocalAddr().String(), opts)
}

// respond serves a connection, or a CONNECT tunnel, that the client opened to address.
func respond(conn net.Conn, address string, opts proto.RespondOptions) {
	const tlsHandshakeRecord = 0x16
	client := newBufferedConn(conn)
	first, err := client.in.Peek(1)
	if err != nil {
		return
	}
	if first[0] != tlsHandshakeRecord {
		answerRequests(client, "http", address, opts)
		return
	}
	host, _, _ := net.SplitHostPort(address)
	secure := tls.Server(client, opts.TLS(host))
	defer secure.Close()
	switch err := secure.Handshake(); {
	case err == nil:
		answerRequests(newBufferedConn(secure), "https", address, opts)
	case errors.Is(err, io.EOF), pipe.Broken(err):
		// The client did not reject us. It closed the connection, as a pool does with one that it no longer needs.
	default:
		opts.Answerer.UnexpectedConnection(address, "a TLS handshake failed: "+
			"the client may not trust this run's certificate authority, or may not speak HTTP/1.1")
	}
}

func answerRequests(client bufferedConn, scheme, address string, opts proto.RespondOptions) {
	limits := httpmsg.Limits(opts.Limits)
	var wire []byte
	for {
		if _, err := client.in.Peek(1); err != nil {
			return
		}
		req, err := httpmsg.ReadRequest(client.in, client, scheme, limits)
		if err != nil {
			opts.Answerer.UnexpectedConnection(address, "something was sent that is not a whole HTTP/1 request")
			return
		}
		if req.Method == http.MethodConnect {
			if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
				opts.Origin = "" // the tunnel has its own destination
				respond(client, req.URL, opts)
			}
			return
		}
		if origin := cmp.Or(opts.Origin, opts.Resolve(req.Origin())); origin != "" {
			req.URL = strings.TrimSuffix(origin, "/") + req.Target()
		}
		reply := opts.Answerer.Answer(&Exchange{Request: req})
		var reusable bool
		wire, reusable = appendReply(wire[:0], reply, &req, limits)
		if _, err := client.Write(wire); err != nil || !reusable {
			return
		}
	}
}

// A bufferedConn is a connection whose next bytes can be inspected before they are read.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func newBufferedConn(conn net.Conn) bufferedConn {
	return bufferedConn{Conn: conn, in: bufio.NewReader(conn)}
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.in.Read(p) }
