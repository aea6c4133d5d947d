package server

import (
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type route struct {
	method, path string
	// handle sends the response and returns nil, or returns the problem to send.
	handle func(*Server, *call) *problem
	public bool // it needs no token
}

var routes = []route{
	{method: http.MethodPost, path: "/v1/rules/{id}", handle: (*Server).decide},
	{method: http.MethodGet, path: "/v1/rules", handle: (*Server).listRules},
	{method: http.MethodGet, path: "/v1/records/{line}", handle: (*Server).showRecord},
	{method: http.MethodPost, path: "/v1/records/{line}/resume", handle: (*Server).resume},
	{method: http.MethodGet, path: "/v1/seal", handle: (*Server).showSeal},
	{method: http.MethodGet, path: "/openapi.json", handle: (*Server).showOpenAPI},
	{method: http.MethodGet, path: "/metrics", handle: (*Server).showMetrics},
	{method: http.MethodGet, path: "/healthz", handle: (*Server).showHealth, public: true},
	{method: http.MethodGet, path: "/readyz", handle: (*Server).showReadiness, public: true},
}

var noRoute = route{path: "other", handle: func(*Server, *call) *problem {
	return notFound.with("there is no such route; /openapi.json lists them")
}}

func (r *route) allows(method string) bool {
	return method == r.method || r.method == "" || method == http.MethodHead && r.method == http.MethodGet
}

// A call is one request and its response. Calls are pooled to reuse their buffers.
type call struct {
	*http.Request
	w       http.ResponseWriter
	began   time.Time
	timeout time.Duration
	buffer  []byte // the request's body

	reservation reservation
	reserve     func(total int64) error // reservation.reserve, with the context of the server's runs
	identity    identity                // the version that runs, once it is chosen

	// For the metrics and the access log.
	status  int
	problem string
	line    int64
}

var calls = sync.Pool{New: func() any { return new(call) }}

// handler wraps a route with what every request needs: the guard, the method check, metrics and the access log.
func (s *Server) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := calls.Get().(*call)
		c.Request = r
		c.w = w
		c.began = time.Now()
		c.timeout = s.Limits.ClientTimeout
		c.reservation.memory = &s.memory
		c.reserve = func(total int64) error { return c.reservation.reserve(s.runs, total) }
		defer s.recycle(c)

		p := s.guard.check(r, route.public)
		if p == nil && !route.allows(r.Method) {
			w.Header().Set("Allow", route.method)
			p = wrongMethod.with("use %s", route.method)
		}
		if p == nil {
			p = route.handle(s, c)
		}
		if p != nil {
			c.refuse(p)
		}
		s.metrics.responses.WithLabelValues(route.path, strconv.Itoa(c.status)).Inc()
		if s.AccessLog {
			s.logRequest(route.path, c)
		}
	}
}

// logRequest writes a line of the access log. The path and the query may hold private data, so it logs the
// route's pattern and the id of a known rule instead.
func (s *Server) logRequest(pattern string, c *call) {
	s.Logger.LogAttrs(s.runs, slog.LevelInfo, "request",
		slog.String("route", pattern),
		slog.Int("status", c.status),
		slog.String("problem", c.problem),
		slog.String("rule", c.identity.id),
		slog.Int64("line", c.line),
		slog.String("client", c.RemoteAddr),
		slog.Float64("seconds", time.Since(c.began).Seconds()))
}

// maxPooledBuffer is the size of the largest buffer that is reused.
const maxPooledBuffer = 64 << 10

// recycle releases a call's memory and returns it to the pool.
func (s *Server) recycle(c *call) {
	s.bodyBytes.release(c.reservation.body)
	c.reservation.release()
	*c = call{buffer: c.buffer[:0]}
	if cap(c.buffer) <= maxPooledBuffer {
		calls.Put(c)
	}
}

// These are shared by all responses, and must not be modified.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	textType    = []string{"text/plain; charset=utf-8"}
	noSniffing  = []string{"nosniff"}
	newline     = []byte("\n")
)

// answer sends a response whose body is the given parts.
func (c *call) answer(status int, contentType []string, body ...[]byte) {
	if time.Since(c.began) > c.timeout/20 {
		// Do not count a slow run against the client's timeout. This fails only if the client has disconnected.
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(c.timeout))
	}
	header := c.w.Header()
	header["Content-Type"] = contentType
	header["X-Content-Type-Options"] = noSniffing
	c.status = status
	c.w.WriteHeader(status)
	for _, part := range body {
		_, _ = c.w.Write(part) // if the client has gone, its decision is still in the log
	}
}

func (c *call) answerJSON(status int, contentType []string, v any) {
	c.answer(status, contentType, encodeJSON(v), newline)
}

func encodeJSON(v any) []byte {
	text, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // this package's types always encode
	return text
}

func (c *call) refuse(p *problem) {
	c.problem = p.Type
	switch p.Status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", "1")
	}
	c.answerJSON(p.Status, problemType, p)
}
