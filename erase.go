package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/ledger"
)

// EraseOptions says which runs [Erase] is to erase, and why.
type EraseOptions struct {
	// Lines or Where, and not both, pick the runs. A run must meet every Where.
	Lines []int64
	Where []Where
	// AllOrphans removes every journal that no record names, and not only those that go with the runs.
	AllOrphans bool
	// Reason goes in the log for good, so it must not repeat the value of a Where.
	Reason string

	// OtherLogs are all the other logs that use the store. What they name is kept. NoOtherLogs says that there
	// are none. One of the two is needed only where Erase otherwise gives [ErrSharedStore].
	OtherLogs   []*ledger.Log
	NoOtherLogs bool

	// Execute makes the changes. Without it Erase only says what would go.
	Execute bool
	// DespiteDamage goes on when attachments are missing or damaged. A run among
	// them that is erased still fails verification and replay afterwards.
	DespiteDamage bool
	// Progress is called while the store is held, so it must not block.
	Progress func(done, total int64)
	// Report, if set, is given each run that goes, and the result then lacks its Runs, so that millions
	// take no memory. It is called once the store has been released.
	Report func(ErasedRun) error
}

// Erasure is what [Erase] removed, or would remove. Runs are the runs that go, and Records the positions of the
// erasure records that were appended. Other fields count what went with them, and list what stays: Holders,
// for one, are the other runs that have the values of the Where somewhere.
type Erasure = erase.Result

// ErasedRun is one run of an [Erasure]: its Line, RuleID and RuleVersion. Its record stays, with its
// Labels, and with hashes that confirm a guess unless it is Salted.
type ErasedRun = erase.ErasedRun

// Erase removes the journals of runs from the store, so that their bytes are in none
// of its files. The chain, its seals and all other runs still verify, and [Replay]
// skips the erased ones. To execute, log and journal must be open for writing.
//
// With a run go all that hold its input: the runs that share its journal, those that it
// resumes or that resume it, and the journals and markers of runs with that input that
// never got a record. A large body goes unless another run has it. Artifacts stay.
//
// Writers never wait for Erase. It waits for those that are open, appends a record that lists the
// lines, and only then removes anything. If it is interrupted, call it again with the same options.
// A run that is recorded after Erase was called is not erased.
//
// It refuses a log that has lost records or is not the store's, and gives
// [ErrSharedStore] if it could take what another log needs.
//
// Unless opts.DespiteDamage is set, a missing or damaged attachment gives a
// [*VerifyError] and nothing is changed. With any error, the Records of the result
// tell whether the erasure was recorded.
func Erase(ctx context.Context, log *ledger.Log, journal ledger.Store, opts EraseOptions) (Erasure, error) {
	return erase.Erase(ctx, log, journal, erase.Options{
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
