package clock

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

// listing disassembles code from at, up to its first jump that is always taken.
func listing(t *testing.T, code []byte, at uint64) string {
	t.Helper()
	var lines []string
	for {
		inst, err := x86asm.Decode(code[at:], 64)
		if err != nil {
			t.Fatal(err)
		}
		text := x86asm.IntelSyntax(inst, at, nil)
		if operand, ok := inst.Args[1].(x86asm.Mem); ok && operand.Base == x86asm.RIP {
			text = fmt.Sprintf("%v %#x", inst.Op, int32(at)+int32(inst.Len)+int32(operand.Disp))
		}
		lines = append(lines, strings.ToLower(text))
		if inst.Op == x86asm.JMP {
			return strings.Join(lines, "; ")
		}
		at += uint64(inst.Len)
	}
}

// Compilers begin a function in many ways, and a machine has only one kernel to try.
func TestDetourKeepsWhatAFunctionDid(t *testing.T) {
	const entry, replacement, spare = 0x20, 0x100, 0x200
	for prologue, want := range map[string]string{
		"55 4889e5 4157":            "push rbp; mov rbp, rsp; push r15; jmp 0x26",
		"f30f1efa 55 4889e5 4157":   "push rbp; mov rbp, rsp; push r15; jmp 0x2a",
		"e9 2b000000":               "jmp 0x50",
		"f30f1efa e9 e7ffffff":      "jmp 0x10",
		"eb ee 0f1f4000":            "jmp 0x10",
		"83ff0f 77 40":              "cmp edi, 0xf; jnbe 0x65; jmp 0x25",
		"55 83ff0f 0f87 40000000":   "push rbp; cmp edi, 0xf; jnbe 0x6a; jmp 0x2a",
		"55 4889e5 488d05 e0ffffff": "push rbp; mov rbp, rsp; lea 0xb; jmp 0x2b",
		"eb ee 55 4889e5":           "", // the next function follows too closely
		"e3 10 909090":              "", // jrcxz has no long form
		"06":                        "", // no instruction
	} {
		text, err := hex.DecodeString(strings.ReplaceAll(prologue, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		code := make([]byte, 0x300)
		copy(code[entry:], text)
		err = detour(code, entry, replacement, spare)
		if (err != nil) != (want == "") {
			t.Errorf("%s: %v", prologue, err)
		}
		if err != nil {
			continue
		}
		start := uint64(entry)
		if bytes.HasPrefix(text, endbr64) {
			start += uint64(len(endbr64))
		}
		if got := listing(t, code, start); got != "jmp 0x100" {
			t.Errorf("%s now begins with %s", prologue, got)
		}
		if got := listing(t, code, spare); got != want {
			t.Errorf("%s was moved as %s, want %s", prologue, got, want)
		}
	}
}
