package replay

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

// A dialer connects to a target. It is the only way in which a replay reaches the network.
type dialer func(ctx context.Context, to netip.AddrPort) (net.Conn, error)

// dialLoopback refuses any other address, although the gates have done so already.
func dialLoopback(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if !to.Addr().IsLoopback() {
		return nil, errors.New("the target is not a loopback address")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}

// A client sends one request at a time, as the bytes that it is given. It knows nothing of redirects or
// proxies.
type client struct {
	dial   dialer
	limits httpmsg.Limits
	// keptAlive, which clients share, is set once any connection has carried a second response. That shows
	// that the server keeps connections open.
	keptAlive *atomic.Bool

	conn     net.Conn
	to       netip.AddrPort
	in       *bufio.Reader
	detach   func() bool // stops the context from closing conn
	lastUsed time.Time
	lastFor  int64  // the recorded connection of the last request
	body     []byte // reused for each response
}

// A trip is the arguments of one round trip.
type trip struct {
	to         netip.AddrPort
	wire       []byte
	method     string
	write      bool
	connection int64 // on which it was recorded
	timeout    time.Duration
}

// A dialError means that nothing was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

const (
	// safeIdle is well within any server's limit on an idle connection.
	safeIdle = 250 * time.Millisecond
	// maxDirectWrite is the size of request that a socket accepts without the server reading any of it.
	maxDirectWrite = 32 << 10
	// maxKeptBuffer bounds the memory that a client keeps after a large body.
	maxKeptBuffer = 256 << 10
)

// roundTrip returns the response, which is valid until the next call, and how long it took. A write is
// put on the wire at most once.
func (c *client) roundTrip(ctx context.Context, t trip) (httpmsg.Response, time.Duration, error) {
	if c.conn != nil && !c.canReuse(t) {
		c.close()
	}
	reused := c.conn != nil
	if !reused {
		if err := c.open(ctx, t); err != nil {
			return httpmsg.Response{}, 0, dialError{err}
		}
	}
	resp, took, err := c.exchange(t)
	if reused && !t.write && errors.Is(err, errNoReply) && c.open(ctx, t) == nil {
		return c.exchange(t)
	}
	if reused && err == nil && !c.keptAlive.Load() {
		c.keptAlive.Store(true)
	}
	return resp, took, err
}

// canReuse reports whether the open connection will do for t.
//
// A server may close an idle connection just as a request is sent. A read is then sent again. A write cannot be, so it
// reuses a connection only if that was used very recently, and the server is known to keep connections open.
func (c *client) canReuse(t trip) bool {
	if c.to != t.to {
		return false
	}
	return !t.write || time.Since(c.lastUsed) <= safeIdle && (c.lastFor == t.connection || c.keptAlive.Load())
}

func (c *client) open(ctx context.Context, t trip) error {
	dialing, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	conn, err := c.dial(dialing, t.to)
	if err != nil {
		return err
	}
	if c.in == nil {
		c.in = bufio.NewReaderSize(nil, 16<<10)
	}
	c.in.Reset(conn)
	c.conn = conn
	c.to = t.to
	c.detach = context.AfterFunc(ctx, func() { _ = conn.Close() })
	return nil
}

func (c *client) close() {
	if c.conn != nil {
		c.detach()
		_ = c.conn.Close()
		c.conn = nil
	}
}

var errNoReply = errors.New("the connection was closed with no response")

func (c *client) exchange(t trip) (resp httpmsg.Response, took time.Duration, err error) {
	conn := c.conn
	began := time.Now()
	_ = conn.SetDeadline(began.Add(t.timeout)) // fails only on a closed connection, and so will the read
	// A write's error is ignored, since a server may answer before it has read a large request.
	var writing chan struct{}
	if len(t.wire) <= maxDirectWrite {
		_, _ = conn.Write(t.wire)
	} else {
		writing = make(chan struct{})
		go func() {
			defer close(writing)
			_, _ = conn.Write(t.wire)
		}()
	}
	_, err = c.in.Peek(1)
	if err == nil {
		resp, err = httpmsg.ReadResponse(c.in, t.method, c.limits, c.body)
	} else if !errors.Is(err, os.ErrDeadlineExceeded) {
		err = errNoReply
	}
	c.lastUsed = time.Now()
	c.lastFor = t.connection
	if size := cap(resp.Body.Data); size > cap(c.body) && size <= maxKeptBuffer {
		c.body = resp.Body.Data
	}
	if err != nil || writing != nil || c.in.Buffered() > 0 || endsConnection(&resp, t) {
		c.close()
	}
	if writing != nil {
		<-writing
	}
	return resp, c.lastUsed.Sub(began), err
}

// endsConnection reports whether a connection must not be used after resp. That includes a server error, and a refused
// write, whose body the server may not have read.
func endsConnection(resp *httpmsg.Response, t trip) bool {
	framing, _ := resp.Framing(t.method)
	return !resp.KeepAlive() || framing == httpmsg.UntilClose || resp.Tunnels(t.method) ||
		resp.Status >= 500 || resp.Status >= 400 && t.write
}
