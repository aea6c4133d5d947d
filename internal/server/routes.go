package server

import (
	_ "embed" // for the OpenAPI document
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

//go:embed openapi.json
var openAPI []byte

type route struct {
	method, path string
	// handle answers the call, or returns why not.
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

func (r *route) takes(method string) bool {
	return method == r.method || r.method == "" || method == http.MethodHead && r.method == http.MethodGet
}

// A call is one request and its answer.
type call struct {
	*http.Request
	w       http.ResponseWriter
	began   time.Time
	timeout time.Duration
	buffer  []byte // for the body, and then for the answer

	holding  holding
	reserve  func(total int64) error // is holding.reserve, until the server stops its runs
	identity identity                // of the version that runs

	// For the metrics and the access log.
	status  int
	problem string
	rule    string
	line    int64
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (s *Server) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := calls.Get().(*call)
		c.Request, c.w, c.began, c.timeout = r, w, time.Now(), s.Limits.ClientTimeout
		c.holding.memory = &s.memory
		c.reserve = func(total int64) error { return c.holding.reserve(s.runs, total) }
		defer s.recycle(c)

		p := s.guard.check(r, route.public)
		if p == nil && !route.takes(r.Method) {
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
			// The path and the query are the client's text, so the route and a rule that is known stand for them.
			s.Logger.LogAttrs(s.runs, slog.LevelInfo, "request", slog.String("route", route.path), slog.Int("status", c.status),
				slog.String("problem", c.problem), slog.String("rule", c.rule), slog.Int64("line", c.line),
				slog.String("client", r.RemoteAddr), slog.Float64("seconds", time.Since(c.began).Seconds()))
		}
	}
}

// mostKept is the size of the largest buffer that is used again.
const mostKept = 64 << 10

func (s *Server) recycle(c *call) {
	s.bodyBytes.give(c.holding.body)
	c.holding.release()
	*c = (call{buffer: c.buffer[:0]})
	if cap(c.buffer) <= mostKept {
		calls.Put(c)
	}
}

var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	textType    = []string{"text/plain; charset=utf-8"}
	noSniffing  = []string{"nosniff"}
)

func (c *call) answer(status int, contentType []string, body ...[]byte) {
	if time.Since(c.began) > c.timeout/20 {
		// The time that the run took is not the client's. This fails only if the client has gone.
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(c.timeout))
	}
	header := c.w.Header()
	header["Content-Type"], header["X-Content-Type-Options"] = contentType, noSniffing
	c.status = status
	c.w.WriteHeader(status)
	for _, part := range body {
		_, _ = c.w.Write(part) // what a client does not take is still in the log
	}
}

func (c *call) answerJSON(status int, contentType []string, v any) {
	text, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // our types always have a JSON form
	c.answer(status, contentType, append(text, '\n'))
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

func (*Server) showOpenAPI(c *call) *problem {
	c.answer(http.StatusOK, jsonType, openAPI)
	return nil
}
