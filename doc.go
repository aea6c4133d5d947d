// Package reprise runs rules and Go functions with an audit trail, and replays them.
//
//	program + input + tape -> output
//
// [Run] runs a rule from package rule with live effects, stores its journal and
// appends its record to a log from package ledger. An [Engine] does that many times,
// and a [Func] does it for a Go function. [Resume] carries on a paused run.
//
// [Verify] checks a log and its attachments, [Replay] reproduces its runs with
// nothing live, and [List] finds runs in it. An [Archive] reads, replays or explains
// one run. [Backtest] shows what a draft would have done to recorded runs, and [Erase]
// removes what some of them held.
//
// Types that a caller only reads, such as [Record] and the reports, are aliases of internal definitions.
// Their comments here name the fields that matter.
//
// No caller sees a result whose record could still be lost.
//
// Structs may gain fields, whose zero values keep the behaviour that there was, so
// name the fields in their literals.
package reprise
