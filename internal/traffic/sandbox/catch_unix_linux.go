package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// unixGatePrefix starts the abstract name of the listener that a caught Unix socket is connected to.
const unixGatePrefix = "@reprise-"

func (s *Sandbox) connectUnix(catcher *Catcher, sock *takenSocket, to pipe.Address) {
	stream := sock.kind == unix.SOCK_STREAM
	if peer, err := unix.Getpeername(sock.fd); err == nil && stream {
		if peer, ok := peer.(*unix.SockaddrUnix); ok && strings.HasPrefix(peer.Name, unixGatePrefix) {
			sock.call.Succeed() // a signal has made the thread repeat a call that we had carried out
		}
		return
	}
	meant, throughGate := s.gates.Load(to)
	if throughGate {
		to = meant.(destination).Address
	}
	thread := sock.call.Thread
	route := catcher.Route(Attempt{
		To:     to,
		Stream: stream,
		Own:    func() bool { return s.ownsUnix(thread, to) },
		Dial:   func(context.Context) (net.Conn, error) { return dialAs(thread, to) },
	})
	if route.Refuse {
		sock.call.Fail(unix.ECONNREFUSED)
	}
	if route.Serve == nil || !stream {
		return
	}
	server, err := dialWhenFree(sock, route)
	if err != nil {
		sock.fail(err)
		return
	}
	closeServer := func() {
		if server != nil {
			_ = server.Close()
		}
	}
	at := pipe.Address{Host: unixGatePrefix + rand.Text()}
	client, err := s.connectToUnixGate(sock, at)
	if err != nil {
		closeServer()
		sock.fail(err)
		return
	}
	s.gates.Store(at, destination{Address: to})
	sock.call.Succeed()
	catcher.Group.Go(func(ctx context.Context) {
		defer s.gates.Delete(at)
		defer closeServer()
		defer client.Close()
		defer pipe.CloseWith(ctx, client)()
		route.Serve(ctx, client, server)
	})
}

// dialWhenFree calls route.Dial, if there is one. If the socket blocks, it waits for room in the server's backlog.
func dialWhenFree(sock *takenSocket, route Route) (net.Conn, error) {
	for route.Dial != nil {
		server, err := route.Dial(context.Background())
		if !errors.Is(err, unix.EAGAIN) || !sock.blocks() || !sock.call.Waiting() {
			return server, err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil, nil
}

// connectToUnixGate connects the socket to a new listener, and returns the other end.
func (s *Sandbox) connectToUnixGate(sock *takenSocket, at pipe.Address) (net.Conn, error) {
	file, err := s.newSocket(unix.AF_UNIX, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sa := &unix.SockaddrUnix{Name: at.Host}
	err = withFD(file, func(fd int) error {
		if err := errors.Join(unix.Bind(fd, sa), unix.Listen(fd, 8)); err != nil {
			return err
		}
		return sock.startConnect(sa)
	})
	if err != nil {
		return nil, err
	}
	return accept(context.Background(), file, func(conn net.Conn) bool {
		return withFD(conn.(*net.UnixConn), func(fd int) error {
			peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
			if err == nil && int(peer.Pid) != os.Getpid() {
				return os.ErrPermission
			}
			return err
		}) == nil
	})
}

// openAs returns an O_PATH descriptor for a path as a thread sees it, with its own root and mounts.
func openAs(thread int, path string) (int, error) {
	root, err := openRoot(thread)
	if err != nil {
		return -1, err
	}
	defer closeFD(root)
	return openIn(root, path)
}

func openRoot(thread int) (int, error) {
	return unix.Open(fmt.Sprintf("/proc/%d/root", thread), unix.O_PATH|unix.O_CLOEXEC, 0)
}

func openIn(root int, path string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(root, path, how)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EXDEV) {
		return unix.Openat(root, "."+path, int(how.Flags), 0)
	}
	return fd, err
}

// dialAs connects to a Unix socket as a thread's user, who is then the one that the file's permissions apply to and
// that the server sees, as in PostgreSQL's peer authentication.
func dialAs(thread int, to pipe.Address) (conn net.Conn, err error) {
	root, err := openRoot(thread)
	if err != nil {
		return nil, err
	}
	defer closeFD(root)
	err = asUserOf(thread, func() error {
		name := to.Host
		if name[0] == '/' {
			fd, err := openIn(root, name)
			if err != nil {
				return err
			}
			defer closeFD(fd)
			name = fmt.Sprintf("/proc/self/fd/%d", fd)
		}
		conn, err = net.Dial("unix", name)
		return err
	})
	return conn, err
}

// asUserOf calls do with the effective user and groups of a thread. Only root can have started a process with others.
func asUserOf(thread int, do func() error) error {
	const effective = 1
	uids := statusNumbers(thread, "Uid")
	gids := statusNumbers(thread, "Gid")
	if len(uids) <= effective || len(gids) <= effective {
		return unix.ESRCH
	}
	if os.Geteuid() != 0 || uids[effective] == 0 && gids[effective] == os.Getegid() {
		return do()
	}
	ownGID := os.Getegid()
	ownGroups, err := os.Getgroups()
	if err != nil {
		return err
	}
	groups := statusNumbers(thread, "Groups")
	result := make(chan error)
	go func() {
		// The system calls, unlike the library's functions, change this thread alone.
		runtime.LockOSThread()
		err := errors.Join(setGroups(gids[effective], groups), setEffective(unix.SYS_SETRESUID, uids[effective]))
		if err == nil {
			err = do()
		}
		if errors.Join(setEffective(unix.SYS_SETRESUID, 0), setGroups(ownGID, ownGroups)) == nil {
			runtime.UnlockOSThread() // otherwise the thread ends with this goroutine
		}
		result <- err
	}()
	return <-result
}

func setEffective(syscall uintptr, id int) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(syscall, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}

func setGroups(gid int, groups []int) error {
	ids := make([]uint32, len(groups))
	for i, group := range groups {
		ids[i] = uint32(group)
	}
	first := unsafe.Pointer(unsafe.SliceData(ids))
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(ids)), uintptr(first), 0)
	if errno != 0 {
		return errno
	}
	return setEffective(unix.SYS_SETRESGID, gid)
}
