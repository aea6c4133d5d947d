package ledger

import "context"

// Removal deletes attachments from a store without ever making a writer wait.
//
// The danger is a race with a writer, which stores an attachment first and appends the record that names it
// afterwards. Between the two steps the attachment looks unused. A Removal avoids the race as read-copy-update
// does:
//
//  1. [Store.BeginRemoval] takes a snapshot, which includes every attachment that was put before the call.
//  2. It waits for a grace period, until every writer that may have put something in the snapshot is closed.
//     Their records are then in the log, or never will be.
//  3. Writers that open meanwhile put everything in new packs, outside the snapshot, even if the store already has
//     the same bytes. So they never depend on the snapshot.
//  4. The caller reads the log, which now has every record that needs the snapshot, and calls Remove. That copies
//     what is kept to new packs, makes those durable, and then deletes the old packs. A reader that finds a pack
//     gone lists the packs again.
//
// A Removal is not safe for concurrent use.
type Removal interface {
	// Walk is [Store.Walk] for the snapshot.
	Walk(ctx context.Context, visit func(hash Digest, data []byte) error) error
	// Remove durably deletes the snapshot's copies of the selected attachments, and anything that killed writers
	// left unfinished. If it is interrupted, the other attachments are intact. It may be called more than once.
	Remove(ctx context.Context, selected func(hash Digest) bool) error
	// Close lets the next removal begin.
	Close() error
}
