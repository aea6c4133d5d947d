package fresh

import (
	"strings"
	"sync/atomic"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/recent"
)

// Remembered is how many other values can be bound after a binding's last use before it may be forgotten.
const Remembered = 50_000

// A binding says that the replay has the value live where the recording has the value recorded.
type binding struct {
	recorded, live string
	kind           string
	strength       strength
	// A small number can be the id of several kinds of thing, so the bindings of one text form a list on each side.
	sameRecorded, sameLive *binding
	// lastUse is the value of bindings.added when this binding was last found.
	lastUse atomic.Int64
}

// A side is the recording or the replay.
type side uint8

const (
	recordedSide side = iota
	liveSide
)

func (b *binding) next(on side) *binding {
	if on == liveSide {
		return b.sameLive
	}
	return b.sameRecorded
}

// bindings indexes bindings by the text on either side.
type bindings struct {
	byRecorded, byLive recent.Map[string, *binding]
	added              int64
	// lengths has the lengthBit of every text. It rejects most other values without a look-up.
	lengths uint64
}

func newBindings() *bindings {
	bs := new(bindings)
	inUse := func(b *binding) bool { return bs.added-b.lastUse.Load() < Remembered }
	bs.byRecorded = recent.Map[string, *binding]{Limit: Remembered, Keep: inUse}
	bs.byLive = recent.Map[string, *binding]{Limit: Remembered, Keep: inUse}
	return bs
}

func lengthBit(text string) uint64 { return 1 << (len(text) % 64) }

func (bs *bindings) add(recorded, live, kind string) {
	// Each string may point into a whole message, which the binding must not keep alive.
	b := &binding{
		recorded: strings.Clone(recorded),
		live:     strings.Clone(live),
		kind:     strings.Clone(kind),
		strength: min(strengthOf(recorded), strengthOf(live)),
	}
	bs.added++
	bs.lengths |= lengthBit(recorded) | lengthBit(live)
	b.lastUse.Store(bs.added)
	b.sameRecorded, _ = bs.byRecorded.Get(recorded)
	b.sameLive, _ = bs.byLive.Get(live)
	bs.byRecorded.Put(b.recorded, b)
	bs.byLive.Put(b.live, b)
}

// find returns the binding that applies to text at a site on the given side, or nil. It prefers a binding of the
// site's own kind. At a site that a carry setting names, one of any kind applies.
func (bs *bindings) find(on side, at *proto.Site, text string, scope compare.Scope) *binding {
	if bs.lengths&lengthBit(text) == 0 {
		return nil
	}
	index := &bs.byRecorded
	if on == liveSide {
		index = &bs.byLive
	}
	first, _ := index.Get(text)
	if first == nil || !at.InURL() && amountLike(nameAt(at)) {
		return nil
	}
	first.lastUse.Store(bs.added)
	carried := !at.Key && scope.Matches(compare.Carry, at.Path)
	isIDSite := carried || holdsID(at)
	kind := kindAt(at)
	var otherKind *binding
	for b := first; b != nil; b = b.next(on) {
		if isIDSite && b.kind == kind {
			return b
		}
		applies := carried || b.strength == strong || b.strength == medium && (isIDSite || at.Key)
		if applies && otherKind == nil {
			otherKind = b
		}
	}
	return otherKind
}
