package replay

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// listeners are where a copy's calls are answered. The copy's connections are caught as they were by the recorder
// (connect.go). Where the kernel refuses that, an isolated copy finds a listener at each recorded address, and any
// other copy is given proxy variables. So is the copy of a service that was recorded through them.
type listeners struct {
	env       []string // for the copy
	box       *sandbox.Sandbox
	server    *answer.Server
	authority *proxy.Authority
	directory *directory
	forwards  []sandbox.Forward
	summary   recording.Summary
	// relayed has the dependency behind each of the recorder's relays, by its port.
	relayed map[uint16]pipe.Address
	close   func()

	// relayForward joins the two ends of a forwarded connection.
	relayForward func(context.Context, proxy.Link)
	// onUnreadable is called when the copy connects to a server whose traffic the recorder could not read.
	onUnreadable func(origin string)

	mu sync.Mutex
	// reserved has the ports that the copy or a forward may need at every address.
	reserved map[uint16]bool
	serving  map[pipe.Address]bool
	// addrs and hosts map each name that the copy has looked up to its address, and back.
	addrs map[string]netip.Addr
	hosts map[string]string
	// turnedAway has the addresses that we have refused, as opposed to the kernel.
	turnedAway []pipe.Address
}

var (
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// webPorts are answered at every host, so that a call to a new one is reported with its path.
	webPorts = []uint16{80, 443}
	// anyWeb stands for whatever server a request names.
	anyWeb = &server{origin: "http://"}
)

const (
	// isolatedProxyPort is above the ports that the kernel assigns, so a copy has no reason to use it.
	isolatedProxyPort = 61873
	maxNames          = 2048
)

func (r *run) openListeners(box *sandbox.Sandbox) (_ *listeners, err error) {
	authority, err := proxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	dir, err := proxy.NewDir()
	if err != nil {
		return nil, err
	}
	r.directory.addNetwork(r.rec.Summary.Network, r.opts.Environ)
	l := &listeners{
		box: box,
		server: answer.NewServer(answer.ServerOptions{
			Answerer:   r.book,
			NewSession: r.book.NewSession,
			Limits:     r.rec.Limits(),
			TLS: func(host string) *tls.Config {
				return authority.ServerConfig(host, r.directory.aliases(host)...)
			},
		}),
		authority:    authority,
		directory:    &r.directory,
		forwards:     r.forwards,
		summary:      r.rec.Summary,
		relayForward: r.forwardRelay(authority),
		onUnreadable: r.unreadable.noteTried,
		relayed:      map[uint16]pipe.Address{},
		reserved:     map[uint16]bool{r.opts.Port: true},
		serving:      map[pipe.Address]bool{},
		addrs:        map[string]netip.Addr{},
		hosts:        map[string]string{},
	}
	l.close = sync.OnceFunc(func() {
		l.server.Close()
		_ = os.RemoveAll(dir) // it holds nothing secret
	})
	defer func() {
		if err != nil {
			l.close()
		}
	}()

	if l.env, err = authority.Trust(dir, r.opts.Environ); err != nil {
		return nil, err
	}
	if err := box.Share(dir); err != nil {
		return nil, err
	}
	for _, relay := range r.rec.Dependencies {
		if err := l.serveRelay(relay); err != nil {
			return nil, r.opts.Names.Errorf("stand in for %s %s=%s: %w", option.Dependency, relay.Listen, relay.URL, err)
		}
	}
	for _, f := range l.forwards {
		if err := l.serveForward(f); err != nil {
			return nil, fmt.Errorf("%s %s: %w", r.opts.Names.Of(option.Forward), f, err)
		}
	}
	if r.hadProxyVariables() || box.CatchErr() != nil && !box.Isolated() {
		if err := l.serveProxy(dir); err != nil {
			return nil, err
		}
	}
	switch {
	case box.CatchErr() == nil:
		l.catch()
	case box.Isolated():
		l.serveAddresses(r.Plan)
		r.warnUncaught(box.CatchErr())
	default:
		r.warnUncaught(box.CatchErr())
	}
	if box.Isolated() {
		err = box.ServeNames(l.lookUp)
	}
	return l, err
}

// hadProxyVariables reports whether the service's calls were recorded through proxy variables. It may rely on them.
func (p *Plan) hadProxyVariables() bool {
	caught := p.rec.Summary.Network != nil
	return p.rec.Source == recording.Relay && p.rec.StartedService && !caught && p.Outbound > 0
}

// warnUncaught says which recorded servers cannot be answered for, if any.
func (r *run) warnUncaught(why error) {
	for _, s := range r.directory.servers {
		isRelayed := func(d recording.Dependency) bool { return d.URL == s.origin }
		if (s.at.IsUnix() || !r.isolated && !s.isWeb()) && !slices.ContainsFunc(r.rec.Dependencies, isRelayed) {
			r.warnf("the copy's calls to %s cannot be answered, because %v", s.at, why)
		}
	}
}

