package capture

import (
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// Taps decodes live connections, and gives each its number.
type Taps struct {
	limits httpmsg.Limits
	emit   func(*recording.Operation)

	mu       sync.Mutex
	last     int64
	open     map[*tap]struct{}
	draining map[recording.Direction]bool
}

// NewTaps returns taps that pass operations to emit, which must be safe for concurrent use.
func NewTaps(limits httpmsg.Limits, emit func(*recording.Operation)) *Taps {
	return &Taps{limits: limits, emit: emit, open: map[*tap]struct{}{}, draining: map[recording.Direction]bool{}}
}

// New returns the watcher of a connection to the given server.
func (t *Taps) New(direction recording.Direction, to pipe.Origin) pipe.Tap {
	conn := Connection{Direction: direction, Destination: to.String(), Limits: t.limits}
	if direction == recording.Out {
		conn.Scheme = to.Scheme()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	conn.ID = t.last
	c := &tap{taps: t, decoder: NewDecoder(conn, t.emit), draining: t.draining[direction]}
	t.open[c] = struct{}{}
	return c
}

func (t *Taps) going(direction recording.Direction) (taps []*tap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.open {
		if c.decoder.conn.Direction == direction {
			taps = append(taps, c)
		}
	}
	return taps
}

// Drain refuses further requests in one direction, and waits up to grace for
// those under way. Any that are then unfinished are emitted as incomplete.
func (t *Taps) Drain(direction recording.Direction, grace time.Duration) {
	t.mu.Lock()
	t.draining[direction] = true
	t.mu.Unlock()
	taps := t.going(direction)
	for _, c := range taps {
		c.mu.Lock()
		c.draining = true
		c.mu.Unlock()
	}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline) && slices.ContainsFunc(taps, (*tap).Busy); {
		time.Sleep(5 * time.Millisecond)
	}
	for _, c := range taps {
		c.Close(pipe.Stopped)
	}
}

// tap is a Decoder that two goroutines feed.
type tap struct {
	taps     *Taps
	mu       sync.Mutex
	decoder  *Decoder
	draining bool
}

func (c *tap) feed(from Side, p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from == Client && c.draining && !c.decoder.Busy() {
		return false
	}
	c.decoder.Feed(Segment{from, p, time.Now(), NoAck})
	return true
}

func (c *tap) Sent(p []byte) bool     { return c.feed(Client, p) }
func (c *tap) Received(p []byte) bool { return c.feed(Server, p) }

func (c *tap) Ended() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.decoder.End(Server, time.Now())
}

func (c *tap) Unsupported(reason string) {
	c.mu.Lock()
	c.decoder.Unsupported(reason, time.Now())
	c.mu.Unlock()
	c.Close(reason)
}

func (c *tap) Close(reason string) {
	c.mu.Lock()
	c.decoder.Close(reason, time.Now())
	c.mu.Unlock()
	c.taps.mu.Lock()
	defer c.taps.mu.Unlock()
	delete(c.taps.open, c)
}

func (c *tap) Sending() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.decoder.Sending()
}

func (c *tap) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.decoder.Busy()
}
