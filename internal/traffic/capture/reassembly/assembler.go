// Package reassembly turns captured TCP segments into operations. It puts each connection's two streams back in order
// and feeds them to a [proto.Decoder], telling it exactly which bytes are missing. Start with [New].
//
// A capture is not what either end received. Packets are duplicated, reordered and dropped, and the two directions may
// be interleaved wrongly. The assembler repairs this with the two numbers in every TCP header. The sequence number
// gives a segment's position in its own stream, so a duplicate is discarded and an early segment waits in a queue. The
// acknowledgement number says how much of the other stream the sender had received. A segment is delivered only when
// all earlier bytes of its own stream, and all the bytes that it acknowledges, have been delivered. A response
// acknowledges its request, so the decoder sees the request first, whatever the order of capture.
//
// Bytes that are missing before a queued segment are a hole, and what happens next depends on who lost them. If the
// receiver has not acknowledged them, the network may have lost them, so the assembler waits for a retransmission. If
// the receiver has acknowledged them, only the capture lost them, and they will never be sent again. The assembler
// allows [Options.Reorder] for them to arrive late, and then turns the hole into a gap: it tells the decoder how many
// bytes are missing, and delivers what follows them. Any hole becomes a gap after two minutes, or when the queues use
// too much memory. While one connection waits, the operations that others finish are held back, so that all of them are
// emitted in the order in which they ended.
//
// Addresses alone do not identify a connection, because ports are reused. Of the connections that have had a segment's
// addresses, it belongs to the one whose sequence numbers are nearest to its own. If the handshake was not captured,
// the first segment that starts a message shows which end is the client, and which protocol the two speak.
//
// In the code, a connection is a flow (flow.go), each of its directions is a half (half.go), and the payload of a
// segment is a piece. loss.go turns holes into gaps, open.go finds where the streams start, and detect.go chooses the
// protocol of a connection whose handshake was captured.
package reassembly

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// maxQueued bounds the bytes that wait behind holes, in all connections.
	maxQueued = 32 << 20
	// maxFlows bounds the open connections. It separately bounds the closed ones, which are remembered so that their
	// late duplicates are recognised.
	maxFlows = 1 << 15
	// maxReuse bounds the connections remembered for one pair of addresses.
	maxReuse = 4
	// retransmitWait is how long to wait for missing bytes that have not been acknowledged.
	retransmitWait = 2 * time.Minute
)

// Options configure an Assembler.
type Options struct {
	// Protocols are those that a connection may speak. The first, which is required, is for one that shows no other.
	Protocols proto.Table
	Limits    recording.Limits
	Budget    *spool.Budget // see [proto.Connection]
	// Reorder is how long a packet may be captured after the packet that acknowledges it. Zero means a second.
	Reorder time.Duration
	// MaxDelay, if set, is how long a finished operation may wait for earlier ones.
	MaxDelay time.Duration
	// LossCause says why packets go missing from this source. It completes "bytes were lost: ".
	LossCause string
	// Inbound reports whether a connection is made to the service; local is true if
	// that end was seen to be a [Sender] or a [Receiver]. If nil, every connection is.
	// It is not asked about a connection to a database, which is always outbound.
	Inbound func(server netip.AddrPort, local bool) bool
}

// Vantage says where a segment was captured: at its sender, at its receiver, or somewhere between.
type Vantage uint8

// The vantages.
const (
	Wire Vantage = iota // not known
	Sender
	Receiver
)

// An Assembler reassembles the connections of one capture. It is not safe for concurrent use.
type Assembler struct {
	opts   Options
	order  order
	report Report

	flows        map[key]*flow // the newest for each pair of addresses
	open, closed flowList      // least recently active first
	// waiting holds the flows that are waiting for a packet. Each may still emit an operation that has already ended.
	waiting []*flow
	queued  int
	lastID  int64
	servers map[netip.AddrPort]proto.Protocol // see learn

	began, now, lastSweep time.Time
}

// key is a connection's two ends, the lesser first.
type key [2]netip.AddrPort

// New returns an assembler that passes operations to emit in the order in which they ended.
func New(opts Options, emit func(*recording.Operation)) *Assembler {
	opts.Reorder = cmp.Or(opts.Reorder, time.Second)
	opts.LossCause = cmp.Or(opts.LossCause, "the capture lacks packets")
	return &Assembler{
		opts:    opts,
		order:   order{emit: emit},
		flows:   map[key]*flow{},
		servers: map[netip.AddrPort]proto.Protocol{},
	}
}

// Add takes the next segment of the capture, and does not retain it.
func (a *Assembler) Add(s *packet.Segment, at time.Time, vantage Vantage) {
	a.Advance(at)
	f, from := a.flowOf(s)
	if f.closed {
		return
	}
	a.open.moveToBack(f)
	switch vantage {
	case Sender:
		f.halves[from].local = true
	case Receiver:
		f.halves[1-from].local = true
	}
	f.add(from, s)
	a.updateState(f)
	if a.queued > maxQueued {
		a.freeMemory()
	}
}

