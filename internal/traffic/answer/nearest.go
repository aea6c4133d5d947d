package answer

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/traffic/compare"
)

// Bounds on one search among the recorded calls.
const (
	maxScanned = 4096 // calls that are looked at in the index, in one direction
	maxRead    = 16   // calls that are read from the recording
)

// sameRequestBonus outweighs any difference in values, and no difference in method, origin or path.
const sameRequestBonus = 500

// nearest returns the recorded call that is most like a live one, or nil. Call it with b.mu held.
func (b *Book) nearest(call *liveCall, near int) (bestAt int, best *storedCall) {
	least := 0
	for _, at := range b.candidates(call.route, near) {
		recorded := b.read(at)
		if recorded == nil {
			continue
		}
		distance := compare.Distance(b.index.identify(recorded).value, call.identity.value)
		// An unused call of the request in flight is the one that the live call replaces, however much it differs.
		c := &b.index.calls[at]
		sameRequest := call.during != 0 && int(c.soleRequest) == call.during
		if sameRequest && c.route == call.route && b.states[at].use == unused {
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

// candidates lists calls of a route around the position near: those after it and then those before, with the unused
// ones first. If the recording has no call of that route, it lists one call of each of the first routes.
func (b *Book) candidates(route routeHash, near int) []int {
	var list, answered []int
	for step := 0; step < 2*maxScanned && len(list) < maxRead; step++ {
		at := near + step
		if step >= maxScanned {
			at = near - (step - maxScanned) - 1
		}
		switch {
		case at < 0 || at >= len(b.index.calls) || b.index.calls[at].route != route:
		case b.states[at].use == unused:
			list = append(list, at)
		case len(answered) < maxRead/4:
			answered = append(answered, at)
		}
	}
	list = append(list, answered...)
	if at, ok := b.index.samples[route]; ok {
		return append(list, int(at))
	}
	samples := slices.Sorted(maps.Values(b.index.samples))
	for _, at := range samples[:min(len(samples), 4*maxRead)] {
		list = append(list, int(at))
	}
	return list
}
