// Package reassembly turns captured TCP segments into operations. It puts each connection's two streams back in
// order and feeds them to a [proto.Decoder], telling it exactly which bytes are missing. Start with [New].
//
// A capture is not what either end received. Packets are repeated, reordered and dropped, and the two directions may
// be interleaved wrongly. The assembler repairs this from TCP's own numbers. A segment's sequence number gives its
// place in its own stream, so a repeat is discarded and an early segment waits in a queue. Its acknowledgement number
// says how much of the other stream its sender had received. A segment is delivered only when its own stream has
// reached it and the other stream has reached what it acknowledges. The decoder therefore sees a request before its
// response, whatever the order of capture.
//
// Bytes that are missing before a queued segment are a hole. If the network lost them, the sender will retransmit
// them, so the assembler waits. If the receiver has acknowledged them, only the capture lost them and they will never
// come again. After [Options.Reorder] such a hole becomes a gap: the decoder is told its size, and delivery goes on
// behind it. A hole also becomes a gap when it has been open for two minutes, or when the queues use too much memory.
// While one connection waits, the operations that others finish are held back, so that all of them are emitted in
// the order in which they ended.
//
// Addresses alone do not identify a connection, because ports are reused. A segment belongs to the connection on its
// addresses whose numbers are nearest to its own. If the handshake was not captured, the first segment that starts a
// message of the protocol shows which end is the client.
package reassembly

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// maxQueued bounds the bytes that wait behind holes, in all connections.
	maxQueued = 32 << 20
	// maxFlows bounds the open connections, and apart from them the closed ones
	// that are remembered so that their late duplicates are known as such.
	maxFlows = 1 << 15
	// maxReuse bounds the connections remembered for one pair of addresses.
	maxReuse = 4
	// retransmitWait is how long a hole that nobody has acknowledged may stay open.
	retransmitWait = 2 * time.Minute
)

// Options configure an Assembler.
type Options struct {
	// Protocol decodes every connection. It is required.
	Protocol proto.Protocol
	Limits   recording.Limits
	// Reorder is how much later than its effects a packet may be captured. Zero is a second.
	Reorder time.Duration
	// MaxDelay, if set, is how long a finished operation may wait for earlier ones.
	MaxDelay time.Duration
	// LossCause says why packets go missing from this source, as a clause.
	LossCause string
	// Inbound reports whether a connection is made to the service; local is true if
	// that end was seen to be a [Sender] or a [Receiver]. If nil, every connection is.
	Inbound func(server netip.AddrPort, local bool) bool
}

// Vantage says which end of a segment it was captured at.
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
	// waiting holds the flows that may yet give an operation that has already ended.
	waiting []*flow
	queued  int
	lastID  int64

	now, swept time.Time
}

// key is a connection's two ends, the lesser first.
type key [2]netip.AddrPort

// New returns an assembler that passes operations to emit in the order in which they ended.
func New(opts Options, emit func(*recording.Operation)) *Assembler {
	opts.Reorder = cmp.Or(opts.Reorder, time.Second)
	opts.LossCause = cmp.Or(opts.LossCause, "the capture lacks packets")
	return &Assembler{opts: opts, order: order{emit: emit}, flows: map[key]*flow{}}
}

// Add takes the next segment of the capture, and does not retain it.
func (a *Assembler) Add(s *packet.Segment, at time.Time, seen Vantage) {
	a.Advance(at)
	f, from := a.flowOf(s)
	if f.closed {
		return
	}
	a.open.moveToBack(f)
	switch seen {
	case Sender:
		f.halves[from].local = true
	case Receiver:
		f.halves[1-from].local = true
	}
	f.add(from, s)
	a.review(f)
	if a.queued > maxQueued {
		a.shed()
	}
}

// flowOf returns the connection that s belongs to, and which half sent it.
func (a *Assembler) flowOf(s *packet.Segment) (*flow, int) {
	k, from := key{s.From, s.To}, 0
	if s.From.Port() > s.To.Port() || s.From.Port() == s.To.Port() && s.To.Addr().Less(s.From.Addr()) {
		k, from = key{s.To, s.From}, 1
	}
	var best, oldest *flow
	nearest, count := int64(misfit), 0
	for f := a.flows[k]; f != nil; f = f.older {
		if d := f.distance(from, s); d < nearest {
			best, nearest = f, d
		}
		oldest, count = f, count+1
	}
	if best != nil {
		return best, from
	}
	if old := a.flows[k]; old != nil && old.closed && old.hasStart(from, s) {
		a.forget(old, "") // its numbers are now the new connection's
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
		old.endSoon(portReused)
		a.review(old)
	}
	return f, from
}

const portReused = "a new connection took its port"

// review closes a flow that has ended, and keeps track of one that waits.
func (a *Assembler) review(f *flow) {
	switch {
	case f.halves[0].ended && f.halves[1].ended:
		a.close(f, "the connection was closed")
	case !f.watched && f.waits():
		f.watched = true
		f.mark()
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
	if len(a.waiting) == 0 || now.Sub(a.swept).Abs() < a.opts.Reorder/8 {
		return
	}
	a.swept = now
	for _, f := range a.waiting {
		if !f.closed && now.Sub(f.markedAt) >= a.opts.Reorder {
			f.expire()
			if f.ending != "" && now.Sub(f.endingAt) >= a.opts.Reorder {
				a.close(f, f.ending)
			}
			a.review(f)
		}
	}
	a.release()
}

// release emits the operations that no waiting flow can come before.
func (a *Assembler) release() {
	horizon := a.now
	a.waiting = slices.DeleteFunc(a.waiting, func(f *flow) bool {
		f.watched = f.waits()
		if f.watched && f.clock.Before(horizon) {
			horizon = f.clock
		}
		return !f.watched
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

// shed gives up on holes, those of the flows that have waited longest first, to free memory.
func (a *Assembler) shed() {
	for _, f := range a.waiting {
		if a.queued <= maxQueued/2 {
			break
		}
		if !f.closed {
			f.giveUpWaiting()
			a.review(f)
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
		a.close(a.open.front, cmp.Or(a.open.front.ending, reason))
	}
	a.order.flush()
	return a.report
}
