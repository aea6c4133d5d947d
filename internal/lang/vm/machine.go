package vm

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/pattern"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// Limits bounds a run. Each limit is a count and not a time, so that a replay stops at the same place.
type Limits struct {
	Instructions int64
	Memory       int64 // bytes of values
	Nesting      int
}

// Members returns the most elements and fields that JSON from outside may have. Two bytes
// of it can become a value of 24, so its length alone is no bound on memory.
func (l Limits) Members() int64 { return max(l.Memory/cellBytes, 1<<16) }

// Status is how a run ended.
type Status uint8

// The ways in which a run ends.
const (
	Responded Status = iota + 1
	Failed
	Paused
	Finished
)

// Result is how a run ended and what it produced. Its values are valid until the machine's next run.
type Result struct {
	Status       Status
	Instructions int64
	Line         bytecode.Line // where the run ended; 0 at the end of the program

	Response  value.Value // if Responded
	Message   string      // the error if Failed, or the prompt if Paused
	Variables value.Value // if Paused or Finished
	Asking    value.Value // if Paused: the keys of the answer
	Context   string      // if Paused: the name for Variables

	// Room is the length of the JSON of Response or Variables. It may be 0 if that JSON is short.
	Room int

	Prints [][]byte // as canonical JSON; they are the caller's to keep
	Checks []Check
	// withPrintsAndChecks puts Prints and Checks in the output.
	withPrintsAndChecks bool
}

// Check is the result of an Expect or a validation.
type Check struct {
	Label      string
	Line       bytecode.Line
	Passed     bool
	Validation bool
}

// Machine runs one program many times, reusing its memory. It is not safe for concurrent use.
type Machine struct {
	// Limits applies to each run. Every field must be positive.
	Limits Limits
	// Frames returns the frame of an ability, or nil if it has none.
	Frames func(ability string) *tape.Frame
	// Trace, if set, is called for each statement, condition and assignment.
	Trace func(Event)
	// Observer, if set, is told of conditions and assignments. Trace is then told only of look-ups.
	Observer Observer
	// Reserve, if set, is called with a run's new memory total before the run grows to it. An error aborts the run.
	Reserve func(bytes int64) error
	// Arena holds a run's lists and records, and may hold its input's. [Machine.Begin] resets it.
	Arena value.Arena

	*Program
	registers []value.Value
	fields    []fieldCache
	buffers   []buffer // by register; see buffers.go
	appending []uint32 // the registers whose buffer is in use
	binding   inputBinding
	checkers  []*types.Checker // by variable
	decoder   value.Decoder
	scratch   []byte
	keys      []value.Value // of a look-up
	rows      []int32       // that it matched
	widened   map[shapeAndKey]*value.Shape

	patterns     map[string]*compiledPattern
	search       pattern.Search
	runs         uint64 // a pattern whose lastRun equals this has been charged for in this run
	patternsSize int64  // the total size of patterns

	ctx    context.Context
	input  value.Value
	next   uint32  // offset of the instruction after the one being run
	open   []int32 // the probes that have started and not ended, innermost last
	result Result
	meter
	reservation
}

// NewMachine returns a machine for p. Set its Limits before the first run.
func (p *Program) NewMachine() *Machine {
	m := &Machine{Program: p, fields: make([]fieldCache, len(p.fieldSites))}
	writable := p.artifact.FirstConstant()
	m.registers = append(make([]value.Value, writable, writable+len(p.artifact.Constants)), p.artifact.Constants...)
	m.buffers = make([]buffer, writable)
	m.search.Reserve = m.reserveExtra
	for i := range m.fields {
		m.fields[i].index = -1
	}
	m.checkers = make([]*types.Checker, len(p.artifact.Variables))
	for i, v := range p.artifact.Variables {
		if v.Type != nil {
			m.checkers[i] = types.NewChecker(v.Type)
		}
	}
	return m
}

// WasLarge reports whether the last run may have left m holding much memory.
func (m *Machine) WasLarge() bool {
	return m.large || m.used+int64(m.result.Room) >= maxReusedBytes
}

// Fresh returns a machine to use in place of m, so that the values in m's registers, buffers and caches can be
// freed. It keeps m's settings and compiled patterns, whose size is bounded separately.
func (m *Machine) Fresh() *Machine {
	fresh := m.NewMachine()
	fresh.Limits = m.Limits
	fresh.Frames = m.Frames
	fresh.Reserve = m.Reserve
	fresh.Trace = m.Trace
	fresh.Observer = m.Observer
	fresh.patterns = m.patterns
	fresh.patternsSize = m.patternsSize
	fresh.runs = m.runs
	return fresh
}

