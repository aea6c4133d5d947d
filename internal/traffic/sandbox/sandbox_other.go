//go:build !linux

package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

// A Sandbox cannot be made on this system. Its methods exist so that callers build everywhere.
type Sandbox struct{ names option.Names }

// New returns ErrUnsupported.
func New(opts Options) (*Sandbox, error) {
	return nil, fmt.Errorf("%w; start it yourself, and use record %s or replay %s",
		ErrUnsupported, opts.Names.Of(option.Upstream), opts.Names.Of(option.Target))
}

// IsolationRemedy returns the only remedy that there is.
func IsolationRemedy() string { return "use Linux" }

// ListenersOf returns nothing.
func ListenersOf([]int) []netip.AddrPort { return nil }

func (*Sandbox) Isolated() bool                              { return false }
func (*Sandbox) Start(Command) error                         { return ErrUnsupported }
func (*Sandbox) Run(context.Context, Command) error          { return ErrUnsupported }
func (*Sandbox) Done() <-chan struct{}                       { return nil }
func (*Sandbox) Err() error                                  { return ErrUnsupported }
func (*Sandbox) Output() string                              { return "" }
func (*Sandbox) Stop(time.Duration)                          {}
func (*Sandbox) SetClock(time.Duration)                      {}
func (*Sandbox) ClockErr() error                             { return ErrUnsupported }
func (*Sandbox) Refused() []netip.AddrPort                   { return nil }
func (*Sandbox) Ports() []uint16                             { return nil }
func (*Sandbox) Catch(Catcher)                               {}
func (*Sandbox) CatchErr() error                             { return ErrUnsupported }
func (*Sandbox) Listen(netip.AddrPort) (net.Listener, error) { return nil, ErrUnsupported }
func (*Sandbox) ReadOnly() []overlay.ReadOnly                { return nil }
func (*Sandbox) SeesOuterProcesses() bool                    { return false }
func (*Sandbox) OpenForWriting() []string                    { return nil }
func (*Sandbox) FilesFull() error                            { return nil }
func (*Sandbox) Share(string) error                          { return nil }
func (*Sandbox) closeAtStop(io.Closer)                       {}

func (*Sandbox) listenUDP(netip.AddrPort) (net.PacketConn, error) { return nil, ErrUnsupported }

func (*Sandbox) Dial(context.Context, netip.AddrPort) (net.Conn, error) { return nil, ErrUnsupported }

func (*Sandbox) WaitListener(context.Context, uint16, time.Duration) (netip.AddrPort, error) {
	return netip.AddrPort{}, ErrUnsupported
}
