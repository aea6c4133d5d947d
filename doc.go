// Package reprise runs rules and Go functions with an audit trail, and replays them.
//
//	program + input + tape -> output
//
// [Run] runs a rule from package rule with live effects, stores its journal and
// appends its record to a log from package ledger. An [Engine] does that many times,
// and a [Func] does it for a Go function. [Resume] continues a paused run. All of them
// return a result only once its record is durable.
//
// [Verify] checks a log and its attachments, [Replay] reproduces its runs without
// live effects, and [List] finds runs in it. An [Archive] reads, replays or explains
// one run. [Backtest] shows what a draft would have done to recorded runs, and [Erase]
// removes the data of chosen runs.
//
// A record is one line of the log, and holds hashes but no data. A journal holds one run's input,
// effects and output. Journals are kept in a [ledger.Store], which the fields named Journal refer to.
//
// Types that a caller only reads, such as [Record] and the reports, are aliases of internal definitions.
// Their comments here name the fields that matter.
//
// Structs may gain fields, whose zero values keep the existing behaviour, so use keyed literals.
package reprise
