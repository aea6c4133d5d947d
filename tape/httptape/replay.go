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

var errUndecodableRequest = errors.New("the request's body is not what its headers declare, " +
	`so it could be neither redacted nor matched; to go without, put "body" in Options.Ignore`)

func (t *Transport) replay(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	r := requestOf(req)
	bodyErr := t.readBody(req, &r)
	t.redactor.Request(&r)
	if r.Body.Omitted == httpmsg.Undecodable && !t.matcher.ignoresRequestBody() {
		return nil, t.fail(&r, errUndecodableRequest)
	}
	args, err := tape.JSON(r.AppendJSON(nil))
	if err != nil {
		return nil, t.fail(&r, err)
	}
	result, err := t.frame.Call(ctx, httpmsg.Op, args)
	if err != nil {
		return nil, awaitDeadline(ctx, err)
	}
	// The recorded call succeeded, but this one must fail if it was cancelled or its body could not be read.
	if err := cmp.Or(context.Cause(ctx), bodyErr); err != nil {
		return nil, err
	}
	recorded, err := parseResponse(result)
	if err != nil {
		return nil, t.fail(&r, fmt.Errorf("the recorded response: %w", err))
	}
	t.hintAtPlaceholders(recorded.Redacted)
	return t.respond(req, &r, recorded), nil
}

// readBody gives r the body of req, and returns the error that cut it short.
func (t *Transport) readBody(req *http.Request, r *httpmsg.Request) (err error) {
	if !hasBody(req) {
		return nil
	}
	defer req.Body.Close()
	defer context.AfterFunc(req.Context(), func() { _ = req.Body.Close() })()
	body := newCapture(req.Body, -1, &req.Trailer, t.limits, func(c captured) {
		r.Body = c.body
		r.Trailer = c.trailer
	})
	_, err = io.Copy(io.Discard, body)
	return err
}

// fail fails the playback, and returns the error. r must have been redacted, since the message shows its URL.
func (t *Transport) fail(r *httpmsg.Request, err error) error {
	err = fmt.Errorf("httptape: %s %q: %w", r.Method, r.URL, err)
	t.playback.Fail(err)
	return err
}

// awaitDeadline returns err. If err says that the recorded request timed out, it first waits for ctx's deadline to pass
// too, since the caller may check ctx and not the error.
func awaitDeadline(ctx context.Context, err error) error {
	_, hasDeadline := ctx.Deadline()
	if hasDeadline && err == context.DeadlineExceeded { //nolint:errorlint // A wrapped one is another timeout.
		<-ctx.Done()
	}
	return err
}

const maxHints = 64

// hintAtPlaceholders makes later mismatches mention that the caller was given placeholders.
func (t *Transport) hintAtPlaceholders(redacted []string) {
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

	t.undoCodings(req, resp, recorded)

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
	empty := recorded.Body.Len() == 0 && recorded.Body.Omitted == ""
	endedCleanly := recorded.bodyError == nil && recorded.bodyEnd == endSeen
	if !empty || !endedCleanly || resp.Trailer != nil {
		resp.Body = &replayedBody{
			ctx:      req.Context(),
			recorded: recorded,
			pieces:   recorded.Body.Pieces(),
			trailer:  resp.Trailer,
			fail:     func(err error) error { return t.fail(r, err) },
			closed:   make(chan struct{}),
		}
	}
	return resp
}

// undoCodings removes the codings that net/http hides from its caller. A recording has them, since it holds what was
// on the wire.
func (t *Transport) undoCodings(req *http.Request, resp *http.Response, recorded *response) {
	if recorded.Header.Has("Transfer-Encoding") {
		resp.TransferEncoding = recorded.Header.Tokens("Transfer-Encoding")
		resp.Header.Del("Transfer-Encoding")
	}
	callerDecodes := recorded.unrequestedCoding || req.Header.Get("Accept-Encoding") != ""
	if callerDecodes || !recorded.Header.Has("Content-Encoding") {
		return
	}
	if plain, err := recorded.Decoded(t.limits); err == nil && plain != nil {
		recorded.Body = httpmsg.Body{Data: plain}
		resp.Uncompressed = true
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
	}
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

// readGrace is how long a read past the recorded bytes waits for a Close or a cancellation before it fails the
// playback. A goroutine that reads a stream may get there before the Close that stopped it while recording.
const readGrace = 3 * time.Second

// end returns the error for a read after the last recorded byte. It may block, as the live read did.
func (b *replayedBody) end() error {
	var giveUp <-chan time.Time
	switch r := b.recorded; {
	case r.Body.Omitted != "":
		return b.fail(fmt.Errorf("the response's body is not on the tape: %s", whyOmitted[r.Body.Omitted]))
	case r.bodyError != nil:
		return awaitDeadline(b.ctx, r.bodyError.Serve(nil))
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
	size := len(b.recorded.Body.Data)
	return b.fail(fmt.Errorf("the response was read past byte %d, where the recorded call stopped reading", size))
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
