package answer

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A Reply is what a caller gets.
type Reply struct {
	Response httpmsg.Response
	// Broken has the connection closed before the body has properly ended, as it was when recorded.
	// With no Response at all, nothing is written first.
	Broken bool
}

// refuse is the reply to a call that has no answer.
func refuse(why string) Reply {
	return Reply{Response: httpmsg.Response{Status: http.StatusBadGateway, Message: httpmsg.Message{
		Header: httpmsg.Header{
			{Name: "Content-Type", Value: "text/plain; charset=utf-8"},
			{Name: "X-Content-Type-Options", Value: "nosniff"},
		},
		Body: httpmsg.Body{Data: []byte("reprise: " + why + "\n")},
	}}}
}

func replyFrom(op *recording.Operation) Reply {
	switch {
	case http1.Of(op).Response == nil:
		return Reply{Broken: true}
	case http1.Of(op).Response.Body.Omitted != "":
		return refuse(fmt.Sprintf("the recording does not hold this answer's body (%s)", http1.Of(op).Response.Body.Omitted))
	case http1.Of(op).Response.Tunnels(http1.Of(op).Request.Method):
		return refuse("the recording does not hold what followed this upgrade")
	}
	return Reply{Response: *http1.Of(op).Response, Broken: op.State == recording.Incomplete}
}

// describe says, without any value, why a call has no answer.
func (p Problem) describe() string {
	text := p.Call.String() + ": " + p.Reason
	if p.Nearest != nil && len(p.Differences) > 0 {
		paths := make([]string, len(p.Differences))
		for i, d := range p.Differences {
			paths[i] = d.Path
		}
		text += fmt.Sprintf("; the nearest is #%d %s, which differs in %s", p.Nearest.Seq, p.Nearest, strings.Join(paths, ", "))
	}
	return text
}

// appendWire appends the reply in a form that the caller can read, and reports whether the connection
// can be used again.
func (r Reply) appendWire(dst []byte, req *httpmsg.Request, limits httpmsg.Limits) (_ []byte, reusable bool) {
	resp := r.Response
	if resp.Status == 0 {
		return dst, false
	}
	accepted := strings.ToLower(strings.Join(req.Header.Values("Accept-Encoding"), ","))
	unwanted := func(coding string) bool {
		return !strings.Contains(accepted, coding) && !strings.Contains(accepted, "*")
	}
	if slices.ContainsFunc(resp.Header.Tokens("Content-Encoding"), unwanted) {
		if plain, err := resp.Decoded(limits); err == nil {
			resp.Header, resp.Body = resp.Header.Without("Content-Encoding"), httpmsg.Body{Data: plain}
		}
	}
	framing, err := resp.Framing(req.Method)
	chunked := err == nil && framing == httpmsg.Chunked && req.Version != "HTTP/1.0"
	if !resp.Bodiless(req.Method) && !chunked && (r.Broken || err != nil || int64(framing) != resp.Body.Len()) {
		resp.Header = append(resp.Header.Without("Content-Length", "Transfer-Encoding"),
			httpmsg.Field{Name: "Content-Length", Value: strconv.Itoa(len(resp.Body.Data))})
	}
	if r.Broken && !resp.Bodiless(req.Method) && framing != httpmsg.UntilClose {
		// Chunks that lack the last one are a body that every client knows to be cut off.
		resp.Header = append(resp.Header.Without("Content-Length", "Transfer-Encoding"), httpmsg.Field{Name: "Transfer-Encoding", Value: "chunked"})
		resp.Trailer = nil
		if wire, err := resp.AppendWire(dst, req.Method); err == nil {
			return wire[:len(wire)-len("0\r\n\r\n")], false
		}
	}
	wire, err := resp.AppendWire(dst, req.Method)
	if err != nil {
		return refuse("the recorded answer cannot be written as HTTP/1.1").appendWire(dst, req, limits)
	}
	return wire, req.KeepAlive() && resp.KeepAlive()
}
