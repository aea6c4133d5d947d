package replay

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// catch has every connection of the copy routed.
func (l *listeners) catch() {
	catcher := sandbox.Catcher{
		Route: l.route,
		Group: l.server.Group(),
		Unseen: func(program string) bool {
			l.server.Answerer().UnexpectedConnection(program,
				"the kernel does not let reprise see this program's connections")
			return false
		},
	}
	if !l.box.Isolated() {
		// The real DNS server may no longer have a recorded name.
		catcher.Lookup = func(name string, _ pipe.Address) netip.Addr {
			if !l.directory.knows(name) {
				return netip.Addr{}
			}
			addr, _ := l.lookUp(name)
			return addr
		}
	}
	l.box.Catch(catcher)
}

// route decides what becomes of a connection. A forward comes first, then the copy's own listeners, then the recording.
func (l *listeners) route(a sandbox.Attempt) sandbox.Route {
	called := l.named(a.To)
	if f, ok := forwardFrom(l.forwards, called); ok && called.IsUnix() && a.Stream {
		return sandbox.Route{Dial: f.To.Dial, Serve: func(ctx context.Context, client, server net.Conn) {
			l.forward(ctx, client, server, called)
		}}
	} else if ok && !called.IsUnix() || l.serving[called.Normal()] {
		return sandbox.Route{} // one of our listeners is there
	}
	s := l.directory.find(called)
	if sandbox.IsSystem(called) && s == nil {
		return sandbox.Route{Refuse: called.IsUnix() && l.box.Isolated() && !a.Own()}
	}
	if l.isOwn(a, called, s) {
		l.noteOwn(called)
		return sandbox.Route{}
	}
	if s == nil && !called.IsUnix() {
		s = l.guess(called)
	}
	switch {
	case s != nil && s.origin == "":
		l.onUnreadable(s.unreadable)
		return sandbox.Route{Refuse: true}
	case s != nil && a.Stream:
		return sandbox.Route{Serve: func(_ context.Context, client, _ net.Conn) { l.answer(client, s, called) }}
	case l.box.Isolated() && !called.IsUnix():
		return sandbox.Route{} // the kernel refuses it, and the sandbox sees that
	case l.box.Isolated() || called != a.To || len(l.directory.namedAt(called.Port)) > 0:
		l.turnAway(called)
		return sandbox.Route{Refuse: true}
	case l.wasUnreachable(called):
		return sandbox.Route{Refuse: true}
	case called.IsUnix() || l.wasBypassed(called):
		return sandbox.Route{}
	}
	return l.passUnlessWeb(a)
}

// isOwn reports whether a connection is to one of the copy's listeners, and not to the recorded server s.
func (l *listeners) isOwn(a sandbox.Attempt, called pipe.Address, s *server) bool {
	ip, _ := called.IP()
	switch {
	case called.IsUnix():
	case l.box.Isolated() && !ip.IsLoopback() && !ip.IsUnspecified():
		// Every address is local there, so a wildcard listener of the copy would be found at all of them.
		if s != nil || slices.Contains(webPorts, called.Port) {
			return false
		}
	case s != nil && called != a.To:
		return false // the address is one that we gave to a recorded name
	}
	return a.Own()
}

// guess returns the server to answer as at an address that the recording does not have, or nil.
func (l *listeners) guess(called pipe.Address) *server {
	if l.wasUnreachable(called) || !l.box.Isolated() && l.wasBypassed(called) {
		return nil
	}
	// The copy may have got an IP address for a recorded name from elsewhere than us, as from the hosts file.
	if ip, isIP := called.IP(); isIP {
		named := l.directory.namedAt(called.Port)
		if slices.ContainsFunc(named, (*server).isWeb) {
			return anyWeb
		}
		for _, s := range named {
			if !l.box.Isolated() && resolvesTo(s.at.Host, ip) {
				return s
			}
		}
	}
	if slices.Contains(webPorts, called.Port) {
		return anyWeb
	}
	return nil
}

func resolvesTo(name string, ip netip.Addr) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap() == ip })
}

// passUnlessWeb lets a copy that is not isolated reach a server that the recording does not have. An HTTP request is
// still kept from it, and reported as an extra call.
func (l *listeners) passUnlessWeb(a sandbox.Attempt) sandbox.Route {
	return sandbox.Route{
		Dial: func(ctx context.Context) (net.Conn, error) {
			conn, err := a.Dial(ctx)
			if err != nil && ctx.Err() == nil {
				l.turnAway(a.To)
			}
			return conn, err
		},
		Serve: func(ctx context.Context, clientConn, serverConn net.Conn) {
			client := pipe.Peek(clientConn)
			server := pipe.Peek(serverConn)
			if proxy.SpeaksHTTP(client, server) {
				_ = server.Close()
				l.answer(client, anyWeb, a.To)
			} else {
				pipe.Splice(ctx, client, server)
			}
		},
	}
}

