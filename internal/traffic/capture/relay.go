// Package capture passes the bytes of live connections to a protocol's decoder. Start with [Relay], a TCP relay in
// front of a service, and [Taps], which give each connection its [proto.Decoder].
//
// The packages below this one are the other sources of traffic: packets (reassembly, pcapfile and live), and the files
// of other tools (har and gorfile).
package capture

import (
	"context"
	"net"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A Relay forwards TCP connections to a service. Each client gets a connection of its own to the service, and no byte
// is changed or held back.
type Relay struct {
	To   pipe.Origin
	Dial func(ctx context.Context) (net.Conn, error)
	Taps *Taps
	// OnError is called when the service cannot be reached. The client is then closed with no reply.
	OnError func(error)
}

// Serve relays one client's connection.
func (r *Relay) Serve(ctx context.Context, client net.Conn) {
	tap := r.Taps.New(recording.In, r.To)
	server, err := r.Dial(ctx)
	if err != nil {
		if ctx.Err() == nil {
			r.OnError(err)
		}
		pipe.Refuse(client, tap, err)
		return
	}
	defer pipe.CloseWith(ctx, server)()
	pipe.Join(client, server, tap)
}
