package reassembly

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// maxDistance is how far a sequence number may be from those seen before and still belong to the same connection. A
	// segment further away starts a new connection, which can never cause a wrong pairing.
	maxDistance = 64 << 20
	// lookBack is how far before the first number seen a late packet may lie.
	lookBack = 1 << 20
	// noMatch is the distance of a segment that cannot belong to a connection. Two of them add up without overflow.
	noMatch = math.MaxInt64 / 4
	// noAck is the ack of a piece that has none. It is less than any offset.
	noAck = math.MinInt64 / 2
)

// half is one direction of a connection. Its offsets are sequence numbers that do
// not wrap: 0 is the first that was seen, and earlier ones are negative.
type half struct {
	anchor          uint32 // the sequence number of offset 0
	base            int64  // where the decoder's stream starts
	next            int64  // the first byte not yet delivered or skipped
	high            int64  // the highest offset in any sequence or acknowledgement number
	acked           int64  // the highest offset that the receiver has acknowledged
	ackedAtSnapshot int64  // acked at the last call of flow.snapshotAcks
	fin             int64  // the offset of the FIN, if hasFIN
	unreported      int64  // bytes skipped but not yet reported to the decoder

	queue []piece // by start

	anchored bool
	hasISN   bool // the initial sequence number was captured, and base comes from it
	seen     bool // some packet came from this side
	local    bool // this side was seen to be a Sender or a Receiver
	hasFIN   bool
	// mayHaveFIN is true if exactly one sequence number is missing at the end. That is assumed to be a FIN that was not
	// captured.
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

// offset unwraps a sequence number to the offset nearest to high.
func (h *half) offset(seq uint32) int64 {
	return h.high + int64(int32(seq-h.anchor-uint32(h.high)))
}

// track returns the offset of a sequence number that belongs to this half, and advances high to it.
func (h *half) track(seq uint32) int64 {
	if !h.anchored {
		h.anchored = true
		h.anchor = seq
		h.acked = noAck
	}
	at := h.offset(seq)
	h.high = max(h.high, at)
	return at
}

// distance says how far seq is from what this half has seen, or noMatch.
func (h *half) distance(seq uint32) int64 {
	if !h.anchored {
		return lookBack // worse than a close fit, and better than a distant one
	}
	at := h.offset(seq)
	d := max(at-h.high, h.high-at)
	// A keep-alive probe repeats the previous sequence number, and a FIN consumes one.
	tooEarly := at < -lookBack || h.hasISN && at < h.base-1
	tooLate := h.hasFIN && at > h.fin+1
	if d > maxDistance || tooEarly || tooLate {
		return noMatch
	}
	return d
}

// reached reports whether everything before an acknowledged offset has been delivered or skipped.
func (h *half) reached(ack int64) bool {
	return ack <= h.next || ack == h.next+1 && (h.mayHaveFIN || h.hasFIN && h.fin == h.next)
}

// holeEnd returns the end of the hole that starts at next, or next if there is no hole.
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

// enqueue queues a copy of p, unless it is a duplicate, and returns the memory that it added.
func (h *half) enqueue(p piece) int {
	i, found := slices.BinarySearchFunc(h.queue, p.start, func(q piece, start int64) int {
		return cmp.Compare(q.start, start)
	})
	if found && h.queue[i].end() >= p.end() && len(h.queue[i].data) >= len(p.data) {
		return 0
	}
	p.data = slices.Clone(p.data)
	h.queue = slices.Insert(h.queue, i, p)
	return p.weight()
}

func (h *half) dequeue() piece {
	p := h.queue[0]
	h.queue[0] = piece{}
	h.queue = h.queue[1:]
	if len(h.queue) == 0 {
		h.queue = nil
	}
	return p
}
