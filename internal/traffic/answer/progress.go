package answer

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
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
	requests        int // how many have ended
	// writes has the ends of the latest writes.
	writes    [64]endedWrite
	nextWrite int
	// frontier is the position before which no request that is still to end has a write to make.
	frontier int
	// reserved is the position before which the values of such writes have been reserved.
	reserved int
	// awaited is the position before which nothing is waited for any more.
	awaited int

	changedAt time.Time
	changed   chan struct{} // closed at the next change; nil if nobody waits
}

// An endedWrite has the end of a write in the recording, and in the replay by the real clock.
type endedWrite struct {
	recorded int64
	live     time.Time
}

func newProgress(x *statementIndex) progress {
	p := progress{horizon: math.MaxInt64, endedAt: time.Now(), recordedEndedAt: x.rec.Created.UnixMicro()}
	for _, r := range x.requests {
		p.horizon = min(p.horizon, r.start)
	}
	return p
}

// note takes a step forward.
func (p *progress) note() {
	p.changedAt = time.Now()
	p.wake()
}

// wake is for a change that is no step forward, such as a poll that found nothing.
func (p *progress) wake() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// idle reports whether the service has had no request for so long that none explains what it does.
func (p *progress) idle() bool { return time.Since(p.endedAt) > deferredWorkWindow }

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
	// The recording answered its statements whatever others did, so only a wrong or a missing answer excuses it.
	misled := !r.tally.refused && (r.guessed || r.shared.unanswered.Load())
	if how == Lacking || how == Inconclusive && misled || r.began.IsZero() {
		b.doubtful[int32(r.op.Seq)] = true
	}
	b.progress.requests++
	if sent := b.sentByRoute[r.tally.route]; sent.count > 0 || len(b.sentByRoute) < maxRoutes {
		if sent.count == 0 {
			sent = sentRequests{first: b.progress.requests, name: r.makerName()}
		}
		sent.count++
		sent.last = b.progress.requests
		b.sentByRoute[r.tally.route] = sent
	}
	b.checkReads(r)
	b.excuseStrayMisses(r, how)
	if r.guessed {
		b.guessers[int32(r.op.Seq)] = true
	}
	r.tally.lacking = how == Lacking
	p := &b.progress
	if !r.Early {
		p.ended = max(p.ended, int32(r.op.Seq))
	}
	p.endedAt = time.Now()
	p.recordedEndedAt = r.tally.end
	if r.write {
		p.writes[p.nextWrite] = endedWrite{recorded: r.tally.end, live: p.endedAt}
		p.nextWrite = (p.nextWrite + 1) % len(p.writes)
	}
	p.note()
}

// stall is how long a request in flight may do nothing before it is taken to be waiting for news. ownStall is that for
// one that had written something before the news came, and has not yet.
const (
	stall    = 250 * time.Millisecond
	ownStall = 3 * time.Second
)

// isDue reports whether news may be given: the replay has come to its time, and has seen every write that may have
// caused it. A job that came earlier could name an id that the copy has not made up yet.
func (b *statementBook) isDue(at int) bool {
	p := &b.progress
	b.advanceFrontier()
	if b.index.calls[at].start > p.horizon {
		return false
	}
	if at <= p.frontier {
		return true
	}
	// A request that has still to make the write is more likely slow, as one that hashes a password is.
	isOwn := func(r *Request) bool { return int(b.index.calls[p.frontier].soleRequest) == r.op.Seq }
	patience := stall
	if slices.ContainsFunc(b.inFlight, isOwn) {
		patience = ownStall
	}
	return len(b.inFlight) > 0 && time.Since(p.changedAt) >= patience
}

func (b *statementBook) advanceFrontier() {
	for b.progress.frontier < len(b.index.calls) && !b.isPendingWrite(b.progress.frontier) {
		b.progress.frontier++
	}
}

func (b *statementBook) isPendingWrite(at int) bool {
	c := &b.index.calls[at]
	return c.writes && c.poll == notPoll && !c.endsTransaction() && !b.states[at].used && !b.progress.hasPassed(c)
}

const (
	// maxNewsWait bounds the wait for a slow poller.
	maxNewsWait = 2 * time.Minute
	// slack is added to every wait, for a machine that is busier than the recording's was.
	slack = time.Second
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
	case b.route(c.route).vainWaits > 0 && (!c.writes || b.route(c.route).vainWaits > 1), route.habit == baseline.Optional:
		return false
	case c.isNews(), c.purpose == proto.Push:
		return b.index.absenceOf(c) != excused
	case c.poll != notPoll, c.purpose == proto.Setting, c.endsTransaction(), c.unanswered, b.states[at].replaced:
		return false
	case b.index.absenceOf(c) != missing, b.states[at].inconclusive, b.abandoned[c.transaction]:
		return false
	}
	isBackground := c.inBackground() || route.habit != "" || b.states[at].afterNews && c.writes
	// A calibration finds out what is background work by waiting for whatever has not been made.
	return isBackground || b.opts.LearnHabit != nil
}

// await waits for a statement for as long as the recorded service took to make it, and longer while others come.
func (b *statementBook) await(ctx context.Context, at int) {
	c := &b.index.calls[at]
	began := time.Now()
	deadline := b.progress.expected(c.start)
	if c.isNews() && c.purpose != proto.Wait {
		deadline = began.Add(min(maxNewsWait, 2*b.index.route(c.route).period))
	}
	for !b.states[at].used && !b.isOwed(at) && ctx.Err() == nil {
		// Whatever is recorded at the same time has had its chance too, so it costs no second wait.
		left := max(time.Until(deadline), -time.Since(b.lastAnswer), -time.Since(b.progress.endedAt)) + slack
		left = min(left, maxNewsWait+slack-time.Since(began))
		if left <= 0 {
			b.route(c.route).vainWaits++
			return
		}
		b.sleep(ctx, left)
	}
}

// expected returns when a recorded moment is as long after the last request, and after each recent write, as it was.
func (p *progress) expected(moment int64) time.Time {
	const maxLag = 5 * time.Second
	due := p.endedAt.Add(min(maxBackgroundWait, microseconds(moment-p.recordedEndedAt)))
	for _, w := range p.writes {
		if lag := microseconds(moment - w.recorded); lag <= maxLag && w.live.Add(lag).After(due) {
			due = w.live.Add(lag)
		}
	}
	return due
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

// reserveBefore keeps open the values of the writes that were recorded before a statement and are still to be made. Its
// answer may have them.
func (b *statementBook) reserveBefore(at int) {
	b.advanceFrontier()
	p := &b.progress
	for p.reserved = max(p.reserved, p.frontier); p.reserved < at; p.reserved++ {
		if !b.isPendingWrite(p.reserved) {
			continue
		}
		recorded := b.read(p.reserved)
		if recorded == nil {
			continue
		}
		values := b.opts.Compare.Values
		for _, info := range recorded.secrets {
			values.Reserve(info.Label)
		}
		for v := range namedValues(b.index.limits, recorded.WalkRequest) {
			if fresh.Distinctive(v.text) {
				values.Reserve(v.text)
			}
		}
	}
}
