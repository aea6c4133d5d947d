package sandbox

import (
	"context"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

const maxQuery = 1500

// overhear learns what a UDP socket is about to ask a DNS server.
//
// Some resolvers take an answer only from their server's address, so the exchange cannot be relayed. Instead the socket
// is connected to a port of ours until its first query arrives. Then it is connected to the server, and the query is
// sent from it again. The answer goes straight to the resolver.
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
		defer closeFD(theirs)
		query := make([]byte, maxQuery)
		reconnect := sync.OnceFunc(func() { _ = unix.Connect(theirs, server.sockaddr) }) // it has worked before
		defer reconnect()
		for wait := firstWait; ; wait = nextWait {
			_ = ours.SetReadDeadline(time.Now().Add(wait))
			n, err := ours.Read(query)
			if err != nil {
				return
			}
			// On a failure of either write, the resolver asks again.
			if answer := c.lookUp(query[:n], server.Address); answer != nil {
				_, _ = ours.Write(answer)
			} else {
				reconnect()
				_, _ = unix.Write(theirs, query[:n])
			}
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

// lookUp tells c.Lookup of a query, and returns the packed answer if it gives one.
func (c *Catcher) lookUp(packed []byte, server pipe.Address) []byte {
	var query dnsmessage.Message
	if query.Unpack(packed) != nil || query.Response || len(query.Questions) != 1 {
		return nil
	}
	q := query.Questions[0]
	if q.Type != dnsmessage.TypeA && q.Type != dnsmessage.TypeAAAA {
		return nil
	}
	addr := c.Lookup(strings.ToLower(strings.TrimSuffix(q.Name.String(), ".")), server)
	if !addr.IsValid() {
		return nil
	}
	answer := answerQuery(query, func(string) (netip.Addr, bool) { return addr, true })
	packed, _ = answer.Pack() // nil on a failure
	return packed
}
