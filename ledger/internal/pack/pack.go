// Package pack is what all stores share: the format of a file that holds many attachments, its index, and the
// search for an attachment among such files. To read, start with [NewCatalog]; to write, with [Append] or
// [NewBuilder].
//
// A file for each attachment would cost a sync and an inode for each run. So attachments are appended to packs, and
// only those that are put singly are "loose", in a file named by their hash. A pack is [Magic] and then entries:
//
//	SHA-256 of data (32 bytes) | length of data (4) | CRC-32C of those two (4) | data
//
// The checksum lets a reader find the next entry after damage, so one bad byte loses one attachment. Integers are
// big-endian.
//
// A pack gets an index when it stops growing. Like Git's, the index is a sorted list of keys behind a fan-out
// table, so that one read finds a hash:
//
//	"reprise-index 1\n" | size of the pack (8) | number of keys (4) | end of each bucket (4 each) |
//	keys (8 each) | CRC-32C of all that (4)
//
// A key is the first four bytes of a hash and the offset of its entry. So an index only gives candidates, and the
// data is always checked against the full hash. An index is never needed: if it is absent or damaged, the pack is
// read through and indexed in memory.
//
// A [Catalog] knows the packs of a store. A [Reader] looks attachments up in it, and reads ahead, since they are
// mostly wanted in the order in which they were written.
package pack

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
)

// Magic begins every pack.
const Magic = "reprise-pack 1\n"

// HeaderSize is the length of what precedes an entry's data: its SHA-256, its
// length, and a CRC-32C of those two.
const HeaderSize = sha256.Size + 4 + 4

// MaxSize is the length of the largest attachment.
const MaxSize = math.MaxInt32 - HeaderSize

// Hash is the SHA-256 of an attachment.
type Hash = [sha256.Size]byte

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Append appends the entry for data, which has the given hash and at most [MaxSize] bytes.
func Append(dst []byte, hash Hash, data []byte) []byte {
	return append(AppendHeader(dst, hash, len(data)), data...)
}

// AppendHeader appends the [HeaderSize] bytes that come before data of the given hash and size.
func AppendHeader(dst []byte, hash Hash, size int) []byte {
	start := len(dst)
	dst = append(dst, hash[:]...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(size))
	return binary.BigEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// Header reads the header at the start of b. ok is false if it is cut short or damaged.
func Header(b []byte) (hash *Hash, size int, ok bool) {
	if len(b) < HeaderSize {
		return nil, 0, false
	}
	const checksumAt = HeaderSize - 4
	if crc32.Checksum(b[:checksumAt], castagnoli) != binary.BigEndian.Uint32(b[checksumAt:]) {
		return nil, 0, false
	}
	n := binary.BigEndian.Uint32(b[sha256.Size:])
	return (*Hash)(b), int(n), n <= MaxSize
}

// HasValidHeader reports whether b begins with an undamaged header.
func HasValidHeader(b []byte) bool {
	_, _, ok := Header(b)
	return ok
}

// Cut splits the first entry off b without checking it. ok is false if b holds no whole entry.
func Cut(b []byte) (hash *Hash, data, rest []byte, ok bool) {
	if len(b) < HeaderSize {
		return nil, nil, nil, false
	}
	end := HeaderSize + uint64(binary.BigEndian.Uint32(b[sha256.Size:]))
	if end > uint64(len(b)) {
		return nil, nil, nil, false
	}
	return (*Hash)(b), b[HeaderSize:end:end], b[end:], true
}

// State says what a [Span] of a pack is.
type State uint8

// The states of a span.
const (
	Whole   State = iota // an entry with a valid header; its data has not been checked
	Damaged              // bytes between entries that hold no valid header
	Torn                 // the end of the pack, which its writer has not finished
)

// Span is a part of a pack.
type Span struct {
	State      State
	Hash       Hash // the span's first bytes, which are a hash unless they are damaged
	Start, End int64
}

// Scanner reads a pack from start to end. It skips damage by looking for the next valid header.
type Scanner struct {
	r        io.ReaderAt
	at, size int64
	buffer   []byte
	start    int64 // of buffer
}

// newScanner reads r from the entry at offset from, up to size.
func newScanner(r io.ReaderAt, from, size int64) *Scanner {
	return &Scanner{r: r, at: max(from, int64(len(Magic))), size: size}
}

// next returns the span that begins at s.at, and moves past it. If there is no valid header at s.at, it tries each
// following byte until it finds one.
func (s *Scanner) next() (Span, error) {
	span := Span{State: Torn, Start: s.at, End: s.size}
	for at := s.at; at+HeaderSize <= s.size; at++ {
		b, err := s.Bytes(at, at+HeaderSize)
		if err != nil {
			return Span{}, err
		}
		_, size, ok := Header(b)
		if at == s.at {
			span.Hash = Hash(b)
		}
		if !ok {
			span.State = Damaged
			continue
		}
		end := at + HeaderSize + int64(size)
		if at > s.at {
			// The damage ends at this header, whose entry is the next span.
			span.End = at
		} else if end <= s.size {
			span.State = Whole
			span.End = end
		}
		break
	}
	s.at = span.End
	return span, nil
}

var errCutShort = errors.New("the file became shorter while it was being read")

// Bytes returns a part of the pack, which is valid until the next call of any method.
func (s *Scanner) Bytes(start, end int64) ([]byte, error) {
	if start < s.start || end > s.start+int64(len(s.buffer)) {
		const readAhead = 1 << 20
		n := max(end-start, min(readAhead, s.size-start))
		if int64(cap(s.buffer)) < n {
			s.buffer = make([]byte, n)
		}
		got, err := s.r.ReadAt(s.buffer[:n], start)
		s.buffer = s.buffer[:got]
		s.start = start
		if int64(got) < end-start {
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
				err = errCutShort
			}
			return nil, err
		}
	}
	return s.buffer[start-s.start : end-s.start], nil
}
