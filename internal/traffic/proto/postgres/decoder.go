package postgres

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A decoder follows one connection.
//
// The server works through the client's messages in order, so the decoder only queues them (this file), and applies
// each when the server's answer to it comes (answers.go). It then knows what the server knew at that point: which
// statements exist, and whether an error made it skip the message.
type decoder struct {
	connection
	source proto.Connection
	emit   func(*recording.Operation)
	now    time.Time

	phase          phase
	first          []byte // the start of the client's first packet
	firstAt        time.Time
	client, server framer
	sendingSince   time.Time // when the message that the client is sending began

	greeting *operation
	pid      string // of the server's process, to tell its own notifications; never stored

	queue  []sent // from head on, what the server has not answered
	head   int
	queued int // bytes

	progress
	recovery
	descriptions map[string]sentDescription // by the bytes of the message
	tag          string                     // the last one
	runs         int
}

type phase uint8

const (
	awaitingFirst      phase = iota // the client's first packet
	awaitingEncryption              // the server's yes or no
	signingIn
	working
	stopped
)

// A sent is a message from the client.
type sent struct {
	kind  byte
	whole bool
	body  string
	at    time.Time
}

func (s sent) message() message {
	m := message{kind: s.kind, body: value.AsBytes(s.body), size: len(s.body)}
	if !s.whole {
		m.size = maxMessage
	}
	return m
}

// NewDecoder implements [proto.Protocol].
func (Protocol) NewDecoder(conn proto.Connection, emit func(*recording.Operation)) proto.Decoder {
	limit := maxBody(conn.Limits)
	d := &decoder{
		connection:   newConnection(conn.Destination),
		source:       conn,
		emit:         emit,
		client:       framer{types: clientTypes, limit: max(limit, minMessageLimit)},
		server:       framer{types: serverTypes, limit: max(limit, minMessageLimit)},
		descriptions: make(map[string]sentDescription),
	}
	if conn.Joined {
		d.join()
	}
	return d
}

// minMessageLimit keeps a small limit on rows from applying to the SQL and the descriptions that go with them.
const minMessageLimit = 1 << 20

// Feed implements [proto.Decoder].
func (d *decoder) Feed(s proto.Segment) {
	if d.phase == stopped || len(s.Data) == 0 {
		return
	}
	d.now = s.Time
	if !d.unsure || d.admit(s) {
		if s.From == proto.Client {
			d.feedClient(s.Data)
		} else {
			d.feedServer(s.Data)
		}
	}
	d.offsets[s.From] += int64(len(s.Data))
}

func (d *decoder) feedClient(data []byte) {
	for len(data) > 0 && d.phase < signingIn {
		data = d.feedFirst(data)
	}
	for len(data) > 0 && d.phase != stopped && !d.lost {
		if !d.client.inMessage() {
			d.sendingSince = d.now
		}
		switch m, found := d.client.next(&data); found {
		case framed:
			d.fromClient(m)
		case invalid:
			d.malformed("the client sent something that is not a PostgreSQL message")
		}
	}
}

// feedFirst takes what belongs to a packet that has no type, and returns the rest.
func (d *decoder) feedFirst(data []byte) (rest []byte) {
	const fixed = 8 // a length and a code
	if len(d.first) == 0 {
		d.firstAt = d.now
		if data[0] == tlsHandshake {
			d.Unsupported(proto.ReasonTLS, d.now)
			return nil
		}
	}
	size := fixed
	if len(d.first) >= fixed {
		size = int(be.Uint32(d.first))
	}
	n := min(size-len(d.first), len(data))
	d.first = append(d.first, data[:n]...)
	switch {
	case len(d.first) < fixed:
	case d.phase != awaitingFirst || !startsFirstPacket(d.first):
		d.malformed("the connection does not start as version 3 of PostgreSQL's protocol does")
	case len(d.first) == int(be.Uint32(d.first)):
		d.firstPacket(be.Uint32(d.first[4:]), string(d.first[fixed:]))
		d.first = nil
	}
	return data[n:]
}

func (d *decoder) firstPacket(code uint32, body string) {
	switch code {
	case sslRequestCode, gssRequestCode:
		d.phase = awaitingEncryption
		return
	case cancelRequestCode:
		d.phase = stopped // the statement that it cancels has the error
		return
	}
	s, ok := readStartup(body)
	switch {
	case !ok:
		d.malformed("the startup message is not valid")
	case s.replication:
		d.Unsupported("the connection is for replication", d.now)
	default:
		d.phase = signingIn
		d.greeting = d.newOperation(d.start(s), d.firstAt)
	}
}

