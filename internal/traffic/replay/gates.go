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

	"github.com/reprise/reprise/internal/traffic/option"
)

// checkGates fills p.Missing. Only if that stays empty does any service get a target.
func (p *Plan) checkGates() error {
	gates := &p.opts.Gates
	chosen := p.chosenServices()
	if gates.Service != "" && len(chosen) == 0 {
		return p.opts.Names.Errorf("%s %q is not in the recording, which has %s",
			option.Service, gates.Service, p.serviceList())
	}
	if p.opts.startsCopy() {
		if len(chosen) > 1 {
			p.addMissing("%s: the recording has %d services and the command is one; pick from %s",
				option.Service, len(chosen), p.serviceList())
		}
		return nil
	}
	targets, err := p.mappedTargets()
	if err != nil {
		return err
	}
	if gates.Target != "" {
		target := p.checkTarget(p.opts.Names.Of(option.Target), gates.Target)
		if len(chosen) == 1 {
			if _, mapped := targets[chosen[0]]; !mapped {
				targets[chosen[0]] = target
			}
		}
	}
	p.checkEachHasTarget(chosen, targets)
	if gates.Target == "" && len(gates.Maps) == 0 && len(gates.AllowHosts) == 0 {
		p.addMissing("%s with the target's address", option.AllowHost)
	}
	if !gates.Allowed.Read && !gates.Allowed.Write {
		p.addMissing("%s or %s", option.AllowRead, option.AllowWrite)
	}
	if !gates.Execute {
		p.addMissing("%s", option.Execute)
	}
	if len(p.Missing) == 0 {
		for _, s := range chosen {
			s.setTarget(targets[s])
		}
	}
	return nil
}

// addMissing notes a gate that is not passed. Its arguments are as for [option.Names.Sprintf].
func (p *Plan) addMissing(format string, args ...any) {
	if gate := p.opts.Names.Sprintf(format, args...); !slices.Contains(p.Missing, gate) {
		p.Missing = append(p.Missing, gate)
	}
}

// mappedTargets reads and checks Gates.Maps.
func (p *Plan) mappedTargets() (map[*service]netip.AddrPort, error) {
	names := p.opts.Names
	targets := map[*service]netip.AddrPort{}
	for _, entry := range p.opts.Maps {
		recorded, text, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, names.Errorf("%s takes RECORDED=URL, such as api.example.com=http://127.0.0.1:8080", option.Map)
		}
		target := p.checkTarget(names.Of(option.Map)+" "+recorded, text)
		known := false
		for _, s := range p.services {
			if !namesOrigin(recorded, s.origin) {
				continue
			}
			if _, twice := targets[s]; twice {
				return nil, names.Errorf("%s names %s twice", option.Map, s.origin)
			}
			targets[s] = target
			known = true
		}
		if !known {
			p.addMissing("%s %s: no such service is in the recording, which has %s", option.Map, recorded, p.serviceList())
		}
	}
	return targets, nil
}

func (p *Plan) checkEachHasTarget(chosen []*service, targets map[*service]netip.AddrPort) {
	var unmapped []string
	for _, s := range chosen {
		if _, mapped := targets[s]; !mapped {
			unmapped = append(unmapped, s.origin)
		}
	}
	switch {
	case len(chosen) > 1 && len(unmapped) == len(chosen):
		p.addMissing("%s to pick one of the %d recorded services, or %s RECORDED=URL for each: %s",
			option.Service, len(chosen), option.Map, p.serviceList())
	case len(chosen) > 1 && len(unmapped) > 0:
		p.addMissing("%s RECORDED=URL for %s", option.Map, strings.Join(unmapped, ", "))
	case p.opts.Target == "" && len(targets) == 0, len(unmapped) > 0:
		p.addMissing("%s http://127.0.0.1:PORT", option.Target)
	}
}

// checkTarget parses one URL, and notes the gates that it does not pass. source is the option that gave it.
func (p *Plan) checkTarget(source, text string) netip.AddrPort {
	target, err := parseTarget(text, p.opts.Names)
	if err != nil {
		p.addMissing("a usable %s: %v", source, err)
		return target
	}
	if !hostAllowed(p.opts.AllowHosts, target) {
		p.addMissing("%s %s", option.AllowHost, target.Addr())
	}
	for origin := range p.services {
		if mayBeSameListener(origin, target) && !p.rec.StartedService {
			p.addMissing("another %s: port %d is the recorded destination, which may be the real service, "+
				"and no flag allows that; start the new build on another port", source, target.Port())
		}
	}
	return target
}

// parseTarget accepts only http:// and a loopback IP literal. Its errors do not quote the URL, which may hold a
// password.
func parseTarget(text string, names option.Names) (netip.AddrPort, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "":
		return netip.AddrPort{}, errors.New("it is not a URL such as http://127.0.0.1:8080")
	case u.Scheme != "http":
		return netip.AddrPort{}, errors.New("it must start with http://")
	case u.User != nil:
		return netip.AddrPort{}, names.Errorf("it must have no user or password; use %s", option.AuthEnv)
	case u.Path != "" && u.Path != "/" || strings.ContainsAny(text, "?#"):
		return netip.AddrPort{}, errors.New("it must have no path, query or fragment")
	}
	addr, err := netip.ParseAddr(u.Hostname())
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf(
			"its host must be a loopback IP literal such as 127.0.0.1, and %q is a name", u.Hostname())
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

// mayBeSameListener reports whether target may be the recorded destination itself. A service that listens on a wildcard
// address answers at every address of this machine, so among those only the port matters.
func mayBeSameListener(origin string, target netip.AddrPort) bool {
	host, port := splitOrigin(origin)
	return port == target.Port() && mayBeThisMachine(host)
}

// mayBeThisMachine makes no DNS query. If the system does not list its own addresses, it is true for any address.
func mayBeThisMachine(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		hostname, _ := os.Hostname() // if there is none, no recorded name can be it
		hostname, _, _ = strings.Cut(strings.ToLower(hostname), ".")
		return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") ||
			strings.HasPrefix(host+".", hostname+".")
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
