package redis

import (
	"strings"

	"github.com/reprise/reprise/internal/recording"
)

// A server answers commands in their order, one reply each, with three exceptions: a push answers nothing, a command
// that subscribes or unsubscribes is confirmed once for each channel, and CLIENT REPLY turns replies off. What a
// command does to the connection counts from its reply, which shows whether it worked.

func (d *decoder) oldest() *pending {
	if d.first == len(d.waiting) {
		return nil
	}
	return d.waiting[d.first]
}

func (d *decoder) takeOldest() *pending {
	p := d.waiting[d.first]
	d.first++
	if d.first > len(d.waiting)/2 {
		left := copy(d.waiting, d.waiting[d.first:])
		clear(d.waiting[left:])
		d.waiting = d.waiting[:left]
		d.first = 0
	}
	d.waitingWeight -= int64(p.op.Weight())
	p.database = d.database
	return p
}

func (d *decoder) endReply(m message) {
	reply, _ := parseNode(m.wire)
	if d.doubtful && d.server.sawNew {
		d.resp = resp3 // its HELLO was missed
	}
	p := d.oldest()
	switch {
	case p != nil && d.confirms(reply.bare(), &p.request):
		d.addConfirmation(p, reply, m.omitted.why)
	case d.isPush(reply.bare()):
		d.addPush(reply, m.omitted.why)
	case p == nil && d.client.broken:
		// This is the server's complaint, and the malformed command has its operation already.
	case p == nil && d.doubtful:
		d.lose(d.reason)
	case p == nil:
		// With no command, there is no key by which to tell whether the reply holds a secret. So it is not kept.
		d.note(d.server.began, recording.Unmatched, "the server sent a reply to no command")
		d.lose("the server sent more replies than there were commands")
	case d.justSilenced && refusesSilence(reply):
		d.Unsupported("the server refused CLIENT REPLY", d.last)
	case p.request.is(takesOver) && !reply.failed():
		d.Unsupported("what follows "+p.request.name+" is not commands and replies", d.last)
	default:
		d.settle(d.takeOldest(), reply, m.omitted.why)
	}
	d.settleSilent()
}

func refusesSilence(reply node) bool {
	text := strings.ToLower(reply.text)
	return reply.failed() && (strings.Contains(text, "reply") || strings.Contains(text, "client") ||
		strings.HasPrefix(text, "noauth"))
}

// settleSilent settles the oldest commands for as long as they get no reply.
func (d *decoder) settleSilent() {
	for p := d.oldest(); p != nil && p.silent; p = d.oldest() {
		_, _, isSubscription := familyOf(p.request.name)
		if isSubscription || p.request.is(takesOver) || d.onlyListens() ||
			d.transaction != nil && p.request.name == "CLIENT REPLY" {
			// What a server sends then depends on its version.
			d.Unsupported("CLIENT REPLY was used in a transaction or with a subscription", d.last)
			return
		}
		silences := d.justSilenced || p.request.name == "CLIENT REPLY"
		d.settle(d.takeOldest(), node{kind: silence}, "")
		d.justSilenced = silences
	}
}

// mayBePush reports whether a value has the type of a push. In RESP2 that is only an array.
func (d *decoder) mayBePush(n node) bool {
	return n.kind == push || n.kind == array && d.resp == resp2 && len(n.items) > 0
}

func (d *decoder) confirms(n node, c *command) bool {
	_, _, ok := familyOf(c.name)
	return ok && d.transaction == nil && d.mayBePush(n) && strings.EqualFold(n.item(0), c.name)
}

func (d *decoder) isPush(n node) bool {
	if n.kind == push {
		return true
	}
	if !d.onlyListens() || !d.mayBePush(n) {
		return false
	}
	word := n.item(0)
	return word == "message" || word == "pmessage" || word == "smessage" || word == "sunsubscribe"
}

func (d *decoder) addConfirmation(p *pending, confirmation node, omitted string) {
	f, on, _ := familyOf(p.request.name)
	if omitted != "" || p.request.omitted.why != "" {
		d.Unsupported("the channels of a subscription are over the size limit", d.last)
		return
	}
	d.subscribe(f, confirmation.bare().item(1), on)
	d.confirmations = append(d.confirmations, confirmation)
	named := len(p.request.args)
	if len(d.confirmations) == named || named == 0 && len(d.subscribed[f]) == 0 {
		d.settle(d.takeOldest(), node{kind: array, items: d.confirmations}, "")
	}
}

func (d *decoder) addPush(n node, omitted string) {
	p := d.newPending(d.server.began)
	frame := n.bare()
	word := strings.ToUpper(frame.item(0))
	p.request.spec = pushSpecNamed(word)
	switch word {
	case "MESSAGE", "SMESSAGE":
		p.request.args = []string{frame.item(1)}
	case "PMESSAGE":
		p.request.args = []string{frame.item(1), frame.item(2)}
	case "SUNSUBSCRIBE":
		d.subscribe(shards, frame.item(1), false) // its slot has moved to another server
	}
	d.setReply(p, n, omitted)
	d.finish(p)
}

func (d *decoder) setReply(p *pending, reply node, omitted string) {
	p.resp = d.resp
	p.reply = reply
	if omitted != "" {
		p.reply = node{kind: usualNull(d.resp)}
		p.replyOmitted = omitted
		p.noteOmission(omitted, "the reply")
	}
}

// settle gives a command its reply.
func (d *decoder) settle(p *pending, reply node, omitted string) {
	c := &p.request
	reply = c.withoutEcho(reply)
	d.confirmations = nil
	d.justSilenced = false
	switch {
	case d.transaction != nil && d.settleInTransaction(p, reply, omitted):
	case c.name == "MULTI" && !reply.failed():
		d.transaction = p
		d.transactionSize = 0
	case d.doubtful && (reply.kind == status && reply.text == "QUEUED" || c.name == endExec && !reply.failed()):
		d.giveUp(p, recording.AmbiguousLoss, d.reason) // the start of its transaction was missed
	default:
		if !reply.failed() {
			d.apply(c)
		}
		d.setReply(p, reply, omitted)
		d.finish(p)
	}
}

// settleInTransaction adds a command to the open transaction, and reports whether it is a part of that.
func (d *decoder) settleInTransaction(p *pending, reply node, omitted string) bool {
	t := d.transaction
	c := &p.request
	switch {
	case c.name == endExec, c.name == endDiscard && !reply.failed():
		t.end = c.name
		t.applyResults(&d.state, reply)
		d.setReply(t, t.eachResult(reply, (*command).withoutEcho), omitted)
	case (c.name == "RESET" || c.name == "QUIT") && !reply.failed():
		t.end = endDiscard
		d.setReply(t, okReply, "")
	default:
		if _, _, isSubscription := familyOf(c.name); isSubscription && !reply.failed() {
			// The reply to EXEC then has more items than its header says.
			d.Unsupported("a transaction changes the connection's subscriptions", d.last)
			return true
		}
		var kept bool
		d.transactionSize, kept = t.enqueue(*c, d.transactionSize, d.client.limit)
		t.noteOmission(t.request.omitted.why, "the transaction")
		if kept && reply.failed() {
			t.rejected = append(t.rejected, rejection{len(t.queued) - 1, reply})
		}
		return true
	}
	d.transaction = nil
	d.finish(t)
	return c.name == t.end
}
