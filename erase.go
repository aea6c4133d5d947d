package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/ledger"
)

// EraseOptions says which runs [Erase] is to erase, and why.
type EraseOptions struct {
	// Either Lines or Where selects the runs. A run must match every Where.
	Lines []int64
	Where []Where
	// AllOrphans removes every orphan, which is a journal that no record names. Otherwise an
	// orphan is removed only if it has the input of a selected run or matches the Where.
	AllOrphans bool
	// Reason is kept in the log permanently, so it must not contain the value of a Where.
	Reason string

	// OtherLogs lists all the other logs that use the store, whose attachments are kept. NoOtherLogs confirms
	// that there are none. One of the two is needed only if Erase would otherwise give [ErrSharedStore].
	OtherLogs   []*ledger.Log
	NoOtherLogs bool

	// Execute makes the changes. Without it Erase only reports what it would remove.
	Execute bool
	// DespiteDamage continues when attachments are missing or damaged. An affected
	// run still fails verification and replay after it has been erased.
	DespiteDamage bool
	// Progress is called while other removals are locked out of the store, so it must not block.
	Progress func(done, total int64)
	// Report, if set, receives each erased run instead of the result's Runs, so that erasing
	// millions takes little memory. It is called after the store has been unlocked.
	Report func(ErasedRun) error
}

// Erasure reports what [Erase] removed, or would remove. Runs lists the erased runs, and Records has the
// positions of the erasure records that were appended. StillStored says whether data remains, and Holders, Artifacts,
// Kept and Later say where: Holders are the runs that were not selected but contain the values of the Where somewhere,
// and Artifacts are the versions of rules that have them in a table or an own file.
type Erasure = erase.Result

// ErasedRun identifies one run of an [Erasure] by its Line, RuleID and RuleVersion. Its record stays in the log,
// so check what that reveals: its Labels, and, unless it is Salted, hashes that can confirm a guess at the data.
type ErasedRun = erase.ErasedRun

// Erase removes the journals of runs from the store, so that their bytes are in none
// of its files. The chain, its seals and all other runs still verify, and [Replay]
// skips the erased ones. To execute, log and store must be open for writing.
//
// Everything else that holds a selected run's input is erased too: the runs that share its journal, those
// that it resumes or that resume it, and the journals and markers of runs with that input that never got
// a record. A large body is removed unless another run needs it. Artifacts are kept.
//
// Writers never wait for Erase. It waits for the writers that are open, appends a record that lists the
// lines, and only then removes anything. If it is interrupted, call it again with the same options.
// A run that is recorded after Erase was called is not erased.
//
// It refuses a log that has lost records or does not belong to the store, and gives
// [ErrSharedStore] if it might remove something that another log needs.
//
// Unless opts.DespiteDamage is set, a missing or damaged attachment gives a
// [*VerifyError] and nothing is changed. After any error, the Records of the result
// tell whether the erasure was recorded.
func Erase(ctx context.Context, log *ledger.Log, store ledger.Store, opts EraseOptions) (Erasure, error) {
	return erase.Erase(ctx, log, store, erase.Options{
		Lines:         opts.Lines,
		Where:         opts.Where,
		AllOrphans:    opts.AllOrphans,
		Reason:        opts.Reason,
		OtherLogs:     opts.OtherLogs,
		NoOtherLogs:   opts.NoOtherLogs,
		Execute:       opts.Execute,
		DespiteDamage: opts.DespiteDamage,
		Progress:      opts.Progress,
		Report:        opts.Report,
	})
}
