package replay

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// listeners are where a copy's calls are answered. The copy is directed to them as it was to the recorder: by proxy
// variables, and by the addresses of the recording's relays. In an isolated sandbox, host names and recorded addresses
// lead to them too, for a client that ignores proxies.
type listeners struct {
	env    []string // for the copy
	box    *sandbox.Sandbox
	server *answer.Server
	close  func()

	mu sync.Mutex
	// reserved has the ports that the copy or a forward may need at every address.
	reserved map[uint16]bool
	serving  map[uint16]bool
	// endpoints has the recorded dependencies, by host name.
	endpoints map[string][]endpoint
	// addrs and hosts map each name that the copy has looked up to its address, and back.
	addrs map[string]netip.Addr
	hosts map[netip.Addr]string
}

// An endpoint is a port and the protocol in which to answer there.
type endpoint struct {
	port     uint16
	protocol proto.Responder
}

func endpointOf(origin string) (host string, _ endpoint) {
	host, port := splitOrigin(origin)
	return host, endpoint{port: port, protocol: protocols.Responder(origin)}
}

var (
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	web      = protocols.Responder("http://")
	// webEndpoints are served for every name, so that a call to a new host is reported with its path.
	webEndpoints = []endpoint{{port: 80, protocol: web}, {port: 443, protocol: web}}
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
	l := &listeners{
		box: box,
		server: answer.NewServer(answer.ServerOptions{
			Answerer:   r.book,
			NewSession: r.book.NewSession,
			Limits:     r.rec.Limits(),
			TLS:        authority.ServerConfig,
		}),
		reserved:  map[uint16]bool{r.opts.Port: true},
		serving:   map[uint16]bool{},
		endpoints: map[string][]endpoint{},
		addrs:     map[string]netip.Addr{},
		hosts:     map[netip.Addr]string{},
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

	if err := l.serveProxy(authority, dir, r.opts.Environ); err != nil {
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
	if box.Isolated() {
		err = l.serveNetwork(r.Plan)
	}
	return l, err
}

// serveProxy listens as a proxy, and sets l.env to environ with the variables that lead to it.
func (l *listeners) serveProxy(authority *proxy.Authority, dir string, environ []string) error {
	e := endpoint{protocol: web}
	if l.box.Isolated() {
		e.port = isolatedProxyPort
	}
	at, err := l.listen(loopback, e, "")
	if err != nil {
		return err
	}
	trusting, err := authority.Trust(dir, environ)
	if err != nil {
		return err
	}
	l.env, err = proxy.Environment(dir, trusting, at)
	return err
}

// serveRelay listens where the recorder's relay to a dependency did.
func (l *listeners) serveRelay(relay recording.Dependency) error {
	host, port := splitOrigin("http://" + relay.Listen)
	addr, err := netip.ParseAddr(host)
	// A recording is not trusted to open a port to other machines.
	if err != nil || !addr.IsLoopback() && (addr.IsUnspecified() || !l.box.Isolated()) {
		addr = loopback
	}
	_, err = l.listen(addr, endpoint{port: port, protocol: protocols.Responder(relay.URL)}, relay.URL)
	return err
}

// listen returns the address at which it listens. origin is as for [answer.Server.Serve].
func (l *listeners) listen(addr netip.Addr, e endpoint, origin string) (netip.AddrPort, error) {
	listener, err := l.box.Listen(netip.AddrPortFrom(addr, e.port))
	if err != nil {
		return netip.AddrPort{}, err
	}
	l.server.Serve(listener, e.protocol, origin)
	port := uint16(listener.Addr().(*net.TCPAddr).Port)
	l.serving[port] = true
	return netip.AddrPortFrom(addr, port), nil
}

// serveNetwork answers at each recorded address, and at each name that the copy looks up.
func (l *listeners) serveNetwork(p *Plan) error {
	for _, service := range p.services {
		_, port := splitOrigin(service.origin)
		l.reserved[port] = true
	}
	for _, f := range p.forwards {
		l.reserved[f.Port] = true
	}
	for origin := range p.dependencies {
		host, e := endpointOf(origin)
		if addr, err := netip.ParseAddr(host); err == nil {
			l.tryListen(addr, e)
		} else if host == "localhost" {
			l.tryListen(loopback, e)
		} else {
			l.endpoints[host] = append(l.endpoints[host], e)
		}
	}
	return l.box.ServeNames(l.lookUp)
}

// tryListen ignores errors. Where it cannot listen, the copy's connection is refused, and that is reported.
func (l *listeners) tryListen(addr netip.Addr, endpoints ...endpoint) {
	for _, e := range endpoints {
		if !l.reserved[e.port] {
			_, _ = l.listen(addr, e, "")
		}
	}
}

// lookUp gives each name its own loopback address, so that a refused connection can be reported by name.
func (l *listeners) lookUp(host string) (netip.Addr, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if addr, known := l.addrs[host]; known || len(l.addrs) >= maxNames {
		return addr, known
	}
	n := len(l.addrs) + 1
	addr := netip.AddrFrom4([4]byte{127, 77, byte(n >> 8), byte(n)})
	l.addrs[host] = addr
	l.hosts[addr] = host
	l.tryListen(addr, slices.Concat(l.endpoints[host], webEndpoints)...)
	return addr, true
}

// An address is a host, by name if that is known, and a port.
type address struct {
	host string
	port uint16
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(int(a.port))) }

func (a address) samePort(hostPort string) bool {
	_, port := splitOrigin("http://" + hostPort)
	return port == a.port
}

// refused lists the addresses at which the copy found nothing listening. It leaves out the copy's own ports, which it
// or the setup command may have tried too early. It also leaves out ::1 for a port that is served, or already listed,
// at 127.0.0.1, since a client tries both for localhost.
func (l *listeners) refused(ownPorts []uint16) []address {
	l.mu.Lock()
	defer l.mu.Unlock()
	var list []address
	for _, at := range l.box.Refused() {
		a := address{host: l.hosts[at.Addr()], port: at.Port()}
		if a.host == "" {
			a.host = at.Addr().String()
		}
		local := at.Addr() == loopback || at.Addr() == netip.IPv6Loopback()
		onIPv4 := l.serving[a.port] || slices.Contains(list, address{host: loopback.String(), port: a.port})
		harmless := local && (at.Addr().Is6() && onIPv4 || slices.Contains(ownPorts, a.port))
		if !harmless {
			list = append(list, a)
		}
	}
	return list
}
