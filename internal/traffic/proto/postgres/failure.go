package postgres

// This file gives each of the server's errors to the statement that it is about.

func (d *decoder) error(err notice) {
	switch d.next() {
	case msgQuery, msgExecute, msgFunctionCall:
		if d.skipping {
			return
		}
		extended := d.next() == msgExecute
		if d.running == nil {
			d.running = d.startRun()
		}
		if d.running != nil {
			d.running.op.exchange.response.err = err
			d.finish()
		} else if d.last != nil && !extended && !err.fatal() {
			d.last.exchange.response.commitErr = err
		}
		d.unrun = nil
		d.skipping = extended
	case msgParse, msgBind, msgDescribe, msgClose:
		if !d.skipping {
			d.failure = err
			d.skipping = true
		}
	case msgSync:
		if d.last != nil && !d.last.exchange.Failed() {
			d.last.exchange.response.commitErr = err
		}
	}
}

// attributeFailure gives the error of a Parse, a Bind or a Describe to the statement that the client sent it for. That
// is the same statement whether or not the driver had prepared it before. If there is none, a Parse fails by itself.
func (d *decoder) attributeFailure() {
	err := d.failure
	d.failure = nil
	defer d.failed(nil)
	first := d.waiting()[0]
	if !leadsToExecute(d.waiting()) {
		if first.kind != msgParse {
			return
		}
		if _, p, _ := d.readParse(first.body, first.whole); p != nil {
			d.addDescribe(d.newDescribe(p.analysis), response{err: err}, first.at)
		}
		return
	}
	name := firstName(first.body)
	before, existed := d.statements[name]
	for d.next() != msgExecute {
		d.assumeAnswered()
	}
	if first.kind == msgParse {
		delete(d.statements, name)
		if existed && name != "" {
			d.statements[name] = before
		}
	}
	p := d.portals[firstName(d.waiting()[0].body)]
	if err.code() == codeNoSuchStatement && (p == nil || p.statement == nil) {
		return // nothing ran, and nothing says what would have
	}
	d.running = d.startRun()
	if d.running != nil {
		d.running.op.exchange.response.err = err
		d.running.sent = nil // it never ran, so even a COMMIT leaves the transaction failed
		d.finish()
	}
}

// leadsToExecute reports whether messages start with the steps of executing one statement, from any of them on.
func leadsToExecute(messages []sent) bool {
	take := func(kind byte) (body string, ok bool) {
		if ok = len(messages) > 0 && messages[0].kind == kind; ok {
			body = messages[0].body
			messages = messages[1:]
		}
		return body, ok
	}
	parse, hasParse := take(msgParse)
	take(msgDescribe)
	bind, hasBind := take(msgBind)
	take(msgDescribe)
	execute, hasExecute := take(msgExecute)
	return hasExecute && (!hasBind || firstName(bind) == firstName(execute)) &&
		(!hasParse || hasBind && secondName(bind) == firstName(parse))
}

// assumeAnswered applies the next message, which does not run a statement, although the server has not answered it.
func (d *decoder) assumeAnswered() {
	switch d.next() {
	case msgParse:
		d.parsed()
	case msgBind:
		d.bound()
	default:
		d.advance()
	}
}
