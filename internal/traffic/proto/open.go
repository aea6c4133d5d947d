package proto

import (
	"context"
	"errors"
	"net"
)

// An Opener is a protocol whose connections cannot be relayed byte for byte from their start, because they ask for TLS
// in the protocol itself or sign in with a proof that is tied to the TLS session.
type Opener interface {
	// Open relays the start of a connection, and returns its two ends in the clear. From there on the caller copies
	// bytes unchanged, and gives them to the decoder. The caller closes the connections that it passed in.
	//
	// If it returns [ErrOpaque], it also returns the two ends, whose bytes must be copied without being decoded.
	Open(ctx context.Context, client, server net.Conn, opts OpenOptions) (clearClient, clearServer net.Conn, _ error)
}

// OpenOptions are what an [Opener] needs for one connection.
type OpenOptions struct {
	// Intercept is called when the client's next bytes start a TLS handshake that the server expects. It makes one
	// handshake with each, and returns the two *tls.Conn. Or it returns [ErrOpaque] with two ends from which nothing
	// has been taken.
	Intercept func(ctx context.Context, client, server net.Conn) (clearClient, clearServer net.Conn, _ error)
	// Saw gives the decoder what it needs of the bytes that Open has consumed. It does not retain data.
	Saw func(from Side, data []byte)
}

// ErrOpaque is wrapped, with the reason, for a connection that is relayed and cannot be read.
var ErrOpaque = errors.New("the connection is encrypted")

// Detect returns the protocol whose client starts a connection with data.
func (t Table) Detect(data []byte) (Protocol, bool) {
	for _, p := range t {
		if from, ok := p.StartsMessage(data); ok && from == Client {
			return p, true
		}
	}
	return nil, false
}
