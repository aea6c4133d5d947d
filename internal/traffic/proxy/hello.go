package proxy

import (
	"crypto/tls"
	"io"
	"slices"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

// tlsHandshake is the first byte of a TLS connection.
const tlsHandshake = 0x16

// A hello is what a TLS client says first.
type hello struct {
	serverName string
	protocols  []string // by ALPN
}

// readableProtocols returns those of the client's protocols that can be decoded.
func (h *hello) readableProtocols() []string {
	return slices.DeleteFunc(slices.Clone(h.protocols), func(name string) bool {
		return name != "http/1.1" && name != "http/1.0" && name != "postgresql"
	})
}

// readHello returns the client's hello without consuming it, or nil if there is none.
func readHello(client *pipe.Peeked) (h *hello) {
	_ = tls.Server(&peekConn{Peeked: client}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			h = &hello{serverName: info.ServerName, protocols: info.SupportedProtos}
			return nil, io.EOF
		},
	}).Handshake()
	return h
}

// peekConn is a connection that only peeks at what it reads, and discards what is written.
type peekConn struct {
	*pipe.Peeked
	offset int
}

func (c *peekConn) Read(p []byte) (int, error) {
	for c.offset == len(c.Ahead()) {
		if err := c.More(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.Ahead()[c.offset:])
	c.offset += n
	return n, nil
}

func (c *peekConn) Write(p []byte) (int, error) { return len(p), nil }
