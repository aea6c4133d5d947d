package vm

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/value"
)

type sortKey struct {
	key      value.Value // a number, or text, which is ordered by its bytes
	position int
}

// sortCost is the cost of the worst case, so that the charge does not depend on the algorithm.
func sortCost(keys int, bytes int64) int64 {
	return (2*int64(keys) + bytes/bytesPerStep) * int64(bits.Len(uint(keys)))
}

// sorting makes an op that sorts in ascending order if direction is 1, and in descending order if it is -1.
func sorting(direction int) function {
	return two(func(m *Machine, list, by value.Value) value.Value { return m.sort(list, by, direction) })
}

func (m *Machine) sort(list, by value.Value, direction int) value.Value {
	items := m.list(list)
	keys := m.walkedList(by)
	if len(keys) != len(items) {
		raise("Cannot sort %d elements by %d keys", len(items), len(keys))
	}
	m.allocate(int64(len(items)) * 2 * cellBytes)
	sorted, bytes := m.sortKeys(keys)
	m.charge(sortCost(len(keys), bytes))
	slices.SortFunc(sorted, func(a, b sortKey) int {
		order := strings.Compare(a.key.Text(), b.key.Text())
		if a.key.Kind() == value.KindNumber {
			order = value.Compare(a.key, b.key)
		}
		return cmp.Or(order*direction, a.position-b.position)
	})
	cells := m.room(len(items))
	for i, key := range sorted {
		cells[i] = items[key.position]
	}
	return value.List(cells)
}

// sortKeys converts keys to all numbers or all text, and also returns their total size.
func (m *Machine) sortKeys(keys []value.Value) ([]sortKey, int64) {
	numeric := !slices.ContainsFunc(keys, func(key value.Value) bool {
		m.reading(key.Text())
		return !m.looksNumeric(key)
	})
	class := func(key value.Value) value.Kind {
		if key.Kind() == value.KindNumber || key.Kind() == value.KindText {
			return key.Kind()
		}
		return value.KindNil
	}
	sorted := make([]sortKey, len(keys))
	size := tally{m: m}
	instantOf := m.chronology(keys)
	for i, key := range keys {
		m.refuseNil(key, "a key to sort by")
		switch {
		case instantOf != nil:
			t, _ := instantOf(m.trimmed(key.Text()))
			key = value.Text(fmt.Sprintf("%013d%09d", t.Unix()+secondsBefore1970, t.Nanosecond()))
		case numeric:
			key = m.number(key)
		case class(key) != class(keys[0]):
			raise("Cannot sort by a mix of kinds: one key is %s and another is %s", describe(keys[0]), describe(key))
		case class(key) == value.KindNil:
			key = value.Text(m.json(key))
		}
		size.add(scalarWeight(&key))
		sorted[i] = sortKey{key, i}
	}
	return sorted, size.bytes
}

// secondsBefore1970 is more than the seconds from the year 0, so adding it makes any Unix time positive.
const secondsBefore1970 = 1e11

// chronology returns the parser of keys if a strict run has keys that are all dates or all times, and otherwise nil.
func (m *Machine) chronology(keys []value.Value) func(string) (time.Time, bool) {
	if !m.strict {
		return nil
	}
	for _, parse := range []func(string) (time.Time, bool){calendar.ParseDate, calendar.ParseTime} {
		isOther := func(key value.Value) bool {
			_, ok := parse(m.trimmed(key.Text()))
			if ok {
				m.charge(4 * costOfDate)
			}
			return !ok
		}
		if !slices.ContainsFunc(keys, isOther) {
			return parse
		}
	}
	return nil
}
