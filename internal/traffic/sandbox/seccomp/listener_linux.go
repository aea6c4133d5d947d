package seccomp

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Call is a system call that waits for its answer. A signal or a ptrace stop ends the wait at any time: the call
// then fails with EINTR, or starts again as a new Call.
type Call struct {
	Thread  int // its id in our PID namespace
	Syscall int
	IP      uint64
	Args    [6]uint64

	id       uint64
	arch     uint32
	listener *Listener
}

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id      uint64
	thread  uint32
	_       uint32
	syscall int32
	arch    uint32
	ip      uint64
	args    [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32 // negated
	flags uint32
}

// Waiting reports whether the call still waits. If so, whatever was done with c.Thread before now reached the thread
// that made the call, and not another that has taken over its id.
func (c *Call) Waiting() bool {
	id := c.id
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id)) == nil
}

// Fail answers the call with an error, and the kernel does not perform it.
func (c *Call) Fail(errno unix.Errno) {
	_ = c.respond(response{errno: -int32(errno)}) // it may have stopped waiting
}

// Succeed answers the call with 0, and the kernel does not perform it.
func (c *Call) Succeed() {
	_ = c.respond(response{}) // it may have stopped waiting
}

// TrySucceed is Succeed for a caller that must know whether the call was still waiting for the answer.
func (c *Call) TrySucceed() bool { return c.respond(response{}) == nil }

// proceed lets the kernel perform the call, if it still waits.
func (c *Call) proceed() {
	if err := c.respond(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}); errors.Is(err, unix.EINVAL) {
		c.Fail(unix.ENOSYS) // before Linux 5.5 the only other choice is to leave it hanging
	}
}

func (c *Call) respond(r response) error {
	r.id = c.id
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// A Listener hands the calls that a filter catches to their watches.
type Listener struct {
	file     *os.File
	fd       uintptr
	handlers map[kind]func(*Call)

	stopped, stop *os.File // a pipe: closing stop makes stopped readable
	running       sync.WaitGroup

	mu   sync.Mutex
	last map[int]chan struct{} // by thread; closed when its latest call has been handled
}

// Listen serves file, which [Install] returned for these watches, until Close. It takes file over. No two watches may
// handle the same system call.
func Listen(file *os.File, watches []Watch) (*Listener, error) {
	l := &Listener{file: file, fd: file.Fd(), handlers: map[kind]func(*Call){}, last: map[int]chan struct{}{}}
	for _, w := range watches {
		if w.Handle != nil {
			l.handlers[w.kind()] = w.Handle
		}
	}
	var err error
	if l.stopped, l.stop, err = os.Pipe(); err != nil {
		_ = file.Close()
		return nil, err
	}
	l.running.Go(l.serve)
	return l, nil
}

// Close waits for the handlers that are running. Afterwards every watched call fails with ENOSYS, as it also does if
// this process dies.
func (l *Listener) Close() error {
	err := l.stop.Close()
	l.running.Wait()
	return errors.Join(err, l.stopped.Close(), l.file.Close())
}

// serve handles one call, and leaves the next to a new goroutine. That way round, no call waits for a thread to wake.
func (l *Listener) serve() {
	call, ok := l.receive()
	if !ok {
		return
	}
	l.running.Go(l.serve)
	endTurn := l.takeTurn(call.Thread)
	defer endTurn()
	if call.Waiting() {
		l.handlers[kind{call.arch, call.Syscall}](call)
		call.proceed()
	}
}

// receive waits for a call. It reports false after Close, or when no process is left under the filter.
func (l *Listener) receive() (*Call, bool) {
	for {
		ready := []unix.PollFd{
			{Fd: int32(l.fd), Events: unix.POLLIN},
			{Fd: int32(l.stopped.Fd()), Events: unix.POLLIN},
		}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue // EINTR or ENOMEM
		}
		if ready[1].Revents != 0 || ready[0].Revents&unix.POLLHUP != 0 {
			return nil, false
		}
		var n notification
		if ready[0].Revents&unix.POLLIN == 0 || l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue // the call has stopped waiting
		}
		return &Call{
			Thread:   int(n.thread),
			Syscall:  int(n.syscall),
			IP:       n.ip,
			Args:     n.args,
			id:       n.id,
			arch:     n.arch,
			listener: l,
		}, true
	}
}

// takeTurn waits until no other call of the thread is being handled. There can be one, because a thread that a signal
// has interrupted makes its call again at once.
func (l *Listener) takeTurn(thread int) (end func()) {
	done := make(chan struct{})
	l.mu.Lock()
	previous := l.last[thread]
	l.last[thread] = done
	l.mu.Unlock()
	if previous != nil {
		<-previous
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.last[thread] == done {
			delete(l.last, thread)
		}
		close(done)
	}
}

func (l *Listener) ioctl(request uintptr, arg unsafe.Pointer) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, l.fd, request, uintptr(arg))
		switch errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
