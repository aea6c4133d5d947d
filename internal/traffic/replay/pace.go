package replay

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
)

// A service may finish a write after it has responded, as by indexing in the background. The recorded client left it
// time for that, and a replay with no pauses does not.
//
// A calibration finds this out: a read that differs is sent again once it is as long after the writes as it was when
// recorded. The baseline then says so, and every replay keeps the pauses that follow writes. No other replay
// sends a read twice, since a build that is wrong only the first time would pass.

const (
	// maxPause bounds the time that is left after a write.
	maxPause = 5 * time.Second
	// maxVainRetries bounds the reads that a calibration sends again to no effect, for each kind of lag.
	maxVainRetries = 8
)

// A pacer knows when the latest writes ended. It is safe for concurrent use.
type pacer struct {
	// pauses is true if the service is known to need them.
	pauses      atomic.Bool
	vainRetries [caughtUp]atomic.Int32 // by lag

	mu     sync.Mutex
	writes [64]endedWrite
	count  int
}

// An endedWrite has the end of a write in the recording, and in the replay by the real clock.
type endedWrite struct{ recorded, live time.Time }

func (p *pacer) addWrite(j *job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes[p.count%len(p.writes)] = endedWrite{recorded: j.op.Start.Add(j.op.Duration), live: time.Now()}
	p.count++
}

// due returns when a job is as long after each write as it was when recorded, or maxPause after it.
func (p *pacer) due(j *job) (due time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.writes[:min(p.count, len(p.writes))] {
		if t := w.live.Add(min(maxPause, j.op.Start.Sub(w.recorded))); t.After(due) {
			due = t
		}
	}
	return due
}

func (r *run) waitUntil(t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-r.halted.Done():
		}
	}
}

// mayHaveBeenEarly reports whether a calibration should send a request again, given the comparison in w.comparer.
func (w *worker) mayHaveBeenEarly(resp *response) bool {
	j := resp.job
	if !w.opts.Calibrate || j.writes || w.diverged.Load() || j.calls != nil && !j.calls.MadeNone() {
		return false
	}
	lag := w.lag()
	return lag != caughtUp && w.pacer.vainRetries[lag].Load() < maxVainRetries && resp.sentAt.Before(w.pacer.due(j))
}

// A lag is the sign that a response gives of a service whose work is not done.
type lag uint8

const (
	stillDiffers lag = iota
	// seemsToVary is a change that would be learned. A status that is still "pending" must not be excused for good.
	seemsToVary
	caughtUp
)

// lag judges the comparison in w.comparer.
func (w *worker) lag() lag {
	mayBeState := func(f baseline.Finding) bool {
		return f.Kind == baseline.Varies && slices.Contains(stateShapes, f.Shape)
	}
	switch {
	case w.comparer.Differences() > 0:
		return stillDiffers
	case slices.ContainsFunc(w.comparer.Result().Findings, mayBeState):
		return seemsToVary
	}
	return caughtUp
}

var stateShapes = []baseline.Shape{baseline.Number, baseline.SignedNumber, baseline.Word, baseline.Text}

// sendAgain sends a read again when it is due. It leaves in w.comparer the comparison of the new response if that is
// better, and otherwise that of the first.
func (w *worker) sendAgain(ctx context.Context, resp *response) {
	firstLag := w.lag()
	first := *resp
	firstLive := *resp.live
	firstLive.Body.Data = slices.Clone(firstLive.Body.Data) // the client reuses its memory
	first.live = &firstLive

	// Even a wait that does not help this read may help the next, which a replay with no pauses would then fail.
	w.learner.Add(resp.job.route, []baseline.Finding{{Kind: baseline.Paced}})
	w.waitUntil(w.pacer.due(resp.job))
	if w.halted.Err() != nil {
		return
	}
	w.roundTrip(ctx, resp)
	if resp.result.outcome == "" {
		w.compareResponses(resp)
		if w.lag() > firstLag {
			w.pacer.pauses.Store(true)
			return
		}
	}
	w.pacer.vainRetries[firstLag].Add(1)
	*resp = first
	w.compareResponses(resp)
}
