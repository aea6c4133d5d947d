package reprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// ErrNoJournal is matched by the error for a run that was recorded without a journal.
var ErrNoJournal = errors.New("the run was recorded without a journal")

// Archive reads what was archived with runs, and replays them. Whatever it returns
// has been held against the record's hashes. It is not safe for concurrent use.
type Archive struct {
	attachments ledger.Reader
	journals    journalReader
	programs    map[ledger.Digest]*archived
	playback    *tape.Playback    // of the replay under way
	reserve     func(int64) error // for replays; may be nil
}

// archived is a loaded artifact.
type archived struct {
	program     *rule.Program
	id, version string
	runner      *rule.Runner
	limits      rule.Limits // that runner has
}

// NewArchive returns an archive of the attachments in a store, or in a receipt.
func NewArchive(attachments ledger.Reader) *Archive {
	return &Archive{attachments: attachments, programs: map[ledger.Digest]*archived{}}
}

// Journal returns a run's journal, which lasts until the next call of any method. The error
// matches [ErrNoJournal], [ErrBadJournal], [ledger.ErrMissing], [ledger.ErrDamaged] or
// [ledger.ErrNewerFormat], or else is a failure to read.
func (a *Archive) Journal(ctx context.Context, record *Record) (*Journal, error) {
	if record.Journal.IsZero() {
		return nil, ErrNoJournal
	}
	data, err := a.attachments.Get(ctx, record.Journal)
	if err != nil {
		return nil, fmt.Errorf("its journal: %w", err)
	}
	entries, err := a.journals.split(record, data)
	if err != nil {
		return nil, err
	}
	if err := a.journals.readTape(record, entries, func(hash ledger.Digest) ([]byte, error) { return a.attachments.Get(ctx, hash) }); err != nil {
		return nil, err
	}
	return &a.journals.Journal, nil
}

// Program returns the rule that a run ran. Ask for it before the run's journal.
func (a *Archive) Program(ctx context.Context, record *Record) (*rule.Program, error) {
	p, err := a.load(ctx, record)
	if err != nil {
		return nil, err
	}
	return p.program, nil
}

func (a *Archive) load(ctx context.Context, record *Record) (*archived, error) {
	if record.Runtime != RuntimeNative && record.Runtime != RuntimeGo {
		return nil, unknownRuntimeError(record.Runtime)
	}
	if record.Journal.IsZero() {
		return nil, ErrNoJournal
	}
	p := a.programs[record.Artifact]
	if p == nil {
		data, err := a.attachments.Get(ctx, record.Artifact)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errArtifact, err)
		}
		program, err := rule.Load(data)
		if errors.Is(err, rule.ErrNewer) {
			return nil, fmt.Errorf("its artifact was %w", ledger.ErrNewerFormat)
		} else if err != nil {
			return nil, badJournal("what it names is %v", err)
		}
		const kept = 64
		if len(a.programs) >= kept {
			clear(a.programs)
		}
		header := program.Header()
		p = &archived{program: program, id: header.ID, version: header.Version}
		a.programs[record.Artifact] = p
	}
	if p.id != record.RuleID || p.version != record.RuleVersion {
		return nil, badJournal("the record says %s@%s, but the artifact is %s@%s", record.RuleID, record.RuleVersion, p.id, p.version)
	}
	return p, nil
}

// open loads all that was archived with a run. Only a rule has a program there.
func (a *Archive) open(ctx context.Context, record *Record) (p *archived, j *Journal, err error) {
	if record.Runtime != RuntimeGo {
		if p, err = a.load(ctx, record); err != nil {
			return nil, nil, err
		}
	}
	j, err = a.Journal(ctx, record)
	return p, j, err
}

// unknownRuntimeError is for a run of which it is not known what was archived, so that nothing can be checked.
type unknownRuntimeError string

func (e unknownRuntimeError) Error() string {
	return fmt.Sprintf("its runtime, %.40q, is unknown; if a newer reprise wrote it, upgrade", string(e))
}

func (unknownRuntimeError) Is(target error) bool { return target == ledger.ErrNewerFormat }

// isDisproof reports whether err shows that what is stored is not what was recorded.
func isDisproof(err error) bool {
	return errors.Is(err, ErrBadJournal) || errors.Is(err, ErrNotRun) || errors.Is(err, ledger.ErrMissing) || errors.Is(err, ledger.ErrDamaged)
}
