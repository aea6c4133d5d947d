package postgres

import (
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// progress is how far the server has come with the client's messages.
type progress struct {
	since time.Time // of the first message that led up to the next statement

	inQuery bool     // the first message is a simple query that has been split
	shared  bool     // into several statements
	unrun   []string // those that have not begun
	split   []string // reused

	running   *run
	copyingIn *run // takes the client's data
	spare     *run // reused
	suspended int  // portals

	notices     []notice // for the statement that ends next
	noticeBytes int
	failure     notice // of a Parse, a Bind or a Describe, until it is known which statement that was for
	skipping    bool   // there was an error, so the server ignores messages until a Sync

	// held has operations that have ended. The server reports changed parameters and a failed commit only when it is
	// about to be ready again, so those are added to setting and to last.
	held    []*operation
	last    *operation
	setting *operation
}

// fromServer applies a message, and reports whether the server could have sent it now.
func (d *decoder) fromServer(m message) (ok bool) {
	switch m.kind {
	case msgNotice:
		d.notice(m)
		return true
	case msgParameterStatus:
		d.parameterStatus(m, d.parametersOfLast())
		return true
	case msgNotification:
		return d.notification(m)
	case msgError:
		d.error(readNotice(m.body, &d.dialect))
		return true
	case msgReadyForQuery:
		return len(m.body) == 1 && validStatus(m.body[0]) && d.readyForQuery(m.body[0])
	case msgCloseComplete:
		return d.next() == msgClose && !d.skipping && d.closed()
	}
	if d.skipping {
		return false
	}
	d.releaseUnlessNeeded()
	switch next := d.next(); {
	case m.kind == msgParseComplete:
		return next == msgParse && d.parsed()
	case m.kind == msgBindComplete:
		return next == msgBind && d.bound()
	case next == msgDescribe:
		return d.describedBy(m)
	case next != msgQuery && next != msgExecute && next != msgFunctionCall:
		return false
	}
	if d.running == nil {
		d.running = d.startRun()
	}
	if d.running == nil {
		// A portal that has run to its end gives only a tag.
		return d.next() == msgExecute && m.kind == msgCommandComplete && d.pop().whole
	}
	return d.result(m)
}

func (d *decoder) unexpected(m message) {
	if d.unsure {
		d.contradicted()
		return
	}
	d.malformed(fmt.Sprintf("the server sent a message of type %q that does not answer the client's", m.kind))
}

func (d *decoder) notice(m message) {
	// Notices only inform, so past a limit the rest are dropped.
	if d.next() != 0 && d.noticeBytes < d.server.limit/4 {
		n := readNotice(m.body, &d.dialect)
		d.notices = append(d.notices, n)
		d.noticeBytes += 24 + n.weight()
	}
}

func (d *decoder) takeNotices(o *operation) {
	o.exchange.response.notices = append(o.exchange.response.notices, d.notices...)
	d.notices = nil
	d.noticeBytes = 0
}

func (d *decoder) parametersOfLast() *[]parameter {
	switch {
	case d.running != nil:
		return &d.running.op.exchange.response.parameters
	case d.setting != nil:
		return &d.setting.exchange.response.parameters
	case d.last != nil:
		return &d.last.exchange.response.parameters
	}
	return nil
}

var payloadColumn = describe(textColumn("payload"))

func (d *decoder) notification(m message) (ok bool) {
	r := reader{rest: value.AsString(m.body)}
	pid := r.take(4)
	o := d.newOperation(d.newRequest(opNotification), d.now)
	o.exchange.request.channel = strings.Clone(d.decode(r.cString()))
	payload := appendRow(nil, []cell{{textCell, d.decode(r.cString())}})
	o.exchange.response = response{description: payloadColumn, rows: rows{data: payload, count: 1}, own: pid == d.pid}
	o.exchange.answered = true
	switch {
	case !r.done():
		return false
	case len(d.held) > 0 && len(d.held) < maxHeld:
		d.held = append(d.held, o)
	default:
		d.send(o)
	}
	return true
}

// advance pops a message that leads up to a statement.
func (d *decoder) advance() sent {
	m := d.pop()
	if d.since.IsZero() {
		d.since = m.at
	}
	return m
}

// takeStart returns when the client began to send a statement whose last message was sent at the given time.
func (d *decoder) takeStart(last time.Time) time.Time {
	start := d.since
	d.since = time.Time{}
	if start.IsZero() {
		return last
	}
	return start
}

func (d *decoder) parsed() (ok bool) {
	m := d.advance()
	name, p, ok := d.readParse(m.body, m.whole)
	if ok {
		d.statements[name] = p
	}
	return ok
}

func (d *decoder) bound() (ok bool) {
	m := d.advance()
	name, p, ok := d.readBind(m.body, m.whole)
	if ok {
		d.closePortals(d.portals[name])
		d.portals[name] = p
	}
	return ok
}

func (d *decoder) closed() bool {
	isStatement, name := cutTarget(d.pop().body)
	if isStatement {
		delete(d.statements, name)
	} else {
		d.closePortals(d.portals[name])
		delete(d.portals, name)
		delete(d.cursors, name)
	}
	return true
}

// A sentDescription is a RowDescription.
type sentDescription struct {
	*description
	formats formats
}

func (d *decoder) readDescription(m message) (_ sentDescription, ok bool) {
	const maxDescriptions, maxSize = 128, 8 << 10
	if known, ok := d.descriptions[string(m.body)]; ok {
		return known, true
	}
	var read sentDescription
	read.description, read.formats, ok = readDescription(m.body, &d.dialect)
	if ok && len(m.body) <= maxSize {
		if len(d.descriptions) == maxDescriptions {
			clear(d.descriptions)
		}
		d.descriptions[string(m.body)] = read
	}
	return read, ok
}

// describedBy applies a part of the answer to a Describe.
func (d *decoder) describedBy(m message) (ok bool) {
	isStatement, name := cutTarget(d.waiting()[0].body)
	p := d.statements[name]
	if !isStatement {
		p = nil
		if bound := d.portals[name]; bound != nil {
			p = bound.statement
		}
	}
	var columns sentDescription
	switch m.kind {
	case msgParameterDescription:
		r := reader{rest: value.AsString(m.body)}
		types := r.types()
		if p != nil {
			p.inferred = types
		}
		return isStatement && r.done()
	case msgRowDescription:
		if columns, ok = d.readDescription(m); !ok {
			return false
		}
	case msgNoData:
	default:
		return false
	}
	asked := d.advance()
	answer := response{description: columns.description}
	switch {
	case p != nil:
		p.description = columns.description
		if isStatement {
			d.noteDescribed(p)
			answer.paramTypes = p.inferred
			d.addDescribe(d.newDescribe(p.analysis), answer, asked.at)
		}
	case !isStatement && d.cursors[name] != nil:
		d.addDescribe(d.describeCursor(name), answer, asked.at)
	}
	return true
}

func (d *decoder) addDescribe(r request, answer response, start time.Time) {
	if r.statement().purpose == proto.Housekeeping || answer.err.code() == codeInFailedTransaction {
		return
	}
	o := d.newOperation(r, start)
	o.exchange.response = answer
	o.exchange.answered = true
	d.held = append(d.held, o)
}

func (d *decoder) readyForQuery(status byte) (ok bool) {
	if d.failure != nil {
		d.attributeFailure()
	}
	for d.skipping && d.next() != msgSync && d.next() != 0 {
		d.pop()
	}
	switch d.next() {
	case msgQuery, msgFunctionCall:
		if !d.inQuery || d.running != nil || len(d.unrun) > 0 {
			return false
		}
	case msgSync:
	default:
		return false
	}
	d.pop()
	if d.last != nil {
		d.takeNotices(d.last)
	}
	if d.unsure {
		d.learnStatus(status)
	}
	if status == statusIdle {
		d.closeAllPortals()
	}
	d.ready(status)
	d.progress = progress{
		split: d.split, spare: d.spare, suspended: d.suspended, copyingIn: d.copyingIn, held: d.held,
	}
	if !d.unproven {
		d.release()
	}
	return true
}

// markUnknown gives a state to a statement whose SQL or values are not known.
func (d *decoder) markUnknown(o *operation) {
	if d.unsure {
		o.mark(recording.Unmatched, "the statement was prepared in a part of the connection that was not captured")
	} else {
		o.mark(recording.Truncated, fmt.Sprintf(
			"the statement is over the limit of %d bytes, or was not prepared on this connection", d.client.limit))
	}
}
