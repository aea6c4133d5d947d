// Package server serves decisions over HTTP. It sends a decision only after its record would survive a power cut.
// Start with [New], [Listen] and [Server.Serve]. The routes are listed in routes.go and described in openapi.json,
// and the tests validate every response against that document. openapi.go adds a path for each rule that is served.
//
// A request for a decision goes through these steps:
//
//  1. The guard checks its token and that it does not come from a web page (access.go).
//  2. Its body is read, and counted against a budget of bytes for all bodies (request.go).
//  3. It is admitted as one of a limited number in flight. If either budget is full it gets 429 at once, before
//     anything has run, so the client can safely retry.
//  4. If it has an Idempotency-Key that was used before, it gets the earlier answer (idempotency.go).
//  5. The version of the rule is chosen. There is an engine ready for each version that may run, in an immutable
//     snapshot that is replaced when the registry changes (rules.go).
//  6. The rule runs under the server's context, not the client's, so a client that disconnects cannot stop a run
//     between its effects and its record. The run reserves memory as it grows, and may wait for it (memory.go).
//  7. Its journal and then its record are made durable, and the response is sent (decide.go).
//
// Concurrent runs share their syncs. A run's journal joins the store's next group commit, and after that its record
// joins the log's. The two commits are independent, so one group's log sync overlaps the next group's pack sync.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/idempotency"
	"github.com/reprise/reprise/rule"
)

// Config is what a server serves, and how.
type Config struct {
	Rules *Rules
	// Token, if set, is the bearer token that every route but the health checks needs.
	Token  string
	Limits Limits
	Seals  *Seals // nil if the log is not sealed
	// Logger never receives an input, an output, a label or a rule's error.
	Logger *slog.Logger
	// AccessLog logs each request to Logger.
	AccessLog bool
}

// Limits bounds the resources that clients can use. A zero field means its default.
type Limits struct {
	// InFlight is how many requests may be running or waiting for storage. The default is 1024.
	InFlight int64
	// MemoryBytes bounds all requests together. The default is the limit of one run.
	MemoryBytes int64
	// BodyBytes bounds all request bodies together. The default is a quarter of MemoryBytes, or the largest input.
	BodyBytes int64
	// KeyLifetime is how long an Idempotency-Key is remembered. The default is 24 hours.
	KeyLifetime time.Duration
	// ClientTimeout is the time to send a request, and again to read its response. The default is 20 seconds.
	ClientTimeout time.Duration
	// DrainDelay is the time from failing /readyz to refusing connections at shutdown. The default is none.
	DrainDelay time.Duration
	// DrainTimeout is how long runs in progress then have to finish. The default is a minute.
	DrainTimeout time.Duration
}

// resolved validates l and fills in its defaults, given the limits of one run.
func (l Limits) resolved(run rule.Limits) (Limits, error) {
	if min(l.InFlight, l.MemoryBytes, l.BodyBytes) < 0 ||
		min(l.KeyLifetime, l.ClientTimeout, l.DrainDelay, l.DrainTimeout) < 0 {
		return l, errors.New("a setting under [serve] is negative")
	}
	l.InFlight = cmp.Or(l.InFlight, 1024)
	l.MemoryBytes = cmp.Or(l.MemoryBytes, run.MemoryBytes)
	if l.MemoryBytes < run.MemoryBytes {
		return l, errors.New("serve.memory_bytes is less than limits.memory_bytes, which one run may use")
	}
	l.BodyBytes = cmp.Or(l.BodyBytes, max(l.MemoryBytes/4, run.InputBytes))
	l.KeyLifetime = cmp.Or(l.KeyLifetime, idempotency.DefaultLifetime)
	l.ClientTimeout = cmp.Or(l.ClientTimeout, 20*time.Second)
	l.DrainTimeout = cmp.Or(l.DrainTimeout, time.Minute)
	if min(l.ClientTimeout, l.DrainTimeout, l.KeyLifetime) < time.Millisecond {
		return l, errors.New(`a time under [serve] needs a unit, as in "20s"`)
	}
	return l, nil
}

