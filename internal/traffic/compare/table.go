package compare

import (
	"strings"
	"sync/atomic"
)

// A memory is a map that keeps its last limit entries, and forgets older ones by and by.
type memory[K comparable, V any] struct {
	limit int
	// keep, if set, saves an entry that is about to be forgotten.
	keep       func(V) bool
	young, old map[K]V
	forgot     bool
}

func (m *memory[K, V]) get(key K) (V, bool) {
	if v, ok := m.young[key]; ok {
		return v, true
	}
	v, ok := m.old[key]
	return v, ok
}

func (m *memory[K, V]) put(key K, v V) {
	if m.young == nil || len(m.young) >= m.limit {
		for key, v := range m.old {
			if m.keep == nil || !m.keep(v) {
				m.forgot = true
			} else if _, newer := m.young[key]; !newer {
				m.young[key] = v
			}
		}
		m.young, m.old = map[K]V{}, m.young
	}
	m.young[key] = v
}

// A binding says that the replay minted live where the recording has recorded.
type binding struct {
	recorded, live string
	kind           string
	strength       strength
	// Small numbers are the ids of several kinds of thing, so bindings chain on each side.
	sameRecorded, sameLive *binding
	// used is how many bindings the table had been given when this one was last found.
	used atomic.Int64
}

// A side is the recording or the replay.
type side bool

const (
	recordedSide side = false
	liveSide     side = true
)

// A table holds bindings.
type table struct {
	byRecorded, byLive memory[string, *binding]
	added              int64
	lengths            uint64 // has the bit of each id, which turns most other values away
}

// RememberedIDs is how many other ids can be minted after an id's last use before it may be forgotten.
const RememberedIDs = 50_000

func newTable() *table {
	t := new(table)
	inUse := func(b *binding) bool { return t.added-b.used.Load() < RememberedIDs }
	t.byRecorded = memory[string, *binding]{limit: RememberedIDs, keep: inUse}
	t.byLive = t.byRecorded
	return t
}

func (t *table) empty() bool { return t.byRecorded.young == nil }

func lengthBit(text string) uint64 { return 1 << (len(text) % 64) }

func (t *table) add(recorded, live, kind string) {
	// Each may be a part of a whole message, which must not be kept alive.
	recorded, live, kind = strings.Clone(recorded), strings.Clone(live), strings.Clone(kind)
	b := &binding{recorded: recorded, live: live, kind: kind, strength: min(strengthOf(recorded), strengthOf(live))}
	t.added++
	t.lengths |= lengthBit(recorded) | lengthBit(live)
	b.used.Store(t.added)
	b.sameRecorded, _ = t.byRecorded.get(recorded)
	b.sameLive, _ = t.byLive.get(live)
	t.byRecorded.put(recorded, b)
	t.byLive.put(live, b)
}

// find returns the binding that text stands for at a site on the given side, or nil. At a site that a
// carry rule names, an id of any kind will do.
func (t *table) find(on side, s site, text string, rules scope) *binding {
	if t.lengths&lengthBit(text) == 0 {
		return nil
	}
	index := &t.byRecorded
	if on == liveSide {
		index = &t.byLive
	}
	first, _ := index.get(text)
	if first == nil || !s.inURL() && amountLike(s.name()) {
		return nil
	}
	first.used.Store(t.added)
	named := !s.key && rules.names(Carry, s.at)
	holdsID, kind := named || s.holdsID(), s.kind()
	var found *binding
	for b := first; b != nil; b = b.next(on) {
		if holdsID && b.kind == kind {
			return b
		}
		if found == nil && (named || b.strength == strong || b.strength == medium && (holdsID || s.key)) {
			found = b
		}
	}
	return found
}

func (b *binding) next(on side) *binding {
	if on == liveSide {
		return b.sameLive
	}
	return b.sameRecorded
}
