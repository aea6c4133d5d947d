package vm

import (
	"runtime"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A buffer lets Append take constant time although values are immutable. Each register has one, with spare
// capacity. If the register's list is the whole of its buffer, Append writes into that capacity. Other references
// to the list are unaffected, because each keeps the length that the list had when it was copied.
type buffer struct {
	items []value.Value
	// shared is how many elements another reference may see. Pop reuses the space of the others only.
	shared int
	listed bool // in Machine.appending
}

// holds reports whether list is the whole of b. An empty list never is, since its address may be that of any other.
func (b *buffer) holds(list *value.Value) bool { return len(b.items) > 0 && list.SameItems(b.items) }

func (m *Machine) append(register uint32, x value.Value) {
	list := &m.registers[register]
	b := &m.buffers[register]
	copied := int64(0)
	if !b.holds(list) {
		if !list.IsNil() || isMissing(*list) {
			copied = int64(len(m.list(*list)))
		}
		b.items = nil
		b.shared = 0
	}
	m.charge(copied / copiesPerStep)
	m.allocate((copied + 1) * cellBytes)
	items := list.Items()
	if len(b.items) == cap(b.items) {
		if len(b.items) > largeRun/cellBytes {
			runtime.GC() // so that the arrays that the buffer has outgrown can be reused
		}
		b.items = m.room(roomFor(len(items)))[:len(items)]
		copy(b.items, items)
	}
	if !b.listed {
		b.listed = true
		m.appending = append(m.appending, register)
	}
	b.items = append(b.items, x)
	*list = value.List(b.items)
}

// roomFor returns the capacity of a new buffer that has to hold n elements and one more.
func roomFor(n int) int {
	if n < 1<<16 {
		return max(2*n, 8)
	}
	return n + n/4
}

func (m *Machine) pop(register uint32) value.Value {
	list := &m.registers[register]
	b := &m.buffers[register]
	items := m.list(*list)
	if len(items) == 0 {
		return value.Value{}
	}
	last := len(items) - 1
	x := items[last]
	if b.holds(list) && last >= b.shared {
		b.items = b.items[:last]
	}
	*list = value.List(items[:last])
	return x
}

func (m *Machine) dropBuffers() {
	for _, register := range m.appending {
		m.buffers[register] = buffer{}
	}
	m.appending = m.appending[:0]
}

// dropStaleBuffers frees the buffers that their registers no longer use, which a census would not count.
func (m *Machine) dropStaleBuffers() {
	m.appending = slices.DeleteFunc(m.appending, func(register uint32) bool {
		stale := !m.buffers[register].holds(&m.registers[register])
		if stale {
			m.buffers[register] = buffer{}
		}
		return stale
	})
}

// setField returns record with x at a path of keys, making the records that are missing.
func (m *Machine) setField(record value.Value, path []value.Value, x value.Value) value.Value {
	m.charge(int64(len(path)))
	holders := make([]value.Value, 0, 4)
	for _, key := range path {
		if record.Kind() != value.KindRecord && !record.IsNil() {
			raise("Cannot set the field %s of %s: it is not a record", describe(key), describe(record))
		}
		holders = append(holders, record)
		record = record.Field(key.Text())
	}
	for i, holder := range slices.Backward(holders) {
		m.charge(costOfKey + int64(holder.Len())/copiesPerStep)
		m.allocate(int64(holder.Len()+2) * cellBytes)
		x = m.with(holder, path[i].Text(), x)
	}
	return x
}

// A shapeAndKey is a record's shape, or nil, and a key that is added to it.
type shapeAndKey struct {
	shape *value.Shape
	key   string
}

// with is [value.Value.With], except that small records which gain the same key share their new shape.
// Each would otherwise have one of its own, which is larger than the record.
func (m *Machine) with(holder value.Value, key string, x value.Value) value.Value {
	const mostFields, mostShapes = 64, 1024
	if _, has := holder.Get(key); has || holder.Len() >= mostFields {
		return holder.With(key, x)
	}
	shape := m.widened[shapeAndKey{holder.Shape(), key}]
	if shape == nil {
		if m.widened == nil || len(m.widened) >= mostShapes {
			m.widened = map[shapeAndKey]*value.Shape{}
		}
		key = strings.Clone(key) // the key may point into the input, which the table outlives
		record := holder.With(key, x)
		m.widened[shapeAndKey{holder.Shape(), key}] = record.Shape()
		return record
	}
	record, fields := shape.Record()
	at := shape.Index(key)
	old := holder.Values()
	copy(fields, old[:at])
	fields[at] = x
	copy(fields[at+1:], old[at:])
	return record
}
