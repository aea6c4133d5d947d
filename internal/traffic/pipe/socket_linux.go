//go:build amd64 || arm64

package pipe

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Fast returns conn with a cheaper Read and Write, for a path that is busy with short messages.
//
// A write to a local socket wakes the peer, which often takes the writer's core before the call returns. Go's scheduler
// takes that for a blocked call, and wakes another thread to stand in. These sockets never block, so Fast makes its
// calls without telling the scheduler.
func Fast(conn net.Conn) net.Conn {
	var raw syscall.RawConn
	var err error
	switch c := Unwrap(conn).(type) {
	case *net.TCPConn:
		raw, err = c.SyscallConn()
	case *net.UnixConn:
		raw, err = c.SyscallConn()
	}
	if raw == nil || err != nil {
		return conn
	}
	s := &socket{Conn: conn, raw: raw}
	s.peeked, _ = conn.(*Peeked)
	s.receive = func(fd uintptr) bool { return s.in.try(syscall.SYS_RECVFROM, fd, 0) }
	s.send = func(fd uintptr) bool { return s.out.try(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL) }
	return s
}

type socket struct {
	net.Conn
	peeked  *Peeked // may be nil
	raw     syscall.RawConn
	in, out transfer
	// These are made once, so that a call allocates nothing.
	receive, send func(fd uintptr) (done bool)
}

// A transfer is the argument and the result of one system call.
type transfer struct {
	mu    sync.Mutex
	buf   []byte
	n     int
	errno syscall.Errno
}

// try makes the call, and reports false if the socket is not ready.
func (t *transfer) try(call, fd, flags uintptr) (done bool) {
	for {
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&t.buf[0])), uintptr(len(t.buf)),
			flags|syscall.MSG_DONTWAIT, 0, 0)
		if errno != syscall.EINTR {
			t.n = int(n)
			t.errno = errno
			return errno != syscall.EAGAIN
		}
	}
}

func (s *socket) Read(buf []byte) (int, error) {
	if len(buf) == 0 || s.peeked != nil && len(s.peeked.Ahead()) > 0 {
		return s.Conn.Read(buf)
	}
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	s.in.buf = buf
	err := s.raw.Read(s.receive)
	s.in.buf = nil
	switch {
	case err != nil || s.in.errno != 0:
		return 0, s.failure("read", err, s.in.errno)
	case s.in.n == 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

func (s *socket) Write(data []byte) (written int, _ error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	for written < len(data) {
		s.out.buf = data[written:]
		err := s.raw.Write(s.send)
		s.out.buf = nil
		if err != nil || s.out.errno != 0 {
			return written, s.failure("write", err, s.out.errno)
		}
		written += s.out.n
	}
	return written, nil
}

// CloseWrite half-closes the connection.
func (s *socket) CloseWrite() error {
	CloseWrite(s.Conn)
	return nil
}

// failure returns the error that the connection's own method would. waitErr is from the raw connection, and may be nil.
func (s *socket) failure(op string, waitErr error, errno syscall.Errno) error {
	cause := os.NewSyscallError(op, errno)
	if waitErr != nil {
		cause = errors.Unwrap(waitErr)
	}
	local := s.LocalAddr()
	return &net.OpError{Op: op, Net: local.Network(), Source: local, Addr: s.RemoteAddr(), Err: cause}
}
