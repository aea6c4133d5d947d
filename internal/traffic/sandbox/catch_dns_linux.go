package sandbox

import (
	"context"
	"os"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

const maxQuery = 1500

// overhear learns what a UDP socket is about to ask a DNS server.
//
// A resolver takes an answer only from its server's address, so the exchange cannot be relayed. Instead the socket is
// connected to a port of ours until its first query arrives. Then it is connected to the server, and the query is sent
// from it again. The answer goes straight to the resolver.
func (c *Catcher) overhear(sock *takenSocket, server destination) {
	// Connecting to the server first gives the socket the source address that it needs.
	if unix.Connect(sock.fd, server.sockaddr) != nil {
		return
	}
	ours, at, err := listenBeside(sock)
	if err != nil {
		return
	}
	theirs, err := unix.FcntlInt(uintptr(sock.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		_ = ours.Close()
		return
	}
	if unix.Connect(theirs, at) == nil {
		sock.call.Succeed()
	}
	c.Group.Go(func(context.Context) {
		const firstWait, nextWait = time.Second, 100 * time.Millisecond
		defer ours.Close()
		defer unix.Close(theirs)
		query := make([]byte, maxQuery)
		for wait := firstWait; ; wait = nextWait {
			_ = ours.SetReadDeadline(time.Now().Add(wait))
			n, err := ours.Read(query)
			if wait == firstWait {
				_ = unix.Connect(theirs, server.sockaddr) // it has worked before
			}
			if err != nil {
				return
			}
			c.noteQuery(query[:n], server.Address)
			_, _ = unix.Write(theirs, query[:n]) // on a failure the resolver asks again
		}
	})
}

// listenBeside returns a UDP socket at the IP address of sock, which receives only from sock.
func listenBeside(sock *takenSocket) (_ *os.File, at unix.Sockaddr, err error) {
	theirs, err := unix.Getsockname(sock.fd)
	if err != nil {
		return nil, nil, err
	}
	switch sa := theirs.(type) {
	case *unix.SockaddrInet4:
		at = &unix.SockaddrInet4{Addr: sa.Addr}
	case *unix.SockaddrInet6:
		at = &unix.SockaddrInet6{Addr: sa.Addr, ZoneId: sa.ZoneId}
	default:
		return nil, nil, unix.EAFNOSUPPORT
	}
	fd, err := unix.Socket(sock.family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if err = unix.Bind(fd, at); err == nil {
		err = unix.Connect(fd, theirs)
	}
	if err == nil {
		at, err = unix.Getsockname(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "queries"), at, nil
}

func (c *Catcher) noteQuery(query []byte, server pipe.Address) {
	var parser dnsmessage.Parser
	if header, err := parser.Start(query); err != nil || header.Response {
		return
	}
	if q, err := parser.Question(); err == nil && (q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA) {
		c.Lookup(strings.ToLower(strings.TrimSuffix(q.Name.String(), ".")), server)
	}
}
