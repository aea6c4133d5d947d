// Package server answers requests for decisions over HTTP, and answers none before its
// record would survive a power cut. Start with [New], [Listen] and [Server.Serve].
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
	// Logger is never told an input, an output, a label or a rule's error.
	Logger *slog.Logger
	// AccessLog tells Logger of each request.
	AccessLog bool
}

// Limits bound what clients can make a server hold. A zero field means its default.
type Limits struct {
	InFlight      int64         // requests that are running or waiting for storage; 1024
	MemoryBytes   int64         // of all requests together; what one run may hold
	BodyBytes     int64         // of all request bodies together; a quarter of MemoryBytes, or the largest input
	KeyLifetime   time.Duration // of an Idempotency-Key; 24 h
	ClientTimeout time.Duration // to send a request, and again to take its answer; 20 s
	DrainDelay    time.Duration // from failing /readyz to refusing connections; none
	DrainTimeout  time.Duration // for the runs under way to end after that; 60 s
}

func (l Limits) resolved(run rule.Limits) (Limits, error) {
	if min(l.InFlight, l.MemoryBytes, l.BodyBytes, int64(l.KeyLifetime), int64(l.ClientTimeout), int64(l.DrainDelay), int64(l.DrainTimeout)) < 0 {
		return l, errors.New("a setting under [serve] is negative")
	}
	l.InFlight, l.MemoryBytes = cmp.Or(l.InFlight, 1024), cmp.Or(l.MemoryBytes, run.MemoryBytes)
	if l.MemoryBytes < run.MemoryBytes {
		return l, errors.New("serve.memory_bytes is less than limits.memory_bytes, which one run may use")
	}
	l.BodyBytes = cmp.Or(l.BodyBytes, max(l.MemoryBytes/4, run.InputBytes))
	l.KeyLifetime = cmp.Or(l.KeyLifetime, idempotency.DefaultLifetime)
	l.ClientTimeout, l.DrainTimeout = cmp.Or(l.ClientTimeout, 20*time.Second), cmp.Or(l.DrainTimeout, time.Minute)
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

	// runs outlives every request, so that a client that hangs up cannot stop a run between its effects and its record.
	runs     context.Context
	stopRuns context.CancelFunc

	inFlight, bodyBytes budget
	draining            atomic.Bool
}

// New returns a server. It does not close the log or the journal of its rules.
func New(c Config) (_ *Server, err error) {
	s := &Server{Config: c, options: c.Rules.options, mux: http.NewServeMux()}
	if s.Limits, err = c.Limits.resolved(s.options.Limits.Limits); err != nil {
		return nil, err
	}
	s.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	s.Rules.logger = s.Logger
	s.guard = newGuard(c.Token)
	s.inFlight.limit, s.bodyBytes.limit = s.Limits.InFlight, s.Limits.BodyBytes
	s.memory.shared = s.Limits.MemoryBytes - s.options.Limits.MemoryBytes*3/4
	s.keys = reprise.NewKeys(s.options.Log, s.options.Journal, s.Limits.KeyLifetime)
	s.storage.log, s.storage.journal, s.storage.logger = s.options.Log, s.options.Journal, s.Logger
	s.metrics = newMetrics(s)
	s.runs, s.stopRuns = context.WithCancel(context.Background())
	for _, route := range routes {
		s.mux.Handle(route.path, s.handler(route))
	}
	s.mux.Handle("/", s.handler(noRoute))
	return s, nil
}

// Serve answers on l until ctx ends, and then until the requests under way have their
// answers. It returns nil if no run had to be stopped. It can be called once.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	const maxHead, idleTimeout = 64 << 10, 2 * time.Minute
	limited := limitConnections(l, mostConnections(openFileLimit(), s.Limits.InFlight))
	web := &http.Server{
		Handler: s.mux, MaxHeaderBytes: maxHead, ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
		ReadTimeout: s.Limits.ClientTimeout, WriteTimeout: s.Limits.ClientTimeout, IdleTimeout: idleTimeout, ConnState: limited.track,
	}
	var timers sync.WaitGroup
	timing, stopTimers := context.WithCancel(s.runs)
	timers.Go(func() { s.storage.watch(timing) })
	timers.Go(func() { s.expireKeys(timing) })
	if s.Seals != nil {
		timers.Go(func() { s.Seals.keep(timing, s.Logger) })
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

func (s *Server) drain(web *http.Server) error {
	defer s.stopRuns()
	s.draining.Store(true)
	s.Logger.Info("draining", "in_flight", s.inFlight.used.Load())
	web.SetKeepAlivesEnabled(false)
	time.Sleep(s.Limits.DrainDelay)

	patience, cancel := context.WithTimeout(context.Background(), s.Limits.DrainTimeout)
	defer cancel()
	if web.Shutdown(patience) == nil {
		return nil
	}
	left := s.inFlight.used.Load()
	s.stopRuns()
	// A commit cannot be stopped, and a slow client has its own time-out, so this ends.
	_ = web.Shutdown(context.Background())
	if left == 0 {
		return nil
	}
	return fmt.Errorf("stopped with %d still in flight after %v (serve.drain_timeout)\nhint: audit-verify lists any run that began a write and has no record", left, s.Limits.DrainTimeout)
}

// A budget is taken from without waiting, so that overload is refused at once.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(n int64) bool {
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

func (b *budget) give(n int64) { b.used.Add(-n) }
