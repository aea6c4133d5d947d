package redis

import (
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// decoder implements [proto.Decoder]. This file reads the two streams into messages, pair.go gives each command its
// reply, and gap.go explains what happens once bytes are lost.
type decoder struct {
	conn proto.Connection
	emit func(*recording.Operation)

	client, server stream
	state
	mode replyMode
	// waiting[first:] are the commands whose replies have not ended, oldest first.
	waiting       []*pending
	first         int
	waitingWeight int64
	// confirmations are those that the oldest command has had so far, if it subscribes or unsubscribes.
	confirmations []node
	// transaction is the one whose MULTI the server has accepted. transactionSize is that of its commands.
	transaction     *pending
	transactionSize int64
	// justSilenced is true if the last command to be settled was a CLIENT REPLY that is taken to have worked.
	justSilenced bool
	stopped      bool
	last         time.Time

	recovery
}

// stream is the state of one side.
type stream struct {
	scanner
	began  time.Time // when the current message did
	offset int64     // of the next byte
	broken bool      // it stopped being RESP
}

// pending is an operation that has not been emitted yet.
type pending struct {
	block
	silent bool // it gets no reply
}

// maxWaitingWeight bounds the memory of the commands that await replies, beyond that of one of the largest size.
const maxWaitingWeight = 128 << 20

// NewDecoder implements [proto.Protocol].
func (Protocol) NewDecoder(conn proto.Connection, emit func(*recording.Operation)) proto.Decoder {
	d := &decoder{conn: conn, emit: emit, state: state{resp: resp2}}
	d.client.scanner = scanner{limit: maxBody(conn.Limits), commands: true}
	d.server.scanner = scanner{limit: maxBody(conn.Limits)}
	if conn.Joined {
		d.recovery = recovery{lost: true, doubtful: true, reason: "the capture missed the start of the connection"}
	}
	return d
}

// Feed implements [proto.Decoder].
func (d *decoder) Feed(s proto.Segment) {
	if d.stopped || len(s.Data) == 0 {
		return
	}
	const tlsHandshakeRecord = 0x16
	if s.From == proto.Client && d.client.offset == 0 && !d.conn.Joined && s.Data[0] == tlsHandshakeRecord {
		d.Unsupported(proto.ReasonTLS, s.Time)
		return
	}
	readable := !d.doubtful || d.recover(s)
	d.last = s.Time
	from := d.stream(s.From)
	from.offset += int64(len(s.Data))
	for data := s.Data; readable && len(data) > 0 && !from.broken && !d.stopped && !d.lost; {
		if !from.started() {
			from.began = s.Time
		}
		rest, done, err := from.scan(data)
		if done {
			err = d.endMessage(s.From)
		}
		if err != nil {
			d.malformed(s.From, err)
		}
		data = rest
	}
}

func (d *decoder) stream(side proto.Side) *stream {
	if side == proto.Client {
		return &d.client
	}
	return &d.server
}

func (d *decoder) endMessage(from proto.Side) error {
	if from == proto.Server {
		d.endReply(d.server.take())
		return nil
	}
	c, err := parseCommand(d.client.take())
	if err != nil || c.spec == nil {
		return err
	}
	p := d.newPending(d.client.began)
	p.request = c
	p.silent = d.mode.silences(&p.request)
	p.noteOmission(c.omitted.why, "the command")
	d.waiting = append(d.waiting, p)
	d.waitingWeight += int64(p.op.Weight())
	switch {
	case d.unpairable:
		d.abandon(recording.AmbiguousLoss, d.reason)
	case d.waitingWeight-maxWaitingWeight > d.client.limit:
		d.Unsupported("too many commands were sent without waiting for their replies", d.last)
	default:
		d.settleSilent()
	}
	return nil
}

func (d *decoder) newPending(start time.Time) *pending {
	p := new(pending)
	p.op = recording.Operation{
		Direction:   d.conn.Direction,
		Connection:  d.conn.ID,
		Destination: d.conn.Destination,
		Start:       start,
		State:       recording.Complete,
		Exchange:    &p.Exchange,
	}
	p.origin = d.conn.Destination
	p.database = d.database
	return p
}

// setState gives the operation a state, unless it already has one other than complete.
func (p *pending) setState(state recording.State, reason string) {
	if p.op.State == recording.Complete {
		p.op.State = state
		p.op.Reason = reason
	}
}

func (p *pending) noteOmission(why, what string) {
	switch why {
	case omittedTooLarge:
		p.setState(recording.Truncated, what+" is over the size limit")
	case omittedLost:
		p.setState(recording.Truncated, "bytes of "+what+" were lost")
	}
}

// finish emits an operation that has ended, or holds it back if its pairing is in doubt.
func (d *decoder) finish(p *pending) {
	p.op.Duration = d.last.Sub(p.op.Start)
	if d.doubtful {
		d.hold(p)
	} else {
		d.emit(&p.op)
	}
}

// giveUp emits an operation without its reply.
func (d *decoder) giveUp(p *pending, state recording.State, reason string) {
	p.reply = node{}
	p.rejected = nil
	p.op.State = state
	p.op.Reason = reason
	if p.op.Duration == 0 {
		p.op.Duration = d.last.Sub(p.op.Start)
	}
	d.emit(&p.op)
}

// note emits an operation that has no messages.
func (d *decoder) note(start time.Time, state recording.State, reason string) {
	d.giveUp(d.newPending(start), state, reason)
}

// abandon emits all that still lacks a reply, or whose reply is in doubt.
func (d *decoder) abandon(state recording.State, reason string) {
	d.dropHeld(len(d.held))
	if d.transaction != nil {
		d.giveUp(d.transaction, state, reason)
		d.transaction = nil
	}
	for d.oldest() != nil {
		d.giveUp(d.takeOldest(), state, reason)
	}
	d.confirmations = nil
}

func (d *decoder) malformed(from proto.Side, err error) {
	reason := "not RESP: " + err.Error()
	switch {
	case d.doubtful:
		d.lose(d.reason) // the place at which the stream was picked up was no message's start after all
	case from == proto.Client:
		// The server still answers the commands that came before.
		d.client.broken = true
		d.client.reset()
		d.note(d.client.began, recording.Malformed, reason)
	default:
		if !d.awaitsReply() {
			d.note(d.server.began, recording.Malformed, reason)
		}
		d.abandon(recording.Malformed, reason)
		d.stopped = true
	}
}

func (d *decoder) awaitsReply() bool { return d.oldest() != nil || d.transaction != nil }

// Unsupported implements [proto.Decoder].
func (d *decoder) Unsupported(reason string, at time.Time) {
	if d.stopped {
		return
	}
	d.last = at
	if !d.awaitsReply() {
		d.note(at, recording.Unsupported, reason)
	}
	d.abandon(recording.Unsupported, reason)
	d.stopped = true
}

// Close implements [proto.Decoder].
func (d *decoder) Close(reason string, at time.Time) {
	if d.stopped {
		return
	}
	d.last = at
	if d.isQuiet(at) {
		d.release()
	}
	d.noteSkipped()
	partOfPush := d.server.started() && !d.awaitsReply()
	d.abandon(recording.Incomplete, reason)
	if d.client.started() {
		d.note(d.client.began, recording.Incomplete, reason)
	}
	if partOfPush {
		d.note(d.server.began, recording.Incomplete, reason)
	}
	d.stopped = true
}

// Status implements [proto.Decoder].
func (d *decoder) Status() proto.Status {
	if d.stopped {
		return proto.Status{Stopped: true}
	}
	return proto.Status{
		Busy:    d.awaitsReply() || d.client.started() || d.server.started(),
		Sending: d.client.started(),
		Holding: len(d.held) > 0,
	}
}
