package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
)

// sameBatchWithin is how soon after an interruption an equal input is taken for a retry without
// asking. A day later it may be the same row of the next day's batch.
const sameBatchWithin = 12 * time.Hour

// contentMatcher serves a rule that may write. People mend, drop, add and sort rows before they try
// again, so it knows an input by its content, wherever it stands. Each earlier run answers one input.
// Where either choice could be wrong, to repeat a write or to skip one, it stops and asks.
type contentMatcher struct {
	*pastAttempts
	startLock startLock
	indexes   map[*earlierAttempt]*runIndex
	unrecordedRuns

	hasRefused bool // an input could not be read, so the batch will be mended and run again
	hasRun     bool // a run of this attempt has its marker or its record
}

func newContentMatcher(past *pastAttempts) *contentMatcher {
	return &contentMatcher{
		pastAttempts:   past,
		startLock:      startLock{pastAttempts: past},
		unrecordedRuns: unrecordedRuns{used: map[string]bool{}},
	}
}

// refresh reads what the other attempts have done since. A run's marker goes only after its record is there.
func (r *contentMatcher) refresh(ctx context.Context) error {
	if err := r.list(ctx); err != nil {
		return &engine.StorageError{Err: err}
	}
	if err := r.readMarkers(ctx); err != nil {
		return &engine.StorageError{Err: err}
	}
	if r.indexes == nil {
		r.indexes = map[*earlierAttempt]*runIndex{}
	}
	for _, earlier := range r.all {
		if r.indexes[earlier] == nil {
			r.indexes[earlier] = newRunIndex(earlier)
		}
		if err := r.indexes[earlier].catchUp(ctx, r.pastAttempts); err != nil {
			return err
		}
	}
	return nil
}

