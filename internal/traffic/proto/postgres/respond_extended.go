package postgres

import (
	"cmp"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
)

// This file answers the messages of the extended protocol. Which of them a driver sends for a statement depends on its
// cache, so only Execute uses up a recorded answer.

var errInFailedTransaction = newError(codeInFailedTransaction,
	"current transaction is aborted, commands ignored until end of transaction block")

func (r *responder) refuseIfFailed(a *analysis) notice {
	if r.status == statusFailed && !a.endsFailure() {
		return errInFailedTransaction
	}
	return nil
}

func (r *responder) tooLarge() notice {
	reason := fmt.Sprintf("a statement is over the limit of %d bytes", r.frames.limit)
	r.complain(reason)
	return refusal(reason)
}

// find returns a recorded exchange that has the same route as req, or nil. It uses nothing up and reports nothing.
func (r *responder) find(req request) *Exchange {
	recorded, _ := r.session.Describe(&Exchange{request: req}).Recorded.(*Exchange)
	if recorded == nil || !recorded.answered {
		return nil
	}
	return recorded
}

func (r *responder) parse(m sent) notice {
	name, p, ok := r.readParse(m.body, m.whole)
	switch {
	case !ok:
		return r.violation()
	case p == nil:
		return r.tooLarge()
	}
	if err := r.refuseIfFailed(p.analysis); err != nil {
		return err
	}
	// A server finds what is wrong with a statement when it parses it. But if the statement is to be executed at once,
	// the error was recorded with its values.
	var answer response
	var err notice
	next := r.peek()
	isStatement, target := cutTarget(next.body)
	described := next.kind == msgDescribe && isStatement && target == name
	if described {
		r.ahead = nil
		answer, err = r.description(r.newDescribe(p.analysis))
	} else if next.kind != msgBind && p.analysis.purpose != proto.Housekeeping {
		if recorded := r.find(r.newDescribe(p.analysis)); recorded != nil && recorded.request.op == opDescribe {
			err = recorded.response.failure()
		}
	}
	if err != nil {
		return err
	}
	r.statements[name] = p
	r.send(new(pgproto3.ParseComplete))
	if described {
		r.sendStatementDescription(p, answer)
	}
	return nil
}

func noSuchStatement(name string) notice {
	return newError(codeNoSuchStatement, fmt.Sprintf("prepared statement %q does not exist", name))
}

func noSuchPortal(name string) notice {
	return newError(codeNoSuchPortal, fmt.Sprintf("portal %q does not exist", name))
}

func (r *responder) bind(m sent) notice {
	name, p, ok := r.readBind(m.body, m.whole)
	switch {
	case !ok:
		return r.violation()
	case !m.whole:
		return r.tooLarge()
	case p.statement == nil:
		return noSuchStatement(secondName(m.body))
	}
	if err := r.refuseIfFailed(p.statement.analysis); err != nil {
		return err
	}
	r.portals[name] = p
	r.send(new(pgproto3.BindComplete))
	return nil
}

func (r *responder) describe(m sent) notice {
	isStatement, name := cutTarget(m.body)
	if isStatement {
		return r.describeStatement(name)
	}
	p := r.portals[name]
	if p == nil && r.cursors[name] != nil {
		answer, err := r.description(r.describeCursor(name))
		if err == nil {
			r.sendDescription(answer.description, "")
		}
		return err
	}
	if p == nil {
		return noSuchPortal(name)
	}
	if next := r.peek(); next.kind == msgExecute && firstName(next.body) == name && p.result == nil {
		r.ahead = nil
		r.execute(next, true)
		return nil
	}
	// The portal may never be executed, so its answer must not be used up yet.
	answer, err := r.description(r.newDescribe(p.statement.analysis))
	if err == nil {
		p.statement.description = answer.description
		r.sendDescription(answer.description, p.results)
	}
	return err
}

func (r *responder) describeStatement(name string) notice {
	p := r.statements[name]
	if p == nil {
		return noSuchStatement(name)
	}
	answer, err := r.description(r.newDescribe(p.analysis))
	if err == nil {
		r.sendStatementDescription(p, answer)
	}
	return err
}

