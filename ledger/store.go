package ledger

import (
	"context"

	"github.com/reprise/reprise/ledger/internal/pack"
)

// MaxAttachmentSize is the length in bytes of the largest attachment, just under 2 GiB.
const MaxAttachmentSize = pack.MaxSize

// Store holds the attachments of one log, and marks. It is safe for concurrent use, and
// any number of processes may have the same store open. See also [Log.Bind].
//
// A store that may be unable to delete permanently, such as a bucket that keeps old versions, should also have
// the method
//
//	CheckRemoval(ctx context.Context) error
//
// which returns an error unless a [Removal] would be permanent. An erasure calls it first, even in a dry run, so it
// must work on a store that is open only for reading. A store that wraps another should forward it.
type Store interface {
	MarkStore

	// Get returns an attachment, having checked it against its hash. The error
	// matches [ErrMissing] or [ErrDamaged], or else is a failure to read.
	Get(ctx context.Context, hash Digest) ([]byte, error)
	// NewReader returns a reader for one goroutine to get many attachments with.
	NewReader() Reader
	// NewSnapshotReader is NewReader for attachments that were put before this call, such as those named by the
	// records of a scan in progress. It may miss later ones. In return, after a few misses it builds an index in
	// memory, and then reports a missing attachment without any I/O.
	NewSnapshotReader() Reader
	// NewWriter opens a writer. It never waits for a removal, but a removal that begins later waits for the writer.
	// So close it as soon as the records that name its attachments are appended, and before waiting for anything
	// else.
	NewWriter(ctx context.Context) (Writer, error)
	// Walk calls visit for every attachment, in no set order and perhaps more
	// than once. data is valid during the call, and nil if it is damaged.
	Walk(ctx context.Context, visit func(hash Digest, data []byte) error) error

	// BeginRemoval waits for other removals, takes a snapshot of the store, and waits for the
	// writers that are open by then. New writers go on meanwhile, and until the removal is closed.
	BeginRemoval(ctx context.Context) (Removal, error)
	// Remove begins a [Removal], deletes the attachments that choose returns, and closes the removal. choose may
	// read the store, call Unmark, and append to the log.
	Remove(ctx context.Context, choose func() ([]Digest, error)) error

	// Close writes the indexes of the open packs. Acknowledged attachments are safe even if it is never called.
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
	// Put stores an attachment loose, in a file or object of its own, so the same bytes are stored only once.
	// During a removal it adds them to a pack instead.
	Put(ctx context.Context, data []byte) (Digest, error)
	// PutBatch adds many attachments to a pack. Concurrent calls, on any of the
	// store's writers, share one sync. The batch is not retained.
	PutBatch(ctx context.Context, batch *Batch) error
	// Mark is [MarkStore.Mark] for a caller that already has a writer open.
	Mark(ctx context.Context, name string, value []byte) error
	// DuringRemoval reports whether a removal was in progress when the writer was opened. If so, any attachment
	// already in the store may still be deleted, and a new record may name only what this writer puts.
	DuringRemoval() bool
	Close() error
}
