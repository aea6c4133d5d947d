// Package mock fits recorded HTTP answers to a client that calls a mock in place of the service: links and cookies
// lead back to the mock, and pages on chosen origins may read the answers. Start with [Responder].
// Package answer chooses the answers.
package mock

import (
	"bytes"
	"net"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// Responder serves HTTP/1. A client that uses it as a proxy gets links and cookies as they were recorded.
type Responder struct {
	Site *Site
	CORS CORS
}

// Respond implements [proto.Responder].
func (r Responder) Respond(conn net.Conn, opts proto.RespondOptions) {
	client := &clientConn{Conn: conn}
	opts.Answerer = answerer{Answerer: opts.Answerer, site: r.Site, cors: r.CORS, client: client}
	http1.Protocol{}.Respond(client, opts)
}

// A clientConn keeps its first bytes. Only they show whether the client thinks that it has reached a proxy, since
// a parsed request has a whole URL either way.
type clientConn struct {
	net.Conn
	first []byte
}

func (c *clientConn) Read(p []byte) (int, error) {
	const enough = 64
	n, err := c.Conn.Read(p)
	c.first = append(c.first, p[:min(n, enough-len(c.first))]...)
	return n, err
}

func (c *clientConn) usesProxy() bool {
	const tlsHandshakeRecord = 0x16
	_, target, _ := bytes.Cut(c.first, []byte(" "))
	return len(target) > 0 && c.first[0] != tlsHandshakeRecord && target[0] != '/' && target[0] != '*'
}

// An answerer serves one connection.
type answerer struct {
	proto.Answerer
	site   *Site
	cors   CORS
	client *clientConn
}

func (a answerer) Answer(call proto.Replayable) proto.Reply {
	live := call.(*http1.Exchange).Request
	if resp := a.cors.preflight(&live); resp != nil {
		return proto.Reply{Recorded: &http1.Exchange{Request: live, Response: resp}}
	}
	isDirect := !a.client.usesProxy()
	if isDirect && a.isRebound(&live) {
		return proto.Reply{Refusal: "a browser must call the mock as localhost, by its address, or by a recorded host's name"}
	}
	if isDirect {
		call = &http1.Exchange{Request: a.site.toRecorded(live)}
	}
	reply := a.Answerer.Answer(call)
	if recorded, ok := reply.Recorded.(*http1.Exchange); ok && recorded.Response != nil && isDirect {
		reply.Recorded = withResponse(recorded, a.site.toClient(recorded, &live))
	}
	return a.cors.share(reply, &live)
}

// isRebound reports whether a web page may have pointed its own name at a mock on loopback, in order to read the
// recording (DNS rebinding). A page cannot do that without its name in Host, nor hide that it is in a browser.
func (a answerer) isRebound(req *httpmsg.Request) bool {
	host := req.Header.Get("Host")
	if !strings.HasPrefix(req.Header.Get("User-Agent"), "Mozilla/") && !req.Header.Has("Accept-Language") ||
		!httpmsg.IsLoopbackHost(a.client.LocalAddr().String()) || httpmsg.IsLoopbackHost(host) {
		return false
	}
	name := (&url.URL{Host: strings.ToLower(host)}).Hostname()
	return !strings.HasSuffix(name, ".localhost") && !a.site.hasHost(name)
}

func withResponse(x *http1.Exchange, resp httpmsg.Response) *http1.Exchange {
	return &http1.Exchange{Request: x.Request, Response: &resp}
}
