package ledger

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
)

// A scan's first chunk is small, which suits short logs and reads of one record. Later chunks are sized to fit a
// core's cache.
const (
	firstChunkSize = 16 << 10
	chunkSize      = 256 << 10
)

// chunk is some consecutive lines of a log, and the result of parsing them. Only the log's last chunk may end in
// the middle of a line.
type chunk struct {
	buffer []byte
	text   []byte
	err    error // the read error that came after text, if any

	parser     parser
	records    []Record
	flaw       *flaw  // what is wrong with the line after records, if anything
	unfinished []byte // that line, if it is the log's last and has no end
	torn       int    // the length of unfinished, once link has found it to be torn
}

// parse checks the lines and the links between them, up to the first flaw.
func (c *chunk) parse() {
	c.parser.reset()
	c.records = c.records[:0]
	c.flaw = nil
	c.unfinished = nil
	c.torn = 0
	rest := c.text
	for line := range bytes.Lines(c.text) {
		rest = rest[len(line):]
		raw := content(line)
		if raw == nil {
			continue
		}
		n := len(c.records)
		c.records = slices.Grow(c.records, 1)[:n+1]
		r := &c.records[n]
		c.flaw = c.parser.record(r, raw)
		if c.flaw != nil {
			if line[len(line)-1] != '\n' && len(raw) <= MaxRecordSize {
				c.unfinished = line
			} else if c.flaw.newer {
				c.flaw.nextLink = checkNextLink(raw, rest)
			}
		} else if n > 0 && !r.follows(&c.records[n-1].Hash) {
			c.flaw = r.badLink(c.records[n-1].Hash)
		}
		if c.flaw != nil {
			c.records = c.records[:n]
			return
		}
	}
}

// checkNextLink returns the flaw of the first line of rest, if that is a record which does not link to raw.
func checkNextLink(raw, rest []byte) *flaw {
	for line := range bytes.Lines(rest) {
		if text := content(line); text != nil {
			var next Record
			hash := Sum(raw)
			if new(parser).record(&next, text) == nil && !next.follows(&hash) {
				return next.badLink(hash)
			}
			break
		}
	}
	return nil
}

// chunker splits a stream into chunks at line ends.
type chunker struct {
	r       io.Reader
	atStart bool
	size    int
	rest    []byte // the start of a line whose end has not been read
	stopped atomic.Bool
}

func newChunker(r io.Reader, atStart bool) *chunker {
	return &chunker{r: r, atStart: atStart, size: firstChunkSize}
}

// next reads the next lines, or a read error, into c. It returns false when there is nothing more.
func (k *chunker) next(ctx context.Context, c *chunk) bool {
	if k.stopped.Load() {
		return false
	}
	if cap(c.buffer) > 4*chunkSize {
		c.buffer = nil
	}
	text := append(c.buffer[:0], k.rest...)
	err := ctx.Err()
	end := 0 // of the last whole line
	for end == 0 && err == nil && len(text) <= MaxRecordSize+maxLineOverhead {
		start := len(text)
		text, err = fill(k.r, text, max(k.size-start, start))
		if i := bytes.LastIndexByte(text[start:], '\n'); i >= 0 {
			end = start + i + 1
		}
	}
	// Only the true end of the stream, or a line that is too long, may leave a line unfinished.
	if err == io.EOF || err == nil && end == 0 { //nolint:errorlint // a wrapped EOF is a failed read
		end = len(text)
		err = nil
		k.stopped.Store(true)
	} else if err != nil {
		k.stopped.Store(true)
	}
	c.buffer = text
	c.text = text[:end]
	c.err = err
	k.rest = append(k.rest[:0], text[end:]...)
	k.size = chunkSize
	if k.atStart {
		c.text = trimBOM(c.text)
		k.atStart = false
	}
	return true
}

// fill appends n bytes of r to text, or fewer with an error. Unlike io.ReadFull, it lets the caller tell the end of
// the stream from an io.ErrUnexpectedEOF that r itself returned.
func fill(r io.Reader, text []byte, n int) ([]byte, error) {
	want := len(text) + n
	text = slices.Grow(text, n)
	for len(text) < want {
		n, err := r.Read(text[len(text):want])
		text = text[:len(text)+n]
		if err != nil {
			return text, err
		}
	}
	return text, nil
}

// readAt fills p, taking an early end of the file as an error.
func readAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return errShrank
	}
	return err
}

var errShrank = errors.New("the file became shorter while it was being read")
