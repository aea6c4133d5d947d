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

// mark notes what has been acknowledged by now. What of that is still missing
// after Options.Reorder was received and not captured.
func (f *flow) mark() {
	f.markedAt = f.assembler.now
	for i := range f.halves {
		f.halves[i].ackedAtMark = f.halves[i].acked
	}
}

// expire gives up on the holes that are overdue.
func (f *flow) expire() {
	if f.assembler.now.Sub(f.oldestQueued()) >= retransmitWait {
		f.giveUpWaiting()
	} else {
		f.skipHoles([2]int64{f.halves[0].ackedAtMark, f.halves[1].ackedAtMark})
	}
	f.mark()
}

func (f *flow) giveUpWaiting() { f.skipHoles([2]int64{math.MaxInt64, math.MaxInt64}) }

// skipHoles turns holes into gaps, in each half as far as its limit, and delivers what they held up.
func (f *flow) skipHoles(limit [2]int64) {
	if !f.opened {
		f.join()
	}
	for f.opened {
		f.pump()
		from, to := f.firstHole()
		switch h := &f.halves[from]; {
		case to > h.next && limit[from] > h.next:
			f.skip(from, min(to, limit[from]))
		case to <= h.next && len(h.queue) > 0:
			// Each side acknowledges what the other has yet to deliver, which TCP cannot do.
			p := f.dequeue(from)
			p.ack = noAck
			f.deliver(from, p)
		default:
			return
		}
	}
}

// firstHole returns the half whose hole holds everything else up, and how much of
// it has to go. No more than that goes at once, so that a run of lost requests is
// told between the responses that they caused.
func (f *flow) firstHole() (from int, to int64) {
	c, s := f.client, 1-f.client
	client, server := &f.halves[c], &f.halves[s]
	clientEnd, serverEnd := client.holeEnd(), server.holeEnd()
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

// skip gives up on a half's bytes before the given offset.
func (f *flow) skip(from int, to int64) {
	h := &f.halves[from]
	switch size := to - h.next; {
	case h.reached(to) && to > h.holeEnd(), size <= 0:
	case size == 1 && to == h.high && len(h.queue) == 0 && !h.hasFIN:
		h.mayHaveFIN = true
	case h.seen:
		if !f.lossy && !f.decode().Status().Stopped {
			f.lossy = true
			f.assembler.report.Lossy++
		}
		f.gap(from, size, f.assembler.opts.LossCause)
	default:
		if h.next == h.base && !f.decode().Status().Stopped {
			f.assembler.report.OneSided++
		}
		if from == f.client {
			// Without a word of the client the decoder calls each response unmatched, as it is.
			h.next, h.owed = to, h.owed+size
		} else {
			f.gap(from, size, oneSidedCause)
		}
	}
}

func (f *flow) gap(from int, size int64, cause string) {
	h := &f.halves[from]
	f.decode().Gap(f.side(from), h.owed+size, cause, f.clock)
	h.next, h.owed, h.mayHaveFIN = h.next+size, 0, false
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
