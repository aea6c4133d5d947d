package http1

import (
	"math"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// HTTP/1 has no request ids: the nth response answers the nth request. Once bytes are lost, whole messages may be
// gone, and counting would give a request the response of another. A replay would then compare against the wrong
// response, so the decoder prefers to give a request no response at all.
//
// A gap inside a body of known length hides no message. That operation becomes truncated, and pairing goes on by
// order. Any other gap gives the operations in progress the state ambiguous-loss, and the decoder skips segments until
// one starts a message. A connection whose start was not captured begins in the same condition.
//
// From then on the decoder pairs by TCP's acknowledgements, each of which says how much of the other stream its sender
// had received. Suppose that a request acknowledges 900 bytes of the server's stream. If the next response starts at
// offset 900, the server sent nothing in between, so no response was lost there. If that response also acknowledges
// the request's bytes, the server had received the request before it answered. In full, a response is paired with a
// request only if
//   - it starts at exactly the offset that the request acknowledged,
//   - it acknowledges that request, and no other request is waiting or may have been lost,
//   - the client has never been seen to pipeline, that is, to send a request without waiting for a response, and
//   - no lost request came just before this one.
//
// The last condition often cannot be checked at once. Suppose that a client pipelines A and B, and the capture misses
// A. The response to A can meet the first three conditions for B. So the first pair after a loss is held back. It is
// released if the next event is another request or the server's FIN. If a second response comes instead, the client
// was pipelining after all, and the held request is emitted without a response.

// recovery is the state for pairing once order alone cannot be trusted.
type recovery struct {
	pairByAcks bool // every pair must be shown by acknowledgements
	gapped     bool // bytes were lost, for gapReason
	gapReason  string
	skipped    bool // some bytes belonged to no message that could be found
	pipelines  bool // the client does not wait for each response
	// unansweredAt is the offset of the server's stream when the client last sent bytes that could not be read. They
	// may be a request that is still waiting.
	unansweredAt int64
	// clientAcked and serverAcked are the acknowledgements in each side's last segment. clientAcked is math.MaxInt64 if
	// the client's last bytes were not seen.
	clientAcked, serverAcked int64
	// proven is true while the last pair is known to have been followed by a request.
	proven bool
	// held is the first pair after a loss, until the next message shows that it
	// was not one of a pipeline.
	held *pending
}

// Gap implements [proto.Decoder]. After a gap of unknown size the offsets mean nothing, so nothing more is paired.
func (d *decoder) Gap(from proto.Side, size int64, cause string, at time.Time) {
	if d.stopped {
		return
	}
	d.last = at
	reason := "bytes were lost: " + cause
	s := &d.client
	x := d.sending
	if from == proto.Server {
		s = &d.server
		x = d.receiving
	}
	s.offset += max(size, 0)
	if from == proto.Client {
		d.clientAcked = math.MaxInt64
	}
	if x != nil && s.body.Skip(size) {
		x.setState(recording.Truncated, reason)
		if s.body.Done() && from == proto.Client {
			d.endRequest()
		} else if s.body.Done() {
			d.endResponse()
		}
		return
	}
	if s.broken {
		return
	}
	d.gapped = true
	if from == proto.Client {
		d.clientGap(reason)
	} else {
		d.serverGap(reason)
	}
	d.pairByAcks = true
	d.proven = false
	s.lost = true
	d.pipelines = d.pipelines || size <= 0
	d.gapReason = reason
}

func (d *decoder) clientGap(reason string) {
	d.settleHeld()
	d.abandonRequestHead(recording.AmbiguousLoss, reason)
	if x := d.sending; x != nil {
		x.setState(recording.AmbiguousLoss, reason)
		d.endRequest()
	} else {
		d.countLostRequest(reason)
	}
	d.afterUpgrade = nil
	d.missedRequest(proto.NoAck)
}

// countLostRequest adds an operation for a request that cannot be read, so that it is counted. It adds one
// each time that the client sends after the server has.
func (d *decoder) countLostRequest(reason string) {
	if len(d.waiting) == 0 && (!d.client.lost || d.server.offset > d.unansweredAt) {
		x := d.newPending(d.last)
		x.start = d.client.offset
		x.acked = proto.NoAck
		x.sent = true
		x.setState(recording.AmbiguousLoss, reason)
		d.waiting = append(d.waiting, x)
	}
}

func (d *decoder) serverGap(reason string) {
	d.settleHeld()
	if d.sending != nil || len(d.client.head.Pending()) > 0 {
		d.abandonRequestHead(recording.AmbiguousLoss, reason)
		d.client.lost = true
	}
	d.abandon(recording.AmbiguousLoss, reason)
}

// missedRequest notes that the client sent something that could not be read.
func (d *decoder) missedRequest(acked int64) {
	d.unansweredAt = max(d.unansweredAt, d.server.offset, acked)
}

const unpaired = "part of the connection was not captured, so its response is not known"

func (d *decoder) checkRequestAfterLoss(x *pending) {
	if d.held != nil {
		d.proven = x.clientWaited
		d.releaseHeld()
	}
	if x.acked <= d.unansweredAt {
		d.pipelines = true
	}
	if len(d.waiting) == 0 {
		return
	}
	// If the client has received more than we have seen, the responses to the waiting requests were lost.
	previous := d.waiting[len(d.waiting)-1]
	if d.receiving == nil && x.acked > d.server.offset || d.server.lost && x.acked > previous.acked {
		d.abandon(recording.AmbiguousLoss, unpaired)
		d.proven = false
	}
}

// checkResponseAfterLoss abandons the waiting requests, unless the acknowledgements show that the new response belongs
// to the only one.
func (d *decoder) checkResponseAfterLoss() {
	if d.held != nil {
		d.pipelines = true
		d.revokeHeld()
	}
	if len(d.waiting) == 0 {
		return
	}
	x := d.waiting[0]
	s := &d.server
	if len(d.waiting) == 1 && x.Request.Method == "" && x.op.State == recording.AmbiguousLoss {
		d.proven = false
		return // it stands for an unknown request, so any response may be given to it
	}
	startsAtAck := x.acked == s.start
	acksRequest := x.start < s.acked && s.acked <= d.client.offset
	if len(d.waiting) == 1 && !d.pipelines && startsAtAck && acksRequest {
		x.unproven = !d.proven
		return
	}
	d.proven = false
	if d.sending != nil {
		d.client.lost = true
	}
	interim := d.interim
	d.abandon(recording.AmbiguousLoss, unpaired)
	d.interim = interim
}

func (d *decoder) releaseHeld() {
	if x := d.held; x != nil {
		d.held = nil
		d.emit(&x.op)
	}
}

// revokeHeld takes the response away from a request that may have been one of several.
func (d *decoder) revokeHeld() {
	d.held.Response = nil
	d.held.op.State = recording.AmbiguousLoss
	d.held.op.Reason = unpaired
	d.releaseHeld()
}

// settleHeld emits the held pair when the next message will not be seen.
func (d *decoder) settleHeld() {
	if d.held != nil && d.mayBeMispaired(d.held) {
		d.revokeHeld()
	}
	d.releaseHeld()
}

// mayBeMispaired reports whether x's response may be that of a request that was lost just before it. A complete pair on
// a joined connection that has lost nothing is trusted.
func (d *decoder) mayBeMispaired(x *pending) bool {
	return x.unproven && !x.clientWaited && (d.gapped || !x.answered || x.op.State != recording.Complete)
}

// clientWaited reports whether the client had waited for the server before sending
// the bytes at its stream's offset, which acknowledge acked.
func (d *decoder) clientWaited(acked int64) bool {
	return d.clientAcked < acked || d.serverAcked >= d.client.offset
}
