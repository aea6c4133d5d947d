package answer

import (
	"cmp"
	"context"
	"time"
)

// maxBackgroundWait bounds the wait for a background call that the recording has long after its cause.
const maxBackgroundWait = 10 * time.Second

// WaitForQuiet waits until no call has been answered for the quiet period. While a recorded background call is still
// expected, it first waits for as long as the service had been running when it made that call, up to 10 seconds.
func (b *Book) WaitForQuiet(ctx context.Context, quiet time.Duration) {
	const pollEvery = 20 * time.Millisecond
	began := time.Now()
	b.statements.awaitEnd(ctx)
	expected := len(b.index.calls) - 1
	for {
		b.mu.Lock()
		expected = b.lastExpectedInBackground(expected)
		lastAnswer := b.lastAnswer
		b.mu.Unlock()
		b.statements.mu.Lock()
		if b.statements.lastAnswer.After(lastAnswer) {
			lastAnswer = b.statements.lastAnswer
		}
		b.statements.mu.Unlock()

		quietFrom := began
		if expected >= 0 {
			uptime := time.UnixMicro(b.index.calls[expected].start).Sub(b.index.rec.Created)
			quietFrom = began.Add(min(maxBackgroundWait, max(0, uptime)))
		}
		if lastAnswer.After(quietFrom) {
			quietFrom = lastAnswer
		}
		left := time.Until(quietFrom.Add(quiet))
		if left <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(left, pollEvery)):
		}
	}
}

// lastExpectedInBackground returns the last position, up to from, of a call that was made outside any sent request
// and would be missing if the replay ended now. It returns -1 if there is none.
func (b *Book) lastExpectedInBackground(from int) int {
	for at := from; at >= 0; at-- {
		if !b.states[at].used && b.index.calls[at].sent == noSent && b.absenceAt(at) == missing {
			return at
		}
	}
	return -1
}

// absenceAt is [Index.absenceOf], allowing for the requests that were inconclusive in this replay.
func (b *Book) absenceAt(at int) absence {
	a := b.index.absenceOf(&b.index.calls[at])
	if a == missing && b.states[at].inconclusive {
		return unchecked
	}
	return a
}

// A Summary is what a book found.
type Summary struct {
	Counts
	// Redacted counts, by path, the answered calls in which a value was a secret with no fingerprint.
	Redacted map[string]int64
}

// Close reports the recorded calls that were never made. If the replay did not finish, it counts them as unchecked and
// does not report them. Its error is the last from reading the recording. The book must not be used afterwards.
func (b *Book) Close(finished bool) (Summary, error) {
	calls, callsErr := b.closeCalls(finished)
	statements, statementsErr := b.statements.close(finished)
	calls.add(statements.Counts)
	calls.Statements = statements.Recorded
	for path, n := range statements.Redacted {
		calls.Redacted[path] += n
	}
	return calls, cmp.Or(callsErr, statementsErr)
}

func (b *Book) closeCalls(finished bool) (Summary, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts.Recorded = len(b.index.calls)
	for at, state := range b.states {
		if state.used {
			continue
		}
		switch a := b.absenceAt(at); {
		case a == excused:
			b.counts.Excused++
		case !finished:
			b.counts.Unchecked++
		case a == unchecked:
			b.counts.Unchecked++
			b.reportAbsent(at, Problem{
				Inconclusive: true,
				Reason: "the recorded call was not made, " +
					"which an operation that was skipped or not captured may explain",
			})
		default:
			b.counts.Missing++
			b.reportAbsent(at, Problem{Reason: "the recorded call is no longer made"})
		}
	}
	return Summary{Counts: b.counts, Redacted: b.redacted}, b.err
}

func (b *Book) reportAbsent(at int, p Problem) {
	if recorded := b.read(at); recorded != nil {
		p.Call = recorded.name()
		p.During = int(b.index.calls[at].soleRequest)
		b.opts.Report(p)
	}
}
