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

// sameBatchWithin is how long after an interruption an equal input is assumed to be a retry.
// A day later it may be the same row in the next day's batch.
const sameBatchWithin = 12 * time.Hour

// contentMatcher is the matcher for a rule that may write. People correct, drop, add and sort rows before they
// try again, so it recognizes an input by its content, at any position. Each earlier run answers one input.
// If it cannot tell whether an input has run, it returns [ErrBatchChanged] and lets the user decide.
type contentMatcher struct {
	*earlierAttempts
	startLock startLock
	indexes   map[*earlierAttempt]*runIndex
	unrecordedRuns

	hasRefused bool // an input could not be read, so the batch will be corrected and run again
	hasRun     bool // a run of this attempt has stored its marker or its record
}

func newContentMatcher(attempts *earlierAttempts) *contentMatcher {
	return &contentMatcher{
		earlierAttempts: attempts,
		startLock:       startLock{earlierAttempts: attempts},
		unrecordedRuns:  unrecordedRuns{used: map[string]bool{}},
	}
}

// refresh reads what the other attempts have done since the last call. It reads markers before records: a
// run's marker is removed only after its record is appended, so this order cannot miss both.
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
		if err := r.indexes[earlier].catchUp(ctx, r.earlierAttempts); err != nil {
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
	if err := r.lookUp(ctx, answer, input); err != nil || answer.Earlier || answer.Refused != nil {
		return err
	}
	if r.hasRun || r.startLock.isHeld() || r.opts.Restart {
		return nil
	}
	// This would be the attempt's first run. Another process may have just begun the same batch.
	if err := r.startLock.acquire(ctx); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return err
	}
	return r.lookUp(ctx, answer, input)
}

// lookUp answers an input from an earlier run, or refuses it, or else leaves it to be run.
// It tries exact matches first, and ambiguous ones after.
func (r *contentMatcher) lookUp(ctx context.Context, answer *Answer, input []byte) error {
	hash := ledger.Sum(input)
	// Adopting an attempt may add to the list, so this does not use range.
	for i := 0; i < len(r.all); i++ {
		if index := r.indexes[r.all[i]]; index.has(keyOf(hash)) {
			match := candidate{index: index, key: keyOf(hash)}
			if err := r.use(ctx, match, answer, hash); err != nil || answer.Earlier {
				return err
			}
		}
	}
	if err := r.withhold(ctx, answer, hash); err != nil || answer.Refused != nil {
		return err
	}
	for i := 0; i < len(r.all); i++ {
		match := candidate{index: r.indexes[r.all[i]]}
		match.key, match.ambiguity = match.index.findSimilar(input, answer.ordinal)
		if match.ambiguity != "" {
			if err := r.use(ctx, match, answer, hash); err != nil || answer.Earlier {
				return err
			}
		}
	}
	if len(r.markers) > 0 {
		for _, guess := range guessedHashes(input) {
			if err := r.withhold(ctx, answer, guess); err != nil || answer.Refused != nil {
				return err
			}
		}
	}
	return r.withholdErased(ctx, answer)
}

// A candidate is an earlier run that may have had the current input.
type candidate struct {
	index     *runIndex
	key       inputKey
	ambiguity string // why it may have had another input, if there is a reason
}

