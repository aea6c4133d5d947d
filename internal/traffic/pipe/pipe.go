// Package pipe copies bytes between two connections, unchanged and without buffering, and shows them to a [Tap] on the
// way. Start with [Join]. A [Group] accepts the connections.
package pipe

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// A Tap watches one connection. It sees bytes before they are passed on, so it always sees a request before the
// response to it. Its methods may be called concurrently, and must not retain p.
type Tap interface {
	// Sent is given the client's bytes, and Received the server's. They return
	// false for bytes that must not be passed on, since they will not be recorded.
	Sent(p []byte) bool
	Received(p []byte) bool
	// Ended reports that the server closed its stream with a FIN, and not a reset.
	Ended()
	// Unsupported says why the rest of the connection cannot be decoded.
	Unsupported(reason string)
	// Close ends the tap. Only the first call counts.
	Close(reason string)
	// Sending reports whether more of a request is expected from the client.
	Sending() bool
	// Busy reports whether a request is in progress.
	Busy() bool
}

// Reasons for [Tap.Close].
const (
	Closed  = "the connection was closed before the operation ended"
	Stopped = "the recording stopped before the operation ended"
)

// A buffer starts small, since most connections are idle most of the time.
const (
	smallBuffer = 4 << 10
	largeBuffer = 128 << 10
)

// Copy copies src to dst until either fails, or observe returns false for the bytes that were read. Both errors are nil
// at the end of src.
func Copy(dst io.Writer, src io.Reader, observe func([]byte) bool) (readErr, writeErr error) {
	buf := make([]byte, smallBuffer)
	for {
		n, err := src.Read(buf)
		if n > 0 {
			if !observe(buf[:n]) {
				return nil, net.ErrClosed
			}
			if _, err := dst.Write(buf[:n]); err != nil {
				return nil, err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return err, nil
		}
		if n == len(buf) && n < largeBuffer {
			buf = make([]byte, 2*n)
		}
	}
}

// Join copies both directions until both have ended, and then closes both connections and the tap. It passes a
// half-close on, so either side may stop sending and go on reading.
func Join(client, server net.Conn, tap Tap) {
	serverDone := make(chan struct{})
	go func() {
		defer close(serverDone)
		if !copyToClient(client, server, tap) {
			_ = client.Close()
			_ = server.Close()
		}
	}()
	// A server that stops reading the rest of a request may still have answered it.
	if readErr, _ := Copy(Fast(server), Fast(client), tap.Sent); readErr != nil {
		tap.Close(Closed)
		_ = server.Close()
	}
	CloseWrite(server)
	<-serverDone
	tap.Close(Closed)
	_ = client.Close()
	_ = server.Close()
}

// Splice is [Join] with no tap. It also ends with ctx.
func Splice(ctx context.Context, client, server net.Conn) {
	defer CloseWith(ctx, client)()
	defer CloseWith(ctx, server)()
	Join(client, server, noTap{})
}

type noTap struct{}

func (noTap) Sent([]byte) bool     { return true }
func (noTap) Received([]byte) bool { return true }
func (noTap) Ended()               {}
func (noTap) Unsupported(string)   {}
func (noTap) Close(string)         {}
func (noTap) Sending() bool        { return false }
func (noTap) Busy() bool           { return false }

// copyToClient copies the server's stream to the client, and reports whether it ended cleanly. If not, the caller must
// close the client.
func copyToClient(client, server net.Conn, tap Tap) bool {
	readErr, writeErr := Copy(Fast(client), Fast(server), tap.Received)
	if readErr == nil && writeErr == nil {
		tap.Ended()
		CloseWrite(client)
		return true
	}
	// Reset the client's connection, so that a truncated response does not look complete.
	if tcp, ok := Unwrap(client).(*net.TCPConn); ok && readErr != nil && tap.Busy() {
		_ = tcp.SetLinger(0)
	}
	return false
}

// CloseWrite half-closes c, or closes it if that is not supported. It ignores errors, which mean that the peer has
// gone.
func CloseWrite(c net.Conn) {
	if halfCloser, ok := c.(interface{ CloseWrite() error }); ok {
		_ = halfCloser.CloseWrite()
	} else {
		_ = c.Close()
	}
}

// requestWait is how long Refuse waits for each piece of a request.
const requestWait = 2 * time.Second

// Refuse handles a client whose server cannot be reached. It reads the request so that tap records it, and closes the
// connection with no reply.
func Refuse(client net.Conn, tap Tap, why error) {
	buf := make([]byte, smallBuffer)
	for tap.Sending() {
		_ = client.SetReadDeadline(time.Now().Add(requestWait))
		n, err := client.Read(buf)
		if !tap.Sent(buf[:n]) || err != nil {
			break
		}
	}
	tap.Close(why.Error())
	_ = client.Close()
}

// Broken reports whether err means that a connection was reset or closed. It goes by the operation that failed, because
// the error numbers differ between systems.
func Broken(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && (e.Op == "read" || e.Op == "write") && !e.Timeout()
}
