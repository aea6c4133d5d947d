//go:build !linux || !(amd64 || arm64)

package pipe

import "net"

// Fast returns conn, since this system has no cheaper way to read and write it.
func Fast(conn net.Conn) net.Conn { return conn }
