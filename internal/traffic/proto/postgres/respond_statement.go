package postgres

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A result is the answer to a statement, while it is being sent.
type result struct {
	sent    *analysis
	call    *Exchange
	answer  response
	types   *description // may be nil
	formats formats

	pending  bool   // it is a COPY FROM STDIN, which has no answer until its data has come
	begun    bool   // some of it has been sent
	finished bool   // all of it has
	unsent   string // the rows
}

func (r *responder) simpleQuery(m sent) {
	defer r.sync()
	if !m.whole {
		r.sendError(r.tooLarge())
		r.failed(nil)
		return
	}
	statements := splitQuery(nil, r.decode(firstName(m.body)), r.options)
	for _, sql := range statements {
		a := analyze(sql, r.options)
		res := r.run(query{analysis: a}, len(statements) > 1)
		if open := r.cursors[a.name.Value]; a.action == actFetch && open != nil && open.binary {
			res.formats = allBinary
		}
		if columns := r.columnsOf(res); columns != nil && (res.answer.err == nil || res.answer.rows.count > 0) {
			res.types = columns
			r.sendDescription(columns, res.formats)
		}
		if !r.deliver(res, 0) {
			return
		}
	}
}

// run finds the answer to a statement. shared is as for [connection.newStatement].
func (r *responder) run(q query, shared bool) *result {
	res := &result{sent: q.analysis, call: &Exchange{request: r.newStatement(q, shared)}}
	a := res.call.request.statement()
	switch err := r.refuseIfFailed(a); {
	case err != nil:
		res.answer.err = err
	case res.call.Purpose() == proto.Housekeeping:
		res.answer = r.usualAnswer(a)
		if a.endsTransaction() {
			res.answer.notices = []notice{noTransaction}
		}
	case a.action == actCopyIn:
		res.pending = true
	default:
		res.answer = r.ask(res.call)
	}
	res.types = res.answer.description
	return res
}

var noTransaction = newNotice("WARNING", codeNoTransaction, "there is no transaction in progress")

// usualAnswer returns what a server answers to housekeeping, or to the end of a transaction.
func (r *responder) usualAnswer(a *analysis) response {
	switch {
	case a.action == actDiscardAll && r.status != statusIdle:
		return response{err: newError(codeActiveTransaction, "DISCARD ALL cannot run inside a transaction block")}
	case a.constant != nil:
		return *a.constant
	case a.action == actBegin && a.Verb == "START":
		return response{tag: "START TRANSACTION"}
	case a.action == actBegin:
		return response{tag: "BEGIN"}
	case a.action == actRollback, a.endsTransaction() && r.status == statusFailed:
		return response{tag: "ROLLBACK"}
	case a.action == actCommit:
		return response{tag: "COMMIT"}
	case a.action == actEmpty:
		return response{}
	}
	return response{tag: a.Verb}
}

// ask returns the recorded answer to a call, or an error that says why there is none.
func (r *responder) ask(call *Exchange) response {
	if r.joined {
		if other := r.find(call.request); other != nil && other.request.database == "" {
			call.request.database = ""
			call.request.settings = ""
		}
	}
	select {
	case <-r.canceled: // it came too late for the statement that it was meant for
	default:
	}
	a := call.request.statement()
	reply := r.session.Answer(r.ctx, call)
	recorded, _ := reply.Recorded.(*Exchange)
	switch {
	case recorded == nil && reply.Usual:
		return r.usualAnswer(a)
	case recorded == nil:
		return response{err: refusal(reply.Refusal)}
	case !recorded.answered || reply.CutShort && recorded.response.tag == "" && !recorded.Failed():
		if r.hold(reply.Took + cancelGrace) {
			return response{err: newError(codeCanceled, "canceling statement due to user request")}
		}
		r.flush()
		r.ended = true
		return response{}
	case recorded.response.rows.omitted != "":
		why := fmt.Sprintf("the recording does not hold this answer's rows (%s)", recorded.response.rows.omitted)
		return response{err: refusal(why)}
	}
	answer := recorded.response
	if answer.err.code() == codeCanceled && !call.request.aborted {
		wait := reply.Took
		if !strings.Contains(answer.err.get(fieldMessage), "timeout") {
			wait += cancelGrace
		}
		r.hold(wait)
	}
	if a.endsTransaction() && r.status == statusFailed && answer.err == nil {
		answer.tag = "ROLLBACK"
	}
	return answer
}

// cancelGrace is how much later than in the recording a client may give up on a statement. Without it, the recorded
// cancellation would race with the client's own timer.
const cancelGrace = time.Second

// hold waits until the client cancels or goes, or the time has passed.
func (r *responder) hold(wait time.Duration) (canceled bool) {
	r.flush()
	r.in.keepReading()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-r.canceled:
		return true
	case <-r.in.gone:
	case <-timer.C:
	}
	return false
}