// forwardFrom returns the forward that takes connections to an address.
func forwardFrom(forwards []sandbox.Forward, called pipe.Address) (sandbox.Forward, bool) {
	for _, f := range forwards {
		if f.From.Port == called.Port && (!called.IsUnix() || canonical(f.From) == canonical(called)) {
			return f, true
		}
	}
	return sandbox.Forward{}, false
}

// isForwarded reports whether the copy reaches a real server in place of the one that a recorded call went to.
func (p *Plan) isForwarded(op *recording.Operation) bool {
	_, forwarded := p.forwardOf(op.Destination)
	return forwarded
}

// forwardOf returns the forward that stands for the server at an origin.
func (p *Plan) forwardOf(origin string) (sandbox.Forward, bool) {
	_, at := pipe.SplitOrigin(origin)
	for _, relay := range p.rec.Dependencies {
		if _, to := pipe.SplitOrigin(relay.URL); to.Normal() == at.Normal() {
			_, at = pipe.SplitOrigin("tcp://" + relay.Listen)
		}
	}
	return forwardFrom(p.forwards, at)
}

// answer plays a recorded server on a connection that the copy made to called.
func (l *listeners) answer(conn net.Conn, s *server, called pipe.Address) {
	answerer := l.server.Answerer()
	origin := ""
	switch {
	case s.origin == "":
		l.onUnreadable(s.unreadable)
		return
	case s.isWeb() && s.unreadable != "":
		answerer = partlyReadable{answerer, func() { l.onUnreadable(s.unreadable) }}
	case s.unreadable != "":
		l.onUnreadable(s.unreadable)
		origin = s.origin
	case !s.isWeb():
		origin = s.origin
	}
	l.server.Respond(calledConn{pipe.Fast(conn), called}, protocols.Responder(s.origin), origin, answerer)
}

// partlyReadable answers for a server that was also called in a protocol that cannot be read, such as gRPC.
type partlyReadable struct {
	proto.Answerer
	onUnreadable func()
}

func (p partlyReadable) UnexpectedConnection(string, string) { p.onUnreadable() }

// A calledConn has the address that the client called as its own.
type calledConn struct {
	net.Conn
	called pipe.Address
}

func (c calledConn) LocalAddr() net.Addr { return c.called }

func (c calledConn) CloseWrite() error {
	pipe.CloseWrite(c.Conn)
	return nil
}

func (l *listeners) turnAway(at pipe.Address) {
	const maxRefused = 256
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.turnedAway) < maxRefused && !slices.Contains(l.turnedAway, at) {
		l.turnedAway = append(l.turnedAway, at)
	}
}

// noteOwn withdraws the refusal of an address at which the copy has since come to listen.
func (l *listeners) noteOwn(at pipe.Address) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turnedAway = slices.DeleteFunc(l.turnedAway, func(refused pipe.Address) bool { return refused == at })
}

// wasUnreachable reports whether the recorded service failed to connect to an address too.
func (l *listeners) wasUnreachable(at pipe.Address) bool {
	if l.directory.didNotResolve(at.Host) {
		return true
	}
	return l.summary.Network != nil && slices.ContainsFunc(l.summary.Network.Unreachable, func(text string) bool {
		return l.directory.same(at, parseAddress(text))
	})
}

// wasBypassed reports whether the recorded service used this port or socket without being recorded.
func (l *listeners) wasBypassed(at pipe.Address) bool {
	return slices.ContainsFunc(l.summary.Bypassed, func(text string) bool {
		bypassed := parseAddress(text)
		return bypassed.Port == at.Port && (!at.IsUnix() || l.directory.same(at, bypassed))
	})
}

// parseAddress reads what [pipe.Address.String] wrote.
func parseAddress(text string) pipe.Address {
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "@") {
		return pipe.Address{Host: text}
	}
	_, at := pipe.SplitOrigin("tcp://" + text)
	return at
}

// refused lists the addresses at which the copy found nothing listening. It leaves out those where the recorded service
// found the same, and the copy's own ports, which it or the setup command may have tried too early. It also
// leaves out ::1 for a port that is served, or already listed, at 127.0.0.1, since a client tries both for localhost.
func (l *listeners) refused(ownPorts []uint16) []pipe.Address {
	var all, list []pipe.Address
	for _, at := range l.box.Refused() {
		all = append(all, l.named(pipe.AddressOf(at)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range append(all, l.turnedAway...) {
		onIPv4 := l.serving[at.Normal()] || slices.Contains(list, at.Normal())
		harmless := at.IsLoopback() && (at.Host == "::1" && onIPv4 || slices.Contains(ownPorts, at.Port))
		if !harmless && !l.wasUnreachable(at) && !sandbox.IsSystem(at) && !slices.Contains(list, at) {
			list = append(list, at)
		}
	}
	return list
}
