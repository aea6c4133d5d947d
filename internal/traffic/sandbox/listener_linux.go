package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/option"
)

const (
	pollEvery = 15 * time.Millisecond
	// settleTime is how long the listeners must stay the same. A service that opens its metrics port
	// just before its real one must not be taken to have only the first.
	settleTime = 200 * time.Millisecond
)

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// WaitListener waits until the tree has exactly one listener that loopback can reach, and returns the address to
// [Sandbox.Dial]. A wildcard listener counts, and all sockets on one port count as one listener. If port is not 0, it
// selects among several. WaitListener makes no connection.
//
// The error is a *ListenerError if there is no listener, if there are several, or if the listener belongs to a process
// outside the tree. It is an *ExitError if the service has exited.
func (s *Sandbox) WaitListener(ctx context.Context, port uint16, timeout time.Duration) (netip.AddrPort, error) {
	var last []tcpSocket
	deadline := time.Now().Add(timeout)
	since := time.Now()
	for {
		sockets, err := tcpSockets(s.pid, true)
		if err != nil && s.Err() == nil {
			return netip.AddrPort{}, fmt.Errorf("look for the listener: %w", err)
		}
		relevant := relevantListeners(sockets, port)
		if !slices.Equal(relevant, last) {
			last = relevant
			since = time.Now()
		}
		late := time.Now().After(deadline)
		picked := port != 0 && !slices.ContainsFunc(relevant, func(s tcpSocket) bool { return !s.owned })
		if len(relevant) > 0 && (picked || late || time.Since(since) >= settleTime) {
			return s.chooseListener(relevant)
		}
		if late {
			return netip.AddrPort{}, noListener(sockets, port, timeout, s.names)
		}
		select {
		case <-ctx.Done():
			return netip.AddrPort{}, context.Cause(ctx)
		case <-s.done:
			if port != 0 && len(relevant) > 0 && !relevant[0].owned {
				return s.chooseListener(relevant) // most likely why it died
			}
			return netip.AddrPort{}, s.Err()
		case <-time.After(pollEvery):
		}
	}
}

// relevantListeners returns, in order, every listener that loopback reaches on the given port, or
// else on a port where the tree has one.
func relevantListeners(sockets []tcpSocket, port uint16) []tcpSocket {
	reachable := func(s tcpSocket) bool { return s.local.Addr().IsLoopback() || s.local.Addr().IsUnspecified() }
	ports := map[uint16]bool{port: true}
	for _, s := range sockets {
		if port == 0 && s.owned && reachable(s) {
			ports[s.local.Port()] = true
		}
	}
	var relevant []tcpSocket
	for _, s := range sockets {
		if reachable(s) && ports[s.local.Port()] {
			relevant = append(relevant, s)
		}
	}
	slices.SortStableFunc(relevant, func(a, b tcpSocket) int { return a.local.Compare(b.local) })
	return relevant
}

func (s *Sandbox) chooseListener(relevant []tcpSocket) (netip.AddrPort, error) {
	var own []netip.AddrPort // the first of each port
	for _, sock := range relevant {
		samePort := func(a netip.AddrPort) bool { return a.Port() == sock.local.Port() }
		if sock.owned && !slices.ContainsFunc(own, samePort) {
			own = append(own, sock.local)
		}
	}
	if len(own) > 1 {
		return netip.AddrPort{}, &ListenerError{
			Reason: "the command has several listeners: " + joinAddrs(own),
			Hint:   "pick one with " + s.names.Of(option.Port),
		}
	}
	for _, sock := range relevant {
		if !sock.owned && (len(own) == 0 || overlap(sock.local.Addr(), own[0].Addr())) {
			return netip.AddrPort{}, &ListenerError{
				Reason: fmt.Sprintf("a process that the command did not start is listening on %s", sock.local),
				Hint:   "stop that process, or have the command listen on another port",
			}
		}
	}
	s.listened.Store(true)
	addr := own[0].Addr()
	port := own[0].Port()
	if addr.IsUnspecified() {
		if addr.Is4() || s.portTaken(netip.AddrPortFrom(loopback4, port)) {
			addr = loopback4
		} else {
			addr = netip.IPv6Loopback()
		}
	}
	return netip.AddrPortFrom(addr, port), nil
}

// overlap reports whether a connection meant for a listener at a could reach one at b.
func overlap(a, b netip.Addr) bool { return a == b || a.IsUnspecified() || b.IsUnspecified() }

// portTaken reports whether binding the address fails. That reveals whether an IPv6 wildcard listener also accepts
// IPv4, which the kernel's table does not show.
func (s *Sandbox) portTaken(at netip.AddrPort) bool {
	f, err := s.bind(unix.SOCK_STREAM, at)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, unix.EADDRINUSE) || errors.Is(err, unix.EACCES)
}

func noListener(sockets []tcpSocket, port uint16, waited time.Duration, names option.Names) error {
	var own []netip.AddrPort
	for _, s := range sockets {
		if s.owned {
			own = append(own, s.local)
		}
	}
	e := &ListenerError{
		Reason: fmt.Sprintf("the command opened no loopback listener in %s", waited),
		Hint:   "if it is slow to start, give a longer " + names.Of(option.StartTimeout),
		Absent: true,
	}
	if port != 0 {
		e.Reason = fmt.Sprintf("the command opened no loopback listener on port %d in %s", port, waited)
	}
	if len(own) > 0 {
		e.Reason += "; it listens on " + joinAddrs(own)
		e.Hint = "it must listen on a loopback or wildcard address, at the " + names.Of(option.Port) + " if one is given"
	}
	return e
}

// Ports lists the ports on which the tree listens at this moment.
func (s *Sandbox) Ports() []uint16 {
	sockets, _ := tcpSockets(s.pid, true) // fails only if the tree has exited
	var ports []uint16
	for _, sock := range sockets {
		if sock.owned {
			ports = append(ports, sock.local.Port())
		}
	}
	return ports
}
