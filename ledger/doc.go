// Package ledger keeps an audit log, which is an append-only hash chain of records, and a store of attachments,
// which are bytes under their SHA-256.
//
// Start with [OpenFile], then [Log.Append] and [Log.Scan]. For attachments, see [OpenDir] and [Log.AppendWith]. A
// record is one line of canonical JSON. This package owns four of its members (format, kind, prev_sha256 and
// timestamp) and gives the others no meaning, so records of any kind verify.
//
// A chain shows that no record before its head was changed, dropped or moved. It cannot show that its tail was not
// cut off or rewritten: for that, keep the head's hash somewhere else and look for it with [Log.Find].
//
// A store also keeps marks, which are small named values beside the attachments; see [MarkStore].
//
// To keep a log somewhere else, implement [Backend] and pass it to [NewLog]. To keep attachments somewhere else,
// implement [Store]. The packages postgres and s3 are examples of each.
package ledger
