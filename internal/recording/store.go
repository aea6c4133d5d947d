package recording

import (
	"crypto/sha256"
	"errors"
	"hash"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

const flushSize = 256 << 10

// spillFrom is the size from which a body becomes an attachment. Each
// costs two syncs, which smaller responses could not afford under load. Tests lower it.
var spillFrom = 1 << 20

// The paths and forms of a recording's attachments, as a tape spells them.
const (
	requestBodyPath  = "args.body"
	responseBodyPath = "result.body"
	formText         = "text"
	formBase64       = "base64"
)

// store appends operations to a recording's file. After one failure it stores
// no more, so the file is always a true beginning of the traffic, with no hole.
type store struct {
	file    *durable.File
	size    int64
	hash    hash.Hash
	summary Summary // of what is in the file
	failure error

	buf      []byte
	buffered []tally
}

type tally struct {
	direction Direction
	state     State
}

func newStore(file *durable.File, header []byte) *store {
	s := &store{file: file, size: int64(len(header)), hash: sha256.New()}
	s.hash.Write(header)
	return s
}

func (s *store) add(op *Operation) {
	if s.failure != nil {
		s.summary.Lost++
		return
	}
	op.Seq = s.summary.Operations() + len(s.buffered) + 1
	start, err := len(s.buf), op.check()
	if err == nil {
		if len(op.Request.Body.Data) < spillFrom && (op.Response == nil || len(op.Response.Body.Data) < spillFrom) {
			s.buf = op.appendJSON(s.buf)
		} else {
			err = s.spill(*op)
		}
	}
	if err != nil {
		s.buf = s.buf[:start]
		s.flush()
		s.fail(err)
		s.summary.Lost++
		return
	}
	s.buf, s.buffered = append(s.buf, '\n'), append(s.buffered, tally{op.Direction, op.State})
	if len(s.buf) >= flushSize {
		s.flush()
	}
}

// spill appends op with its large bodies as attachments. It gives what
// [tape.Entry.Spill] would, without first making several copies of each as JSON.
func (s *store) spill(op Operation) error {
	bodies := []*httpmsg.Body{&op.Request.Body}
	if op.Response != nil {
		op.Response = new(*op.Response)
		bodies = append(bodies, &op.Response.Body)
	}
	var attachments []tape.Attachment
	for i, body := range bodies {
		if len(body.Data) < spillFrom {
			continue
		}
		a := tape.Attachment{Path: []string{requestBodyPath, responseBodyPath}[i], Form: formBase64, SHA256: sha256.Sum256(body.Data), Size: int64(len(body.Data))}
		if utf8.Valid(body.Data) {
			a.Form = formText
		}
		if err := s.attach(a.SHA256, body.Data); err != nil {
			return err
		}
		// One byte holds the body's place, and keeps its chunks on the line.
		attachments, body.Data = append(attachments, a), body.Data[:1]
	}
	line, err := value.Parse(op.appendJSON(nil))
	if err != nil {
		return err
	}
	for _, a := range attachments {
		message, _, _ := strings.Cut(a.Path, ".")
		line = line.With(message, line.Field(message).With("body", value.Value{}))
	}
	entry, err := tape.ParseEntry(value.AppendJSON(nil, line))
	if err != nil {
		return err
	}
	entry.Attachments = attachments
	s.buf, err = entry.AppendJSON(s.buf)
	return err
}

func (s *store) attach(sum [sha256.Size]byte, data []byte) error {
	dir := s.file.Name() + attachmentsSuffix
	path := filepath.Join(dir, Digest(sum).String())
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if _, err := os.Stat(dir); err != nil {
		if err := durable.MkdirAll(dir); err != nil {
			return err
		}
		// Git on Windows would otherwise change line ends, and so hashes.
		if err := durable.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("* -text\n")); err != nil {
			return err
		}
	}
	return durable.WriteFile(path, data)
}

func (s *store) flush() {
	if len(s.buf) == 0 {
		return
	}
	if err := s.write(s.buf); err != nil {
		s.fail(err)
		s.summary.Lost += len(s.buffered)
	} else {
		for _, t := range s.buffered {
			s.summary.count(t.direction, t.state)
		}
	}
	s.buf, s.buffered = s.buf[:0], s.buffered[:0]
}

func (s *store) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// write appends whole lines, or cuts off what it could not finish.
func (s *store) write(lines []byte) error {
	if _, err := s.file.WriteAt(lines, s.size); err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(lines))
	s.hash.Write(lines)
	return nil
}

// end makes the operations durable, and then the line that says they are all there.
func (s *store) end() error {
	last, err := canonical(endLine{endKind, s.summary})
	if err != nil {
		return err
	}
	// A failed write may have left bytes that could not be cut off then.
	if err := s.file.Truncate(s.size); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	if err := s.write(append(last, '\n')); err != nil {
		return err
	}
	return s.file.Sync()
}
