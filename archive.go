package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Archive reads the artifacts and journals of runs, and replays those runs. Everything that it
// returns has been verified against the record's hashes. It is not safe for concurrent use.
type Archive struct{ archive *archive.Archive }

// NewArchive returns an archive of the attachments in a store, or in a receipt.
func NewArchive(attachments ledger.Reader) *Archive {
	return &Archive{archive.New(attachments)}
}

// Journal returns a run's journal, which is valid until the next call of any method. The error
// matches [ErrNoJournal], [ErrBadJournal], [ledger.ErrMissing], [ledger.ErrDamaged] or
// [ledger.ErrNewerFormat], or else is an I/O error.
func (a *Archive) Journal(ctx context.Context, record *Record) (*Journal, error) {
	return a.archive.Journal(ctx, record)
}

// Program returns the rule of a run. Call it before [Archive.Journal], whose result it invalidates.
func (a *Archive) Program(ctx context.Context, record *Record) (*rule.Program, error) {
	return a.archive.Program(ctx, record)
}

// Replay runs the archived rule on the journal's input and answers its effects from
// the tape, with no live effects. A run that differs is a [Verdict]; an error means that reading failed or ctx ended.
func (a *Archive) Replay(ctx context.Context, record *Record) (Verdict, error) {
	return a.archive.Replay(ctx, record)
}

// Explain replays a rule's run and says which lines ran, each condition's results and
// the values assigned. Its errors are those of [Archive.Program] and [Archive.Replay].
func (a *Archive) Explain(ctx context.Context, record *Record) (*Explanation, error) {
	return a.archive.Explain(ctx, record)
}

// Explanation is a rule's source, annotated with what one run did. Range over its Files and their Lines
// to print each line's Text, how often it ran (Runs), its condition's results (True, False) and the Values
// that it assigned. Check its Verdict first: unless that is a pass, it does not describe the recorded run.
type Explanation = archive.Explanation
