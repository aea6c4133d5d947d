package redis

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
)

const (
	maxLine   = 1 << 20 // of a status, an error or an inline command
	maxDepth  = 1000
	maxValues = 1 << 20 // that are kept of one message, since each takes many times its size on the wire
	// The first few values of a message say what it is, so they are kept under any limit if they are short.
	leadingValues = 4
	shortValue    = 256
	// maxIdleBuffer is the largest buffer that a connection keeps between messages.
	maxIdleBuffer = 64 << 10
)

// The reasons why a part of a message was not kept.
const (
	omittedTooLarge = "too-large"
	omittedLost     = "lost"
)

// An omission stands for the end of a message, which was not kept. The zero value is for a whole message.
type omission struct {
	why    string
	sha256 string // of what was too large, in hex
}

func maxBody(limits recording.Limits) int64 { return cmp.Or(limits.MaxBody, httpmsg.DefaultMaxBody) }

// A scanner finds where each message of one stream ends, however the stream is cut into pieces. It keeps a message's
// values until one would pass the limit, and only a hash of those that follow.
type scanner struct {
	limit    int64
	commands bool // the stream is a client's

	kept    []byte
	line    []byte  // the start of a line whose end has not come
	open    []int64 // how many values each open aggregate still lacks
	left    int64   // how many bytes the current string still lacks, with its line end
	size    int64   // of the current string
	valueAt int     // where the current value starts in kept
	values  int
	inline  bool
	sawNew  bool // some value had a type that only RESP3 has
	omitted string
	rest    hash.Hash
}

// A message is what a scanner kept of one.
type message struct {
	wire    string
	inline  bool
	omitted omission
}

// started reports whether a message has begun and not been taken.
func (s *scanner) started() bool { return s.values > 0 || len(s.line) > 0 }

// scan consumes data up to the end of a message, and returns what follows. If done is true, call take next.
func (s *scanner) scan(data []byte) (rest []byte, done bool, err error) {
	for len(data) > 0 && !done && err == nil {
		if s.left > 0 {
			data, done, err = s.scanString(data)
		} else {
			data, done, err = s.scanLine(data)
		}
	}
	return data, done, err
}

func (s *scanner) scanString(data []byte) (rest []byte, done bool, _ error) {
	n := min(s.left, int64(len(data)))
	for i := max(0, s.left-int64(len(crlf))); i < n; i++ {
		if data[i] != crlf[int64(len(crlf))-(s.left-i)] {
			return nil, false, errors.New("a string is longer than its length says")
		}
	}
	s.keep(data[:n])
	s.left -= n
	return data[n:], s.left == 0 && s.endValue(), nil
}

func (s *scanner) scanLine(data []byte) (rest []byte, done bool, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	whole := end > 0
	if !whole {
		end = len(data)
	}
	if len(s.line)+end > maxLine {
		return nil, false, fmt.Errorf("a line is longer than %d bytes", maxLine)
	}
	line := data[:end]
	if !whole || len(s.line) > 0 {
		s.line = append(s.line, line...)
		line = s.line
	}
	if whole {
		done, err = s.startValue(line)
		s.line = s.line[:0]
	}
	return data[end:], done, err
}

// startValue reads the first line of a value, and reports whether that ends the message.
func (s *scanner) startValue(line []byte) (done bool, _ error) {
	k := kind(line[0])
	if s.commands && s.values == 0 && k != array {
		s.inline = true
		s.values++
		s.keep(line)
		return true, nil
	}
	if len(line) < len("_\r\n") || bytes.IndexByte(line, '\r') != len(line)-len(crlf) {
		return false, errors.New("a line does not end with CR LF")
	}
	size, err := sizeOf(k, line[1:len(line)-len(crlf)])
	if err != nil {
		return false, err
	}
	if s.commands && s.values > 0 && (k != bulk || size < 0) {
		return false, errors.New("an argument of a command is not a string")
	}
	s.sawNew = s.sawNew || k != bulk && k.onlyInRESP3()
	s.admit(line, k, size)
	switch {
	case k.hasLength() && size >= 0:
		s.size = size
		s.left = size + int64(len(crlf))
		return false, nil
	case !k.isAggregate() || k.itemCount(size) <= 0:
		return s.endValue(), nil
	case len(s.open) == maxDepth:
		return false, fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	s.open = append(s.open, k.itemCount(size))
	return false, nil
}

// sizeOf checks the text of a value's first line, and returns the length or the count that it gives, if any.
func sizeOf(k kind, text []byte) (int64, error) {
	switch {
	case k.hasLength(), k.isAggregate():
		size, ok := parseLength(text)
		if !ok || size < 0 && k != bulk && k != array {
			return 0, errors.New("a length is not a plain number")
		}
		return size, nil
	case k == null && len(text) > 0, k == boolean && string(text) != "t" && string(text) != "f":
		return 0, errors.New("a null or a boolean is misspelled")
	case k == status, k == failure, k == integer, k.onlyInRESP3():
		return 0, nil
	}
	return 0, errors.New("a value starts with a byte that is no type of RESP")
}

// admit decides whether the value that starts with line is kept, and consumes the line.
func (s *scanner) admit(line []byte, k kind, size int64) {
	need := int64(len(line))
	if k.hasLength() {
		need += size
	}
	s.values++
	s.valueAt = len(s.kept)
	leading := s.values <= leadingValues && need <= shortValue
	if s.omitted == "" && !leading && (int64(len(s.kept))+need > s.limit || s.values > maxValues) {
		s.omitted = omittedTooLarge
		s.rest = sha256.New()
	}
	s.keep(line)
}

func (s *scanner) keep(data []byte) {
	switch s.omitted {
	case "":
		s.kept = append(s.kept, data...)
	case omittedTooLarge:
		s.rest.Write(data)
	}
}

// endValue closes each aggregate that a value completes, and reports whether the message has ended.
func (s *scanner) endValue() bool {
	for last := len(s.open) - 1; last >= 0; last-- {
		s.open[last]--
		if s.open[last] > 0 {
			return false
		}
		s.open = s.open[:last]
	}
	return true
}

// skip passes over size lost bytes if they all lie in one long string, where they can hide no message. done is as for
// scan.
func (s *scanner) skip(size int64) (skipped, done bool) {
	if size <= 0 || size > s.left || s.size <= shortValue {
		return false, false
	}
	s.kept = s.kept[:s.valueAt]
	s.omitted = omittedLost
	s.left -= size
	return true, s.left == 0 && s.endValue()
}

// take returns the message that has ended.
func (s *scanner) take() message {
	m := message{wire: string(s.kept), inline: s.inline, omitted: omission{why: s.omitted}}
	if s.omitted == omittedTooLarge {
		m.omitted.sha256 = hex.EncodeToString(s.rest.Sum(nil))
	}
	s.reset()
	return m
}

// reset forgets the current message.
func (s *scanner) reset() {
	*s = scanner{limit: s.limit, commands: s.commands, sawNew: s.sawNew, kept: reuse(s.kept), open: s.open[:0]}
}

// reuse returns buf emptied, unless it is too large to hold on to.
func reuse(buf []byte) []byte {
	if cap(buf) > maxIdleBuffer {
		return nil
	}
	return buf[:0]
}
