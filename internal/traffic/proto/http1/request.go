package http1

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// maxWaiting bounds the requests kept for a server that does not answer.
	maxWaiting      = 4096
	maxAfterUpgrade = 64 << 10
)

func (d *decoder) feedClient(s proto.Segment) {
	c := &d.client
	p := s.Data
	end := c.offset + int64(len(s.Data))
	if c.lost && !startsRequest(p) {
		p = nil
		d.skipped = true
		if d.gapped {
			d.countLostRequest(d.gapReason)
		}
		d.missedRequest(s.Acked)
	} else {
		c.lost = false
	}
	for len(p) > 0 && !c.broken && !d.stopped {
		c.offset = end - int64(len(p))
		last := len(d.waiting) - 1
		switch {
		case d.sending != nil && d.skippedBody(p):
			d.finishRefused()
		case d.sending != nil:
			p = p[d.readRequestBody(p):]
		case last >= 0 && d.waiting[last].upgrades && len(d.afterUpgrade)+len(p) <= maxAfterUpgrade:
			d.afterUpgrade = append(d.afterUpgrade, p...)
			p = nil
		default:
			p = p[d.readRequestHead(p, s):]
		}
	}
	c.offset = end
}

const notHTTP = "the connection is not HTTP"

// otherProtocol names what a connection speaks, if its first bytes rule out HTTP/1.
func otherProtocol(p []byte) string {
	switch {
	case p[0] == 0x16 && (len(p) == 1 || p[1] == 3): // a TLS handshake record
		return proto.ReasonTLS
	case bytes.HasPrefix(p, []byte("PRI * HTTP/2")):
		return proto.ReasonHTTP2
	case p[0] != '\r' && p[0] != '\n' && !httpguts.IsTokenRune(rune(p[0])):
		return notHTTP
	}
	return ""
}

func (d *decoder) readRequestHead(p []byte, s proto.Segment) int {
	c := &d.client
	if len(c.head.Pending()) == 0 {
		c.start = c.offset
		c.acked = s.Acked
		c.began = s.Time
		c.clientWaited = d.clientWaited(s.Acked)
		if what := otherProtocol(p); what != "" && c.messages == 0 {
			d.stop(recording.Unsupported, what)
			return len(p)
		}
	}
	head, n, err := c.head.Scan(p)
	if err != nil {
		if len(c.head.Pending()) == 0 {
			_, _, _ = c.head.Scan(p[:min(len(p), 64)]) // so that there is an operation to give the state to
		}
		d.abandonRequestHead(recording.Truncated, err.Error()+" (record.head_bytes)")
		c.broken = true
	}
	if head == "" {
		return n
	}
	x := d.beginRequest()
	req := &x.Request
	*req, err = httpmsg.ParseRequestHead(head, d.conn.Scheme)
	var framing httpmsg.Framing
	if err == nil {
		framing, err = req.Framing()
	}
	if err != nil {
		x.setState(stateOf(err), err.Error())
		x.sent = true
		c.broken = true
	} else {
		x.upgrades = req.Method == http.MethodConnect || req.Header.Has("Upgrade")
		c.body.Start(framing, d.limits, nil)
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

// beginRequest queues an operation for the head that has just been read.
func (d *decoder) beginRequest() *pending {
	c := &d.client
	c.messages++
	x := d.newPending(c.began)
	x.start = c.start
	x.acked = c.acked
	x.clientWaited = c.clientWaited
	if d.pairByAcks {
		d.checkRequestAfterLoss(x)
	}
	if len(d.waiting) > 0 && !d.server.broken {
		d.pipelines = true
		x.setState(recording.Pipelined, "it was sent before the previous response had ended")
	}
	d.waiting = append(d.waiting, x)
	return x
}

// limitWaiting emits the requests whose responses will not be read.
func (d *decoder) limitWaiting() {
	switch {
	case d.sending != nil:
	case d.server.broken:
		d.abandon(recording.Malformed, "an earlier response on its connection could not be read")
	case len(d.waiting) > maxWaiting:
		d.abandon(recording.AmbiguousLoss, "too many requests were waiting on one connection")
		d.pairByAcks = true
		d.server.lost = true
	}
}

// abandonRequestHead queues an operation for the part of a head that has been read, when the rest will not come.
func (d *decoder) abandonRequestHead(state recording.State, reason string) {
	pending := string(d.client.head.Pending())
	if pending == "" {
		return
	}
	d.client.head.Reset()
	x := d.beginRequest()
	x.sent = true
	// Drop a partial last line: it could hold a secret that redaction would not recognise.
	whole := pending[:strings.LastIndexByte(pending, '\n')+1]
	var err error
	if x.Request, err = httpmsg.ParseRequestHead(whole, d.conn.Scheme); err != nil && whole != "" {
		state = stateOf(err)
		reason = err.Error()
	}
	x.setState(state, reason)
}

func (d *decoder) readRequestBody(p []byte) int {
	n, err := d.client.body.Scan(p)
	if err != nil {
		d.sending.setState(stateOf(err), err.Error())
		d.client.broken = true
	}
	if err != nil || d.client.body.Done() {
		d.endRequest()
		d.limitWaiting()
	}
	return n
}

func (d *decoder) endRequest() {
	x := d.sending
	d.client.body.Fill(&x.Request.Message)
	if x.Request.Body.Omitted == httpmsg.TooLarge {
		x.setState(recording.Truncated, "the request's body is larger than the limit (record.body_bytes)")
	}
	x.sent = true
	d.sending = nil
	if x.answered {
		d.finish(x)
	}
}

// skippedBody reports whether p is the next request of a client that sent
// "Expect: 100-continue", was refused, and sent none of the body.
func (d *decoder) skippedBody(p []byte) bool {
	x := d.sending
	if !x.answered || !slices.Contains(x.Request.Header.Tokens("Expect"), "100-continue") {
		return false
	}
	var sent httpmsg.Message
	d.client.body.Fill(&sent)
	return sent.Body.Len() == 0 && startsRequest(p)
}

// finishRefused ends a request that the server answered before its body had been sent.
func (d *decoder) finishRefused() {
	d.sending.setState(recording.Incomplete, "it was answered before its body had been sent")
	d.endRequest()
}

// startsRequest reports whether p starts with a request line, or is the start of one.
func startsRequest(p []byte) bool {
	line, _, ended := bytes.Cut(p, []byte("\n"))
	method, rest, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r")), []byte(" "))
	// Accept only the standard methods. After a gap, the last letters of a method would be a valid token too.
	if !slices.Contains(methods, string(method)) {
		return false
	}
	if !ended && bytes.HasPrefix(rest, []byte("/")) {
		return true
	}
	return bytes.HasSuffix(rest, []byte(" HTTP/1.1")) || bytes.HasSuffix(rest, []byte(" HTTP/1.0"))
}

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
	http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace,
}
