package clock

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	jumpSize = 5
	// detourRoom is the most that detour writes: two short branches made long, an instruction of 15 bytes, and a jump.
	detourRoom = 32
)

// endbr64 marks where an indirect call may land. It does nothing else.
var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

// detour makes the function at entry jump to replacement. The instructions that the jump covers are moved to spare,
// with a jump to the rest of the function after them, so a call to spare does what a call to entry did. All three are
// places in code.
func detour(code []byte, entry, replacement, spare uint64) error {
	if bytes.HasPrefix(code[entry:], endbr64) {
		entry += uint64(len(endbr64))
	}
	var moved []byte
	next := entry
	ended := false // once the function has, only padding may be overwritten
	for next < entry+jumpSize {
		inst, err := x86asm.Decode(code[next:], 64)
		if err != nil || inst.Op == 0 {
			return fmt.Errorf("unknown instruction at %#x", next)
		}
		text, ok := relocate(inst, code[next:][:inst.Len], next, spare+uint64(len(moved)))
		if !ok || ended && inst.Op != x86asm.NOP && inst.Op != x86asm.INT {
			return fmt.Errorf("the instruction at %#x, %v, cannot be moved", next, inst)
		}
		moved = append(moved, text...)
		next += uint64(inst.Len)
		ended = ended || inst.Op == x86asm.JMP || inst.Op == x86asm.RET
	}
	moved = append(moved, jump(spare+uint64(len(moved)), next)...)
	copy(code[spare:][:detourRoom], moved)
	copy(code[entry:], jump(entry, replacement))
	return nil
}

// relocate returns the bytes that do at to what text, the instruction inst, does at from.
func relocate(inst x86asm.Inst, text []byte, from, to uint64) (_ []byte, ok bool) {
	switch inst.PCRel {
	case 0:
		return text, true
	case 4:
		text = slices.Clone(text)
		distance := text[inst.PCRelOff:]
		littleEndian.PutUint32(distance, littleEndian.Uint32(distance)+uint32(from-to))
		return text, true
	}
	// A short branch cannot reach that far, so it becomes a long one.
	target := from + uint64(len(text)) + uint64(int8(text[len(text)-1]))
	switch {
	case text[0] == 0xeb:
		return jump(to, target), true
	case text[0]&0xf0 == 0x70:
		condition := text[0] & 0x0f
		return branch([]byte{0x0f, 0x80 | condition}, to, target), true
	}
	return nil, false
}

func jump(at, target uint64) []byte { return branch([]byte{0xe9}, at, target) }

// branch appends to opcode the 32-bit distance from the end of the instruction to target.
func branch(opcode []byte, at, target uint64) []byte {
	end := at + uint64(len(opcode)) + 4
	return littleEndian.AppendUint32(opcode, uint32(target-end))
}
