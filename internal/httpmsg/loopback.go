package httpmsg

import (
	"net"
	"net/netip"
	"strings"
)

// IsLoopbackHost reports whether a Host header is localhost or a loopback address, with any port. That distinguishes a
// request meant for this machine from one that a web page sent here by pointing its own name at 127.0.0.1 (DNS
// rebinding).
func IsLoopbackHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && ip.IsLoopback()
}
