package answer

import (
	"context"
	"math"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A replay drops the pauses between requests, so its own clock cannot say when a job was queued or a message sent. This
// file keeps the replay's place in the recording instead. Methods are called with b.mu held, unless they take it.

// A progress is how far into the recording a replay has come.
type progress struct {
	// horizon is the latest recorded moment of a request that has begun, in Unix microseconds.
	horizon int64
	// ended is the greatest seq of a request that has ended, and endedAt when the last one did, in both runs.
	ended           int32
	endedAt         time.Time
	recordedEndedAt int64
	// frontier is the position before which no request that is still to end has a write to make.
	frontier int
	// awaited is the position before which nothing is waited for any more.
	awaited   int
	vainWaits int

	changedAt time.Time
	changed   chan struct{} // closed at the next change; nil if nobody waits
}

func newProgress(x *statementIndex) progress {
	p := progress{horizon: math.MaxInt64, endedAt: time.Now(), recordedEndedAt: x.rec.Created.UnixMicro()}
	for _, r := range x.requests {
		p.horizon = min(p.horizon, r.start)
	}
	return p
}

// note wakes whoever waits for a change.
func (p *progress) note() {
	p.changedAt = time.Now()
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// idle reports whether the service has had no request for so long that none explains what it does.
func (p *progress) idle(inFlight int) bool {
	return inFlight == 0 && p.ended > 0 && time.Since(p.endedAt) > deferredWorkWindow
}

// hasPassed reports whether every request that may have made a call has ended.
func (p *progress) hasPassed(c *recordedCall) bool { return c.sent == noSent || c.request <= p.ended }

// sleep releases b.mu until something changes, the time is up, or ctx ends.
func (b *statementBook) sleep(ctx context.Context, limit time.Duration) {
	if b.progress.changed == nil {
		b.progress.changed = make(chan struct{})
	}
	changed := b.progress.changed
	timer := time.NewTimer(limit)
	defer timer.Stop()
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-changed:
	case <-timer.C:
	case <-ctx.Done():
	}
}

func (b *statementBook) noteBegun(r *Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress.horizon = max(b.progress.horizon, r.tally.end)
	b.progress.note()
}

func (b *statementBook) noteEnded(r *Request, how Ending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if how == Lacking || how == Inconclusive && !r.tally.refused && (r.guessed || r.shared.unanswered.Load() || r.began.IsZero()) {
		b.doubtful[int32(r.op.Seq)] = true
	}
	r.tally.lacking = how == Lacking
	p := &b.progress
	p.ended = max(p.ended, int32(r.op.Seq))
	p.endedAt = time.Now()
	p.recordedEndedAt = r.tally.end
	p.note()
}

// stall is how long a request in flight may do nothing before it is taken to be waiting for news.
const stall = 250 * time.Millisecond

// isDue reports whether news may be given: the replay has come to its time, and has seen every write that may have
// caused it. A job that came earlier could name an id that the copy has not made up yet.
func (b *statementBook) isDue(at int) bool {
	p := &b.progress
	for p.frontier < len(b.index.calls) && !b.isPendingWrite(p.frontier) {
		p.frontier++
	}
	if b.index.calls[at].start > p.horizon {
		return false
	}
	return at <= p.frontier || len(b.inFlight) > 0 && time.Since(p.changedAt) >= stall
}

func (b *statementBook) isPendingWrite(at int) bool {
	c := &b.index.calls[at]
	return c.writes && c.poll == notPoll && !c.endsTransaction() && !b.states[at].used && !b.progress.hasPassed(c)
}

// Bounds on the waits for background work that does not come.
const (
	maxVainWaits = 8
	maxNewsWait  = 2 * time.Minute
	// slack is added to every wait, for a machine that is busier than the recording's was.
	slack = 2 * time.Second
)

// catchUp waits for the background work that the recorded service had done by some moment. It may have changed what the
// service keeps in memory or in files, and so what the next request gets.
func (b *statementBook) catchUp(ctx context.Context, moment int64) {
	p := &b.progress
	if moment > p.horizon {
		p.horizon = moment
		p.note()
	}
	for ; p.awaited < len(b.index.calls) && b.index.calls[p.awaited].start < moment && ctx.Err() == nil; p.awaited++ {
		at := p.awaited
		c := &b.index.calls[at]
		if b.states[at].used {
			continue
		}
		if !p.hasPassed(c) && !c.isNews() && c.purpose != proto.Push {
			return // a request that is still to come may make it
		}
		if b.isAwaited(at) {
			if !b.isDue(at) {
				return
			}
			b.await(ctx, at)
			p.awaited = max(at, p.awaited-1) // another worker may have gone on meanwhile
		}
	}
}

// isAwaited reports whether an unused statement is background work that is worth waiting for.
func (b *statementBook) isAwaited(at int) bool {
	c := &b.index.calls[at]
	route := b.index.route(c.route)
	switch {
	case b.progress.vainWaits >= maxVainWaits, b.route(c.route).awaitedInVain, route.habit == baseline.Optional:
		return false
	case c.isNews(), c.purpose == proto.Push:
		return b.index.absenceOf(c) != excused
	case c.poll != notPoll, c.purpose == proto.Setting, c.endsTransaction(), c.unanswered, b.absenceAt(at) != missing:
		return false
	}
	return c.inBackground() || route.habit == baseline.Background || b.states[at].afterNews && c.writes
}

// await waits for a statement for as long as the recorded service took to make it, and longer while others come.
func (b *statementBook) await(ctx context.Context, at int) {
	c := &b.index.calls[at]
	patience := min(maxBackgroundWait, max(0, microseconds(c.start-b.progress.recordedEndedAt)))
	if c.isNews() && c.purpose != proto.Wait {
		patience = min(maxNewsWait, 2*b.index.route(c.route).period)
	}
	began := time.Now()
	for !b.states[at].used && !b.isOwed(at) && ctx.Err() == nil {
		left := patience + slack - time.Since(began)
		left = max(left, min(slack-time.Since(b.lastAnswer), maxNewsWait-time.Since(began)))
		if left <= 0 {
			b.route(c.route).awaitedInVain = true
			b.progress.vainWaits++
			return
		}
		b.sleep(ctx, left)
	}
}

// awaitEnd makes everything due, and waits for the background work that is left.
func (b *statementBook) awaitEnd(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress.ended = math.MaxInt32
	b.catchUp(ctx, math.MaxInt64)
	b.awaitPollers(ctx)
}

// awaitPollers gives each poller that has not been seen yet the time of two rounds, unless that is long.
func (b *statementBook) awaitPollers(ctx context.Context) {
	began := time.Now()
	for hash, route := range b.index.routes {
		for route.isQuickPoller() && !b.route(hash).polled && ctx.Err() == nil {
			left := 2*route.period + slack - time.Since(began)
			if left <= 0 {
				break
			}
			b.sleep(ctx, left)
		}
	}
}

func (r *statementRoute) isQuickPoller() bool {
	return len(r.polls) > 0 && r.period <= maxBackgroundWait && r.habit != baseline.Optional
}
