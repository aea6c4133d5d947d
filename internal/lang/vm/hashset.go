package vm

import (
	"hash/maphash"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/value"
)

var setSeed = maphash.MakeSeed()

// set is a hash table of elements of one or two lists. It is charged as if it held their canonical JSON, but holds
// only their positions, which are much smaller. Two values are equal exactly when their JSON is.
type set struct {
	tally
	first, second []value.Value
	// slots has a length that is a power of two. Collisions are resolved by linear probing.
	slots []slot
	count int
}

type slot struct {
	hash     uint32 // of the element's JSON; odd, or 0 if the slot is free
	position uint32
}

func (m *Machine) newSet(first, second []value.Value) *set {
	return &set{tally: tally{m: m}, first: first, second: second, slots: make([]slot, 16)}
}

// at returns the element at a position in the two lists together.
func (s *set) at(position int) value.Value {
	if position < len(s.first) {
		return s.first[position]
	}
	return s.second[position-len(s.first)]
}

func (s *set) key(v value.Value) string {
	s.m.charge(costOfKey)
	return s.m.json(v)
}

func hashOf(key string) uint32 { return uint32(maphash.String(setSeed, key)) | 1 }

// probe returns the slot to try for a hash, after that many slots were found occupied.
func (s *set) probe(hash uint32, tried int) *slot {
	return &s.slots[(int(hash>>1)+tried)&(len(s.slots)-1)]
}

// find returns the slot that has v, or else the free one where it would go.
func (s *set) find(v value.Value, hash uint32) *slot {
	for tried := 0; ; tried++ {
		place := s.probe(hash, tried)
		if place.hash == 0 || place.hash == hash && value.Equal(s.at(int(place.position)), v) {
			return place
		}
	}
}

func (s *set) has(v value.Value, key string) bool { return s.find(v, hashOf(key)).hash != 0 }

// insert adds the element at a position, whose key is given, unless an equal one is there.
func (s *set) insert(position int, key string) {
	hash := hashOf(key)
	place := s.find(s.at(position), hash)
	if place.hash != 0 {
		return
	}
	s.add(int64(len(key)) + cellBytes)
	*place = slot{hash, uint32(position)}
	s.count++
	if s.count > len(s.slots)/4*3 {
		s.double()
	}
}

func (s *set) double() {
	old := s.slots
	s.slots = heap.Grow([]slot(nil), 2*len(old))[:2*len(old)]
	for _, moved := range old {
		if moved.hash == 0 {
			continue
		}
		tried := 0
		for s.probe(moved.hash, tried).hash != 0 {
			tried++
		}
		*s.probe(moved.hash, tried) = moved
	}
}

// list returns the set's elements in their original order. The set cannot be used afterwards.
func (s *set) list() value.Value {
	kept := make([]bool, len(s.first)+len(s.second))
	for _, place := range s.slots {
		if place.hash != 0 {
			kept[place.position] = true
		}
	}
	s.slots = nil
	s.m.charge(int64(s.count) / copiesPerStep)
	cells := s.m.cells(s.count)[:0]
	for position, isKept := range kept {
		if isKept {
			cells = append(cells, s.at(position))
		}
	}
	return value.List(cells)
}

func (m *Machine) unique(list value.Value) value.Value { return m.union(list, value.List(nil)) }

func (m *Machine) union(a, b value.Value) value.Value {
	seen := m.newSet(m.list(a), m.list(b))
	for position := range len(seen.first) + len(seen.second) {
		seen.insert(position, seen.key(seen.at(position)))
	}
	return seen.list()
}

// filterByMembership makes an op that keeps the distinct elements of one list that are in another if shared is
// true, and those that are not if it is false.
func filterByMembership(shared bool) function {
	return two(func(m *Machine, a, b value.Value) value.Value {
		seen, other := m.newSet(m.list(a), nil), m.newSet(m.list(b), nil)
		for position, item := range other.first {
			other.insert(position, other.key(item))
		}
		for position, item := range seen.first {
			key := seen.key(item)
			if other.has(item, key) == shared {
				seen.insert(position, key)
			}
		}
		return seen.list()
	})
}
