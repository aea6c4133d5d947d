// Package idempotency makes it safe to retry a request: of all requests with one key, to any process that
// writes the log, one is decided and the others get its answer. Start with [Keys.Once].
//
// Three things make a key decide once. The log refuses a second record with the key's hash, so only one
// decision is ever given. A run locks its key before its first write effect, so only one run changes the
// outside; a run that dies before that leaves nothing, and its retry simply runs. And a retry reads the
// first answer back from the journal, or from an encrypted mark if there is no journal.
package idempotency
