package proxy

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// relayHTTP relays HTTP/1 unchanged. The server may be a proxy that the service is configured with.
func (o *observation) relayHTTP(ctx context.Context, client, server *pipe.Peeked) {
	peekUntil(client, restWait, func(data []byte) bool { return headLength(data) > 0 })
	head := string(client.Ahead()[:headLength(client.Ahead())])
	to := pipe.Origin{TLS: o.tls != nil}
	req, err := httpmsg.ParseRequestHead(head, to.Scheme())
	if err == nil && req.Method == http.MethodConnect {
		o.followTunnel(ctx, client, server, head, req.URL)
		return
	}
	_, named := pipe.SplitOrigin(req.Origin())
	_, target, _ := strings.Cut(head, " ")
	switch {
	case err != nil || named.Host == "":
	case !strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "*"):
		o.reached(o.To.Origin(to.Scheme())) // a proxy
		o.To = named
	case named.Port == o.To.Port && !o.Fixed:
		o.To = named
	}
	origin := o.To.Origin(to.Scheme())
	if !o.To.IsUnix() {
		origin = httpmsg.NormalOrigin(origin)
	}
	o.reached(origin)
	_, to.Host, _ = strings.Cut(origin, "://")
	pipe.Join(client, bare(server), o.tap(to))
}

// SpeaksHTTP waits for either end to speak, and reports whether the client starts an HTTP/1 request, or TLS that offers
// HTTP/1.1. It consumes nothing.
func SpeaksHTTP(client, server *pipe.Peeked) bool {
	awaitFirstBytes(client, server)
	if len(client.Ahead()) == 0 {
		return false
	}
	if client.Ahead()[0] == tlsHandshake {
		hello := readHello(client)
		return hello != nil && slices.Contains(hello.protocols, "http/1.1")
	}
	_, known := Detect(proto.Table{http1.Protocol{}}, client)
	return known
}

// headLength returns the length of the HTTP head that starts data, or 0 if it has not ended.
func headLength(data []byte) int {
	n := 0
	for line := range bytes.Lines(data) {
		n += len(line)
		if string(line) == "\r\n" || string(line) == "\n" {
			return n
		}
	}
	return 0
}

// followTunnel passes a CONNECT to the service's own proxy, and observes the tunnel as a connection to its destination.
func (o *observation) followTunnel(ctx context.Context, client, server *pipe.Peeked, head, address string) {
	o.reached(o.To.Origin(pipe.Origin{TLS: o.tls != nil}.Scheme()))
	_, o.To = pipe.SplitOrigin("http://" + address)
	client.Discard(len(head))
	if _, err := server.Write([]byte(head)); err != nil {
		return
	}
	peekUntil(server, pipe.DialTimeout, func(data []byte) bool { return headLength(data) > 0 })
	answer := server.Ahead()[:headLength(server.Ahead())]
	resp, err := httpmsg.ParseResponseHead(string(answer))
	if err == nil && resp.Status == http.StatusProxyAuthRequired && o.passRefusal(client, server, &resp, len(answer)) {
		o.run(ctx, client, server) // the client may try again with its credentials
		return
	}
	if err != nil || !resp.Tunnels(http.MethodConnect) {
		o.relayOpaque(client, server, "the service's proxy did not open a tunnel")
		return
	}
	if _, err := client.Write(answer); err != nil {
		return
	}
	server.Discard(len(answer))
	o.judgeHandshake(ctx)
	o.tls = nil
	o.run(ctx, client, server)
}

// passRefusal passes on a proxy's response whose head is n bytes of server.Ahead, and reports whether it could tell
// where that ends.
func (o *observation) passRefusal(client, server *pipe.Peeked, resp *httpmsg.Response, n int) bool {
	size, err := strconv.ParseUint(resp.Header.Get("Content-Length"), 10, 16)
	if err != nil {
		return false
	}
	n += int(size)
	peekUntil(server, pipe.DialTimeout, func(data []byte) bool { return len(data) >= n })
	if len(server.Ahead()) < n {
		return false
	}
	_, _ = client.Write(server.Ahead()[:n]) // a client that has gone is noticed at the next read
	server.Discard(n)
	return true
}
