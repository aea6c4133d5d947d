package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A caught TCP socket is connected to a gate: a loopback port that we open for that one connection. The process keeps
// its own socket, so its options and its place in an epoll set stay as they are.
//
// The process must learn of the connection no sooner than the real server has accepted it, and must not be held up
// meanwhile. If the server has not answered at once, the gate drops the socket's SYN, which leaves it connecting. When
// the server answers, we connect from the gate's port to the socket's, and TCP takes the two SYNs as a simultaneous
// open. If the server does not, we close the gate, and the socket is refused when it next repeats its SYN.

const (
	// localWait and remoteWait are how long a call is held for the result of a dial.
	localWait  = 100 * time.Millisecond
	remoteWait = time.Millisecond
	// gateWait bounds the handshake over loopback.
	gateWait = 10 * time.Second
)

type dialResult struct {
	conn net.Conn
	err  error
}

func (s *Sandbox) connectTCP(catcher *Catcher, sock *takenSocket, to destination) {
	if info, err := unix.GetsockoptTCPInfo(sock.fd, unix.SOL_TCP, unix.TCP_INFO); err == nil &&
		info.State != unix.BPF_TCP_CLOSE {
		return // the call is repeated, and the kernel says how the first one went
	}
	// A driver that cancels a query connects to what getpeername gave it.
	meant, throughGate := s.gates.Load(to.Address)
	if throughGate {
		to = meant.(destination)
	}
	source := localAddr(sock.fd).Addr()
	route := catcher.Route(Attempt{
		To:     to.Address,
		Stream: true,
		Own:    func() bool { return s.ownsTCP(to.ip) },
		Dial:   func(ctx context.Context) (net.Conn, error) { return dialFrom(ctx, source, to.ip) },
	})
	if route.Refuse {
		sock.call.Fail(unix.ECONNREFUSED)
	}
	if route.Serve == nil {
		return
	}

	dialled := make(chan dialResult, 1)
	opened := make(chan *gate, 1) // nil if the socket is not connected to one
	catcher.Group.Go(func(ctx context.Context) {
		var server dialResult
		if route.Dial != nil {
			server.conn, server.err = route.Dial(ctx)
		}
		dialled <- server
		if server.conn != nil {
			defer server.conn.Close()
		}
		if g := <-opened; g != nil {
			s.serveGate(ctx, g, route, server)
		}
	})
	var timeout <-chan time.Time
	if route.Dial != nil && to.ip.Addr().IsLoopback() {
		timeout = time.After(localWait)
	} else if route.Dial != nil {
		timeout = time.After(remoteWait)
	}
	state := gateHolding
	select {
	case server := <-dialled:
		state = gateOpen
		if errors.Is(server.err, unix.ECONNREFUSED) {
			state = gateShut
		} else if server.err != nil {
			sock.fail(server.err)
			opened <- nil
			return
		}
	case <-timeout:
	}
	// The dial may have reached a listener that the tree opened after Route had looked.
	if state == gateOpen && route.Dial != nil && to.ip.Addr().IsLoopback() && s.ownsTCP(to.ip) {
		opened <- nil
		return
	}
	opened <- s.connectToGate(sock, to, state)
}

func dialFrom(ctx context.Context, source netip.Addr, to netip.AddrPort) (net.Conn, error) {
	var dialer net.Dialer
	if source.IsValid() && !source.IsUnspecified() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	return dialer.DialContext(ctx, "tcp", to.String())
}

type gateState uint8

const (
	gateOpen    gateState = iota // it accepts
	gateHolding                  // it drops SYNs
	gateShut                     // it refuses
)

type gate struct {
	file       *os.File
	state      gateState
	at, client netip.AddrPort
}

