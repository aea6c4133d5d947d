package capture

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
)

const (
	// maxWaiting bounds the requests kept for a server that does not answer.
	maxWaiting = 4096
	maxEarly   = 64 << 10
)

func (d *Decoder) feedClient(s Segment) {
	c := &d.client
	p, end := s.Data, c.offset+int64(len(s.Data))
	if c.lost && !StartsRequest(p) {
		p, d.skipped = nil, true
		if d.gapped {
			d.countLostRequest(d.gapReason)
		}
		d.missedRequest(s.Acked)
	} else {
		c.lost = false
	}
	for len(p) > 0 && !c.dead && !d.opaque {
		c.offset = end - int64(len(p))
		switch last := len(d.waiting) - 1; {
		case d.sending != nil && d.gaveUpBody(p):
			d.finishRefused()
		case d.sending != nil:
			p = p[d.readRequestBody(p):]
		case last >= 0 && d.waiting[last].upgrades && len(d.early)+len(p) <= maxEarly:
			d.early, p = append(d.early, p...), nil
		default:
			p = p[d.readRequestHead(p, s):]
		}
	}
	c.offset = end
}

// foreign names what a connection speaks, if its first bytes rule out HTTP/1.
func foreign(p []byte) string {
	switch {
	case p[0] == 0x16 && (len(p) == 1 || p[1] == 3):
		return IsTLS
	case bytes.HasPrefix(p, []byte("PRI * HTTP/2")):
		return IsHTTP2
	case p[0] != '\r' && p[0] != '\n' && !httpguts.IsTokenRune(rune(p[0])):
		return notHTTP
	}
	return ""
}

// The reasons of an operation that stands for a whole connection.
const (
	IsTLS   = "the connection is TLS"
	IsHTTP2 = "the connection is HTTP/2"
	notHTTP = "the connection is not HTTP"
)

func (d *Decoder) readRequestHead(p []byte, s Segment) int {
	c := &d.client
	if len(c.head.Pending()) == 0 {
		c.start, c.acked, c.began, c.opensTurn = c.offset, s.Acked, s.Time, d.opensTurn(s.Acked)
		if what := foreign(p); what != "" && c.messages == 0 {
			d.giveUp(recording.Unsupported, what)
			return len(p)
		}
	}
	head, n, err := c.head.Scan(p)
	if err != nil {
		if len(c.head.Pending()) == 0 {
			_, _, _ = c.head.Scan(p[:min(len(p), 64)]) // so that there is an operation to mark
		}
		d.abandonRequestHead(recording.Truncated, err.Error()+" (record.head_bytes)")
		c.dead = true
	}
	if head == "" {
		return n
	}
	x := d.beginRequest()
	req := &x.op.Request
	*req, err = httpmsg.ParseRequestHead(head, d.conn.Scheme)
	var framing httpmsg.Framing
	if err == nil {
		framing, err = req.Framing()
	}
	if err != nil {
		x.mark(stateOf(err), err.Error())
		x.sent, c.dead = true, true
	} else {
		x.upgrades = req.Method == http.MethodConnect || req.Header.Has("Upgrade")
		c.body.Start(framing, d.conn.Limits, nil)
		d.sending = x
		if c.body.Done() {
			d.endRequest()
		}
	}
	d.limitWaiting()
	return n
}

func stateOf(err error) recording.State {
	switch {
	case errors.Is(err, httpmsg.ErrUnsupported):
		return recording.Unsupported
	case errors.Is(err, httpmsg.ErrHeadTooLarge):
		return recording.Truncated
	}
	return recording.Malformed
}

// beginRequest queues an exchange for the head that has just been read.
func (d *Decoder) beginRequest() *exchange {
	c := &d.client
	c.messages++
	x := d.newExchange(c.began)
	x.start, x.acked, x.opensTurn = c.start, c.acked, c.opensTurn
	if d.wary {
		d.beforeWaryRequest(x)
	}
	if len(d.waiting) > 0 && !d.server.dead {
		d.pipelines = true
		x.mark(recording.Pipelined, "it was sent before the previous response had ended")
	}
	d.waiting = append(d.waiting, x)
	return x
}

// limitWaiting lets go of requests whose responses will not be read.
func (d *Decoder) limitWaiting() {
	switch {
	case d.sending != nil:
	case d.server.dead:
		d.abandon(recording.Malformed, "an earlier response on its connection could not be read")
	case len(d.waiting) > maxWaiting:
		d.abandon(recording.AmbiguousLoss, "too many requests were waiting on one connection")
		d.wary, d.server.lost = true, true
	}
}

// abandonRequestHead queues what has come of a head that will not end.
func (d *Decoder) abandonRequestHead(state recording.State, reason string) {
	pending := string(d.client.head.Pending())
	if pending == "" {
		return
	}
	d.client.head.Reset()
	x := d.beginRequest()
	x.sent = true
	// A line that was cut could hold half a secret under half a name.
	whole := pending[:strings.LastIndexByte(pending, '\n')+1]
	var err error
	if x.op.Request, err = httpmsg.ParseRequestHead(whole, d.conn.Scheme); err != nil && whole != "" {
		state, reason = stateOf(err), err.Error()
	}
	x.mark(state, reason)
}

func (d *Decoder) readRequestBody(p []byte) int {
	n, err := d.client.body.Scan(p)
	if err != nil {
		d.sending.mark(stateOf(err), err.Error())
		d.client.dead = true
	}
	if err != nil || d.client.body.Done() {
		d.endRequest()
		d.limitWaiting()
	}
	return n
}

func (d *Decoder) endRequest() {
	x := d.sending
	d.client.body.Fill(&x.op.Request.Message)
	if x.op.Request.Body.Omitted == httpmsg.TooLarge {
		x.mark(recording.Truncated, "the request's body is larger than the limit (record.body_bytes)")
	}
	x.sent, d.sending = true, nil
	if x.answered {
		d.finish(x)
	}
}

// gaveUpBody reports whether p is the next request of a client that asked leave
// to send a body, was refused, and sent none of it.
func (d *Decoder) gaveUpBody(p []byte) bool {
	x := d.sending
	if !x.answered || !slices.Contains(x.op.Request.Header.Tokens("Expect"), "100-continue") {
		return false
	}
	var sent httpmsg.Message
	d.client.body.Fill(&sent)
	return sent.Body.Len() == 0 && StartsRequest(p)
}

func (d *Decoder) finishRefused() {
	d.sending.mark(recording.Incomplete, "it was answered before its body had been sent")
	d.endRequest()
}

// StartsRequest reports whether p starts with a request line, or is the start of one.
func StartsRequest(p []byte) bool {
	line, _, ended := bytes.Cut(p, []byte("\n"))
	method, rest, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r")), []byte(" "))
	// Only the usual methods count: the tail of a longer one would be a valid name too.
	return slices.Contains(methods, string(method)) && (!ended && bytes.HasPrefix(rest, []byte("/")) ||
		bytes.HasSuffix(rest, []byte(" HTTP/1.1")) || bytes.HasSuffix(rest, []byte(" HTTP/1.0")))
}

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
	http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace,
}
