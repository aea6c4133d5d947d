package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// A takenSocket is our own descriptor for the socket of a call that waits. What is done to it is done to the caller's.
type takenSocket struct {
	call         *seccomp.Call
	fd           int
	family, kind int
}

// takeSocket takes the socket that is a call's first argument.
func takeSocket(call *seccomp.Call) (*takenSocket, error) {
	fd, err := takeFD(call.Thread, int(int32(call.Args[0])))
	if err != nil {
		return nil, err
	}
	sock := &takenSocket{call: call, fd: fd}
	sock.family = sock.option(unix.SOL_SOCKET, unix.SO_DOMAIN)
	sock.kind = sock.option(unix.SOL_SOCKET, unix.SO_TYPE)
	if !call.Waiting() {
		sock.close()
		return nil, unix.ESRCH
	}
	return sock, nil
}

// takeFD duplicates a thread's descriptor into this process.
func takeFD(thread, fd int) (int, error) {
	const pidfdThread = unix.O_EXCL // since Linux 6.9
	pidfd, err := unix.PidfdOpen(thread, pidfdThread)
	if errors.Is(err, unix.EINVAL) {
		if process := statusNumbers(thread, "Tgid"); len(process) == 1 {
			pidfd, err = unix.PidfdOpen(process[0], 0)
		}
	}
	if err != nil {
		return -1, os.NewSyscallError("pidfd_open", err)
	}
	defer closeFD(pidfd)
	ours, err := unix.PidfdGetfd(pidfd, fd, 0)
	return ours, os.NewSyscallError("pidfd_getfd", err)
}

// statusNumbers returns the numbers in one line of a thread's status.
func statusNumbers(thread int, key string) (numbers []int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread)) // it may have ended
	_, rest, _ := strings.Cut(string(status), "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		if n, err := strconv.Atoi(field); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (t *takenSocket) close() { closeFD(t.fd) }

// closeFD closes a descriptor that has nothing to flush.
func closeFD(fd int) { _ = unix.Close(fd) }

// option returns an integer option, or -1.
func (t *takenSocket) option(level, name int) int {
	value, err := unix.GetsockoptInt(t.fd, level, name)
	if err != nil {
		return -1
	}
	return value
}

func (t *takenSocket) isTCP() bool {
	protocol := t.option(unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return t.kind == unix.SOCK_STREAM && (protocol == unix.IPPROTO_TCP || protocol == unix.IPPROTO_MPTCP)
}

func (t *takenSocket) flags() int {
	flags, _ := unix.FcntlInt(uintptr(t.fd), unix.F_GETFL, 0) // cannot fail on an open descriptor
	return flags
}

func (t *takenSocket) blocks() bool { return t.flags()&unix.O_NONBLOCK == 0 }

// startConnect connects without waiting, even if the socket blocks.
func (t *takenSocket) startConnect(to unix.Sockaddr) error {
	if flags := t.flags(); flags&unix.O_NONBLOCK == 0 {
		_, _ = unix.FcntlInt(uintptr(t.fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(t.fd), unix.F_SETFL, flags) }()
	}
	return unix.Connect(t.fd, to)
}

// fail answers the call with the error number in err.
func (t *takenSocket) fail(err error) {
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.ECONNREFUSED
	}
	t.call.Fail(errno)
}

// localAddr returns the IP address and port that a socket is bound to.
func localAddr(fd int) netip.AddrPort {
	sa, _ := unix.Getsockname(fd)
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

func readMemory(thread int, address, size uint64) ([]byte, error) {
	if size == 0 {
		return nil, unix.EINVAL
	}
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(data)}
	n, err := unix.ProcessVMReadv(thread, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	if err == nil && n < len(data) {
		err = unix.EFAULT
	}
	return data, err
}

// readAddress reads a struct sockaddr from a thread's memory.
func readAddress(thread int, address, size uint64) (to destination, _ error) {
	const familySize, minInet6, maxSize = 2, 24, 128
	raw, err := readMemory(thread, address, min(uint64(uint32(size)), maxSize))
	if err != nil || len(raw) <= familySize {
		return to, err
	}
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		to.Host = unixName(thread, raw[familySize:])
		return to, nil
	case family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		sa := &unix.SockaddrInet4{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [4]byte(raw[4:])}
		to.sockaddr = sa
		to.ip = netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case family == unix.AF_INET6 && len(raw) >= minInet6:
		sa := &unix.SockaddrInet6{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [16]byte(raw[8:])}
		ip := netip.AddrFrom16(sa.Addr).Unmap()
		if len(raw) >= unix.SizeofSockaddrInet6 && ip.IsLinkLocalUnicast() {
			sa.ZoneId = binary.NativeEndian.Uint32(raw[minInet6:])
			ip = ip.WithZone(strconv.Itoa(int(sa.ZoneId)))
		}
		to.sockaddr = sa
		to.ip = netip.AddrPortFrom(ip, uint16(sa.Port))
	}
	if to.ip.Port() != 0 {
		to.Address = pipe.AddressOf(to.ip)
	}
	return to, nil
}

// unixName returns a Unix socket's absolute path, or @ and its abstract name.
func unixName(thread int, raw []byte) string {
	if raw[0] == 0 {
		return "@" + string(raw[1:])
	}
	name, _, _ := bytes.Cut(raw, []byte{0})
	if name[0] == '/' {
		return path.Clean(string(name))
	}
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", thread)) // the thread's memory could be read, so this can too
	return path.Join("/", dir, string(name))
}
