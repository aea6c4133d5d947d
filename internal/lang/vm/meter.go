package vm

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/value"
)

// What work costs in instructions, beyond the one that every op costs, and what
// values count for in bytes. None depends on how a value is held in memory.
const (
	bytesPerStep   = 32 // of text read or written, or of a value weighed
	copiesPerStep  = 8  // of elements or fields copied unread
	costOfText     = 1  // of making text, whatever its length
	costOfCatch    = 64
	costOfDivision = 8
	costOfLong     = 64 // of arithmetic on a long number, or that gives one
	costOfEffect   = 100

	cellBytes   = 32  // an element, a field or the head of a record
	longBytes   = 128 // a long number
	noteBytes   = 256 // an output or a check, in each of the forms that a result holds it in
	effectBytes = 512 // an entry on the tape, apart from its arguments and result
)

const (
	// slice is how many instructions run between two looks at the context.
	slice = 1 << 18
	// arenaBytes is how much of a run's values the arena holds. It frees nothing
	// until the run ends, so a run that makes more uses the collector.
	arenaBytes = 1 << 20
	// largeRun is the live memory from which a run asks for a collection when it leaves as much behind.
	largeRun = 128 << 20
	// mostKept is the memory from which a machine is better replaced than kept for its next run.
	mostKept = 16 << 20
)

// meter counts a run's instructions and memory.
type meter struct {
	fuel    int64 // instructions left in this slice; negative when overdrawn
	reserve int64 // instructions left beyond it

	used     int64 // bytes live at the last census, and made since
	retained int64 // bytes of outputs and effects, which last to the end
	dead     int64 // bytes that censuses found dead, and that live values may still keep from the collector
	arenaUse int64
	large    bool // a census has found that it made mostKept or more

	relocationDue, compactionDue bool // what a census has left for finishCensus
}

func (m *Machine) start() {
	fuel := min(m.Limits.Instructions, slice)
	m.meter = meter{fuel: fuel, reserve: m.Limits.Instructions - fuel}
	if m.Reserve == nil {
		m.reservation = reservation{reserved: math.MaxInt64, ceiling: m.Limits.Memory}
	}
}

func (m *Machine) spent() int64 {
	return min(m.Limits.Instructions-m.reserve-m.fuel, m.Limits.Instructions)
}

func (m *Machine) charge(steps int64) {
	m.fuel -= steps
	if m.fuel < 0 {
		m.refuel()
	}
}

func (m *Machine) refuel() {
	if m.ctx.Err() != nil {
		panic(aborted{context.Cause(m.ctx)})
	}
	more := min(m.reserve, slice-m.fuel)
	m.reserve -= more
	m.fuel += more
	if m.fuel < 0 {
		panic(exceeded{fmt.Sprintf("Instruction limit reached: the run needs more than %d instructions (limits.instructions)", m.Limits.Instructions)})
	}
}

// reading charges for a pass over some text.
func (m *Machine) reading(s string) string {
	m.charge(int64(len(s)) / bytesPerStep)
	return s
}

// allocate accounts for a value that is about to be made.
func (m *Machine) allocate(bytes int64) {
	m.used += bytes
	if m.used > m.ceiling || bytes >= heap.Large {
		m.allocateMuch(bytes)
	}
}

func (m *Machine) allocateMuch(wanted int64) {
	if m.used > m.Limits.Memory {
		m.census(wanted)
	}
	m.hold(0)
	heap.Prepare(wanted)
}

// retain accounts for memory that lasts to the end of the run.
func (m *Machine) retain(bytes int64) {
	m.allocate(bytes)
	m.retained += bytes
}

// census finds out how much of what the run has made is still held, and lets go of
// all else, so that real memory stays in proportion to what is counted.
func (m *Machine) census(wanted int64) {
	m.dropStaleBuffers()
	made := m.used
	m.large = m.large || made >= mostKept
	m.used = m.retained + wanted
	m.charge(int64(len(m.buffers)))
	registers := m.registers[:len(m.buffers)]
	for _, v := range registers {
		m.used += m.weigh(v)
		if m.used > m.Limits.Memory {
			m.outOfMemory()
		}
	}
	// A copy of all that is live doubles it for a while, so it waits until it could free as much.
	m.dead += max(made-m.used, 0)
	if m.dead > (m.used-m.retained)/2 {
		m.dead, m.compactionDue = 0, true
	}
	m.arenaUse = arenaBytes // the arena's dead values would keep others alive
	// A function holds its operands until it returns, so a copy made now could not free them.
	// It touches no buffer, so a rule cannot tell that the copying waits for it.
	m.relocationDue = true
	if !m.current().Op.IsFunction() {
		m.finishCensus()
	}
}

func (m *Machine) finishCensus() {
	for register := range m.buffers {
		m.relocate(register, m.compactionDue)
	}
	m.relocationDue, m.compactionDue = false, false
	// The collector would otherwise let the heap grow to twice the old values and their copies together.
	if m.used-m.retained > largeRun {
		runtime.GC()
	}
}

