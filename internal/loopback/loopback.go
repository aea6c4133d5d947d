// Package loopback tells the requests that were meant for this machine from those that a web page
// sent here by pointing its own name at a loopback address.
package loopback

import (
	"net"
	"net/netip"
	"strings"
)

// Named reports whether a Host header is localhost or a loopback address, with any port.
func Named(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && ip.IsLoopback()
}
