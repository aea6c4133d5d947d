package recording

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// ErrDamaged is wrapped by errors about bytes that no Writer wrote, as opposed to a failed read.
var ErrDamaged = outcome.Exit(outcome.ExitVerifyFailed, errors.New("the recording is damaged"))

func damaged(why error) error { return fmt.Errorf("%w: %w", ErrDamaged, why) }

// Digest is the SHA-256 of a recording's file as it was written. It covers the
// attachments too, since entries name them by hash.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Recording is an open recording, as long as it was when opened. It is safe for concurrent use.
type Recording struct {
	Name string
	Path string // of its file
	Size int64  // of its file
	Header
	// Interrupted is true if it has no last line: its recorder was killed, or is
	// still running. Summary is then zero.
	Interrupted bool
	Summary     Summary

	file *os.File
}

// maxOwnLine bounds the header and the last line.
const maxOwnLine = 1 << 20

// Open opens a recording by the path of its directory or its file.
func Open(path string) (*Recording, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, fileName)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Recording{Name: filepath.Base(filepath.Dir(path)), Path: path, file: file}
	if err := r.readEnds(); err != nil {
		_ = file.Close() // nothing was written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *Recording) readEnds() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	r.Size = info.Size()
	first, err := bufio.NewReader(io.NewSectionReader(r.file, 0, maxOwnLine)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if r.Header, err = parseHeader(bytes.TrimPrefix(first, byteOrderMark)); err != nil {
		return err
	}
	tail := make([]byte, min(r.Size, maxOwnLine))
	if _, err := r.file.ReadAt(tail, r.Size-int64(len(tail))); err != nil {
		return err
	}
	tail = bytes.TrimSpace(tail)
	if summary, ok := parseEnd(tail[bytes.LastIndexByte(tail, '\n')+1:]); ok {
		r.Summary = summary
	} else {
		r.Interrupted = true
	}
	return nil
}

// Close releases the file.
func (r *Recording) Close() error { return r.file.Close() }

// Line is an operation that has not been parsed yet.
type Line struct {
	Text   string
	Seq    int
	Offset int64 // for [Recording.At]
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// Scanner reads a recording's lines in order and hashes them. Blank lines, CRLF
// and a byte-order mark make no difference. The torn last line of an interrupted
// recording is left out.
type Scanner struct {
	r       *Recording
	in      *bufio.Scanner
	hash    hash.Hash
	read    int64
	line    Line
	headed  bool
	ended   bool
	failure error
}

// Scan starts reading from the first operation. Scanners do not disturb each other.
func (r *Recording) Scan() *Scanner {
	s := &Scanner{r: r, in: bufio.NewScanner(io.NewSectionReader(r.file, 0, r.Size)), hash: sha256.New()}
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
		raw, offset := s.in.Bytes(), s.read
		s.read += int64(len(raw))
		if raw[len(raw)-1] != '\n' && s.r.Interrupted {
			break
		}
		if !s.headed {
			raw = bytes.TrimPrefix(raw, byteOrderMark)
		}
		text := bytes.TrimSpace(raw)
		if len(text) == 0 {
			continue
		}
		s.hash.Write(text)
		s.hash.Write(newline)
		switch {
		case !s.headed:
			s.headed = true
		case s.ended:
			s.failure = damaged(errors.New("something follows its last line"))
		case !bytes.HasPrefix(text, []byte(entryStart)) && isEnd(text):
			s.ended = true
		default:
			s.line = Line{string(text), s.line.Seq + 1, offset}
			return true
		}
	}
	if s.failure == nil {
		s.failure = s.in.Err()
	}
	if want := s.r.Summary.Operations(); s.failure == nil && !s.r.Interrupted && (!s.ended || s.line.Seq != want) {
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

// Digest returns the hash of what has been read: after the last Next, the recording's.
func (s *Scanner) Digest() Digest { return Digest(s.hash.Sum(nil)) }

type parser struct {
	decoder value.Decoder
	arena   value.Arena
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// Parse reads a line, with its attachments, which it checks. The operation's
// strings share the line's memory, so clone one that is kept for long.
func (r *Recording) Parse(line Line) (*Operation, error) {
	op, err := r.parse(line.Text)
	if err == nil && op.Seq != line.Seq {
		err = damaged(fmt.Errorf("its seq is %d", op.Seq))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: operation %d: %w", r.Path, line.Seq, err)
	}
	return op, nil
}

func (r *Recording) parse(text string) (*Operation, error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.arena.Reset()
	v, err := p.decoder.DecodeString(text, &p.arena)
	if err != nil {
		return nil, damaged(err)
	}
	op, err := operationFrom(v)
	if err != nil {
		return nil, damaged(err)
	}
	if !v.Field("attachments").IsNil() {
		err = r.fetch(op, text)
	}
	return op, err
}

// fetch gives op the bodies that its line keeps apart. It checks what
// [tape.Entry.Fetch] does, without making several copies of each as JSON.
func (r *Recording) fetch(op *Operation, line string) error {
	entry, err := tape.ParseEntry([]byte(line))
	if err != nil {
		return damaged(err)
	}
	for _, a := range entry.Attachments {
		var body *httpmsg.Body
		if a.Path == requestBodyPath {
			body = &op.Request.Body
		} else if a.Path == responseBodyPath && op.Response != nil {
			body = &op.Response.Body
		}
		if body == nil || body.Len() != 0 || a.Form != formText && a.Form != formBase64 {
			return damaged(errors.New("an attachment is not in the place of a body"))
		}
		name := Digest(a.SHA256).String()
		body.Data, err = os.ReadFile(filepath.Join(r.Path+attachmentsSuffix, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return damaged(fmt.Errorf("attachment %s is missing", name))
		case err != nil:
			return err
		case int64(len(body.Data)) != a.Size || sha256.Sum256(body.Data) != a.SHA256:
			return damaged(fmt.Errorf("attachment %s does not match its size and hash", name))
		}
	}
	return nil
}

// TextAt reads the text of the [Line] that had the given offset.
func (r *Recording) TextAt(offset int64) (string, error) {
	text, err := bufio.NewReader(io.NewSectionReader(r.file, offset, r.Size-offset)).ReadString('\n')
	return strings.TrimSpace(text), err
}

// At reads the operation whose [Line] had the given offset.
func (r *Recording) At(offset int64) (*Operation, error) {
	text, err := r.TextAt(offset)
	var op *Operation
	if err == nil {
		op, err = r.parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: the operation at byte %d: %w", r.Path, offset, err)
	}
	return op, nil
}

// Operations yields every operation in order, or ends with one error.
func (r *Recording) Operations() iter.Seq2[*Operation, error] {
	return func(yield func(*Operation, error) bool) {
		s := r.Scan()
		for s.Next() {
			if op, err := r.Parse(s.line); !yield(op, err) || err != nil {
				return
			}
		}
		if err := s.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// Count returns the Summary, which for an interrupted recording means reading all of it.
func (r *Recording) Count() (Summary, error) {
	if !r.Interrupted {
		return r.Summary, nil
	}
	var s Summary
	for op, err := range r.Operations() {
		if err != nil {
			return s, err
		}
		s.count(op.Direction, op.State)
	}
	return s, nil
}
