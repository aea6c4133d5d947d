package http1

import (
	"bytes"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

func (d *decoder) feedServer(s proto.Segment) {
	c := &d.server
	p := s.Data
	end := c.offset + int64(len(s.Data))
	if c.lost && !startsResponse(p) {
		p = nil
		d.skipped = true
	} else {
		c.lost = false
	}
	for len(p) > 0 && !c.broken && !d.stopped {
		c.offset = end - int64(len(p))
		if d.receiving != nil {
			p = p[d.readResponseBody(p):]
		} else {
			p = p[d.readResponseHead(p, s):]
		}
	}
	c.offset = end
}

const responseStart = "HTTP/1."

// startsResponse reports whether p starts as a status line does.
func startsResponse(p []byte) bool {
	return len(p) >= len("HTTP/1.1 200") && bytes.HasPrefix(p, []byte(responseStart)) &&
		p[8] == ' ' && '1' <= p[9] && p[9] <= '9'
}

func (d *decoder) readResponseHead(p []byte, s proto.Segment) int {
	c := &d.server
	if len(c.head.Pending()) == 0 {
		if d.interim == nil {
			c.start = c.offset
			c.began = s.Time
		}
		c.acked = s.Acked
		if p[0] != 'H' && p[0] != '\r' && p[0] != '\n' {
			if c.messages+d.client.messages == 0 {
				d.stop(recording.Unsupported, notHTTP)
			} else {
				d.failServerStream(recording.Malformed, "malformed HTTP: the response does not start with a status line")
			}
			return len(p)
		}
	}
	head, n, err := c.head.Scan(p)
	if err != nil {
		d.failServerStream(recording.Truncated, err.Error()+" (record.head_bytes)")
	}
	if head == "" {
		return n
	}
	resp, err := httpmsg.ParseResponseHead(head)
	if err == nil && resp.IsInterim() {
		d.interim = httpmsg.AddInterim(d.interim, resp)
		return n
	}
	c.messages++
	x := d.requestFor()
	resp.Interim = d.interim
	d.interim = nil
	if resp.Status != 0 {
		x.response = resp
		x.Response = &x.response
	}
	var framing httpmsg.Framing
	if err == nil {
		framing, err = resp.Framing(x.Request.Method)
	}
	c.body.Start(framing, d.limits, nil)
	d.receiving = x
	switch {
	case err != nil:
		d.failServerStream(stateOf(err), err.Error())
	case resp.Tunnels(x.Request.Method):
		d.abandon(recording.Unsupported, tunnelReason(&resp))
		d.stopped = true
	case c.body.Done():
		d.endResponse()
	}
	return n
}

func tunnelReason(resp *httpmsg.Response) string {
	switch to := strings.ToLower(resp.Header.Get("Upgrade")); to {
	case "websocket", "h2c":
		return "the connection was upgraded to " + to
	}
	return "the connection became a tunnel"
}

// requestFor returns the operation that the response now starting belongs to.
func (d *decoder) requestFor() *pending {
	if len(d.waiting) == 0 {
		// A server may reject a request before its head has ended.
		d.abandonRequestHead(recording.Incomplete, "it was answered before its head had been sent")
		if len(d.waiting) > 0 {
			d.client.broken = true
		}
	}
	if d.pairByAcks {
		d.checkResponseAfterLoss()
	}
	if len(d.waiting) > 0 {
		return d.waiting[0]
	}
	x := d.newPending(d.server.began)
	x.sent = true
	if d.gapped {
		x.setState(recording.AmbiguousLoss, "bytes were lost, so its request is not known")
	}
	x.setState(recording.Unmatched, "its request was not seen")
	return x
}

// failServerStream ends decoding of a server's stream that is no longer HTTP.
func (d *decoder) failServerStream(state recording.State, reason string) {
	if d.receiving == nil {
		d.receiving = d.requestFor()
		d.server.body.Start(0, d.limits, nil)
	}
	d.receiving.setState(state, reason)
	d.endResponse()
	d.server.broken = true
	d.limitWaiting()
}

func (d *decoder) readResponseBody(p []byte) int {
	n, err := d.server.body.Scan(p)
	if err != nil {
		d.failServerStream(stateOf(err), err.Error())
	} else if d.server.body.Done() {
		d.endResponse()
	}
	return n
}

func (d *decoder) endResponse() {
	x := d.receiving
	d.server.body.Fill(&x.response.Message)
	x.answered = true
	d.receiving = nil
	if len(d.waiting) == 1 && d.waiting[0] == x {
		d.waiting[0] = nil
		d.waiting = d.waiting[:0]
	} else if len(d.waiting) > 0 && d.waiting[0] == x {
		d.waiting[0] = nil
		d.waiting = d.waiting[1:]
	}
	if x.sent {
		d.finish(x)
	}
	if unread := d.afterUpgrade; unread != nil && x.upgrades {
		// The upgrade was refused, so these are requests after all.
		d.afterUpgrade = nil
		d.pipelines = true
		d.client.offset -= int64(len(unread))
		d.feedClient(proto.Segment{From: proto.Client, Data: unread, Time: d.last, Acked: proto.NoAck})
	}
}
