package replay

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/baseline"
)

// A service may finish a write after it has responded, as by indexing in the background. The recorded client left it
// time for that, and a replay with no pauses does not.
//
// A calibration finds this out: a read that differs is sent again once it is as long after the writes as it was when
// recorded. The baseline then says so, and every replay keeps the pauses that follow writes. No other replay
// sends a read twice, since a build that is wrong only the first time would pass.
//
// But the work may happen to be done in time for each read of a calibration, and the fewer the pauses, the likelier
// that is. So a calibrated recording whose pauses are few keeps them whatever was found.

const (
	// maxPause bounds the time that is left after a write.
	maxPause = 5 * time.Second
	// maxVainRetries bounds the reads that a calibration sends again to no effect, for each kind of lag.
	maxVainRetries = 8
	// cheapPauses is how long a replay pauses in all with no evidence that it must.
	cheapPauses = 20 * time.Second
	// minPause is the shortest gap which shows that the client waited on purpose.
	minPause = time.Second
)

// A pauseTally sums the time in which the recorded service had no request, up to maxPause after a write.
type pauseTally struct {
	total, longest        time.Duration
	lastEnd, lastWriteEnd time.Time
}

// add takes the requests in recorded order, which is that of their ends.
func (t *pauseTally) add(op *recording.Operation, writes bool) {
	if !t.lastWriteEnd.IsZero() {
		pause := max(0, min(op.Start.Sub(t.lastEnd), t.lastWriteEnd.Add(maxPause).Sub(t.lastEnd)))
		t.total += pause
		t.longest = max(t.longest, pause)
	}
	t.lastEnd = op.Start.Add(op.Duration)
	if writes {
		t.lastWriteEnd = t.lastEnd
	}
}

func (t *pauseTally) worthKeeping() bool { return t.longest >= minPause && t.total <= cheapPauses }

// startPacing decides whether the replay keeps the pauses from its start.
func (r *run) startPacing() {
	r.pacer.lags.Store(r.baseline.Has(baseline.Paced))
	r.pacer.precaution = (r.opts.Calibrate || r.baseline != nil) && r.pauses.worthKeeping()
	r.keepsPace = r.opts.Calibrate || r.pacer.keepsPauses()
}

// A pacer knows when the latest writes ended. It is safe for concurrent use.
type pacer struct {
	// lags is true if the service is known to need the pauses, and precaution if they are kept anyway.
	lags        atomic.Bool
	precaution  bool
	vainRetries [caughtUp]atomic.Int32 // by lag

	mu     sync.Mutex
	writes [64]endedWrite
	count  int
}

// An endedWrite has the end of a write in the recording, and in the replay by the real clock.
type endedWrite struct{ recorded, live time.Time }

// keepsPauses reports whether requests wait until they are due.
func (p *pacer) keepsPauses() bool { return p.precaution || p.lags.Load() }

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
			w.pacer.lags.Store(true)
			return
		}
	}
	w.pacer.vainRetries[firstLag].Add(1)
	*resp = first
	w.compareResponses(resp)
}
