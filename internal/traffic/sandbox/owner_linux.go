package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// owners remembers for a moment whether the tree owns the listener at an address, since finding out takes milliseconds.
type owners struct {
	mu    sync.Mutex
	since time.Time
	known map[listenerKey]bool
}

// A listenerKey is an address, with the file that is there if it is a path.
type listenerKey struct {
	at   pipe.Address
	file fileID
}

// check calls find unless it has done so lately. Nothing is remembered about an address at which no one listens.
func (o *owners) check(at listenerKey, find func() (owned, exists bool)) bool {
	const memory = time.Second
	o.mu.Lock()
	if time.Since(o.since) > memory {
		o.since = time.Now()
		o.known = map[listenerKey]bool{}
	}
	owned, known := o.known[at]
	o.mu.Unlock()
	if known {
		return owned
	}
	owned, exists := find()
	if exists {
		o.mu.Lock()
		o.known[at] = owned
		o.mu.Unlock()
	}
	return owned
}

// ownsTCP reports whether a connection to an address would reach one of the tree's listeners.
func (s *Sandbox) ownsTCP(to netip.AddrPort) bool {
	return s.owners.check(listenerKey{at: pipe.AddressOf(to)}, func() (owned, exists bool) {
		ip := to.Addr().WithZone("")
		if !s.isolated && !isLocal(ip) {
			return false, true
		}
		sockets, _ := tcpSockets(s.pid, true) // fails only if the tree has exited
		// The kernel prefers a listener at the very address, and then a wildcard of the same family.
		for _, reaches := range []func(netip.Addr) bool{
			func(at netip.Addr) bool { return at == ip || ip.IsUnspecified() && at.IsLoopback() },
			func(at netip.Addr) bool { return at.IsUnspecified() && at.Is4() == ip.Is4() },
			// A client that tries both families for localhost is after the same listener.
			func(at netip.Addr) bool {
				return at.IsUnspecified() || at.IsLoopback() && pipe.AddressOf(to).IsLoopback()
			},
		} {
			i := slices.IndexFunc(sockets, func(l tcpSocket) bool {
				return l.local.Port() == to.Port() && reaches(l.local.Addr())
			})
			if i >= 0 {
				return sockets[i].owned, true
			}
		}
		return false, false
	})
}

// isLocal reports whether ip is an address of this machine.
func isLocal(ip netip.Addr) bool {
	if ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	addrs, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addrs, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// ownsUnix reports whether a process of the tree has bound the Unix socket that a thread calls by this name.
func (s *Sandbox) ownsUnix(thread int, to pipe.Address) bool {
	target, isFile := identify(thread, to.Host)
	if to.Host[0] == '/' && !isFile {
		return false
	}
	return s.owners.check(listenerKey{at: to, file: target}, func() (owned, exists bool) {
		abstract := ""
		if !isFile {
			abstract = strings.ReplaceAll(to.Host, "\x00", "@") // as the table shows it
		}
		bound := boundUnixSockets(s.pid)
		for _, pid := range descendants(s.pid) {
			for inode := range socketInodes([]int{pid}) {
				if name, ok := bound[inode]; ok && (name == abstract || isFile && leadsTo(pid, name, to, target)) {
					return true, true
				}
			}
		}
		return false, isFile
	})
}

// A fileID tells files apart, even one that has taken over the inode of another.
type fileID struct {
	device, inode uint64
	changed       unix.Timespec
}

// identify returns the file that a thread finds at an absolute path.
func identify(thread int, name string) (_ fileID, exists bool) {
	if name[0] != '/' {
		return fileID{}, false
	}
	fd, err := openAs(thread, name)
	if err != nil {
		return fileID{}, false
	}
	defer closeFD(fd)
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	device := uint64(stat.Dev) //nolint:unconvert // it is narrower on some systems
	return fileID{device, stat.Ino, stat.Ctim}, err == nil
}

// leadsTo reports whether the socket that a process bound to name is the target. The kernel's table has only the name
// as it was given. If no file has that name any more, the process has renamed it or changed its directory.
func leadsTo(pid int, name string, to pipe.Address, target fileID) bool {
	if name[0] == '@' {
		return false
	}
	bound := unixName(pid, []byte(name))
	if file, exists := identify(pid, bound); exists {
		return file == target
	}
	if name[0] != '/' && strings.HasSuffix(to.Host, path.Join("/", name)) {
		return true
	}
	return path.Dir(bound) == path.Dir(to.Host) && !hasBoundName(pid, to.Host)
}

// hasBoundName reports whether any socket, in our network or in a process's, was bound under this name.
func hasBoundName(pid int, name string) bool {
	for _, pid := range []int{os.Getpid(), pid} {
		for _, bound := range boundUnixSockets(pid) {
			if bound == name {
				return true
			}
		}
	}
	return false
}

// boundUnixSockets returns the names of the Unix sockets in a process's network that can be called, by inode.
func boundUnixSockets(pid int) map[string]string {
	const stream, connected = "0001", "03"
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", pid)) // fails only if it has exited
	names := map[string]string{}
	for line := range strings.Lines(string(table)) {
		// Num RefCount Protocol Flags Type St Inode Path
		fields := strings.Fields(line)
		if len(fields) < 8 || fields[4] == stream && fields[5] == connected {
			continue
		}
		_, name, _ := strings.Cut(line, " "+fields[6]+" "+fields[7])
		names[fields[6]] = fields[7] + strings.TrimSuffix(name, "\n")
	}
	return names
}
