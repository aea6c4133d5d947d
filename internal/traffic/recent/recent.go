// Package recent has a map that forgets its oldest entries, so that a long replay runs in bounded memory.
package recent

// A Map keeps at least its last Limit entries. It has two generations: when the newer is full, the older is dropped.
// Set Limit before use. Reads may be concurrent with each other, but not with Put.
type Map[K comparable, V any] struct {
	Limit int
	// Keep, if set, is asked about each entry that would be dropped, and saves it by returning true.
	Keep func(V) bool

	newer, older map[K]V
	forgot       bool
}

// Get returns the value for key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	if v, ok := m.newer[key]; ok {
		return v, true
	}
	v, ok := m.older[key]
	return v, ok
}

// IsNew reports whether key is in the newer generation, where putting it again would not extend its life.
func (m *Map[K, V]) IsNew(key K) bool {
	_, ok := m.newer[key]
	return ok
}

// Put sets the value for key.
func (m *Map[K, V]) Put(key K, v V) {
	if m.newer == nil || len(m.newer) >= m.Limit {
		m.startGeneration()
	}
	m.newer[key] = v
}

func (m *Map[K, V]) startGeneration() {
	for key, v := range m.older {
		if m.Keep == nil || !m.Keep(v) {
			m.forgot = true
		} else if !m.IsNew(key) {
			m.newer[key] = v
		}
	}
	m.older = m.newer
	m.newer = map[K]V{}
}

// Empty reports whether nothing has ever been put in m.
func (m *Map[K, V]) Empty() bool { return m.newer == nil }

// Forgot reports whether m has dropped an entry.
func (m *Map[K, V]) Forgot() bool { return m.forgot }
