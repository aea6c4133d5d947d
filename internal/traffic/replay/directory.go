package replay

import (
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A directory has the servers that the recorded service called, and finds the one that a copy means by an address.
type directory struct {
	servers []*server
	byAt    map[pipe.Address]*server
	// spellings has the origins that were added, with whether they could be read.
	spellings  map[spelling]bool
	hosts      map[string][]string // see [recording.Network]
	unresolved []string
}

type spelling struct {
	origin   string
	readable bool
}

// A server is what the recording has of one address.
type server struct {
	at pipe.Address
	// origin is set if the server can be answered for, and gives the protocol.
	origin string
	// unreadable is set, to their destination, if some connections to it were relayed without being read.
	unreadable string
}

// isWeb reports whether the server's requests name their own origin. That is also assumed of one that was only probed.
func (s *server) isWeb() bool {
	scheme, _, _ := strings.Cut(s.origin, "://")
	return slices.Contains([]string{"http", "https", "tcp", "unix"}, scheme)
}

// addCall notes where an outbound operation went, and the origin that its request names.
func (d *directory) addCall(op *recording.Operation, named string) {
	readable := op.State != recording.Unsupported || op.Exchange.HasRequest()
	d.add(op.Destination, readable)
	if readable {
		d.add(named, true)
	}
}

func (d *directory) add(origin string, readable bool) {
	if d.spellings[spelling{origin, readable}] || len(d.spellings) >= 2*maxDependencies {
		return
	}
	if d.spellings == nil {
		d.spellings = map[spelling]bool{}
		d.byAt = map[pipe.Address]*server{}
	}
	origin = strings.Clone(origin)
	d.spellings[spelling{origin, readable}] = true
	_, at := pipe.SplitOrigin(origin)
	if at.Host == "" {
		return
	}
	s := d.byAt[canonical(at)]
	if s == nil {
		s = &server{at: at.Normal()}
		d.byAt[canonical(at)] = s
		d.servers = append(d.servers, s)
	}
	if !readable {
		s.unreadable = origin
	} else if s.origin == "" || s.isWeb() && !strings.HasPrefix(s.origin, "http") {
		s.origin = origin
	}
}

// addNetwork adds the servers that have no operation, such as a database to which a pool only signed in, and the
// proxies that the copy may be configured with.
func (d *directory) addNetwork(network *recording.Network, environ []string) {
	var origins []string
	if network != nil {
		d.hosts = network.Hosts
		d.unresolved = network.Unresolved
		origins = slices.Clone(network.Reached)
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		isProxy := slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy"}, strings.ToLower(name))
		if u, err := url.Parse(value); isProxy && err == nil && strings.HasPrefix(u.Scheme, "http") {
			origins = append(origins, u.Scheme+"://"+u.Host)
		}
	}
	for _, origin := range origins {
		if _, at := pipe.SplitOrigin(origin); d.byAt[canonical(at)] == nil || d.byAt[canonical(at)].unreadable == "" {
			d.add(origin, true)
		}
	}
}

// canonical gives one form to the spellings of an address. For a Unix socket it follows the links that exist, such as
// /var/run.
func canonical(at pipe.Address) pipe.Address {
	if !at.IsUnix() || at.Host[0] == '@' {
		return at.Normal()
	}
	for dir := at.Host; dir != "/"; dir = path.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return pipe.Address{Host: path.Join(resolved, at.Host[len(dir):])}
		}
	}
	return at
}

// same reports whether two addresses were one when the recording was made.
func (d *directory) same(a, b pipe.Address) bool {
	if a.Port != b.Port || a.IsUnix() {
		return a.IsUnix() && canonical(a) == canonical(b)
	}
	ips := func(at pipe.Address) []string { return append(slices.Clip(d.hosts[at.Host]), at.Normal().Host) }
	return slices.ContainsFunc(ips(a), func(ip string) bool { return slices.Contains(ips(b), ip) })
}

// find returns the server at an address, by any name that it had, or nil.
func (d *directory) find(called pipe.Address) *server {
	if s := d.byAt[canonical(called)]; s != nil || called.IsUnix() {
		return s
	}
	var unnamed []*server
	for _, s := range d.servers {
		if d.same(called, s.at) {
			return s
		}
		if s.at.Port == called.Port && d.isUnnamed(s) {
			unnamed = append(unnamed, s)
		}
	}
	// The recorder may not have learnt a server's name. If there is just one such, a new name can only mean that one.
	if _, isIP := called.IP(); !isIP && d.hosts[called.Host] == nil && len(unnamed) == 1 {
		return unnamed[0]
	}
	return nil
}

// isUnnamed reports whether a server is on another host, and the recording has only its IP address.
func (d *directory) isUnnamed(s *server) bool {
	if _, isIP := s.at.IP(); !isIP || s.at.IsLoopback() {
		return false
	}
	for _, ips := range d.hosts {
		if slices.Contains(ips, s.at.Host) {
			return false
		}
	}
	return true
}

// didNotResolve reports whether the recorded service looked a name up in vain.
func (d *directory) didNotResolve(name string) bool {
	return slices.Contains(d.unresolved, recording.NameDigest(name)) && !d.knows(name)
}

// aliases returns the other names and addresses by which a client may have called a host. Any may be behind a relay.
func (d *directory) aliases(host string) []string {
	ips := append([]string{"127.0.0.1", pipe.Address{Host: host}.Normal().Host}, d.hosts[host]...)
	aliases := append([]string{"localhost", "::1"}, ips...)
	for name, addrs := range d.hosts {
		if slices.ContainsFunc(addrs, func(ip string) bool { return slices.Contains(ips, ip) }) {
			aliases = append(aliases, name)
		}
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// knows reports whether a name is one by which a recorded server was called.
func (d *directory) knows(name string) bool {
	return d.hosts[name] != nil || slices.ContainsFunc(d.servers, func(s *server) bool { return s.at.Host == name })
}

// namedAt returns the servers on a port that are known by name, and so may be at any IP address now.
func (d *directory) namedAt(port uint16) (named []*server) {
	for _, s := range d.servers {
		if _, err := netip.ParseAddr(s.at.Host); err != nil && s.at.Port == port && port != 0 {
			named = append(named, s)
		}
	}
	return named
}
