package seccomp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Watch asks for some calls of one system call.
type Watch struct {
	Syscall int
	// Arch is the calling convention that numbers Syscall, as an AUDIT_ARCH value. Zero means that of this program.
	Arch uint32
	// A call is wanted if it passes all the tests of any one rule. An empty rule wants every call.
	Rules []Rule
	// Handle may run on many goroutines at once, but never for two calls of one thread. The call waits until Handle
	// answers it or returns; if it is still waiting then, it goes ahead unchanged.
	Handle func(*Call)
	// Errno, if it is set in place of Handle, is the error with which the kernel itself fails the call. Of several
	// watches that want a call, the first counts.
	Errno unix.Errno
}

// A Rule is a list of tests that a call must all pass.
type Rule []Test

// A Test passes if Field&Mask equals Value or, with Not, if it does not.
type Test struct {
	Field       Field
	Mask, Value uint64
	Not         bool
}

// A Field is a 64-bit part of a call. Its value is the offset in the kernel's struct seccomp_data.
type Field uint32

// IP is the address that follows the system call instruction.
const IP Field = 8

// Arg is a call's argument, counted from 0.
func Arg(i int) Field { return Field(16 + 8*i) }

// Filter is a program in classic BPF.
type Filter []unix.SockFilter

// ownArch is this program's calling convention, or 0. Test.compile assumes that it is little-endian.
var ownArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// A kind is a system call of one calling convention.
type kind struct {
	arch    uint32
	syscall int
}

func (w Watch) kind() kind { return kind{cmp.Or(w.Arch, ownArch), w.Syscall} }

// Compile returns the filter that notifies of the watched calls and allows all others.
func Compile(watches []Watch) (Filter, error) {
	const syscallField, archField = 0, 4
	if ownArch == 0 {
		return nil, fmt.Errorf("system calls cannot be watched on %s", runtime.GOARCH)
	}
	var filter Filter
	for _, w := range watches {
		for _, rule := range w.Rules {
			// A rule is built from its end, since a test that fails skips all that follows it in the rule.
			rest := Filter{verdict(unix.SECCOMP_RET_USER_NOTIF)}
			if w.Errno != 0 {
				rest = Filter{verdict(unix.SECCOMP_RET_ERRNO | uint32(w.Errno))}
			}
			for _, test := range slices.Backward(rule) {
				rest = append(test.compile(len(rest)), rest...)
			}
			rest = append(Filter{load(archField), skipIfEqual(w.kind().arch, 0, len(rest))}, rest...)
			if len(rest) > math.MaxUint8 {
				return nil, fmt.Errorf("a rule for system call %d has too many tests", w.Syscall)
			}
			filter = append(filter, load(syscallField), skipIfEqual(uint32(w.Syscall), 0, len(rest)))
			filter = append(filter, rest...)
		}
	}
	return append(filter, verdict(unix.SECCOMP_RET_ALLOW)), nil
}

// compile returns instructions that run on if the test passes, and otherwise skip the rest instructions after them.
// BPF has 32-bit words, so the two halves of the field are tested in turn.
func (t Test) compile(rest int) Filter {
	const halfLength = 3
	half := func(i, ifEqual, otherwise int) Filter {
		return Filter{
			load(uint32(t.Field) + uint32(4*i)),
			{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: uint32(t.Mask >> (32 * i))},
			skipIfEqual(uint32(t.Value>>(32*i)), ifEqual, otherwise),
		}
	}
	if t.Not {
		return append(half(0, 0, halfLength), half(1, rest, 0)...)
	}
	return append(half(0, 0, halfLength+rest), half(1, 0, rest)...)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func skipIfEqual(value uint32, ifEqual, otherwise int) unix.SockFilter {
	const code = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	return unix.SockFilter{Code: code, K: value, Jt: uint8(ifEqual), Jf: uint8(otherwise)}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// Install puts the calling thread, which must be locked to its goroutine, under f for good, along with all that it
// starts from now on. It returns the file to give to [Listen]. Without CAP_SYS_ADMIN the kernel also requires
// no_new_privs, so that set-user-ID programs gain no privileges.
//
// With hold, a call that its watch has received is interrupted only by a signal that kills, from Linux 5.19 on.
func Install(f Filter, hold bool) (*os.File, error) {
	if len(f) == 0 {
		return nil, unix.EINVAL
	}
	program := unsafe.Pointer(&unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]})
	// Without SPEC_ALLOW, kernels before 5.16 slow a filtered process down with mitigations that it did not ask for.
	var flags uintptr = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	if hold {
		flags |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	install := func() (*os.File, error) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(program))
		if errno != 0 {
			return nil, errno
		}
		return os.NewFile(fd, "seccomp"), nil
	}
	file, err := install()
	if hold && errors.Is(err, unix.EINVAL) {
		return Install(f, false)
	}
	if !errors.Is(err, unix.EACCES) {
		return file, err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	return install()
}
