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
// inputs' ordinals, and a mark that stays until the batch has been finished. So the log itself says how
// far an attempt got, and nothing about the inputs is kept outside their journals. Two more marks may
// join the first: a heartbeat, which tells an attempt that is slow from one that was killed, and the id
// of the attempt that has taken over from it.
const (
	attemptPrefix   = "batch-"
	heartbeatSuffix = ".alive"
	successorSuffix = ".next"
)

var (
	// ErrBatchChanged is matched by the error for an input that an interrupted batch has run, when it is
	// not clear that this is the same batch. [Options.CarryOn] or [Options.Restart] settles that.
	ErrBatchChanged = errors.New("it is not clear whether this batch is one that was interrupted")
	// ErrBatchRunning is matched by the error for a batch that another process is running too.
	ErrBatchRunning = errors.New("another process is running this batch")
)

// attemptMark is the value of an attempt's mark.
type attemptMark struct {
	Format   int           `json:"format"`
	FromLine int64         `json:"from_line"` // none of its records is before this
	RuleID   string        `json:"rule_id"`
	Started  time.Time     `json:"started"`
	Terms    ledger.Digest `json:"terms_sha256"` // see [settingsHash]
}

// settingsHash returns a hash of what, besides the inputs, decides a batch's runs or tells it from another.
func settingsHash(e *engine.Engine) (ledger.Digest, error) {
	terms := struct {
		Artifact ledger.Digest     `json:"artifact_sha256"`
		AsOf     string            `json:"as_of"`
		Dir      string            `json:"dir"`
		Labels   map[string]string `json:"labels"`
	}{Artifact: e.Template.Artifact, AsOf: e.Template.AsOf, Labels: e.Template.Labels}
	if isPermitted(e, "read", "write") {
		terms.Dir = strings.ToValidUTF8(e.Dir(), "?")
	}
	text, err := json.Marshal(terms, json.Deterministic(true))
	return ledger.Sum(text), err
}

// isPermitted reports whether the rule has effects, and a permission of one of some kinds.
func isPermitted(e *engine.Engine, kinds ...string) bool {
	return e.HasEffects && slices.ContainsFunc(e.Program.Header().Permissions, func(p rule.Permission) bool {
		return slices.Contains(kinds, p.Kind)
	})
}

// A matcher finds the inputs of a batch among the runs of its rule's unfinished attempts.
type matcher interface {
	// findEarlier fills in the answer to an input that has been run, or that must not be. It is told of refused ones too.
	findEarlier(ctx context.Context, answer *Answer, input []byte) error
	// noteStored is told when a run has its marker or its record, or when those so far never will.
	noteStored(ctx context.Context, stored bool)
	// finish is called after the last input. It returns the attempts that are over, and whether this one is.
	finish(ctx context.Context) (over []*earlierAttempt, finished bool, err error)
}

// attempt is this process's own.
type attempt struct {
	id    string
	marks ledger.MarkStore

	stopBeating func()

	mu      sync.Mutex // since end may be called while the batch's producer is still reading
	matcher matcher
}

func beginAttempt(ctx context.Context, e *engine.Engine, opts Options) (*attempt, error) {
	const idLength = 12
	a := &attempt{id: strings.ToLower(rand.Text()[:idLength]), marks: e.Committer.Marks()}
	terms, err := settingsHash(e)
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
		Terms:    terms,
	})
	if err != nil {
		return nil, err
	}
	if err := a.marks.Mark(ctx, attemptPrefix+a.id, text); err != nil {
		return nil, &engine.StorageError{Err: err}
	}
	past := newPastAttempts(e, opts, a.id, terms)
	if err := past.list(ctx); err != nil {
		return nil, errors.Join(&engine.StorageError{Err: err}, removeAttempt(context.WithoutCancel(ctx), a.marks, a.id))
	}
	if isPermitted(e, "write", "http", "service") {
		a.matcher = newContentMatcher(past)
	} else {
		a.matcher = newPositionMatcher(past)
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

// checkCurrent fails if another attempt has taken over, as it may from one that was suspended. That
// one makes its mark and then looks for markers, and a run makes its marker and then calls this. So
// they cannot both write for one input.
func (a *attempt) checkCurrent(ctx context.Context) error {
	taken, err := marks.Has(ctx, a.marks, attemptPrefix+a.id+successorSuffix)
	if err == nil && !taken {
		// A successor that has finished has removed both marks, this one first.
		var there bool
		there, err = marks.Has(ctx, a.marks, attemptPrefix+a.id)
		taken = !there
	}
	if err != nil {
		return &engine.StorageError{Err: err}
	} else if taken {
		return fmt.Errorf("%w, and has taken over from this one", ErrBatchRunning)
	}
	return nil
}

// end takes the batch's error and returns it. If the batch is finished, its attempts are forgotten.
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
	if err := a.forget(ctx); err != nil {
		return &engine.StorageError{Err: fmt.Errorf("every run is recorded, but the batch could not be marked as finished: %w", err)}
	}
	return nil
}

// stop leaves the attempt unfinished. If that fails, the next only has to wait for heartbeats that do not come.
func (a *attempt) stop(ctx context.Context, why error) {
	last := heartbeat{time.Now(), beatStopped}
	if errors.Is(why, ErrBatchChanged) {
		last.state = beatAsked
	}
	_ = last.write(ctx, a.marks, a.id)
}

func (a *attempt) forget(ctx context.Context) error {
	over, finished, err := a.matcher.finish(ctx)
	if err != nil {
		return err
	}
	for _, earlier := range over {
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
