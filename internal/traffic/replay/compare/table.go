package compare

// A memory is a map that keeps at least its last limit entries, and at most twice as many.
type memory[K comparable, V any] struct {
	limit      int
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
		m.forgot = m.forgot || len(m.old) > 0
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
}

// RememberedIDs is how many of the latest carried ids are always remembered.
const RememberedIDs = 100_000

func newTable() *table {
	t := new(table)
	t.byRecorded.limit, t.byLive.limit = RememberedIDs, RememberedIDs
	return t
}

func (t *table) empty() bool { return t.byRecorded.young == nil }

func (t *table) add(recorded, live, kind string) {
	b := &binding{recorded: recorded, live: live, kind: kind, strength: min(strengthOf(recorded), strengthOf(live))}
	b.sameRecorded, _ = t.byRecorded.get(recorded)
	b.sameLive, _ = t.byLive.get(live)
	t.byRecorded.put(recorded, b)
	t.byLive.put(live, b)
}

// find returns the binding that text stands for at a site on the given side, or nil. At a site that a
// carry rule names, an id of any kind will do.
func (t *table) find(on side, s site, text string, rules scope) *binding {
	index := &t.byRecorded
	if on == liveSide {
		index = &t.byLive
	}
	first, _ := index.get(text)
	if first == nil || !s.inURL() && amountLike(s.name()) {
		return nil
	}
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
