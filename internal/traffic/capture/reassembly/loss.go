package reassembly

import (
	"math"
	"time"
)

// The causes of a gap, besides Options.LossCause.
const (
	snapCause     = "the snap length cut packets short"
	oneSidedCause = "only one direction was captured"
)

// snapshotAcks notes how much has been acknowledged by now. Any of those bytes that are still missing after
// Options.Reorder were received but not captured.
func (f *flow) snapshotAcks() {
	f.snapshotAt = f.assembler.now
	for i := range f.halves {
		f.halves[i].ackedAtSnapshot = f.halves[i].acked
	}
}

// expire turns the holes that have timed out into gaps.
func (f *flow) expire() {
	if f.assembler.now.Sub(f.oldestQueued()) >= retransmitWait {
		f.skipAllHoles()
	} else {
		f.skipHoles([2]int64{f.halves[0].ackedAtSnapshot, f.halves[1].ackedAtSnapshot})
	}
	f.snapshotAcks()
}

func (f *flow) skipAllHoles() { f.skipHoles([2]int64{math.MaxInt64, math.MaxInt64}) }

// skipHoles turns holes into gaps, in each half as far as its limit, and delivers the pieces behind them.
func (f *flow) skipHoles(limit [2]int64) {
	if !f.opened {
		f.openMidstream()
	}
	for f.opened {
		f.deliverReady()
		from, to := f.firstHole()
		switch h := &f.halves[from]; {
		case to > h.next && limit[from] > h.next:
			f.skip(from, min(to, limit[from]))
		case to <= h.next && len(h.queue) > 0:
			// Each side acknowledges bytes that are queued behind the other's. Real TCP cannot do that, so ignore one
			// acknowledgement to break the deadlock.
			p := f.dequeue(from)
			p.ack = noAck
			f.deliver(from, p)
		default:
			return
		}
	}
}

// firstHole returns the half whose hole blocks delivery, and the offset up to which it must be skipped. It skips no
// more than necessary, so that each of several lost requests is reported just before its own response.
func (f *flow) firstHole() (from int, to int64) {
	c := f.client
	s := 1 - f.client
	client := &f.halves[c]
	server := &f.halves[s]
	clientEnd := client.holeEnd()
	serverEnd := server.holeEnd()
	if len(server.queue) > 0 {
		if ack := server.queue[0].ack; client.reached(ack) {
			clientEnd = client.next
		} else {
			clientEnd = min(clientEnd, ack)
		}
	}
	if len(client.queue) > 0 && client.queue[0].start <= client.next {
		serverEnd = min(serverEnd, client.queue[0].ack)
	}
	if clientEnd <= client.next && serverEnd > server.next {
		return s, serverEnd
	}
	return c, clientEnd
}

// skip treats a half's missing bytes before the given offset as lost.
func (f *flow) skip(from int, to int64) {
	h := &f.halves[from]
	switch size := to - h.next; {
	case h.reached(to) && to > h.holeEnd(), size <= 0:
	case size == 1 && to == h.high && len(h.queue) == 0 && !h.hasFIN:
		h.mayHaveFIN = true
	case h.seen:
		if !f.lossy && !f.ensureDecoder().Status().Stopped {
			f.lossy = true
			f.assembler.report.Lossy++
		}
		f.gap(from, size, f.assembler.opts.LossCause)
	default:
		if h.next == h.base && !f.ensureDecoder().Status().Stopped {
			f.assembler.report.OneSided++
		}
		if from == f.client {
			// No packet of the client has been seen. Do not report a gap, so that the decoder calls each response
			// unmatched, which it is.
			h.next = to
			h.unreported += size
		} else {
			f.gap(from, size, oneSidedCause)
		}
	}
}

func (f *flow) gap(from int, size int64, cause string) {
	h := &f.halves[from]
	f.ensureDecoder().Gap(f.side(from), h.unreported+size, cause, f.clock)
	h.next += size
	h.unreported = 0
	h.mayHaveFIN = false
}

// oldestQueued returns when the wait for the first hole began.
func (f *flow) oldestQueued() time.Time {
	for i := range f.halves {
		if q := f.halves[i].queue; len(q) > 0 {
			return q[0].time
		}
	}
	return f.clock
}
