package answer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// An Answerer decides what a Server says. Its methods are called concurrently.
type Answerer interface {
	// Answer is given a whole request, which has not been redacted.
	Answer(req httpmsg.Request) Reply
	// Stray is told of a connection, meant for address, on which no request could be read.
	Stray(address, reason string)
}

// A Server answers HTTP/1 in the clear and over TLS, whether it is called directly or as a proxy.
type Server struct {
	answerer Answerer
	tls      func(host string) *tls.Config
	limits   httpmsg.Limits
	group    *pipe.Group

	mu sync.Mutex
	// origins holds what each listener stands for, by the ways in which its address is written.
	origins map[string]string
}

// NewServer returns a server with no listeners. passFor gives the configuration with which to pass for a host.
func NewServer(a Answerer, passFor func(host string) *tls.Config, limits httpmsg.Limits) *Server {
	return &Server{answerer: a, tls: passFor, limits: limits, group: pipe.NewGroup(), origins: map[string]string{}}
}

// Serve answers on l until Close, and returns at once. If origin is not empty, l stands for it, whatever
// host a request names, and so does l's address in a request that comes by way of the proxy.
func (s *Server) Serve(l net.Listener, origin string) {
	if _, port, err := net.SplitHostPort(l.Addr().String()); err == nil && origin != "" {
		s.mu.Lock()
		s.origins["http://"+l.Addr().String()], s.origins["http://localhost:"+port] = origin, origin
		s.mu.Unlock()
	}
	s.group.Serve(l, func(_ context.Context, conn net.Conn) { s.converse(conn, conn.LocalAddr().String(), origin) })
}

// Close stops the server. What a client has already sent is still read for a moment, so that a call
// made just before a service ended is not lost. When Close returns, the Answerer is no longer called.
func (s *Server) Close() {
	time.Sleep(drainFor)
	s.group.Close()
}

const drainFor = 20 * time.Millisecond

// buffered is a connection whose first bytes have been looked at.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }

// converse serves one connection, or what a CONNECT has made of one, that was meant for address.
func (s *Server) converse(conn net.Conn, address, origin string) {
	const handshakeRecord = 0x16
	in, scheme := bufio.NewReader(conn), "http"
	first, err := in.Peek(1)
	if err != nil {
		return
	}
	if first[0] == handshakeRecord {
		host, _, _ := net.SplitHostPort(address)
		secure := tls.Server(buffered{conn, in}, s.tls(host))
		defer secure.Close()
		if err := secure.Handshake(); err != nil {
			if !hungUp(err) {
				s.answerer.Stray(address, "a TLS handshake failed: the client may not trust this run's certificate authority, or may not speak HTTP/1.1")
			}
			return
		}
		conn, in, scheme = secure, bufio.NewReader(secure), "https"
	}
	var wire []byte
	for {
		if _, err := in.Peek(1); err != nil {
			return
		}
		req, err := httpmsg.ReadRequest(in, conn, scheme, s.limits)
		if err != nil {
			s.answerer.Stray(address, "something was sent that is not a whole HTTP/1 request")
			return
		}
		if req.Method == http.MethodConnect {
			if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
				s.converse(buffered{conn, in}, req.URL, "")
			}
			return
		}
		if origin := cmp.Or(origin, s.standsFor(req.Origin())); origin != "" {
			req.URL = strings.TrimSuffix(origin, "/") + req.Target()
		}
		var reusable bool
		wire, reusable = s.answerer.Answer(req).appendWire(wire[:0], &req, s.limits)
		if _, err := conn.Write(wire); err != nil || !reusable {
			return
		}
	}
}

func (s *Server) standsFor(called string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.origins[called]
}

// hungUp tells a client that gave up, as a pool does with a spare connection, from one that refused.
func hungUp(err error) bool { return errors.Is(err, io.EOF) || pipe.Broken(err) }
