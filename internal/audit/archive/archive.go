package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// ErrNoJournal means that a run was recorded without a journal.
var ErrNoJournal = errors.New("the run was recorded without a journal")

// Archive reads the artifacts and journals of runs, and replays those runs. Everything that it
// returns has been verified against the record's hashes. It is not safe for concurrent use.
type Archive struct {
	attachments ledger.Reader
	journals    journal.Reader
	programs    map[ledger.Digest]*loadedArtifact
	playback    *tape.Playback // of the replay under way

	// Reserve, if set, is called with the memory that a replay is about to use, as in [rule.Options].
	Reserve func(bytes int64) error
}

// loadedArtifact is an artifact that is kept for the next run of the same rule.
type loadedArtifact struct {
	program     *rule.Program
	id, version string
	runner      *rule.Runner
	limits      rule.Limits // of runner
}

// New returns an archive of the attachments in a store, or in a receipt.
func New(attachments ledger.Reader) *Archive {
	return &Archive{attachments: attachments, programs: map[ledger.Digest]*loadedArtifact{}}
}

// Journal returns a run's journal, which is valid until the next call of any method. The error
// matches [ErrNoJournal], [journal.ErrBadJournal], [ledger.ErrMissing], [ledger.ErrDamaged] or
// [ledger.ErrNewerFormat], or else is an I/O error.
func (a *Archive) Journal(ctx context.Context, rec *record.Record) (*journal.Journal, error) {
	if rec.Journal.IsZero() {
		return nil, ErrNoJournal
	}
	data, err := a.attachments.Get(ctx, rec.Journal)
	if err != nil {
		return nil, fmt.Errorf("its journal: %w", err)
	}
	if err := a.journals.Read(rec, data); err != nil {
		return nil, err
	}
	getBody := func(hash ledger.Digest) ([]byte, error) { return a.attachments.Get(ctx, hash) }
	if err := a.journals.LoadTape(rec, getBody); err != nil {
		return nil, err
	}
	return &a.journals.Journal, nil
}

// Contents is all that was archived for a run. It is valid until the next call of any method of its [Archive].
type Contents struct {
	Program *rule.Program // nil if the run's runtime archives no artifact
	Journal *journal.Journal
	Header  *journal.Header

	artifact *loadedArtifact
}

// Open loads a run's artifact and journal. Its errors are those of [Archive.Journal] and [UnknownRuntimeError].
func (a *Archive) Open(ctx context.Context, rec *record.Record) (Contents, error) {
	contents := Contents{Header: &a.journals.Header}
	var err error
	if runtime := record.RuntimeOf(rec); runtime.HasArtifact || !runtime.Known() {
		contents.artifact, err = a.load(ctx, rec) // which refuses an unknown runtime
		if err != nil {
			return Contents{}, err
		}
		contents.Program = contents.artifact.program
	}
	contents.Journal, err = a.Journal(ctx, rec)
	if err != nil {
		return Contents{}, err
	}
	return contents, nil
}

// Program returns the rule of a run. Call it before [Archive.Journal], whose result it invalidates.
func (a *Archive) Program(ctx context.Context, rec *record.Record) (*rule.Program, error) {
	p, err := a.load(ctx, rec)
	if err != nil {
		return nil, err
	}
	return p.program, nil
}

func (a *Archive) load(ctx context.Context, rec *record.Record) (*loadedArtifact, error) {
	if !record.RuntimeOf(rec).Known() {
		return nil, UnknownRuntimeError(rec.Runtime)
	}
	if rec.Journal.IsZero() {
		return nil, ErrNoJournal
	}
	p := a.programs[rec.Artifact]
	if p == nil {
		data, err := a.attachments.Get(ctx, rec.Artifact)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrArtifact, err)
		}
		program, err := Load(data)
		if errors.Is(err, rule.ErrNewer) {
			return nil, fmt.Errorf("its artifact was %w", ledger.ErrNewerFormat)
		} else if err != nil {
			return nil, journal.Mismatchf("what it names is %v", err)
		}
		const maxCached = 64
		if len(a.programs) >= maxCached {
			clear(a.programs)
		}
		header := program.Header()
		p = &loadedArtifact{program: program, id: header.ID, version: header.Version}
		a.programs[rec.Artifact] = p
	}
	if p.id != rec.RuleID || p.version != rec.RuleVersion {
		return nil, journal.Mismatchf("the record says %s@%s, but the artifact is %s@%s",
			rec.RuleID, rec.RuleVersion, p.id, p.version)
	}
	return p, nil
}

// UnknownRuntimeError is the name of a runtime that this build does not know. Nothing can be checked about its runs.
type UnknownRuntimeError string

func (e UnknownRuntimeError) Error() string {
	return fmt.Sprintf("its runtime, %.40q, is unknown; if a newer reprise wrote it, upgrade", string(e))
}

// Is matches [ledger.ErrNewerFormat].
func (UnknownRuntimeError) Is(target error) bool { return target == ledger.ErrNewerFormat }

// ErrArtifact is matched by the error for an artifact that cannot be read.
var ErrArtifact = errors.New("its artifact")
