package recording

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"math"
)

// Line is an operation that has not been parsed yet.
type Line struct {
	Text   string
	Seq    int
	Offset int64 // for [Recording.At]
}

// Scanner reads a recording's lines in order and hashes them. Blank lines, CRLF
// and the file's encoding make no difference. The torn last line of an interrupted
// recording is left out.
type Scanner struct {
	r          *Recording
	in         *bufio.Scanner
	hash       hash.Hash
	read       int64
	line       Line
	pastHeader bool
	ended      bool
	failure    error
	// wanted, if set, reports whether Next stops at the operation with a seq.
	wanted func(seq int) bool
}

// Scan starts reading from the first operation. Several scanners may be in use at once.
func (r *Recording) Scan() *Scanner {
	s := &Scanner{r: r, in: bufio.NewScanner(r.from(0)), hash: sha256.New()}
	s.in.Buffer(make([]byte, min(r.Size+1, 256<<10)), math.MaxInt)
	s.in.Split(splitLines)
	return s
}

// splitLines is bufio.ScanLines, keeping the line ends.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

var newline = []byte{'\n'}

// Next moves to the next operation. When it returns false, see Err.
func (s *Scanner) Next() bool {
	for s.failure == nil && s.in.Scan() {
		raw := s.in.Bytes()
		offset := s.read
		s.read += int64(len(raw))
		if raw[len(raw)-1] != '\n' && s.r.Interrupted {
			break
		}
		text := bytes.TrimSpace(raw)
		if len(text) == 0 {
			continue
		}
		s.hash.Write(text)
		s.hash.Write(newline)
		switch {
		case !s.pastHeader:
			s.pastHeader = true
		case s.ended:
			s.failure = damaged(errors.New("something follows its last line"))
		case !bytes.HasPrefix(text, []byte(entryStart)) && isEnd(text):
			s.ended = true
		case s.wanted != nil && !s.wanted(s.line.Seq+1):
			s.line.Seq++
		default:
			s.line = Line{Text: string(text), Seq: s.line.Seq + 1, Offset: offset}
			return true
		}
	}
	if s.failure == nil {
		s.failure = s.in.Err()
	}
	want := s.r.Summary.Operations()
	if s.failure == nil && !s.r.Interrupted && (!s.ended || s.line.Seq != want) {
		s.failure = damaged(fmt.Errorf("it has %d operations and its last line says %d", s.line.Seq, want))
	}
	return false
}

func isEnd(line []byte) bool {
	_, ok := parseEnd(line)
	return ok
}

// Line returns the current line, which the caller may keep.
func (s *Scanner) Line() Line { return s.line }

// Err returns what stopped Next, or nil at the end of the recording.
func (s *Scanner) Err() error {
	if s.failure != nil {
		return fmt.Errorf("%s: %w", s.r.Path, s.failure)
	}
	return nil
}

// Digest returns the hash of the lines read so far. After the last call of Next, that is the recording's digest.
func (s *Scanner) Digest() Digest { return Digest(s.hash.Sum(nil)) }
