package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/traffic/option"
)

// A Forward is an exception to the isolation: a connection to Port at any address inside reaches To on the host.
type Forward struct {
	Port uint16
	To   netip.AddrPort
}

// ParseForward reads PORT=IP:PORT. It does not check the destination: see [Forward.Check].
func ParseForward(text string) (Forward, error) {
	portText, toText, _ := strings.Cut(text, "=")
	port, portErr := strconv.ParseUint(portText, 10, 16)
	to, toErr := netip.ParseAddrPort(toText)
	if portErr != nil || toErr != nil || port == 0 || to.Port() == 0 {
		return Forward{}, fmt.Errorf("%q is not PORT=IP:PORT, such as 5432=127.0.0.1:55432", text)
	}
	return Forward{Port: uint16(port), To: to}, nil
}

// Check refuses a forward that leaves this machine.
func (f Forward) Check(names option.Names) error {
	if !f.To.Addr().IsLoopback() {
		return fmt.Errorf("%s %s does not lead to a loopback address", names.Of(option.Forward), f)
	}
	return nil
}

func (f Forward) String() string { return fmt.Sprintf("%d=%s", f.Port, f.To) }

// Forward opens f in an isolated sandbox until Stop.
func (s *Sandbox) Forward(f Forward) error {
	if !s.Isolated() {
		return errNotIsolated
	}
	if err := f.Check(s.names); err != nil {
		return err
	}
	l, err := s.Listen(netip.AddrPortFrom(netip.IPv6Unspecified(), f.Port))
	if err != nil {
		if l, err = s.Listen(netip.AddrPortFrom(netip.IPv4Unspecified(), f.Port)); err != nil {
			return err
		}
	}
	s.closeAtStop(l)
	go func() {
		for {
			inside, err := l.Accept()
			if err != nil {
				return
			}
			go splice(inside, f.To)
		}
	}()
	return nil
}

// splice joins inside to a new connection until both directions have ended.
func splice(inside net.Conn, to netip.AddrPort) {
	defer inside.Close()
	outside, err := net.DialTimeout("tcp", to.String(), 10*time.Second)
	if err != nil {
		return
	}
	defer outside.Close()
	copyHalf := func(dst, src net.Conn) {
		if _, err := io.Copy(dst, src); err != nil {
			_ = dst.Close()
		} else if tcp, ok := dst.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}
	done := make(chan struct{})
	go func() {
		copyHalf(outside, inside)
		close(done)
	}()
	copyHalf(inside, outside)
	<-done
}
