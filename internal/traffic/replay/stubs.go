package replay

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// stubs are the listeners at which a copy's calls are answered. The copy is sent to them as it was to the
// recorder: by proxy variables and by the recording's relays. In an isolated sandbox, names and recorded
// addresses lead to them too, for a client that ignores proxies.
type stubs struct {
	env    []string // for the copy
	box    *sandbox.Sandbox
	server *answer.Server
	close  func()

	mu sync.Mutex
	// taken is the ports that the copy or a forward may want at every address, and serving those we have.
	taken, serving map[uint16]bool
	ports          map[string][]uint16 // recorded, by host
	addrs          map[string]netip.Addr
	hosts          map[netip.Addr]string
}

var (
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	webPorts = []uint16{80, 443}
)

const (
	// isolatedProxyPort is above the ports that the kernel hands out, so a copy has no reason to want it.
	isolatedProxyPort = 61873
	maxNames          = 2048
)

func (r *run) openStubs(box *sandbox.Sandbox) (_ *stubs, err error) {
	authority, err := proxy.NewAuthority()
	if err != nil {
		return nil, err
	}
	dir, err := proxy.NewDir()
	if err != nil {
		return nil, err
	}
	s := &stubs{
		box: box, server: answer.NewServer(r.book, authority.ServerConfig, httpmsg.Limits(r.rec.Limits())),
		taken: map[uint16]bool{r.opts.Port: true}, serving: map[uint16]bool{},
		ports: map[string][]uint16{}, addrs: map[string]netip.Addr{}, hosts: map[netip.Addr]string{},
	}
	s.close = sync.OnceFunc(func() {
		s.server.Close()
		_ = os.RemoveAll(dir) // it holds nothing secret
	})
	defer func() {
		if err != nil {
			s.close()
		}
	}()

	at := netip.AddrPortFrom(loopback, 0)
	if box.Isolated() {
		at = netip.AddrPortFrom(loopback, isolatedProxyPort)
	}
	if at, err = s.listen(at, ""); err != nil {
		return nil, err
	}
	if s.env, err = authority.Trust(dir, r.opts.Environ); err != nil {
		return nil, err
	}
	if s.env, err = proxy.Environment(dir, s.env, at); err != nil {
		return nil, err
	}
	for _, relay := range r.rec.Dependencies {
		host, port := splitOrigin("http://" + relay.Listen)
		addr, bad := netip.ParseAddr(host)
		// A recording is not trusted to open a port to other machines.
		if bad != nil || !addr.IsLoopback() && (addr.IsUnspecified() || !box.Isolated()) {
			addr = loopback
		}
		if _, err := s.listen(netip.AddrPortFrom(addr, port), relay.URL); err != nil {
			return nil, fmt.Errorf("stand in for --dependency %s=%s: %w", relay.Listen, relay.URL, err)
		}
	}
	if box.Isolated() {
		err = s.coverNetwork(r.Plan)
	}
	return s, err
}

func (s *stubs) listen(at netip.AddrPort, origin string) (netip.AddrPort, error) {
	l, err := s.box.Listen(at)
	if err != nil {
		return at, err
	}
	s.server.Serve(l, origin)
	port := uint16(l.Addr().(*net.TCPAddr).Port)
	s.serving[port] = true
	return netip.AddrPortFrom(at.Addr(), port), nil
}

// coverNetwork answers at each recorded address, and at each name that the copy looks up.
func (s *stubs) coverNetwork(p *Plan) error {
	for _, service := range p.services {
		_, port := splitOrigin(service.origin)
		s.taken[port] = true
	}
	for _, f := range p.forwards {
		s.taken[f.Port] = true
	}
	for origin := range p.dependencies {
		host, port := splitOrigin(origin)
		if addr, err := netip.ParseAddr(host); err == nil {
			s.cover(addr, port)
		} else if host == "localhost" {
			s.cover(loopback, port)
		} else {
			s.ports[host] = append(s.ports[host], port)
		}
	}
	return s.box.ServeNames(s.lookUp)
}

// cover answers at an address if it can. Where it cannot, a call is refused, and that is reported.
func (s *stubs) cover(addr netip.Addr, ports ...uint16) {
	for _, port := range ports {
		if !s.taken[port] {
			_, _ = s.listen(netip.AddrPortFrom(addr, port), "")
		}
	}
}

// lookUp gives each name a loopback address of its own, so that a refused connection can be named.
func (s *stubs) lookUp(host string) (netip.Addr, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if addr, known := s.addrs[host]; known || len(s.addrs) >= maxNames {
		return addr, known
	}
	n := len(s.addrs) + 1
	addr := netip.AddrFrom4([4]byte{127, 77, byte(n >> 8), byte(n)})
	s.addrs[host], s.hosts[addr] = addr, host
	s.cover(addr, slices.Concat(s.ports[host], webPorts)...)
	return addr, true
}

// An address is a host, by name where that is known, and a port.
type address struct {
	host string
	port uint16
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(int(a.port))) }

func (a address) samePort(hostPort string) bool {
	_, port := splitOrigin("http://" + hostPort)
	return port == a.port
}

// refused lists where the copy found nothing listening, apart from its own ports, which it or its setup
// may have tried too early, and the other loopback address of a port that does answer.
func (s *stubs) refused(own []uint16) []address {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []address
	for _, at := range s.box.Refused() {
		a := address{s.hosts[at.Addr()], at.Port()}
		if a.host == "" {
			a.host = at.Addr().String()
		}
		local := at.Addr() == loopback || at.Addr() == netip.IPv6Loopback()
		twin := at.Addr().Is6() && (s.serving[a.port] || slices.Contains(list, address{loopback.String(), a.port}))
		if !local || !twin && !slices.Contains(own, a.port) {
			list = append(list, a)
		}
	}
	return list
}
