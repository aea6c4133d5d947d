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

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
)

var (
	errNoVDSO          = errors.New("the kernel provides no vDSO")
	syscallInstruction = []byte{0x0f, 0x05}
	littleEndian       = binary.LittleEndian
)

// replaced lists the functions that the stub replaces, and its entry for each.
var replaced = []struct {
	symbol string
	entry  uint64
}{
	{"__vdso_clock_gettime", stubClockGettime},
	{"__vdso_gettimeofday", stubGettimeofday},
	{"__vdso_time", stubTime},
}

// A vdso is the kernel's library, which is the same in every 64-bit process, and our edited version of it. Places in it
// are counted from its start.
type vdso struct {
	original, edited []byte

	stub     uint64
	syscalls []uint64 // where the kernel's code has the bytes of a syscall instruction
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

// editVDSO adds the stub to a copy of image, and makes the replaced functions jump to it.
func editVDSO(image []byte) (*vdso, error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, err
	}
	v := &vdso{original: image, edited: slices.Clone(image)}
	if err := v.addStub(file); err != nil {
		return nil, err
	}
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	for i, function := range replaced {
		found := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function.symbol })
		if found < 0 {
			return nil, fmt.Errorf("it lacks %s", function.symbol)
		}
		if err := detour(v.edited, symbols[found].Value, v.stub+function.entry, v.unmoved(i)); err != nil {
			return nil, err
		}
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

// unmoved is where the kernel's own version of replaced[i] now starts. Those places follow the stub.
func (v *vdso) unmoved(i int) uint64 { return v.stub + uint64(len(stub)+i*detourRoom) }

// addStub puts the stub at the end of the image. All of that is executable, but programs use only its one segment.
func (v *vdso) addStub(file *elf.File) error {
	v.stub = uint64(len(v.edited)-len(stub)-len(replaced)*detourRoom) &^ 15
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if i < 0 || file.Progs[i].Off != 0 || file.Progs[i].Vaddr != 0 || file.Progs[i].Memsz > v.stub {
		return errors.New("it has no room for more code")
	}
	copy(v.edited[v.stub:], stub)
	// The section headers follow the segment, and leave room enough even where the last page is nearly full. Only
	// debuggers read them, and are better off with none than with damaged ones.
	var header elf.Header64
	if _, err := binary.Decode(v.original, littleEndian, &header); err != nil {
		return err
	}
	if header.Shoff+uint64(header.Shnum)*uint64(header.Shentsize) > v.stub {
		header.Shoff = 0
		header.Shnum = 0
		header.Shstrndx = 0
	}
	_, err := binary.Encode(v.edited, littleEndian, header)
	return err
}

// install edits the thread's vDSO, which is at base. offsetAddress is where its process has shared.offset.
func (v *vdso) install(thread *ptrace.Thread, base, offsetAddress uint64) error {
	image := slices.Clone(v.edited)
	littleEndian.PutUint64(image[v.stub+stubOffsetAddress:], offsetAddress)
	littleEndian.PutUint64(image[v.stub+stubRealClockGettime:], base+v.unmoved(0))
	littleEndian.PutUint64(image[v.stub+stubRealGettimeofday:], base+v.unmoved(1))
	// From the end, so that the stub is whole before anything jumps to it.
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

// find returns the address of the vDSO in a thread's process, and whether that has the stub.
func (v *vdso) find(thread int) (base uint64, patched bool, err error) {
	if base, err = vdsoAddress(thread); err != nil {
		return 0, false, err
	}
	image := make([]byte, len(v.original))
	if err := ptrace.Read(thread, base, image); err != nil {
		return 0, false, fmt.Errorf("the kernel refused access to its memory: %w", err)
	}
	patched = bytes.HasPrefix(image[v.stub+stubNow:], stub[stubNow:])
	if !patched && !bytes.Equal(image, v.original) {
		return 0, false, errors.New("something else has changed its vDSO")
	}
	return base, patched, nil
}

func vdsoAddress(thread int) (uint64, error) {
	const vdsoKey = 33 // AT_SYSINFO_EHDR
	auxv, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", thread))
	if err != nil {
		return 0, fmt.Errorf("the kernel refused access to its memory: %w", errors.Unwrap(err))
	}
	for pair := range slices.Chunk(auxv, 16) {
		if len(pair) == 16 && littleEndian.Uint64(pair) == vdsoKey {
			return littleEndian.Uint64(pair[8:]), nil
		}
	}
	return 0, errNoVDSO
}