// connectToGate answers the call, unless the kernel is to wait for the connection. It returns nil if it fails.
func (s *Sandbox) connectToGate(sock *takenSocket, to destination, state gateState) *gate {
	g, err := s.openGate(s.gateAddress(sock), state)
	if err != nil {
		sock.fail(err)
		return nil
	}
	var sa unix.Sockaddr = &unix.SockaddrInet6{Port: int(g.at.Port()), Addr: g.at.Addr().As16()}
	if sock.family == unix.AF_INET {
		sa = &unix.SockaddrInet4{Port: int(g.at.Port()), Addr: g.at.Addr().As4()}
	}
	_ = unix.SetsockoptInt(sock.fd, unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT, 0) // it would put the handshake off
	switch err := sock.startConnect(sa); {
	case err == nil:
		sock.call.Succeed()
	case !errors.Is(err, unix.EINPROGRESS):
		sock.fail(err)
		_ = g.file.Close()
		return nil
	case !sock.blocks():
		sock.call.Fail(unix.EINPROGRESS)
	default:
		// The call goes ahead. On a socket that is connecting, the kernel ignores its address and waits for the result,
		// with the usual timeouts and signals.
	}
	g.client = localAddr(sock.fd)
	s.gates.Store(pipe.AddressOf(g.at), to)
	return g
}

// gateAddress gives each gate the next of 65,536 loopback addresses, so that closed ones do not use up the ports.
func (s *Sandbox) gateAddress(sock *takenSocket) netip.Addr {
	source := localAddr(sock.fd).Addr()
	if sock.family == unix.AF_INET6 &&
		(sock.option(unix.SOL_IPV6, unix.IPV6_V6ONLY) == 1 || source.Is6() && !source.IsUnspecified()) {
		return netip.IPv6Loopback()
	}
	n := s.lastGate.Add(1)
	return netip.AddrFrom4([4]byte{127, 78, byte(n >> 8), byte(n)})
}

func (s *Sandbox) openGate(at netip.Addr, state gateState) (*gate, error) {
	file, sa, err := s.socket(unix.SOCK_STREAM, netip.AddrPortFrom(at, 0))
	if err != nil {
		return nil, err
	}
	g := &gate{file: file, state: state}
	err = withFD(file, func(fd int) error {
		if err := unix.Bind(fd, sa); err != nil {
			return err
		}
		g.at = localAddr(fd)
		if state == gateShut {
			return nil
		}
		if state == gateHolding {
			dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
			if err := errors.Join(
				unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll),
				unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
			); err != nil {
				return err
			}
		}
		return unix.Listen(fd, 1)
	})
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return g, nil
}

func (s *Sandbox) serveGate(ctx context.Context, g *gate, route Route, server dialResult) {
	defer s.gates.Delete(pipe.AddressOf(g.at))
	var client net.Conn
	err := server.err
	if err == nil && g.state == gateHolding {
		client, err = s.meet(ctx, g)
	} else if err == nil {
		client, err = accept(ctx, g.file, func(conn net.Conn) bool {
			return conn.RemoteAddr().String() == g.client.String()
		})
	}
	_ = g.file.Close()
	if err != nil {
		return // the process has been refused, or has given up
	}
	defer client.Close()
	defer pipe.CloseWith(ctx, client)()
	route.Serve(ctx, client, server.conn)
}

// meet completes the connection of a socket whose SYN a gate has dropped.
func (s *Sandbox) meet(ctx context.Context, g *gate) (net.Conn, error) {
	file, sa, err := s.socket(unix.SOCK_STREAM, g.at)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = withFD(file, func(fd int) error {
		return errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1), unix.Bind(fd, sa))
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, gateWait)
	defer cancel()
	return connect(ctx, file, g.client)
}

// accept returns the first connection to a listening socket that is wanted. Another process may have found the socket.
func accept(ctx context.Context, file *os.File, wanted func(net.Conn) bool) (net.Conn, error) {
	l, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	ctx, cancel := context.WithTimeout(ctx, gateWait)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		conn, err := l.Accept()
		if err != nil || wanted(conn) {
			return conn, err
		}
		_ = conn.Close()
	}
}
