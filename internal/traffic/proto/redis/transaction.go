package redis

import (
	"context"
	"slices"
	"strings"
)

// A transaction is one that a live client has begun. Which recorded one answers it is known only at its end, and with
// that whether the server rejected any of its commands. So the replies to its commands are put off for as long as the
// client has sent more. A client that waits for each one gets QUEUED, and learns of a rejection from EXEC.
type transaction struct {
	call *Exchange
	size int64
	owed []owedReply
}

// An owedReply is the reply to a command of a transaction, unless the recording has a rejection in its place.
type owedReply struct {
	index int
	reply node
}

// answerInTransaction reports whether a command is a part of the open transaction, and if so answers it.
func (r *responder) answerInTransaction(c command) bool {
	t := r.transaction
	switch c.name {
	case endExec, endDiscard:
		r.send(r.endTransaction(c.name))
		return true
	case "RESET", "QUIT":
		r.endTransaction(endDiscard)
		return false
	}
	reply := statusOf("QUEUED")
	if c.name == "MULTI" || c.name == "WATCH" {
		reply = errorOf("ERR " + c.name + " cannot be used inside a transaction")
	}
	if !r.silent {
		t.owed = append(t.owed, owedReply{len(t.call.queued), reply})
	}
	t.size, _ = t.call.enqueue(c, t.size, maxBody(r.opts.Limits))
	return true
}

// endTransaction returns the reply to the command that ends the transaction.
func (r *responder) endTransaction(end string) node {
	defer func() { r.transaction = nil }()
	call := r.transaction.call
	call.end = end
	usual := okReply
	if end == endExec {
		usual = node{kind: array}
	}
	if call.Purpose() == housekeeping {
		return usual // it is empty
	}
	answer := r.session.Answer(context.Background(), call)
	recorded, ok := answer.Recorded.(*Exchange)
	if !ok {
		r.acknowledgeQueued(nil)
		return call.spreadRefusal(r.replyFrom(answer, usual))
	}
	r.acknowledgeQueued(recorded.rejected)
	reply := r.replyFrom(answer, usual)
	recorded.applyResults(&r.state, reply)
	return call.spreadRefusal(reply)
}

// spreadRefusal turns a refusal of EXEC into one for each command, and returns any other reply as it is. After a single
// error phpredis goes on waiting for the commands' results.
func (x *Exchange) spreadRefusal(reply node) node {
	if x.end != endExec || !reply.failed() || !strings.HasPrefix(reply.text, refusalPrefix) {
		return reply
	}
	return node{kind: array, items: slices.Repeat([]node{reply}, len(x.queued))}
}

// applyResults makes the changes to a connection of a transaction's commands, given the reply to its EXEC.
func (x *Exchange) applyResults(s *state, reply node) {
	x.eachResult(reply, func(queued *command, result node) node {
		if !result.failed() {
			s.apply(queued)
		}
		return result
	})
}

// acknowledgeQueued sends the replies that have been put off.
func (r *responder) acknowledgeQueued(rejected []rejection) {
	t := r.transaction
	if t == nil {
		return
	}
	for _, owed := range t.owed {
		i, found := slices.BinarySearchFunc(rejected, owed.index, func(r rejection, index int) int {
			return r.index - index
		})
		if found {
			owed.reply = toRESP2(rejected[i].reply)
		}
		r.out = owed.reply.appendWire(r.out)
	}
	t.owed = t.owed[:0]
}
