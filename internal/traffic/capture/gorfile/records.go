package gorfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"
)

// The kinds of record.
const (
	request  = '1'
	response = '2'
	replayed = '3' // the answer of a server that GoReplay sent the request to again
)

// A record is a line "KIND ID NANOSECONDS [LATENCY]", a message as it was on the
// wire, and then a line end and the separator.
const separator = "🐵🙈🙉\n"

const maxRecordLine = 112

// parseLine reads the line that starts a record, and returns its size. That is 0 if text starts with none.
func parseLine(text []byte) (rec record, size int) {
	line, _, ended := bytes.Cut(text[:min(len(text), maxRecordLine)], []byte("\n"))
	fields := strings.Split(strings.TrimSuffix(string(line), "\r"), " ")
	if !ended || len(fields) < 3 || len(fields) > 4 || len(fields[0]) != 1 || line[0] < request || line[0] > replayed {
		return record{}, 0
	}
	var numbers [2]int64 // the time and the latency
	for i, field := range fields[2:] {
		var err error
		if numbers[i], err = strconv.ParseInt(field, 10, 64); err != nil {
			return record{}, 0
		}
	}
	rec = record{kind: line[0], id: fields[1], start: time.Unix(0, numbers[0])}
	rec.end = rec.start.Add(time.Duration(max(numbers[1], 0)))
	rec.timed = rec.start.After(earliest)
	return rec, len(line) + 1
}

type record struct {
	kind       byte
	id         string
	start, end time.Time
	// timed is false for a response whose line, as in early versions, has only a duration.
	timed   bool
	message []byte
	cut     bool // by the end of the file or the size limit
}

// earliest is before any time that GoReplay could have written, and after any duration.
var earliest = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// epoch converts a record's start back into a duration, for a record that is not timed.
var epoch = time.Unix(0, 0)

// readRecord keeps at most about limit bytes of the message. It returns io.EOF at the end of a file that is not
// truncated. With any other error it may return a part of a record.
func readRecord(r *bufio.Reader, limit int64) (*record, error) {
	start, err := r.Peek(maxRecordLine)
	first, size := parseLine(start)
	switch {
	case size > 0:
	case len(bytes.TrimSpace(start)) > 0 && errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return nil, err
	default:
		return nil, errors.New("a record does not start with its kind, id and time")
	}
	rec := &first
	_, _ = r.Discard(size) // cannot fail: the bytes are buffered

	for lineStart := true; ; {
		line, err := r.ReadSlice('\n')
		if lineStart && string(line) == separator {
			if endsRecord(r) {
				rec.message = bytes.TrimSuffix(rec.message, []byte("\n"))
				return rec, nil
			}
			line = []byte(separator) // looking ahead may have moved the buffer
		}
		rec.cut = int64(len(rec.message)) > limit
		if !rec.cut {
			rec.message = append(rec.message, line...)
		}
		lineStart = err == nil
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			rec.cut = true
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return rec, err
		}
	}
}

// endsRecord distinguishes a separator from the same bytes in a body, which GoReplay does not escape.
func endsRecord(r *bufio.Reader) bool {
	next, err := r.Peek(maxRecordLine)
	return Detect(next) || err != nil && !bytes.Contains(bytes.TrimSpace(next), []byte("\n"))
}
