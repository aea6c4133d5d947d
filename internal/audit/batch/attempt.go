package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Each try at a batch is an attempt. It has a random id, which its records carry together with their
// inputs' ordinals (positions, from 1), and a mark that stays until the batch is finished. So the log itself
// says how far an attempt got, and nothing about the inputs is stored outside their journals. An attempt may
// have two more marks: a heartbeat, which distinguishes a slow attempt from a killed one, and the id of its
// successor, the attempt that has taken over from it.
const (
	attemptPrefix   = "batch-"
	heartbeatSuffix = ".alive"
	successorSuffix = ".next"
)

var (
	// ErrBatchChanged means that an interrupted batch may have run one of the inputs, but it is not
	// clear that this is the same batch. [Options.CarryOn] or [Options.Restart] decides.
	ErrBatchChanged = errors.New("it is not clear whether this batch is one that was interrupted")
	// ErrBatchRunning means that another process is running the same batch.
	ErrBatchRunning = errors.New("another process is running this batch")
)

// attemptMark is the value of an attempt's mark.
type attemptMark struct {
	Format   int           `json:"format"`
	FromLine int64         `json:"from_line"` // none of its records is before this
	RuleID   string        `json:"rule_id"`
	Started  time.Time     `json:"started"`
	Settings ledger.Digest `json:"terms_sha256"` // see [settingsHash]
}

// settingsHash hashes everything besides the inputs that affects a batch's runs or identifies the batch.
func settingsHash(e *engine.Engine) (ledger.Digest, error) {
	settings := struct {
		Artifact ledger.Digest     `json:"artifact_sha256"`
		AsOf     string            `json:"as_of"`
		Dir      string            `json:"dir"`
		Labels   map[string]string `json:"labels"`
	}{Artifact: e.Template.Artifact, AsOf: e.Template.AsOf, Labels: e.Template.Labels}
	if hasPermission(e, "read", "write") {
		settings.Dir = strings.ToValidUTF8(e.Dir(), "?")
	}
	text, err := json.Marshal(settings, json.Deterministic(true))
	return ledger.Sum(text), err
}

// hasPermission reports whether the rule has effects, and a permission of one of the given kinds.
func hasPermission(e *engine.Engine, kinds ...string) bool {
	return e.HasEffects && slices.ContainsFunc(e.Program.Header().Permissions, func(p rule.Permission) bool {
		return slices.Contains(kinds, p.Kind)
	})
}

// A matcher finds the inputs of a batch among the runs of its rule's unfinished attempts.
type matcher interface {
	// findEarlier fills in the answer if the input has already been run, or refuses the input if it must not
	// be run. It is called for every input, including those that are already refused.
	findEarlier(ctx context.Context, answer *Answer, input []byte) error
	// noteStored is called with true when a run has stored its marker or its record, and
	// with false when the pending runs are abandoned.
	noteStored(ctx context.Context, stored bool)
	// finish is called after the last input. It returns the earlier attempts whose marks can be
	// removed, and reports whether this attempt's can be too.
	finish(ctx context.Context) (obsolete []*earlierAttempt, finished bool, err error)
}

// attempt is the attempt that this process is making.
type attempt struct {
	id    string
	marks ledger.MarkStore

	stopBeating func()

	mu      sync.Mutex // end may be called while the producer goroutine is still reading inputs
	matcher matcher
}