// serveProxy listens as a proxy, and adds the variables that lead to it to l.env.
func (l *listeners) serveProxy(dir string) error {
	var port uint16
	if l.box.Isolated() {
		port = isolatedProxyPort
	}
	listener, err := l.box.Listen(netip.AddrPortFrom(loopback, port))
	if err != nil {
		return err
	}
	at := listener.Addr().(*net.TCPAddr).AddrPort()
	l.serving[pipe.AddressOf(at)] = true
	l.server.Serve(listener, protocols.Responder(anyWeb.origin), "")
	l.env, err = proxy.Environment(dir, l.env, at)
	return err
}

// serveRelay listens where the recorder's relay to a dependency did, unless that port is forwarded.
func (l *listeners) serveRelay(relay recording.Dependency) error {
	host, port := splitOrigin("http://" + relay.Listen)
	_, to := pipe.SplitOrigin(relay.URL)
	l.relayed[port] = to
	if _, forwarded := forwardFrom(l.forwards, pipe.Address{Host: host, Port: port}); forwarded {
		return nil
	}
	addr, err := netip.ParseAddr(host)
	// A recording is not trusted to open a port to other machines.
	if err != nil || !addr.IsLoopback() && (addr.IsUnspecified() || !l.box.Isolated()) {
		addr = loopback
	}
	at := netip.AddrPortFrom(addr, port)
	listener, err := l.box.Listen(at)
	if err != nil {
		return err
	}
	l.serving[pipe.AddressOf(at).Normal()] = true
	if s := l.directory.find(to); s != nil && s.origin == "" {
		l.server.Group().Serve(listener, func(context.Context, net.Conn) { l.onUnreadable(s.unreadable) })
		return nil
	}
	l.server.Serve(listener, protocols.Responder(relay.URL), relay.URL)
	return nil
}

// serveForward listens on a forwarded port. A forwarded socket is caught instead.
func (l *listeners) serveForward(f sandbox.Forward) error {
	if f.From.IsUnix() {
		return l.box.CatchErr()
	}
	listener, err := l.box.ListenEverywhere(f.From.Port)
	if err != nil {
		return err
	}
	l.reserved[f.From.Port] = true
	l.server.Group().Serve(listener, func(ctx context.Context, client net.Conn) {
		if server, err := f.To.Dial(ctx); err == nil {
			defer server.Close()
			l.forward(ctx, client, server, l.named(pipe.AddressOf(client.LocalAddr().(*net.TCPAddr).AddrPort())))
		}
	})
	return nil
}

// forward relays a connection that the copy made to an address, under the address that the recording has for it.
func (l *listeners) forward(ctx context.Context, client, server net.Conn, called pipe.Address) {
	if relayed, ok := l.relayed[called.Port]; ok && called.IsLoopback() {
		called = relayed
	} else if s := l.directory.find(called); s != nil {
		called = s.at
	}
	l.relayForward(ctx, proxy.Link{Client: client, Server: server, To: called, Fixed: true})
}

// serveAddresses listens at each recorded IP address, for a copy whose connections cannot be caught.
func (l *listeners) serveAddresses(p *Plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, service := range p.services {
		_, port := splitOrigin(service.origin)
		l.reserved[port] = true
	}
	for _, s := range l.directory.servers {
		for _, host := range append(slices.Clip(l.directory.hosts[s.at.Host]), s.at.Host) {
			if addr, err := netip.ParseAddr(host); err == nil {
				l.tryListen(netip.AddrPortFrom(addr, s.at.Port), s)
			}
		}
	}
}

// tryListen ignores errors. Where it cannot listen, the copy's connection is refused, and that is reported.
func (l *listeners) tryListen(at netip.AddrPort, s *server) {
	if s == nil || l.reserved[at.Port()] || l.serving[pipe.AddressOf(at)] {
		return
	}
	if listener, err := l.box.Listen(at); err == nil {
		l.serving[pipe.AddressOf(at)] = true
		l.server.Group().Serve(listener, func(_ context.Context, conn net.Conn) {
			l.answer(conn, s, l.named(pipe.AddressOf(at)))
		})
	}
}

// lookUp gives each name its own loopback address, so that a connection can be told by its name.
func (l *listeners) lookUp(host string) (netip.Addr, bool) {
	if l.directory.didNotResolve(host) {
		return netip.Addr{}, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if addr, known := l.addrs[host]; known || len(l.addrs) >= maxNames {
		return addr, known
	}
	n := len(l.addrs) + 1
	addr := netip.AddrFrom4([4]byte{127, 77, byte(n >> 8), byte(n)})
	l.addrs[host] = addr
	l.hosts[addr.String()] = host
	if l.box.CatchErr() == nil {
		return addr, true
	}
	for _, s := range l.directory.servers {
		if s.at.Port != 0 && l.directory.find(pipe.Address{Host: host, Port: s.at.Port}) == s {
			l.tryListen(netip.AddrPortFrom(addr, s.at.Port), s)
		}
	}
	for _, port := range webPorts {
		l.tryListen(netip.AddrPortFrom(addr, port), anyWeb)
	}
	return addr, true
}

// named returns an address with the name that the copy looked up to get it, if there is one.
func (l *listeners) named(at pipe.Address) pipe.Address {
	l.mu.Lock()
	defer l.mu.Unlock()
	if host, ok := l.hosts[at.Host]; ok {
		at.Host = host
	}
	return at
}
