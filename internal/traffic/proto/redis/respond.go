package redis

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Respond implements [proto.Responder]. It answers in the clear and over TLS.
func (Protocol) Respond(conn net.Conn, opts proto.RespondOptions) {
	const tlsHandshakeRecord = 0x16
	client := bufferedConn{Conn: conn, in: bufio.NewReader(conn)}
	first, err := client.in.Peek(1)
	if err != nil {
		return
	}
	if first[0] != tlsHandshakeRecord || opts.TLS == nil {
		serve(client, opts)
		return
	}
	config := opts.TLS(hostOf(opts.Origin)).Clone()
	config.NextProtos = nil // they are HTTP's
	secure := tls.Server(client, config)
	defer secure.Close()
	switch err := secure.Handshake(); {
	case err == nil:
		serve(secure, opts)
	case errors.Is(err, io.EOF), pipe.Broken(err):
		// The client did not reject us. It closed the connection, as a pool does with one that it no longer needs.
	default:
		opts.Answerer.UnexpectedConnection(route.Host(opts.Origin),
			"a TLS handshake failed: the client may not trust this run's certificate authority")
	}
}

func hostOf(origin string) string {
	if _, address := pipe.SplitOrigin(origin); address.Port != 0 {
		return address.Host
	}
	return "localhost" // for a Unix socket
}

// A bufferedConn is a connection whose next bytes can be inspected before they are read.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.in.Read(p) }

// A responder plays the server on one connection.
type responder struct {
	conn    io.Writer
	opts    proto.RespondOptions
	session proto.Session
	// connected ends when the client has sent its last byte.
	connected context.Context
	pusher    sync.WaitGroup
	pushing   bool

	// mu guards the rest, which the goroutine that sends pushes uses too.
	mu sync.Mutex
	state
	mode        replyMode
	silent      bool // the current command gets no reply
	name        string
	transaction *transaction
	out         []byte
	closing     bool
}

func serve(conn io.ReadWriter, opts proto.RespondOptions) {
	connected, disconnect := context.WithCancel(context.Background())
	r := &responder{conn: conn, opts: opts, session: opts.NewSession(), connected: connected, state: state{resp: resp2}}
	defer r.session.Close()
	defer r.pusher.Wait()
	defer disconnect()
	in := newInbox()
	defer in.end()
	go func() {
		defer disconnect()
		in.fill(conn) // it ends when the caller closes the connection, if not before
	}()
	commands := scanner{limit: maxBody(opts.Limits), commands: true}
	for data := in.take(nil); len(data) > 0 && r.answerAll(&commands, data); data = in.take(data) {
	}
}

// answerAll answers the commands that end in data, and reports whether the connection stays open.
func (r *responder) answerAll(commands *scanner, data []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(data) > 0 && !r.closing {
		rest, done, err := commands.scan(data)
		var c command
		if done {
			c, err = parseCommand(commands.take())
		}
		switch {
		case err != nil:
			r.opts.Answerer.UnexpectedConnection(route.Host(r.opts.Origin),
				"something was sent that is not a Redis command: "+err.Error())
			r.acknowledgeQueued(nil)
			r.out = errorOf("ERR Protocol error: " + err.Error()).appendWire(r.out)
			r.closing = true
		case c.spec != nil:
			r.silent = r.mode.silences(&c)
			r.answer(c)
		}
		if len(r.out) > maxIdleBuffer {
			r.flush()
		}
		data = rest
	}
	r.acknowledgeQueued(nil)
	r.flush()
	return !r.closing
}

func (r *responder) send(reply node) {
	if !r.silent {
		r.out = reply.appendWire(r.out)
	}
}

// flush writes what has been sent. If the client has gone, the commands that it had sent still count as made.
func (r *responder) flush() {
	if len(r.out) > 0 {
		_, _ = r.conn.Write(r.out)
	}
	r.out = reuse(r.out)
}

// startPushing sends the session's pushes from now on, each as it becomes due.
func (r *responder) startPushing() {
	if r.pushing {
		return
	}
	r.pushing = true
	r.pusher.Go(func() {
		for {
			message, ok := r.session.Push(r.connected)
			if !ok {
				return
			}
			if x, ok := message.(*Exchange); ok {
				r.push(x)
			}
		}
	})
}

func (r *responder) push(x *Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, isMessage := messageFamilies[x.request.name]
	wanted := isMessage && r.subscribed[f][x.reply.bare().item(1)] || !isMessage && r.resp == resp3
	if reply, ok := x.replyIn(r.resp); ok && wanted && x.replyOmitted == "" {
		r.out = reply.appendWire(r.out)
		r.flush()
	}
}
