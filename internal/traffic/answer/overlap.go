package answer

import (
	"slices"

	"github.com/reprise/reprise/internal/recording"
)

// This file keeps overlapping requests from getting each other's answers.

// maxOverlapping is how many of a request's recorded calls are examined.
const maxOverlapping = 256

// disambiguate chooses among equal calls with different answers, of which next is the first unused one.
//
// If the calls were recorded while several requests were in flight, their order does not say which request made
// which. But a response often repeats an id from the answer that its request got. So a request whose recorded response
// has an id from one of the answers gets that answer. Otherwise the next in order is given. Call it with b.mu held.
func (b *Book) disambiguate(next int) int {
	for _, r := range b.inFlight {
		if at, ok := b.answerRepeatedBy(r, next); ok {
			return at
		}
	}
	return next
}

// answerRepeatedBy returns the call, equal to next, whose answer r is known to have got.
func (b *Book) answerRepeatedBy(r *Request, next int) (at int, ok bool) {
	c := &b.index.calls[next]
	if int(c.soleRequest) == r.seq {
		return next, true
	}
	if c.writes && !r.write && len(b.inFlight) > 1 {
		return 0, false // a read is not the likely caller
	}
	candidates := b.unusedEqualDuring(r, next)
	noAlternative := len(candidates) == 0 || len(candidates) == 1 && candidates[0] == next
	if noAlternative || len(r.distinctive()) == 0 {
		return 0, false
	}
	first := b.read(next)
	if first == nil || !first.HasResponse() {
		return 0, false
	}
	for _, at := range candidates {
		recorded := b.read(at)
		// Only answers with the same status are reordered, so that an error still comes before its retry.
		if recorded == nil || !recorded.HasResponse() || recorded.Summary().Status != first.Summary().Status {
			continue
		}
		for id := range b.fresh.Announced(recorded, b.index.settings.ForInbound(recorded.Target())) {
			if r.distinctive()[id] {
				return at, true
			}
		}
	}
	return 0, false
}

// unusedEqualDuring lists the unused calls, from next on, that are equal to it and were recorded during r.
func (b *Book) unusedEqualDuring(r *Request, next int) (positions []int) {
	end := min(r.calls.end, r.calls.first+maxScanned)
	for at := max(r.calls.first, next); at < end && len(positions) < maxOverlapping; at++ {
		c := &b.index.calls[at]
		if c.key == b.index.calls[next].key && b.states[at].use == unused && !c.skippedOnly() {
			positions = append(positions, at)
		}
	}
	return positions
}

// ConflictKeys returns a key for each call of an inbound request that could be mistaken for another request's call,
// and so be given the wrong answer: one that is equal to it, or equal except for a new id. Two requests that share a
// key must not be in flight together. announced is the ids in the request's recorded response, if it is a write.
func (b *Book) ConflictKeys(op *recording.Operation, write bool, announced map[string]bool) (keys []string) {
	during := b.index.during(op)
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := during.first; at < min(during.end, during.first+maxOverlapping); at++ {
		c := &b.index.calls[at]
		if c.ambiguous && (write || !c.writes || int(c.soleRequest) == op.Seq) {
			keys = append(keys, string(c.key[:]))
		}
		// A used call belongs to a request that has been sent already.
		if len(announced) == 0 || b.states[at].use == used {
			continue
		}
		recorded := b.read(at)
		if recorded == nil {
			continue
		}
		if masked, found := b.fresh.Mask(recorded, announced); found {
			k := b.index.identify(masked).key()
			keys = append(keys, string(k[:]))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
