package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// attemptLifetime is how long an unfinished attempt is remembered after its last heartbeat.
const attemptLifetime = 30 * 24 * time.Hour

// earlierAttempts are the other unfinished attempts at batches of one rule.
type earlierAttempts struct {
	engine   *engine.Engine
	opts     Options
	own      string           // the id of this process's attempt
	settings ledger.Digest    // and its [settingsHash]
	archive  *archive.Archive // nil if there is no store
	erased   *runs.Erasures
	// sawErased is set once a run has been found erased. From then on the log is checked before the
	// store, since looking for a missing journal reads every pack's index.
	sawErased bool
	all       []*earlierAttempt // the oldest first
}

// An earlierAttempt is one of the earlierAttempts.
type earlierAttempt struct {
	attemptMark
	attemptRecords
	marks   ledger.MarkStore
	beat    heartbeat // the latest that has been read
	seenAt  time.Time // when that heartbeat was first read
	adopted bool      // it is dead, it ran this same batch, and this attempt continues it
}

func newEarlierAttempts(e *engine.Engine, opts Options, own string, settings ledger.Digest) *earlierAttempts {
	storage := e.Committer.Storage
	a := &earlierAttempts{
		engine:   e,
		opts:     opts,
		own:      own,
		settings: settings,
		erased:   runs.NewErasures(storage.Log, storage.Store),
	}
	if storage.Store != nil {
		a.archive = archive.New(storage.Store.NewReader())
	}
	return a
}

// list adds the attempts that it has not seen yet, and removes those that have expired.
func (a *earlierAttempts) list(ctx context.Context) error {
	for _, marks := range a.engine.Committer.AllMarks() {
		names, err := ledger.ListMarks(ctx, marks, attemptPrefix)
		if err != nil {
			return err
		}
		for _, name := range names {
			id := strings.TrimPrefix(name, attemptPrefix)
			if id == a.own || strings.Contains(id, ".") {
				continue
			}
			if err := a.read(ctx, marks, id); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(a.all, func(x, y *earlierAttempt) int { return cmp.Compare(x.FromLine, y.FromLine) })
	return nil
}

func (a *earlierAttempts) find(id string) *earlierAttempt {
	if i := slices.IndexFunc(a.all, func(e *earlierAttempt) bool { return e.id == id }); i >= 0 {
		return a.all[i]
	}
	return nil
}

func (a *earlierAttempts) read(ctx context.Context, marks ledger.MarkStore, id string) error {
	if known := a.find(id); known != nil {
		return known.readBeat(ctx)
	}
	text, err := marks.ReadMark(ctx, attemptPrefix+id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	earlier := &earlierAttempt{marks: marks}
	if json.Unmarshal(text, &earlier.attemptMark) != nil {
		return nil //nolint:nilerr // It is some other mark with the same prefix.
	}
	earlier.attemptRecords = attemptRecords{log: a.engine.Committer.Log, id: id, from: earlier.FromLine}
	if err := earlier.readBeat(ctx); err != nil {
		return err
	}
	if earlier.age() > attemptLifetime {
		return removeAttempt(ctx, marks, id)
	}
	if earlier.RuleID == a.engine.Template.RuleID {
		a.all = append(a.all, earlier)
	}
	return nil
}

// age is the time since the attempt was last known to be alive.
func (e *earlierAttempt) age() time.Duration {
	return min(time.Since(e.Started), time.Since(e.beat.at))
}

// diedWithoutRecords reports whether an attempt, all of whose records have been read, ended without any.
func (e *earlierAttempt) diedWithoutRecords() bool { return e.count == 0 && e.beat.isFinal() }

// stoppedAsAmbiguous reports whether the attempt stopped with [ErrBatchChanged].
func (e *earlierAttempt) stoppedAsAmbiguous() bool { return e.beat.state == beatAmbiguous }

// errInputUnknown is for a salted run whose journal is erased or unavailable.
var errInputUnknown = errors.New("its input cannot be compared")

// inputOf returns the unsalted hash of a run's input. If it had to read the input, it also
// returns that, valid until the next call.
func (a *earlierAttempts) inputOf(ctx context.Context, run *record.Record,
) (hash ledger.Digest, input []byte, err error) {
	if !run.Salted {
		return run.Input, nil, nil
	}
	contents, err := a.open(ctx, run)
	if errors.Is(err, runs.ErrErased) || errors.Is(err, archive.ErrNoJournal) {
		return hash, nil, errInputUnknown
	} else if err != nil {
		return hash, nil, err
	}
	return ledger.Sum(contents.Journal.Input), contents.Journal.Input, nil
}

// failedBeforeWriting reports whether a run's journal shows that it failed and changed nothing.
func (a *earlierAttempts) failedBeforeWriting(ctx context.Context, run *record.Record) bool {
	if run.Success {
		return false
	}
	contents, err := a.open(ctx, run)
	return err == nil && !slices.ContainsFunc(contents.Journal.Tape.Entries(), func(e tape.Entry) bool {
		args, err := value.ParseString(e.Args.String())
		return err != nil || host.IsWrite(e.Ability, e.Op, args)
	})
}

func (a *earlierAttempts) open(ctx context.Context, run *record.Record) (archive.Contents, error) {
	if a.archive == nil {
		return archive.Contents{}, archive.ErrNoJournal
	}
	if a.sawErased {
		// If the log cannot be read, the journal is reported as missing below.
		if by, _ := a.erased.ErasedBy(ctx, run.Line); by != 0 {
			return archive.Contents{}, runs.ErrErased
		}
	}
	contents, err := a.archive.Open(ctx, run)
	if a.erased.Diagnose(ctx, run.Line, err).State == runs.Erased {
		a.sawErased = true
		return archive.Contents{}, runs.ErrErased
	}
	if err == nil && contents.Program == nil {
		err = archive.ErrNoJournal // a batch runs only rules
	}
	if err != nil {
		return archive.Contents{}, fmt.Errorf("line %d, of an interrupted batch: %w", run.Line, err)
	}
	return contents, nil
}

// answerFrom fills in an answer from an earlier run. If the run has no journal and the rule
// has no effects, it leaves the output nil, for the caller to recompute.
func (a *earlierAttempts) answerFrom(ctx context.Context, run *record.Record, answer *Answer) error {
	var output []byte
	contents, err := a.open(ctx, run)
	switch {
	case err == nil:
		output = bytes.Clone(contents.Program.ForCaller(contents.Journal.Output))
	case errors.Is(err, runs.ErrErased):
		output = placeholderOutput(run, runs.ErrErased.Error())
	case !errors.Is(err, archive.ErrNoJournal):
		return err
	case a.engine.HasEffects:
		output = placeholderOutput(run, "the run has no journal")
	}
	answer.Earlier = true
	answer.Record = run.Position
	answer.Output = output
	answer.Status = journal.StatusOf(output)
	return nil
}

// canonical returns an input in canonical form, or refuses it and returns nil.
func (a *earlierAttempts) canonical(answer *Answer, raw []byte) []byte {
	if answer.Refused != nil {
		return nil
	}
	parsed, err := rule.ParseInput(raw, a.engine.Limits)
	answer.Refused = err
	if err != nil {
		return nil
	}
	return parsed.JSON()
}

// placeholderOutput stands for the output of a run of which only the record is left.
func placeholderOutput(run *record.Record, why string) []byte {
	if run.Paused {
		return fmt.Appendf(nil, `{"paused":true,"success":true,"unavailable":%q}`, why)
	}
	return fmt.Appendf(nil, `{"success":%t,"unavailable":%q}`, run.Success, why)
}
