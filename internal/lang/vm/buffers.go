package vm

import (
	"runtime"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Values never change, yet Append takes constant time. Each register has a buffer
// with room to spare, and a list that is the whole of it can grow in place: other
// holders of that list see only the elements that it had when they took it.
type buffer struct {
	items []value.Value
	// shared is how many elements another holder may see. Pop frees the room of the others.
	shared int
	listed bool // in Machine.appending
}

// holds reports whether list is the whole of b. An empty list never is, since its address may be that of any other.
func (b *buffer) holds(list *value.Value) bool { return len(b.items) > 0 && list.SameItems(b.items) }

func (m *Machine) append(register uint32, x value.Value) {
	list, b := &m.registers[register], &m.buffers[register]
	copied := int64(0)
	if !b.holds(list) {
		copied = int64(len(m.list(*list)))
		b.items, b.shared = nil, 0
	}
	m.charge(copied / copiesPerStep)
	m.allocate((copied + 1) * cellBytes)
	items := list.Items()
	if len(b.items) == cap(b.items) {
		if len(b.items) > largeRun/cellBytes {
			runtime.GC() // so that the room it has outgrown can be used again
		}
		b.items = m.room(roomFor(len(items)))[:len(items)]
		copy(b.items, items)
	}
	if !b.listed {
		b.listed, m.appending = true, append(m.appending, register)
	}
	b.items = append(b.items, x)
	*list = value.List(b.items)
}

// roomFor returns the capacity of a buffer that is made for one more than n elements.
func roomFor(n int) int {
	if n < 1<<16 {
		return max(2*n, 8)
	}
	return n + n/4
}

func (m *Machine) pop(register uint32) value.Value {
	list, b := &m.registers[register], &m.buffers[register]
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

// dropStaleBuffers lets go of the memory that a census would not see.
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

// A widening is a shape, or nil, and a key that is added to it.
type widening struct {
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
	shape := m.widened[widening{holder.Shape(), key}]
	if shape == nil {
		if m.widened == nil || len(m.widened) >= mostShapes {
			m.widened = map[widening]*value.Shape{}
		}
		key = strings.Clone(key) // the table outlasts the run, and so the input that a key may be part of
		record := holder.With(key, x)
		m.widened[widening{holder.Shape(), key}] = record.Shape()
		return record
	}
	record, fields := shape.Record()
	at, old := shape.Index(key), holder.Values()
	copy(fields, old[:at])
	fields[at] = x
	copy(fields[at+1:], old[at:])
	return record
}
