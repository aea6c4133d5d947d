package replay

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A service is one recorded destination of inbound operations.
type service struct {
	origin string
	// aliases are the origins by which clients called it.
	aliases []string
	chosen  bool
	// target is valid only once it has passed every gate, or is the listener of our own copy.
	target netip.AddrPort
	host   string // target as a Host header
}

func (s *service) aim(target netip.AddrPort) { s.target, s.host = target, target.String() }

// parseTarget accepts only http:// and a loopback IP literal. Its errors do not repeat the URL, which
// may hold a password.
func parseTarget(text string) (netip.AddrPort, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "":
		return netip.AddrPort{}, errors.New("it is not a URL such as http://127.0.0.1:8080")
	case u.Scheme != "http":
		return netip.AddrPort{}, errors.New("it must start with http://")
	case u.User != nil:
		return netip.AddrPort{}, errors.New("it must have no user or password; use --auth-env")
	case u.Path != "" && u.Path != "/" || strings.ContainsAny(text, "?#"):
		return netip.AddrPort{}, errors.New("it must have no path, query or fragment")
	}
	addr, err := netip.ParseAddr(u.Hostname())
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("its host must be a loopback IP literal such as 127.0.0.1, and %q is a name", u.Hostname())
	}
	if !addr.IsLoopback() || addr.Zone() != "" {
		return netip.AddrPort{}, fmt.Errorf("%s is not a loopback address", addr)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	if err != nil || port == 0 {
		return netip.AddrPort{}, errors.New("its port must be from 1 to 65535")
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), nil
}

func hostAllowed(allowed []string, target netip.AddrPort) bool {
	return slices.ContainsFunc(allowed, func(text string) bool {
		if at, err := netip.ParseAddrPort(text); err == nil {
			return at.Addr().Unmap() == target.Addr() && at.Port() == target.Port()
		}
		addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
		return err == nil && addr.Unmap() == target.Addr()
	})
}

// splitOrigin returns an origin's host, without brackets, and its port.
func splitOrigin(origin string) (host string, port uint16) {
	u, err := url.Parse(origin)
	if err != nil {
		return "", 0
	}
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	n, _ := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), uint16(n)
}

// sameListener reports whether target may be the recorded destination itself. A service on a wildcard
// answers at every address of this machine, so among those the port decides.
func sameListener(origin string, target netip.AddrPort) bool {
	host, port := splitOrigin(origin)
	return port == target.Port() && thisMachine(host)
}

// thisMachine looks no name up. Where the system will not say what its own addresses are, any may be.
func thisMachine(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		own, _ := os.Hostname() // with none, no name leads here by it
		own, _, _ = strings.Cut(strings.ToLower(own), ".")
		return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") || strings.HasPrefix(host+".", own+".")
	}
	addr = addr.Unmap()
	if addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}

// names reports whether text, an origin or a host with or without its port, names a recorded origin.
func names(text, origin string) bool {
	text = strings.TrimSuffix(strings.ToLower(text), "/")
	if strings.Contains(text, "://") {
		return httpmsg.NormalOrigin(text) == httpmsg.NormalOrigin(origin)
	}
	_, port := splitOrigin(origin)
	return text == route.Host(origin) || text == fmt.Sprintf("%s:%d", route.Host(origin), port)
}

// chosenServices returns the services that are to be replayed, in order.
func (p *Plan) chosenServices() []*service {
	var chosen []*service
	for _, s := range p.services {
		if s.chosen {
			chosen = append(chosen, s)
		}
	}
	slices.SortFunc(chosen, func(a, b *service) int { return strings.Compare(a.origin, b.origin) })
	return chosen
}

func (p *Plan) serviceList() string {
	const shown = 12
	var origins []string
	for origin := range p.services {
		origins = append(origins, origin)
	}
	slices.Sort(origins)
	if len(origins) > shown {
		origins = append(origins[:shown], fmt.Sprintf("and %d more", len(origins)-shown))
	}
	return strings.Join(origins, ", ")
}

// passGates fills p.Missing. Only if that stays empty does any service get a target.
func (p *Plan) passGates() error {
	g, chosen := &p.opts.Gates, p.chosenServices()
	if g.Service != "" && len(chosen) == 0 {
		return fmt.Errorf("--service %q is not in the recording, which has %s", g.Service, p.serviceList())
	}
	if p.opts.commandMode() {
		if len(chosen) > 1 {
			p.lack("--service: the recording has %d services and the command is one; pick from %s", len(chosen), p.serviceList())
		}
		return nil
	}
	targets := map[*service]netip.AddrPort{}
	for _, entry := range g.Maps {
		recorded, text, ok := strings.Cut(entry, "=")
		if !ok {
			return errors.New("--map takes RECORDED=URL, such as api.example.com=http://127.0.0.1:8080")
		}
		target, known := p.gateTarget("--map "+recorded, text), false
		for _, s := range p.services {
			if !names(recorded, s.origin) {
				continue
			}
			if _, twice := targets[s]; twice {
				return fmt.Errorf("--map names %s twice", s.origin)
			}
			targets[s], known = target, true
		}
		if !known {
			p.lack("--map %s: no such service is in the recording, which has %s", recorded, p.serviceList())
		}
	}
	var target netip.AddrPort
	if g.Target != "" {
		target = p.gateTarget("--target", g.Target)
	}
	var unmapped []string
	for _, s := range chosen {
		if _, mapped := targets[s]; !mapped && len(chosen) == 1 && g.Target != "" {
			targets[s] = target
		} else if !mapped {
			unmapped = append(unmapped, s.origin)
		}
	}
	switch {
	case len(chosen) > 1 && len(unmapped) == len(chosen):
		p.lack("--service to pick one of the %d recorded services, or --map RECORDED=URL for each: %s", len(chosen), p.serviceList())
	case len(chosen) > 1 && len(unmapped) > 0:
		p.lack("--map RECORDED=URL for %s", strings.Join(unmapped, ", "))
	case g.Target == "" && len(targets) == 0, len(unmapped) > 0:
		p.lack("--target http://127.0.0.1:PORT")
	}
	if g.Target == "" && len(g.Maps) == 0 && len(g.AllowHosts) == 0 {
		p.lack("--allow-host with the target's address")
	}
	if !g.Allowed.Read && !g.Allowed.Write {
		p.lack("--allow-read or --allow-write")
	}
	if !g.Execute {
		p.lack("--execute")
	}
	for _, s := range chosen {
		if len(p.Missing) == 0 {
			s.aim(targets[s])
		}
	}
	return nil
}

// gateTarget holds one URL against the gates, and notes those that it does not pass.
func (p *Plan) gateTarget(flag, text string) netip.AddrPort {
	target, err := parseTarget(text)
	if err != nil {
		p.lack("a usable %s: %v", flag, err)
		return target
	}
	if !hostAllowed(p.opts.AllowHosts, target) {
		p.lack("--allow-host %s", target.Addr())
	}
	for origin := range p.services {
		if sameListener(origin, target) && !p.rec.StartedService {
			p.lack("another %s: port %d is the recorded destination, which may be the real service, and no flag allows that; start the new build on another port", flag, target.Port())
		}
	}
	return target
}

func (p *Plan) lack(format string, args ...any) {
	if gate := fmt.Sprintf(format, args...); !slices.Contains(p.Missing, gate) {
		p.Missing = append(p.Missing, gate)
	}
}
