// Package engine runs a rule or a Go function with live effects, and records the run.
//
// Start with [Engine.Do]. A [Worker] runs the rule and adds the finished run to a [Pending], and a
// [Committer] makes that durable. [Resumer] continues a paused run, and [Func] runs a Go function.
//
// # Order of durability
//
// A process can die at any moment, so each of these steps is durable before the next begins:
//
//  1. Before its first write effect, a run stores a marker, which says "a run began to write".
//  2. When the run has ended, its journal is stored.
//  3. The record, which names the journal by hash, is appended to the log.
//  4. The marker is removed and the caller gets the result.
//
// A crash after step 1 leaves a marker with no record, which verification reports. A crash after step 2 also
// leaves a journal that no record names (an orphan), which erasure can find. A crash after step 3 leaves a
// marker that the journal or record names, which is ignored. So every record has its journal, every result
// has its record, and a run that may have changed the outside world leaves a record or a marker.
//
// # Group commit
//
// An fsync costs far more than a run, so runs share them. A Pending collects many finished runs, and steps 2
// and 3 then take one sync each for all of them. No caller is answered until its whole group is durable.
// Concurrent callers that commit one run each share syncs too, because the log batches their appends.
//
// Packages batch and idempotency build on this one. They take part in a run through [Attempt] and [Key].
package engine