// deliver sends up to limit rows of a result, or all if that is not positive, and then its end if it has come to that.
// It reports whether there was no error.
func (r *responder) deliver(res *result, limit int) (ok bool) {
	if res.pending {
		res.pending = false
		res.answer = r.copyIn(res.call)
	}
	if r.ended {
		return false
	}
	answer := &res.answer
	whole := !res.begun
	if !res.begun {
		res.begun = true
		res.unsent = value.AsString(answer.rows.data)
		for _, n := range answer.notices {
			r.out = n.appendMessage(r.out, msgNotice, &r.dialect)
		}
	}
	var count int
	var err notice
	if answer.copy != nil && res.call.request.statement().action == actCopyOut {
		err = r.copyOut(res)
	} else {
		count, err = r.sendRows(res, limit)
	}
	switch {
	case err != nil:
	case count > 0 && count == limit:
		r.send(new(pgproto3.PortalSuspended))
		return true
	case answer.suspended:
		err = r.readPastRecording(res)
	default:
		err = answer.err
	}
	if err != nil {
		r.sendError(err)
		r.failed(res.sent)
		return false
	}
	if whole {
		r.sendTag(answer.tag)
	} else {
		r.sendTag(withCount(answer.tag, count))
	}
	if !res.finished {
		res.finished = true
		r.apply(res)
	}
	return true
}

func (r *responder) sendTag(tag string) {
	if tag == "" {
		r.send(new(pgproto3.EmptyQueryResponse))
		return
	}
	out, start := beginMessage(r.out, msgCommandComplete)
	r.out = endMessage(appendCString(out, tag), start)
	r.flushIfFull()
}

func (r *responder) apply(res *result) {
	r.succeeded(res.sent, &res.call.request)
	r.applyToSession(res.sent)
	for _, p := range res.answer.parameters {
		r.parameters = withParameter(r.parameters, p)
	}
	if res.answer.commitErr != nil {
		r.commitErr = res.answer.commitErr
	}
}

// readPastRecording is for a client that asks for more of a portal's rows than the recorded client did. That is another
// call, which the session reports.
func (r *responder) readPastRecording(res *result) notice {
	more := *res.call
	more.request.fetch += res.answer.rows.count
	reply := r.session.Answer(r.ctx, &more)
	return refusal(cmp.Or(reply.Refusal, "the recorded client did not read this far"))
}

func (r *responder) sendRows(res *result, limit int) (count int, err notice) {
	var row []cell
	for ; res.unsent != "" && (limit <= 0 || count < limit) && !r.ended; count++ {
		row, res.unsent = cutRow(row[:0], res.unsent)
		out, start := beginMessage(r.out, msgDataRow)
		out, ok := r.appendValues(out, row, res.types, res.formats)
		if !ok {
			return count, r.cannotConvert(res)
		}
		r.out = endMessage(out, start)
		r.flushIfFull()
	}
	return count, nil
}

func (r *responder) cannotConvert(res *result) notice {
	to := res.call.Target()
	reason := fmt.Sprintf("a recorded value of %s %s cannot be sent in the format that the client asks for",
		to.Method, strings.TrimPrefix(to.Path, "/"))
	if !redact.HasPlaceholder(value.AsString(res.answer.rows.data)) {
		r.complain(reason) // a secret that was not restored is the session's to report
	}
	return refusal(reason)
}

func copyFormats(o *copyOptions, columns int) (overall byte, each []uint16) {
	each = make([]uint16, columns)
	if !o.binary {
		return pgproto3.TextFormat, each
	}
	for i := range each {
		each[i] = pgproto3.BinaryFormat
	}
	return pgproto3.BinaryFormat, each
}

// copyOut sends a message for each row, as the server does. The header of binary data goes with the first.
func (r *responder) copyOut(res *result) notice {
	o := &res.call.request.statement().copy
	overall, each := copyFormats(o, res.answer.copy.columns)
	r.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	var data []byte
	if o.binary {
		data = []byte(copyHeader)
	}
	for _, row := range res.answer.rows.all() {
		var ok bool
		if data, ok = o.appendRow(data, row, res.answer.description, &r.dialect); !ok {
			return r.cannotConvert(res)
		}
		r.send(&pgproto3.CopyData{Data: data})
		data = data[:0]
	}
	if res.answer.err != nil {
		return nil
	}
	if o.binary {
		r.send(&pgproto3.CopyData{Data: append(data, copyTrailer...)})
	}
	r.send(new(pgproto3.CopyDone))
	return nil
}

// copyIn takes the client's data, which is a part of the call, and then asks for the answer.
func (r *responder) copyIn(call *Exchange) response {
	a := call.request.statement()
	columns := len(a.CopyColumns)
	if other := r.find(call.request); other != nil && other.response.copy != nil {
		columns = other.response.copy.columns
	} else if other != nil && other.Failed() {
		return r.ask(call) // the server refused it before any data was sent
	}
	overall, each := copyFormats(&a.copy, columns)
	r.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	rows := rowWriter{limit: int64(r.limit)}
	data := copyReader{options: a.copy, types: r.copyTypes(a), dialect: &r.dialect, fromClient: true, out: &rows}
	for {
		m, ok := r.receive()
		switch {
		case !ok, m.kind == msgTerminate:
			r.ended = true
			return response{}
		case m.kind == msgCopyData:
			data.write(m.message())
		case m.kind == msgCopyDone, m.kind == msgCopyFail:
			data.close()
			call.request.copied = rows.take()
			call.request.aborted = m.kind == msgCopyFail
			return r.ask(call)
		case m.kind != msgSync && m.kind != msgFlush:
			return response{err: r.violation()}
		}
	}
}
