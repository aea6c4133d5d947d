// Package sandbox runs a supervised copy of a service and finds its listener.
//
// Start with [New], then [Sandbox.Start] and [Sandbox.WaitListener], and end with [Sandbox.Stop].
//
// The copy's parent is a supervisor: this same executable, started again. It adopts every orphan of
// the tree and holds one end of a control socket. When the other end closes, whether we closed it or
// were killed, it kills the tree.
//
// An isolated sandbox also has its own user, network, PID and mount namespaces. An unprivileged
// process may not enter those, so the supervisor makes sockets inside and passes them out, and
// [Sandbox.Dial] and [Sandbox.Listen] use them.
//
// It needs Linux. Elsewhere New returns [ErrUnsupported].
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
)

var (
	// ErrUnsupported is wrapped by New's error on a system other than Linux.
	ErrUnsupported = errors.New("starting a service with -- COMMAND needs Linux")

	// ErrNoIsolation is wrapped by New's error when the kernel refuses the namespaces.
	ErrNoIsolation = errors.New("the kernel refused to isolate the copy")
)

// Options configure a sandbox.
type Options struct {
	// Isolate gives the tree a network with nothing but loopback, and takes every capability away.
	Isolate bool
	// KeepRoot leaves an isolated tree of root's the power to become other users and to reach their
	// files. It gives none over the network, and changes nothing for another caller.
	KeepRoot bool
	// Names are for messages and hints.
	Names option.Names
}

// A Command is a program to run in a sandbox.
type Command struct {
	Args []string // Args[0] is looked up in our PATH
	Env  []string // the whole environment, of which the last duplicate wins; nil means ours
	Dir  string   // empty means our working directory

	// Cgroup, if set, is the directory of an empty cgroup v2 for the command to start in.
	// The supervisor removes it after the tree, so that it goes even if we are killed.
	Cgroup string

	// Stdin is the null device when nil.
	Stdin *os.File
	// Stdout and Stderr may be nil. An *os.File is handed over as it is, so that a terminal stays
	// one; all other output is also kept for [ExitError.Output]. Writes are never concurrent.
	Stdout, Stderr io.Writer
}

// An ExitError says how a command ended. For the copy, even status 0 is one.
type ExitError struct {
	Program string
	Code    int    // -1 after a signal
	Signal  string // empty after a normal exit
	Output  string // the last of what it printed, unescaped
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
	Absent bool // nothing listened in time, as opposed to too much or the wrong owner
}

func (e *ListenerError) Error() string { return e.Reason + "\nhint: " + e.Hint }

// A Connection is an open TCP connection that a process of the tree holds.
type Connection struct {
	Local, Remote netip.AddrPort
	Inbound       bool // accepted on one of the tree's listeners
	Internal      bool // made to one of the tree's listeners
}

func joinAddrs(addrs []netip.AddrPort) string {
	texts := make([]string, len(addrs))
	for i, a := range addrs {
		texts[i] = a.String()
	}
	return strings.Join(texts, ", ")
}
