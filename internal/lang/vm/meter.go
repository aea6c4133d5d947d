package vm

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/value"
)

// Metering. A run is limited in instructions and in memory, and a replay must reach a limit at the same
// instruction as the recorded run did, so both counts depend only on what the rule does.
//
// Instructions are paid for from fuel, which is handed out in batches so that the context can be checked between
// them. Memory is counted like a garbage-collected heap. Every new value adds its size to meter.used, and nothing
// is subtracted when a value dies. When the count passes the limit, the VM takes a census: a scan of the live heap,
// like a collector's mark phase, that measures what the registers still refer to. The count restarts from there, and
// the run fails only if that is still over the limit.

// The costs of work in instructions, beyond the one that every op costs, and the sizes of values in bytes.
// None depends on how a value is represented in memory.
const (
	bytesPerStep   = 32 // of text read or written, or of a value measured
	copiesPerStep  = 8  // of elements or fields copied unread
	costOfText     = 1  // of making text, whatever its length
	costOfCatch    = 64
	costOfDivision = 8
	costOfLong     = 64 // of arithmetic on a long number, or that gives one
	costOfEffect   = 100

	cellBytes         = 32  // an element, a field or the head of a record
	longBytes         = 128 // a long number
	printOrCheckBytes = 256 // an output or a check, in each of the forms that a result holds it in
	effectBytes       = 512 // an entry on the tape, apart from its arguments and result
)

const (
	// fuelBatch is how many instructions run between two checks of the context.
	fuelBatch = 1 << 18
	// arenaBytes is how much of a run's values the arena holds. The arena frees nothing until the run ends, so
	// further values are allocated on the Go heap.
	arenaBytes = 1 << 20
	// largeRun is the live size above which a run forces a garbage collection after it has copied its values.
	largeRun = 128 << 20
	// maxReusedBytes is the memory use above which a machine is replaced instead of being reused.
	maxReusedBytes = 16 << 20
)

// meter counts a run's instructions and memory.
type meter struct {
	fuel       int64 // instructions left in this batch; negative when overdrawn
	fuelToCome int64 // instructions left after this batch

	used     int64 // bytes live at the last census, and made since
	retained int64 // bytes of outputs and effects, which last to the end
	dead     int64 // bytes that censuses found dead, but that may share an allocation with live values
	arenaUse int64
	large    bool // a census found that the run had allocated maxReusedBytes or more

	relocationDue, compactionDue bool // work that a census has left for finishCensus
}

func (m *Machine) start() {
	fuel := min(m.Limits.Instructions, fuelBatch)
	m.meter = meter{fuel: fuel, fuelToCome: m.Limits.Instructions - fuel}
	if m.Reserve == nil {
		m.reservation = reservation{reserved: math.MaxInt64, ceiling: m.Limits.Memory}
	}
}

func (m *Machine) instructionsUsed() int64 {
	return min(m.Limits.Instructions-m.fuelToCome-m.fuel, m.Limits.Instructions)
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
	more := min(m.fuelToCome, fuelBatch-m.fuel)
	m.fuelToCome -= more
	m.fuel += more
	if m.fuel < 0 {
		const message = "Instruction limit reached: the run needs more than %d instructions (limits.instructions)"
		panic(fatal{fmt.Sprintf(message, m.Limits.Instructions)})
	}
}

// reading charges for one pass over s, and returns s.
func (m *Machine) reading(s string) string {
	m.charge(int64(len(s)) / bytesPerStep)
	return s
}

// allocate accounts for a value that is about to be made.
func (m *Machine) allocate(bytes int64) {
	m.used += bytes
	if m.used > m.ceiling || bytes >= heap.Large {
		m.allocateSlow(bytes)
	}
}

func (m *Machine) allocateSlow(wanted int64) {
	if m.used > m.Limits.Memory {
		m.census(wanted)
	}
	m.reserveExtra(0)
	heap.Prepare(wanted)
}

// retain accounts for memory that lasts to the end of the run.
func (m *Machine) retain(bytes int64) {
	m.allocate(bytes)
	m.retained += bytes
}

// census measures the values that are still live and releases the rest, so that real memory use stays in
// proportion to the count. wanted is the size of the allocation that triggered it.
func (m *Machine) census(wanted int64) {
	m.dropStaleBuffers()
	made := m.used
	m.large = m.large || made >= maxReusedBytes
	m.used = m.retained + wanted
	m.charge(int64(len(m.buffers)))
	registers := m.registers[:len(m.buffers)]
	for _, v := range registers {
		m.used += m.weigh(v)
		if m.used > m.Limits.Memory {
			m.outOfMemory()
		}
	}
	// Compaction copies every live value, which briefly doubles them, so it waits until it can free a comparable amount.
	m.dead += max(made-m.used, 0)
	if m.dead > (m.used-m.retained)/2 {
		m.dead = 0
		m.compactionDue = true
	}
	m.arenaUse = arenaBytes // the arena's dead values would keep others alive
	// A built-in refers to its operands until it returns, so copying them now would free nothing. The copying waits
	// until it returns. A rule cannot observe the delay, because built-ins do not touch buffers.
	m.relocationDue = true
	if !m.current().Op.IsFunction() {
		m.finishCensus()
	}
}

func (m *Machine) finishCensus() {
	for register := range m.buffers {
		m.relocate(register, m.compactionDue)
	}
	m.relocationDue = false
	m.compactionDue = false
	// The collector would otherwise let the heap grow to twice the old values and their copies together.
	if m.used-m.retained > largeRun {
		runtime.GC()
	}
}

// relocate moves a register's buffer, as every census does, and compacts its value if asked to.
// A list is moved first and its elements compacted after, so that the old ones can be freed as it goes.
func (m *Machine) relocate(register int, compact bool) {
	v := &m.registers[register]
	b := &m.buffers[register]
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
	const message = "Memory limit reached: the run needs more than %d bytes of values (limits.memory_bytes)"
	panic(fatal{fmt.Sprintf(message, m.Limits.Memory)})
}

// weigh returns the size of v, counting a shared part each time it appears, and charges for one pass over v.
// Code that walks a whole value must weigh it first: a few instructions can build a value with so much sharing,
// or so deep, that a walk would never end.
func (m *Machine) weigh(v value.Value) int64 { return m.weighAt(v, 0) }

func (m *Machine) weighAt(v value.Value, depth int) int64 {
	size := scalarWeight(&v)
	if v.Kind() >= value.KindList {
		affordable := min(m.fuel+m.fuelToCome, math.MaxInt64/bytesPerStep-1)*bytesPerStep + bytesPerStep - 1
		size = m.addWeight(0, min(affordable, m.Limits.Memory), v, depth)
		if size > m.Limits.Memory && affordable >= m.Limits.Memory {
			m.outOfMemory()
		}
	}
	m.charge(size / bytesPerStep)
	return size
}

// jsonRoom returns the buffer size needed for the JSON of v, whose weight is size, or 0 if the JSON is short.
// Escapes can make the JSON six times the weight, and it too must be within the memory limit.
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
		const message = "Nesting limit reached: a value is more than %d levels deep (limits.nesting)"
		panic(fatal{fmt.Sprintf(message, m.Limits.Nesting)})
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

// room is like cells, for memory that has already been counted.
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

// made accounts for text that has already been made. It suits ops whose work is about that of reading their operand.
func (m *Machine) made(s string) value.Value {
	m.writing(int64(len(s)))
	return value.Text(s)
}
