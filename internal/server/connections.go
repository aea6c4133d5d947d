package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"time"
)

// mostConnections leaves each connection a second file, for its run's effects and marks, and some for commits.
func mostConnections(openFiles, inFlight int64) int {
	const forStorage = 64
	return int(max(min((openFiles-forStorage)/2, max(16*inFlight, 4096)), 1))
}

// connections is a listener that keeps only so many connections open. To let another in, it closes the
// one that has waited longest without sending a request, or else the one that has been idle longest.
// If all are busy, newcomers wait in the kernel's queue.
type connections struct {
	net.Listener
	limit int

	mu           sync.Mutex
	open         map[net.Conn]*connection
	silent, idle list.List // of *connection, the oldest first
	closed       bool
}

type connection struct {
	net.Conn
	since   time.Time
	in      *list.List // nil while it is busy
	element *list.Element
}

// graceToSpeak is how long a connection is safe from being closed for sending nothing.
const graceToSpeak = 500 * time.Millisecond

func limitConnections(l net.Listener, limit int) *connections {
	return &connections{Listener: l, limit: limit, open: map[net.Conn]*connection{}}
}

func (c *connections) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	for err == nil && !c.makeRoom() {
		time.Sleep(5 * time.Millisecond)
	}
	return conn, err
}

// makeRoom reports whether there is room for another connection now.
func (c *connections) makeRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) < c.limit || c.closed {
		return true
	}
	oldest := c.silent.Front()
	if oldest == nil {
		oldest = c.idle.Front()
	}
	if oldest == nil || time.Since(oldest.Value.(*connection).since) < graceToSpeak {
		return false
	}
	victim := oldest.Value.(*connection)
	victim.moveTo(nil)
	delete(c.open, victim.Conn)
	// Closing a TLS connection writes to it, which can wait for a client that does not read.
	raw := victim.Conn
	if wrapped, ok := raw.(interface{ NetConn() net.Conn }); ok {
		raw = wrapped.NetConn()
	}
	_ = raw.Close() // it has nothing to send
	return true
}

// track is [http.Server.ConnState].
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		c.open[conn] = &connection{Conn: conn}
	}
	tracked := c.open[conn]
	switch {
	case tracked == nil:
	case state == http.StateNew:
		tracked.moveTo(&c.silent)
	case state == http.StateIdle:
		tracked.moveTo(&c.idle)
	case state == http.StateActive:
		tracked.moveTo(nil)
	default:
		tracked.moveTo(nil)
		delete(c.open, conn)
	}
}

func (c *connection) moveTo(l *list.List) {
	if c.in != nil {
		c.in.Remove(c.element)
	}
	c.in = l
	if l != nil {
		c.since, c.element = time.Now(), l.PushBack(c)
	}
}

func (c *connections) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	return c.Listener.Close()
}
