package ptrace

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrGone says that the thread has ended. It is what the kernel answers to a request for one that has been killed.
const ErrGone = unix.ESRCH

// A Stop is why a thread has stopped.
type Stop int

// The reasons for a stop.
const (
	Interrupted Stop = iota // by Attach, or by job control
	Signalled               // a signal is about to be delivered
	InSyscall               // at the entry to a system call, or at its exit
)

// A Thread is a traced thread. Between the calls of its methods it is stopped. Only the goroutine that attached to it
// may use it.
type Thread struct {
	ID   int
	Stop Stop

	signal unix.Signal // to deliver when it goes on
}

// Attach traces a thread and stops it. A system call in which it sleeps is interrupted, and starts again afterwards.
// Unless there is an error, the caller must call Detach. If we die first, the kernel kills the thread's process, so
// that none runs on half changed.
func Attach(id int) (*Thread, error) {
	const options = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_EXITKILL
	runtime.LockOSThread() // the tracer is a thread
	t := &Thread{ID: id}
	if err := t.request(unix.PTRACE_SEIZE, options); err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	_ = t.request(unix.PTRACE_INTERRUPT, 0) // if it has ended, wait says so
	if err := t.wait(); err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return t, nil
}

// Detach lets the thread go on untraced.
func (t *Thread) Detach() {
	// It fails only if the thread has been killed. The parent then learns of that once we have waited for it.
	for t.request(unix.PTRACE_DETACH, uintptr(t.signal)) != nil && t.wait() == nil {
	}
	runtime.UnlockOSThread()
}

// nextSyscall runs the thread until it enters or leaves a system call. A stop by job control takes effect at Detach.
func (t *Thread) nextSyscall() error {
	for {
		if err := t.request(unix.PTRACE_SYSCALL, uintptr(t.signal)); err != nil {
			return err
		}
		if err := t.wait(); err != nil || t.Stop == InSyscall {
			return err
		}
	}
}

// swapSignalMask blocks the signals in mask, and returns those that were blocked.
func (t *Thread) swapSignalMask(mask uint64) (old uint64, err error) {
	transfer := func(request uintptr, set *uint64) error {
		const size = 8
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(t.ID), size, uintptr(unsafe.Pointer(set)), 0, 0)
		if errno != 0 {
			return errno
		}
		return nil
	}
	if err := transfer(unix.PTRACE_GETSIGMASK, &old); err != nil {
		return 0, err
	}
	return old, transfer(unix.PTRACE_SETSIGMASK, &mask)
}

func (t *Thread) wait() error {
	// We wait for any id, since an exec would change it. The flags leave out all but the thread that this one traces:
	// without WCLONE we would reap children that it once started for another goroutine.
	var status unix.WaitStatus
	id, err := unix.Wait4(-1, &status, unix.WCLONE|unix.WNOTHREAD, nil)
	for errors.Is(err, unix.EINTR) {
		id, err = unix.Wait4(-1, &status, unix.WCLONE|unix.WNOTHREAD, nil)
	}
	if err != nil || !status.Stopped() {
		return ErrGone
	}
	t.ID = id
	t.signal = 0
	switch {
	case status>>16 == unix.PTRACE_EVENT_STOP:
		t.Stop = Interrupted
	case status.StopSignal() == unix.SIGTRAP|0x80:
		t.Stop = InSyscall
	default:
		t.Stop = Signalled
		t.signal = status.StopSignal()
	}
	return nil
}

func (t *Thread) request(request int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t.ID), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
