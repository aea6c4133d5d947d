package ledger

import (
	"bufio"
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"

	"github.com/reprise/reprise/internal/durable"
)

// landmark says that the last record before offset, which follows a line end, is head.
type landmark struct {
	offset int64
	head   Position
}

// holds checks a landmark against the file. In a sound chain a record's hash fixes its line.
func (m landmark) holds(f io.ReaderAt, size int64) bool {
	if m.offset <= 0 || m.offset > size {
		return false
	}
	var end [1]byte
	if readAt(f, end[:], m.offset-1) != nil || end[0] != '\n' {
		return false
	}
	raw, err := lastContent(f, m.offset)
	return err == nil && Sum(raw) == m.head.Hash
}

// fileEnd is how a log file ends.
type fileEnd struct {
	landmark          // at the last line end
	head     Position // also counts a whole record that lacks its line end
	size     int64    // where the next line goes
	open     bool     // a line end is needed first
	torn     []byte   // what lies beyond size
	hinted   int64    // the offset of the hint that was used
}

// findEnd reads the last record and works out its line, counting from known or
// from the hint if one of them holds. The caller has the lock.
func (b *fileLog) findEnd(f *durable.File, known landmark) (end fileEnd, err error) {
	info, err := f.Stat()
	if err != nil {
		return end, err
	}
	end.size = info.Size()
	if known.offset == end.size && known.holds(f, end.size) {
		end.landmark, end.head = known, known.head
		return end, nil
	}
	tail, err := lineBefore(f, end.size)
	if err != nil {
		return end, err
	}
	whole := end.size - int64(len(tail))
	if whole-known.offset > hintEvery || !known.holds(f, whole) {
		known = readHint(b.path)
		if !known.holds(f, whole) {
			known = landmark{}
		}
		end.hinted = known.offset
	}
	if end.landmark, err = countFrom(f, known, whole); err != nil {
		return end, err
	}
	end.head = end.landmark.head

	if whole == 0 {
		tail = bytes.TrimPrefix(tail, []byte(byteOrderMark))
	}
	if raw := content(tail); raw == nil {
		end.open = len(tail) > 0
	} else if r, err := ParseRecord(end.head.Line+1, raw); err == nil {
		end.head, end.open = r.Position, true
	} else if len(raw) <= MaxRecordSize && torn(tail, end.head.Line == 0) {
		end.torn = tail
		end.size -= int64(len(tail))
	} else {
		return end, err
	}
	return end, nil
}

// countFrom moves a landmark forward to offset, which follows a line end.
func countFrom(f io.ReaderAt, from landmark, offset int64) (landmark, error) {
	raw, err := lastContent(f, offset)
	if err != nil || raw == nil {
		return landmark{offset: offset}, err
	}
	start := from.offset
	if start == 0 {
		start = markLength(f)
	}
	r := bufio.NewReaderSize(io.NewSectionReader(f, start, offset-start), int(min(offset-start, 64<<10)))
	lines, _, err := skipLines(r, math.MaxInt64)
	if err != nil {
		return landmark{}, err
	}
	last, err := ParseRecord(from.head.Line+lines, raw)
	return landmark{offset, last.Position}, err
}

// markLength returns the length of the file's byte-order mark.
func markLength(f io.ReaderAt) int64 {
	var start [len(byteOrderMark)]byte
	if readAt(f, start[:], 0) == nil && string(start[:]) == byteOrderMark {
		return int64(len(start))
	}
	return 0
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
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if raw := content(line); raw != nil {
			return raw, nil
		}
	}
	return nil, nil
}

// hintEvery bounds the bytes whose lines an append has to count.
const hintEvery = 256 << 10

const hintLayout = "reprise-hint 1 %020d %020d %s"

func (m landmark) text() []byte {
	text := fmt.Appendf(nil, hintLayout, m.offset, m.head.Line, m.head.Hash)
	return fmt.Appendf(text, " %08x\n", crc32.ChecksumIEEE(text))
}

// readHint returns the zero landmark if the hint is absent or not whole.
func readHint(logPath string) landmark {
	text, err := os.ReadFile(logPath + ".hint")
	if err != nil {
		return landmark{}
	}
	return parseLandmark(text)
}

// parseLandmark returns the zero landmark for text that is not whole.
func parseLandmark(text []byte) landmark {
	var m landmark
	var hash string
	if _, err := fmt.Sscanf(string(text), hintLayout, &m.offset, &m.head.Line, &hash); err != nil {
		return landmark{}
	}
	if m.head.Hash.UnmarshalText([]byte(hash)) != nil || !bytes.Equal(m.text(), text) {
		return landmark{}
	}
	return m
}

// writeHint neither syncs nor reports failure: a hint is checked before it is used.
func writeHint(logPath string, m landmark) {
	f, err := durable.OpenFile(logPath+".hint", os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return
	}
	defer f.Close()
	text := m.text()
	if _, err := f.WriteAt(text, 0); err == nil {
		_ = f.Truncate(int64(len(text)))
	}
}
