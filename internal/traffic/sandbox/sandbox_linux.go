package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox/clock"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

var errSupervisorGone = errors.New("the supervisor has exited")

// A Sandbox holds one copy and whatever it starts. Its methods are safe for concurrent use.
type Sandbox struct {
	isolated   bool
	names      option.Names
	supervisor *exec.Cmd
	pid        int // the supervisor's
	control    *net.UnixConn
	refusals   refusals
	output     output
	files      files
	clock      *clock.Clock // nil if the tree has the real clock
	clockErr   error        // why it has

	catcher  atomic.Pointer[Catcher]
	catchErr error
	owners   owners
	gates    sync.Map // the destination that each open gate stands for, by its pipe.Address
	lastGate atomic.Uint32

	started, listened atomic.Bool
	empty             chan struct{} // closed when the tree has no process left
	done              chan struct{} // closed once exit is set
	exit              error

	stop    sync.Once
	mu      sync.Mutex
	closers []io.Closer
}

// New makes an empty sandbox, so that the caller can listen for the copy's calls before the copy starts. The caller
// must call Stop.
func New(opts Options) (*Sandbox, error) {
	s, err := startSupervisor(opts)
	if err != nil {
		return nil, err
	}
	clockErr := errors.New("the clock was not asked to move")
	if opts.MoveClock {
		clockErr = s.moveClock(s.wantedWatches(opts))
		if clockErr == nil {
			return s, nil
		}
		// A seccomp filter cannot be taken off, so we start again without one.
		s.Stop(0)
		if s, err = startSupervisor(opts); err != nil {
			return nil, err
		}
	}
	s.clockErr = clockErr
	if watches := s.wantedWatches(opts); watches != nil {
		s.catchErr = cmp.Or(s.catchErr, s.watch(watches, true))
	}
	return s, nil
}

// wantedWatches returns the watches other than the clock's. It sets s.catchErr if they do not catch connections.
func (s *Sandbox) wantedWatches(opts Options) []seccomp.Watch {
	s.catchErr = errors.New("connections were not asked to be caught")
	if opts.Catch {
		s.catchErr = s.mayTakeSockets()
	}
	if s.catchErr != nil {
		return s.renameWatches()
	}
	return append(s.connectionWatches(), s.renameWatches()...)
}

func startSupervisor(opts Options) (*Sandbox, error) {
	control, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	// In a session of its own, the tree gets no Ctrl-C from the terminal: we choose when it stops.
	cmd := &exec.Cmd{
		Path:        selfPath,
		Args:        []string{supervisorName},
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	failure := errors.New("start the supervisor")
	if opts.Isolate {
		err = setIsolation(cmd, opts)
		failure = ErrNoIsolation
	}
	if err == nil {
		err = cmd.Start()
	}
	_ = theirs.Close()
	if err != nil {
		_ = control.Close()
		if errors.Is(err, syscall.ENOSPC) {
			return nil, fmt.Errorf("%w: a limit on namespaces, such as user.max_user_namespaces, is reached", failure)
		}
		return nil, fmt.Errorf("%w: %w", failure, errors.Unwrap(err))
	}
	s := &Sandbox{
		isolated:   opts.Isolate,
		names:      opts.Names,
		supervisor: cmd,
		pid:        cmd.Process.Pid,
		control:    control,
		empty:      make(chan struct{}),
		done:       make(chan struct{}),
	}
	if opts.Isolate {
		if err := s.buildFiles(opts.Files); err != nil {
			s.Stop(0)
			return nil, err
		}
		err = s.awaitReady() // the isolator reports first, and then the supervisor that it execs
	}
	if err == nil {
		err = s.awaitReady()
	}
	if err != nil {
		s.Stop(0)
		return nil, fmt.Errorf("%w: %w", failure, err)
	}
	go func() {
		_, _ = receive(control) // opEmpty, or the end of the supervisor
		close(s.empty)
	}()
	return s, nil
}

func (s *Sandbox) awaitReady() error {
	p, err := receive(s.control)
	if err != nil {
		return errSupervisorGone
	}
	if p.op != opReady {
		return errors.New(string(p.text))
	}
	for _, f := range p.files {
		s.closeAtStop(f)
		err = errors.Join(err, s.refusals.watch(f))
	}
	return err
}

// Isolated reports whether the copy has a network of its own.
func (s *Sandbox) Isolated() bool { return s.isolated }

// request sends p and returns the socket on which its answer comes.
func (s *Sandbox) request(p message) (*net.UnixConn, error) {
	reply, theirs, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.files = append([]*os.File{theirs}, p.files...)
	if err := send(s.control, p); err != nil {
		_ = reply.Close()
		return nil, errSupervisorGone
	}
	return reply, nil
}

// isUsersKey finds the user's key in an environment. A service has no use for it, and may print what it is given.
func isUsersKey(entry string) bool { return strings.HasPrefix(entry, secret.KeyVariable+"=") }

// spawn starts c and returns a function that waits for it to end.
func (s *Sandbox) spawn(c Command, out *output, isCopy bool) (wait func() *ExitError, err error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no command to start")
	}
	// exec.Cmd finds the program and removes duplicates from the environment.
	lookup := exec.Command(c.Args[0])
	if lookup.Err != nil {
		return nil, lookup.Err
	}
	lookup.Env = c.Env
	lookup.Dir = c.Dir
	req := spawnRequest{
		Path:   lookup.Path,
		Dir:    c.Dir,
		Args:   c.Args,
		Env:    slices.DeleteFunc(lookup.Environ(), isUsersKey),
		Cgroup: c.Cgroup,
		IsCopy: isCopy,
	}

	stdio := []*os.File{c.Stdin}
	if c.Stdin == nil {
		if stdio[0], err = os.Open(os.DevNull); err != nil {
			return nil, err
		}
		defer stdio[0].Close()
	}
	for _, w := range []io.Writer{c.Stdout, c.Stderr} {
		if len(stdio) == 2 && c.Stdout == nil && w == nil {
			stdio = append(stdio, stdio[1]) // one pipe keeps the two in the order written
			break
		}
		f, release, err := out.attach(w)
		if err != nil {
			return nil, err
		}
		defer release()
		stdio = append(stdio, f)
	}
	reply, err := s.request(message{op: opSpawn, files: stdio})
	if err != nil {
		return nil, err
	}
	var answer spawnReply
	dec := gob.NewDecoder(reply)
	if gob.NewEncoder(reply).Encode(req) != nil || dec.Decode(&answer) != nil {
		err = errSupervisorGone
	} else if answer.Errno != 0 {
		err = answer.Errno
	}
	if err != nil {
		_ = reply.Close()
		return nil, fmt.Errorf("%s: %w", c.Args[0], err)
	}
	return func() *ExitError {
		defer reply.Close()
		var status syscall.WaitStatus
		if dec.Decode(&status) != nil {
			status = syscall.WaitStatus(syscall.SIGKILL) // it was killed when the supervisor died
		}
		exit := &ExitError{Program: c.Args[0], Code: status.ExitStatus()}
		if status.Signaled() {
			exit.Signal = status.Signal().String()
		}
		return exit
	}, nil
}

