package reassembly

import (
	"time"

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
	assembler     *Assembler
	key           key
	older         *flow // the connection that had these addresses before
	before, after *flow // in the assembler's open or closed list

	halves  [2]half // as the ends are ordered in key
	client  int     // which half, or unknown
	decoder proto.Decoder
	// clock is the time of what was delivered last. It never runs backwards.
	clock    time.Time
	markedAt time.Time

	// ending is why the flow will be closed, once stragglers have had time to come.
	ending   string
	endingAt time.Time

	opened  bool // its roles and bases are settled, and pieces can be delivered
	closed  bool
	watched bool // it is among the assembler's waiting flows
	lossy   bool
	search
}

// distance says how well s fits this connection. Addresses alone do not tell,
// because ports are reused and a handshake may not have been captured.
func (f *flow) distance(from int, s *packet.Segment) int64 {
	h, seq := &f.halves[from], s.Seq
	if s.Flags&packet.SYN != 0 {
		seq++
		if h.anchored && (h.synced && !f.hasStart(from, s) || h.offset(seq) > 0) {
			return misfit
		}
		if f.closed && s.Flags&packet.ACK == 0 && !f.assembler.now.Before(f.clock) {
			return misfit
		}
	}
	d := h.distance(seq)
	if s.Flags&packet.ACK != 0 {
		d += f.halves[1-from].distance(s.Ack)
	}
	return d
}

// hasStart reports whether s is a SYN with the number that this connection started from.
func (f *flow) hasStart(from int, s *packet.Segment) bool {
	h := &f.halves[from]
	return s.Flags&packet.SYN != 0 && h.synced && h.offset(s.Seq+1) == h.base
}

func (f *flow) add(from int, s *packet.Segment) {
	h, other := &f.halves[from], &f.halves[1-from]
	if s.Flags&packet.RST != 0 {
		if !h.anchored {
			h.place(s.Seq)
		}
		f.endSoon("the connection was reset")
		return
	}
	p := piece{data: s.Data, missing: int64(s.Missing), ack: noAck, time: f.assembler.now}
	if s.Flags&packet.ACK != 0 {
		p.ack = other.place(s.Ack)
		other.acked = max(other.acked, p.ack)
	}
	if s.Flags&packet.SYN != 0 {
		p.start = h.place(s.Seq + 1)
		f.handshake(from, p)
	} else {
		p.start = h.place(s.Seq)
	}
	h.high, h.seen = max(h.high, p.end()), true
	if s.Flags&packet.FIN != 0 && !h.hasFIN {
		h.hasFIN, h.fin = true, p.end()
	}
	if h.owed > 0 {
		f.gap(from, 0, f.assembler.opts.LossCause)
	}

	switch {
	case p.end() == p.start:
	case !f.opened:
		f.seek(from, p)
	case p.end() <= h.next:
	case p.start <= h.next && other.reached(p.ack) && len(other.queue) == 0:
		f.deliver(from, p)
	default:
		f.assembler.queued += h.enqueue(p)
	}
	if len(h.queue) > maxPieces {
		f.giveUpWaiting()
	}
	f.pump()
}

// pump delivers whatever no longer has to wait.
func (f *flow) pump() {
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
			// Nothing is read any more, so nothing is worth waiting for.
			f.drop(from)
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
		h, other := &f.halves[from], &f.halves[1-from]
		for len(h.queue) > 0 && h.queue[0].end() <= h.next {
			f.dequeue(from)
		}
		if len(h.queue) == 0 || h.queue[0].start > h.next {
			continue
		}
		if !other.seen && other.next > other.base {
			// That side has been waited for once, and is not in the capture.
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

func (f *flow) drop(from int) {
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

// deliver gives the decoder the part of p that it has not had.
func (f *flow) deliver(from int, p piece) {
	h, other := &f.halves[from], &f.halves[1-from]
	if p.time.After(f.clock) {
		f.clock = p.time
	}
	if had := h.next - p.start; had < int64(len(p.data)) {
		acked := int64(proto.NoAck)
		if p.ack >= other.base {
			acked = min(p.ack, other.next) - other.base
		}
		f.decode().Feed(proto.Segment{From: f.side(from), Data: p.data[had:], Time: f.clock, Acked: acked})
		h.next = p.start + int64(len(p.data))
	}
	if size := p.end() - h.next; size > 0 {
		if !f.decode().Status().Stopped {
			f.assembler.report.Cut++
		}
		f.gap(from, size, snapCause)
	}
	h.mayHaveFIN = false
}

func (f *flow) endSoon(reason string) {
	if f.ending == "" {
		f.ending, f.endingAt = reason, f.assembler.now
	}
}

// waits reports whether time alone may make the flow give an operation.
func (f *flow) waits() bool {
	if f.closed {
		return false
	}
	if f.ending != "" || f.decoder != nil && f.decoder.Status().Holding && f.assembler.now.Sub(f.clock) < retransmitWait {
		return true
	}
	if !f.opened {
		return !f.searched
	}
	for from := range f.halves {
		if h := &f.halves[from]; len(h.queue) > 0 || h.holeEnd() > h.next {
			return true
		}
	}
	return false
}

// finish delivers all that there is, and leaves only what recognises a late duplicate.
func (f *flow) finish(reason string) {
	f.giveUpWaiting()
	if !f.opened {
		f.abandonSearch()
	}
	if f.decoder != nil {
		if server := &f.halves[1-f.client]; server.ended && !f.halves[f.client].ended {
			reason = "the connection was closed"
		}
		f.decoder.Close(reason, f.clock)
	}
	f.decoder, f.closed = nil, true
	if f.assembler.now.After(f.clock) {
		f.clock = f.assembler.now
	}
}
