package clock

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// startWatches catch a program as it sets up thread-local storage, which glibc, musl and Go all do before they read a
// clock or handle a signal.
//
// The exec itself would be the obvious call to watch. But a signal with a handler makes a watched call fail with EINTR,
// and a shell has one for SIGCHLD: one in six runs of "a & exec b" then fails.
func (c *Clock) startWatches() []seccomp.Watch {
	const (
		setFS            = 0x1002     // ARCH_SET_FS
		x32              = 0x40000000 // added to the number of a system call
		setThreadAreaX86 = 243
	)
	rules := []seccomp.Rule{{isInt(0, setFS)}}
	always := []seccomp.Rule{{}}
	refuse := func(call *seccomp.Call) { c.fail(call.Thread, errors.New("it is a 32-bit program")) }
	return []seccomp.Watch{
		{Syscall: unix.SYS_ARCH_PRCTL, Rules: rules, Handle: c.start},
		{Syscall: unix.SYS_ARCH_PRCTL | x32, Rules: rules, Handle: refuse},
		{Syscall: setThreadAreaX86, Arch: unix.AUDIT_ARCH_I386, Rules: always, Handle: refuse},
	}
}

// start moves the clock of a process that is setting its thread pointer, unless that has been done.
func (c *Clock) start(call *seccomp.Call) {
	const userSpaceEnd = 1<<47 - 4096
	threadPointer := call.Args[1]
	if threadPointer >= userSpaceEnd {
		return // the kernel refuses it
	}
	base, patched, err := c.vdso.find(call.Thread)
	if err != nil && call.Waiting() {
		c.fail(call.Thread, err)
	}
	if err != nil || patched {
		return
	}
	c.intercept(call, func(thread *ptrace.Thread, regs ptrace.Registers) error {
		if thread.Stop == ptrace.Signalled { // the signal goes first
			regs.Restart()
			return thread.SetRegisters(regs)
		}
		// We do the call's work, so that it is not made again.
		regs.Fs_base = threadPointer
		regs.Return(0)
		if err := thread.SetRegisters(regs); err != nil {
			return err
		}
		return c.patch(thread, base)
	})
}

// patch gives a process the shared offset, and edits its vDSO, which is at base.
func (c *Clock) patch(thread *ptrace.Thread, base uint64) error {
	attach := [6]uint64{uint64(c.segment), 0, unix.SHM_RDONLY}
	address, err := thread.Syscall(base+c.vdso.syscalls[0], unix.SYS_SHMAT, attach)
	if err != nil {
		return fmt.Errorf("it cannot attach shared memory: %w", err)
	}
	id := make([]byte, 8)
	err = ptrace.Read(thread.ID, address+uint64(unsafe.Offsetof(c.shared.id)), id)
	if err != nil || littleEndian.Uint64(id) != c.shared.id {
		return cmp.Or(err, errors.New("it is in another IPC namespace"))
	}
	return c.vdso.install(thread, base, address+uint64(unsafe.Offsetof(c.shared.offset)))
}
