package redis

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// listenerCommands are all that a server accepts in RESP2's mode for subscribers, apart from subscriptions.
var listenerCommands = []string{"PING", "QUIT", "RESET"}

func (r *responder) answer(c command) {
	call := r.newCall(c)
	_, _, isSubscription := familyOf(c.name)
	switch purpose := call.Purpose(); {
	case r.transaction != nil && r.answerInTransaction(c):
	case r.onlyListens() && !isSubscription && !slices.Contains(listenerCommands, c.name):
		r.send(errorOf("ERR a connection that has subscribed can only subscribe, unsubscribe, PING, QUIT or RESET"))
	case isSubscription:
		r.answerSubscription(call)
	case purpose == proto.Housekeeping:
		r.send(r.keepHouse(&c))
	case purpose == proto.Wait:
		r.answerWait(call)
	case hasUsualAnswer(&c):
		r.answerLookup(call)
	default:
		reply := r.replyFrom(r.session.Answer(context.Background(), call), okReply)
		if c.name == "CLIENT LIST" || c.name == "CLIENT INFO" {
			reply = withOwnName(reply, r.name)
		}
		r.send(reply)
		if c.name == "CLIENT TRACKING" && !reply.failed() {
			r.startPushing()
		}
	}
}

func (r *responder) newCall(c command) *Exchange {
	return &Exchange{origin: r.opts.Origin, database: r.database, request: c}
}

const refusalPrefix = "ERR reprise: "

func refusal(why string) node { return errorOf(refusalPrefix + why) }

// replyFrom returns what to send for a session's reply. usual is the answer that says the least.
func (r *responder) replyFrom(answer proto.Reply, usual node) node {
	recorded, ok := answer.Recorded.(*Exchange)
	switch {
	case !ok && answer.Usual:
		return usual
	case !ok:
		return refusal(answer.Refusal)
	case !recorded.HasResponse() || answer.CutShort:
		r.closing = true // as the recorded connection did
		return node{kind: silence}
	case recorded.replyOmitted != "":
		return refusal(fmt.Sprintf("the recording does not hold this reply (%s)", recorded.replyOmitted))
	case recorded.reply.kind == silence:
		return refusal("the recorded client had turned replies off, so the recording does not hold this one")
	}
	reply, ok := recorded.replyIn(r.resp)
	switch {
	case !ok:
		return refusal(fmt.Sprintf("this reply was recorded in RESP%d and has another form in RESP%d; "+
			"use the recorded protocol, or record again", recorded.resp, r.resp))
	case reply.hasHiddenNumber():
		return refusal("a number in this reply was redacted, and its value is not known")
	}
	return reply
}

func (r *responder) answerSubscription(call *Exchange) {
	c := &call.request
	if c.purpose == proto.Subscribe {
		answer := r.session.Answer(context.Background(), call)
		// The recorded confirmations are not sent, since they count the subscriptions of another connection.
		if recorded, ok := answer.Recorded.(*Exchange); !ok || !recorded.HasResponse() || recorded.Failed() {
			if reply := r.replyFrom(answer, okReply); reply.failed() || r.closing {
				r.send(reply)
				return
			}
		}
		r.startPushing()
	}
	for _, confirmation := range r.confirm(c) {
		r.send(confirmation)
	}
}

func (r *responder) answerWait(call *Exchange) {
	ctx := r.connected
	if timeout := call.request.timeout(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	r.flush()
	r.mu.Unlock()
	answer := r.session.Answer(ctx, call)
	r.mu.Lock()
	r.send(r.replyFrom(answer, timeoutIn(r.resp)))
}

// timeout returns how long a blocking read waits, or 0 for as long as it takes.
func (c *command) timeout() time.Duration {
	text, _ := c.named(nameTimeout)
	unit := time.Second
	if strings.HasPrefix(c.name, "XREAD") {
		unit = time.Millisecond
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		return time.Millisecond // a server does not wait for it either
	}
	const longest = 365 * 24 * time.Hour
	return time.Duration(min(n*float64(unit), float64(longest)))
}
