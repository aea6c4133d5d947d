// Package marks defines the marks that runs leave beside a log's attachments, and what they show.
//
// A mark is a small named object in a [ledger.MarkStore]. Markers, claims and tombstones stand for
// runs that have no record: see [Unrecorded]. Other marks tie a store to its log ([Bind]) and remember
// that log's last known head, so that [Heads.Judge] can tell that the log was cut short or rewritten.
package marks
