package ledger

import (
	"fmt"
	"iter"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// Batch gathers attachments in memory for [Writer.PutBatch]. The zero Batch is
// empty. It is not safe for concurrent use.
type Batch struct {
	entries []byte // as they are in a pack
	count   int
	err     error
}

// Add copies data into the batch and returns its hash.
func (b *Batch) Add(data []byte) Digest {
	hash := Sum(data)
	if err := checkSize(data); err != nil {
		b.err = err
		return hash
	}
	b.entries = pack.Append(b.entries, hash, data)
	b.count++
	return hash
}

// AddFunc is [Batch.Add] for data that write appends to the slice it is given, which saves a copy.
// If write fails, nothing is added.
func (b *Batch) AddFunc(write func(dst []byte) ([]byte, error)) (Digest, error) {
	start := len(b.entries)
	entries, err := write(append(b.entries, make([]byte, pack.HeaderSize)...))
	if err != nil {
		return Digest{}, err
	}
	data := entries[start+pack.HeaderSize:]
	if err := checkSize(data); err != nil {
		return Digest{}, err
	}
	hash := Sum(data)
	pack.AppendHeader(entries[:start], hash, len(data))
	b.entries = entries
	b.count++
	return hash, nil
}

// Grow makes room for n more bytes, so that a large batch is not copied as it is filled.
func (b *Batch) Grow(n int) { b.entries = heap.Grow(b.entries, n) }

// Len returns the number of attachments in the batch.
func (b *Batch) Len() int { return b.count }

// Size returns the bytes of memory that they take.
func (b *Batch) Size() int { return len(b.entries) }

// Err reports an attachment that was too large to add. PutBatch returns it too.
func (b *Batch) Err() error { return b.err }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { *b = Batch{entries: b.entries[:0]} }

// All yields the attachments in the order they were added.
func (b *Batch) All() iter.Seq2[Digest, []byte] {
	return func(yield func(Digest, []byte) bool) {
		for rest := b.entries; len(rest) > 0; {
			hash, data, after, _ := pack.Cut(rest)
			rest = after
			if !yield(*hash, data) {
				return
			}
		}
	}
}

func checkSize(data []byte) error {
	if len(data) > MaxAttachmentSize {
		return fmt.Errorf("an attachment of %d bytes is over the limit of 2 GiB", len(data))
	}
	return nil
}
