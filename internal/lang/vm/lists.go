package vm

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

var (
	entryShape = value.NewShape([]string{"key", "value"})
	pairShape  = value.NewShape([]string{"left", "right"})
)

// costOfKey is for putting an element in a table or looking it up.
const costOfKey = 8

func elementAt(items []value.Value, i int64) value.Value {
	if i < 0 || i >= int64(len(items)) {
		return value.Value{}
	}
	return items[i]
}

func (m *Machine) count(list value.Value) value.Value { return value.Int(int64(len(m.list(list)))) }

func (m *Machine) first(list value.Value) value.Value { return elementAt(m.list(list), 0) }

func (m *Machine) last(list value.Value) value.Value {
	return elementAt(m.list(list), int64(list.Len())-1)
}

// copyOf makes a list. A part of a list is always copied, so that it does not keep the rest alive.
func (m *Machine) copyOf(items []value.Value) value.Value {
	m.charge(int64(len(items)) / copiesPerStep)
	cells := m.cells(len(items))
	copy(cells, items)
	return value.List(cells)
}

func (m *Machine) item(position, list value.Value) value.Value {
	n := m.whole(position)
	if n < 1 {
		raise("There is no item %s: positions start at 1", describe(position))
	}
	return elementAt(m.list(list), n-1)
}

func (m *Machine) slice(list, from, to value.Value) value.Value {
	items := m.list(list)
	first := m.whole(from)
	last := m.whole(to)
	if m.order(from, to) > 0 {
		return value.List(nil)
	}
	if first < 1 || last > int64(len(items)) {
		raise("Cannot slice from %s to %s: the list has %d elements, and positions start at 1",
			describe(from), describe(to), len(items))
	}
	return m.copyOf(items[first-1 : last])
}

func (m *Machine) cut(count, list value.Value) (head, tail []value.Value) {
	n := m.whole(count)
	items := m.list(list)
	n = max(0, min(n, int64(len(items))))
	return items[:n], items[n:]
}

func (m *Machine) take(count, list value.Value) value.Value {
	head, _ := m.cut(count, list)
	return m.copyOf(head)
}

func (m *Machine) drop(count, list value.Value) value.Value {
	_, tail := m.cut(count, list)
	return m.copyOf(tail)
}

func (m *Machine) reverse(list value.Value) value.Value {
	reversed := m.copyOf(m.list(list))
	slices.Reverse(reversed.Items())
	return reversed
}

func (m *Machine) flatten(list value.Value) value.Value {
	items := m.walkedList(list)
	n := int64(0)
	for _, item := range items {
		n++
		if item.Kind() == value.KindList {
			n += int64(item.Len()) - 1
		}
	}
	m.charge(n / copiesPerStep)
	m.allocate(n * cellBytes)
	cells := m.room(int(n))[:0]
	for _, item := range items {
		if item.Kind() == value.KindList {
			cells = append(cells, item.Items()...)
		} else {
			cells = append(cells, item)
		}
	}
	return value.List(cells)
}

func (m *Machine) zip(a, b value.Value) value.Value {
	left, right := m.list(a), m.list(b)
	n := min(len(left), len(right))
	m.charge(int64(n))
	m.allocate(int64(n) * 4 * cellBytes)
	pairs := m.room(n)
	for i := range pairs {
		pair, fields := pairShape.Record()
		pairs[i] = pair
		fields[0] = left[i]
		fields[1] = right[i]
	}
	return value.List(pairs)
}

func (m *Machine) chunk(list, size value.Value) value.Value {
	items := m.walkedList(list)
	n := m.whole(size)
	if n < 1 {
		raise("Cannot chunk by %s: the size must be at least 1", describe(size))
	}
	m.allocate(int64(len(items)) * 2 * cellBytes)
	each := int(min(n, int64(len(items))+1))
	chunks := make([]value.Value, 0, (len(items)+each-1)/each)
	for chunk := range slices.Chunk(items, each) {
		chunks = append(chunks, value.List(slices.Clone(chunk)))
	}
	return value.List(chunks)
}

