package fresh

import (
	"slices"
	"sync/atomic"

	"github.com/reprise/reprise/internal/traffic/recent"
)

// Remembered is how many other values can be bound after a binding's last use before it may be forgotten.
const Remembered = 50_000

// A binding says that the replay has the value live where the recording has the value recorded.
type binding struct {
	recorded, live string
	kind           string
	strength       strength
	// inURL is true if a URL in a response has shown the pair.
	inURL bool
	// escaped is true for the second binding of a pair, which has its spelling in a URL.
	escaped bool
	// A small number can be the id of several kinds of thing, so the bindings of one text form a list on each side.
	sameRecorded, sameLive *binding
	// lastUse is the value of bindings.added when this binding was last found.
	lastUse atomic.Int64
}

func newBinding(recorded, live, kind string) *binding {
	b := &binding{recorded: recorded, live: live, kind: kind, strength: min(strengthOf(recorded), strengthOf(live))}
	// A random token can have only digits by chance.
	if b.strength == medium && min(len(recorded), len(live)) >= distinctiveLength {
		b.strength = max(strengthOf(recorded), strengthOf(live))
	}
	return b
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

// taken reports whether a value whose list starts at b is bound already, for the given kind of thing.
func (b *binding) taken(on side, kind string) bool {
	for ; b != nil; b = b.next(on) {
		if (b.strength > weak || b.kind == kind) && (on == recordedSide || !b.escaped) {
			return true
		}
	}
	return false
}

// bindings indexes bindings by the text on either side.
type bindings struct {
	byRecorded, byLive recent.Map[string, *binding]
	added              int64
}

func newBindings() *bindings {
	bs := new(bindings)
	inUse := func(b *binding) bool { return bs.added-b.lastUse.Load() < Remembered }
	bs.byRecorded = recent.Map[string, *binding]{Limit: Remembered, Keep: inUse}
	bs.byLive = recent.Map[string, *binding]{Limit: Remembered, Keep: inUse}
	return bs
}

func (bs *bindings) add(b *binding) {
	bs.added++
	b.lastUse.Store(bs.added)
	b.sameRecorded, _ = bs.byRecorded.Get(b.recorded)
	b.sameLive, _ = bs.byLive.Get(b.live)
	bs.byRecorded.Put(b.recorded, b)
	bs.byLive.Put(b.live, b)
}

// first returns the start of the list for a text, or nil.
func (bs *bindings) first(on side, text string) *binding {
	index := &bs.byRecorded
	if on == liveSide {
		index = &bs.byLive
	}
	b, _ := index.Get(text)
	if b != nil {
		b.lastUse.Store(bs.added)
	}
	return b
}

// A filter rules out most texts as bound values without a lock or a look-up. Every word of every text in a message is
// tried against it. It never forgets.
type filter struct {
	// bits has a bit for each combination of a length, a first byte and a last byte.
	bits [1 << filterBits / 64]atomic.Uint64
	// lengths has the lengths of the texts, longest first. It is replaced, and never changed.
	lengths atomic.Pointer[[]int]
}

const filterBits = 16

func filterBit(text string) uint32 {
	key := uint32(len(text))<<16 | uint32(text[0])<<8 | uint32(text[len(text)-1])
	return key * 0x9e3779b1 >> (32 - filterBits)
}

func (f *filter) mayHave(text string) bool {
	bit := filterBit(text)
	return f.bits[bit/64].Load()&(1<<(bit%64)) != 0
}

func (f *filter) allLengths() []int {
	if lengths := f.lengths.Load(); lengths != nil {
		return *lengths
	}
	return nil
}

func (f *filter) add(text string) {
	if !f.mayHave(text) {
		bit := filterBit(text)
		f.bits[bit/64].Or(1 << (bit % 64))
	}
	for {
		old := f.lengths.Load()
		var lengths []int
		if old != nil {
			lengths = *old
		}
		at, found := slices.BinarySearchFunc(lengths, len(text), func(have, want int) int { return want - have })
		if found || f.lengths.CompareAndSwap(old, new(slices.Insert(slices.Clone(lengths), at, len(text)))) {
			return
		}
	}
}
