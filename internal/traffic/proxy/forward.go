package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

const badRequest = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n" +
	"reprise: this port is a proxy for the recorded service's outbound calls\n"

// A forwarder serves a connection on which the head of each request must be rewritten. A proxy request has an absolute
// URL as its target, and a relayed one has the relay's address as its Host. Bodies and responses pass unchanged.
type forwarder struct {
	*Proxy
	client   *bufferedConn
	relayTo  *pipe.Origin // set for a relay
	upstream *upstream
}

// upstream is the connection to the server of the latest request.
type upstream struct {
	to       pipe.Origin
	tap      pipe.Tap
	server   net.Conn
	next     *url.URL    // set if server is another proxy
	replaced atomic.Bool // we closed server, so its end is not passed on to the client
	done     chan struct{}
}

func (f *forwarder) run(ctx context.Context) {
	defer f.closeUpstream()
	for {
		head, err := httpmsg.ReadHead(f.client.in, f.Limits)
		if (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && f.upstream != nil {
			f.finishUpstream()
		}
		if err != nil && !errors.Is(err, httpmsg.ErrHeadTooLarge) {
			return
		}
		req, err := httpmsg.ParseRequestHead(head, "")
		if err == nil && req.Method == http.MethodConnect && f.relayTo == nil {
			f.closeUpstream()
			f.tunnel(ctx, f.client, req.URL)
			return
		}
		to, ok := f.destination(&req)
		if !ok || err != nil {
			f.reject()
			return
		}
		setHost := f.relayTo != nil
		if dependency, ok := f.relayed(to); ok {
			to = dependency
			setHost = true
		}
		head = rewrite(head, &req, to, setHost)
		if !f.connect(ctx, to, head) || !f.send(head, &req) {
			return
		}
	}
}

func (f *forwarder) destination(req *httpmsg.Request) (pipe.Origin, bool) {
	if f.relayTo != nil {
		return *f.relayTo, true
	}
	scheme, authority, _ := strings.Cut(req.Origin(), "://")
	to, err := pipe.ParseOrigin(scheme + "://" + authority[strings.LastIndexByte(authority, '@')+1:])
	return to, err == nil
}

// reject handles a request that cannot be forwarded. The proxy answers 400, and a relay records it as unsupported.
func (f *forwarder) reject() {
	if f.relayTo == nil {
		_, _ = io.WriteString(f.client, badRequest)
		return
	}
	err := fmt.Errorf("the service sent something other than plain HTTP/1 to its %s address",
		f.Names.Of(option.Dependency))
	f.tap(*f.relayTo).Unsupported(err.Error())
	f.OnError(f.relayTo.String(), err)
}

// rewrite returns the head as the service would have sent it to the server itself. setHost is true if the service
// called a relay's address, so that Host must be replaced.
func rewrite(head string, req *httpmsg.Request, to pipe.Origin, setHost bool) string {
	first, rest, _ := strings.Cut(head, "\n")
	var b strings.Builder
	b.WriteString(req.Method + " " + req.Target() + first[strings.LastIndexByte(first, ' '):] + "\n")
	if !req.Header.Has("Host") {
		b.WriteString("Host: " + to.Host + "\r\n")
	}
	for line := range strings.Lines(rest) {
		name, _, _ := strings.Cut(line, ":")
		switch field := (httpmsg.Field{Name: name}); {
		case field.Is("Proxy-Connection"), field.Is("Proxy-Authorization"):
		case field.Is("Host") && setHost:
			b.WriteString(name + ": " + to.Host + "\r\n")
		default:
			b.WriteString(line)
		}
	}
	return b.String()
}

// connect makes f.upstream a connection to the given server.
func (f *forwarder) connect(ctx context.Context, to pipe.Origin, head string) bool {
	if f.upstream != nil && f.upstream.to == to {
		return true
	}
	f.closeUpstream()
	l := &upstream{to: to, tap: f.tap(to), done: make(chan struct{})}
	var err error
	// Proxies seldom allow a tunnel to a plain port, so send them an ordinary proxy request.
	if next, _ := f.next(to); next != nil && !to.TLS {
		l.next = next
		l.server, err = f.dialNext(ctx, next)
	} else {
		l.server, err = f.dial(ctx, to)
	}
	if err != nil {
		l.tap.Sent([]byte(head))
		f.refuse(ctx, f.client, l.tap, to, err)
		return false
	}
	f.upstream = l
	go func() {
		defer close(l.done)
		defer pipe.CloseWith(ctx, l.server)()
		readErr, writeErr := pipe.Copy(f.client, l.server, l.tap.Received)
		if readErr == nil && writeErr == nil {
			l.tap.Ended()
		}
		if !l.replaced.Load() {
			_ = f.client.Close()
		}
	}()
	return true
}

// send passes a request on, and reports whether another may follow it.
func (f *forwarder) send(head string, req *httpmsg.Request) bool {
	l := f.upstream
	if !l.tap.Sent([]byte(head)) {
		return false
	}
	if l.next != nil {
		first, rest, _ := strings.Cut(head, "\n")
		head = strings.Replace(first, " ", " "+l.to.String(), 1) + "\n" + proxyAuthorization(l.next) + rest
	}
	_, writeErr := io.WriteString(l.server, head)
	framing, err := req.Framing()
	var body httpmsg.BodyScanner
	body.Start(framing, httpmsg.Limits{MaxHead: f.Limits.MaxHead, MaxBody: 1}, nil)
	for err == nil && writeErr == nil && !body.Done() {
		p, readErr := httpmsg.Buffered(f.client.in)
		if readErr != nil {
			return false
		}
		var n int
		n, err = body.Scan(p)
		l.tap.Sent(p[:n])
		_, writeErr = l.server.Write(p[:n])
		_, _ = f.client.in.Discard(n) // cannot fail: the bytes are buffered
	}
	if writeErr == nil && err == nil && !strings.EqualFold(req.Header.Get("Upgrade"), "websocket") {
		return true
	}
	// The start of the next request cannot be found, so send everything that follows to this server.
	if writeErr == nil {
		_, _ = pipe.Copy(l.server, f.client, l.tap.Sent)
	}
	f.finishUpstream()
	return false
}

// finishUpstream half-closes the connection to the server, and waits for the rest of its response.
func (f *forwarder) finishUpstream() {
	pipe.CloseWrite(f.upstream.server)
	<-f.upstream.done
}

// closeUpstream closes the connection to the server, and leaves the client's open.
func (f *forwarder) closeUpstream() {
	if l := f.upstream; l != nil {
		l.replaced.Store(true)
		_ = l.server.Close()
		<-l.done
		l.tap.Close(pipe.Closed)
		f.upstream = nil
	}
}
