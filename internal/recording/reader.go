package recording

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text/textfile"
)

// ErrDamaged is wrapped by errors about bytes that no [Encoder] wrote, as opposed to a failed read.
var ErrDamaged = outcome.Exit(outcome.ExitVerifyFailed, errors.New("the recording is damaged"))

func damaged(why error) error { return fmt.Errorf("%w: %w", ErrDamaged, why) }

// Digest is the SHA-256 of a recording's file as it was written. It covers the
// attachments too, since entries name them by hash.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// A Recording is open for reading. It ignores whatever is appended to the file after it was opened. It is safe for
// concurrent use.
type Recording struct {
	Name string
	Path string // of its file
	Size int64  // of its file
	Header
	// Interrupted is true if it has no summary line: its recorder was killed, or is still running. Summary is then
	// zero.
	Interrupted bool
	Summary     Summary

	file          *os.File
	text          *io.SectionReader // the file's content as UTF-8
	parseExchange ParseFunc
	blocks        blockCache
}

// FileName is the name of a recording's file in its directory.
const FileName = "recording.jsonl"

// AttachmentsDir returns the directory that holds the attachments of the recording in the given file.
func AttachmentsDir(file string) string { return file + ".attachments" }

// AttachmentPath returns the path of one attachment of the recording in the given file.
func AttachmentPath(file string, sum Digest) string {
	return filepath.Join(AttachmentsDir(file), sum.String())
}

// maxMetadataLine bounds the size of the header line and of the summary line.
const maxMetadataLine = 1 << 20

// Open opens a recording by the path of its directory or its file. parse reads the exchange of each operation.
func Open(path string, parse ParseFunc) (*Recording, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Recording{Name: filepath.Base(filepath.Dir(path)), Path: path, file: file, parseExchange: parse}
	err = r.readHeader()
	if err == nil {
		err = r.readSummary()
	}
	if err != nil {
		_ = file.Close() // nothing was written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *Recording) readHeader() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	r.Size = info.Size()
	start := textfile.NewReader(io.NewSectionReader(r.file, 0, maxMetadataLine))
	first, err := bufio.NewReader(start).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	r.Header, err = parseHeader(first)
	if err != nil {
		return err
	}
	return r.locateText(first)
}

// locateText sets r.text, given the decoded first line.
//
// Operations are read by byte offset, so the file cannot be streamed through package textfile. If the raw file contains
// the decoded first line, it is UTF-8, and is read in place from that line on, past any byte-order mark. Otherwise an
// editor has saved it as UTF-16, and all of it is decoded into memory.
func (r *Recording) locateText(first []byte) error {
	raw, err := io.ReadAll(io.NewSectionReader(r.file, 0, int64(len(first)+utf8.UTFMax)))
	if err != nil {
		return err
	}
	if offset := int64(bytes.Index(raw, first)); offset >= 0 {
		r.text = io.NewSectionReader(r.file, offset, r.Size-offset)
		return nil
	}
	decoded, err := io.ReadAll(textfile.NewReader(io.NewSectionReader(r.file, 0, r.Size)))
	r.text = io.NewSectionReader(bytes.NewReader(decoded), 0, int64(len(decoded)))
	return err
}

func (r *Recording) readSummary() error {
	tail := make([]byte, min(r.text.Size(), maxMetadataLine))
	if _, err := io.ReadFull(r.from(r.text.Size()-int64(len(tail))), tail); err != nil {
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

// from returns a new reader of the recording's text, starting at an offset.
func (r *Recording) from(offset int64) io.Reader {
	return io.NewSectionReader(r.text, offset, r.text.Size()-offset)
}

// Close releases the file.
func (r *Recording) Close() error { return r.file.Close() }

// TextAt reads the text of the [Line] that had the given offset.
func (r *Recording) TextAt(offset int64) (string, error) {
	if text, ok := r.blocks.lineAt(r.text, offset); ok {
		return strings.TrimSpace(text), nil
	}
	in := lineReaders.Get().(*bufio.Reader)
	defer lineReaders.Put(in)
	in.Reset(r.from(offset))
	text, err := in.ReadString('\n')
	return strings.TrimSpace(text), err
}

var lineReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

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
		s.Add(op.Direction, op.State, op.IsStatement())
	}
	return s, nil
}
