package postgres

import (
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Answers are paired with statements by order alone. Once bytes are lost, whole messages may be gone, and counting
// would give a statement the rows of another. The decoder prefers to give it none.
//
// A gap inside one row hides no message, and only truncates that statement. After any other gap, and on a connection
// whose start was not captured, the decoder has lost track. It then counts the client's requests without their answers,
// until one starts at a moment when the connection looks idle:
//   - the last that the server sent was a ReadyForQuery, and the request acknowledges exactly that, and
//   - the client has never been seen to send a request before the previous one was answered.
//
// An earlier request that was lost could still be waiting. So the first answer is held back until the client sends
// again or the connection ends, and it is taken away if the server sends another first. From then on each request must
// acknowledge all that the server has sent, each answer must acknowledge its request, and its tag must fit the verb.

// recovery is the state for pairing once order alone cannot be trusted.
type recovery struct {
	offsets [2]int64 // of each side's stream

	unsure    bool // every pair must be shown by acknowledgements
	lost      bool // messages are not being read
	reason    string
	pipelines bool // the client does not wait for each answer, so nothing more is paired
	unproven  bool // the held operations are the first since track was lost

	idle         bool  // the server's stream ends with a ReadyForQuery, or nothing is known of the connection
	statusKnown  bool  // from a ReadyForQuery
	requestStart int64 // where the client's current request began
	requestEnded bool  // with a Query or a Sync
	readyAfter   int64 // how much the client had sent at the last ReadyForQuery
	counted      bool  // the request that the client is sending while track is lost has an operation
}

const reasonUnpaired = "part of the connection was not captured, so the answer is not known"

func (d *decoder) join() {
	d.phase = working
	d.unsure = true
	d.lost = true
	d.idle = true
	d.reason = reasonUnpaired
}

// Gap implements [proto.Decoder].
func (d *decoder) Gap(from proto.Side, size int64, cause string, at time.Time) {
	if d.phase == stopped {
		return
	}
	d.now = at
	d.offsets[from] += max(size, 0)
	reason := "bytes were lost: " + cause
	const rowTypes = string(msgDataRow) + string(msgCopyData)
	if r := d.running; from == proto.Server && r != nil && d.server.lose(size, rowTypes) {
		r.op.mark(recording.Truncated, reason)
		r.rows.omit(omittedLost)
		return
	}
	if d.phase < working {
		d.phase = working
		d.greeting = nil
	}
	if !d.unsure {
		d.statusKnown = true
	}
	d.pipelines = d.pipelines || size <= 0 || d.requestsWaiting() > 1
	wasLost := d.lost
	count := d.loseTrack(reason)
	if !wasLost {
		d.counted = count > 0
	}
	if from == proto.Server {
		d.counted = false
		return
	}
	// What was lost may have prepared other statements under the same names, or declared other cursors.
	clear(d.statements)
	clear(d.cursors)
	d.countLost(nil)
}

func (d *decoder) requestsWaiting() (count int) {
	for _, m := range d.waiting() {
		if endsRequest(m.kind) {
			count++
		}
	}
	return count
}

func endsRequest(kind byte) bool {
	return kind == msgQuery || kind == msgSync || kind == msgFunctionCall
}

// loseTrack gives up on the statements in progress, and returns how many they are.
func (d *decoder) loseTrack(reason string) (count int) {
	if d.unproven {
		d.revoke()
	}
	for _, m := range d.waiting() {
		if m.kind == msgParse {
			defer delete(d.statements, firstName(m.body)) // it may have failed
		}
	}
	if r := d.running; r != nil {
		r.rows.omit(omittedLost)
		r.op.exchange.answered = false
	}
	for _, p := range d.portals {
		if p.run != nil {
			p.run.op.mark(recording.AmbiguousLoss, reason)
		}
	}
	count = d.abandon(recording.AmbiguousLoss, reason)
	clear(d.portals)
	d.client.reset()
	d.server.reset()
	d.unsure = true
	d.lost = true
	d.unproven = false
	d.idle = false
	d.reason = reason
	return count
}

// contradicted is called for an answer that cannot be that of the first waiting message.
func (d *decoder) contradicted() {
	d.pipelines = true
	d.unproven = true
	d.loseTrack(reasonUnpaired)
}

// revoke takes their answers from the held operations.
func (d *decoder) revoke() {
	for _, o := range d.held {
		if o.exchange.request.op != opNotification {
			o.exchange.response.rows.spooled.Release()
			o.exchange.response = response{}
			o.exchange.answered = false
			o.State = recording.AmbiguousLoss
			o.Reason = reasonUnpaired
		}
	}
}

// settleUnproven decides on the held operations when the connection ends. They are trusted if the server had finished.
func (d *decoder) settleUnproven() {
	if d.unproven && d.next() != 0 {
		d.loseTrack(reasonUnpaired)
	}
}

// admit reports whether a segment is to be decoded.
func (d *decoder) admit(s proto.Segment) bool {
	if s.From == proto.Server {
		return d.admitAnswer(s)
	}
	if d.lost && d.offsets == [2]int64{} && startsFirstPacket(s.Data) {
		d.recovery = recovery{} // only TCP's handshake was missed
		d.phase = awaitingFirst
		return true
	}
	waited := s.Acked == d.offsets[proto.Server]
	if !d.lost && (d.next() != 0 || d.client.inMessage() || d.copyingIn != nil) {
		return true
	}
	if !d.lost && !waited {
		d.loseTrack(reasonUnpaired)
	}
	if d.lost {
		if !waited || !d.idle || d.pipelines || !startsClientMessages(s.Data) {
			d.countLost(s.Data)
			return false
		}
		d.lost = false
		d.unproven = true
	} else {
		d.unproven = false
		d.release()
	}
	d.requestStart = d.offsets[proto.Client]
	d.requestEnded = false
	return true
}

// admitMessage reports whether a client's message can be queued.
func (d *decoder) admitMessage(m message) bool {
	isCopy := m.kind == msgCopyData || m.kind == msgCopyDone || m.kind == msgCopyFail
	if d.requestEnded && d.next() != 0 && !isCopy {
		d.pipelines = true
		d.loseTrack(reasonUnpaired)
		d.sendLoss(recording.AmbiguousLoss, reasonUnpaired)
		d.counted = true
		return false
	}
	d.requestEnded = endsRequest(m.kind)
	return true
}

func (d *decoder) admitAnswer(s proto.Segment) bool {
	if !d.lost && d.next() != 0 && (s.Acked <= d.requestStart || s.Acked > d.offsets[proto.Client]) {
		d.loseTrack(reasonUnpaired)
	}
	if !d.lost {
		return true
	}
	status, isReady := readyAtEnd(s.Data)
	if isReady {
		// A transaction may have ended and another begun, with other modes.
		d.endTransaction()
		d.ready(status)
		d.statusKnown = true
	}
	if isReady && d.idle && d.offsets[proto.Server] > 0 && d.offsets[proto.Client] == d.readyAfter {
		d.pipelines = true // two answers with no request between them
	}
	if isReady {
		d.readyAfter = d.offsets[proto.Client]
	}
	d.idle = isReady
	d.counted = false
	return false
}

// countLost emits an operation for a request that cannot be paired, once each time that the client sends after the
// server has. data is its start, or nil if that was lost.
func (d *decoder) countLost(data []byte) {
	if len(data) > 0 && data[0] == msgTerminate && len(data) == headerSize {
		return
	}
	d.idle = false
	if len(data) == 0 || data[0] != msgQuery && data[0] != msgBind {
		clear(d.statements) // it may prepare one
	}
	if d.counted {
		d.pipelines = d.pipelines || startsClientMessages(data)
		return
	}
	d.counted = true
	d.sendLoss(recording.AmbiguousLoss, d.reason)
}

// learnStatus corrects the first statements of a joined connection, which were taken to be outside a transaction.
func (d *decoder) learnStatus(status byte) {
	if !d.statusKnown && status != statusIdle && d.status == statusIdle {
		d.begin(modes{})
		for _, o := range d.held {
			if r := &o.exchange.request; r.op == opStatement {
				r.transaction = d.transaction
				r.number = d.number
			}
		}
	}
	d.statusKnown = true
	d.readyAfter = d.offsets[proto.Client]
}

// tagFits reports whether a statement with the given verb can have a tag.
func tagFits(verb, tag string) bool {
	switch verb {
	case "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "BEGIN", "SET", "SHOW", "COPY":
		return strings.HasPrefix(tag, verb)
	case "COMMIT", "ROLLBACK":
		return tag == verb || tag == "ROLLBACK"
	}
	return true
}
