package ui

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/ui/logindex"
	"github.com/reprise/reprise/ledger"
)

// The log can change while the viewer runs, so the viewer keeps checking it with [check.Log]. Reading every
// attachment takes much longer than reading the chain, so there are two checkers: a quick one without the store,
// and a slow one with it. Each checks a short log while a page waits. It checks a long one in the background,
// and until that ends pages show the last report, labelled as out of date.

const (
	// A log with at most this many records is checked while a page waits.
	maxQuickWait = 20_000
	maxSlowWait  = 200
	// A report on a longer log stays fresh for this long, unless the log is seen to change.
	freshFor = time.Minute
	// After a pass that took longer than this, even a short log is checked in the background.
	longPass = 3 * time.Second
)

// startCheckers makes the quick report for the first page, and starts the slow pass.
func (s *Site) startCheckers(ctx context.Context) {
	s.quick = &checker{ctx: ctx, site: s, maxWait: maxQuickWait, options: s.quickOptions}
	s.quick.run(ctx)
	if s.config.Store != nil {
		withStore := func(context.Context) check.Options { return check.Options{Store: s.config.Store} }
		s.slow = &checker{ctx: ctx, site: s, maxWait: maxSlowWait, options: withStore}
		s.slow.latest(ctx)
	}
}

func (s *Site) quickOptions(ctx context.Context) check.Options {
	opts := check.Options{StoreDenied: s.config.StoreDenied, Seals: s.config.Seals, SealKeys: s.config.SealKeys}
	opts.Registry, opts.RegistryErr = s.registry.get(ctx)
	return opts
}

// verifyAgain handles the button that waits for new reports.
func (s *Site) verifyAgain(w http.ResponseWriter, r *http.Request) {
	if s.index != nil {
		_ = s.index.CatchUp(r.Context(), nil) // the page says what is wrong
		s.quick.run(r.Context())
	}
	if s.slow != nil {
		s.slow.run(r.Context())
	}
	http.Redirect(w, r, s.access.base+sectionLog, http.StatusSeeOther)
}

// logStatus is the latest report on the log, and the age of the two passes that it comes from.
type logStatus struct {
	*check.Report
	quick, slow age
}

// age says when a pass began, and whether its report may be out of date.
type age struct {
	began time.Time
	stale bool
}

// status returns the latest report. indexErr is an error that the index has just met, which overrides any report.
func (s *Site) status(ctx context.Context, indexErr error) logStatus {
	quick, fresh := s.quick.latest(ctx)
	if indexErr != nil {
		f := check.FindingOf(indexErr)
		if errors.Is(indexErr, logindex.ErrChanged) {
			f = check.Finding{Kind: check.Fault, Outcome: outcome.Failed, Title: "Failed", Text: indexErr.Error()}
		}
		return logStatus{Report: check.Stopped(f), quick: age{began: time.Now()}}
	}
	status := logStatus{Report: quick.report, quick: age{began: quick.began, stale: !fresh}}
	if s.slow == nil {
		return status
	}
	slow, fresh := s.slow.latest(ctx)
	if slow == nil {
		status.Report = status.WithStore(nil)
		return status
	}
	status.Report = status.WithStore(slow.report)
	status.slow = age{began: slow.began, stale: !fresh}
	return status
}

// A pass is one finished call of [check.Log].
type pass struct {
	report       *check.Report
	state        logState // when it began
	began, ended time.Time
}

// logState is what can be read cheaply of everything that a report depends on.
type logState struct {
	head, registry ledger.Position
	file           stamp
}

// stamp changes when a file does, unless someone sets its time back.
type stamp struct{ size, modified int64 }

// stampOf is zero for what is not a file, such as a log in a database.
func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (s *Site) logState(ctx context.Context) logState {
	now := logState{head: s.index.Head(), file: stampOf(s.config.Log.String())}
	registry, _ := s.registry.get(ctx) // the pass reports an error
	if registry != nil {
		now.registry = registry.Head
	}
	return now
}

// A checker makes one kind of pass, one at a time, and keeps the last.
type checker struct {
	ctx     context.Context // for passes in the background
	site    *Site
	maxWait int64
	options func(context.Context) check.Options

	running  sync.Mutex  // held during a pass
	tookLong atomic.Bool // the last pass did, as one over few records can if they are large or remote

	mu        sync.Mutex
	last      *pass
	scheduled bool // a pass in the background
}

// latest returns the last pass, which is nil before the first has ended, and whether it is up to date.
func (c *checker) latest(ctx context.Context) (last *pass, fresh bool) {
	now := c.site.logState(ctx)
	if now.head.Line <= c.maxWait && !c.tookLong.Load() {
		return c.run(ctx), true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var delay time.Duration
	if c.last != nil {
		idle := time.Since(c.last.ended)
		if c.last.state == now && idle < freshFor {
			return c.last, true
		}
		// However busy the log is, checking it takes at most half of the time.
		delay = c.last.ended.Sub(c.last.began) - idle
	}
	if !c.scheduled {
		c.scheduled = true
		time.AfterFunc(delay, func() {
			c.run(c.ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.scheduled = false
		})
	}
	return c.last, false
}

// run makes a pass now.
func (c *checker) run(ctx context.Context) *pass {
	c.running.Lock()
	defer c.running.Unlock()
	p := &pass{began: time.Now(), state: c.site.logState(ctx)}
	opts := c.options(ctx)
	opts.Seen = p.state.head.Hash                         // so that the report is about the records that the viewer shows
	p.report, _ = check.Log(ctx, c.site.config.Log, opts) // a failure to read is in the report too
	p.ended = time.Now()
	if ctx.Err() == nil {
		c.tookLong.Store(p.ended.Sub(p.began) > longPass)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last = p
	}
	return p
}
