package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxConnections returns how many connections may be open at once. It leaves each connection a second file
// descriptor for its run's effects and marks, and keeps some more for commits.
func maxConnections(openFiles, inFlight int64) int {
	const forStorage = 64
	byFiles := (openFiles - forStorage) / 2
	byLoad := max(16*inFlight, 4096)
	return int(max(min(byFiles, byLoad), 1))
}

// connections is a listener that limits the number of open connections. At the limit, it makes room by closing
// the oldest connection that has never sent a request, or else the one that has been idle longest.
// If all are busy, new connections wait in the kernel's accept queue.
type connections struct {
	net.Listener
	limit int

	mu           sync.Mutex
	open         map[net.Conn]*connection
	unused, idle list.List // of *connection, oldest first; an unused one has not sent a request yet
	closed       bool
}

type connection struct {
	net.Conn
	since   time.Time  // when it joined the list
	in      *list.List // the unused or the idle list; nil while it is busy
	element *list.Element
}

// evictionGrace is how long a connection may send nothing before it can be closed to make room.
const evictionGrace = 500 * time.Millisecond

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

// makeRoom evicts a connection if necessary, and reports whether there is now room for another.
func (c *connections) makeRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) < c.limit || c.closed {
		return true
	}
	oldest := c.unused.Front()
	if oldest == nil {
		oldest = c.idle.Front()
	}
	if oldest == nil || time.Since(oldest.Value.(*connection).since) < evictionGrace {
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

// track is the [http.Server.ConnState] hook.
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
		tracked.moveTo(&c.unused)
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
		c.since = time.Now()
		c.element = l.PushBack(c)
	}
}

func (c *connections) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	return c.Listener.Close()
}
