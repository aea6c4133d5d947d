// Package sandbox runs a service under a supervisor, optionally cut off from the network, and finds its listener. Start
// with [New], then [Sandbox.Start] and [Sandbox.WaitListener], and end with [Sandbox.Stop]. It needs Linux; elsewhere
// New fails with [ErrUnsupported].
//
// The supervisor makes sure that no process outlives us. It is this same executable, started again under another name
// (supervisor_linux.go), and it starts each command on our behalf. It is a child subreaper, so a process that
// daemonises still remains its descendant. Those descendants are "the tree". The supervisor holds one end of a Unix
// control socket and we hold the other. When our end closes, because Stop was called or because we were killed, the
// supervisor kills the tree.
//
// An isolated sandbox starts the supervisor in new namespaces (isolate_linux.go). The user namespace lets an
// unprivileged user create the others. The network namespace has only a loopback interface, with a route that
// makes every IP address local, so no packet can leave. The mount namespace replaces resolv.conf, nsswitch.conf and
// hosts, so that names are resolved by [Sandbox.ServeNames]. The PID namespace keeps the tree from signalling other
// processes, and the kernel empties it when the supervisor exits. After this setup the supervisor drops its
// capabilities, so the service cannot undo any of it. The tree sees every file copy-on-write (files_linux.go); package
// overlay explains how.
//
// We stay outside the namespaces, but must send requests to the service and answer its calls. A socket belongs for life
// to the network namespace in which it was created, whichever process holds it. So we ask the supervisor to create a
// socket inside, and it passes the descriptor out over a Unix socket (SCM_RIGHTS). [Sandbox.Dial] and [Sandbox.Listen]
// then connect or bind that descriptor as usual (network_linux.go). A [Forward] uses the same means to let one port
// through to the host.
//
// The tree can have a wall clock of its own, isolated or not (clock_linux.go). Package clock explains how. For that the
// supervisor puts its commands under a seccomp filter, whose notifications come to us (watch_linux.go).
//
// The same filter shows us each connect (catch_linux.go). We take a duplicate of the caller's socket, and can connect
// it to a listener of our own in place of the address that it asked for.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

var (
	// ErrUnsupported is wrapped by New's error on a system other than Linux.
	ErrUnsupported = errors.New("starting a service with -- COMMAND needs Linux")

	// ErrNoIsolation is wrapped by New's error when the kernel refuses the namespaces.
	ErrNoIsolation = errors.New("the kernel refused to isolate the copy")
)

// MaskedProcRemedy is for a tree that [Sandbox.SeesOuterProcesses].
const MaskedProcRemedy = "the container masks parts of /proc, so a copy cannot have its own, and finds other " +
	"processes there under its ids; in Docker, add --security-opt systempaths=unconfined"

// Options configure a sandbox.
type Options struct {
	// Isolate gives the tree a network with nothing but loopback, and drops all its capabilities.
	Isolate bool
	// KeepRoot, when the caller is root, lets an isolated tree switch to other users and access their files. It grants
	// no capability over the network, and changes nothing for any other caller.
	KeepRoot bool
	// Files says where an isolated tree's files are not simply copy-on-write.
	Files overlay.Options
	// MoveClock gives the tree a wall clock that [Sandbox.SetClock] moves. Where that cannot be done New still
	// succeeds, and [Sandbox.ClockErr] says why. Unless the caller has CAP_SYS_ADMIN, a moved clock keeps set-user-ID
	// programs from gaining privileges, even in a tree that is not isolated.
	MoveClock bool
	// Catch lets [Sandbox.Catch] decide about the tree's connections. Where that cannot be done New still succeeds, and
	// [Sandbox.CatchErr] says why. It has the same effect on set-user-ID programs as MoveClock.
	Catch bool
	// Names are for messages and hints.
	Names option.Names
}

// A Command is a program to run in a sandbox.
type Command struct {
	Args []string // Args[0] is looked up in our PATH
	Env  []string // the whole environment, of which the last duplicate wins; nil means ours
	Dir  string   // empty means our working directory

	// Cgroup, if set, is the directory of an empty cgroup v2 for the command to start in. The supervisor removes it
	// after the tree, so that it is removed even if we are killed.
	Cgroup string

	// Stdin is the null device when nil.
	Stdin *os.File
	// Stdout and Stderr may be nil. An *os.File is passed to the command directly, so that a terminal is still a
	// terminal; all other output is also kept for [ExitError.Output]. Writes are never concurrent.
	Stdout, Stderr io.Writer
}

// An ExitError says how a command ended. For the service, even an exit with status 0 is reported as one.
type ExitError struct {
	Program string
	Code    int    // -1 after a signal
	Signal  string // empty after a normal exit
	Output  string // the last lines that it printed, not escaped
}

func (e *ExitError) Error() string {
	if e.Signal != "" {
		return fmt.Sprintf("%s was ended by a signal (%s)", e.Program, e.Signal)
	}
	return fmt.Sprintf("%s exited with status %d", e.Program, e.Code)
}

// A ListenerError says that the tree does not own exactly one loopback listener.
type ListenerError struct {
	Reason string
	Hint   string
	Absent bool // nothing listened in time, as opposed to several listeners or another process's
}

func (e *ListenerError) Error() string { return e.Reason + "\nhint: " + e.Hint }

func joinAddrs(addrs []netip.AddrPort) string {
	texts := make([]string, len(addrs))
	for i, a := range addrs {
		texts[i] = a.String()
	}
	return strings.Join(texts, ", ")
}
