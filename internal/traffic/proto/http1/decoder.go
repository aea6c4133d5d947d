package http1

import (
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// decoder implements [proto.Decoder]. Until bytes are lost, it pairs responses with requests by their order.
// gap.go explains what it does after that.
type decoder struct {
	conn   proto.Connection
	limits httpmsg.Limits
	emit   func(*recording.Operation)

	client, server stream
	// waiting holds the requests whose responses have not ended, oldest first.
	waiting []*pending
	// sending and receiving are the operations whose bodies are being read.
	sending, receiving *pending
	interim            []httpmsg.Response
	// afterUpgrade holds what the client sent after an Upgrade or a CONNECT, until the server accepts or refuses.
	afterUpgrade []byte
	stopped      bool // the rest is not HTTP/1
	last         time.Time

	recovery
}

// stream is the state of one side.
type stream struct {
	head   httpmsg.HeadScanner
	body   httpmsg.BodyScanner
	offset int64 // of the next byte
	// The head being read began at this offset and time, with this acknowledgement.
	start, acked int64
	began        time.Time
	clientWaited bool // see decoder.clientWaited

	messages int
	lost     bool // where the next message starts is not known
	broken   bool // it stopped being valid HTTP
}

// pending is an operation that has not been emitted yet.
type pending struct {
	block
	start    int64 // the offset of the request's first byte
	acked    int64 // what that byte acknowledged
	sent     bool  // the request has ended
	answered bool  // the response has ended
	upgrades bool  // the request is a CONNECT or has an Upgrade header
	// unproven is set if the response may belong to a lost request that came just before this one.
	unproven     bool
	clientWaited bool // see decoder.clientWaited
}

// setState gives the operation a state, unless it already has one other than complete or pipelined.
func (x *pending) setState(state recording.State, reason string) {
	if x.op.State == recording.Complete || x.op.State == recording.Pipelined {
		x.op.State = state
		x.op.Reason = reason
	}
}

// NewDecoder implements [proto.Protocol].
func (Protocol) NewDecoder(conn proto.Connection, emit func(*recording.Operation)) proto.Decoder {
	if conn.Scheme == "" {
		conn.Scheme = "http"
	}
	d := &decoder{conn: conn, limits: httpmsg.Limits(conn.Limits), emit: emit}
	for _, s := range []*stream{&d.client, &d.server} {
		s.head.Limits = d.limits
		s.body.Budget = conn.Budget
		s.lost = conn.Joined
	}
	d.recovery = recovery{pairByAcks: conn.Joined, unansweredAt: -1, clientAcked: math.MaxInt64, serverAcked: proto.NoAck}
	return d
}

// Feed implements [proto.Decoder].
func (d *decoder) Feed(s proto.Segment) {
	if d.stopped || len(s.Data) == 0 {
		return
	}
	d.last = s.Time
	if s.From == proto.Client {
		d.feedClient(s)
		d.clientAcked = s.Acked
		if s.Acked == proto.NoAck {
			d.clientAcked = math.MaxInt64
		}
	} else {
		d.feedServer(s)
		d.serverAcked = s.Acked
	}
}

// End ends a response that has no length, or confirms the pairing of the last one.
func (d *decoder) End(from proto.Side, at time.Time) {
	switch {
	case from != proto.Server:
	case d.receiving != nil && d.server.body.Framing() == httpmsg.UntilClose:
		d.last = at
		d.endResponse()
	case d.held != nil && len(d.server.head.Pending()) == 0:
		// The server has closed without a second response, which confirms the pair. That proves nothing after
		// "Connection: close", since it would then have ignored any further request.
		if !slices.Contains(d.held.response.Header.Tokens("Connection"), "close") {
			d.releaseHeld()
		}
	}
}

// Close implements [proto.Decoder].
func (d *decoder) Close(reason string, at time.Time) {
	if d.stopped {
		return
	}
	if d.Status().Busy {
		d.last = at
	}
	d.abandonRequestHead(recording.Incomplete, reason)
	d.abandon(recording.Incomplete, reason)
	if d.skipped && d.client.messages+d.server.messages == 0 {
		d.stop(recording.Unsupported, "no HTTP/1 message starts in the part of the connection that was captured")
	}
	d.stopped = true
}

// Unsupported implements [proto.Decoder].
func (d *decoder) Unsupported(reason string, at time.Time) {
	if !d.stopped {
		d.last = at
		d.stop(recording.Unsupported, reason)
	}
}

// Status implements [proto.Decoder].
func (d *decoder) Status() proto.Status {
	inRequest := d.sending != nil || len(d.client.head.Pending()) > 0
	return proto.Status{
		Busy:    !d.stopped && (inRequest || len(d.waiting) > 0 || d.receiving != nil),
		Sending: !d.stopped && !d.client.broken && (inRequest || d.client.messages == 0),
		Holding: d.held != nil,
		Stopped: d.stopped,
	}
}

func (d *decoder) newPending(start time.Time) *pending {
	x := new(pending)
	x.op = recording.Operation{
		Direction:   d.conn.Direction,
		Connection:  d.conn.ID,
		Destination: d.conn.Destination,
		Start:       start,
		State:       recording.Complete,
		Exchange:    &x.Exchange,
	}
	return x
}

// finish emits an operation, or holds it back if its pairing is not proven.
func (d *decoder) finish(x *pending) {
	x.op.Duration = d.last.Sub(x.op.Start)
	if x.unproven && x.answered {
		// What looks like its body may be the next response, after one to a HEAD that was lost.
		d.held = x
		if !x.clientWaited && startsResponse(x.response.Body.Prefix()) {
			d.pipelines = true
			d.revokeHeld()
		}
		return
	}
	d.emit(&x.op)
}

// abandon emits every operation that is in progress, with as much as it has.
func (d *decoder) abandon(state recording.State, reason string) {
	d.settleHeld()
	sending := d.sending
	receiving := d.receiving
	if sending != nil {
		d.client.body.Fill(&sending.Request.Message)
	}
	if receiving != nil {
		d.server.body.Fill(&receiving.response.Message)
		if d.mayBeMispaired(receiving) {
			receiving.Response = nil
		}
	}
	if sending != nil && sending.answered {
		d.finishRefused()
	}
	if receiving != nil && (len(d.waiting) == 0 || d.waiting[0] != receiving) {
		receiving.setState(state, reason)
		d.finish(receiving)
	}
	for _, x := range d.waiting {
		x.setState(state, reason)
		d.finish(x)
	}
	d.settleHeld()
	d.waiting = nil
	d.sending = nil
	d.receiving = nil
	d.interim = nil
	d.afterUpgrade = nil
	d.server.head.Reset()
}

// stop ends decoding. It emits at least one operation, so that the connection is counted.
func (d *decoder) stop(state recording.State, reason string) {
	if len(d.waiting) == 0 {
		d.waiting = append(d.waiting, d.newPending(d.last))
	}
	d.abandon(state, reason)
	d.stopped = true
}
