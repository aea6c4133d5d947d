package answer

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// maxAwait bounds the wait for a background call that the recording has long after its cause.
const maxAwait = 10 * time.Second

// Settle waits until no call has been answered for the quiet period. While a recorded background call is
// still due it waits longer: as long as the service had run when it made that call, up to 10 seconds.
func (b *Book) Settle(ctx context.Context, quiet time.Duration) {
	began := time.Now()
	due := len(b.calls) - 1
	for {
		b.mu.Lock()
		for due >= 0 && (b.calls[due].is(used|duringSent) || b.excuse(&b.calls[due]) != noExcuse) {
			due--
		}
		until := began
		if due >= 0 {
			until = began.Add(min(maxAwait, max(0, time.UnixMicro(b.calls[due].start).Sub(b.rec.Created))))
		}
		if b.answered.After(until) {
			until = b.answered
		}
		b.mu.Unlock()
		left := time.Until(until.Add(quiet))
		if left <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(left, 20*time.Millisecond)):
		}
	}
}

// Redacted counts, by path, the answered calls in which a secret could not be compared. Call it after Close.
func (b *Book) Redacted() map[string]int64 { return b.redacted }

// Close reports the calls that were never made, unless the replay was cut short, and returns the
// totals. Nothing may call the book any more.
func (b *Book) Close(finished bool) (Tally, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.guesses {
		b.judge(g)
	}
	b.tally.Recorded = len(b.calls)
	for i := range b.calls {
		c := &b.calls[i]
		if c.is(used) {
			continue
		}
		p := Problem{Reason: "the recorded call is no longer made", During: int(c.during)}
		switch excuse := b.excuse(c); {
		case excuse == explained:
			b.tally.Excused++
			continue
		case !finished:
			b.tally.Unchecked++
			continue
		case excuse == doubtful:
			b.tally.Unchecked++
			p.Doubt, p.Reason = true, "the recorded call was not made, which an operation that was skipped or not captured may explain"
		default:
			b.tally.Missing++
		}
		if op := b.read(i); op != nil {
			p.Call = nameOf(op.Seq, &http1.Of(op).Request)
			b.report(p)
		}
	}
	return b.tally, b.err
}
