package postgres

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// A responder plays the server on one connection. It keeps the statements, the portals and the transaction's status
// itself, and asks its session only for descriptions and for the answers to statements.
type responder struct {
	connection
	session  proto.Session
	complain func(reason string) // of what no statement can be made of
	limit    int
	ctx      context.Context
	stop     context.CancelFunc

	conn   net.Conn
	in     *inbox
	frames framer
	unread []byte
	ahead  *sent // has been looked at and not taken
	out    []byte
	ended  bool

	key      string
	canceled chan struct{}

	// joined is true if the recording has no greeting, and so may not know the database of its statements.
	joined bool
	// The server's parameters: after the greeting, outside the transaction, now, and as the client knows them.
	initial, committed, parameters, reported []parameter

	busy      bool   // a message has come since the last ReadyForQuery
	skipping  bool   // there was an error, so messages are ignored until a Sync
	commitErr notice // to be sent when the implicit transaction ends

	channels map[string]bool
	pushes   chan proto.Statement // nil until the first LISTEN
	pusher   sync.WaitGroup
}

func newResponder(conn net.Conn, opts proto.RespondOptions, complain func(string)) *responder {
	r := &responder{
		connection: newConnection(opts.Origin),
		session:    opts.NewSession(),
		complain:   complain,
		limit:      maxBody(opts.Limits),
		conn:       conn,
		in:         newInbox(conn),
		canceled:   make(chan struct{}, 1),
		channels:   make(map[string]bool),
	}
	r.frames = framer{types: clientTypes, limit: max(r.limit, minMessageLimit)}
	r.key = newCancelKey(r.canceled)
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *responder) close() {
	r.flush()
	r.stop()
	r.pusher.Wait()
	r.in.close()
	cancelKeys.Delete(r.key)
	r.session.Close()
}

func (r *responder) serve() {
	for {
		m, ok := r.receive()
		if !ok || m.kind == msgTerminate {
			return
		}
		if m.kind == msgCopyData || m.kind == msgCopyDone || m.kind == msgCopyFail {
			continue // the rest of a COPY that has failed
		}
		r.busy = true
		if m.kind == msgSync {
			r.sync()
		} else if !r.skipping {
			r.handle(m)
		}
	}
}

func (r *responder) handle(m sent) {
	var err notice
	switch m.kind {
	case msgQuery:
		r.simpleQuery(m)
	case msgFunctionCall:
		r.complain(reasonFunctionCall + ", which cannot be answered")
		r.sendError(refusal("a function call, such as one for a large object, cannot be answered"))
		r.failed(nil)
		r.sync()
	case msgParse:
		err = r.parse(m)
	case msgBind:
		err = r.bind(m)
	case msgDescribe:
		err = r.describe(m)
	case msgExecute:
		r.execute(m, false)
	case msgClose:
		r.closeTarget(m)
	case msgFlush:
		r.flush()
	default:
		err = r.violation()
	}
	if err != nil {
		r.sendError(err)
		r.failed(nil)
		r.skipping = true
	}
}

func (r *responder) violation() notice {
	r.complain("something was sent that is not a valid PostgreSQL message")
	return newFatal(codeProtocolViolation, "reprise: invalid message")
}

// receive returns the client's next message. Before it waits, it sends what has been written.
func (r *responder) receive() (_ sent, ok bool) {
	if m := r.ahead; m != nil && !r.ended {
		r.ahead = nil
		return *m, true
	}
	for !r.ended {
		if len(r.unread) == 0 {
			r.unread = r.await()
		}
		switch m, found := r.frames.next(&r.unread); found {
		case framed:
			return sent{kind: m.kind, whole: m.whole(), body: string(m.body)}, true
		case invalid:
			r.sendError(r.violation())
		}
	}
	return sent{}, false
}

// peek returns the client's next message without taking it. It may wait, since a client cannot expect an answer before
// it has sent a Flush or a Sync.
func (r *responder) peek() sent {
	m, ok := r.receive()
	if ok {
		r.ahead = &m
	}
	return m
}

