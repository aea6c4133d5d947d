package ledger

import "context"

// Removal takes attachments out of a store without ever making a writer wait. It works as
// read-copy-update does: on a snapshot of the store, after a grace period.
//
// The snapshot has all that was put before [Store.BeginRemoval] was called. The writers of all that it
// has are closed, so their records are in the log, or never will be. Later writers put everything in
// new packs, which are no part of the snapshot, even if the store has a copy already. So a caller that
// reads the log after BeginRemoval knows every record that needs a copy in the snapshot.
//
// A Removal is not safe for concurrent use.
type Removal interface {
	// Walk is [Store.Walk] for the snapshot.
	Walk(ctx context.Context, visit func(hash Digest, data []byte) error) error
	// Remove durably takes the snapshot's copies of the doomed attachments, and what killed writers left
	// unfinished. If it is interrupted, the others are intact. It may be called more than once.
	Remove(ctx context.Context, doomed func(hash Digest) bool) error
	// Close lets the next removal begin.
	Close() error
}
