package ptrace

import "golang.org/x/sys/unix"

// Registers are a thread's general registers.
type Registers struct{ unix.PtraceRegs }

// The results, never seen by a program, that make the kernel start an interrupted system call again.
const (
	restartUnlessHandled = 512 // ERESTARTSYS: EINTR if a handler without SA_RESTART runs
	restartAlways        = 513 // ERESTARTNOINTR
)

// Args returns the arguments of the system call.
func (r *Registers) Args() [6]uint64 { return [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9} }

// SetArgs sets the arguments of the system call.
func (r *Registers) SetArgs(args [6]uint64) {
	for i, register := range []*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9} {
		*register = args[i]
	}
}

// Interrupted reports whether the thread was interrupted in this system call, before it had any effect.
func (r *Registers) Interrupted(syscall int) bool {
	return r.Orig_rax == uint64(syscall) && int64(r.Rax) == -restartUnlessHandled
}

// Restart makes the interrupted system call start again, even after a signal handler.
func (r *Registers) Restart() {
	result := int64(-restartAlways)
	r.Rax = uint64(result)
}

// Return ends the interrupted system call with result, which for an error is the negated errno.
func (r *Registers) Return(result int64) {
	r.Rax = uint64(result)
	r.Orig_rax = ^uint64(0) // in no system call, so there is none to start again
}

// Call makes the thread go on with a system call, by the syscall instruction at address.
func (r *Registers) Call(address uint64, syscall int, args [6]uint64) {
	r.Return(int64(syscall)) // one register takes the call's number in, and its result out
	r.Rip = address
	r.SetArgs(args)
}

// Registers reads the thread's registers.
func (t *Thread) Registers() (r Registers, err error) {
	err = unix.PtraceGetRegs(t.ID, &r.PtraceRegs)
	return r, err
}

// SetRegisters writes the thread's registers.
func (t *Thread) SetRegisters(r Registers) error { return unix.PtraceSetRegs(t.ID, &r.PtraceRegs) }

// Syscall makes the thread perform a system call, by the syscall instruction at address, and then restores its
// registers. Signals wait meanwhile. The thread must not be stopped for one, nor have a call to start again.
func (t *Thread) Syscall(address uint64, syscall int, args [6]uint64) (result uint64, err error) {
	saved, err := t.Registers()
	if err != nil {
		return 0, err
	}
	mask, err := t.swapSignalMask(^uint64(0))
	if err != nil {
		return 0, err
	}
	regs := saved
	regs.Call(address, syscall, args)
	if err := t.SetRegisters(regs); err != nil {
		return 0, err
	}
	for range 2 { // its entry and its exit
		if err := t.nextSyscall(); err != nil {
			return 0, err
		}
	}
	if regs, err = t.Registers(); err != nil {
		return 0, err
	}
	if err := t.SetRegisters(saved); err != nil {
		return 0, err
	}
	if _, err := t.swapSignalMask(mask); err != nil {
		return 0, err
	}
	const maxErrno = 4095
	if errno := -int64(regs.Rax); errno > 0 && errno <= maxErrno {
		return 0, unix.Errno(errno)
	}
	return regs.Rax, nil
}

// Poke writes to the thread's memory as a debugger does: a page that is read-only gets a private copy, and the stack
// grows.
func (t *Thread) Poke(address uint64, data []byte) error {
	_, err := unix.PtracePokeData(t.ID, uintptr(address), data)
	return err
}

// Write writes to the thread's memory where the thread itself could.
func (t *Thread) Write(address uint64, data []byte) error {
	return transfer(unix.ProcessVMWritev, t.ID, address, data)
}

// Read fills data from the memory of a thread, which need not be traced.
func Read(thread int, address uint64, data []byte) error {
	return transfer(unix.ProcessVMReadv, thread, address, data)
}

type vmCall func(thread int, local []unix.Iovec, remote []unix.RemoteIovec, flags uint) (int, error)

func transfer(call vmCall, thread int, address uint64, data []byte) error {
	local := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}
	n, err := call(thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}
