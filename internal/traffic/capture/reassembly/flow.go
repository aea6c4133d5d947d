package reassembly

import (
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	unknown = -1
	// maxPieces bounds one queue, and with it the cost of an insertion.
	maxPieces = 1 << 14
)

// flow is one TCP connection.
type flow struct {
	assembler  *Assembler
	key        key
	older      *flow // the connection that had these addresses before
	prev, next *flow // in the assembler's open or closed list

	halves     [2]half        // as the ends are ordered in key
	client     int            // which half, or unknown
	protocol   proto.Protocol // nil until it is known
	decoder    proto.Decoder
	unreadable *recording.Operation // see database.go
	// clock is the time of what was delivered last. It never runs backwards.
	clock      time.Time
	snapshotAt time.Time

	// closeReason is set when the flow is to be closed, once late packets have had time to arrive.
	closeReason  string
	closingSince time.Time

	opened          bool // the client and the start of each stream are known, so pieces can be delivered
	closed          bool
	listedAsWaiting bool // it is among the assembler's waiting flows
	// lossy is set once the flow has been counted in Report.Lossy.
	lossy bool
	midstream
}

// distance measures how far the numbers of s are from this connection's, or returns noMatch. Addresses alone cannot
// decide, because ports are reused and a handshake may not have been captured.
func (f *flow) distance(from int, s *packet.Segment) int64 {
	h := &f.halves[from]
	seq := s.Seq
	if s.Flags&packet.SYN != 0 {
		seq++
		if h.anchored && (h.hasISN && !f.repeatsSYN(from, s) || h.offset(seq) > 0) {
			return noMatch
		}
		if f.closed && s.Flags&packet.ACK == 0 && !f.assembler.now.Before(f.clock) {
			return noMatch
		}
	}
	d := h.distance(seq)
	if s.Flags&packet.ACK != 0 {
		d += f.halves[1-from].distance(s.Ack)
	}
	return d
}

// repeatsSYN reports whether s is a SYN with this connection's initial sequence number.
func (f *flow) repeatsSYN(from int, s *packet.Segment) bool {
	h := &f.halves[from]
	return s.Flags&packet.SYN != 0 && h.hasISN && h.offset(s.Seq+1) == h.base
}

func (f *flow) add(from int, s *packet.Segment) {
	h := &f.halves[from]
	other := &f.halves[1-from]
	if s.Flags&packet.RST != 0 {
		if !h.anchored {
			h.track(s.Seq)
		}
		f.closeSoon("the connection was reset")
		return
	}
	p := piece{data: s.Data, missing: int64(s.Missing), ack: noAck, time: f.assembler.now}
	if s.Flags&packet.ACK != 0 {
		p.ack = other.track(s.Ack)
		other.acked = max(other.acked, p.ack)
	}
	if s.Flags&packet.SYN != 0 {
		p.start = h.track(s.Seq + 1)
		f.handshake(from, p)
	} else {
		p.start = h.track(s.Seq)
	}
	h.high = max(h.high, p.end())
	h.seen = true
	if s.Flags&packet.FIN != 0 && !h.hasFIN {
		h.hasFIN = true
		h.fin = p.end()
	}
	if h.unreported > 0 {
		f.gap(from, 0, f.assembler.opts.LossCause)
	}

	switch {
	case p.end() == p.start: // no payload
	case !f.opened:
		f.addBeforeOpen(from, p)
	case p.end() <= h.next: // a duplicate
	case p.start <= h.next && other.reached(p.ack) && len(other.queue) == 0:
		f.deliver(from, p)
	default:
		f.assembler.queued += h.enqueue(p)
	}
	if len(h.queue) > maxPieces {
		f.skipAllHoles()
	}
	f.deliverReady()
}

