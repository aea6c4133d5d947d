package sandbox

import (
	"context"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A Catcher decides what becomes of the connections that the tree tries to make. Its functions are called concurrently,
// while the calling thread waits.
type Catcher struct {
	// Route is asked about each TCP connection and each Unix socket. It is not asked about UDP.
	Route func(Attempt) Route
	// Group runs the connections that Route takes.
	Group *pipe.Group
	// Unseen is told of a program whose call the kernel does not let us read. The call goes ahead if it returns true.
	Unseen func(program string) (allow bool)
	// Lookup, if set, is told of the names that the tree asks a DNS server for over UDP. It may return an IPv4
	// address to answer with, in place of that server. The resolvers of glibc and Go accept such an answer.
	Lookup func(name string, server pipe.Address) netip.Addr
}

// An Attempt is a process's request for a connection.
type Attempt struct {
	To pipe.Address
	// Stream is false for a Unix socket of datagrams or packets, which can only be left alone or refused.
	Stream bool
	// Own reports whether a process of the tree listens at To.
	Own func() bool
	// Dial makes the connection as the process would have: from its address, and to a Unix socket as its user.
	Dial func(context.Context) (net.Conn, error)
}

// A Route says what to do with an [Attempt]. The zero value leaves it alone.
type Route struct {
	// Refuse fails it with ECONNREFUSED.
	Refuse bool
	// Dial, if set, is called before the process is connected. If it fails, so does the attempt.
	Dial func(context.Context) (net.Conn, error)
	// Serve is given the other end of the process's socket, and the result of Dial. Both are closed when it returns.
	Serve func(ctx context.Context, client, server net.Conn)
}

// systemSockets are where the C library and the service manager have a process look up names and users, log, and report
// its state. An entry that ends in a slash is a directory.
var systemSockets = []string{
	"/run/nscd/", "/run/nslcd/", "/run/systemd/", "/run/dbus/", "/run/avahi-daemon/", "/run/samba/winbindd/",
	"/run/rpcbind.sock", "/run/uuidd/", "/run/setrans/", "/run/.heim_org.h5l.kcm-socket", "/var/lib/sss/pipes/",
	"/dev/log", "/run/syslog", "/run/log", "@/org/freedesktop/", "@/run/systemd/", "@/var/run/nscd/",
}

// IsSystem reports whether a is a DNS server, or one of the operating system's own sockets. No program chooses to
// depend on those, and each does without them.
func IsSystem(a pipe.Address) bool {
	const dnsPort = 53
	if !a.IsUnix() {
		return a.Port == dnsPort
	}
	name := a.Host
	if strings.HasPrefix(name, "/var/run/") {
		name = strings.TrimPrefix(name, "/var")
	}
	for _, pattern := range []string{"/run/user/*/bus", "/run/user/*/systemd/*", "/tmp/dbus-*", "@/tmp/dbus-*"} {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return slices.ContainsFunc(systemSockets, func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, "/") && strings.HasPrefix(name, entry)
	})
}
