package reassembly

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// window is how far a number may lie from those seen before and still be taken
	// for the same connection's. Beyond it the segment starts another, which is safe.
	window = 64 << 20
	// lookBack is how far before the first number seen a late packet may lie.
	lookBack = 1 << 20
	misfit   = math.MaxInt64 / 4
	// noAck is the ack of a piece that has none. It is less than any offset.
	noAck = math.MinInt64 / 2
)

// half is one direction of a connection. Its offsets are sequence numbers that do
// not wrap: 0 is the first that was seen, and earlier ones are negative.
type half struct {
	anchor      uint32 // the sequence number of offset 0
	base        int64  // where the decoder's stream starts
	next        int64  // the first byte not yet delivered or given up
	high        int64  // the furthest that either side has mentioned
	acked       int64  // the furthest that the receiver has acknowledged
	ackedAtMark int64  // acked, as it stood when the flow was last marked
	fin         int64
	owed        int64 // given up, and not yet told to the decoder

	queue []piece // by start

	anchored bool
	synced   bool // base is known from the handshake
	seen     bool // some packet came from this side
	local    bool
	hasFIN   bool
	// mayHaveFIN is true if one number past next is taken for a FIN that was not captured.
	mayHaveFIN bool
	ended      bool
}

// piece is the payload of a segment.
type piece struct {
	start   int64
	data    []byte
	missing int64
	ack     int64 // an offset in the other half
	time    time.Time
}

func (p *piece) end() int64 { return p.start + int64(len(p.data)) + p.missing }

// weight estimates the memory of a queued piece.
func (p *piece) weight() int { return 96 + len(p.data) }

func (h *half) offset(seq uint32) int64 {
	return h.high + int64(int32(seq-h.anchor-uint32(h.high)))
}

// place is offset for a number that is known to be this half's.
func (h *half) place(seq uint32) int64 {
	if !h.anchored {
		h.anchored, h.anchor, h.acked = true, seq, noAck
	}
	at := h.offset(seq)
	h.high = max(h.high, at)
	return at
}

// distance says how far seq is from what this half has seen, or misfit.
func (h *half) distance(seq uint32) int64 {
	if !h.anchored {
		return lookBack // worse than a close fit, and better than a distant one
	}
	at := h.offset(seq)
	// A keep-alive probe repeats the number before the next, and a FIN takes one up.
	if d := max(at-h.high, h.high-at); d <= window && at >= -lookBack && (!h.synced || at >= h.base-1) && (!h.hasFIN || at <= h.fin+1) {
		return d
	}
	return misfit
}

// reached reports whether everything before an acknowledged offset has been dealt with.
func (h *half) reached(ack int64) bool {
	return ack <= h.next || ack == h.next+1 && (h.mayHaveFIN || h.hasFIN && h.fin == h.next)
}

// holeEnd returns where the bytes known to be missing at next end. It is next if there are none.
func (h *half) holeEnd() int64 {
	switch {
	case len(h.queue) > 0:
		return max(h.next, h.queue[0].start)
	case h.hasFIN:
		return max(h.next, h.fin)
	case h.reached(h.high):
		return h.next
	}
	return h.high
}

// enqueue keeps a copy of p, unless it has one, and returns the memory that took.
func (h *half) enqueue(p piece) int {
	i, found := slices.BinarySearchFunc(h.queue, p.start, func(q piece, start int64) int { return cmp.Compare(q.start, start) })
	if found && h.queue[i].end() >= p.end() && len(h.queue[i].data) >= len(p.data) {
		return 0
	}
	p.data = slices.Clone(p.data)
	h.queue = slices.Insert(h.queue, i, p)
	return p.weight()
}

func (h *half) dequeue() piece {
	p := h.queue[0]
	h.queue[0], h.queue = (piece{}), h.queue[1:]
	if len(h.queue) == 0 {
		h.queue = nil
	}
	return p
}
