package replay

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// A build may make a new call some time after it has responded. A replay must watch for one as long as the recording
// did, or it would pass what the recording could have shown.

// maxEarlierWatch bounds the watch after a response that is not the last. A replay drops the pauses between requests,
// and would otherwise take as long as the recording did.
const maxEarlierWatch = 10 * time.Second

// watched returns how long the recording went on after a moment, or 0 if it does not say.
func (p *Plan) watched(after time.Time) time.Duration {
	if p.rec.Summary.Ended.IsZero() || after.IsZero() {
		return 0
	}
	return p.rec.Summary.Ended.Sub(after)
}

// watchAfter notes that a copy has just responded to a job.
func (r *run) watchAfter(j *job) {
	watch := min(maxEarlierWatch, r.watched(j.op.Start.Add(j.op.Duration)))
	until := int64(time.Since(r.began) + watch)
	for old := r.watchUntil.Load(); old < until && !r.watchUntil.CompareAndSwap(old, until); {
		old = r.watchUntil.Load()
	}
}

// awaitLateCalls waits until each response has been watched for long enough, and the copy is quiet.
func (r *run) awaitLateCalls(ctx context.Context, box *sandbox.Sandbox) {
	const worthTelling = 3 * time.Second
	afterLast := r.watched(r.lastEnd).Round(10 * time.Millisecond)
	wait := max(afterLast, time.Duration(r.watchUntil.Load())-time.Since(r.began))
	switch {
	case wait <= r.opts.QuietPeriod:
	case r.opts.OnlyQuietPeriod && afterLast > max(r.opts.QuietPeriod, DefaultQuietPeriod):
		r.warnf("%s %s: the recording watched for %s after its last response, and a call that late is not seen",
			option.QuietPeriod, r.opts.QuietPeriod, afterLast)
	case !r.opts.OnlyQuietPeriod:
		if wait >= worthTelling {
			r.results.tell(r.opts.Names.Sprintf("waiting %s for late calls, as the recording did; %s sets another time",
				wait.Round(time.Second), option.QuietPeriod))
		}
		select {
		case <-time.After(wait - r.opts.QuietPeriod):
		case <-box.Done():
		case <-r.halted.Done():
		}
	}
	r.book.WaitForQuiet(ctx, r.opts.QuietPeriod)
}
