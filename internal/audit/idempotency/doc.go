// Package idempotency makes it safe to retry a request: of all requests with one key, sent to any process
// that writes the log, one is decided and the others get its answer. Start with [Keys.Once].
//
// # Why a key decides once
//
// A run's record has the hash of its key, and the log refuses to append a second record with that hash. Since no
// caller is answered before its record is appended, two processes may race to run one request, but only one can
// give a result. The loser gets the winner's line from the log, and reads the answer back from that run's
// journal, or from an encrypted mark if there is no store. A later retry does the same without running.
//
// That is not enough for a rule that writes, because the loser's payment would already have been made. So before
// its first write effect a run also takes a lock on its key, and then checks the log again. The lock is removed
// only after the record is appended, so a rival always finds one or the other. If a run dies before its first
// write it leaves nothing, and a retry simply runs. If it dies later, nobody knows what it did, and retries get
// [engine.ErrKeyInUse] until the key expires or someone deletes the run's marker.
package idempotency
