package recorder

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/hostnames"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

// listen checks and binds every address in the options, before anything is stored or started.
func (s *session) listen(relay *capture.Relay) (dependencies []recording.Dependency, err error) {
	var targets []string
	if s.Command == nil {
		if relay.To, err = pipe.ParseOrigin(s.Upstream); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Names.Of(option.Upstream), err)
		}
		targets = append(targets, relay.To.String())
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
		to, err := parseDependency(url)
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
		s.relayed = append(s.relayed, to)
		targets = append(targets, to.origin())
		dependencies = append(dependencies, recording.Dependency{Listen: at.String(), URL: to.origin()})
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
func reaches(origin string, listeners []net.Listener) bool {
	_, to := pipe.SplitOrigin(origin)
	at, err := netip.ParseAddrPort(strings.Replace(to.String(), "localhost:", "127.0.0.1:", 1))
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

// serveRelays starts the dependencies' relays, and returns the proxy that they use.
func (s *session) serveRelays(h recording.Header) (*proxy.Proxy, error) {
	authority, err := proxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	relays := s.listeners[1:]
	p := &proxy.Proxy{
		Authority: authority,
		Limits:    httpmsg.Limits(h.Limits()),
		Direct:    s.Settings.Direct,
		Names:     s.Names,
		Next:      httpproxy.FromEnvironment().ProxyFunc(),
		Taps:      s.taps,
		Protocols: protocols.All,
		OnError: func(origin string, err error) {
			s.warnOnce(origin, fmt.Sprintf("a call to %s failed: %v", origin, err))
		},
		Relayed: func(called pipe.Origin) (pipe.Origin, bool) {
			for i, to := range s.relayed {
				if to.isWeb() && reaches(called.String(), relays[i:i+1]) {
					return to.web, true
				}
			}
			return called, false
		},
	}
	for i, to := range s.relayed {
		s.outbound.Serve(relays[i], func(ctx context.Context, conn net.Conn) { to.relay(ctx, p, conn) })
	}
	return p, nil
}

// catchOutbound has the command's connections recorded, and returns its environment. Where the kernel does not let them
// be caught, it falls back on proxy variables.
func (s *session) catchOutbound(p *proxy.Proxy) (env []string, err error) {
	if s.tempDir, err = proxy.NewDir(); err != nil {
		return nil, err
	}
	if s.box.CatchErr() == nil {
		s.catcher = &catcher{
			proxy:  p,
			names:  hostnames.New(hostnames.System(slices.Concat(os.Environ(), s.Command))),
			relays: s.listeners[1:],
			warn:   s.warnOnce,
		}
		s.catcher.start(s.box, s.outbound)
		return p.Authority.Mirror(s.tempDir, os.Environ())
	}
	if env, err = p.Authority.Trust(s.tempDir, os.Environ()); err != nil {
		return nil, err
	}
	s.uncaught = s.Names.Sprintf("only the HTTP calls that obey proxy variables are recorded, because %v\n"+
		"hint: in Docker, add --cap-add SYS_PTRACE; or record a database through %s LISTEN=URL",
		s.box.CatchErr(), option.Dependency)
	at, err := s.bind("the outbound proxy", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.outbound.Serve(s.listeners[len(s.listeners)-1], p.Serve)
	return proxy.Environment(s.tempDir, env, at)
}
