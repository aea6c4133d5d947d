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

// execMarkArg is an argument that neither execve nor execveat has.
const execMarkArg = 5

func (c *Clock) execWatches() []seccomp.Watch {
	rules := []seccomp.Rule{{unmarked(execMarkArg)}}
	handle := func(call *seccomp.Call) { c.intercept(call, c.followExec) }
	return []seccomp.Watch{
		{Syscall: unix.SYS_EXECVE, Rules: rules, Handle: handle},
		{Syscall: unix.SYS_EXECVEAT, Rules: rules, Handle: handle},
	}
}

// followExec runs an interrupted exec to its end, and moves the clock of the new program.
func (c *Clock) followExec(thread *ptrace.Thread, regs ptrace.Registers) error {
	original := regs.Args()
	args := original
	args[execMarkArg] = marked(args[execMarkArg])
	regs.SetArgs(args)
	regs.Restart()
	if err := thread.SetRegisters(regs); err != nil {
		return err
	}
	if thread.Stop == ptrace.Interrupted {
		if err := thread.Resume(); err != nil {
			return err
		}
	}
	if thread.Stop == ptrace.InSyscall { // its entry
		if err := thread.Resume(); err != nil {
			return err
		}
	}
	if thread.Stop == ptrace.Execed {
		return c.patch(thread)
	}
	// The exec has failed, or a signal came first. Then it starts again later, and without the mark we hear of it.
	regs, err := thread.Registers()
	if err != nil {
		return err
	}
	regs.SetArgs(original)
	return thread.SetRegisters(regs)
}

// patch moves the clock of a process that has just been loaded. It has one thread and no signal handlers.
func (c *Clock) patch(thread *ptrace.Thread) error {
	if err := thread.NextSyscall(); err != nil { // the exit from the exec
		return err
	}
	regs, err := thread.Registers()
	if err != nil {
		return err
	}
	if !regs.Is64Bit() {
		return errors.New("it is a 32-bit program")
	}
	base, err := findVDSO(thread.ID)
	if err != nil {
		return err
	}
	if same, err := holds(thread.ID, base, c.vdso.original); !same {
		return cmp.Or(err, errors.New("its vDSO is of another kind"))
	}
	attach := [6]uint64{uint64(c.segment), 0, unix.SHM_RDONLY}
	address, err := thread.Syscall(base+c.vdso.syscalls[0], unix.SYS_SHMAT, attach)
	if err != nil {
		return fmt.Errorf("it cannot attach shared memory: %w", err)
	}
	id := littleEndian.AppendUint64(nil, c.shared.id)
	if same, err := holds(thread.ID, address+uint64(unsafe.Offsetof(c.shared.id)), id); !same {
		return cmp.Or(err, errors.New("it is in another IPC namespace"))
	}
	return c.vdso.install(thread, base, address+uint64(unsafe.Offsetof(c.shared.offset)))
}
