package answer

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/traffic/compare"
)

// sameRequestBonus outweighs any difference in values, and no difference in method, origin or path.
const sameRequestBonus = 500

// nearest returns the recorded call that is most like a live one, or nil. Call it with b.mu held.
func (b *Book) nearest(call *liveCall) (bestAt int, best *storedCall) {
	least := 0
	for _, at := range b.likeCalls(call) {
		recorded := b.read(at)
		if recorded == nil {
			continue
		}
		b.compareCall(at, recorded, call, compare.LearnNothing)
		distance := b.matcher.Distance()
		if distance == 0 {
			return at, recorded
		}
		// An unused call of the request in flight is the one that the live call replaces, however much it differs.
		c := &b.index.calls[at]
		sameRequest := c.soleRequest != 0 && int(c.soleRequest) == b.soleRequest()
		if sameRequest && c.route == call.route && !b.states[at].used {
			distance -= sameRequestBonus
		}
		if best == nil || distance < least {
			best = recorded
			bestAt = at
			least = distance
		}
	}
	return bestAt, best
}

// likeCalls lists an equal call, and the calls of the live one's route around the present, with the unused ones first.
// If the recording has no call of that route, it lists one call of each of the first routes.
func (b *Book) likeCalls(call *liveCall) (list []int) {
	if len(call.equal) > 0 {
		list = append(list, int(call.equal[0]))
	}
	list = append(list, b.nearby(call.route, func(at int) bool { return !b.states[at].used })...)
	list = append(list, b.nearby(call.route, func(at int) bool { return b.states[at].used })...)
	if at, ok := b.index.samples[call.route]; ok {
		return append(list, int(at))
	}
	samples := slices.Sorted(maps.Values(b.index.samples))
	for _, at := range samples[:min(len(samples), 2*maxRead)] {
		list = append(list, int(at))
	}
	return list
}
