package runs

import (
	"cmp"
	"context"
	"errors"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// A State says whether what was archived for a run is available, and if not, why.
type State int

// The states that [Erasures.Diagnose] gives.
const (
	Unreadable     State = iota // reading failed, which shows nothing about the run
	Available                   // it was read, and matches the record
	NoJournal                   // the run was recorded without a journal
	Erased                      // it is gone, and an erasure record accounts for that
	Missing                     // it is gone, and no erasure record accounts for that
	Unexplained                 // as Missing, but the log is cut short, so an erasure record may be among those lost
	Damaged                     // it is damaged or does not match the record, or the artifact is missing
	Newer                       // a newer reprise wrote it
	UnknownRuntime              // it is not known what was archived

	// Only [Scan] gives these, for lines whose attachments it does not read.

	NotRun    // the line is a record of another kind
	Malformed // the line is not a valid record of a run
	Excluded  // the filter leaves the run out
	NoStore   // the query has no store
	NotRead   // the query asks only for records
)

// A Diagnosis is a run's state, with the details.
type Diagnosis struct {
	State    State
	Err      error // from reading the run
	ErasedBy int64 // the line of the erasure record, for Erased

	// LookupErr is a failure to read the log or its marks while looking for an erasure. The state is then based
	// on what could be read. A broken chain is not reported here, but by the caller's own scan.
	LookupErr error
}

// Diagnose classifies err, the result of reading what was archived for the run at a line. It reads the
// log only if the journal or one of its bodies is missing: no erasure removes an artifact or damages anything.
func (e *Erasures) Diagnose(ctx context.Context, line int64, err error) Diagnosis {
	if err == nil {
		return Diagnosis{State: Available}
	}
	d := Diagnosis{Err: err}
	_, unknown := errors.AsType[archive.UnknownRuntimeError](err)
	switch {
	case unknown:
		d.State = UnknownRuntime
	case errors.Is(err, archive.ErrNoJournal):
		d.State = NoJournal
	case errors.Is(err, ledger.ErrNewerFormat):
		d.State = Newer
	case errors.Is(err, ledger.ErrMissing) && !errors.Is(err, archive.ErrArtifact):
		e.explainMissing(ctx, line, &d)
	case journal.FailsVerification(err):
		d.State = Damaged
	default:
		d.State = Unreadable
	}
	return d
}

func (e *Erasures) explainMissing(ctx context.Context, line int64, d *Diagnosis) {
	by, err := e.ErasedBy(ctx, line)
	if _, broken := errors.AsType[*ledger.BrokenError](err); !broken {
		d.LookupErr = err
	}
	if by != 0 {
		d.State = Erased
		d.ErasedBy = by
		return
	}
	e.reachedOnce.Do(func() { e.reached, e.reachedErr = marks.LostUpTo(ctx, e.log, e.store) })
	d.LookupErr = cmp.Or(d.LookupErr, e.reachedErr)
	d.State = Missing
	if e.reached > 0 {
		d.State = Unexplained
	}
}

// Diagnose is [Erasures.Diagnose] for a single run. It reads only the lines after that run's.
func Diagnose(ctx context.Context, log *ledger.Log, store ledger.Store, line int64, err error) Diagnosis {
	e := NewErasures(log, store)
	e.read = line
	return e.Diagnose(ctx, line, err)
}
