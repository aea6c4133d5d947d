package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Archive reads what was archived with runs, and replays them. Whatever it returns
// has been verified against the record's hashes. It is not safe for concurrent use.
type Archive struct{ archive *archive.Archive }

// NewArchive returns an archive of the attachments in a store, or in a receipt.
func NewArchive(attachments ledger.Reader) *Archive {
	return &Archive{archive.New(attachments)}
}

// Journal returns a run's journal, which lasts until the next call of any method. The error
// matches [ErrNoJournal], [ErrBadJournal], [ledger.ErrMissing], [ledger.ErrDamaged] or
// [ledger.ErrNewerFormat], or else is a failure to read.
func (a *Archive) Journal(ctx context.Context, record *Record) (*Journal, error) {
	return a.archive.Journal(ctx, record)
}

// Program returns the rule that a run ran. Ask for it before the run's journal.
func (a *Archive) Program(ctx context.Context, record *Record) (*rule.Program, error) {
	return a.archive.Program(ctx, record)
}

// Replay runs the archived rule on the journal's input and answers its effects from
// the tape, with nothing live. An error is a failure to read, or the end of ctx.
func (a *Archive) Replay(ctx context.Context, record *Record) (Verdict, error) {
	return a.archive.Replay(ctx, record)
}

// Explain replays a rule's run and says which lines ran, each condition's results and
// the values assigned. Its errors are those of [Archive.Program] and [Archive.Replay].
func (a *Archive) Explain(ctx context.Context, record *Record) (*Explanation, error) {
	return a.archive.Explain(ctx, record)
}

// Explanation is a run's source, with what happened on each line. Each of its Files has Lines, which tell how
// often they ran and what they assigned. Unless its Verdict is a pass, it does not describe the recorded run.
type Explanation = archive.Explanation
