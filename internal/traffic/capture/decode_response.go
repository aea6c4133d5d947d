package capture

import (
	"bytes"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
)

func (d *Decoder) feedServer(s Segment) {
	c := &d.server
	p, end := s.Data, c.offset+int64(len(s.Data))
	if c.lost && !StartsResponse(p) {
		p, d.skipped = nil, true
	} else {
		c.lost = false
	}
	for len(p) > 0 && !c.dead && !d.opaque {
		c.offset = end - int64(len(p))
		if d.answering != nil {
			p = p[d.readResponseBody(p):]
		} else {
			p = p[d.readResponseHead(p, s):]
		}
	}
	c.offset = end
}

const responseStart = "HTTP/1."

// StartsResponse reports whether p starts as a status line does.
func StartsResponse(p []byte) bool {
	return len(p) >= len("HTTP/1.1 200") && bytes.HasPrefix(p, []byte(responseStart)) && p[8] == ' ' && '1' <= p[9] && p[9] <= '9'
}

func (d *Decoder) readResponseHead(p []byte, s Segment) int {
	c := &d.server
	if len(c.head.Pending()) == 0 {
		if d.interim == nil {
			c.start, c.began = c.offset, s.Time
		}
		c.acked = s.Acked
		if p[0] != 'H' && p[0] != '\r' && p[0] != '\n' {
			if c.messages+d.client.messages == 0 {
				d.giveUp(recording.Unsupported, notHTTP)
			} else {
				d.breakServer(recording.Malformed, "malformed HTTP: the response does not start with a status line")
			}
			return len(p)
		}
	}
	head, n, err := c.head.Scan(p)
	if err != nil {
		d.breakServer(recording.Truncated, err.Error()+" (record.head_bytes)")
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
	resp.Interim, d.interim = d.interim, nil
	if resp.Status != 0 {
		x.response, x.op.Response = resp, &x.response
	}
	var framing httpmsg.Framing
	if err == nil {
		framing, err = resp.Framing(x.op.Request.Method)
	}
	c.body.Start(framing, d.conn.Limits, nil)
	d.answering = x
	switch {
	case err != nil:
		d.breakServer(stateOf(err), err.Error())
	case resp.Tunnels(x.op.Request.Method):
		d.abandon(recording.Unsupported, tunnelReason(&resp))
		d.opaque = true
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

// requestFor returns the exchange that the response now starting belongs to.
func (d *Decoder) requestFor() *exchange {
	if len(d.waiting) == 0 {
		// A server may refuse a head before it has ended.
		d.abandonRequestHead(recording.Incomplete, "it was answered before its head had been sent")
		if len(d.waiting) > 0 {
			d.client.dead = true
		}
	}
	if d.wary {
		d.beforeWaryResponse()
	}
	if len(d.waiting) > 0 {
		return d.waiting[0]
	}
	x := d.newExchange(d.server.began)
	x.sent = true
	if d.gapped {
		x.mark(recording.AmbiguousLoss, "bytes were lost, so its request is not known")
	}
	x.mark(recording.Unmatched, "its request was not seen")
	return x
}

// breakServer ends decoding of a server's stream that is no longer HTTP.
func (d *Decoder) breakServer(state recording.State, reason string) {
	if d.answering == nil {
		d.answering = d.requestFor()
		d.server.body.Start(0, d.conn.Limits, nil)
	}
	d.answering.mark(state, reason)
	d.endResponse()
	d.server.dead = true
	d.limitWaiting()
}

func (d *Decoder) readResponseBody(p []byte) int {
	n, err := d.server.body.Scan(p)
	if err != nil {
		d.breakServer(stateOf(err), err.Error())
	} else if d.server.body.Done() {
		d.endResponse()
	}
	return n
}

func (d *Decoder) endResponse() {
	x := d.answering
	d.server.body.Fill(&x.response.Message)
	x.answered, d.answering = true, nil
	if len(d.waiting) == 1 && d.waiting[0] == x {
		d.waiting[0], d.waiting = nil, d.waiting[:0]
	} else if len(d.waiting) > 0 && d.waiting[0] == x {
		d.waiting[0], d.waiting = nil, d.waiting[1:]
	}
	if x.sent {
		d.finish(x)
	}
	if early := d.early; early != nil && x.upgrades {
		// The upgrade was refused, so these are requests after all.
		d.early, d.pipelines = nil, true
		d.client.offset -= int64(len(early))
		d.feedClient(Segment{Client, early, d.last, NoAck})
	}
}
