package clock

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
)

var (
	errNoVDSO          = errors.New("the kernel provides no vDSO")
	syscallInstruction = []byte{0x0f, 0x05}
	littleEndian       = binary.LittleEndian
)

// A vdso is the kernel's library, which is the same in every 64-bit process, and our edited version of it. Places in it
// are counted from its start.
type vdso struct {
	original, edited []byte

	stub                       uint64
	clockGettime, gettimeofday uint64   // the kernel's own
	syscalls                   []uint64 // where its code has the bytes of a syscall instruction
}

func readOwnVDSO() (*vdso, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || !strings.HasSuffix(line, " [vdso]\n") {
			continue
		}
		image := make([]byte, end-start)
		if err := ptrace.Read(os.Getpid(), start, image); err != nil {
			return nil, fmt.Errorf("the kernel refused process_vm_readv: %w", err)
		}
		v, err := editVDSO(image)
		if err != nil {
			return nil, fmt.Errorf("this kernel's vDSO cannot be changed: %w", err)
		}
		return v, nil
	}
	return nil, errNoVDSO
}

// editVDSO adds the stub to a copy of image, and points the symbols at it.
func editVDSO(image []byte) (*vdso, error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, err
	}
	v := &vdso{original: image, edited: slices.Clone(image), stub: uint64(len(image)-len(stub)) &^ 15}
	if err := v.addStub(file); err != nil {
		return nil, err
	}
	if err := v.redirectSymbols(file); err != nil {
		return nil, err
	}
	if code := file.Section(".text"); code != nil {
		for at := code.Offset; at < code.Offset+code.Size; at++ {
			if bytes.HasPrefix(image[at:], syscallInstruction) {
				v.syscalls = append(v.syscalls, at)
			}
		}
	}
	if len(v.syscalls) == 0 {
		return nil, errors.New("it has no syscall instruction")
	}
	return v, nil
}

// addStub puts the stub at the end of the image, past the part that programs use.
func (v *vdso) addStub(file *elf.File) error {
	var header elf.Header64
	if _, err := binary.Decode(v.original, littleEndian, &header); err != nil {
		return err
	}
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if i < 0 || file.Progs[i].Off != 0 || file.Progs[i].Vaddr != 0 || file.Progs[i].Memsz > v.stub {
		return errors.New("it has no room for more code")
	}
	copy(v.edited[v.stub:], stub)
	// Some readers check that a symbol lies within the segment, so that grows to take in the stub.
	segment := v.edited[header.Phoff+uint64(i)*uint64(header.Phentsize):]
	littleEndian.PutUint64(segment[unsafe.Offsetof(elf.Prog64{}.Filesz):], uint64(len(v.edited)))
	littleEndian.PutUint64(segment[unsafe.Offsetof(elf.Prog64{}.Memsz):], uint64(len(v.edited)))
	// Where the last page is nearly full, the stub covers the section headers. Only debuggers read those.
	if header.Shoff+uint64(header.Shnum)*uint64(header.Shentsize) > v.stub {
		header.Shoff = 0
		header.Shnum = 0
		header.Shstrndx = 0
	}
	_, err := binary.Encode(v.edited, littleEndian, header)
	return err
}

func (v *vdso) redirectSymbols(file *elf.File) error {
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return err
	}
	table := v.edited[file.SectionByType(elf.SHT_DYNSYM).Offset:]
	entries := map[string]uint64{"clock_gettime": stubClockGettime, "gettimeofday": stubGettimeofday, "time": stubTime}
	originals := map[string]uint64{}
	for i, symbol := range symbols {
		name := strings.TrimPrefix(symbol.Name, "__vdso_") // each function has both names
		if entry, ok := entries[name]; ok {
			originals[name] = symbol.Value
			row := table[(i+1)*elf.Sym64Size:] // DynamicSymbols leaves out the first row, which is empty
			littleEndian.PutUint64(row[unsafe.Offsetof(elf.Sym64{}.Value):], v.stub+entry)
			littleEndian.PutUint64(row[unsafe.Offsetof(elf.Sym64{}.Size):], 0) // unknown
		}
	}
	if len(originals) != len(entries) {
		return errors.New("it lacks clock_gettime, gettimeofday or time")
	}
	v.clockGettime = originals["clock_gettime"]
	v.gettimeofday = originals["gettimeofday"]
	return nil
}

// install edits the thread's vDSO, which is at base. offsetAddress is where its process has shared.offset.
func (v *vdso) install(thread *ptrace.Thread, base, offsetAddress uint64) error {
	image := slices.Clone(v.edited)
	littleEndian.PutUint64(image[v.stub+stubOffsetAddress:], offsetAddress)
	littleEndian.PutUint64(image[v.stub+stubRealClockGettime:], base+v.clockGettime)
	littleEndian.PutUint64(image[v.stub+stubRealGettimeofday:], base+v.gettimeofday)
	// From the end, so that the stub is whole before any symbol names it.
	const word = 8
	for at := len(image) - word; at >= 0; at -= word {
		if bytes.Equal(image[at:at+word], v.original[at:at+word]) {
			continue
		}
		if err := thread.Poke(base+uint64(at), image[at:at+word]); err != nil {
			return fmt.Errorf("the kernel refused a write to the vDSO, which may be sealed: %w", err)
		}
	}
	return nil
}

// findVDSO returns the address of the vDSO in a thread's 64-bit process.
func findVDSO(thread int) (uint64, error) {
	const vdsoKey = 33 // AT_SYSINFO_EHDR
	auxv, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", thread))
	if err != nil {
		return 0, fmt.Errorf("its vDSO cannot be found: %w", errors.Unwrap(err))
	}
	if len(auxv) == 0 {
		return 0, ptrace.ErrGone
	}
	for pair := range slices.Chunk(auxv, 16) {
		if len(pair) == 16 && littleEndian.Uint64(pair) == vdsoKey {
			return littleEndian.Uint64(pair[8:]), nil
		}
	}
	return 0, errNoVDSO
}

// holds reports whether the thread's memory has want at address.
func holds(thread int, address uint64, want []byte) (bool, error) {
	got := make([]byte, len(want))
	err := ptrace.Read(thread, address, got)
	return err == nil && bytes.Equal(got, want), err
}