func (r *contentMatcher) findEarlier(ctx context.Context, answer *Answer, raw []byte) error {
	input := r.canonical(answer, raw)
	if input == nil {
		r.hasRefused = true
		return nil
	}
	if r.indexes == nil {
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
	if err := r.look(ctx, answer, input); err != nil || answer.Earlier || answer.Refused != nil {
		return err
	}
	if r.hasRun || r.startLock.isHeld() || r.opts.Restart {
		return nil
	}
	// This is to be the first run. The same batch may have begun elsewhere just now.
	if err := r.startLock.acquire(ctx); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	return r.look(ctx, answer, input)
}

// look answers an input from an earlier run, or refuses it, or else leaves it to be run.
func (r *contentMatcher) look(ctx context.Context, answer *Answer, input []byte) error {
	hash := ledger.Sum(input)
	// Adopting an attempt may add to the list.
	for i := 0; i < len(r.all); i++ {
		if index := r.indexes[r.all[i]]; index.has(keyOf(hash)) {
			if err := r.use(ctx, index, keyOf(hash), "", answer, hash); err != nil || answer.Earlier {
				return err
			}
		}
	}
	if err := r.withhold(ctx, answer, hash); err != nil || answer.Refused != nil {
		return err
	}
	for i := 0; i < len(r.all); i++ {
		index := r.indexes[r.all[i]]
		if like, ambiguity := index.findSimilar(input, answer.ordinal); ambiguity != "" {
			if err := r.use(ctx, index, like, ambiguity, answer, hash); err != nil || answer.Earlier {
				return err
			}
		}
	}
	return r.withholdErased(ctx, answer)
}

// use answers an input from an attempt's run, if that attempt was at this batch.
// ambiguity is any reason to think it another input.
func (r *contentMatcher) use(ctx context.Context, index *runIndex, key inputKey, ambiguity string, answer *Answer, input ledger.Digest) error {
	earlier := index.earlierAttempt
	if !earlier.adopted {
		if dead, err := r.checkDead(ctx, earlier); err != nil || !dead {
			return err
		}
		if earlier.Terms != r.terms {
			ambiguity = cmp.Or(ambiguity, "that batch had other labels, or another version, day or directory")
		} else if earlier.age() > sameBatchWithin {
			ambiguity = cmp.Or(ambiguity, "that was a while ago")
		}
		// An attempt that stopped to ask is this batch whatever the answer, and must not be repeated.
		if r.opts.Restart && (ambiguity != "" || !r.hasAsked(earlier)) {
			return engine.AsStorageError(r.discard(ctx, earlier))
		}
	}
	if ambiguity != "" && !r.opts.CarryOn {
		return fmt.Errorf("%w: the batch that began at %s, from line %d of the log, may have run the input at line %d, but %s",
			ErrBatchChanged, earlier.Started.Format(time.RFC3339), earlier.FromLine, answer.Number, ambiguity)
	}
	if err := r.adopt(ctx, earlier); err != nil || !index.has(key) {
		return err
	}
	run, err := index.take(ctx, key, answer.ordinal)
	if err != nil {
		return err
	}
	if err := r.clearMarker(ctx, earlier, run.ordinal, input); err != nil {
		return err
	}
	return r.answerFrom(ctx, &run.Record, answer)
}

func (r *contentMatcher) hasAsked(earlier *earlierAttempt) bool {
	return earlier.beat.state == beatAsked
}

// checkDead is for an attempt that has an input of this batch. If it is alive, this batch is refused, unless it is clearly another.
func (r *contentMatcher) checkDead(ctx context.Context, earlier *earlierAttempt) (bool, error) {
	alive, err := earlier.isAlive(ctx)
	if err != nil || !alive {
		return err == nil, err
	}
	if earlier.Terms == r.terms && !r.opts.Restart {
		return false, fmt.Errorf("%w, or one with the same input, since %s", ErrBatchRunning, earlier.Started.Format(time.RFC3339))
	}
	r.indexes[earlier].ignored = true
	return false, nil
}

// discard forgets an attempt, with those that it carried on and that carried it on.
func (r *contentMatcher) discard(ctx context.Context, earlier *earlierAttempt) error {
	before, err := r.predecessorOf(ctx, earlier)
	if err != nil {
		return err
	}
	after, err := r.successorOf(ctx, earlier)
	if err != nil {
		return err
	}
	r.indexes[earlier].ignored = true
	for _, other := range []*earlierAttempt{before, after} {
		if other != nil && !r.indexes[other].ignored && !r.hasAsked(other) {
			if err := r.discard(ctx, other); err != nil {
				return err
			}
		}
	}
	return removeAttempt(ctx, earlier.marks, earlier.id)
}

// adopt takes over from a dead attempt.
func (r *contentMatcher) adopt(ctx context.Context, earlier *earlierAttempt) error {
	if earlier.adopted {
		return nil
	}
	earlier.adopted = true
	if err := r.fence(ctx, earlier); err != nil {
		return &engine.StorageError{Err: err}
	}
	return r.refresh(ctx)
}

// fence keeps an attempt that was only suspended from writing again. The mark goes on naming a successor that has runs.
func (r *contentMatcher) fence(ctx context.Context, earlier *earlierAttempt) error {
	name := attemptPrefix + earlier.id + successorSuffix
	if err := earlier.marks.Mark(ctx, name, []byte(r.own)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if successor, err := r.successorOf(ctx, earlier); err != nil || successor != nil && (successor.count > 0 || r.hasTombstone(successor)) {
		return err
	}
	return earlier.marks.SetMark(ctx, name, []byte(r.own))
}

// successorOf returns nil if no unfinished attempt has taken over from one.
func (r *contentMatcher) successorOf(ctx context.Context, earlier *earlierAttempt) (*earlierAttempt, error) {
	id, err := earlier.marks.ReadMark(ctx, attemptPrefix+earlier.id+successorSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // Most have none.
	}
	return r.find(string(id)), err
}

func (r *contentMatcher) noteStored(ctx context.Context, stored bool) {
	r.hasRun = r.hasRun || stored
	r.startLock.release(ctx)
}

// finish forgets the attempts at this batch all together or not at all, since each has a part of its runs.
func (r *contentMatcher) finish(ctx context.Context) (over []*earlierAttempt, finished bool, err error) {
	finished = !r.hasRefused && !r.withheld
	var adopted []*earlierAttempt
	for earlier, index := range r.indexes {
		switch {
		case earlier.adopted:
			adopted = append(adopted, earlier)
			finished = finished && index.isSuperseded(r.hasRun)
		case earlier.diedWithoutRecords() && !r.hasTombstone(earlier):
			over = append(over, earlier)
		default:
			// It may have begun the batch of which this one has only the later inputs.
			successor, err := r.successorOf(ctx, earlier)
			if err != nil {
				return nil, false, err
			}
			finished = finished && (successor == nil || !successor.adopted)
		}
	}
	if finished {
		over = append(over, adopted...)
	}
	return over, finished, nil
}
