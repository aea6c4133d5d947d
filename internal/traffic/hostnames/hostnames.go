// Package hostnames works out by which name a service reached an IP address. A recorder sees only the address, while a
// replay's copy asks for the name. Start with [New].
package hostnames

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

const (
	// maxEntries bounds the names and the addresses that are remembered.
	maxEntries = 1024
	// lookupWait bounds a lookup, and so the delay of a connection to a new address.
	lookupWait = 2 * time.Second
	// retried is how many of the latest names are looked up again for an address that none of them had.
	retried = 8
)

// Options are the sources of a [Table].
type Options struct {
	// Hosts and ResolvConf are the contents of the files of those names.
	Hosts, ResolvConf string
	// Settings are the service's environment and arguments.
	Settings []string
	// Resolve looks a name up at a DNS server, or in the system's usual way if server is zero.
	Resolve func(ctx context.Context, name string, server pipe.Address) []netip.Addr
}

// System returns the options for this machine.
func System(settings []string) Options {
	hosts, _ := os.ReadFile("/etc/hosts") // either may be missing
	conf, _ := os.ReadFile("/etc/resolv.conf")
	return Options{Hosts: string(hosts), ResolvConf: string(conf), Settings: settings, Resolve: resolve}
}

func resolve(ctx context.Context, name string, server pipe.Address) []netip.Addr {
	resolver := net.DefaultResolver
	if server.Host != "" {
		name += "."
		resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.String())
		}}
	}
	addrs, _ := resolver.LookupNetIP(ctx, "ip", name) // a name that does not resolve has no address
	return addrs
}

// A Table learns names and their addresses. It is safe for concurrent use.
type Table struct {
	opts Options

	mu      sync.Mutex
	names   map[string]*entry
	clock   int // counts the lookups that were heard
	pending int
	changed chan struct{} // closed and replaced when a lookup ends
	chosen  map[pipe.Address]string
	used    map[string]bool // the IP addresses that were called
}

type entry struct {
	addrs  []string
	server pipe.Address // where the service asked for it
	// rank is the evidence that the service uses the name. One that it was heard to ask for has the table's clock.
	rank int
}

const (
	rankClaimed = iota - 3 // it is in a request, which may be for a virtual host
	rankListed             // it is in the hosts file
	rankSetting            // it is in the service's settings
)

// New returns a table that knows the hosts file.
func New(opts Options) *Table {
	t := &Table{
		opts:    opts,
		names:   map[string]*entry{},
		changed: make(chan struct{}),
		chosen:  map[pipe.Address]string{},
		used:    map[string]bool{},
	}
	settings := strings.ToLower(strings.Join(opts.Settings, " "))
	words := strings.FieldsFunc(settings, func(r rune) bool { return !isNameRune(r) })
	for _, fields := range configLines(opts.Hosts) {
		ip, err := netip.ParseAddr(fields[0])
		if err != nil || ip.IsUnspecified() {
			continue // a list of blocked hosts can be long
		}
		for _, name := range fields[1:] {
			e := &entry{rank: rankListed}
			if slices.Contains(words, name) {
				e.rank = rankSetting
			}
			if t.names[name] == nil {
				t.names[name] = e
			}
			t.names[name].add(hostOf(ip))
		}
	}
	return t
}

func hostOf(ip netip.Addr) string { return pipe.AddressOf(netip.AddrPortFrom(ip, 1)).Normal().Host }

func (e *entry) add(ip string) {
	const maxAddrs = 64
	if !slices.Contains(e.addrs, ip) {
		e.addrs = append(e.addrs[max(0, len(e.addrs)+1-maxAddrs):], ip)
	}
}

// Heard notes that the service has asked a DNS server for a name. It does not wait for our own lookup.
func (t *Table) Heard(name string, server pipe.Address) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(name, rankClaimed)
	if e == nil {
		return
	}
	t.clock++
	e.rank = t.clock
	if e.server.Host == "" {
		e.server = server
		t.lookUp(name, e)
	}
}

// entry returns a name's entry, which has at least the given rank, or nil if the table is full.
func (t *Table) entry(name string, rank int) *entry {
	if t.names[name] == nil && len(t.names) < 4*maxEntries {
		t.names[name] = &entry{rank: rank}
	}
	e := t.names[name]
	if e != nil {
		e.rank = max(e.rank, rank)
	}
	return e
}

func (t *Table) lookUp(name string, e *entry) {
	t.pending++
	server := e.server
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), lookupWait)
		defer cancel()
		addrs := t.opts.Resolve(ctx, name, server)
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, ip := range addrs {
			e.add(hostOf(ip))
		}
		t.pending--
		close(t.changed)
		t.changed = make(chan struct{})
	}()
}

