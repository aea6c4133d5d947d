package reprise

import (
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
)

// Record is the line that an audit log has for one run. Get one from [List], or decode a [ledger.Record]
// with its Read method, and pass it to an [Archive] to read or replay the run.
//
// It has the Line, Hash and Time; the RuleID, RuleVersion and Runtime; the hashes of the Artifact, Input,
// Output and Journal, which are zero if they do not apply; and the Labels. Its Ending method says how the run ended.
type Record = record.Record

// Journal is the data of one run, as [Archive.Journal] returns it. Decode its Input and Output, which are
// canonical JSON, and read its effects from its Tape. Limits are those that it ran under.
type Journal = journal.Journal

// Ending is how a run ended. A [Record] has one, and a [Filter] can select by it.
type Ending = record.Ending

// The endings. A run that succeeded responded or finished.
const (
	EndedInSuccess = record.EndedInSuccess
	EndedInFailure = record.EndedInFailure
	EndedInPause   = record.EndedInPause
)
