package redact

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/internal/secret"
)

// A keptMemory recognises the echoes of what a database holds. One query can read far more secrets than a
// [secretMemory] has room for, so this one has only the ending, the length and a hash of each: an echo brings its own
// text. New ones go into young. When that is full it replaces old.
type keptMemory struct {
	used atomic.Bool

	mu         sync.RWMutex
	young, old keptSet
}

type keptSet struct {
	kinds   map[uint64]uint8    // by the hash of a text, an index into keptKinds
	lengths map[uint64][]uint16 // by the last bytes of the texts
	filter  []uint64            // a Bloom filter over the keys of lengths, which saves most map look-ups
}

const (
	keptGeneration = 1 << 17 // texts, which take about 12 MB
	keptFilterBits = 22
)

var (
	keptKinds = []secret.Kind{"", secret.Stored, secret.Session, secret.Private}
	keptSeed  = maphash.MakeSeed()
)

func keptBit(ending uint64) uint64 { return ending * 0x9e3779b97f4a7c15 >> (64 - keptFilterBits) }

// addWhole makes kindOf know a text. It reports whether the text was unknown, or had been forgotten.
func (m *keptMemory) addWhole(text string, kind secret.Kind) (isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.insert(text, kind)
}

func (m *keptMemory) insert(text string, kind secret.Kind) (isNew bool) {
	if m.young.kinds == nil || len(m.young.kinds) >= keptGeneration {
		m.old = m.young
		m.young = keptSet{
			kinds:   map[uint64]uint8{},
			lengths: map[uint64][]uint16{},
			filter:  make([]uint64, 1<<keptFilterBits/64),
		}
		m.used.Store(true)
	}
	sum := maphash.String(keptSeed, text)
	isNew = m.young.kinds[sum] == 0 && m.old.kinds[sum] == 0
	m.young.kinds[sum] = uint8(slices.Index(keptKinds, kind))
	return isNew
}

// add is addWhole, and makes a search find the text too.
func (m *keptMemory) add(text string, kind secret.Kind) (isNew bool) {
	if len(text) < suffixSize || len(text) > longestEcho {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	isNew = m.insert(text, kind)
	ending := binary.LittleEndian.Uint64(asBytes(text[len(text)-suffixSize:]))
	lengths := m.young.lengths[ending]
	if !slices.Contains(lengths, uint16(len(text))) {
		m.young.lengths[ending] = append(lengths[max(0, len(lengths)-maxSameEnding+1):], uint16(len(text)))
	}
	bit := keptBit(ending)
	m.young.filter[bit/64] |= 1 << (bit % 64)
	return isNew
}

// kindOf returns the kind of a whole text, or "" if it is not known.
func (m *keptMemory) kindOf(text string) secret.Kind {
	sum := maphash.String(keptSeed, text)
	m.mu.RLock()
	defer m.mu.RUnlock()
	if kind := m.young.kinds[sum]; kind != 0 {
		return keptKinds[kind]
	}
	return keptKinds[m.old.kinds[sum]]
}

// searchKept appends an edit for each echo of what a database holds.
func (r *Redactor) searchKept(found []Edit, text []byte) []Edit {
	m := &r.kept
	if len(text) < suffixSize || !m.used.Load() {
		return found
	}
	from := len(found)
	m.mu.RLock()
	found = m.old.search(m.young.search(found, text), text)
	m.mu.RUnlock()
	for i := from; i < len(found); i++ {
		e := &found[i]
		e.plain = string(text[e.start:e.end])
		e.echoOf = r.labels.unnumberedEntryOf(e.plain)
		e.text = e.echoOf.placeholder
	}
	return found
}

func (s *keptSet) search(found []Edit, text []byte) []Edit {
	if s.filter == nil {
		return found
	}
	for end := suffixSize; end <= len(text); end++ {
		ending := binary.LittleEndian.Uint64(text[end-suffixSize : end])
		if bit := keptBit(ending); s.filter[bit/64]&(1<<(bit%64)) == 0 {
			continue
		}
		for _, length := range s.lengths[ending] {
			start := end - int(length)
			if start < 0 {
				continue
			}
			if kind := s.kinds[maphash.Bytes(keptSeed, text[start:end])]; kind != 0 {
				found = append(found, Edit{start: start, end: end, kept: keptKinds[kind]})
			}
		}
	}
	return found
}

// A recentSet holds the keys that were added last, in bounded space. Unlike a Bloom filter it never has one wrongly.
type recentSet struct{ young, old map[uint64]struct{} }

func (s *recentSet) add(key uint64) {
	if s.young == nil || len(s.young) >= keptGeneration {
		s.old = s.young
		s.young = map[uint64]struct{}{}
	}
	s.young[key] = struct{}{}
}

func (s *recentSet) has(key uint64) bool {
	_, isYoung := s.young[key]
	_, isOld := s.old[key]
	return isYoung || isOld
}
