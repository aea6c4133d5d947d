package httptape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/tape"
)

func (t *Transport) replay(req *http.Request) (*http.Response, error) {
	ctx, r := req.Context(), requestOf(req)
	unsent := t.readBody(req, &r)
	t.redactor.Request(&r)
	if r.Body.Omitted == httpmsg.Undecodable && !t.matcher.ignoresRequestBody() {
		return nil, t.fail(&r, errors.New(`the request's body is not what its headers declare, so it could be neither redacted nor matched; to go without, put "body" in Options.Ignore`))
	}
	args, err := tape.JSON(r.AppendJSON(nil))
	if err != nil {
		return nil, t.fail(&r, err)
	}
	result, err := t.frame.Call(ctx, httpmsg.Op, args)
	if err != nil {
		return nil, inTime(ctx, err)
	}
	// The recorded call succeeded. This one could not have.
	if err := cmp.Or(context.Cause(ctx), unsent); err != nil {
		return nil, err
	}
	recorded, err := parseResponse(result)
	if err != nil {
		return nil, t.fail(&r, fmt.Errorf("the recorded response: %w", err))
	}
	t.hintAt(recorded.Redacted)
	return t.respond(req, &r, recorded), nil
}

// readBody gives r the body of req, and returns the error that cut it short.
func (t *Transport) readBody(req *http.Request, r *httpmsg.Request) (err error) {
	if !hasBody(req) {
		return nil
	}
	defer req.Body.Close()
	defer context.AfterFunc(req.Context(), func() { _ = req.Body.Close() })()
	body := newCapture(req.Body, -1, &req.Trailer, t.limits, func(c captured) { r.Body, r.Trailer = c.body, c.trailer })
	_, err = io.Copy(io.Discard, body)
	return err
}

// fail makes a failure stick. r has been redacted.
func (t *Transport) fail(r *httpmsg.Request, err error) error {
	err = fmt.Errorf("httptape: %s %q: %w", r.Method, r.URL, err)
	t.playback.Fail(err)
	return err
}

// inTime holds back the error of a request whose own time ran out until it has done so
// again, since the caller may ask ctx and not the error.
func inTime(ctx context.Context, err error) error {
	if _, ok := ctx.Deadline(); ok && err == context.DeadlineExceeded { //nolint:errorlint // A wrapped one is some other clock's.
		<-ctx.Done()
	}
	return err
}

const maxHints = 64

// hintAt has later mismatches say that the caller was handed placeholders.
func (t *Transport) hintAt(redacted []string) {
	if len(redacted) == 0 || t.hints.Add(1) > maxHints {
		return
	}
	where := strings.Join(redacted[:min(len(redacted), 3)], ", ")
	t.playback.Hint(fmt.Sprintf("an earlier response was served with a placeholder for the redacted %q; "+
		"if the code computes with that value, put its path in Options.Keep and record again", where))
}

// respond builds the response that net/http would have made of recorded.
func (t *Transport) respond(req *http.Request, r *httpmsg.Request, recorded *response) *http.Response {
	resp := &http.Response{
		StatusCode:    recorded.Status,
		Status:        strconv.Itoa(recorded.Status) + " " + cmp.Or(recorded.Reason, http.StatusText(recorded.Status)),
		Proto:         cmp.Or(recorded.Version, "HTTP/1.1"),
		Header:        recorded.Header.HTTP(),
		ContentLength: -1,
		Body:          http.NoBody,
		Request:       req,
	}
	resp.ProtoMajor, resp.ProtoMinor, _ = http.ParseHTTPVersion(resp.Proto)

	// A recording holds what was on the wire, parts of which net/http keeps from its caller.
	if recorded.Header.Has("Transfer-Encoding") {
		resp.TransferEncoding = recorded.Header.Tokens("Transfer-Encoding")
		resp.Header.Del("Transfer-Encoding")
	}
	if recorded.Header.Has("Content-Encoding") && !recorded.unasked && req.Header.Get("Accept-Encoding") == "" {
		if plain, err := recorded.Decoded(t.limits); err == nil && plain != nil {
			recorded.Body, resp.Uncompressed = httpmsg.Body{Data: plain}, true
			resp.Header.Del("Content-Encoding")
			resp.Header.Del("Content-Length")
		}
	}

	if n, err := strconv.ParseInt(resp.Header.Get("Content-Length"), 10, 64); err == nil {
		resp.ContentLength = n
	}
	if recorded.Bodiless(r.Method) && r.Method != http.MethodHead {
		resp.ContentLength = 0
	}
	if len(recorded.Trailer) > 0 {
		resp.Trailer = http.Header{}
		for name := range recorded.Trailer.HTTP() {
			resp.Trailer[name] = nil
		}
	}
	if recorded.Body.Len() != 0 || recorded.Body.Omitted != "" || recorded.bodyError != nil || recorded.bodyEnd != endSeen || resp.Trailer != nil {
		resp.Body = &replayedBody{
			ctx: req.Context(), recorded: recorded, pieces: recorded.Body.Pieces(), trailer: resp.Trailer,
			fail: func(err error) error { return t.fail(r, err) }, closed: make(chan struct{}),
		}
	}
	return resp
}

// A replayedBody gives at most one recorded chunk to a read, and then ends as the live
// body did.
type replayedBody struct {
	ctx      context.Context
	recorded *response
	pieces   [][]byte
	trailer  http.Header
	fail     func(error) error

	closed    chan struct{}
	closeOnce sync.Once
}

func (b *replayedBody) Read(p []byte) (int, error) {
	select {
	case <-b.closed:
		return 0, http.ErrBodyReadAfterClose
	default:
	}
	if len(b.pieces) == 0 {
		return 0, b.end()
	}
	n := copy(p, b.pieces[0])
	b.pieces[0] = b.pieces[0][n:]
	if len(b.pieces[0]) == 0 {
		b.pieces = b.pieces[1:]
	}
	return n, nil
}

// readGrace is how long a read past what was recorded waits to be called off. A goroutine
// that pumps a stream may get there before the Close that stopped it live.
const readGrace = 3 * time.Second

func (b *replayedBody) end() error {
	var giveUp <-chan time.Time
	switch r := b.recorded; {
	case r.Body.Omitted != "":
		return b.fail(fmt.Errorf("the response's body is not on the tape: %s", whyOmitted[r.Body.Omitted]))
	case r.bodyError != nil:
		return inTime(b.ctx, r.bodyError.Serve(nil))
	case r.bodyEnd == endSeen:
		maps.Copy(b.trailer, r.Trailer.HTTP())
		return io.EOF
	case r.bodyEnd != endAwaited:
		giveUp = time.After(readGrace)
	}
	select {
	case <-b.closed:
		return http.ErrBodyReadAfterClose
	case <-b.ctx.Done():
		if errors.Is(b.ctx.Err(), context.Canceled) || giveUp == nil {
			return context.Cause(b.ctx)
		}
	case <-giveUp:
	}
	return b.fail(fmt.Errorf("the response was read past byte %d, where the recorded call stopped reading", len(b.recorded.Body.Data)))
}

var whyOmitted = map[httpmsg.Omission]string{
	httpmsg.TooLarge:    "it was larger than the limit; raise Options.MaxBody and record again",
	httpmsg.Undecodable: "it was not what its headers declare, so it could not be redacted",
	httpmsg.Withheld:    "a redaction path named all of it",
	httpmsg.Missing:     "it was not captured",
}

func (b *replayedBody) Close() error {
	b.closeOnce.Do(func() { close(b.closed) })
	return nil
}