// relocate moves a register's buffer, as every census does, and compacts its value if asked to.
// A list is moved first and its elements compacted after, so that the old ones can be freed as it goes.
func (m *Machine) relocate(register int, compact bool) {
	v, b := &m.registers[register], &m.buffers[register]
	if b.items == nil && !compact {
		return
	} else if v.Kind() != value.KindList {
		*v = value.Compact(*v)
		return
	}
	room := max(v.Len(), cap(b.items))
	heap.Prepare(int64(room) * int64(registerSize))
	items := append(make([]value.Value, 0, room), v.Items()...)
	*v = value.List(items)
	if b.items != nil {
		b.items = items
	}
	for i := 0; compact && i < len(items); i++ {
		items[i] = value.Compact(items[i])
	}
}

func (m *Machine) outOfMemory() {
	panic(exceeded{fmt.Sprintf("Memory limit reached: the run needs more than %d bytes of values (limits.memory_bytes)", m.Limits.Memory)})
}

// weigh returns the size of v with every shared part counted as a copy, and charges
// for a pass over it. Whatever walks a whole value weighs it first: a few steps can
// build one whose parts are shared so often, or nested so deep, that no walk would end.
func (m *Machine) weigh(v value.Value) int64 { return m.weighAt(v, 0) }

func (m *Machine) weighAt(v value.Value, depth int) int64 {
	size := scalarWeight(&v)
	if v.Kind() >= value.KindList {
		affordable := min(m.fuel+m.reserve, math.MaxInt64/bytesPerStep-1)*bytesPerStep + bytesPerStep - 1
		size = m.addWeight(0, min(affordable, m.Limits.Memory), v, depth)
		if size > m.Limits.Memory && affordable >= m.Limits.Memory {
			m.outOfMemory()
		}
	}
	m.charge(size / bytesPerStep)
	return size
}

// jsonRoom returns the room to make for the JSON of v, whose size is known, or 0 if that is
// little. Escapes can make it six times the size, and it must be within the limit too.
func (m *Machine) jsonRoom(v value.Value, size int64) int {
	small := size < (min(m.Limits.Memory, arenaBytes)-cellBytes)/8
	if small && m.used+8*size <= m.ceiling {
		return 0
	}
	length := value.JSONLength(v)
	if length > m.Limits.Memory && !small {
		m.outOfMemory()
	}
	return int(length)
}

// retainAsJSON is retain for a value that is kept as JSON, or that will be.
// It returns the length of that JSON.
func (m *Machine) retainAsJSON(v value.Value, size, overhead int64) int {
	length := value.JSONLength(v)
	m.retain(max(size, length) + overhead)
	return int(length)
}

func scalarWeight(v *value.Value) int64 {
	if v.IsLong() {
		return longBytes
	}
	return int64(v.Len())
}

// addWeight adds the size of a list or record to size. It gives up once that is above most.
func (m *Machine) addWeight(size, most int64, v value.Value, depth int) int64 {
	if depth >= m.Limits.Nesting {
		panic(exceeded{fmt.Sprintf("Nesting limit reached: a value is more than %d levels deep (limits.nesting)", m.Limits.Nesting)})
	}
	members := v.Items()
	if v.Kind() == value.KindRecord {
		members = v.Values()
		for _, key := range v.Keys() {
			size += int64(len(key))
		}
	}
	size += int64(len(members)) * cellBytes
	for i := 0; i < len(members) && size <= most; i++ {
		if members[i].Kind() >= value.KindList {
			size = m.addWeight(size, most, members[i], depth+1)
		} else {
			size += scalarWeight(&members[i])
		}
	}
	return size
}

// cells returns room for a list of n values, all of which the caller must set.
func (m *Machine) cells(n int) []value.Value {
	m.allocate(int64(n) * cellBytes)
	return m.room(n)
}

// room is cells for memory that has been accounted for.
func (m *Machine) room(n int) []value.Value {
	m.arenaUse += int64(n) * cellBytes
	if m.arenaUse > arenaBytes {
		heap.Prepare(int64(n) * int64(registerSize))
		return make([]value.Value, n)
	}
	return m.Arena.Values(n)
}

// record returns a record and its values, all of which the caller must set.
func (m *Machine) record(shape *value.Shape) (value.Value, []value.Value) {
	bytes := int64(len(shape.Keys())+1) * cellBytes
	m.allocate(bytes)
	m.arenaUse += bytes
	if m.arenaUse > arenaBytes {
		return shape.Record()
	}
	return m.Arena.Record(shape)
}

func (m *Machine) recordOf(shape *value.Shape, values ...value.Value) value.Value {
	record, fields := m.record(shape)
	copy(fields, values)
	return record
}

// writing accounts for text of n bytes that is about to be made.
func (m *Machine) writing(n int64) {
	m.charge(costOfText + n/bytesPerStep)
	m.allocate(n)
}

// made accounts for text that was made at a cost close to that of reading its source.
func (m *Machine) made(s string) value.Value {
	m.writing(int64(len(s)))
	return value.Text(s)
}
