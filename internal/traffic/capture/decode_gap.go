package capture

import (
	"time"

	"github.com/reprise/reprise/internal/traffic/recording"
)

// recovery is what a Decoder needs for pairing once order alone cannot be trusted.
type recovery struct {
	wary      bool // every pair must be shown by acknowledgements
	gapped    bool
	skipped   bool // some bytes belonged to no message that could be found
	pipelines bool // the client does not wait for each response
	// unansweredAt is where the server's stream stood when the client last sent
	// bytes that could not be read. They may be a request that is still waiting.
	unansweredAt int64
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
//   - the client has never been seen to send a request without waiting.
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
	if from == Client {
		d.clientGap(reason)
	} else {
		d.serverGap(reason)
	}
	d.wary, d.gapped, d.proven, s.lost = true, true, false, true
	d.pipelines = d.pipelines || size <= 0
}

func (d *Decoder) clientGap(reason string) {
	d.abandonRequestHead(recording.AmbiguousLoss, reason)
	d.releaseHeld()
	switch x := d.sending; {
	case x != nil:
		x.mark(recording.AmbiguousLoss, reason)
		d.endRequest()
	case len(d.waiting) == 0 && !d.client.lost:
		// A request went missing whole, and must show in the count.
		x = d.newExchange(d.last)
		x.start, x.acked, x.sent = d.client.offset, NoAck, true
		x.mark(recording.AmbiguousLoss, reason)
		d.waiting = append(d.waiting, x)
	}
	d.early = nil
	d.missedRequest(NoAck)
}

func (d *Decoder) serverGap(reason string) {
	if d.held != nil {
		// What was lost may be a second response to what looked like one request.
		d.revokeHeld()
	}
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
		d.proven = true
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
		d.revokeHeld()
	}
	if len(d.waiting) == 0 {
		return
	}
	x, s := d.waiting[0], &d.server
	if len(d.waiting) == 1 && !d.pipelines && x.acked == s.start && x.start < s.acked && s.acked <= d.client.offset {
		x.unproven = !d.proven
		return
	}
	if d.proven = false; d.sending != nil {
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
	d.pipelines = true
	d.releaseHeld()
}
