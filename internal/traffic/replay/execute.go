package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A run is one pass over a plan.
type run struct {
	*Plan
	results *collector
	// dial is nil in a dry run.
	dial      dialer
	began     time.Time
	keptAlive atomic.Bool
	answered  atomic.Bool // some response has come
	isolated  bool

	// halted ends when nothing more may be sent. Requests in flight go on.
	halted context.Context
	halt   context.CancelCauseFunc

	origins sync.Map // of compare.Origins, by [2]string
	cached  atomic.Int64
}

func newRun(ctx context.Context, p *Plan) *run {
	r := &run{Plan: p, results: newCollector(p)}
	r.halted, r.halt = context.WithCancelCause(ctx)
	return r
}

// Why a run halts, besides an error.
var (
	errFailFast = errors.New("--fail-fast stopped at the first failure")
	errDryRun   = errors.New("this is a dry run")
)

// execute gives every inbound operation its outcome.
func (r *run) execute(ctx context.Context) error {
	r.began = time.Now()
	jobs, workers := newSchedule(), max(1, r.opts.Concurrency)
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			w := &worker{run: r, client: client{dial: r.dial, limits: httpmsg.Limits(r.rec.Limits()), keptAlive: &r.keptAlive}}
			defer w.client.close()
			for j := jobs.next(nil); j != nil; j = jobs.next(j) {
				w.do(ctx, j)
			}
		})
	}
	defer working.Wait()
	defer jobs.close()

	lastSkippedWrite := 0
	err := r.rescan(ctx, func(op *recording.Operation, line recording.Line) error {
		if op.Direction == recording.Out {
			if unread(op) && r.book != nil && r.dial != nil {
				r.results.unread(op, r.rules.AnyCount("", op.Destination, "/"))
			}
			return nil
		}
		r.progress(1, line.Offset)
		d := r.decide(op)
		if !d.Sends() {
			if r.leavesOutAWrite(op, d) {
				lastSkippedWrite = op.Seq
			}
			r.results.inbound(op, result{outcome: d.Outcome, reason: d.Reason, effect: d.Effect})
			return nil
		}
		j := &job{op: op, write: d.Effect == Write, skippedWrite: lastSkippedWrite}
		// A slow write can end after a read that has already seen its work.
		if first := r.firstSkippedWrite; j.skippedWrite == 0 && first.start.Before(op.Start.Add(op.Duration)) {
			j.skippedWrite = first.seq
		}
		var needs []string
		if workers > 1 {
			needs, j.holds = r.constraints(j)
		}
		jobs.add(j, needs)
		return nil
	})
	if err != nil {
		r.halt(err)
	}
	return err
}

// constraints returns the names that a job must wait for, and those that it holds until it has ended:
// the ids that it uses and mints, and its calls that could be given another operation's answers.
func (r *run) constraints(j *job) (needs, holds []string) {
	var announced map[string]bool
	if j.write {
		announced = r.comparer.Announced(&http1.Of(j.op).Request, http1.Of(j.op).Response)
	}
	if r.book != nil && r.Outbound > 0 {
		needs = r.book.Rivalries(j.op, j.write, announced)
	}
	holds = slices.AppendSeq(slices.Clone(needs), maps.Keys(announced))
	if r.Sends[Write] > 0 {
		r.comparer.Mentions(http1.Of(j.op).Request, func(text string) { needs = append(needs, text) })
	}
	return needs, holds
}

// A worker sends one operation at a time.
type worker struct {
	*run
	client client
	header httpmsg.Header
	wire   []byte
}

func (w *worker) do(ctx context.Context, j *job) {
	for _, earlier := range j.awaits {
		<-earlier
	}
	if w.opts.Speed > 0 {
		due := w.began.Add(time.Duration(float64(j.op.Start.Sub(w.firstStart)) / w.opts.Speed))
		select {
		case <-time.After(time.Until(due)):
		case <-w.halted.Done():
		}
	}
	var res result
	if w.halted.Err() != nil {
		res = result{outcome: outcome.Skipped, reason: w.haltReason()}
	} else {
		var flight *answer.Flight
		if w.book != nil {
			flight = w.book.Begin(j.op, j.write)
		}
		res = w.attempt(ctx, j)
		if flight != nil {
			w.book.End(flight, res.outcome != outcome.Passed && res.outcome != outcome.Failed)
		}
	}
	res.effect = Read
	if j.write {
		res.effect = Write
	}
	w.results.inbound(j.op, res)
	if res.outcome == outcome.Failed && w.opts.FailFast {
		w.halt(errFailFast)
	}
}