func (d *decoder) fromClient(m message) {
	switch m.kind {
	case msgPassword, msgFlush, msgTerminate:
		return
	}
	if d.copyingIn != nil && d.takeCopyMessage(m) {
		return
	}
	if d.unsure && !d.admitMessage(m) {
		return
	}
	if d.head == len(d.queue) {
		d.queue = d.queue[:0]
		d.head = 0
	} else if d.head > len(d.queue)/2 && len(d.queue) == cap(d.queue) {
		d.queue = slices.Delete(d.queue, 0, d.head)
		d.head = 0
	}
	d.queue = append(d.queue, sent{kind: m.kind, whole: m.whole(), body: string(m.body), at: d.sendingSince})
	d.queued += queueOverhead + len(m.body)
	d.dropStrayCopyMessages()
	if d.queued > 2*max(d.client.limit, defaultMaxBody) {
		d.stop(recording.Truncated, "the client sent too much without waiting for an answer", true)
	}
}

const queueOverhead = 64

// waiting returns the messages that the server has not answered.
func (d *decoder) waiting() []sent { return d.queue[d.head:] }

// next returns the type of the message that the server is working on, or 0.
func (d *decoder) next() byte {
	if d.head == len(d.queue) {
		return 0
	}
	return d.queue[d.head].kind
}

func (d *decoder) pop() sent {
	m := d.queue[d.head]
	d.queue[d.head] = sent{}
	d.head++
	d.queued -= queueOverhead + len(m.body)
	d.dropStrayCopyMessages()
	return m
}

// dropStrayCopyMessages drops what the server ignores after a COPY has failed.
func (d *decoder) dropStrayCopyMessages() {
	for kind := d.next(); kind == msgCopyData || kind == msgCopyDone || kind == msgCopyFail; kind = d.next() {
		d.queued -= queueOverhead + len(d.queue[d.head].body)
		d.queue[d.head] = sent{}
		d.head++
	}
}

func (d *decoder) feedServer(data []byte) {
	if d.phase == awaitingEncryption {
		switch data[0] {
		case 'N':
			d.phase = awaitingFirst
			data = data[1:]
		case 'S':
			d.Unsupported(proto.ReasonTLS, d.now)
		case 'G':
			d.Unsupported(reasonGSS, d.now)
		}
	}
	for len(data) > 0 && d.phase != stopped && !d.lost {
		m, found := d.server.next(&data)
		switch {
		case found == invalid, d.phase < signingIn:
			d.malformed("the server sent something that is not a PostgreSQL message")
		case found == needMore:
		case d.phase == signingIn:
			d.signIn(m)
		case !d.fromServer(m):
			d.unexpected(m)
		}
	}
}

const reasonGSS = "the connection is encrypted with GSSAPI"

// signIn reads the server's messages up to its first ReadyForQuery. It keeps only the parameters, or an error that is
// not about who the client is.
func (d *decoder) signIn(m message) {
	r := &d.greeting.exchange.response
	switch m.kind {
	case msgParameterStatus:
		d.parameterStatus(m, &r.parameters)
	case msgBackendKeyData:
		d.pid = string(m.body[:min(len(m.body), 4)])
	case msgError:
		d.phase = stopped
		r.err = readNotice(m.body, &d.dialect)
		if code := r.err.code(); !strings.HasPrefix(code, classSignIn) && code != codeProtocolViolation {
			d.greeting.exchange.answered = true
			d.send(d.greeting)
		}
	case msgReadyForQuery:
		d.phase = working
		d.greeting.exchange.answered = true
		d.send(d.greeting)
		d.greeting = nil
	}
}

func (d *decoder) parameterStatus(m message, into *[]parameter) {
	const maxParameters = 256
	name, setting, _ := bytes.Cut(bytes.TrimSuffix(m.body, []byte{0}), []byte{0})
	p := parameter{string(name), string(setting)}
	d.setParameter(p.name, p.value)
	if into != nil && len(*into) < maxParameters && len(m.body) <= maxStartup {
		*into = withParameter(*into, p)
	}
}

func (d *decoder) newOperation(r request, start time.Time) *operation {
	o := &operation{
		Operation: recording.Operation{
			Direction:   d.source.Direction,
			Connection:  d.source.ID,
			Destination: d.source.Destination,
			Start:       start,
			State:       recording.Complete,
		},
		exchange: Exchange{request: r},
	}
	o.Exchange = &o.exchange
	return o
}

// mark gives an operation its first state other than complete.
func (o *operation) mark(state recording.State, reason string) {
	if o.State == recording.Complete {
		o.State = state
		o.Reason = reason
	}
}

// send emits an operation, which ends now.
func (d *decoder) send(o *operation) {
	o.Duration = max(d.now.Sub(o.Start), 0)
	d.emit(&o.Operation)
}

// sendLoss emits an operation that has only a state.
func (d *decoder) sendLoss(state recording.State, reason string) {
	o := d.newOperation(request{}, d.now)
	o.mark(state, reason)
	d.send(o)
}
