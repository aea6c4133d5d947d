package ledger

import (
	"bufio"
	"bytes"
	"io"
	"math"

	"github.com/reprise/reprise/internal/durable"
)

// A seekPoint pairs a byte offset in a log file with the last record before it. The offset is the start of a line.
// Lines carry no numbers, so without a seekPoint the only way to number one is to count from the start of the file.
type seekPoint struct {
	offset int64
	head   Position
}

// matches reports whether the file still has that record just before that offset. The line number needs no check of
// its own: in a valid chain, a record's hash determines it.
func (p seekPoint) matches(f io.ReaderAt, size int64) bool {
	if p.offset <= 0 || p.offset > size {
		return false
	}
	var end [1]byte
	if readAt(f, end[:], p.offset-1) != nil || end[0] != '\n' {
		return false
	}
	raw, err := lastContent(f, p.offset)
	return err == nil && Sum(raw) == p.head.Hash
}

// fileEnd is how a log file ends.
type fileEnd struct {
	seekPoint             // at the last line end
	head         Position // also counts a whole record that lacks its line end
	size         int64    // where the next line goes
	needsNewline bool     // the last line lacks its line end, so an append must write one first
	torn         []byte   // the torn line after size, if any
	hinted       int64    // the offset of the hint that was used
}

// findEnd reads the last record and works out its line number. It counts lines from known or from the hint file if
// one of them matches the file, and otherwise from the start. The caller holds the lock.
func (b *fileLog) findEnd(f *durable.File, known seekPoint) (end fileEnd, err error) {
	info, err := f.Stat()
	if err != nil {
		return end, err
	}
	end.size = info.Size()
	if known.offset == end.size && known.matches(f, end.size) {
		end.seekPoint = known
		end.head = known.head
		return end, nil
	}
	tail, err := lineBefore(f, end.size)
	if err != nil {
		return end, err
	}
	whole := end.size - int64(len(tail))
	if whole-known.offset > hintEvery || !known.matches(f, whole) {
		known = readHint(b.path)
		if !known.matches(f, whole) {
			known = seekPoint{}
		}
		end.hinted = known.offset
	}
	if end.seekPoint, err = countFrom(f, known, whole); err != nil {
		return end, err
	}
	end.head = end.seekPoint.head

	if whole == 0 {
		tail = trimBOM(tail)
	}
	err = end.addUnterminated(tail)
	return end, err
}

// addUnterminated accounts for the text after the file's last line end, which is blank, a whole record or a torn
// line. Anything else is an error.
func (end *fileEnd) addUnterminated(tail []byte) error {
	raw := content(tail)
	if raw == nil {
		end.needsNewline = len(tail) > 0
		return nil
	}
	r, err := ParseRecord(end.head.Line+1, raw)
	switch {
	case err == nil:
		end.head = r.Position
		end.needsNewline = true
	case len(raw) <= MaxRecordSize && isTorn(tail, end.head.Line == 0):
		end.torn = tail
		end.size -= int64(len(tail))
	default:
		return err
	}
	return nil
}

// countFrom counts the lines between from and offset, which is the start of a line, and returns the seekPoint
// there.
func countFrom(f io.ReaderAt, from seekPoint, offset int64) (seekPoint, error) {
	raw, err := lastContent(f, offset)
	if err != nil || raw == nil {
		return seekPoint{offset: offset}, err
	}
	start := from.offset
	if start == 0 {
		start = bomLength(f)
	}
	r := bufio.NewReaderSize(io.NewSectionReader(f, start, offset-start), int(min(offset-start, 64<<10)))
	lines, _, err := skipLines(r, math.MaxInt64)
	if err != nil {
		return seekPoint{}, err
	}
	last, err := ParseRecord(from.head.Line+lines, raw)
	return seekPoint{offset, last.Position}, err
}

// lineBefore returns the bytes from the last line end before offset up to
// offset. It gives up on a line that is longer than any record.
func lineBefore(f io.ReaderAt, offset int64) ([]byte, error) {
	const longest = MaxRecordSize + 16
	for n := int64(2 << 10); ; n = min(8*n, longest) {
		text := make([]byte, min(n, offset))
		if err := readAt(f, text, offset-int64(len(text))); err != nil {
			return nil, err
		}
		if i := bytes.LastIndexByte(text, '\n'); i >= 0 || n >= offset || n == longest {
			return text[i+1:], nil
		}
	}
}

// lastContent returns the last line that is not blank before offset, which follows a line end.
func lastContent(f io.ReaderAt, offset int64) ([]byte, error) {
	for offset > 0 {
		line, err := lineBefore(f, offset-1)
		if err != nil {
			return nil, err
		}
		offset -= int64(len(line)) + 1
		if offset == 0 {
			line = trimBOM(line)
		}
		if raw := content(line); raw != nil {
			return raw, nil
		}
	}
	return nil, nil
}
