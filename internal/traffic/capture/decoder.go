// Package capture turns traffic into the operations of a recording.
//
// Start with [Decoder], which is given the two byte streams of a connection. A
// [Relay] feeds it from live sockets.
package capture

import (
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
)

// Side is one end of a connection.
type Side uint8

// The sides.
const (
	Client Side = iota
	Server
)

// Connection describes what a Decoder decodes.
type Connection struct {
	ID          int64
	Direction   recording.Direction
	Destination string // the server's origin, such as "http://127.0.0.1:8080"
	Scheme      string // of the URLs that the client means; empty is "http"
	Limits      httpmsg.Limits
	// Joined is true if the capture missed the start of the connection.
	Joined bool
}

// NoAck is the Acked of a source that does not see TCP.
const NoAck = -1

// Segment is the next bytes of one side's stream.
type Segment struct {
	From Side
	Data []byte
	Time time.Time
	// Acked is how many bytes of the other side's stream the sender had received
	// when it sent these: TCP's acknowledgement, counted as the Decoder counts
	// that stream, from its first byte and with its gaps. It is looked at only
	// after a gap or on a joined connection, where NoAck means that nothing pairs.
	Acked int64
}

// A Decoder turns the two byte streams of one HTTP/1 connection into operations.
// Give it each stream in order, and the two interleaved as they happened: a
// request before its response. It is not safe for concurrent use.
//
// Until bytes are lost, responses pair with requests by their order. After that
// see [Decoder.Gap].
type Decoder struct {
	conn Connection
	emit func(*recording.Operation)

	client, server stream
	// waiting holds the requests whose responses have not ended, oldest first.
	waiting []*exchange
	// sending and answering are the exchanges whose bodies are being read.
	sending, answering *exchange
	interim            []httpmsg.Response
	// early holds what the client sent after asking to leave HTTP, until the answer.
	early  []byte
	opaque bool // the rest is not HTTP/1
	last   time.Time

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
	opensTurn    bool

	messages int
	lost     bool // where the next message starts is not known
	dead     bool // it stopped being valid HTTP
}

// exchange is an operation in the making.
type exchange struct {
	op                 recording.Operation
	response           httpmsg.Response
	start, acked       int64 // of the request's first byte
	sent, answered     bool
	upgrades, unproven bool
	opensTurn          bool
}

// mark gives the exchange a state, unless it has a worse one than pipelined.
func (x *exchange) mark(state recording.State, reason string) {
	if x.op.State == recording.Complete || x.op.State == recording.Pipelined {
		x.op.State, x.op.Reason = state, reason
	}
}

// NewDecoder returns a decoder that passes each operation to emit as soon as it
// has ended. emit may keep the operation.
func NewDecoder(conn Connection, emit func(*recording.Operation)) *Decoder {
	if conn.Scheme == "" {
		conn.Scheme = "http"
	}
	d := &Decoder{conn: conn, emit: emit}
	d.client.head.Limits, d.server.head.Limits = conn.Limits, conn.Limits
	d.wary, d.client.lost, d.server.lost = conn.Joined, conn.Joined, conn.Joined
	d.unansweredAt, d.clientAcked, d.serverAcked = -1, math.MaxInt64, NoAck
	return d
}

// Feed decodes a segment. It does not retain the data.
func (d *Decoder) Feed(s Segment) {
	if d.opaque || len(s.Data) == 0 {
		return
	}
	d.last = s.Time
	if s.From == Client {
		d.feedClient(s)
		d.clientAcked = s.Acked
		if s.Acked == NoAck {
			d.clientAcked = math.MaxInt64
		}
	} else {
		d.feedServer(s)
		d.serverAcked = s.Acked
	}
}

// End notes that a side has closed its stream in good order, which ends a
// response that has no length.
func (d *Decoder) End(from Side, at time.Time) {
	if x := d.answering; from == Server && x != nil && d.server.body.Framing() == httpmsg.UntilClose {
		d.last = at
		d.endResponse()
	} else if x := d.held; from == Server && x != nil && len(d.server.head.Pending()) == 0 && !slices.Contains(x.response.Header.Tokens("Connection"), "close") {
		// The server has finished without a second response, and did not refuse to give one.
		d.releaseHeld()
	}
}

// Close emits what is unfinished as incomplete, for the given reason. The
// decoder ignores whatever follows.
func (d *Decoder) Close(reason string, at time.Time) {
	if d.opaque {
		return
	}
	if d.Busy() {
		d.last = at
	}
	d.abandonRequestHead(recording.Incomplete, reason)
	d.abandon(recording.Incomplete, reason)
	if d.skipped && d.client.messages+d.server.messages == 0 {
		d.giveUp(recording.Unsupported, "no HTTP/1 message starts in the part of the connection that was captured")
	}
	d.opaque = true
}

// Unsupported emits one operation that stands for the rest of the connection.
func (d *Decoder) Unsupported(reason string, at time.Time) {
	if !d.opaque {
		d.last = at
		d.giveUp(recording.Unsupported, reason)
	}
}

// Busy reports whether an operation has begun and not ended.
func (d *Decoder) Busy() bool {
	return !d.opaque && (len(d.waiting) > 0 || d.sending != nil || d.answering != nil || len(d.client.head.Pending()) > 0)
}

// Stopped reports whether the decoder ignores whatever follows.
func (d *Decoder) Stopped() bool { return d.opaque }

// Holding reports whether an operation has ended and waits for proof of its pairing.
func (d *Decoder) Holding() bool { return d.held != nil }

// Sending reports whether more of a request is due from the client.
func (d *Decoder) Sending() bool {
	return !d.opaque && !d.client.dead && (d.client.messages == 0 || d.sending != nil || len(d.client.head.Pending()) > 0)
}

func (d *Decoder) newExchange(start time.Time) *exchange {
	return &exchange{op: recording.Operation{
		Direction: d.conn.Direction, Connection: d.conn.ID, Destination: d.conn.Destination,
		Start: start, State: recording.Complete,
	}}
}

// finish emits an exchange.
func (d *Decoder) finish(x *exchange) {
	x.op.Duration = d.last.Sub(x.op.Start)
	if x.unproven && x.answered {
		// What looks like its body may be the next response, after one to a HEAD that was lost.
		d.held = x
		if !x.opensTurn && StartsResponse(x.response.Body.Data) {
			d.pipelines = true
			d.revokeHeld()
		}
		return
	}
	d.emit(&x.op)
}

// abandon emits every exchange that is under way, with as much as it has.
func (d *Decoder) abandon(state recording.State, reason string) {
	d.settleHeld()
	sending, answering := d.sending, d.answering
	if sending != nil {
		d.client.body.Fill(&sending.op.Request.Message)
	}
	if answering != nil {
		d.server.body.Fill(&answering.response.Message)
		if d.doubts(answering) {
			answering.op.Response = nil
		}
	}
	if sending != nil && sending.answered {
		d.finishRefused()
	}
	if answering != nil && (len(d.waiting) == 0 || d.waiting[0] != answering) {
		answering.mark(state, reason)
		d.finish(answering)
	}
	for _, x := range d.waiting {
		x.mark(state, reason)
		d.finish(x)
	}
	d.settleHeld()
	d.waiting, d.sending, d.answering, d.interim, d.early = nil, nil, nil, nil, nil
	d.server.head.Reset()
}

// giveUp stops decoding, with an operation to show for it.
func (d *Decoder) giveUp(state recording.State, reason string) {
	if len(d.waiting) == 0 {
		d.waiting = append(d.waiting, d.newExchange(d.last))
	}
	d.abandon(state, reason)
	d.opaque = true
}
