package postgres

import (
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A run is a statement whose answer is being decoded.
type run struct {
	op      *operation
	sent    *analysis // the SQL as the client sent it, or nil if that is not known
	portal  *portal   // nil in a simple query
	formats formats
	rows    rowWriter
	copy    *copyReader
	resumed bool // its portal has been suspended
	order   int  // among the connection's
}

const reasonFunctionCall = "the client called a function without SQL, as it does for a large object"

// startRun begins the statement that the server is working on. It returns nil if there is none left in the message.
func (d *decoder) startRun() *run {
	m := &d.waiting()[0]
	if m.kind == msgExecute {
		return d.startPortal(m)
	}
	if !d.inQuery {
		d.inQuery = true
		d.closePortals(d.portals[""])
		if m.kind == msgFunctionCall || !m.whole {
			r := d.newRun(request{}, nil, m)
			if m.kind == msgFunctionCall {
				r.op.mark(recording.Unsupported, reasonFunctionCall)
			}
			d.markUnknown(r.op)
			return r
		}
		d.split = splitQuery(d.split[:0], d.decode(firstName(m.body)), d.options)
		d.unrun = d.split
		d.shared = len(d.split) > 1
	}
	if len(d.unrun) == 0 {
		return nil
	}
	a := analyze(d.unrun[0], d.options)
	d.unrun[0] = ""
	d.unrun = d.unrun[1:]
	return d.newRun(d.newStatement(query{analysis: a}, d.shared), a, m)
}

func (d *decoder) startPortal(m *sent) *run {
	p := d.portals[firstName(m.body)]
	switch {
	case p != nil && p.run != nil:
		r := p.run
		p.run = nil
		d.suspended--
		return r
	case p != nil && p.done:
		return nil
	case p == nil || p.statement == nil:
		r := d.newRun(request{}, nil, m)
		d.markUnknown(r.op)
		return r
	}
	a := p.statement.analysis
	r := d.newRun(d.newStatement(query{analysis: a, params: p.params}, false), a, m)
	r.portal = p
	r.formats = p.results
	r.op.exchange.response.description = p.statement.description
	r.op.exchange.response.paramTypes = p.statement.paramTypes()
	return r
}

func (d *decoder) newRun(req request, a *analysis, m *sent) *run {
	r := d.spare
	d.spare = nil
	if r == nil {
		r = new(run)
	}
	d.runs++
	*r = run{
		op:    d.newOperation(req, d.takeStart(m.at)),
		sent:  a,
		rows:  rowWriter{limit: int64(maxBody(d.source.Limits)), budget: d.source.Budget, buf: r.rows.buf},
		order: d.runs,
	}
	if a == nil {
		// With no SQL, nothing would say which of the values are secret.
		r.rows.omit(omittedLost)
	}
	return r
}

// result applies a part of the running statement's answer.
func (d *decoder) result(m message) (ok bool) {
	r := d.running
	x := &r.op.exchange
	switch m.kind {
	case msgRowDescription:
		columns, ok := d.readDescription(m)
		x.response.description = columns.description
		r.formats = columns.formats
		return ok && r.portal == nil && r.rows.rows.count == 0
	case msgDataRow:
		x.answered = true
		r.rows.fits(m.size)
		return r.copy == nil && (m.whole() || r.rows.rows.omitted != "") &&
			d.addRow(&r.rows, value.AsString(m.body), x.response.description, r.formats)
	case msgCopyInResponse, msgCopyOutResponse:
		return d.startCopy(m)
	case msgCopyData, msgCopyDone:
		if r.copy == nil || r.copy.fromClient {
			return false
		}
		if m.kind == msgCopyData {
			r.copy.write(m)
		}
	case msgPortalSuspended:
		return d.next() == msgExecute && d.suspend()
	case msgCommandComplete:
		x.response.tag = d.readTag(m.body)
		if r.resumed {
			x.response.tag = withCount(x.response.tag, r.rows.rows.count) // the server counts only the last piece
		}
		if d.unsure && !tagFits(x.request.statement().Verb, x.response.tag) {
			return false
		}
		d.finish()
	case msgEmptyQueryResponse, msgFunctionCallResponse:
		if d.unsure && r.sent != nil && r.sent.action != actEmpty {
			return false
		}
		d.finish()
	default:
		return false
	}
	return true
}

// readTag reuses the last tag, since most are the same.
func (d *decoder) readTag(body []byte) string {
	if tag := firstName(value.AsString(body)); tag != d.tag {
		d.tag = strings.Clone(tag)
	}
	return d.tag
}

func (d *decoder) suspend() bool {
	r := d.running
	if r.portal == nil {
		d.finish()
		return true
	}
	d.takeNotices(r.op)
	d.pop()
	r.resumed = true
	r.portal.run = r
	d.suspended++
	d.running = nil
	return true
}

// finish ends the running statement, which has its tag or its error.
func (d *decoder) finish() {
	r := d.running
	x := &r.op.exchange
	d.running = nil
	if d.next() == msgExecute {
		d.pop()
	}
	if r.portal != nil {
		r.portal.done = true
	}
	x.answered = true
	d.takeNotices(r.op)
	if x.Failed() && d.status == statusIdle || r.sent != nil && r.sent.endsTransaction() {
		d.closeAllPortals()
	}
	if x.Failed() {
		d.failed(r.sent)
	} else if r.sent != nil {
		d.succeeded(r.sent, &x.request)
	}
	if d.copyingIn == r {
		// The client has not yet seen the error. The rows are those that it sends until it does, as in a replay.
		return
	}
	r.takeRows()
	d.held = append(d.held, r.op)
	d.last = r.op
	if x.Purpose() == proto.Setting {
		d.setting = r.op
	}
	*r = run{rows: r.rows}
	d.spare = r
}

// takeRows moves the rows to the exchange.
func (r *run) takeRows() {
	x := &r.op.exchange
	if r.copy != nil {
		r.copy.close()
	}
	if r.copy != nil && r.copy.fromClient {
		x.request.copied = r.rows.take()
	} else {
		x.response.rows = r.rows.take()
	}
	if !x.HasRequest() {
		x.request = request{}
		x.response = response{tag: x.response.tag}
	}
}

func (d *decoder) startCopy(m message) (ok bool) {
	r := d.running
	if r.copy != nil || len(m.body) < 3 || r.rows.rows.count > 0 {
		return false
	}
	fromClient := m.kind == msgCopyInResponse
	a := r.op.exchange.request.statement()
	if a.action != actCopyIn && a.action != actCopyOut || fromClient != (a.action == actCopyIn) ||
		a.copy.binary != (m.body[0] == 1) {
		r.op.mark(recording.Unsupported, "the options of a COPY could not be read")
		r.rows.omit(omittedLost)
	}
	types := d.copyTypes(a)
	r.copy = &copyReader{options: a.copy, types: types, dialect: &d.dialect, fromClient: fromClient, out: &r.rows}
	r.op.exchange.response.copy = &copyStart{columns: int(be.Uint16(m.body[1:]))}
	if !fromClient {
		r.op.exchange.response.description = types
		return true
	}
	// A client need not wait before it sends the data.
	d.endFailedCopy()
	d.copyingIn = r
	first := d.head + 1
	end := first
	for ; end < len(d.queue) && d.copyingIn != nil; end++ {
		early := d.queue[end]
		if !d.takeCopyMessage(early.message()) {
			break
		}
		d.queued -= queueOverhead + len(early.body)
	}
	d.queue[end-1] = d.queue[d.head]
	clear(d.queue[d.head : end-1])
	d.head = end - 1
	return true
}

// takeCopyMessage gives a client's message to the COPY in progress, and reports whether it belongs to that.
func (d *decoder) takeCopyMessage(m message) (taken bool) {
	r := d.copyingIn
	failed := r != d.running
	switch {
	case m.kind == msgCopyData:
		r.copy.write(m)
		return true
	case m.kind == msgSync && !failed:
		return true // the server ignores it
	}
	r.op.exchange.request.aborted = m.kind == msgCopyFail
	d.endFailedCopy()
	d.copyingIn = nil
	return m.kind == msgCopyDone || m.kind == msgCopyFail
}

// endFailedCopy emits a COPY that the server ended before the client did.
func (d *decoder) endFailedCopy() {
	if r := d.copyingIn; r != nil && r != d.running {
		d.copyingIn = nil
		r.takeRows()
		d.held = append(d.held, r.op)
		if !d.unproven {
			d.release()
		}
	}
}