func (r *responder) sendStatementDescription(p *prepared, answer response) {
	// A type that the recorded client never asked about stays 0, which drivers take to mean that it is not known.
	p.inferred = make([]pgvalue.OID, p.paramCount())
	for i := range p.inferred {
		p.inferred[i] = cmp.Or(typeAt(p.declared, i), typeAt(answer.paramTypes, i))
	}
	p.description = answer.description
	r.noteDescribed(p)
	r.send(&pgproto3.ParameterDescription{ParameterOIDs: p.inferred})
	r.sendDescription(p.description, "")
}

// description returns a response that has the columns and the parameters' types for a request of opDescribe.
func (r *responder) description(req request) (response, notice) {
	a := req.statement()
	switch {
	case a.constant != nil:
		return *a.constant, nil
	case a.purpose == proto.Housekeeping, a.endsFailure():
		return response{}, nil
	case r.status == statusFailed:
		return response{}, errInFailedTransaction
	}
	recorded, _ := r.session.Describe(&Exchange{request: req}).Recorded.(*Exchange)
	if recorded == nil {
		reply := r.session.Answer(r.ctx, &Exchange{request: req}) // so that the miss is reported
		recorded, _ = reply.Recorded.(*Exchange)
		if recorded == nil {
			return response{}, refusal(reply.Refusal)
		}
	}
	if recorded.request.op == opDescribe && recorded.Failed() {
		return response{}, recorded.response.failure()
	}
	return response{description: recorded.response.columns(), paramTypes: recorded.response.paramTypes}, nil
}

// columns returns the description to send with a response, or nil for none. Rows that the recorded client read without
// asking for one are described as text.
func (r *response) columns() *description {
	switch {
	case r.copy != nil:
		return nil
	case r.description != nil || r.rows.count == 0:
		return r.description
	}
	var columns []column
	for range r.rows.first() {
		columns = append(columns, textColumn("?column?"))
	}
	return describe(columns...)
}

func (r *responder) sendDescription(d *description, codes formats) {
	if d == nil {
		r.send(new(pgproto3.NoData))
	} else {
		r.out = d.appendMessage(r.out, codes, &r.dialect)
	}
}

// execute answers an Execute, and the Describe of its portal if that came just before.
func (r *responder) execute(m sent, described bool) {
	fields := reader{rest: m.body}
	name := fields.cString()
	limit := int(int32(fields.number(4)))
	p := r.portals[name]
	var err notice
	switch {
	case !fields.done():
		err = r.violation()
	case p == nil:
		err = noSuchPortal(name)
	case p.result != nil:
		err = r.refuseIfFailed(p.statement.analysis)
	default:
		p.result = r.run(query{analysis: p.statement.analysis, params: p.params}, false)
		p.result.formats = p.results
		if described {
			p.statement.description = r.columnsOf(p.result)
			r.sendDescription(p.statement.description, p.results)
		}
		// The client reads the rows by the description that it has.
		p.result.types = cmp.Or(p.statement.description, p.result.types)
	}
	if err != nil {
		r.sendError(err)
		r.failed(nil)
	}
	r.skipping = err != nil || !r.deliver(p.result, limit)
}

// columnsOf returns the description of a result. If the recorded client had none, that of another execution may do.
func (r *responder) columnsOf(res *result) *description {
	answer := &res.answer
	if answer.description == nil && answer.copy == nil && (answer.rows.count > 0 || res.sent.Verb == "SELECT") {
		if other := r.find(r.newDescribe(res.sent)); other != nil && other.response.description != nil {
			return other.response.description
		}
	}
	return answer.columns()
}

func (r *responder) closeTarget(m sent) {
	if isStatement, name := cutTarget(m.body); isStatement {
		delete(r.statements, name)
	} else {
		delete(r.portals, name)
		delete(r.cursors, name)
	}
	r.send(new(pgproto3.CloseComplete))
}
