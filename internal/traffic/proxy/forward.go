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

const badRequest = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nreprise: this port is a proxy for the recorded service's outbound calls\n"

// forwarder serves a connection whose requests each need their head changed:
// a proxy request names its own server, and a relayed one has the wrong Host.
// Bodies and responses pass as they are.
type forwarder struct {
	*Proxy
	client *bufferedConn
	fixed  *pipe.Origin // set for a relay
	link   *link
}

// link is the connection to the server of the latest request.
type link struct {
	to      pipe.Origin
	tap     pipe.Tap
	server  net.Conn
	next    *url.URL // set if server is another proxy
	retired atomic.Bool
	done    chan struct{}
}

func (f *forwarder) run(ctx context.Context) {
	defer f.retire()
	for {
		head, err := httpmsg.ReadHead(f.client.in, f.Limits)
		if (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && f.link != nil {
			f.awaitAnswer()
		}
		if err != nil && !errors.Is(err, httpmsg.ErrHeadTooLarge) {
			return
		}
		req, err := httpmsg.ParseRequestHead(head, "")
		if err == nil && req.Method == http.MethodConnect && f.fixed == nil {
			f.retire()
			f.tunnel(ctx, f.client, req.URL)
			return
		}
		to, ok := f.destination(&req)
		if !ok || err != nil {
			f.reject()
			return
		}
		renamed := f.fixed != nil
		if dependency, ok := f.relayed(to); ok {
			to, renamed = dependency, true
		}
		head = rewrite(head, &req, to, renamed)
		if !f.connect(ctx, to, head) || !f.send(head, &req) {
			return
		}
	}
}

func (f *forwarder) destination(req *httpmsg.Request) (pipe.Origin, bool) {
	if f.fixed != nil {
		return *f.fixed, true
	}
	scheme, authority, _ := strings.Cut(req.Origin(), "://")
	to, err := pipe.ParseOrigin(scheme + "://" + authority[strings.LastIndexByte(authority, '@')+1:])
	return to, err == nil
}

// reject answers a request that cannot be forwarded, and leaves a trace of it.
func (f *forwarder) reject() {
	if f.fixed == nil {
		_, _ = io.WriteString(f.client, badRequest)
		return
	}
	err := fmt.Errorf("the service sent something other than plain HTTP/1 to its %s address", f.Names.Of(option.Dependency))
	f.Tap(*f.fixed).Unsupported(err.Error())
	f.OnError(*f.fixed, err)
}

// rewrite returns the head as the service would have sent it to the server itself.
// renamed says that the service called it by another address.
func rewrite(head string, req *httpmsg.Request, to pipe.Origin, renamed bool) string {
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
		case field.Is("Host") && renamed:
			b.WriteString(name + ": " + to.Host + "\r\n")
		default:
			b.WriteString(line)
		}
	}
	return b.String()
}

// connect makes f.link a connection to the given server.
func (f *forwarder) connect(ctx context.Context, to pipe.Origin, head string) bool {
	if f.link != nil && f.link.to == to {
		return true
	}
	f.retire()
	l := &link{to: to, tap: f.Tap(to), done: make(chan struct{})}
	var err error
	// Proxies seldom allow a tunnel to a plain port, so such requests go to them whole.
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
	f.link = l
	go func() {
		defer close(l.done)
		defer pipe.CloseWith(ctx, l.server)()
		readErr, writeErr := pipe.Copy(f.client, l.server, l.tap.Received)
		if readErr == nil && writeErr == nil {
			l.tap.Ended()
		}
		if !l.retired.Load() {
			_ = f.client.Close()
		}
	}()
	return true
}

// send passes a request on, and reports whether another may follow it.
func (f *forwarder) send(head string, req *httpmsg.Request) bool {
	l := f.link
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
		p, readErr := f.client.available()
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
	// What follows is not a request that we can find, so it all goes to this server.
	if writeErr == nil {
		_, _ = pipe.Copy(l.server, f.client, l.tap.Sent)
	}
	f.awaitAnswer()
	return false
}

func (f *forwarder) awaitAnswer() {
	pipe.CloseWrite(f.link.server)
	<-f.link.done
}

func (f *forwarder) retire() {
	if l := f.link; l != nil {
		l.retired.Store(true)
		_ = l.server.Close()
		<-l.done
		l.tap.Close(pipe.Closed)
		f.link = nil
	}
}
