package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"slices"
)

// MaxOffset is the last offset at which an entry can begin and still be indexed.
const MaxOffset = math.MaxUint32

// key returns the first four bytes of an entry's hash followed by its offset. Several entries may share those four
// bytes, so the caller must check the entry itself.
func key(hash *Hash, offset int64) uint64 { return uint64(prefix(hash))<<32 | uint64(offset) }

func prefix(hash *Hash) uint32 { return binary.BigEndian.Uint32(hash[:]) }

// Table is an index in memory. The zero Table is empty. It is not safe for concurrent use.
type Table struct {
	keys   []uint64
	sorted int // how many of keys are in order
}

// Add notes that an entry begins at offset.
func (t *Table) Add(hash *Hash, offset int64) { t.keys = append(t.keys, key(hash, offset)) }

// Len returns the number of entries.
func (t *Table) Len() int { return len(t.keys) }

// Reset empties t and keeps its memory.
func (t *Table) Reset() {
	t.keys = t.keys[:0]
	t.sorted = 0
}

// Find appends the offsets at which an entry with the given hash may begin.
func (t *Table) Find(offsets []int64, hash *Hash) []int64 {
	const maxUnsorted = 4096
	if len(t.keys)-t.sorted > maxUnsorted {
		t.sort()
	}
	want := prefix(hash)
	i, _ := slices.BinarySearch(t.keys[:t.sorted], key(hash, 0))
	for ; i < t.sorted && uint32(t.keys[i]>>32) == want; i++ {
		offsets = append(offsets, int64(uint32(t.keys[i])))
	}
	for _, k := range t.keys[t.sorted:] {
		if uint32(k>>32) == want {
			offsets = append(offsets, int64(uint32(k)))
		}
	}
	return offsets
}

func (t *Table) sort() {
	slices.Sort(t.keys)
	t.sorted = len(t.keys)
}

const (
	indexMagic = "reprise-index 1\n"
	indexHead  = len(indexMagic) + 8 + 4 // with the pack's size and the number of keys
)

// fanBits is how many leading bits pick a bucket, which then has 128 to 256 keys.
func fanBits(count uint32) int { return bits.Len32(count >> 8) }

// Encode returns the index file for a pack of the given size.
func (t *Table) Encode(packSize int64) []byte {
	t.sort()
	fan := fanBits(uint32(len(t.keys)))
	b := make([]byte, 0, indexHead+4<<fan+8*len(t.keys)+4)
	b = append(b, indexMagic...)
	b = binary.BigEndian.AppendUint64(b, uint64(packSize))
	b = binary.BigEndian.AppendUint32(b, uint32(len(t.keys)))
	end := 0
	for bucket := range uint64(1) << fan {
		for end < len(t.keys) && t.keys[end]>>(64-fan) == bucket {
			end++
		}
		b = binary.BigEndian.AppendUint32(b, uint32(end))
	}
	for _, k := range t.keys {
		b = binary.BigEndian.AppendUint64(b, k)
	}
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// ErrBadIndex means that an index must be rebuilt from its pack.
var ErrBadIndex = errors.New("the pack's index is damaged")

// Index is the fan-out table of an index file. With it, one read finds a hash. It never changes.
type Index struct {
	ends []uint32 // of each bucket, counted in keys
}

// ReadIndex reads the fan-out table from f, the index of a pack of the given size.
func ReadIndex(f File, packSize int64) (*Index, error) {
	// There is at most one bucket for every 128 keys, so this many bytes include the whole table.
	head := make([]byte, min(f.Size(), int64(indexHead)+4+f.Size()/256))
	if n, err := f.ReadAt(head, 0); n < len(head) {
		return nil, err
	}
	if len(head) < indexHead || !bytes.HasPrefix(head, []byte(indexMagic)) {
		return nil, ErrBadIndex
	}
	if binary.BigEndian.Uint64(head[len(indexMagic):]) != uint64(packSize) {
		return nil, ErrBadIndex
	}
	count := binary.BigEndian.Uint32(head[indexHead-4:])
	buckets := int64(1) << fanBits(count)
	if f.Size() != int64(indexHead)+4*buckets+8*int64(count)+4 {
		return nil, ErrBadIndex
	}
	x := &Index{ends: make([]uint32, buckets)}
	_, err := binary.Decode(head[indexHead:], binary.BigEndian, x.ends)
	if err != nil || !slices.IsSorted(x.ends) || x.ends[buckets-1] != count {
		return nil, ErrBadIndex
	}
	return x, nil
}

// Find is [Table.Find] for the index file r.
func (x *Index) Find(offsets []int64, r io.ReaderAt, hash *Hash) ([]int64, error) {
	want := prefix(hash)
	bucket := uint64(want) * uint64(len(x.ends)) >> 32
	var start uint32
	if bucket > 0 {
		start = x.ends[bucket-1]
	}
	keys := make([]byte, 8*int64(x.ends[bucket]-start))
	if _, err := r.ReadAt(keys, int64(indexHead+4*len(x.ends))+8*int64(start)); err != nil {
		return offsets, err
	}
	for k := range slices.Chunk(keys, 8) {
		if binary.BigEndian.Uint32(k) == want {
			offsets = append(offsets, int64(binary.BigEndian.Uint32(k[4:])))
		}
	}
	return offsets, nil
}

// CheckIndex reads a whole index file and checks its checksum.
func CheckIndex(f File) error {
	_, err := readChecked(f)
	return err
}

func readChecked(f File) ([]byte, error) {
	text := make([]byte, f.Size())
	if n, err := f.ReadAt(text, 0); n < len(text) {
		return nil, err
	}
	end := len(text) - 4
	if end < 0 || binary.BigEndian.Uint32(text[end:]) != crc32.Checksum(text[:end], castagnoli) {
		return nil, ErrBadIndex
	}
	return text, nil
}

// eachIndexed checks the whole index of a pack of the given size, and then calls visit with each hash prefix in it.
func eachIndexed(f File, packSize int64, visit func(prefix uint32)) error {
	text, err := readChecked(f)
	if err != nil {
		return err
	}
	x, err := ReadIndex(MemoryFile(text), packSize)
	if err != nil {
		return err
	}
	for k := range slices.Chunk(text[indexHead+4*len(x.ends):len(text)-4], 8) {
		visit(binary.BigEndian.Uint32(k))
	}
	return nil
}