// Server is the decision API.
type Server struct {
	Config
	options reprise.Options
	guard   guard
	mux     *http.ServeMux
	metrics *metrics
	storage storageHealth
	resumer reprise.Resumer
	keys    *reprise.Keys
	memory  memory

	// runs is the context of every run. It ends only when a shutdown gives up waiting for them, or is complete.
	runs     context.Context
	stopRuns context.CancelFunc

	inFlight, bodyBytes budget
	draining            atomic.Bool
}

// New returns a server. The caller still owns the log and the store of c.Rules, and must close them.
func New(c Config) (_ *Server, err error) {
	s := &Server{Config: c, options: c.Rules.options, mux: http.NewServeMux()}
	if s.Limits, err = c.Limits.resolved(s.options.Limits.Limits); err != nil {
		return nil, err
	}
	s.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	s.Rules.logger = s.Logger
	s.guard = newGuard(c.Token)
	s.inFlight.limit = s.Limits.InFlight
	s.bodyBytes.limit = s.Limits.BodyBytes
	// Keep three quarters of one run's limit for the exempt request. See [memory].
	s.memory.shared = s.Limits.MemoryBytes - s.options.Limits.MemoryBytes*3/4
	s.keys = reprise.NewKeys(s.options.Log, s.options.Journal, s.Limits.KeyLifetime)
	s.storage = storageHealth{log: s.options.Log, store: s.options.Journal, logger: s.Logger}
	s.metrics = newMetrics(s)
	s.runs, s.stopRuns = context.WithCancel(context.Background())
	for _, route := range routes {
		s.mux.Handle(route.path, s.handler(route))
	}
	s.mux.Handle("/", s.handler(noRoute))
	return s, nil
}

// Serve serves requests on l until ctx ends, and then waits for the requests in progress.
// It returns nil if no run had to be stopped. It may be called only once.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	limited := limitConnections(l, maxConnections(openFileLimit(), s.Limits.InFlight))
	web := &http.Server{
		Handler:        s.mux,
		MaxHeaderBytes: 64 << 10,
		ReadTimeout:    s.Limits.ClientTimeout,
		WriteTimeout:   s.Limits.ClientTimeout,
		IdleTimeout:    2 * time.Minute,
		ConnState:      limited.track,
		ErrorLog:       slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	var timers sync.WaitGroup
	timing, stopTimers := context.WithCancel(s.runs)
	timers.Go(func() { s.storage.watch(timing) })
	timers.Go(func() { s.expireKeys(timing) })
	if s.Seals != nil {
		timers.Go(func() { s.Seals.run(timing, s.Logger) })
	}
	s.Logger.Info("serving", "address", l.Addr().String(), "log", s.options.Log.String())

	failed := make(chan error, 1)
	go func() { failed <- web.Serve(limited) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	err = errors.Join(err, s.drain(web))
	stopTimers()
	timers.Wait()
	if s.Seals != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Limits.DrainTimeout)
		defer cancel()
		err = errors.Join(err, s.Seals.sealNow(last, s.Logger))
	}
	s.Logger.Info("stopped")
	return err
}

// drain shuts web down. It waits for the runs in progress, and stops those that exceed DrainTimeout.
func (s *Server) drain(web *http.Server) error {
	defer s.stopRuns()
	s.draining.Store(true)
	s.Logger.Info("draining", "in_flight", s.inFlight.used.Load())
	web.SetKeepAlivesEnabled(false)
	time.Sleep(s.Limits.DrainDelay)

	ctx, cancel := context.WithTimeout(context.Background(), s.Limits.DrainTimeout)
	defer cancel()
	if web.Shutdown(ctx) == nil {
		return nil
	}
	left := s.inFlight.used.Load()
	s.stopRuns()
	// This returns in bounded time: it waits only for commits, which cannot be cancelled, and for client timeouts.
	_ = web.Shutdown(context.Background())
	if left == 0 {
		return nil
	}
	return fmt.Errorf("stopped with %d still in flight after %v (serve.drain_timeout)\n"+
		"hint: audit-verify lists any run that began a write and has no record", left, s.Limits.DrainTimeout)
}

// A budget is a counter with a limit. Acquiring never waits, so an overloaded server refuses a request at once.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) acquire(n int64) bool {
	for {
		used := b.used.Load()
		if used+n > b.limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

func (b *budget) release(n int64) { b.used.Add(-n) }
