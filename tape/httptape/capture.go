package httptape

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

const (
	// When a body is closed early, the rest is fetched within these bounds, so that the
	// tape does not depend on how far a decoder happened to read.
	drainTime    = time.Second
	drainUnknown = 1 << 20 // bytes, if the length is not known

	// A stream may never end, so Close waits only this long for its end.
	streamEndTime = 100 * time.Millisecond

	maxChunks = 1 << 16
)

// A capture wraps a body and keeps a copy of what is read from it.
type capture struct {
	live     io.ReadCloser
	trailer  *http.Header // filled by the time live ends
	chunked  bool         // the sizes of reads are worth keeping
	stream   bool         // it may never end
	drain    int64        // how much to fetch on an early close
	finished func(captured)

	mu       sync.Mutex
	scanner  httpmsg.BodyScanner
	chunks   []int
	midChunk bool // the last read filled the reader's buffer, so the next one continues the same chunk
	readers  int  // reads in progress
	closed   bool
	done     bool // finished has been called
}

// captured is what is known of a body at one moment.
type captured struct {
	body    httpmsg.Body
	trailer httpmsg.Header
	end     bodyEnd
	err     error
}

// newCapture wraps a body of the given length, which is negative if unknown. finished is
// called once, with the capture locked, when nothing more will be kept.
func newCapture(
	live io.ReadCloser, length int64, trailer *http.Header, limits httpmsg.Limits, finished func(captured),
) *capture {
	c := &capture{live: live, trailer: trailer, drain: drainUnknown, finished: finished}
	if length >= 0 {
		c.drain = min(length, httpmsg.DefaultMaxBody) + 1
	}
	c.scanner.Start(httpmsg.UntilClose, limits, nil)
	return c
}

func (c *capture) Read(p []byte) (int, error) {
	c.mu.Lock()
	c.readers++
	c.mu.Unlock()
	n, err := c.live.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers--
	if c.closed && c.stream && n > 0 {
		c.finish(endUnread, nil)
	}
	c.keep(p[:n], n == len(p))
	switch {
	case err == io.EOF: //nolint:errorlint // A wrapped one is a failure.
		c.finish(endSeen, nil)
	case err != nil && !c.closed:
		c.finish(endSeen, err)
	}
	return n, err
}

func (c *capture) keep(data []byte, filled bool) {
	if c.done || len(data) == 0 {
		return
	}
	_, _ = c.scanner.Scan(data) // Only chunked framing can be malformed.
	if !c.chunked {
		return
	}
	if !c.midChunk && len(c.chunks) < maxChunks {
		c.chunks = append(c.chunks, 0)
	}
	c.chunks[len(c.chunks)-1] += len(data)
	c.midChunk = filled
}

func (c *capture) Close() error {
	c.mu.Lock()
	if c.readers > 0 && !c.closed {
		c.finish(endAwaited, nil)
	}
	drain := !c.done && !c.closed
	c.closed = true
	c.mu.Unlock()

	if drain {
		c.readRest()
	}
	c.mu.Lock()
	c.finish(endUnread, nil)
	c.mu.Unlock()
	return c.live.Close()
}

// readRest reads what the caller left unread, within the bounds on size and time.
func (c *capture) readRest() {
	size := c.drain
	timeout := drainTime
	if c.stream {
		size = 1
		timeout = streamEndTime
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.CopyN(io.Discard, c, size) // Read has recorded how it ended.
	}()
	select {
	case <-drained:
	case <-time.After(timeout):
	}
}

func (c *capture) finish(end bodyEnd, err error) {
	if c.done {
		return
	}
	state := c.state(end)
	state.err = err
	if end == endSeen && err == nil {
		state.trailer = httpmsg.HeaderFrom(*c.trailer)
	}
	c.done = true
	c.scanner = httpmsg.BodyScanner{}
	c.chunks = nil
	c.finished(state)
}

func (c *capture) state(end bodyEnd) captured {
	var m httpmsg.Message
	c.scanner.Fill(&m)
	m.Body.Data = slices.Clip(m.Body.Data)
	if len(c.chunks) > 1 && m.Body.Omitted == "" {
		m.Body.Chunks = slices.Clone(c.chunks)
	}
	return captured{body: m.Body, end: end}
}

// soFar returns what has been read of a body that has not finished. c may be nil.
func (c *capture) soFar() (state captured, ok bool) {
	if c == nil {
		return state, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers > 0 {
		return c.state(endAwaited), !c.done
	}
	return c.state(endUnread), !c.done
}
