package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The names under which this executable is started again. Its control socket is descriptor 3.
const (
	isolatorName     = "reprise-isolator"
	rootIsolatorName = "reprise-root-isolator"
	supervisorName   = "reprise-supervisor"
	controlFD        = 3
	selfPath         = "/proc/self/exe"
)

// init turns this process into the isolator or the supervisor if it was started under one of those names. So any
// program that links this package, a test included, can be its own supervisor.
func init() {
	if slices.Equal(os.Args, []string{selfPath, clockProbeArg}) {
		fmt.Print(time.Now().Unix())
		unix.Exit(0)
	}
	if len(os.Args) != 1 || !slices.Contains([]string{isolatorName, rootIsolatorName, supervisorName}, os.Args[0]) {
		return
	}
	// Capabilities, a seccomp filter and the parent-death signal belong to a thread.
	runtime.LockOSThread()
	file := os.NewFile(controlFD, "control")
	conn, err := net.FileConn(file)
	control, ok := conn.(*net.UnixConn)
	if err != nil || !ok {
		os.Exit(2)
	}
	switch os.Args[0] {
	case isolatorName:
		err = isolate(control, nil)
	case rootIsolatorName:
		err = isolate(control, rootCapabilities)
	default:
		err = supervise(control)
	}
	if err != nil {
		_ = send(control, message{op: opFailed, text: []byte(err.Error())})
	}
	runtime.KeepAlive(file)
	// With os.Exit the race detector would sleep for a second, and nothing here needs flushing.
	unix.Exit(0)
}

type supervisor struct {
	control *net.UnixConn
	waiting map[int]func(syscall.WaitStatus) // by process id
	cgroups []string
	// copyStarted keeps a command that ends before the copy starts from being reported as the end of the tree.
	copyStarted bool
}

// supervise serves the control socket until it closes, and then kills the tree.
func supervise(control *net.UnixConn) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if err := closeOnExec(); err != nil {
		return err
	}
	children := make(chan os.Signal, 1)
	stops := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// A copy that signals its whole process group must not kill its supervisor.
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	requests := make(chan message)
	go func() {
		defer close(requests)
		for {
			p, err := receive(control)
			if err != nil {
				return
			}
			requests <- p
		}
	}()

	s := supervisor{control: control, waiting: map[int]func(syscall.WaitStatus){}}
	defer s.removeCgroups()
	defer s.killTree()
	if err := send(control, message{op: opReady}); err != nil {
		return err
	}
	for {
		select {
		case p, open := <-requests:
			if !open {
				return nil
			}
			s.serve(p)
		case <-children:
			if s.reap() && s.copyStarted {
				_ = send(control, message{op: opEmpty}) // a closed socket shows up in requests
			}
		}
	}
}

// closeOnExec keeps the copy from inheriting any descriptor that our caller left open, since one of them could be a
// socket of the outer network.
func closeOnExec() error {
	fds, err := numberedEntries("/proc/self/fd")
	for _, fd := range fds {
		if fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func (s *supervisor) serve(p message) {
	defer p.closeFiles()
	if len(p.files) == 0 {
		return
	}
	reply, err := unixConn(p.files[0])
	if err != nil {
		return
	}
	switch {
	case p.op == opSpawn && len(p.files) == 4:
		s.spawn(reply, p.files[1:])
		return
	case p.op == opFilter:
		installFilter(reply)
	case p.op == opSocket && len(p.text) == 2:
		answer := message{op: opReady}
		family := int(p.text[0])
		kind := int(p.text[1])
		if fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
			answer = message{op: opFailed, text: []byte(err.Error())}
		} else {
			answer.files = []*os.File{os.NewFile(uintptr(fd), "socket")}
		}
		_ = send(reply, answer)
		answer.closeFiles()
	}
	_ = reply.Close()
}

// spawn starts a command and, when it ends, sends its status and closes reply.
func (s *supervisor) spawn(reply *net.UnixConn, stdio []*os.File) {
	var req spawnRequest
	if err := gob.NewDecoder(reply).Decode(&req); err != nil {
		_ = reply.Close()
		return
	}
	pid, err := s.start(req, stdio)
	var answer spawnReply
	if err != nil && !errors.As(err, &answer.Errno) {
		answer.Errno = syscall.EINVAL
	}
	enc := gob.NewEncoder(reply)
	_ = enc.Encode(answer)
	if err != nil {
		_ = reply.Close()
		return
	}
	s.copyStarted = s.copyStarted || req.IsCopy
	s.waiting[pid] = func(status syscall.WaitStatus) {
		_ = enc.Encode(status)
		_ = reply.Close()
	}
}

func (s *supervisor) start(req spawnRequest, stdio []*os.File) (pid int, err error) {
	sys := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if req.Cgroup != "" {
		s.cgroups = append(s.cgroups, req.Cgroup)
		dir, err := os.Open(req.Cgroup)
		if err != nil {
			return 0, err
		}
		defer dir.Close()
		sys.UseCgroupFD = true
		sys.CgroupFD = int(dir.Fd())
	}
	return syscall.ForkExec(req.Path, req.Args, &syscall.ProcAttr{
		Dir:   req.Dir,
		Env:   req.Env,
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   sys,
	})
}

func (s *supervisor) removeCgroups() {
	for _, dir := range s.cgroups {
		_ = unix.Rmdir(dir) // our caller tries too, and can report a failure
	}
}

// reap collects every child that has ended and reports whether none is left.
func (s *supervisor) reap() (empty bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		if notify := s.waiting[pid]; notify != nil {
			delete(s.waiting, pid)
			notify(status)
		}
	}
}

// killTree repeats because a process can fork between being listed and being killed. After five seconds it gives up on
// a process that it may not signal, such as a command run through sudo.
func (s *supervisor) killTree() {
	if os.Getpid() == 1 {
		return // the kernel empties a PID namespace when its first process ends
	}
	deadline := time.Now().Add(5 * time.Second)
	for !s.reap() && time.Now().Before(deadline) {
		signalTree(os.Getpid(), syscall.SIGKILL)
		time.Sleep(2 * time.Millisecond)
	}
}
