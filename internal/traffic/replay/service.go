package replay

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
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
	// chosen is true if its operations are to be replayed.
	chosen bool
	// target is valid only once it has passed every gate, or if it is the listener of the copy.
	target netip.AddrPort
	host   string // target as a Host header
}

func (s *service) setTarget(target netip.AddrPort) {
	s.target = target
	s.host = target.String()
}

// splitOrigin returns an origin's host, without brackets, and its port.
func splitOrigin(origin string) (host string, port uint16) {
	u, err := url.Parse(origin)
	if err != nil {
		return "", 0
	}
	defaultPort := "80"
	if u.Scheme == "https" {
		defaultPort = "443"
	}
	n, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), uint16(n)
}

// namesOrigin reports whether text, an origin or a host with or without its port, names a recorded origin.
func namesOrigin(text, origin string) bool {
	text = strings.TrimSuffix(strings.ToLower(text), "/")
	if strings.Contains(text, "://") {
		return httpmsg.NormalOrigin(text) == httpmsg.NormalOrigin(origin)
	}
	_, port := splitOrigin(origin)
	return text == route.Host(origin) || text == fmt.Sprintf("%s:%d", route.Host(origin), port)
}

// chosenServices returns the services that are to be replayed, sorted by origin.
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

// serviceList lists the recorded services for a message.
func (p *Plan) serviceList() string {
	const shown = 12
	origins := slices.Sorted(maps.Keys(p.services))
	if len(origins) > shown {
		origins = append(origins[:shown], fmt.Sprintf("and %d more", len(origins)-shown))
	}
	return strings.Join(origins, ", ")
}
