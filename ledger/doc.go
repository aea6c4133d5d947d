// Package ledger keeps an audit log, which is an append-only hash chain of
// records, and a store of attachments, which are bytes under their SHA-256.
//
// Start with [OpenFile], then [Log.Append] and [Log.Scan]. For attachments, see
// [OpenDir] and [Log.AppendWith]. A record is one line of canonical JSON. This
// package owns four of its members (format, kind, prev_sha256 and timestamp) and
// gives the others no meaning, so records of any kind verify.
//
// A chain shows that no record before its head was changed, dropped or moved.
// It cannot show that its tail was not cut off or rewritten: for that, keep the
// head's hash somewhere else and look for it with [Log.Find].
package ledger
