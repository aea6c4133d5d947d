package httptape

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/secrets"
	"github.com/reprise/reprise/tape/internal/stored"
)

// An exchange is one call that is being recorded.
//
// Each part is redacted twice. The first time is when it arrives, so that the redactor learns its credentials. The
// second is when the tape is captured, because a later message may have revealed that an earlier value is a credential.
type exchange struct {
	redactor *secrets.Redactor

	mu       sync.Mutex // locked after a capture's mu, never before
	request  httpmsg.Request
	response response
	err      error
	sent     *capture // nil if there is no body, as is received
	received *capture
}

var errUpgrade = errors.New(
	"httptape: a protocol upgrade, such as a WebSocket, cannot be recorded; give it a client of its own")

func (t *Transport) record(req *http.Request) (*http.Response, error) {
	x := &exchange{redactor: t.redactor, request: requestOf(req), err: tape.ErrUnfinished}
	if !t.recorder.Track(req.Context(), httpmsg.Ability, httpmsg.Op, x.snapshot) {
		return t.live.RoundTrip(req)
	}
	x.update(func() { x.redactor.Request(&x.request) })
	resp, err := t.live.RoundTrip(x.send(req, t.limits))
	if err == nil && resp.StatusCode == http.StatusSwitchingProtocols {
		err = errors.Join(errUpgrade, resp.Body.Close())
	}
	if err != nil {
		x.update(func() { x.err = stableError(req.Context(), err) })
		return nil, err
	}
	resp.Request = req
	x.receive(req, resp, t.limits)
	return resp, nil
}

func (x *exchange) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
}

// readAhead is the largest request body that is read before it is sent. The tape then
// has all of it, however little of it the server takes.
const readAhead = 8 << 20

// send returns a copy of req whose body goes on the tape.
func (x *exchange) send(req *http.Request, limits httpmsg.Limits) *http.Request {
	if !hasBody(req) {
		return req
	}
	length := req.ContentLength
	if length == 0 {
		length = -1
	}
	body := newCapture(req.Body, length, &req.Trailer, limits, func(c captured) {
		x.update(func() {
			x.request.Body = c.body
			x.request.Trailer = c.trailer
			x.redactor.Request(&x.request)
		})
	})
	x.update(func() { x.sent = body })
	out := *req
	out.Body = body
	if 0 < length && length <= readAhead {
		stop := context.AfterFunc(req.Context(), func() { _ = req.Body.Close() })
		data, err := io.ReadAll(io.LimitReader(body, length+1))
		stop()
		out.Body = readCloser{io.MultiReader(bytes.NewReader(data), errorReader{err}), body}
	}
	return &out
}

type readCloser struct {
	io.Reader
	io.Closer
}

// An errorReader returns its error, or io.EOF if that is nil.
type errorReader struct{ err error }

func (f errorReader) Read([]byte) (int, error) {
	if f.err == nil {
		return 0, io.EOF
	}
	return 0, f.err
}

// streamTypes are the media types whose bodies may never end.
var streamTypes = []string{
	"text/event-stream", "application/x-ndjson", "application/jsonl", "multipart/x-mixed-replace",
}

// receive records resp, and wraps its body.
func (x *exchange) receive(req *http.Request, resp *http.Response, limits httpmsg.Limits) {
	head := response{Response: httpmsg.Response{Status: resp.StatusCode}}
	head.Header = httpmsg.HeaderFrom(resp.Header)
	head.unrequestedCoding = head.Header.Has("Content-Encoding") && req.Header.Get("Accept-Encoding") == ""
	reason := strings.TrimPrefix(resp.Status, strconv.Itoa(resp.StatusCode)+" ")
	if reason != http.StatusText(resp.StatusCode) {
		head.Reason = reason
	}
	if resp.Proto != "HTTP/1.1" {
		head.Version = resp.Proto
	}
	x.redactor.Response(&head.Response)

	var body *capture
	if resp.Body != nil && resp.Body != http.NoBody {
		body = newCapture(resp.Body, resp.ContentLength, &resp.Trailer, limits, func(c captured) {
			x.update(func() {
				x.response.setBody(c)
				if c.err != nil {
					x.response.bodyError = stored.Capture(stableError(req.Context(), c.err), nil)
				}
				x.redactor.Response(&x.response.Response)
			})
		})
		body.chunked = resp.ContentLength < 0
		body.stream = body.chunked && slices.Contains(streamTypes, head.MediaType())
		resp.Body = body
	}
	x.update(func() {
		x.response = head
		x.received = body
		x.err = nil
	})
}

func (r *response) setBody(c captured) {
	r.Body = c.body
	r.Trailer = c.trailer
	r.bodyEnd = c.end
}

// stableError returns what to record for err. net/http has several ways to say that a
// request's own time ran out, and which one it picks is a race.
func stableError(ctx context.Context, err error) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return err
}

// snapshot returns the exchange as it stands, for [tape.Recorder.Track].
func (x *exchange) snapshot() (args, result tape.Value, err error) {
	x.mu.Lock()
	sent, received := x.sent, x.received
	failure := x.err
	x.mu.Unlock()

	// These lock the captures, so x.mu must not be held. A capture that has finished has already put its body in x.
	sentSoFar, sending := sent.soFar()
	receivedSoFar, receiving := received.soFar()

	x.mu.Lock()
	req, resp := x.request, x.response
	x.mu.Unlock()

	if sending {
		req.Body = sentSoFar.body
	}
	x.redactor.Request(&req)
	if args, err = tape.JSON(req.AppendJSON(nil)); err != nil {
		return args, result, err
	}
	if failure != nil {
		return args, result, x.redacted(stored.Capture(failure, nil))
	}
	if receiving {
		resp.setBody(receivedSoFar)
	}
	if resp.bodyError != nil {
		resp.bodyError = x.redacted(resp.bodyError)
	}
	x.redactor.Response(&resp.Response)
	result, err = resp.value()
	return args, result, err
}

func (x *exchange) redacted(err *stored.Error) *stored.Error {
	return err.Detached(x.redactor.Text(err.Error()))
}
