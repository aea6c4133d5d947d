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

// Errors of running a rule.
var (
	// ErrNotInForce is matched by the error for a run on a day outside its rule's effective dates. Nothing has run.
	ErrNotInForce = engine.ErrNotInForce
	// ErrBatchChanged is matched by the error for an input that an interrupted batch has run, when it is
	// not clear that this is the same batch. [Options.CarryOn] or [Options.Restart] settles that.
	ErrBatchChanged = batch.ErrBatchChanged
	// ErrBatchRunning is matched by the error for a batch that another process is running too.
	ErrBatchRunning = batch.ErrBatchRunning
	// ErrKeyReused is matched by the error for a key that was first sent with another request.
	ErrKeyReused = idempotency.ErrKeyReused
	// ErrKeyInUse is matched by the error for a key whose first run has no record yet: it is still
	// going, or was killed after it had begun to write.
	ErrKeyInUse = engine.ErrKeyInUse
)

// Errors of resuming a run.
var (
	// ErrNotPaused is matched by the error of resuming a run that did not pause.
	ErrNotPaused = engine.ErrNotPaused
	// ErrResumed is matched by the error of resuming a run again, whether or not the first try left a record.
	ErrResumed = engine.ErrResumed
	// ErrNoCredential is matched by the error of resuming without a credential that the run could use.
	// It can be tried again.
	ErrNoCredential = engine.ErrNoCredential
	// ErrDiverged is matched by the error of resuming a run that does not replay.
	ErrDiverged = engine.ErrDiverged
)

// Errors of reading and erasing runs.
var (
	// ErrNotRun is matched by the error for a record that is not a well-formed record of a run.
	ErrNotRun = record.ErrNotRun
	// ErrNoJournal is matched by the error for a run that was recorded without a journal.
	ErrNoJournal = archive.ErrNoJournal
	// ErrBadJournal is matched by the error for an attachment that is no journal, or is not its record's own.
	ErrBadJournal = journal.ErrBadJournal
	// ErrErased is matched by the error of using a run that was erased.
	ErrErased = runs.ErrErased
	// ErrSharedStore is matched by the error of erasing from a store that other logs
	// use, or may use, without naming them all in [EraseOptions].
	ErrSharedStore = erase.ErrSharedStore
)

// StorageError is a record, a journal or a mark that could not be written, and Err says why. The run
// has no result, though its effects may have happened.
type StorageError = engine.StorageError

// FuncError wraps the Err that a [Func] returned, or its panic. The run is recorded as failed.
type FuncError = engine.FuncError

// UnrecordedError is an input of a batch that was not run, because an earlier Run of it began to write
// and has no record. Once that run's marker has been deleted, the batch runs it.
type UnrecordedError = batch.UnrecordedError

// VerifyError is a check, other than of the chain's links, that failed. Line is the record that it is
// about, or 0, and Err says what is wrong.
type VerifyError = runs.VerifyError