// flowOf returns the connection that s belongs to, and which half sent it.
func (a *Assembler) flowOf(s *packet.Segment) (*flow, int) {
	k := key{s.From, s.To}
	from := 0
	if s.From.Port() > s.To.Port() || s.From.Port() == s.To.Port() && s.To.Addr().Less(s.From.Addr()) {
		k = key{s.To, s.From}
		from = 1
	}
	var best, oldest *flow
	nearest := int64(noMatch)
	count := 0
	for f := a.flows[k]; f != nil; f = f.older {
		if d := f.distance(from, s); d < nearest {
			best = f
			nearest = d
		}
		oldest = f
		count++
	}
	if best != nil {
		return best, from
	}
	if old := a.flows[k]; old != nil && old.closed && old.repeatsSYN(from, s) {
		a.forget(old, "") // the new connection reuses its sequence numbers
	} else if count == maxReuse {
		a.forget(oldest, portReused)
	}
	if a.open.len == maxFlows {
		a.forget(a.open.front, "too many connections were open at once")
	}
	f := &flow{assembler: a, key: k, older: a.flows[k], clock: a.now, client: unknown}
	a.flows[k] = f
	a.open.pushBack(f)
	if old := f.older; old != nil && !old.closed && s.Flags&packet.SYN != 0 {
		old.closeSoon(portReused)
		a.updateState(old)
	}
	return f, from
}

const portReused = "a new connection took its port"

// updateState closes a flow that has ended, and adds one that is waiting to a.waiting.
func (a *Assembler) updateState(f *flow) {
	switch {
	case f.halves[0].ended && f.halves[1].ended:
		a.close(f, "the connection was closed")
	case !f.listedAsWaiting && f.isWaiting():
		f.listedAsWaiting = true
		f.snapshotAcks()
		a.waiting = append(a.waiting, f)
	}
}

func (a *Assembler) close(f *flow, reason string) {
	if f.closed {
		return
	}
	f.finish(reason)
	a.open.remove(f)
	a.closed.pushBack(f)
	if a.closed.len > maxFlows {
		a.forget(a.closed.front, "")
	}
}

func (a *Assembler) forget(f *flow, reason string) {
	a.close(f, reason)
	a.closed.remove(f)
	switch newer := a.flows[f.key]; {
	case newer == f && f.older == nil:
		delete(a.flows, f.key)
	case newer == f:
		a.flows[f.key] = f.older
	default:
		for newer.older != f {
			newer = newer.older
		}
		newer.older = f.older
	}
}

// Advance tells the assembler the time, so that it stops waiting for packets that are overdue.
func (a *Assembler) Advance(now time.Time) {
	a.now = now
	if a.began.IsZero() {
		a.began = now
	}
	if len(a.waiting) == 0 || now.Sub(a.lastSweep).Abs() < a.opts.Reorder/8 {
		return
	}
	a.lastSweep = now
	for _, f := range a.waiting {
		if !f.closed && now.Sub(f.snapshotAt) >= a.opts.Reorder {
			f.expire()
			if f.closeReason != "" && now.Sub(f.closingSince) >= a.opts.Reorder {
				a.close(f, f.closeReason)
			}
			a.updateState(f)
		}
	}
	a.release()
}

// release emits the held operations that ended before anything that a waiting flow can still emit.
func (a *Assembler) release() {
	horizon := a.now
	a.waiting = slices.DeleteFunc(a.waiting, func(f *flow) bool {
		f.listedAsWaiting = f.isWaiting()
		if f.listedAsWaiting && f.clock.Before(horizon) {
			horizon = f.clock
		}
		return !f.listedAsWaiting
	})
	if len(a.waiting) == 0 {
		a.order.flush()
		return
	}
	if limit := a.now.Add(-a.opts.MaxDelay); a.opts.MaxDelay > 0 && horizon.Before(limit) {
		horizon = limit
	}
	a.order.emitBefore(horizon)
}

// freeMemory turns holes into gaps until the queues are half empty, starting with the flows that have waited longest.
func (a *Assembler) freeMemory() {
	for _, f := range a.waiting {
		if a.queued <= maxQueued/2 {
			break
		}
		if !f.closed {
			f.skipAllHoles()
			a.updateState(f)
		}
	}
	a.release()
}

func (a *Assembler) emit(op *recording.Operation) {
	a.report.count(op)
	if len(a.waiting) == 0 {
		a.order.emit(op)
	} else {
		a.order.add(op)
	}
}

// Close ends the capture. What is unfinished is emitted as incomplete, for the given reason.
func (a *Assembler) Close(reason string) Report {
	for a.open.front != nil {
		a.close(a.open.front, cmp.Or(a.open.front.closeReason, reason))
	}
	a.order.flush()
	return a.report
}

// EmitLoss emits an operation that stands for packets which the source knows it has lost. Whole connections may have
// left no trace, and the operation keeps a replay from passing as if nothing were missing. Call it after Close.
func (a *Assembler) EmitLoss(cause string, at time.Time) {
	a.order.emit(&recording.Operation{
		Direction: recording.In,
		Start:     at,
		State:     recording.AmbiguousLoss,
		Reason:    cause + ", so whole operations may be missing",
		Exchange:  a.opts.Protocols[0].Empty(),
	})
}
