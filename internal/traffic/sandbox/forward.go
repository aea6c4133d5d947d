package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A Forward is an exception to the isolation: a connection to From inside reaches To on the host.
type Forward struct {
	// From is a Unix socket, or a port with no host, which stands for that port at any address.
	From pipe.Address
	To   pipe.Address
}

// ParseForward reads FROM=TO. FROM is a port or a Unix socket, and TO is IP:PORT or a Unix socket. It does not check
// the destination: see [Forward.Check].
func ParseForward(text string) (Forward, error) {
	fromText, toText, _ := strings.Cut(text, "=")
	f := Forward{From: parseSocket(fromText), To: parseSocket(toText)}
	if port, err := strconv.ParseUint(fromText, 10, 16); err == nil {
		f.From.Port = uint16(port)
	}
	if to, err := netip.ParseAddrPort(toText); err == nil && to.Port() != 0 {
		f.To = pipe.AddressOf(to)
	}
	if f.From == (pipe.Address{}) || f.To == (pipe.Address{}) {
		return Forward{}, fmt.Errorf("%q is not PORT=IP:PORT, such as 5432=127.0.0.1:55432; "+
			"either side may also be the absolute path of a Unix socket", text)
	}
	return f, nil
}

// parseSocket returns the Unix socket that text names, or else the zero address.
func parseSocket(text string) pipe.Address {
	switch {
	case len(text) < 2:
	case text[0] == '/':
		return pipe.Address{Host: path.Clean(text)}
	case text[0] == '@':
		return pipe.Address{Host: text}
	}
	return pipe.Address{}
}

// Check refuses a forward that leaves this machine.
func (f Forward) Check(names option.Names) error {
	if ip, _ := f.To.IP(); !ip.IsLoopback() && !f.To.IsUnix() {
		return fmt.Errorf("%s %s does not lead to a loopback address", names.Of(option.Forward), f)
	}
	return nil
}

// Entrance names From for a message, such as "port 5432".
func (f Forward) Entrance() string {
	if f.From.IsUnix() {
		return "socket " + f.From.Host
	}
	return fmt.Sprintf("port %d", f.From.Port)
}

func (f Forward) String() string {
	return strings.TrimPrefix(f.From.String(), ":") + "=" + f.To.String()
}

// ListenEverywhere listens on a port at every address of an isolated sandbox. The caller closes the listener.
func (s *Sandbox) ListenEverywhere(port uint16) (net.Listener, error) {
	if !s.Isolated() {
		return nil, errNotIsolated
	}
	if l, err := s.Listen(netip.AddrPortFrom(netip.IPv6Unspecified(), port)); err == nil {
		return l, nil
	}
	return s.Listen(netip.AddrPortFrom(netip.IPv4Unspecified(), port))
}
