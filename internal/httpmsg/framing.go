package httpmsg

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/spool"
)

// Framing says where a body ends. It is the body's length in bytes, or one of the constants below.
type Framing int64

// The framings that are not a length.
const (
	Chunked    Framing = -1
	UntilClose Framing = -2
)

// Framing returns how the request's headers delimit its body.
func (r *Request) Framing() (Framing, error) { return declaredFraming(r.Header, 0) }

// Framing returns how the body of a response to the given method is delimited.
func (r *Response) Framing(method string) (Framing, error) {
	if r.Bodiless(method) {
		return 0, nil
	}
	return declaredFraming(r.Header, UntilClose)
}

// Bodiless reports whether the response has no body whatever its headers say.
func (r *Response) Bodiless(method string) bool {
	return method == http.MethodHead || r.Status < 200 || r.Status == http.StatusNoContent ||
		r.Status == http.StatusNotModified || r.Tunnels(method)
}

// Tunnels reports whether the connection stops being HTTP/1 after the response: it is a 101, or accepts a CONNECT.
func (r *Response) Tunnels(method string) bool {
	return r.Status == http.StatusSwitchingProtocols || method == http.MethodConnect && r.Status/100 == 2
}

// IsInterim reports whether another response to the same request will follow.
func (r *Response) IsInterim() bool {
	return r.Status < 200 && r.Status != http.StatusSwitchingProtocols
}

func declaredFraming(h Header, otherwise Framing) (Framing, error) {
	if h.Has("Transfer-Encoding") {
		if !slices.Equal(h.Tokens("Transfer-Encoding"), []string{"chunked"}) {
			return 0, fmt.Errorf("%w: a transfer coding other than chunked", ErrUnsupported)
		}
		return Chunked, nil
	}
	framing := otherwise
	declared := false
	for _, f := range h {
		if !f.Is("Content-Length") {
			continue
		}
		for text := range strings.SplitSeq(f.Value, ",") {
			n, err := strconv.ParseUint(trimBlanks(text), 10, 63)
			if err != nil || declared && Framing(n) != framing {
				return 0, malformed("Content-Length is not one number")
			}
			framing = Framing(n)
			declared = true
		}
	}
	return framing, nil
}

type bodyState uint8

const (
	bodyDone bodyState = iota
	inData
	inChunkSize
	inChunkEnd
	inTrailer
)

const (
	maxChunkLine = 4096
	// maxChunks bounds the chunk sizes kept; later chunks are merged into the last.
	maxChunks = 1 << 16
	// maxPrealloc bounds what a declared length alone can make us allocate.
	maxPrealloc = 1 << 20
)

// BodyScanner collects one body from bytes that arrive in pieces. Past Limits.MaxBody it discards the bytes and keeps
// only their count and hash.
type BodyScanner struct {
	// Budget, if set, bounds the memory of large bodies, which Fill then gives as [Body.Spooled].
	Budget *spool.Budget

	limits  Limits
	framing Framing
	state   bodyState
	left    int64  // of the body or the current chunk
	line    []byte // an unfinished chunk-size line, or the trailers so far
	size    int64
	data    []byte
	blocks  [][]byte      // full buffers that precede data, for a long body with no declared length
	spooled *spool.Buffer // takes the place of data and blocks
	chunks  []int
	hash    hash.Hash // set once the body is past the limit, or is spooled and may get there
	hasGap  bool      // some of its bytes were not captured
	trailer Header
}

// Start begins a body. Its bytes are appended to buf[:0], which may be nil.
func (s *BodyScanner) Start(f Framing, limits Limits, buf []byte) {
	*s = BodyScanner{Budget: s.Budget, limits: limits, framing: f, state: inData, left: int64(f), data: buf[:0]}
	switch {
	case f == 0:
		s.state = bodyDone
	case f == Chunked:
		s.state = inChunkSize
	case int64(f) > limits.body():
		s.data = nil
		s.hash = sha256.New()
	case f > spoolFrom && s.Budget != nil:
		s.data = nil
		s.spooled = s.Budget.NewBuffer()
	case f > 0:
		s.data = slices.Grow(s.data, int(min(f, maxPrealloc)))
	}
}

// Done reports whether the body has ended. One framed by UntilClose never does.
func (s *BodyScanner) Done() bool { return s.state == bodyDone }

// Framing returns what Start was given.
func (s *BodyScanner) Framing() Framing { return s.framing }

