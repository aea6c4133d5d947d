package recorder

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

// listen checks and binds every address in the options, before anything is stored or started.
func (s *session) listen(relay *capture.Relay) (dependencies []recording.Dependency, err error) {
	var targets []pipe.Origin
	if s.Command == nil {
		if relay.To, err = pipe.ParseOrigin(s.Upstream); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Names.Of(option.Upstream), err)
		}
		targets = append(targets, relay.To)
	}
	if _, err := s.bind(s.Names.Of(option.Listen), s.Listen); err != nil {
		return nil, err
	}
	name := s.Names.Of(option.Dependency)
	for _, text := range s.Dependencies {
		address, url, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("%s takes LISTEN=URL, such as 127.0.0.1:9000=https://pay.example.com", name)
		}
		to, err := pipe.ParseOrigin(url)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		at, err := s.bind(name, address)
		if err != nil {
			return nil, err
		}
		if !at.Addr().IsLoopback() || strings.HasSuffix(":"+address, ":0") {
			return nil, fmt.Errorf("%s: %q must be a fixed loopback address, "+
				"since the service is pointed at it in replay too", name, address)
		}
		targets = append(targets, to)
		dependencies = append(dependencies, recording.Dependency{Listen: at.String(), URL: to.String()})
	}
	for _, to := range targets {
		if reaches(to, s.listeners) {
			return nil, fmt.Errorf("%s is where the recorder itself listens, so requests would loop for ever", to)
		}
	}
	return dependencies, nil
}

func (s *session) bind(name, address string) (netip.AddrPort, error) {
	l, err := pipe.Listen(name, address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	s.listeners = append(s.listeners, l)
	return addrOf(l), nil
}

func addrOf(l net.Listener) netip.AddrPort {
	at := l.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

// reaches reports whether a connection to the origin would reach one of the listeners.
func reaches(to pipe.Origin, listeners []net.Listener) bool {
	at, err := netip.ParseAddrPort(strings.Replace(to.Address(), "localhost:", "127.0.0.1:", 1))
	return err == nil && serves(listeners, at)
}

// serves reports whether a connection to at would reach one of the listeners.
func serves(listeners []net.Listener, at netip.AddrPort) bool {
	ip := at.Addr().Unmap()
	for _, l := range listeners {
		bound := addrOf(l)
		sameHost := bound.Addr() == ip || ip.IsUnspecified() || bound.Addr().IsUnspecified() && ip.IsLoopback()
		if sameHost && bound.Port() == at.Port() {
			return true
		}
	}
	return false
}

func (s *session) closeListeners() {
	for _, l := range s.listeners {
		_ = l.Close() // a pipe.Group may have closed it already
	}
}

// serveOutbound starts the dependencies' relays and the proxy, and returns the command's environment.
func (s *session) serveOutbound(h recording.Header) ([]string, error) {
	p := &proxy.Proxy{
		Limits: httpmsg.Limits(h.Limits()),
		Direct: s.Settings.Direct,
		Names:  s.Names,
		Next:   httpproxy.FromEnvironment().ProxyFunc(),
		Taps:   s.taps,
		OnError: func(origin string, err error) {
			s.warnOnce(origin, fmt.Sprintf("a call to %s failed: %v", origin, err))
		},
	}
	relays := s.listeners[1:]
	targets := make([]pipe.Origin, len(h.Dependencies))
	p.Relayed = func(called pipe.Origin) (pipe.Origin, bool) {
		for i, to := range targets {
			if reaches(called, relays[i:i+1]) {
				return to, true
			}
		}
		return called, false
	}
	for i, d := range h.Dependencies {
		to, err := pipe.ParseOrigin(d.URL)
		if err != nil {
			return nil, err
		}
		targets[i] = to
	}
	for i, to := range targets {
		s.outbound.Serve(relays[i], func(ctx context.Context, conn net.Conn) { p.Relay(ctx, conn, to) })
	}
	if s.Command == nil || s.InboundOnly {
		return nil, nil
	}
	var err error
	if p.Authority, err = proxy.NewAuthority(); err != nil {
		return nil, err
	}
	at, err := s.bind("the outbound proxy", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.outbound.Serve(s.listeners[len(s.listeners)-1], p.Serve)
	if s.tempDir, err = proxy.NewDir(); err != nil {
		return nil, err
	}
	env, err := proxy.Environment(s.tempDir, os.Environ(), at)
	if err != nil {
		return nil, err
	}
	return p.Authority.Trust(s.tempDir, env)
}
