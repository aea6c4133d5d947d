package clock

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// readingWatches catch the programs that ask the kernel for the time, such as C that has been translated to Go.
func (c *Clock) readingWatches() []seccomp.Watch {
	// With some clock sources the vDSO itself asks the kernel, and the stub then adds the offset. The filter cannot
	// know where a process has its vDSO, so it knows those calls by their place within a page.
	var notFromVDSO seccomp.Rule
	inPage := uint64(os.Getpagesize() - 1)
	for _, at := range c.vdso.syscalls {
		next := (at + uint64(len(syscallInstruction))) & inPage
		notFromVDSO = append(notFromVDSO, seccomp.Test{Field: seccomp.IP, Mask: inPage, Value: next, Not: true})
	}
	var wallClockRules []seccomp.Rule
	for _, id := range wallClocks {
		wallClockRules = append(wallClockRules, append(seccomp.Rule{isInt(0, id)}, notFromVDSO...))
	}
	always := []seccomp.Rule{{}}
	return []seccomp.Watch{
		{Syscall: unix.SYS_CLOCK_GETTIME, Rules: wallClockRules, Handle: c.answerWith(c.clockGettime)},
		{Syscall: unix.SYS_GETTIMEOFDAY, Rules: always, Handle: c.answerWith(c.gettimeofday)},
		{Syscall: unix.SYS_TIME, Rules: always, Handle: c.answerWith(c.time)},
	}
}

// A reading performs a system call in the kernel's stead. Its errors are those of the call.
type reading func(thread *ptrace.Thread, args [6]uint64) (result int64, err error)

// answerWith stops the thread while it answers. One that merely waited could be taken away by a signal, and we would
// write to memory that it has put to another use.
func (c *Clock) answerWith(read reading) func(*seccomp.Call) {
	return func(call *seccomp.Call) {
		c.intercept(call, func(thread *ptrace.Thread, regs ptrace.Registers) error {
			result, err := read(thread, call.Args)
			if errno, failed := errors.AsType[unix.Errno](err); failed {
				result = -int64(errno)
			}
			regs.Return(result)
			return thread.SetRegisters(regs)
		})
	}
}

func (c *Clock) clockGettime(thread *ptrace.Thread, args [6]uint64) (int64, error) {
	var unmoved unix.Timespec
	if err := unix.ClockGettime(int32(args[0]), &unmoved); err != nil {
		return 0, err
	}
	now := time.Unix(unmoved.Unix()).Add(c.offset())
	return 0, thread.Write(args[1], words(now.Unix(), int64(now.Nanosecond())))
}

func (c *Clock) gettimeofday(thread *ptrace.Thread, args [6]uint64) (int64, error) {
	if args[0] != 0 {
		now := time.Now().Add(c.offset())
		if err := thread.Write(args[0], words(now.Unix(), int64(now.Nanosecond()/1000))); err != nil {
			return 0, err
		}
	}
	if args[1] == 0 {
		return 0, nil
	}
	var zone [8]byte // struct timezone
	if _, _, errno := unix.Syscall(unix.SYS_GETTIMEOFDAY, 0, uintptr(unsafe.Pointer(&zone)), 0); errno != 0 {
		return 0, errno
	}
	return 0, thread.Write(args[1], zone[:])
}

func (c *Clock) time(thread *ptrace.Thread, args [6]uint64) (int64, error) {
	now := time.Now().Add(c.offset()).Unix()
	if args[0] == 0 {
		return now, nil
	}
	return now, thread.Write(args[0], words(now))
}

func words(values ...int64) (encoded []byte) {
	for _, v := range values {
		encoded = littleEndian.AppendUint64(encoded, uint64(v))
	}
	return encoded
}
