package answer

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// The package comment explains provisional answers. Every method in this file is called with b.mu held.

// A provisionalAnswer is a live call that has been answered and not yet checked.
type provisionalAnswer struct {
	call *liveCall
	at   int // the recorded call whose answer it got
}

func (b *Book) answerProvisionally(at int, call *liveCall) {
	b.states[at].use = answeredProvisionally
	b.provisional = append(b.provisional, provisionalAnswer{call: call, at: at})
}

// guess looks for a recorded call that differs from the live one only in ids that a write in flight announces.
func (b *Book) guess(call *liveCall) (_ choice, ok bool) {
	// Overlapping writes can be given each other's answers, so one that was given provisionally is the second choice.
	for _, state := range []use{unused, answeredProvisionally} {
		for _, write := range call.writes {
			if guessed, ok := b.guessDuring(write, call, state); ok {
				return guessed, true
			}
		}
	}
	return choice{}, false
}

// guessDuring tries the calls in the given state that were recorded during one write.
func (b *Book) guessDuring(write *Request, call *liveCall, state use) (_ choice, ok bool) {
	// It goes a little past the write's end, for a call that raced with the response.
	end := min(len(b.index.calls), write.calls.first+maxScanned, write.calls.end+maxRead)
	tried := 0
	for at := write.calls.first; at < end && tried < maxRead; at++ {
		c := &b.index.calls[at]
		if c.route != call.route || b.states[at].use != state || c.skippedOnly() || len(write.announced()) == 0 {
			continue
		}
		tried++
		recorded := b.read(at)
		if recorded == nil {
			continue
		}
		scope := b.index.scopeOf(recorded)
		guess := b.fresh.Guess(recorded, call, scope, func(id string) bool { return write.announced()[id] })
		if guess.Empty() {
			continue
		}
		expected := b.index.identifyIn(scope, b.fresh.GuessedRequest(recorded, guess, scope))
		if value.Equal(expected.value, b.index.identifyIn(scope, call).value) {
			return choice{at: at, guess: guess}, true
		}
	}
	return choice{}, false
}

// similar returns the nearest recorded call, if that is unused and has the live call's route.
func (b *Book) similar(call *liveCall) (_ choice, ok bool) {
	at, recorded := b.nearest(call, b.position)
	if recorded == nil || b.states[at].use != unused || b.index.calls[at].route != call.route {
		return choice{}, false
	}
	return choice{at: at, guess: b.fresh.Guess(recorded, call, b.index.scopeOf(recorded), call.wasAnnounced)}, true
}

// wasAnnounced reports whether id is in the recorded response of a write that was in flight during the call.
func (call *liveCall) wasAnnounced(id string) bool {
	return slices.ContainsFunc(call.writes, func(r *Request) bool { return r.announced()[id] })
}

// hasAnnouncedID reports whether the call has a value for which wasAnnounced is true.
func (b *Book) hasAnnouncedID(call *liveCall) (found bool) {
	if len(call.writes) > 0 {
		b.fresh.RequestValues(call, func(text string) { found = found || call.wasAnnounced(text) })
	}
	return found
}

// skipProvisional returns the first of some equal calls, from next on, whose answer has not been given at all, or
// else next. So a retry within one write gets the following answer, although the first is not used up yet.
func (b *Book) skipProvisional(equal []int32, next int) int {
	for _, at := range equal[slices.Index(equal, int32(next)):] {
		if b.states[at].use == unused {
			return int(at)
		}
	}
	return next
}

// recheckProvisional checks each provisional answer whose writes have all ended.
func (b *Book) recheckProvisional() {
	b.provisional = slices.DeleteFunc(b.provisional, func(p provisionalAnswer) bool {
		if slices.ContainsFunc(p.call.writes, func(r *Request) bool { return !r.ended }) {
			return false
		}
		b.recheck(p)
		return true
	})
}

// recheck takes back a provisional answer, and matches its call exactly with the ids that are bound by now.
func (b *Book) recheck(p provisionalAnswer) {
	if b.states[p.at].use == answeredProvisionally {
		b.states[p.at].use = unused
	}
	call := *p.call
	scope := b.index.scopeOf(call)
	call.identity = b.index.identifyIn(scope, b.fresh.RecordedRequest(call.Replayable, scope))
	equal := b.index.withKey(call.identity.key())
	if next, found := b.nextUnused(equal); found {
		b.match(next, &call)
		return
	}
	b.miss(&call, equal, p.at)
	if b.compare.Propose {
		b.states[p.at].use = used // the changed call has been reported, so this one is not also missing
	}
}
