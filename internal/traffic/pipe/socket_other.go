//go:build !linux || !(amd64 || arm64)

package pipe

import (
	"io"
	"net"
)

// Fast returns a reader and writer of conn for a path that is busy with short messages. Here that is conn itself.
func Fast(conn net.Conn) io.ReadWriter { return conn }
