package replay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A dialer connects to a target. It is the only way in which a replay reaches the network.
type dialer func(ctx context.Context, to netip.AddrPort) (net.Conn, error)

// dialLoopback checks once more what the gates have checked.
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
	// keptAlive, which clients share, is set once any connection has carried a second response.
	keptAlive *atomic.Bool

	conn     net.Conn
	to       netip.AddrPort
	in       *bufio.Reader
	detach   func() bool // from the context
	lastUsed time.Time
	lastFor  int64 // the recorded connection
	body     []byte
}

// A trip is one request on its way.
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
	// freshFor is well within any server's limit on an idle connection.
	freshFor = 250 * time.Millisecond
	// directWrite is the size of request that a socket takes without the server reading any of it.
	directWrite = 32 << 10
	// keptBuffer bounds the memory that a client keeps after a large body.
	keptBuffer = 256 << 10
)

// roundTrip returns the response, which is valid until the next call, and how long it took. A write is
// put on the wire at most once.
func (c *client) roundTrip(ctx context.Context, t trip) (httpmsg.Response, time.Duration, error) {
	// A server may close an idle connection just as a request sets out. A read is then sent again. A
	// write cannot be, so it takes a used connection only where that is not going to happen.
	if c.conn != nil && (c.to != t.to || t.write && (time.Since(c.lastUsed) > freshFor || c.lastFor != t.connection && !c.keptAlive.Load())) {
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
	c.conn, c.to, c.detach = conn, t.to, context.AfterFunc(ctx, func() { _ = conn.Close() })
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
	conn, began := c.conn, time.Now()
	_ = conn.SetDeadline(began.Add(t.timeout)) // fails only on a closed connection, and so will the read
	// A write's error is not looked at, since a server may answer before it has read a large request.
	var writing chan struct{}
	if len(t.wire) <= directWrite {
		_, _ = conn.Write(t.wire)
	} else {
		writing = make(chan struct{})
		go func() {
			defer close(writing)
			_, _ = conn.Write(t.wire)
		}()
	}
	if _, err = c.in.Peek(1); err == nil {
		resp, err = httpmsg.ReadResponse(c.in, t.method, c.limits, c.body)
	} else if !errors.Is(err, os.ErrDeadlineExceeded) {
		err = errNoReply
	}
	c.lastUsed, c.lastFor = time.Now(), t.connection
	if size := cap(resp.Body.Data); size > cap(c.body) && size <= keptBuffer {
		c.body = resp.Body.Data
	}
	framing, _ := resp.Framing(t.method)
	// After a server's error, or a body that it may not have read, the connection is in doubt.
	if err != nil || writing != nil || !resp.KeepAlive() || framing == httpmsg.UntilClose || resp.Tunnels(t.method) || c.in.Buffered() > 0 ||
		resp.Status >= 500 || resp.Status >= 400 && t.write {
		c.close()
	}
	if writing != nil {
		<-writing
	}
	return resp, c.lastUsed.Sub(began), err
}

// describeFailure says why there was no whole response, in words that are the same for one cause.
func describeFailure(err error) string {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "no whole response came in time (--timeout)"
	case errors.Is(err, io.ErrUnexpectedEOF), pipe.Broken(err):
		return "the connection was closed in the middle of the response"
	case errors.Is(err, httpmsg.ErrMalformed), errors.Is(err, httpmsg.ErrUnsupported), errors.Is(err, httpmsg.ErrHeadTooLarge):
		return "the response cannot be read: " + err.Error()
	case errors.Is(err, errNoReply):
		return err.Error()
	}
	return "the connection failed"
}
