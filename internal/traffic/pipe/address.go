package pipe

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// An Address is where a server listens: a host and a TCP port, or a Unix socket.
type Address struct {
	// Host is a name in lower case, or an IP address without brackets. For a Unix socket it is the absolute path, or @
	// and the abstract name.
	Host string
	Port uint16 // 0 for a Unix socket
}

// AddressOf returns the address of a TCP port.
func AddressOf(at netip.AddrPort) Address {
	return Address{Host: at.Addr().Unmap().WithZone("").String(), Port: at.Port()}
}

// SplitOrigin returns an origin's scheme and address. The address is zero if the text is not an origin.
func SplitOrigin(origin string) (scheme string, _ Address) {
	scheme, authority, _ := strings.Cut(origin, "://")
	if path, err := url.PathUnescape(authority); err == nil && (Address{Host: path}).IsUnix() {
		return scheme, Address{Host: path}
	}
	u, err := url.Parse(origin)
	if err != nil {
		return scheme, Address{}
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[scheme]), 10, 16)
	if err != nil {
		return scheme, Address{}
	}
	return scheme, Address{Host: strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), Port: uint16(port)}
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "postgres": "5432", "redis": "6379"}

// IsUnix reports whether a is a Unix socket.
func (a Address) IsUnix() bool {
	return a.Port == 0 && (strings.HasPrefix(a.Host, "/") || strings.HasPrefix(a.Host, "@"))
}

// IP returns the host if it is an IP address.
func (a Address) IP() (netip.Addr, bool) {
	ip, err := netip.ParseAddr(a.Host)
	return ip, err == nil
}

// IsLoopback reports whether the host is localhost or an address that it stands for. A client takes any one of those.
func (a Address) IsLoopback() bool {
	switch a.Host {
	case "localhost", "127.0.0.1", "::1", "0.0.0.0", "::":
		return true
	}
	return false
}

// Normal gives all the spellings of localhost as 127.0.0.1.
func (a Address) Normal() Address {
	if a.IsLoopback() {
		a.Host = "127.0.0.1"
	}
	return a
}

// Network returns "tcp" or "unix".
func (a Address) Network() string {
	if a.IsUnix() {
		return "unix"
	}
	return "tcp"
}

// String returns HOST:PORT, or a Unix socket's path.
func (a Address) String() string {
	if a.IsUnix() {
		return a.Host
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// Origin returns the origin of a server at a. It always has its port, and a Unix socket's path is percent-encoded.
func (a Address) Origin(scheme string) string {
	if a.IsUnix() {
		return scheme + "://" + strings.ReplaceAll(url.PathEscape(a.Host), ":", "%3A")
	}
	return scheme + "://" + a.String()
}

// Dial connects to a.
func (a Address) Dial(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, a.Network(), a.String())
}
