package http1

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// refusalStatus is the status of the response to a call that has no answer.
const refusalStatus = http.StatusBadGateway

// appendReply appends reply as a response to req, and reports whether the connection can be used again.
func appendReply(dst []byte, reply proto.Reply, req *httpmsg.Request, limits httpmsg.Limits) (_ []byte, reusable bool) {
	recorded, ok := reply.Recorded.(*Exchange)
	if !ok {
		return appendRefusal(dst, reply.Refusal, req)
	}
	if recorded.Response == nil {
		return dst, false
	}
	if why := recorded.whyNotServed(); why != "" {
		return appendRefusal(dst, why, req)
	}
	resp := *recorded.Response
	removeUnacceptedCoding(&resp, req, limits)
	wire, reusable, err := appendResponse(dst, resp, req, reply.CutShort)
	if err != nil {
		return appendRefusal(dst, "the recorded answer cannot be written as HTTP/1.1", req)
	}
	return wire, reusable
}

// whyNotServed returns the reason why the recorded response cannot be sent, or "".
func (x *Exchange) whyNotServed() string {
	switch {
	case x.Response.Body.Omitted != "":
		return fmt.Sprintf("the recording does not hold this answer's body (%s)", x.Response.Body.Omitted)
	case x.Response.Tunnels(x.Request.Method):
		return "the recording does not hold what followed this upgrade"
	}
	return ""
}

func appendRefusal(dst []byte, why string, req *httpmsg.Request) (_ []byte, reusable bool) {
	resp := httpmsg.Response{Status: refusalStatus, Message: httpmsg.Message{
		Header: httpmsg.Header{
			{Name: "Content-Type", Value: "text/plain; charset=utf-8"},
			{Name: "X-Content-Type-Options", Value: "nosniff"},
		},
		Body: httpmsg.Body{Data: []byte("reprise: " + why + "\n")},
	}}
	wire, reusable, err := appendResponse(dst, resp, req, false)
	if err != nil {
		return dst, false
	}
	return wire, reusable
}

// removeUnacceptedCoding decodes resp's body if it has a content coding that req does not accept.
func removeUnacceptedCoding(resp *httpmsg.Response, req *httpmsg.Request, limits httpmsg.Limits) {
	accepted := strings.ToLower(strings.Join(req.Header.Values("Accept-Encoding"), ","))
	unaccepted := func(coding string) bool {
		return !strings.Contains(accepted, coding) && !strings.Contains(accepted, "*")
	}
	if !slices.ContainsFunc(resp.Header.Tokens("Content-Encoding"), unaccepted) {
		return
	}
	if plain, err := resp.Decoded(limits); err == nil {
		resp.Header = resp.Header.Without("Content-Encoding")
		resp.Body = httpmsg.Body{Data: plain}
	}
}

// appendResponse appends resp with a framing that fits its body and that the client understands.
func appendResponse(
	dst []byte, resp httpmsg.Response, req *httpmsg.Request, cutShort bool,
) (_ []byte, reusable bool, _ error) {
	hasBody := !resp.Bodiless(req.Method)
	framing, err := resp.Framing(req.Method)
	chunked := err == nil && framing == httpmsg.Chunked && req.Version != "HTTP/1.0"
	if hasBody && !chunked && (cutShort || err != nil || int64(framing) != resp.Body.Len()) {
		setFraming(&resp, "Content-Length", strconv.Itoa(len(resp.Body.Data)))
	}
	if cutShort && hasBody && framing != httpmsg.UntilClose {
		// Every client recognises a chunked body without its last chunk as cut off.
		setFraming(&resp, "Transfer-Encoding", "chunked")
		resp.Trailer = nil
		if wire, err := resp.AppendWire(dst, req.Method); err == nil {
			return wire[:len(wire)-len("0\r\n\r\n")], false, nil
		}
	}
	wire, err := resp.AppendWire(dst, req.Method)
	return wire, req.KeepAlive() && resp.KeepAlive(), err
}

func setFraming(resp *httpmsg.Response, name, text string) {
	resp.Header = resp.Header.Without("Content-Length", "Transfer-Encoding")
	resp.Header = append(resp.Header, httpmsg.Field{Name: name, Value: text})
}
