package ledger

import (
	"context"
	"fmt"
	"iter"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// MaxAttachmentSize is the length in bytes of the largest attachment, just under 2 GiB.
const MaxAttachmentSize = pack.MaxSize

// Store holds the attachments of one log, and marks. It is safe for concurrent use, and
// any number of processes may have the same store open. See also [Log.Bind].
type Store interface {
	MarkStore

	// Get returns an attachment, having checked it against its hash. The error
	// matches [ErrMissing] or [ErrDamaged], or else is a failure to read.
	Get(ctx context.Context, hash Digest) ([]byte, error)
	// NewReader returns a reader for one goroutine to get many attachments with.
	NewReader() Reader
	// NewSnapshotReader is NewReader for attachments that were put before this call, such as
	// those that the records of a scan under way name. It may miss later ones. In return, after
	// a few misses, it learns that an attachment is missing without asking the storage.
	NewSnapshotReader() Reader
	// NewWriter never waits for a removal, but one that begins later waits for the writer. Close it
	// once the records that name its attachments are appended, and before waiting for anything else.
	NewWriter(ctx context.Context) (Writer, error)
	// Walk calls visit for every attachment, in no set order and perhaps more
	// than once. data is valid during the call, and nil if it is damaged.
	Walk(ctx context.Context, visit func(hash Digest, data []byte) error) error

	// BeginRemoval waits for other removals, takes a snapshot of the store, and waits for the
	// writers that are open by then. New writers go on meanwhile, and until the removal is closed.
	BeginRemoval(ctx context.Context) (Removal, error)
	// Remove is a whole [Removal] for a list of attachments. It calls choose once the removal has
	// begun; choose may read the store, unmark, and append to the log.
	Remove(ctx context.Context, choose func() ([]Digest, error)) error

	// Close indexes what was packed. What was acknowledged is safe without it.
	Close() error
}

// Reader gets attachments, fastest in the order they were put. It holds nothing
// but memory, which may include attachments removed since it was made. It is
// not safe for concurrent use.
type Reader interface {
	// Get is [Store.Get], except that the result is valid only until the next call.
	Get(ctx context.Context, hash Digest) ([]byte, error)
}

// Writer adds to a store. Each method returns once its work would survive a
// power cut. It is safe for concurrent use.
type Writer interface {
	// Put stores one attachment on its own, once however often it is put. During a
	// removal it adds a copy to a pack instead.
	Put(ctx context.Context, data []byte) (Digest, error)
	// PutBatch adds many attachments to a pack. Concurrent calls, on any of the
	// store's writers, share one sync. The batch is not retained.
	PutBatch(ctx context.Context, batch *Batch) error
	// Mark is [MarkStore.Mark], for whoever holds a writer.
	Mark(ctx context.Context, name string, value []byte) error
	// DuringRemoval reports whether a removal was under way when the writer was opened. If so,
	// what the store has may yet go, and a record may name only what this writer puts.
	DuringRemoval() bool
	Close() error
}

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
