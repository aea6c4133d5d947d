package vm

import (
	"unsafe"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// at returns the register at a byte offset. Artifact.Check has proved the offset to be in range.
func at(registers unsafe.Pointer, offset uint32) *value.Value {
	return (*value.Value)(unsafe.Add(registers, offset))
}

// fastPath runs the common cases of the common ops, none of which can fail or costs more than one instruction.
// It stops at the first instruction that needs more, charges it, and moves m.next past it, so that the caller
// can give it to [Machine.step]. It calls no function, so the Go compiler keeps its state in CPU registers.
//
// It counts fuel without touching a counter for each instruction. deadline is the offset in the code at which
// the fuel would run out if the run never jumped, so only a jump changes it. While the deadline lies beyond the
// end of the code, the fuel cannot run out before the next jump. Once it does not, every instruction goes to
// step, and so a limit stops the run at exactly the same instruction on either path.
func (m *Machine) fastPath(instructions []instruction) {
	const size = int64(instructionSize)
	code := unsafe.Pointer(unsafe.SliceData(instructions))
	r := unsafe.Pointer(unsafe.SliceData(m.registers))
	end := int64(len(instructions)) * size
	offset := int64(m.next)
	deadline := offset + m.fuel*size
	var target uint32

run:
	for deadline >= end {
		for ; ; offset += size {
			in := (*instruction)(unsafe.Add(code, offset))
			// Functions are picked out by comparisons, which cost less than the indirect jump of the switch below.
			if in.op.IsFunction() {
				x, y := at(r, in.b), at(r, in.c)
				switch {
				case in.op == bytecode.Add && value.CanAdd(x, y):
					at(r, in.a).SetSum(x, y)
				case in.op == bytecode.Multiply && value.CanMultiply(x, y):
					at(r, in.a).SetProduct(x, y)
				case in.op == bytecode.Subtract && value.CanAdd(x, y):
					at(r, in.a).SetDifference(x, y)
				case in.op == bytecode.Modulo && value.CanModulo(x, y):
					at(r, in.a).SetRemainder(x, y)
				default:
					break run
				}
				continue
			}
			switch in.op {
			case bytecode.Move:
				*at(r, in.a) = *at(r, in.b)
				continue
			case bytecode.Field, bytecode.FieldIfAny, bytecode.Part:
				record := at(r, in.b)
				cache := &m.fields[in.d]
				if record.Shape() != cache.shape || cache.index < 0 {
					break run
				}
				*at(r, in.a) = record.At(cache.index)
				continue
			case bytecode.Append:
				list := at(r, in.a)
				b := &m.buffers[in.a/registerSize]
				if !b.holds(list) || len(b.items) == cap(b.items) || m.used+cellBytes > m.ceiling {
					break run
				}
				m.used += cellBytes
				b.items = b.items[:len(b.items)+1]
				b.items[len(b.items)-1] = *at(r, in.b)
				*list = value.List(b.items)
				continue
			case bytecode.Ask:
				if at(r, in.a).IsNil() {
					break run
				}
				continue

			// The rest are jumps. One that is taken sets target and leaves the switch.
			case bytecode.Jump:
				target = in.a
			case bytecode.JumpIf, bytecode.JumpUnless:
				x := at(r, in.a)
				if x.Kind() != value.KindBool {
					break run
				}
				if x.Bool() != (in.op == bytecode.JumpIf) {
					continue
				}
				target = in.b
			case bytecode.JumpNil:
				if !at(r, in.a).IsNil() {
					continue
				}
				target = in.b
			case bytecode.JumpPresent:
				if at(r, in.a).IsNil() {
					continue
				}
				target = in.b
			case bytecode.JumpEqual, bytecode.JumpUnequal:
				equal, ok := value.QuickEqual(at(r, in.a), at(r, in.b))
				if !ok {
					equal, ok = value.ShortTextEqual(at(r, in.a), at(r, in.b), bytesPerStep)
				}
				if !ok {
					break run
				}
				if equal != (in.op == bytecode.JumpEqual) {
					continue
				}
				target = in.c
			case bytecode.JumpLess:
				x, y := at(r, in.a), at(r, in.b)
				if !value.SameScale(x, y) {
					break run
				}
				if x.Coefficient() >= y.Coefficient() {
					continue
				}
				target = in.c
			case bytecode.JumpAtMost:
				x, y := at(r, in.a), at(r, in.b)
				if !value.SameScale(x, y) {
					break run
				}
				if x.Coefficient() > y.Coefficient() {
					continue
				}
				target = in.c
			case bytecode.JumpGreater:
				x, y := at(r, in.a), at(r, in.b)
				if !value.SameScale(x, y) {
					break run
				}
				if x.Coefficient() <= y.Coefficient() {
					continue
				}
				target = in.c
			case bytecode.JumpAtLeast:
				x, y := at(r, in.a), at(r, in.b)
				if !value.SameScale(x, y) {
					break run
				}
				if x.Coefficient() < y.Coefficient() {
					continue
				}
				target = in.c
			case bytecode.Next:
				items := at(r, in.b).Items()
				i, _ := at(r, in.c).Whole()
				if uint64(i) >= uint64(len(items)) {
					continue
				}
				*at(r, in.a) = items[i]
				at(r, in.c).SetWhole(i + 1)
				target = in.d
			default:
				break run
			}
			break
		}
		deadline += int64(target) - offset - size
		offset = int64(target)
	}
	m.next = uint32(offset + size)
	m.fuel = (deadline-offset)/size - 1
}
