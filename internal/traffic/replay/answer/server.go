package answer

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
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
	Answerer Answerer
	// TLS returns the configuration with which to pass for a host.
	TLS    func(host string) *tls.Config
	Limits httpmsg.Limits

	mu      sync.Mutex
	open    map[io.Closer]bool
	closed  bool
	serving sync.WaitGroup
	// origins holds what each listener stands for, by the ways in which its address is written.
	origins map[string]string
}

// Serve answers on l until Close, and returns at once. If origin is not empty, l stands for it, whatever
// host a request names, and so does l's address in a request that comes by way of the proxy.
func (s *Server) Serve(l net.Listener, origin string) {
	if _, port, err := net.SplitHostPort(l.Addr().String()); err == nil && origin != "" {
		s.mu.Lock()
		if s.origins == nil {
			s.origins = map[string]string{}
		}
		s.origins["http://"+l.Addr().String()], s.origins["http://localhost:"+port] = origin, origin
		s.mu.Unlock()
	}
	s.run(l, func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, for now
				continue
			}
			s.run(conn, func() { s.converse(conn, conn.LocalAddr().String(), origin) })
		}
	})
}

// run does work in the background, and closes c when either it or the server is done.
func (s *Server) run(c io.Closer, work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = c.Close()
		return
	}
	if s.open == nil {
		s.open = map[io.Closer]bool{}
	}
	s.open[c] = true
	s.serving.Go(func() {
		work()
		_ = c.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	})
}

// Close stops the server. What a client has already sent is still read for a moment, so that a call
// made just before a service ended is not lost. When Close returns, the Answerer is no longer called.
func (s *Server) Close() {
	time.Sleep(drainFor)
	s.mu.Lock()
	s.closed = true
	for c := range s.open {
		_ = c.Close()
	}
	s.mu.Unlock()
	s.serving.Wait()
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
		secure := tls.Server(buffered{conn, in}, s.TLS(host))
		defer secure.Close()
		if err := secure.Handshake(); err != nil {
			if !hungUp(err) {
				s.Answerer.Stray(address, "a TLS handshake failed: the client may not trust this run's certificate authority, or may not speak HTTP/1.1")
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
		req, err := s.read(conn, in, scheme)
		if err != nil {
			s.Answerer.Stray(address, "something was sent that is not a whole HTTP/1 request")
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
		wire, reusable = s.Answerer.Answer(req).appendWire(wire[:0], &req, s.Limits)
		if _, err := conn.Write(wire); err != nil || !reusable {
			return
		}
	}
}

// hungUp tells a client that gave up, as a pool does with a spare connection, from one that refused.
func (s *Server) standsFor(called string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.origins[called]
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (s *Server) read(conn net.Conn, in *bufio.Reader, scheme string) (httpmsg.Request, error) {
	req, err := httpmsg.ReadRequestHead(in, scheme, s.Limits)
	if err != nil {
		return req, err
	}
	framing, err := req.Framing()
	if err != nil {
		return req, err
	}
	if strings.EqualFold(req.Header.Get("Expect"), "100-continue") {
		if _, err := io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n"); err != nil {
			return req, err
		}
	}
	return req, httpmsg.ReadBody(in, &req.Message, framing, s.Limits, nil)
}
