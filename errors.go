package reprise

import (
	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/batch"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/idempotency"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
)

// Errors from running a rule. Test for these and the other Err values with [errors.Is].
var (
	// ErrNotInForce means that the day is outside the rule's effective dates. Nothing has run.
	ErrNotInForce = engine.ErrNotInForce
	// ErrBatchChanged means that an interrupted batch may have run one of the inputs, but it is not
	// clear that this is the same batch. Set [Options.CarryOn] or [Options.Restart] to decide.
	ErrBatchChanged = batch.ErrBatchChanged
	// ErrBatchRunning means that another process is running the same batch.
	ErrBatchRunning = batch.ErrBatchRunning
	// ErrKeyReused means that an idempotency key was first sent with a different request.
	ErrKeyReused = idempotency.ErrKeyReused
	// ErrKeyInUse means that a key's first run has no record yet: it is still
	// running, or was killed after it had begun to write.
	ErrKeyInUse = engine.ErrKeyInUse
)

// Errors from resuming a run.
var (
	// ErrNotPaused means that the run did not pause.
	ErrNotPaused = engine.ErrNotPaused
	// ErrResumed means that the run has already been resumed, whether or not that left a record.
	ErrResumed = engine.ErrResumed
	// ErrNoCredential means that a credential that the run could use is missing. The resume can be retried.
	ErrNoCredential = engine.ErrNoCredential
	// ErrDiverged means that the paused run does not replay.
	ErrDiverged = engine.ErrDiverged
)

// Errors from reading and erasing runs.
var (
	// ErrNotRun means that a line of the log is not a well-formed record of a run.
	ErrNotRun = record.ErrNotRun
	// ErrNoJournal means that the run was recorded without a journal.
	ErrNoJournal = archive.ErrNoJournal
	// ErrBadJournal means that an attachment is not a journal, or does not match its record.
	ErrBadJournal = journal.ErrBadJournal
	// ErrErased means that the run was erased.
	ErrErased = runs.ErrErased
	// ErrSharedStore means that other logs use or may use the store, and [EraseOptions] does not name them all.
	ErrSharedStore = erase.ErrSharedStore
)

// StorageError means that a record, a journal or a mark could not be written, and its Err says why. The run
// has no result, but its effects may have happened, so check before running it again.
type StorageError = engine.StorageError

// FuncError means that a [Func] failed and that the failure was recorded, unlike with other errors
// from [Func.Run]. Its Err is the error that Do returned, or describes its panic.
type FuncError = engine.FuncError

// UnrecordedError means that an input of a batch was not run, because an earlier run of it began to write and
// has no record. Run.Mark names that run's marker. Delete the marker to let the batch run the input again.
type UnrecordedError = batch.UnrecordedError

// VerifyError is a failed check of anything but the chain's links, which give a [*ledger.BrokenError].
// Line is the record that failed, or 0, and Err says what is wrong.
type VerifyError = runs.VerifyError
