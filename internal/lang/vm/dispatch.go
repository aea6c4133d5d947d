package vm

import (
	"unsafe"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// dispatch runs instructions until the run ends. It alternates between [Machine.fastPath], which runs as many as
// it can, and [Machine.step], which runs the one at which the fast path stopped.
func (m *Machine) dispatch() {
	code := m.code
	if m.Observer != nil {
		m.dispatchObserved()
	} else if m.Trace != nil {
		code = m.probes().code
	}
	for m.result.Status == 0 {
		m.fastPath(code)
		if m.fuel < 0 {
			m.refuel()
		}
		pc := m.next/instructionSize - 1
		if code[pc].op == opProbe {
			m.trace()
		}
		m.step(&m.code[pc])
	}
}

// step runs any instruction, in the general case. The caller has charged the one instruction that every op costs.
func (m *Machine) step(in *instruction) {
	r := unsafe.Pointer(unsafe.SliceData(m.registers))
	if in.op.IsFunction() {
		result := builtins[in.op](m, *at(r, in.b), *at(r, in.c), *at(r, in.d))
		if m.relocationDue {
			m.finishCensus()
		}
		*at(r, in.a) = result
		return
	}
	jumpIf := func(taken bool, target uint32) {
		if taken {
			m.next = target
		}
	}
	switch in.op {
	case bytecode.Move:
		*at(r, in.a) = *at(r, in.b)
	case bytecode.Unset:
		*at(r, in.a) = unassigned
	case bytecode.Jump:
		m.next = in.a
	case bytecode.JumpIf, bytecode.JumpUnless:
		jumpIf(m.truth(*at(r, in.a)) == (in.op == bytecode.JumpIf), in.b)
	case bytecode.JumpNil, bytecode.JumpPresent:
		jumpIf(at(r, in.a).IsNil() == (in.op == bytecode.JumpNil), in.b)
	case bytecode.JumpEqual, bytecode.JumpUnequal:
		jumpIf(m.is(*at(r, in.a), *at(r, in.b)) == (in.op == bytecode.JumpEqual), in.c)
	case bytecode.JumpLess, bytecode.JumpAtLeast:
		jumpIf(m.order(*at(r, in.a), *at(r, in.b)) < 0 == (in.op == bytecode.JumpLess), in.c)
	case bytecode.JumpGreater, bytecode.JumpAtMost:
		jumpIf(m.order(*at(r, in.a), *at(r, in.b)) > 0 == (in.op == bytecode.JumpGreater), in.c)
	case bytecode.Each:
		*at(r, in.a) = value.List(m.list(*at(r, in.c)))
		*at(r, in.b) = value.Int(0)
	case bytecode.Next:
		items := at(r, in.b).Items()
		if i, _ := at(r, in.c).Whole(); uint64(i) < uint64(len(items)) {
			*at(r, in.a) = items[i]
			*at(r, in.c) = value.Int(i + 1)
			m.next = in.d
		}
	case bytecode.Field, bytecode.FieldIfAny, bytecode.Part:
		*at(r, in.a) = m.field(in.op, *at(r, in.b), in.d)
	case bytecode.LookUp:
		*at(r, in.a) = m.lookUp(&m.tables[in.d], at(r, in.c).Bool())
	case bytecode.SetField:
		*at(r, in.a) = m.setField(*at(r, in.b), m.list(*at(r, in.c)), *at(r, in.d))
	case bytecode.MakeList:
		operands := m.current().Operands[1:]
		*at(r, in.a) = value.List(m.gather(m.cells(len(operands)), operands))
	case bytecode.MakeRecord:
		record, fields := m.record(m.shapes[in.d])
		m.gather(fields, m.current().Operands[2:])
		*at(r, in.a) = record
	case bytecode.Append:
		m.append(in.a/registerSize, *at(r, in.b))
	case bytecode.Pop:
		*at(r, in.b) = m.pop(in.a / registerSize)
	case bytecode.Share:
		b := &m.buffers[in.a/registerSize]
		b.shared = len(b.items)
	case bytecode.Ask:
		if at(r, in.a).IsNil() {
			m.ask(at(r, in.b).Text())
		}
	case bytecode.Print:
		length := m.retainAsJSON(*at(r, in.a), m.weigh(*at(r, in.a)), printOrCheckBytes)
		m.result.Prints = append(m.result.Prints, value.AppendJSON(make([]byte, 0, length), *at(r, in.a)))
	case bytecode.Expect:
		m.check(at(r, in.b).Text(), at(r, in.a).Truthy(), false)
	case bytecode.Validate:
		m.check(at(r, in.c).Text(), at(r, in.a).Truthy(), true)
		if !at(r, in.a).Truthy() {
			raise("Validation failed: %s, but it is %s", at(r, in.c).Text(), describe(*at(r, in.b)))
		}
	case bytecode.Fail:
		message := *at(r, in.a)
		if message.Kind() != value.KindText {
			message = value.Text(m.json(message))
		}
		m.jsonRoom(message, int64(len(m.reading(message.Text()))))
		panic(raised{message: message.Text()})
	case bytecode.Respond:
		m.result.Room = m.jsonRoom(*at(r, in.a), m.weigh(*at(r, in.a)))
		m.result.Response = *at(r, in.a)
		m.end(Responded)
	case bytecode.Finish:
		if m.mustRespond {
			raise("The rule reached its end without responding: end it with a Respond or a Fail for every other case")
		}
		m.result.Variables = m.snapshot()
		m.result.withPrintsAndChecks = true
		m.end(Finished)
	}
}

func (m *Machine) gather(cells []value.Value, registers []int32) []value.Value {
	m.charge(int64(len(cells)) / copiesPerStep)
	for i, register := range registers {
		cells[i] = m.registers[register]
	}
	return cells
}

func (m *Machine) check(label string, passed, validation bool) {
	m.retain(printOrCheckBytes + int64(len(label)))
	check := Check{Label: label, Line: m.current().Line, Passed: passed, Validation: validation}
	m.result.Checks = value.Push(m.result.Checks, check)
}
