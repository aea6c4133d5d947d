package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// Catch has c decide about the tree's connections from now on. It does nothing if [Sandbox.CatchErr] is not nil.
func (s *Sandbox) Catch(c Catcher) { s.catcher.Store(&c) }

// CatchErr is nil if the tree's connections can be caught, and otherwise says in one sentence why not.
func (s *Sandbox) CatchErr() error { return s.catchErr }

// mayTakeSockets tries on the supervisor what catching does to each process.
func (s *Sandbox) mayTakeSockets() error {
	fd, err := takeFD(s.pid, controlFD)
	if err != nil {
		return fmt.Errorf("the kernel does not let reprise take a child's socket (%w)", err)
	}
	return unix.Close(fd)
}

// connectionWatches are the system calls that can start a connection.
func (s *Sandbox) connectionWatches() []seccomp.Watch {
	fastOpen := func(flagsArg int) []seccomp.Rule {
		return []seccomp.Rule{{{Field: seccomp.Arg(flagsArg), Mask: unix.MSG_FASTOPEN, Value: unix.MSG_FASTOPEN}}}
	}
	always := []seccomp.Rule{{}}
	hasAddress := []seccomp.Rule{{{Field: seccomp.Arg(4), Mask: ^uint64(0), Not: true}}}
	return []seccomp.Watch{
		// These connect without calling connect. They get the errors of a kernel on which they are turned off, and so
		// programs fall back.
		{Syscall: unix.SYS_IO_URING_SETUP, Rules: always, Errno: unix.ENOSYS},
		{Syscall: unix.SYS_SENDTO, Rules: fastOpen(3), Errno: unix.EOPNOTSUPP},
		{Syscall: unix.SYS_SENDMSG, Rules: fastOpen(2), Errno: unix.EOPNOTSUPP},
		{Syscall: unix.SYS_SENDMMSG, Rules: fastOpen(3), Errno: unix.EOPNOTSUPP},

		{Syscall: unix.SYS_CONNECT, Rules: always, Handle: s.handleConnect},
		{Syscall: unix.SYS_SENDTO, Rules: hasAddress, Handle: s.handleSendTo},
	}
}

func (s *Sandbox) handleConnect(call *seccomp.Call) {
	catcher := s.catcher.Load()
	if catcher == nil {
		return
	}
	to, err := readAddress(call.Thread, call.Args[1], call.Args[2])
	if err != nil || to.Host == "" {
		catcher.failedToRead(call, err)
		return
	}
	sock, err := takeSocket(call)
	if err != nil {
		catcher.failedToRead(call, err)
		return
	}
	defer sock.close()
	switch {
	case to.IsUnix() != (sock.family == unix.AF_UNIX):
	case to.IsUnix():
		s.connectUnix(catcher, sock, to.Address)
	case !s.sharesNetwork(call.Thread):
	case sock.isTCP():
		s.connectTCP(catcher, sock, to)
	case sock.kind == unix.SOCK_DGRAM && IsSystem(to.Address) && catcher.Lookup != nil:
		catcher.overhear(sock, to)
	}
}

// failedToRead deals with a call that we may not inspect. For any other error the kernel has its own answer.
func (c *Catcher) failedToRead(call *seccomp.Call, err error) {
	if !errors.Is(err, os.ErrPermission) {
		return
	}
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", call.Thread))
	if call.Waiting() && !c.Unseen(strings.TrimSpace(string(name))) {
		call.Fail(unix.ECONNREFUSED)
	}
}

// sharesNetwork reports whether a thread is in the tree's network namespace, and not in one that it has made.
func (s *Sandbox) sharesNetwork(thread int) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", thread))
	ours, ourErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", s.pid))
	return err != nil || ourErr != nil || theirs == ours
}

// handleSendTo sees a datagram whose destination is given in the call.
func (s *Sandbox) handleSendTo(call *seccomp.Call) {
	catcher := s.catcher.Load()
	if catcher == nil {
		return
	}
	to, err := readAddress(call.Thread, call.Args[4], call.Args[5])
	switch {
	case err != nil:
	case to.IsUnix():
		own := func() bool { return s.ownsUnix(call.Thread, to.Address) }
		if catcher.Route(Attempt{To: to.Address, Own: own}).Refuse {
			call.Fail(unix.ECONNREFUSED)
		}
	case IsSystem(to.Address) && catcher.Lookup != nil:
		if query, err := readMemory(call.Thread, call.Args[1], min(call.Args[2], maxQuery)); err == nil {
			_ = catcher.lookUp(query, to.Address) // the socket is not connected, so we cannot answer
		}
	}
}

// A destination is the address in a system call. Its Host is empty unless it is that of IP or of a named Unix socket.
type destination struct {
	pipe.Address
	ip       netip.AddrPort // with its zone
	sockaddr unix.Sockaddr  // for IP
}