// use answers an input from a candidate, if the candidate's attempt was running this same batch.
func (r *contentMatcher) use(ctx context.Context, match candidate, answer *Answer, input ledger.Digest) error {
	index := match.index
	earlier := index.earlierAttempt
	ambiguity := match.ambiguity
	if !earlier.adopted {
		if dead, err := r.checkDead(ctx, earlier); err != nil || !dead {
			return err
		}
		if earlier.Settings != r.settings {
			ambiguity = cmp.Or(ambiguity, "that batch had other labels, or another version, day or directory")
		} else if earlier.age() > sameBatchWithin {
			ambiguity = cmp.Or(ambiguity, "that was a while ago")
		}
		// An attempt that stopped with ErrBatchChanged belongs to this batch whatever the user decided,
		// so even a restart must not repeat its runs.
		if r.opts.Restart && (ambiguity != "" || !earlier.stoppedAsAmbiguous()) {
			return engine.AsStorageError(r.discard(ctx, earlier))
		}
	}
	if ambiguity != "" && !r.opts.CarryOn {
		return fmt.Errorf("%w: the batch that began at %s, from line %d of the log, "+
			"may have run the input at line %d, but %s",
			ErrBatchChanged, earlier.Started.Format(time.RFC3339), earlier.FromLine, answer.Number, ambiguity)
	}
	if err := r.adopt(ctx, earlier); err != nil || !index.has(match.key) {
		return err
	}
	run, err := index.take(ctx, match.key, answer.ordinal)
	if err != nil {
		return err
	}
	if err := r.clearMarker(ctx, earlier, run.ordinal, input); err != nil {
		return err
	}
	return r.answerFrom(ctx, &run.Record, answer)
}

// checkDead reports whether an attempt that shares an input with this batch is dead. If it is alive,
// the error is [ErrBatchRunning], unless it is clearly running a different batch.
func (r *contentMatcher) checkDead(ctx context.Context, earlier *earlierAttempt) (bool, error) {
	alive, err := earlier.isAlive(ctx)
	if err != nil || !alive {
		return err == nil, err
	}
	if earlier.Settings == r.settings && !r.opts.Restart {
		return false, fmt.Errorf("%w, or one with the same input, since %s",
			ErrBatchRunning, earlier.Started.Format(time.RFC3339))
	}
	r.indexes[earlier].ignored = true
	return false, nil
}

// discard removes an attempt, along with its predecessors and successors.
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
		if other != nil && !r.indexes[other].ignored && !other.stoppedAsAmbiguous() {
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

// fence names this attempt as the successor of an earlier one, which stops that from writing again if it was
// only suspended. An existing successor is kept if it has runs.
func (r *contentMatcher) fence(ctx context.Context, earlier *earlierAttempt) error {
	name := attemptPrefix + earlier.id + successorSuffix
	if err := earlier.marks.Mark(ctx, name, []byte(r.own)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	successor, err := r.successorOf(ctx, earlier)
	if err != nil {
		return err
	}
	if successor != nil && (successor.count > 0 || r.hasTombstone(successor)) {
		return nil
	}
	return earlier.marks.SetMark(ctx, name, []byte(r.own))
}

// predecessorOf returns the attempt that later took over from, or nil.
func (r *contentMatcher) predecessorOf(ctx context.Context, later *earlierAttempt) (*earlierAttempt, error) {
	var predecessor *earlierAttempt
	for _, earlier := range r.all {
		if successor, err := r.successorOf(ctx, earlier); err != nil {
			return nil, err
		} else if successor == later {
			predecessor = earlier
		}
	}
	return predecessor, nil
}

// successorOf returns the unfinished attempt that took over from earlier, or nil.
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

// finish returns either all of the adopted attempts or none, since each has only a part of the batch's runs.
func (r *contentMatcher) finish(ctx context.Context) (obsolete []*earlierAttempt, finished bool, err error) {
	finished = !r.hasRefused && !r.withheld
	var adopted []*earlierAttempt
	for earlier, index := range r.indexes {
		switch {
		case earlier.adopted:
			adopted = append(adopted, earlier)
			finished = finished && index.isSuperseded(r.hasRun)
		case earlier.diedWithoutRecords() && !r.hasTombstone(earlier):
			obsolete = append(obsolete, earlier)
		default:
			// If its successor was adopted, it ran the start of a batch of which this one has only later inputs.
			successor, err := r.successorOf(ctx, earlier)
			if err != nil {
				return nil, false, err
			}
			finished = finished && (successor == nil || !successor.adopted)
		}
	}
	if finished {
		obsolete = append(obsolete, adopted...)
	}
	return obsolete, finished, nil
}