// Scan consumes bytes of p up to the end of the body. It does not retain p.
func (s *BodyScanner) Scan(p []byte) (n int, err error) {
	for n < len(p) && s.state != bodyDone {
		rest := p[n:]
		if s.state == inData {
			if s.framing != UntilClose && int64(len(rest)) > s.left {
				rest = rest[:s.left]
			}
			s.keep(rest)
			s.advance(int64(len(rest)))
			n += len(rest)
			continue
		}
		i := bytes.IndexByte(rest, '\n')
		if i >= 0 {
			rest = rest[:i+1]
		}
		if s.state == inTrailer && len(s.line)+len(rest) > s.limits.head() {
			return n, fmt.Errorf("%w of %d bytes", ErrHeadTooLarge, s.limits.head())
		}
		if s.state != inTrailer && len(s.line)+len(rest) > maxChunkLine {
			return n, malformed("a chunk's size line has no end")
		}
		s.line = append(s.line, rest...)
		n += len(rest)
		if i >= 0 {
			if err := s.endLine(); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// Skip accounts for n bytes that were sent but not captured. It reports whether they lie wholly inside the body's data,
// so that its end can still be found. Either way the body's bytes are no longer kept.
func (s *BodyScanner) Skip(n int64) bool {
	s.hasGap = true
	s.discard()
	if n <= 0 || s.state != inData || s.framing != UntilClose && n > s.left {
		return false
	}
	s.advance(n)
	return true
}

func (s *BodyScanner) keep(p []byte) {
	if s.hasGap {
		return
	}
	switch size := s.size + int64(len(p)); {
	case s.tooLarge():
	case size > s.limits.body():
		s.startHash()
		s.discard()
	case size > spoolFrom && s.Budget != nil && s.spooled == nil:
		// Its length is not known. If it passes the limit, its start could be hashed only by waiting for the disk.
		s.startHash()
		s.spooled = s.Budget.NewBuffer()
		s.spooled.Append(s.data)
		s.data = nil
	}
	if s.hash != nil {
		s.hash.Write(p)
	}
	switch {
	case s.tooLarge():
		return
	case s.spooled != nil:
		s.spooled.Append(p)
	default:
		if len(s.data)+len(p) > cap(s.data) {
			s.grow()
		}
		s.data = append(s.data, p...)
	}
	if len(s.chunks) > 0 {
		s.chunks[len(s.chunks)-1] += len(p)
	}
}

// tooLarge reports whether only the body's size and hash are being kept.
func (s *BodyScanner) tooLarge() bool { return s.hash != nil && s.spooled == nil }

// startHash hashes the bytes so far, unless they are hashed already.
func (s *BodyScanner) startHash() {
	if s.hash != nil {
		return
	}
	s.hash = sha256.New()
	for _, block := range append(s.blocks, s.data) {
		s.hash.Write(block)
	}
}

func (s *BodyScanner) discard() {
	s.spooled.Release()
	s.spooled = nil
	s.data = nil
	s.blocks = nil
	s.chunks = nil
}

// grow is called when s.data is full. It leaves a small body for append to grow.
func (s *BodyScanner) grow() {
	switch {
	case s.framing > 0:
		// The sender has filled the first allocation, so trust its Content-Length and grow once.
		s.data = slices.Grow(s.data, int(s.left))
	case s.size > max(maxPrealloc, s.limits.body()/2):
		// Joining the blocks at the end would take up to twice the limit, so join them now.
		whole := make([]byte, 0, s.limits.body())
		for _, block := range append(s.blocks, s.data) {
			whole = append(whole, block...)
		}
		s.data = whole
		s.blocks = nil
	case len(s.data) >= maxPrealloc/2:
		// Repeated growth would leave several times the body as garbage, so start a new block.
		s.blocks = append(s.blocks, s.data)
		s.data = make([]byte, 0, maxPrealloc)
	}
}

func (s *BodyScanner) advance(n int64) {
	s.size += n
	if s.framing == UntilClose {
		return
	}
	s.left -= n
	if s.left == 0 {
		s.state = bodyDone
		if s.framing == Chunked {
			s.state = inChunkEnd
		}
	}
}

func (s *BodyScanner) endLine() (err error) {
	line := bytes.TrimSuffix(s.line[:len(s.line)-1], []byte("\r"))
	switch s.state {
	case inChunkEnd:
		if len(line) > 0 {
			return malformed("a chunk is longer than its size")
		}
		s.state = inChunkSize
	case inChunkSize:
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size, err := strconv.ParseUint(trimBlanks(string(digits)), 16, 62)
		if err != nil {
			return malformed("a chunk's size is not a number")
		}
		s.left = int64(size)
		s.state = inData
		if size == 0 {
			s.state = inTrailer
		} else if !s.tooLarge() && !s.hasGap && len(s.chunks) < maxChunks {
			s.chunks = append(s.chunks, 0)
		}
	case inTrailer:
		if len(line) > 0 && line[len(line)-1] != '\n' {
			return nil
		}
		if len(line) > 0 {
			s.trailer, err = parseFields(string(s.line))
		}
		s.state = bodyDone
	}
	s.line = s.line[:0]
	return err
}

// Fill sets m's body and trailers to what has been scanned so far.
func (s *BodyScanner) Fill(m *Message) {
	m.Body = Body{}
	m.Trailer = s.trailer
	switch {
	case s.hasGap:
		m.Body = Body{Omitted: Missing, Size: s.size}
	case s.tooLarge():
		m.Body = Body{Omitted: TooLarge, Size: s.size, SHA256: hex.EncodeToString(s.hash.Sum(nil))}
	case s.spooled != nil && s.size > 0:
		m.Body = spooledBody(s.spooled, s.size, s.chunkSizes())
	case len(s.data) > 0:
		if s.blocks != nil {
			s.data = slices.Concat(append(s.blocks, s.data)...)
			s.blocks = nil
		}
		m.Body.Data = s.data
		m.Body.Chunks = s.chunkSizes()
	}
}

func (s *BodyScanner) chunkSizes() []int {
	if len(s.chunks) > 1 {
		return s.chunks
	}
	return nil
}
