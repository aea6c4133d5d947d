// Package pipe carries bytes between two connections, untouched and at once,
// and shows them to a [Tap] on the way. Start with [Join]. A [Group] accepts
// the connections.
package pipe

import (
	"errors"
	"io"
	"net"
	"time"
)

// A Tap watches one connection. It sees bytes before they are passed on, so it
// sees a cause before its effect. Its methods may be called concurrently, and
// must not retain p.
type Tap interface {
	// Sent is given the client's bytes, and Received the server's. They return
	// false for bytes that must not be passed on, since they will not be recorded.
	Sent(p []byte) bool
	Received(p []byte) bool
	// Ended says that the server closed its stream in good order.
	Ended()
	// Unsupported says why the rest of the connection cannot be looked into.
	Unsupported(reason string)
	// Close ends the watch. Only the first call counts.
	Close(reason string)
	// Sending reports whether more of a request is due from the client.
	Sending() bool
	// Busy reports whether a request is under way.
	Busy() bool
}

// Reasons for [Tap.Close].
const (
	Closed  = "the connection was closed first"
	Stopped = "the recording stopped first"
)

// A buffer starts small, since most connections are idle most of the time.
const (
	smallBuffer = 4 << 10
	largeBuffer = 128 << 10
)

// Copy passes src to dst until either fails. Both errors are nil at the end of src.
func Copy(dst io.Writer, src io.Reader, see func([]byte) bool) (readErr, writeErr error) {
	buf := make([]byte, smallBuffer)
	for {
		n, err := src.Read(buf)
		if n > 0 {
			if !see(buf[:n]) {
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

// Join carries both directions until both have ended, and closes everything.
// Either side may close its half and go on reading.
func Join(client, server net.Conn, tap Tap) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if !Answer(client, server, tap) {
			_, _ = client.Close(), server.Close()
		}
	}()
	// A server that will not take the rest of a request may still have answered it.
	if readErr, _ := Copy(server, client, tap.Sent); readErr != nil {
		tap.Close(Closed)
		_ = server.Close()
	}
	CloseWrite(server)
	<-answered
	tap.Close(Closed)
	_, _ = client.Close(), server.Close()
}

// Answer carries the server's stream to the client, and reports whether it
// ended in good order. If not, the caller must close the client.
func Answer(client, server net.Conn, tap Tap) bool {
	readErr, writeErr := Copy(client, server, tap.Received)
	if readErr == nil && writeErr == nil {
		tap.Ended()
		CloseWrite(client)
		return true
	}
	// A response that broke off must not look finished to the client.
	if tcp, ok := client.(*net.TCPConn); ok && readErr != nil && tap.Busy() {
		_ = tcp.SetLinger(0)
	}
	return false
}

// CloseWrite tells c's peer that nothing more will come. A failure means that the peer has gone.
func CloseWrite(c net.Conn) {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		_ = c.Close()
	}
}

// requestWait is how long Refuse waits for each piece of a request.
const requestWait = 2 * time.Second

// Refuse is for a client whose server cannot be reached. It shows tap the
// request, and closes the connection with no reply.
func Refuse(client net.Conn, tap Tap, why error) {
	buf := make([]byte, smallBuffer)
	for err := error(nil); err == nil && tap.Sending(); {
		var n int
		_ = client.SetReadDeadline(time.Now().Add(requestWait))
		n, err = client.Read(buf)
		if !tap.Sent(buf[:n]) {
			break
		}
	}
	tap.Close(why.Error())
	_ = client.Close()
}

// Broken reports whether err is that of a connection which was reset or closed. Each system has its own
// numbers for that.
func Broken(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && (e.Op == "read" || e.Op == "write") && !e.Timeout()
}
