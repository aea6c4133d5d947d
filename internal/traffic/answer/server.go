package answer

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// ServerOptions configure a [Server].
type ServerOptions struct {
	Answerer proto.Answerer
	// NewSession may be nil if no listener is for a database.
	NewSession func() proto.Session
	Limits     recording.Limits
	// TLS returns a configuration whose certificate the clients accept for a host.
	TLS func(host string) *tls.Config
}

// A Server serves recorded answers on any number of listeners.
type Server struct {
	opts  ServerOptions
	group *pipe.Group

	mu sync.Mutex
	// origins maps each spelling of a listener's own origin to the dependency that it stands for.
	origins map[string]string
}

// NewServer returns a server with no listeners.
func NewServer(opts ServerOptions) *Server {
	return &Server{opts: opts, group: pipe.NewGroup(), origins: map[string]string{}}
}

// Serve answers on l in the given protocol until Close, and returns at once. If origin is not empty, l stands for that
// dependency, whatever host a request names. So does l's address in a request that arrives through the proxy.
func (s *Server) Serve(l net.Listener, protocol proto.Responder, origin string) {
	if _, port, err := net.SplitHostPort(l.Addr().String()); err == nil && origin != "" {
		s.mu.Lock()
		s.origins["http://"+l.Addr().String()] = origin
		s.origins["http://localhost:"+port] = origin
		s.mu.Unlock()
	}
	s.group.Serve(l, func(_ context.Context, conn net.Conn) { s.Respond(conn, protocol, origin, s.opts.Answerer) })
}

// Respond answers on one connection until the client has finished. Call it from the server's [Server.Group].
func (s *Server) Respond(conn net.Conn, protocol proto.Responder, origin string, answerer proto.Answerer) {
	opts := proto.RespondOptions{
		Answerer:   answerer,
		NewSession: s.opts.NewSession,
		Limits:     s.opts.Limits,
		Origin:     origin,
		Resolve:    s.resolve,
		TLS:        s.opts.TLS,
	}
	protocol.Respond(conn, opts)
}

// Group returns the group of the server's connections, which Close ends.
func (s *Server) Group() *pipe.Group { return s.group }

// Answerer returns the one in the server's options.
func (s *Server) Answerer() proto.Answerer { return s.opts.Answerer }

func (s *Server) resolve(origin string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.origins[origin]
}

// Close stops the server. It goes on reading for a moment, so that a call made just before the service ended is not
// lost. When Close returns, the Answerer is no longer called.
func (s *Server) Close() {
	const drainFor = 20 * time.Millisecond
	time.Sleep(drainFor)
	s.group.Close()
}
