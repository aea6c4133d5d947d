package catalog

import (
	"crypto/sha256"
	"errors"
	"hash"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
)

const flushSize = 256 << 10

// attachFrom is the size from which a part such as a body becomes an attachment. Each
// costs two syncs, which smaller responses could not afford under load. Tests lower it.
var attachFrom = 1 << 20

// appender appends operations to a recording's file. After one failure it stores
// no more, so the file always holds a prefix of the traffic, with nothing missing in between.
type appender struct {
	file    *durable.File
	size    int64
	hash    hash.Hash
	summary recording.Summary // of what is in the file
	failure error

	encoder  recording.Encoder
	buf      []byte  // lines that have not been written yet
	buffered []tally // one for each of those lines
}

type tally struct {
	direction recording.Direction
	state     recording.State
}

func newAppender(file *durable.File, header []byte) *appender {
	s := &appender{file: file, size: int64(len(header)), hash: sha256.New()}
	s.encoder = recording.Encoder{AttachFrom: attachFrom, Attach: s.attach}
	s.hash.Write(header)
	return s
}

// add numbers op and buffers its line. It must have been redacted.
func (s *appender) add(op *recording.Operation) {
	if s.failure != nil {
		s.summary.Lost++
		return
	}
	op.Seq = s.summary.Operations() + len(s.buffered) + 1
	buf, err := s.encoder.Append(s.buf, op)
	if err != nil {
		s.refuse(err)
		return
	}
	s.buf = append(buf, '\n')
	s.buffered = append(s.buffered, tally{op.Direction, op.State})
	if len(s.buf) >= flushSize {
		s.flush()
	}
}

// refuse counts an operation that cannot be stored as lost, after writing those that came before it.
func (s *appender) refuse(why error) {
	s.flush()
	s.fail(why)
	s.summary.Lost++
}

func (s *appender) attach(sum recording.Digest, data []byte) error {
	dir := recording.AttachmentsDir(s.file.Name())
	path := recording.AttachmentPath(s.file.Name(), sum)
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

func (s *appender) flush() {
	if len(s.buf) == 0 {
		return
	}
	if err := s.write(s.buf); err != nil {
		s.fail(err)
		s.summary.Lost += len(s.buffered)
	} else {
		for _, t := range s.buffered {
			s.summary.Add(t.direction, t.state)
		}
	}
	s.buf = s.buf[:0]
	s.buffered = s.buffered[:0]
}

func (s *appender) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// write appends whole lines, or cuts off what it could not finish.
func (s *appender) write(lines []byte) error {
	if _, err := s.file.WriteAt(lines, s.size); err != nil {
		return errors.Join(err, s.file.Truncate(s.size))
	}
	s.size += int64(len(lines))
	s.hash.Write(lines)
	return nil
}

// end makes the operations durable, and then the line that says they are all there.
func (s *appender) end() error {
	last, err := s.summary.Line()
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
	if err := s.write(last); err != nil {
		return err
	}
	return s.file.Sync()
}