// await returns the client's next bytes, and sends notifications meanwhile if the connection is idle.
func (r *responder) await() []byte {
	for !r.ended {
		if data := r.in.take(); data != nil {
			return data
		}
		r.flush()
		if !r.in.filling {
			data := r.in.read()
			r.ended = r.ended || len(data) == 0
			return data
		}
		pushes := r.pushes
		if r.busy || r.status != statusIdle {
			pushes = nil
		}
		select {
		case <-r.in.arrived:
		case push := <-pushes:
			r.notify(push)
		case <-r.in.gone:
			data := r.in.take()
			r.ended = r.ended || data == nil
			return data
		}
	}
	return nil
}

func (r *responder) flush() {
	if len(r.out) == 0 {
		return
	}
	r.in.duringWrite(func() {
		if _, err := r.conn.Write(r.out); err != nil {
			r.ended = true
		}
	})
	r.out = r.out[:0]
}

// flushIfFull bounds what is kept of a long answer.
func (r *responder) flushIfFull() {
	if len(r.out) >= spoolFrom {
		r.flush()
	}
}

func (r *responder) send(m pgproto3.BackendMessage) {
	out, err := m.Encode(r.out)
	if err != nil {
		r.ended = true // it is larger than a server would send
		return
	}
	r.out = out
	r.flushIfFull()
}

func (r *responder) sendError(err notice) {
	r.out = err.appendMessage(r.out, msgError, &r.dialect)
	r.commitErr = nil
	r.ended = r.ended || err.fatal()
}

// sync ends a simple query, or the messages up to a Sync.
func (r *responder) sync() {
	if r.commitErr != nil {
		r.sendError(r.commitErr)
	}
	r.skipping = false
	r.ready(r.status)
	r.reportParameters()
	r.sendReady()
}

func (r *responder) sendReady() {
	if r.ended {
		return
	}
	if r.status == statusIdle {
		r.committed = r.parameters
	}
	r.send(&pgproto3.ReadyForQuery{TxStatus: r.status})
	r.busy = false
}

func (r *responder) reportParameters() {
	if slices.Equal(r.parameters, r.reported) {
		return
	}
	for _, p := range r.parameters {
		if !slices.Contains(r.reported, p) {
			r.setParameter(p.name, p.value)
			r.send(&pgproto3.ParameterStatus{Name: p.name, Value: p.value})
		}
	}
	r.reported = r.parameters
}

// applyToSession applies a statement that has succeeded to the parameters and the channels.
func (r *responder) applyToSession(a *analysis) {
	switch a.action {
	case actRollback:
		r.parameters = r.committed
	case actResetAll:
		r.parameters = r.initial
	case actDiscardAll:
		r.parameters = r.initial
		clear(r.channels)
	case actUnlistenAll:
		clear(r.channels)
	case actUnlisten:
		delete(r.channels, a.name.Value)
	case actListen:
		r.channels[a.name.Value] = true
		r.startPushes()
	}
}

func (r *responder) startPushes() {
	if r.pushes != nil {
		return
	}
	r.in.keepReading()
	r.pushes = make(chan proto.Statement)
	r.pusher.Go(func() {
		for {
			push, ok := r.session.Push(r.ctx)
			if !ok {
				return
			}
			select {
			case r.pushes <- push:
			case <-r.ctx.Done():
				return
			}
		}
	})
}

func (r *responder) notify(push proto.Statement) {
	x, ok := push.(*Exchange)
	if !ok || !r.channels[x.request.channel] {
		return
	}
	m := pgproto3.NotificationResponse{PID: 1, Channel: r.encode(x.request.channel)}
	if x.response.own {
		m.PID = r.processID()
	}
	for _, c := range x.response.rows.first() {
		m.Payload = r.encode(c.data)
	}
	r.send(&m)
}