// Use notes that the service has called an address, so that [Table.Hosts] gives its names.
func (t *Table) Use(at pipe.Address) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.used) < maxEntries {
		t.used[at.Normal().Host] = true
	}
}

// Name returns an address under the name by which the service most likely called it, or as it is if there is none.
// It always gives one address the same name, so that a server's calls are not split between its aliases.
func (t *Table) Name(at pipe.Address) pipe.Address {
	if at.IsUnix() {
		return at
	}
	t.Use(at)
	if at.IsLoopback() {
		return at
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	name := t.chosen[at]
	if name == "" {
		name = t.find(at)
	}
	// Another connection may have chosen while find waited.
	if t.chosen[at] != "" {
		name = t.chosen[at]
	} else if len(t.chosen) < 16*maxEntries {
		t.chosen[at] = name
	}
	return pipe.Address{Host: name, Port: at.Port}
}

func (t *Table) find(at pipe.Address) string {
	if name := t.await(at.Host); name != "" {
		return name
	}
	// The name may have moved to this address since we looked it up.
	for _, name := range t.byRank()[:min(retried, len(t.names))] {
		if e := t.names[name]; e.server.Host != "" {
			t.lookUp(name, e)
		}
	}
	// The service may have asked a daemon, such as nscd, which we do not overhear.
	for _, name := range hostsIn(t.opts.Settings, at.Port) {
		if e := t.entry(name, rankSetting); e != nil {
			t.lookUp(name, e)
		}
	}
	if name := t.await(at.Host); name != "" {
		return name
	}
	return at.Host
}

// await returns the best name that has an address, as soon as there is one, or else "" when the lookups have ended.
func (t *Table) await(ip string) string {
	timeout := time.After(lookupWait)
	for late := false; ; {
		for _, name := range t.byRank() {
			if e := t.names[name]; e.rank > rankClaimed && slices.Contains(e.addrs, ip) {
				return name
			}
		}
		if t.pending == 0 || late {
			return ""
		}
		changed := t.changed
		t.mu.Unlock()
		select {
		case <-changed:
		case <-timeout:
			late = true
		}
		t.mu.Lock()
	}
}

// byRank returns the names, those with the best evidence first.
func (t *Table) byRank() []string {
	names := slices.Sorted(maps.Keys(t.names))
	slices.SortStableFunc(names, func(a, b string) int { return t.names[b].rank - t.names[a].rank })
	return names
}

// Claim notes that a request or a TLS handshake which was sent to an address had this name in it.
func (t *Table) Claim(name string, at pipe.Address) {
	if _, err := netip.ParseAddr(name); err == nil || at.IsUnix() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entry(name, rankClaimed); e != nil {
		e.add(at.Normal().Host)
	}
}

// Hosts returns every name of the addresses that were passed to Use or Name, with those addresses. A name that ends in
// one of the resolver's search domains is also given without it.
func (t *Table) Hosts() map[string][]string {
	suffixes := t.suffixes()
	t.mu.Lock()
	defer t.mu.Unlock()
	hosts := map[string][]string{}
	for _, name := range t.byRank() {
		addrs := slices.DeleteFunc(slices.Clone(t.names[name].addrs), func(ip string) bool { return !t.used[ip] })
		for _, suffix := range suffixes {
			short, ok := strings.CutSuffix(name, suffix)
			if ok && len(addrs) > 0 && short != "localhost" && hosts[short] == nil && len(hosts) < maxEntries {
				hosts[short] = addrs
			}
		}
	}
	return hosts
}

// suffixes returns "" and the endings that the resolver tries on a name.
func (t *Table) suffixes() []string {
	suffixes := []string{""}
	for _, fields := range configLines(t.opts.ResolvConf) {
		if fields[0] == "search" || fields[0] == "domain" {
			for _, domain := range fields[1:] {
				suffixes = append(suffixes, "."+strings.Trim(domain, "."))
			}
		}
	}
	return suffixes
}

// Unresolved returns the names that the service asked for and that have no address, also without a search domain.
func (t *Table) Unresolved() (names []string) {
	suffixes := t.suffixes()
	t.mu.Lock()
	defer t.mu.Unlock()
	resolves := map[string]bool{}
	for name, e := range t.names {
		for _, suffix := range suffixes {
			if short, ok := strings.CutSuffix(name, suffix); ok && (e.server.Host != "" || len(e.addrs) > 0) {
				resolves[short] = resolves[short] || len(e.addrs) > 0
			}
		}
	}
	for name, ok := range resolves {
		if !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxEntries)]
}
