package clock

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// wallClocks are the clocks that move.
var wallClocks = []int32{unix.CLOCK_REALTIME, unix.CLOCK_REALTIME_COARSE, unix.CLOCK_REALTIME_ALARM, unix.CLOCK_TAI}

// A Clock is the wall clock of one tree of processes. Its methods are safe for concurrent use.
type Clock struct {
	vdso    *vdso
	segment int // the id of the System V shared memory that holds shared
	shared  *shared
	failure atomic.Pointer[error]
}

// shared is the memory that every process of the tree can read.
type shared struct {
	offset atomic.Int64 // in nanoseconds
	// id tells our segment from the one that has its number in another IPC namespace.
	id uint64
}

// New returns a clock that shows the real time.
func New() (*Clock, error) {
	image, err := readOwnVDSO()
	if err != nil {
		return nil, err
	}
	// A System V segment is attached by its number, so a process needs no descriptor or path for it. Every user may
	// read it, since a service may switch users.
	segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, os.Getpagesize(), 0o644)
	if err != nil {
		return nil, fmt.Errorf("the kernel refused shared memory: %w", err)
	}
	memory, err := unix.SysvShmAttach(segment, 0, 0)
	// Linux keeps a removed segment, and lets it be attached, for as long as anyone has it attached.
	_, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil)
	if err != nil {
		return nil, fmt.Errorf("the kernel refused shared memory: %w", err)
	}
	c := &Clock{vdso: image, segment: segment, shared: (*shared)(unsafe.Pointer(&memory[0]))}
	c.shared.id = uint64(time.Now().UnixNano())
	// There is no Close, so that Set can never write to memory that is gone.
	runtime.AddCleanup(c, func(memory []byte) { _ = unix.SysvShmDetach(memory) }, memory)
	return c, nil
}

// Set makes every process read the real time plus offset. The sum must lie between 1970 and 2262.
func (c *Clock) Set(offset time.Duration) {
	c.shared.offset.Store(int64(offset))
	runtime.KeepAlive(c)
}

func (c *Clock) offset() time.Duration {
	defer runtime.KeepAlive(c)
	return time.Duration(c.shared.offset.Load())
}

// Err describes the first process whose clock could not be moved, if there has been one. That process runs on.
func (c *Clock) Err() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Watches returns the system calls that the clock must be told of.
func (c *Clock) Watches() []seccomp.Watch {
	return slices.Concat(c.startWatches(), c.readingWatches(), c.deadlineWatches())
}

// fail notes that the clock is wrong for a thread, which must still be waiting or stopped.
func (c *Clock) fail(thread int, why error) {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", thread))
	if err != nil || errors.Is(why, ptrace.ErrGone) {
		return // it has been killed, and reads no clock
	}
	failure := fmt.Errorf("the clock of %q could not be moved: %w", strings.TrimSuffix(string(name), "\n"), why)
	c.failure.CompareAndSwap(nil, &failure)
}

// intercept stops the thread that is making call, and passes it to change with its registers. If change leaves those
// alone, the call starts again and we are told of it again.
func (c *Clock) intercept(call *seccomp.Call, change func(*ptrace.Thread, ptrace.Registers) error) {
	thread, err := ptrace.Attach(call.Thread)
	if err != nil {
		if call.Waiting() {
			c.fail(call.Thread, fmt.Errorf("the kernel refused ptrace: %w", err))
		}
		return
	}
	defer thread.Detach()
	regs, err := thread.Registers()
	// A signal may have taken the thread out of the call just before we came.
	if err == nil && regs.Interrupted(call.Syscall) && regs.Rip == call.IP && regs.Args() == call.Args {
		err = change(thread, regs)
	}
	if err != nil {
		c.fail(thread.ID, err)
	}
}

// isInt tests an argument that is a C int.
func isInt(arg int, value int32) seccomp.Test {
	return seccomp.Test{Field: seccomp.Arg(arg), Mask: 0xffffffff, Value: uint64(value)}
}