// The ways in which an op can fail. Each unwinds by panic, which saves an error check at every step of every op,
// and is recovered in [Machine.resume].
type (
	// raised is an error that Try can catch.
	raised struct {
		message string
		status  value.Value // of an HTTP error
	}
	// fatal fails the run, and Try cannot catch it. It is a limit that was reached, or a slip, which a Try that was
	// meant for a failed request would hide.
	fatal struct{ message string }
	// aborted stops the run without a result.
	aborted struct{ err error }
)

func raise(format string, args ...any) { panic(raised{message: fmt.Sprintf(format, args...)}) }

// Run runs the program on input, which must be a record. If Reserve is set, [Machine.Begin] comes first.
// An error means that the run has no result: the input was refused (a [*types.Misfit]), ctx ended, a playback had
// no answer, or Reserve refused.
func (m *Machine) Run(ctx context.Context, input value.Value) (*Result, error) {
	clear(m.registers[len(m.initial):len(m.buffers)])
	copy(m.registers, m.initial)
	m.dropBuffers()
	m.ctx = ctx
	m.input = input
	m.next = 0
	m.open = m.open[:0]
	m.result = Result{Checks: m.result.Checks[:0]}
	m.runs++
	if m.patternsSize > maxCachedPatternSize {
		m.patterns = nil
		m.patternsSize = 0
	}
	m.start()
	if misfit := m.bind(input); misfit != nil {
		return nil, misfit
	}
	for m.result.Status == 0 {
		if err := m.resume(); err != nil {
			return nil, err
		}
	}
	if err := m.reserveOutput(); err != nil {
		return nil, err
	}
	m.result.Instructions = m.instructionsUsed()
	return &m.result, nil
}

// resume runs until the run ends or an op panics, and handles the panic.
func (m *Machine) resume() (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case raised:
			m.catch(r)
		case fatal:
			m.fail(r.message)
		case aborted:
			err = r.err
		default:
			panic(r)
		}
	}()
	m.dispatch()
	return nil
}

// current returns the instruction that is being run.
func (m *Machine) current() *bytecode.Instruction {
	return &m.artifact.Code[m.next/instructionSize-1]
}

func (m *Machine) end(status Status) {
	m.result.Status = status
	m.result.Line = m.current().Line
}

func (m *Machine) fail(message string) {
	m.end(Failed)
	m.result.Message = message
}

var (
	errorShape     = value.NewShape([]string{"message"})
	httpErrorShape = value.NewShape([]string{"message", "status"})
)

func (m *Machine) catch(r raised) {
	target := m.current().Catch
	if target == 0 {
		m.fail(r.message)
		return
	}
	if m.relocationDue {
		m.finishCensus()
	}
	// If this makes the fuel negative, the next instruction notices.
	m.fuel -= costOfCatch + int64(len(r.message))/bytesPerStep
	m.used += int64(len(r.message)) + 3*cellBytes
	shape := errorShape
	if !r.status.IsNil() {
		shape = httpErrorShape
	}
	record, fields := shape.Record()
	copy(fields, []value.Value{value.Text(r.message), r.status})
	m.registers[0] = record
	m.next = uint32(target) * instructionSize
	m.open = m.open[:0]
}

// snapshot returns every variable, and every key of the input that is not one.
func (m *Machine) snapshot() value.Value {
	fields := make([]value.Field, 0, m.input.Len()+len(m.variables))
	for i, key := range m.input.Keys() {
		fields = append(fields, value.Field{Key: key, Value: m.input.At(i)})
	}
	for i, v := range m.artifact.Variables {
		if i > 0 && !v.Local || i == 0 && !m.registers[i].IsNil() {
			fields = append(fields, value.Field{Key: v.Key, Value: m.registers[i]})
		}
	}
	return m.outputRecord(fields)
}

// outputRecord makes the record of variables in a run's output, and charges for writing it.
func (m *Machine) outputRecord(fields []value.Field) value.Value {
	all := value.Record(fields...)
	m.result.Room = m.jsonRoom(all, m.weighAt(all, -1))
	return all
}