// Start starts the copy. It may be called once.
func (s *Sandbox) Start(c Command) error {
	wait, err := s.spawn(c, &s.output, true)
	if err != nil {
		return fmt.Errorf("start the command: %w", err)
	}
	s.started.Store(true)
	go func() {
		exit := wait()
		// A daemon's first process exits with status 0, while its children go on serving.
		if exit.Code == 0 && (!s.listened.Load() || len(s.Ports()) > 0) {
			<-s.empty
		}
		s.output.drain(250 * time.Millisecond)
		exit.Output = s.output.last()
		s.exit = exit
		close(s.done)
	}()
	return nil
}

// Run runs another command beside the copy and waits for it. A status other than 0 is an *ExitError. When ctx ends
// first, the command keeps running until Stop.
func (s *Sandbox) Run(ctx context.Context, c Command) error {
	out := new(output)
	wait, err := s.spawn(c, out, false)
	if err != nil {
		return err
	}
	ended := make(chan *ExitError, 1)
	go func() { ended <- wait() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case exit := <-ended:
		out.drain(time.Second)
		if exit.Code == 0 {
			return nil
		}
		exit.Output = out.last()
		return exit
	}
}

// Done is closed when the copy has ended.
func (s *Sandbox) Done() <-chan struct{} { return s.done }

// Err is nil until Done is closed, and then an *ExitError.
func (s *Sandbox) Err() error {
	select {
	case <-s.done:
		return s.exit
	default:
		return nil
	}
}

// Output returns the last lines that the copy has printed, unescaped.
func (s *Sandbox) Output() string { return s.output.last() }

func (s *Sandbox) closeAtStop(c io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, c)
}

// Stop sends SIGTERM to the whole tree, waits up to grace for it to end, and kills what is left. When
// it returns, the tree is gone. Further calls wait for the first.
func (s *Sandbox) Stop(grace time.Duration) {
	s.stop.Do(func() {
		if s.started.Load() && grace > 0 {
			signalTree(s.pid, syscall.SIGTERM)
			select {
			case <-s.empty:
			case <-time.After(grace):
			}
		}
		_ = s.control.Close()
		// If someone killed the supervisor itself, its process group is the best remaining handle. WNOWAIT leaves it
		// unreaped, so its process id cannot be reused before the kill.
		for errors.Is(unix.Waitid(unix.P_PID, s.pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
		_ = syscall.Kill(-s.pid, syscall.SIGKILL)
		_ = s.supervisor.Wait()
		if s.started.Load() {
			<-s.done
		}
		s.Refused() // reads the last refusals before their sockets are closed
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range s.closers {
			_ = c.Close()
		}
	})
}
