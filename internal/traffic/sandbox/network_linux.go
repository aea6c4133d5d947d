package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// socket returns a new non-blocking socket of the copy's network. The socket stays in that network namespace, whichever
// process binds or connects it.
func (s *Sandbox) socket(kind int, at netip.AddrPort) (*os.File, unix.Sockaddr, error) {
	family, sa := sockaddrOf(at)
	file, err := s.newSocket(family, kind)
	return file, sa, err
}

func sockaddrOf(at netip.AddrPort) (family int, _ unix.Sockaddr) {
	if at.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Port: int(at.Port()), Addr: at.Addr().As4()}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Port: int(at.Port()), Addr: at.Addr().As16()}
}

func (s *Sandbox) newSocket(family, kind int) (*os.File, error) {
	if !s.isolated {
		fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, os.NewSyscallError("socket", err)
		}
		return os.NewFile(uintptr(fd), "socket"), nil
	}
	reply, err := s.request(message{op: opSocket, text: []byte{byte(family), byte(kind)}})
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	p, err := receive(reply)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSupervisorGone, err)
	}
	if len(p.files) != 1 {
		return nil, fmt.Errorf("make a socket in the copy's network: %s", p.text)
	}
	return p.files[0], nil
}

// withFD runs do on f's descriptor and, unlike f.Fd, leaves it non-blocking.
func withFD(f syscall.Conn, do func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	if err := raw.Control(func(fd uintptr) { result = do(int(fd)) }); err != nil {
		return err
	}
	return result
}

func (s *Sandbox) bind(kind int, at netip.AddrPort) (*os.File, error) {
	f, sa, err := s.socket(kind, at)
	if err != nil {
		return nil, err
	}
	err = withFD(f, func(fd int) error {
		if at.Addr().Is6() {
			// IP_FREEBIND is needed for an IPv6 address that only the route makes local. Bind reports any real problem.
			_ = unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1)
			_ = unix.SetsockoptInt(fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 0)
		}
		return errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, sa))
	})
	if err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("listen on %s in the copy's network: %w", at, err)
	}
	return f, nil
}

// Listen listens for TCP in the copy's network. In an isolated one every address is local. The
// caller closes the listener.
func (s *Sandbox) Listen(at netip.AddrPort) (net.Listener, error) {
	f, err := s.bind(unix.SOCK_STREAM, at)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := withFD(f, func(fd int) error { return unix.Listen(fd, unix.SOMAXCONN) }); err != nil {
		return nil, fmt.Errorf("listen on %s in the copy's network: %w", at, err)
	}
	return net.FileListener(f)
}

func (s *Sandbox) listenUDP(at netip.AddrPort) (net.PacketConn, error) {
	f, err := s.bind(unix.SOCK_DGRAM, at)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.FilePacketConn(f)
}

// Dial makes a TCP connection in the copy's network. It fails once the copy has exited, since another process may have
// the port by then.
func (s *Sandbox) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	if !s.isolated {
		return new(net.Dialer).DialContext(ctx, "tcp", to.String())
	}
	f, _, err := s.socket(unix.SOCK_STREAM, to)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return connect(ctx, f, to)
}

// connect connects a non-blocking TCP socket. The caller still closes f.
func connect(ctx context.Context, f *os.File, to netip.AddrPort) (net.Conn, error) {
	_, sa := sockaddrOf(to)
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = f.SetWriteDeadline(time.Unix(1, 0)) })()
	var result error
	err = raw.Write(func(fd uintptr) bool {
		// On a non-blocking socket, calling connect again reports the result of the first call.
		result = unix.Connect(int(fd), sa)
		return !errors.Is(result, unix.EINPROGRESS) && !errors.Is(result, unix.EALREADY) && !errors.Is(result, unix.EINTR)
	})
	if err == nil && !errors.Is(result, unix.EISCONN) {
		err = result
	}
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
	return net.FileConn(f)
}
