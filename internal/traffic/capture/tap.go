package capture

import (
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Taps decodes live connections, and gives each an id.
type Taps struct {
	protocol proto.Protocol
	limits   recording.Limits
	budget   *spool.Budget
	emit     func(*recording.Operation)

	mu       sync.Mutex
	lastID   int64
	open     map[*tap]struct{}
	draining map[recording.Direction]bool
}

// NewTaps returns taps that pass operations to emit, which must be safe for concurrent use. protocol is for
// [Taps.New].
func NewTaps(
	protocol proto.Protocol, limits recording.Limits, budget *spool.Budget, emit func(*recording.Operation),
) *Taps {
	return &Taps{
		protocol: protocol,
		limits:   limits,
		budget:   budget,
		emit:     emit,
		open:     map[*tap]struct{}{},
		draining: map[recording.Direction]bool{},
	}
}

// New returns the tap for a new connection to the given server, in the protocol that NewTaps was given.
func (t *Taps) New(direction recording.Direction, to pipe.Origin) pipe.Tap {
	conn := proto.Connection{Direction: direction, Destination: to.String()}
	if direction == recording.Out {
		conn.Scheme = to.Scheme()
	}
	return t.Open(t.protocol, conn)
}

// Open returns the tap for a new connection in any protocol. It fills in conn's id, limits and budget.
func (t *Taps) Open(protocol proto.Protocol, conn proto.Connection) pipe.Tap {
	return t.add(conn, func(conn proto.Connection) proto.Decoder { return protocol.NewDecoder(conn, t.emit) })
}

// Opaque returns the tap for an outbound connection that cannot be read. When it closes, it emits one unsupported
// operation, which has no request and lasts from start until then.
func (t *Taps) Opaque(destination, reason string, start time.Time) pipe.Tap {
	conn := proto.Connection{Direction: recording.Out, Destination: destination}
	return t.add(conn, func(conn proto.Connection) proto.Decoder {
		return &opaque{emit: t.emit, op: &recording.Operation{
			Direction:   conn.Direction,
			Connection:  conn.ID,
			Destination: destination,
			Start:       start,
			State:       recording.Unsupported,
			Reason:      reason,
			Exchange:    t.protocol.Empty(),
		}}
	})
}

func (t *Taps) add(conn proto.Connection, newDecoder func(proto.Connection) proto.Decoder) pipe.Tap {
	direction := conn.Direction
	conn.Limits = t.limits
	conn.Budget = t.budget
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID++
	conn.ID = t.lastID
	c := &tap{
		taps:      t,
		direction: direction,
		decoder:   newDecoder(conn),
		draining:  t.draining[direction],
	}
	t.open[c] = struct{}{}
	return c
}

func (t *Taps) openIn(direction recording.Direction) (taps []*tap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.open {
		if c.direction == direction {
			taps = append(taps, c)
		}
	}
	return taps
}

// Drain refuses further requests in one direction, and waits up to grace for those in progress. Any that are then
// unfinished are emitted as incomplete.
func (t *Taps) Drain(direction recording.Direction, grace time.Duration) {
	t.mu.Lock()
	t.draining[direction] = true
	t.mu.Unlock()
	taps := t.openIn(direction)
	for _, c := range taps {
		c.mu.Lock()
		c.draining = true
		c.mu.Unlock()
	}
	deadline := time.Now().Add(grace)
	for time.Now().Before(deadline) && slices.ContainsFunc(taps, (*tap).Busy) {
		time.Sleep(5 * time.Millisecond)
	}
	for _, c := range taps {
		c.Close(pipe.Stopped)
	}
}

// tap is a decoder that two goroutines feed.
type tap struct {
	taps      *Taps
	direction recording.Direction

	mu       sync.Mutex
	decoder  proto.Decoder
	draining bool
}

func (c *tap) feed(from proto.Side, p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from == proto.Client && c.draining && !c.decoder.Status().Busy {
		return false
	}
	c.decoder.Feed(proto.Segment{From: from, Data: p, Time: time.Now(), Acked: proto.NoAck})
	return true
}

func (c *tap) Sent(p []byte) bool     { return c.feed(proto.Client, p) }
func (c *tap) Received(p []byte) bool { return c.feed(proto.Server, p) }

func (c *tap) Ended() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.decoder.End(proto.Server, time.Now())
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
	return c.decoder.Status().Sending
}

func (c *tap) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.decoder.Status().Busy
}