// beginAttempt stores the mark of a new attempt, finds the earlier ones, and starts the heartbeat.
func beginAttempt(ctx context.Context, e *engine.Engine, opts Options) (*attempt, error) {
	const idLength = 12
	a := &attempt{id: strings.ToLower(rand.Text()[:idLength]), marks: e.Committer.Marks()}
	settings, err := settingsHash(e)
	if err != nil {
		return nil, err
	}
	head, err := e.Committer.Log.Head(ctx)
	if err != nil {
		return nil, &engine.StorageError{Err: err}
	}
	text, err := json.Marshal(attemptMark{
		Format:   1,
		FromLine: head.Line + 1,
		RuleID:   e.Template.RuleID,
		Started:  time.Now().UTC().Truncate(time.Second),
		Settings: settings,
	})
	if err != nil {
		return nil, err
	}
	if err := a.marks.Mark(ctx, attemptPrefix+a.id, text); err != nil {
		return nil, &engine.StorageError{Err: err}
	}
	attempts := newEarlierAttempts(e, opts, a.id, settings)
	if err := attempts.list(ctx); err != nil {
		removeErr := removeAttempt(context.WithoutCancel(ctx), a.marks, a.id)
		return nil, errors.Join(&engine.StorageError{Err: err}, removeErr)
	}
	if hasPermission(e, "write", "http", "service") {
		a.matcher = newContentMatcher(attempts)
	} else {
		a.matcher = newPositionMatcher(attempts)
	}
	a.stopBeating = startBeating(ctx, a.marks, a.id)
	return a, nil
}

// ID implements [engine.Attempt].
func (a *attempt) ID() string { return a.id }

// BeginWrite implements [engine.Attempt].
func (a *attempt) BeginWrite(ctx context.Context) error {
	if err := a.checkCurrent(ctx); err != nil {
		return err
	}
	a.noteStored(ctx, true)
	return nil
}

func (a *attempt) findEarlier(ctx context.Context, answer *Answer, input []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.matcher.findEarlier(ctx, answer, input)
}

func (a *attempt) noteStored(ctx context.Context, stored bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.matcher.noteStored(ctx, stored)
}

// checkCurrent fails if another attempt has taken over, which can happen while this process is suspended.
// The successor stores its mark and then looks for markers, while a run stores its marker and then calls
// checkCurrent. At least one sees the other, so they cannot both write for the same input.
func (a *attempt) checkCurrent(ctx context.Context) error {
	taken, err := marks.Has(ctx, a.marks, attemptPrefix+a.id+successorSuffix)
	if err == nil && !taken {
		// A successor that has finished has removed both marks, the attempt's own first.
		var exists bool
		exists, err = marks.Has(ctx, a.marks, attemptPrefix+a.id)
		taken = !exists
	}
	if err != nil {
		return &engine.StorageError{Err: err}
	} else if taken {
		return fmt.Errorf("%w, and has taken over from this one", ErrBatchRunning)
	}
	return nil
}

// end ends the attempt, given the batch's error, and returns the error to report. If the
// batch is finished, it removes the marks of its attempts.
func (a *attempt) end(ctx context.Context, failure error) error {
	a.stopBeating()
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	a.matcher.noteStored(ctx, false)
	if failure != nil {
		a.stop(ctx, failure)
		return failure
	}
	if err := a.cleanUp(ctx); err != nil {
		err = fmt.Errorf("every run is recorded, but the batch's marks could not be removed: %w", err)
		return &engine.StorageError{Err: err}
	}
	return nil
}

// stop records that the attempt stopped unfinished. If that fails, the next attempt
// only has to wait a few seconds for a heartbeat.
func (a *attempt) stop(ctx context.Context, why error) {
	last := heartbeat{at: time.Now(), state: beatStopped}
	if errors.Is(why, ErrBatchChanged) {
		last.state = beatAmbiguous
	}
	_ = last.write(ctx, a.marks, a.id)
}

// cleanUp removes the marks that are no longer needed after the last input.
func (a *attempt) cleanUp(ctx context.Context) error {
	obsolete, finished, err := a.matcher.finish(ctx)
	if err != nil {
		return err
	}
	for _, earlier := range obsolete {
		if err := removeAttempt(ctx, earlier.marks, earlier.id); err != nil {
			return err
		}
	}
	if !finished {
		a.stop(ctx, nil)
		return nil
	}
	return removeAttempt(ctx, a.marks, a.id)
}

func removeAttempt(ctx context.Context, marks ledger.MarkStore, id string) error {
	for _, suffix := range []string{"", successorSuffix, heartbeatSuffix} {
		if err := marks.Unmark(ctx, attemptPrefix+id+suffix); err != nil {
			return err
		}
	}
	return nil
}