// A tally counts the memory that an op uses while it builds its result. No register refers to that memory, so a
// census would miss it.
type tally struct {
	m     *Machine
	bytes int64
}

func (t *tally) add(bytes int64) {
	t.bytes += bytes
	if t.bytes > t.m.Limits.Memory {
		t.m.outOfMemory()
	}
	t.m.reserveExtra(t.bytes)
}

// keep counts the tallied memory as part of the op's result.
func (t *tally) keep() { t.m.allocate(t.bytes) }

// groupBy makes an op that groups elements by the text form of a field. Its result maps each key to of(group).
func groupBy(of func([]value.Value) value.Value) function {
	return two(func(m *Machine, list, field value.Value) value.Value {
		// Groups are only numbered here, and built once the memory limit is known to allow them.
		items := m.list(list)
		m.needFieldInSome(items, field.Text())
		size := tally{m: m}
		keyBytes := int64(0)
		numbers := map[string]uint32{}
		numberOf := make([]uint32, len(items))
		for i, item := range items {
			m.charge(2 * costOfKey)
			key := m.text(item.Field(m.reading(field.Text())))
			number, seen := numbers[key]
			if !seen {
				size.add(int64(len(key)) + 2*cellBytes)
				keyBytes += int64(len(key))
				number = uint32(len(numbers))
				numbers[key] = number
			}
			size.add(cellBytes)
			numberOf[i] = number
		}
		m.charge(sortCost(len(numbers), keyBytes))
		size.keep()
		fields := make([]value.Field, len(numbers))
		for key, number := range numbers {
			fields[number].Key = key
		}
		for number, group := range grouped(items, numberOf, len(fields)) {
			fields[number].Value = of(group)
		}
		return value.Record(fields...)
	})
}

// needFieldInSome stops a strict run if there are items and none has the field.
func (m *Machine) needFieldInSome(items []value.Value, key string) {
	hasField := func(item value.Value) bool {
		_, has := item.Get(key)
		return has
	}
	if !m.strict || len(items) == 0 || slices.ContainsFunc(items, hasField) {
		return
	}
	remedy := "correct the name"
	if like := m.closestKey(key, items[0].Shape()); like != "" {
		remedy = "the closest is " + describe(value.Text(like))
	}
	slip("No element has the field %s: %s", describe(value.Text(key)), remedy)
}

// grouped puts each item in the group of its number.
func grouped(items []value.Value, numberOf []uint32, count int) [][]value.Value {
	groups := make([][]value.Value, count)
	sizes := make([]uint32, count)
	for _, number := range numberOf {
		sizes[number]++
	}
	for i, number := range numberOf {
		if groups[number] == nil {
			groups[number] = make([]value.Value, 0, sizes[number])
		}
		groups[number] = append(groups[number], items[i])
	}
	return groups
}

func (m *Machine) entry(key, v value.Value) value.Value { return m.recordOf(entryShape, key, v) }

// members makes an op that lists of(key, value) for each field of a record.
func members(of func(m *Machine, key, v value.Value) value.Value) function {
	return one(func(m *Machine, record value.Value) value.Value {
		keys := record.Keys()
		m.charge(int64(len(keys)))
		cells := m.cells(len(keys))
		for i, key := range keys {
			cells[i] = of(m, value.Text(key), record.At(i))
		}
		return value.List(cells)
	})
}

// ofRecord makes f refuse an operand that is not a record, in a strict run.
func ofRecord(f function) function {
	return func(m *Machine, record, b, c value.Value) value.Value {
		if m.strict {
			m.needRecord(record)
		}
		return f(m, record, b, c)
	}
}

func valueOf(_ *Machine, element value.Value) value.Value {
	if element.Kind() == value.KindRecord {
		return element.Field("value")
	}
	return element
}