// ReasonWouldSend is the reason of the operations that a dry run would have sent.
const ReasonWouldSend = "it would be sent, and this is a dry run"

func (r *run) haltReason() string {
	if errors.Is(context.Cause(r.halted), errDryRun) {
		return ReasonWouldSend
	}
	return "the replay had stopped before it"
}

// attempt sends one operation and judges its response.
func (w *worker) attempt(ctx context.Context, j *job) result {
	op, s := j.op, w.services[j.op.Destination]
	sent := buildRequest(&http1.Of(op).Request, s.host, w.auth, w.header)
	w.header = sent.Header
	w.comparer.Carry(&sent)
	declareLength(&sent, &http1.Of(op).Request)
	wire, err := sent.AppendWire(w.wire[:0])
	if err != nil {
		return result{outcome: outcome.Unsupported, reason: "it cannot be written as HTTP/1.1: " + err.Error()}
	}
	if cap(wire) <= keptBuffer {
		w.wire = wire
	}
	got, took, err := w.client.roundTrip(ctx, trip{
		to: s.target, wire: wire, method: sent.Method, write: j.write, connection: op.Connection,
		timeout: cmp.Or(w.opts.Timeout, DefaultTimeout) + op.Duration,
	})
	if err != nil {
		return w.failure(ctx, s, err)
	}

	if !w.answered.Load() {
		w.answered.Store(true)
	}
	res := result{outcome: outcome.Passed, took: took, timed: true}
	res.Verdict = w.comparer.Response(&compare.Exchange{
		Request: &http1.Of(op).Request, Sent: &sent, Want: http1.Of(op).Response, Got: &got, Write: j.write,
		Route:   func() string { return http1.Of(op).Request.Method + " " + w.routeOf(op) },
		Origins: func() compare.Origins { return w.originsOf(s, http1.Of(op).Request.Origin()) },
	})
	res.unauthorized = got.Status != http1.Of(op).Response.Status && (got.Status == http.StatusUnauthorized || got.Status == http.StatusForbidden)
	switch {
	case len(res.Differences) > 0 && !j.write && j.skippedWrite != 0:
		res.outcome, res.skippedWrite = outcome.Inconclusive, j.skippedWrite
		res.reason, res.Proposals = "the response differs, but it follows a skipped write, which may be why", nil
	case len(res.Differences) > 0:
		res.outcome, res.reason = outcome.Failed, "the response differs"
	case res.Doubt != "":
		res.outcome, res.reason = outcome.Inconclusive, res.Doubt
	}
	return res
}

// failure judges an attempt that got no whole response.
func (w *worker) failure(ctx context.Context, s *service, err error) result {
	if ctx.Err() != nil {
		return result{outcome: outcome.Inconclusive, reason: "the replay was interrupted while it was in flight"}
	}
	if _, ok := errors.AsType[dialError](err); ok {
		w.halt(outcome.Unreachablef("http://%s could not be reached: %w", s.host, err))
		return result{outcome: outcome.Inconclusive, reason: "the target could not be reached"}
	}
	return result{outcome: outcome.Failed, reason: describeFailure(err)}
}

// originsOf returns what is taken for one origin in an operation that called a service by an alias.
func (r *run) originsOf(s *service, alias string) compare.Origins {
	const maxCached = 1024
	if o, ok := r.origins.Load([2]string{s.origin, alias}); ok {
		return o.(compare.Origins)
	}
	o := compare.NewOrigins(s.origin, alias, "http://"+s.host)
	if r.cached.Add(1) <= maxCached {
		r.origins.Store([2]string{s.origin, strings.Clone(alias)}, o)
	}
	return o
}
