package sandbox

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// numberedEntries lists the names in dir that are numbers.
func numberedEntries(dir string) ([]int, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// descendants lists the processes below root, parents first. Processes come and go while it reads,
// so one that cannot be read is left out.
func descendants(root int) []int {
	pids, _ := numberedEntries("/proc")
	children := map[int][]int{}
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which may itself hold spaces and brackets.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 2 {
			continue
		}
		if parent, err := strconv.Atoi(string(fields[1])); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	tree := []int{root}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
		delete(children, tree[i])
	}
	return tree[1:]
}

func signalTree(root int, sig syscall.Signal) {
	for _, pid := range descendants(root) {
		_ = syscall.Kill(pid, sig) // it may have ended since
	}
}

// socketInodes returns the inodes of the sockets that the processes hold.
func socketInodes(pids []int) map[string]bool {
	inodes := map[string]bool{}
	for _, pid := range pids {
		fds, _ := numberedEntries(fmt.Sprintf("/proc/%d/fd", pid))
		for _, fd := range fds {
			link, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
			if inode, ok := strings.CutPrefix(link, "socket:["); ok {
				inodes[strings.TrimSuffix(inode, "]")] = true
			}
		}
	}
	return inodes
}

// OpenForWriting lists the paths of the files that the tree can write through a descriptor at this moment.
func (s *Sandbox) OpenForWriting() (paths []string) {
	for _, pid := range descendants(s.pid) {
		fds, _ := numberedEntries(fmt.Sprintf("/proc/%d/fd", pid))
		for _, fd := range fds {
			// The link's own mode shows how the file was opened.
			link := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
			info, err := os.Lstat(link)
			target, _ := os.Readlink(link)
			if err == nil && info.Mode()&0o200 != 0 && strings.HasPrefix(target, "/") {
				paths = append(paths, target)
			}
		}
	}
	return paths
}

// A tcpSocket is a row of the kernel's table.
type tcpSocket struct {
	local, remote netip.AddrPort
	listening     bool
	owned         bool // by the tree
}

// tcpSockets reads the TCP tables of the network namespace of the process root. The kernel lists listeners first, so
// with listenersOnly it stops early.
func tcpSockets(root int, listenersOnly bool) ([]tcpSocket, error) {
	return tcpSocketsOf(root, listenersOnly, func() []int { return descendants(root) })
}

// ListenersOf returns where the given processes listen, in the network of the first.
func ListenersOf(pids []int) (addrs []netip.AddrPort) {
	if len(pids) == 0 {
		return nil
	}
	sockets, _ := tcpSocketsOf(pids[0], true, func() []int { return pids }) // it may have ended
	for _, s := range sockets {
		if s.owned {
			addrs = append(addrs, s.local)
		}
	}
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return slices.Compact(addrs)
}

func tcpSocketsOf(root int, listenersOnly bool, owners func() []int) ([]tcpSocket, error) {
	const stateListen = "0A"
	var sockets []tcpSocket
	var inodes []string
	for _, table := range []string{"tcp", "tcp6"} {
		f, err := os.Open(fmt.Sprintf("/proc/%d/net/%s", root, table))
		if table == "tcp6" && errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		rows := bufio.NewScanner(f)
		rows.Scan() // the heading
		for rows.Scan() {
			fields := strings.Fields(rows.Text())
			if len(fields) < 10 {
				continue
			}
			s := tcpSocket{
				local:     parseProcAddr(fields[1]),
				remote:    parseProcAddr(fields[2]),
				listening: fields[3] == stateListen,
			}
			if listenersOnly && !s.listening {
				break
			}
			sockets = append(sockets, s)
			inodes = append(inodes, fields[9])
		}
		if err := errors.Join(rows.Err(), f.Close()); err != nil {
			return nil, err
		}
	}
	// Read the descriptors after the table, so that a socket which the tree has just created is not attributed to
	// another process.
	owned := socketInodes(owners())
	for i, inode := range inodes {
		sockets[i].owned = owned[inode]
	}
	return sockets, nil
}

// parseProcAddr reads ADDRESS:PORT in hex, where the address is 32-bit words in the machine's order.
func parseProcAddr(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	addr, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}
