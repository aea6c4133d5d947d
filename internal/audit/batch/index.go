package batch

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/reprise/reprise/ledger"
)

// runIndex finds an earlier attempt's runs by their inputs. It takes about 150 bytes a run.
type runIndex struct {
	*earlierAttempt
	ignored bool // the attempt belongs to another batch

	lines       map[inputKey][]int64  // of the runs that have not been matched yet, in order
	byLoose     map[inputKey]inputKey // from each of an input's [looseKeys] to its own key
	hasHashOnly bool                  // some input is known only by its hash
	unknownLeft int                   // how many unmatched inputs are known only by their position
	lastLine    int64
	lastOrdinal int64
	reader      attemptRecords

	successes int   // runs that did not fail
	matched   int   // those of them that have been matched with an input
	shift     int64 // the ordinal of the last matched run, minus that of the input that it matched
}

type inputKey [16]byte

func keyOf(input ledger.Digest) inputKey { return inputKey(input[:len(inputKey{})]) }

// positionKey stands for an input that is known only by its position.
func positionKey(ordinal int64) (key inputKey) {
	binary.BigEndian.PutUint64(key[:], uint64(ordinal))
	return key
}

func newRunIndex(earlier *earlierAttempt) *runIndex {
	return &runIndex{
		earlierAttempt: earlier,
		reader:         attemptRecords{log: earlier.log, id: earlier.id},
		lines:          map[inputKey][]int64{},
		byLoose:        map[inputKey]inputKey{},
	}
}

// catchUp adds the runs that have been recorded since the last call.
func (x *runIndex) catchUp(ctx context.Context, attempts *earlierAttempts) error {
	for !x.ignored {
		run, err := x.seek(ctx, x.lastOrdinal+1)
		if err != nil || run == nil {
			return err
		}
		hash, input, err := attempts.inputOf(ctx, &run.Record)
		key := keyOf(hash)
		switch {
		case errors.Is(err, errInputUnknown) || err != nil && attempts.opts.Restart:
			key = positionKey(run.ordinal)
			x.unknownLeft++
		case err != nil:
			return err
		case input == nil:
			x.hasHashOnly = true
		default:
			similar := looseKeys(input) // first, since input is not valid once the journal is opened again
			// If its cells now have other types, that is the correction of what made it fail.
			if attempts.failedBeforeWriting(ctx, &run.Record) {
				similar = nil
			}
			for _, loose := range similar {
				x.byLoose[loose] = key
			}
		}
		x.lines[key] = append(x.lines[key], run.Line)
		x.lastLine = run.Line
		x.lastOrdinal = run.ordinal
		if run.Success {
			x.successes++
		}
	}
	return nil
}

func (x *runIndex) has(key inputKey) bool { return !x.ignored && len(x.lines[key]) > 0 }

// take removes and returns the next run with a key that x has, to answer the input at an ordinal.
func (x *runIndex) take(ctx context.Context, key inputKey, ordinal int64) (*batchRun, error) {
	run, err := x.reader.at(ctx, x.lines[key][0], x.lastLine)
	if err != nil {
		return nil, err
	}
	x.lines[key] = x.lines[key][1:]
	if len(x.lines[key]) == 0 {
		delete(x.lines, key)
	}
	if key == positionKey(run.ordinal) {
		x.unknownLeft--
	}
	x.shift = run.ordinal - ordinal
	if run.Success {
		x.matched++
	}
	return run, nil
}

// isSuperseded reports whether this batch replaces the attempt. It does if it matched all of the attempt's
// successful runs. It also does if it matched most of them and ran new inputs, since the rest were then
// dropped on purpose. Otherwise this batch was only a trial of a few inputs, and the attempt is still needed.
func (x *runIndex) isSuperseded(ranNewInputs bool) bool {
	return x.matched == x.successes || ranNewInputs && 2*x.matched > x.successes
}

// These complete the message of an [ErrBatchChanged].
const (
	ambiguousType     = "a field had another type there"
	ambiguousPosition = "the journal of a run there was erased or is unavailable, so its input is known only by " +
		"its position; carry on only with the rows in their original order"
)

// findSimilar returns the key of a run that may have had this input, and why that match is ambiguous.
// If there is none, ambiguity is empty.
func (x *runIndex) findSimilar(input []byte, ordinal int64) (key inputKey, ambiguity string) {
	if x.ignored || len(x.lines) == 0 {
		return key, ""
	}
	var guesses []inputKey
	for _, loose := range looseKeys(input) {
		guesses = append(guesses, x.byLoose[loose])
	}
	if x.hasHashOnly {
		for _, hash := range guessedHashes(input) {
			guesses = append(guesses, keyOf(hash))
		}
	}
	for _, key := range guesses {
		if x.has(key) {
			return key, ambiguousType
		}
	}
	// If this is the same batch and its rows were reordered, any input may be the unknown one.
	key = positionKey(ordinal + x.shift)
	if x.has(key) || x.adopted && x.unknownLeft > 0 {
		return key, ambiguousPosition
	}
	return key, ""
}
