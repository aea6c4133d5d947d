// Package compact has sets and maps for millions of hashes or line numbers, in a fraction of the
// memory that Go's maps take. Start with [Map] and [Lines]. Their zero values are empty, and any
// number of goroutines may read one that none is changing.
package compact

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Key is the first 96 bits of a SHA-256. Among a billion hashes the chance that two share one is below 10⁻¹¹.
type Key [3]uint32

// KeyOf returns the key of a hash.
func KeyOf(hash [32]byte) Key {
	return Key{
		binary.BigEndian.Uint32(hash[0:]),
		binary.BigEndian.Uint32(hash[4:]),
		binary.BigEndian.Uint32(hash[8:]),
	}
}

// Map is a map whose entries take about an eighth more than their keys and values.
type Map[V any] struct {
	buckets *[1 << 16][]entry[V] // by the key's first bits, each sorted
	size    int
}

type entry[V any] struct {
	value V // first, since a zero-size last field would be padded
	key   Key
}

func (m *Map[V]) find(key Key) (i int, found bool) {
	if m.buckets == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(m.buckets[key[0]>>16], key, func(e entry[V], key Key) int {
		return cmp.Or(cmp.Compare(e.key[0], key[0]), cmp.Compare(e.key[1], key[1]), cmp.Compare(e.key[2], key[2]))
	})
}

// Len returns the number of keys.
func (m *Map[V]) Len() int { return m.size }

// Has reports whether a key is there.
func (m *Map[V]) Has(key Key) bool {
	_, found := m.find(key)
	return found
}

// Get returns a key's value.
func (m *Map[V]) Get(key Key) (value V, found bool) {
	i, found := m.find(key)
	if found {
		value = m.buckets[key[0]>>16][i].value
	}
	return value, found
}

// Put sets a key's value.
func (m *Map[V]) Put(key Key, value V) {
	if m.buckets == nil {
		m.buckets = new([1 << 16][]entry[V])
	}
	bucket := &m.buckets[key[0]>>16]
	i, found := m.find(key)
	if found {
		(*bucket)[i].value = value
		return
	}
	if len(*bucket) == cap(*bucket) { // append would double it
		*bucket = append(make([]entry[V], 0, len(*bucket)+len(*bucket)/4+2), *bucket...)
	}
	*bucket = slices.Insert(*bucket, i, entry[V]{value, key})
	m.size++
}

// Delete removes a key, and reports whether it was there.
func (m *Map[V]) Delete(key Key) bool {
	i, found := m.find(key)
	if found {
		bucket := &m.buckets[key[0]>>16]
		*bucket = slices.Delete(*bucket, i, i+1)
		m.size--
	}
	return found
}

// Set is a [Map] without values.
type Set struct{ Map[struct{}] }

// Add adds a key, and reports whether it is new.
func (s *Set) Add(key Key) bool {
	before := s.size
	s.Put(key, struct{}{})
	return s.size > before
}