// deliverReady delivers every queued piece that no longer has to wait.
func (f *flow) deliverReady() {
	if !f.opened {
		return
	}
	for {
		from := f.deliverable()
		if from == unknown {
			break
		}
		f.deliver(from, f.dequeue(from))
	}
	for from := range f.halves {
		h := &f.halves[from]
		if f.decoder != nil && f.decoder.Status().Stopped {
			// The decoder ignores the rest, so do not wait for missing bytes.
			f.clearQueue(from)
			h.next = h.high
		}
		if h.hasFIN && h.next >= h.fin && !h.ended {
			h.ended = true
			if f.decoder != nil {
				f.decoder.End(f.side(from), f.clock)
			}
		}
	}
}

// deliverable returns the half whose first queued piece comes next, or unknown.
func (f *flow) deliverable() int {
	best := unknown
	for from := range f.halves {
		h := &f.halves[from]
		other := &f.halves[1-from]
		for len(h.queue) > 0 && h.queue[0].end() <= h.next {
			f.dequeue(from)
		}
		if len(h.queue) == 0 || h.queue[0].start > h.next {
			continue
		}
		if !other.seen && other.next > other.base {
			// An earlier wait for the other side timed out with no packet from it, so do not wait again.
			f.skip(1-from, h.queue[0].ack)
		}
		if other.reached(h.queue[0].ack) && (best == unknown || h.queue[0].time.Before(other.queue[0].time)) {
			best = from
		}
	}
	return best
}

func (f *flow) dequeue(from int) piece {
	p := f.halves[from].dequeue()
	f.assembler.queued -= p.weight()
	return p
}

func (f *flow) clearQueue(from int) {
	for len(f.halves[from].queue) > 0 {
		f.dequeue(from)
	}
}

func (f *flow) side(from int) proto.Side {
	if from == f.client {
		return proto.Client
	}
	return proto.Server
}

// deliver gives the decoder the part of p that has not been delivered yet.
func (f *flow) deliver(from int, p piece) {
	h := &f.halves[from]
	other := &f.halves[1-from]
	if p.time.After(f.clock) {
		f.clock = p.time
	}
	if delivered := h.next - p.start; delivered < int64(len(p.data)) {
		acked := int64(proto.NoAck)
		if p.ack >= other.base {
			acked = min(p.ack, other.next) - other.base
		}
		f.ensureDecoder().Feed(proto.Segment{From: f.side(from), Data: p.data[delivered:], Time: f.clock, Acked: acked})
		h.next = p.start + int64(len(p.data))
	}
	if size := p.end() - h.next; size > 0 {
		if !f.ensureDecoder().Status().Stopped {
			f.assembler.report.Cut++
		}
		f.gap(from, size, snapCause)
	}
	h.mayHaveFIN = false
}

func (f *flow) closeSoon(reason string) {
	if f.closeReason == "" {
		f.closeReason = reason
		f.closingSince = f.assembler.now
	}
}

// isWaiting reports whether a timeout, with no further packet, could make the flow emit an operation.
func (f *flow) isWaiting() bool {
	if f.closed {
		return false
	}
	if f.closeReason != "" {
		return true
	}
	if f.decoder != nil && f.decoder.Status().Holding && f.assembler.now.Sub(f.clock) < retransmitWait {
		return true
	}
	if !f.opened {
		return !f.handshakeOverdue
	}
	for from := range f.halves {
		if h := &f.halves[from]; len(h.queue) > 0 || h.holeEnd() > h.next {
			return true
		}
	}
	return false
}

// finish delivers everything that is queued, and keeps only the state needed to recognise a late duplicate.
func (f *flow) finish(reason string) {
	f.skipAllHoles()
	if !f.opened {
		f.emitUndecoded()
	}
	if f.decoder != nil {
		if server := &f.halves[1-f.client]; server.ended && !f.halves[f.client].ended {
			reason = "the connection was closed"
		}
		f.decoder.Close(reason, f.clock)
	}
	f.emitUnreadable()
	f.decoder = nil
	f.closed = true
	if f.assembler.now.After(f.clock) {
		f.clock = f.assembler.now
	}
}
