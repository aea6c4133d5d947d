package sandbox

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxRefused bounds the number of addresses remembered.
const maxRefused = 256

// openRefusalWatchers returns raw sockets that receive only the segment with which TCP refuses a
// connection: RST and ACK, with sequence number 0. Without them a call that found nothing listening
// would leave no trace.
func openRefusalWatchers() ([]*os.File, error) {
	var files []*os.File
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		// An IPv4 raw socket sees the IP header first, an IPv6 one does not.
		headerLength := unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}
		if family == unix.AF_INET6 {
			headerLength = unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
		}
		filter := []unix.SockFilter{
			headerLength,
			{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: 13}, // load the TCP flags
			{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0x14, Jf: 3},    // RST and ACK, or else drop
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: 4},  // load the sequence number
			{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0, Jf: 1},       // 0, or else drop
			{Code: unix.BPF_RET, K: 128},                           // accept
			{Code: unix.BPF_RET, K: 0},                             // drop
		}
		fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
		if err != nil && family == unix.AF_INET6 {
			break // a kernel without IPv6
		}
		if err == nil {
			err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
				&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
		}
		if err != nil {
			return nil, fmt.Errorf("watch for refused connections: %w", err)
		}
		files = append(files, os.NewFile(uintptr(fd), "refusals"))
	}
	return files, nil
}

// refusals collects the addresses at which a connection was refused.
type refusals struct {
	mu      sync.Mutex
	sockets []syscall.RawConn
	seen    map[netip.AddrPort]bool
}

// watch reads f until it is closed.
func (r *refusals) watch(f *os.File) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	r.sockets = append(r.sockets, raw)
	go func() {
		_ = raw.Read(func(fd uintptr) bool {
			r.collect(fd)
			return false
		})
	}()
	return nil
}

func (r *refusals) collect(fd uintptr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var buf [128]byte
	for {
		_, from, err := unix.Recvfrom(int(fd), buf[:], 0)
		if err != nil {
			return
		}
		var at netip.AddrPort
		switch from := from.(type) {
		case *unix.SockaddrInet4:
			tcp := buf[(buf[0]&0x0f)*4:] // after the IP header
			at = netip.AddrPortFrom(netip.AddrFrom4(from.Addr), binary.BigEndian.Uint16(tcp))
		case *unix.SockaddrInet6:
			at = netip.AddrPortFrom(netip.AddrFrom16(from.Addr), binary.BigEndian.Uint16(buf[:]))
		}
		if r.seen == nil {
			r.seen = map[netip.AddrPort]bool{}
		}
		if len(r.seen) < maxRefused {
			r.seen[at] = true
		}
	}
}

// Refused lists, for an isolated sandbox, the addresses inside it at which a TCP connection has found nothing
// listening. It may be called after Stop.
func (s *Sandbox) Refused() []netip.AddrPort {
	r := &s.refusals
	for _, raw := range r.sockets {
		_ = raw.Control(r.collect) // fails once Stop has closed the socket
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Keys(r.seen), netip.AddrPort.Compare)
}
