package capture

import (
	"math"
	"time"

	"github.com/reprise/reprise/internal/recording"
)

// recovery is what a Decoder needs for pairing once order alone cannot be trusted.
type recovery struct {
	wary      bool // every pair must be shown by acknowledgements
	gapped    bool
	gapReason string
	skipped   bool // some bytes belonged to no message that could be found
	pipelines bool // the client does not wait for each response
	// unansweredAt is where the server's stream stood when the client last sent
	// bytes that could not be read. They may be a request that is still waiting.
	unansweredAt int64
	// clientAcked and serverAcked are from each side's last segment. The client's
	// is the largest number there is if its last bytes were not seen.
	clientAcked, serverAcked int64
	// proven is true while the last pair is known to have been followed by a request.
	proven bool
	// held is the first pair after a loss, until the next message shows that it
	// was not one of a pipeline.
	held *exchange
}

// Gap notes that the next size bytes of a side's stream were not captured. A size
// that is not positive means that nobody knows how many; after that the offsets
// mean nothing, and nothing more is paired. The cause completes "bytes were lost: ".
//
// A gap inside a body of known length leaves its operation truncated and costs
// nothing else. Any other makes the operations under way ambiguous-loss. Decoding
// then resumes at a segment that starts a message, and a response is paired only if
//   - it starts at the very byte that the request acknowledged,
//   - it acknowledges that request, and no other is waiting or may have been lost, and
//   - the client has never been seen to send a request without waiting, and
//   - the request is known to be the first that the client sent in its turn: from the
//     bytes before it, or because the next request or the close comes with no second response.
func (d *Decoder) Gap(from Side, size int64, cause string, at time.Time) {
	if d.opaque {
		return
	}
	d.last = at
	reason := "bytes were lost: " + cause
	s, x := &d.client, d.sending
	if from == Server {
		s, x = &d.server, d.answering
	}
	s.offset += max(size, 0)
	if from == Client {
		d.clientAcked = math.MaxInt64
	}
	if x != nil && s.body.Skip(size) {
		x.mark(recording.Truncated, reason)
		if s.body.Done() && from == Client {
			d.endRequest()
		} else if s.body.Done() {
			d.endResponse()
		}
		return
	}
	if s.dead {
		return
	}
	d.gapped = true
	if from == Client {
		d.clientGap(reason)
	} else {
		d.serverGap(reason)
	}
	d.wary, d.proven, s.lost = true, false, true
	d.pipelines, d.gapReason = d.pipelines || size <= 0, reason
}

func (d *Decoder) clientGap(reason string) {
	d.settleHeld()
	d.abandonRequestHead(recording.AmbiguousLoss, reason)
	if x := d.sending; x != nil {
		x.mark(recording.AmbiguousLoss, reason)
		d.endRequest()
	} else {
		d.countLostRequest(reason)
	}
	d.early = nil
	d.missedRequest(NoAck)
}

// countLostRequest makes a request that cannot be read show in the count: one for
// each time that it was the client's turn.
func (d *Decoder) countLostRequest(reason string) {
	if len(d.waiting) == 0 && (!d.client.lost || d.server.offset > d.unansweredAt) {
		x := d.newExchange(d.last)
		x.start, x.acked, x.sent = d.client.offset, NoAck, true
		x.mark(recording.AmbiguousLoss, reason)
		d.waiting = append(d.waiting, x)
	}
}

func (d *Decoder) serverGap(reason string) {
	d.settleHeld()
	if d.sending != nil || len(d.client.head.Pending()) > 0 {
		d.abandonRequestHead(recording.AmbiguousLoss, reason)
		d.client.lost = true
	}
	d.abandon(recording.AmbiguousLoss, reason)
}

// missedRequest notes that the client sent something that could not be read.
func (d *Decoder) missedRequest(acked int64) {
	d.unansweredAt = max(d.unansweredAt, d.server.offset, acked)
}

const unpaired = "part of the connection was not captured, so its response is not known"

func (d *Decoder) beforeWaryRequest(x *exchange) {
	if d.held != nil {
		d.proven = x.opensTurn
		d.releaseHeld()
	}
	if x.acked <= d.unansweredAt {
		d.pipelines = true
	}
	// The client has received more than we have, so those responses have passed.
	if last := len(d.waiting) - 1; last >= 0 && d.answering == nil && x.acked > d.server.offset ||
		last >= 0 && d.server.lost && x.acked > d.waiting[last].acked {
		d.abandon(recording.AmbiguousLoss, unpaired)
		d.proven = false
	}
}

// beforeWaryResponse leaves a request waiting only if the response is its own.
func (d *Decoder) beforeWaryResponse() {
	if d.held != nil {
		d.pipelines = true
		d.revokeHeld()
	}
	if len(d.waiting) == 0 {
		return
	}
	x, s := d.waiting[0], &d.server
	if len(d.waiting) == 1 && x.op.Request.Method == "" && x.op.State == recording.AmbiguousLoss {
		d.proven = false
		return // it stands for an unknown request, so no response is the wrong one
	}
	if len(d.waiting) == 1 && !d.pipelines && x.acked == s.start && x.start < s.acked && s.acked <= d.client.offset {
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

func (d *Decoder) releaseHeld() {
	if x := d.held; x != nil {
		d.held = nil
		d.emit(&x.op)
	}
}

// revokeHeld takes the response away from a request that may have been one of several.
func (d *Decoder) revokeHeld() {
	d.held.op.Response = nil
	d.held.op.State, d.held.op.Reason = recording.AmbiguousLoss, unpaired
	d.releaseHeld()
}

// settleHeld is for when the next message will not be seen.
func (d *Decoder) settleHeld() {
	if d.held != nil && d.doubts(d.held) {
		d.revokeHeld()
	}
	d.releaseHeld()
}

// doubts reports whether x's response may be that of a request that was lost just
// before it. A whole pair on a joined connection that has lost nothing is trusted.
func (d *Decoder) doubts(x *exchange) bool {
	return x.unproven && !x.opensTurn && (d.gapped || !x.answered || x.op.State != recording.Complete)
}

// opensTurn reports whether the client had waited for the server before sending
// the bytes at its stream's offset, which acknowledge acked.
func (d *Decoder) opensTurn(acked int64) bool {
	return d.clientAcked < acked || d.serverAcked >= d.client.offset
}
