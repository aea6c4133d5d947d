package reprise

import (
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
)

// Record is what an audit log says of one run: its Line, Hash and Time; the RuleID, RuleVersion and Runtime;
// the hashes of the Artifact, Input, Output and Journal; Success, Paused and Labels. A hash that does not
// apply is zero. Its Read method decodes a [ledger.Record], and its Ending method says how the run ended.
type Record = record.Record

// Journal is what a run was given, what it asked of the outside, and what it gave: its Input and Output
// as canonical JSON, the Tape of its effects, and the Limits that it ran under.
type Journal = journal.Journal

// Ending is how a record says that its run ended.
type Ending = record.Ending

// The endings. A run that succeeded responded or finished.
const (
	EndedInSuccess = record.EndedInSuccess
	EndedInFailure = record.EndedInFailure
	EndedInPause   = record.EndedInPause
)
