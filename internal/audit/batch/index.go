package batch

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/reprise/reprise/ledger"
)

// runIndex finds an earlier attempt's runs by their inputs, at about 100 bytes a run.
type runIndex struct {
	*earlierAttempt
	ignored bool // it is another batch's

	lines       map[inputKey][]int64  // of the runs that have answered no input yet, in order
	byTyped     map[inputKey]inputKey // the inputs whose [typedHash] is not their own
	hasHashOnly bool                  // some input is known only by its hash
	unknownLeft int                   // how many are known only by their place
	lastLine    int64
	lastOrdinal int64
	reader      attemptRecords

	successes, reached int   // runs that did not fail, and those of them that have answered an input
	shift              int64 // the ordinal of the last run that was reached, less that of the input that it answered
}

type inputKey [16]byte

func keyOf(input ledger.Digest) inputKey { return inputKey(input[:len(inputKey{})]) }

// placeKey stands for an input that is known only by its place.
func placeKey(ordinal int64) (key inputKey) {
	binary.BigEndian.PutUint64(key[:], uint64(ordinal))
	return key
}

func newRunIndex(earlier *earlierAttempt) *runIndex {
	return &runIndex{
		earlierAttempt: earlier, reader: attemptRecords{log: earlier.log, id: earlier.id},
		lines: map[inputKey][]int64{}, byTyped: map[inputKey]inputKey{},
	}
}

// readNew adds the runs that have been recorded since the last call.
func (x *runIndex) catchUp(ctx context.Context, past *pastAttempts) error {
	for !x.ignored {
		run, err := x.seek(ctx, x.lastOrdinal+1)
		if err != nil || run == nil {
			return err
		}
		hash, input, err := past.inputOf(ctx, &run.Record)
		key := keyOf(hash)
		switch {
		case errors.Is(err, errInputUnknown) || err != nil && past.opts.Restart:
			key = placeKey(run.ordinal)
			x.unknownLeft++
		case err != nil:
			return err
		case input == nil:
			x.hasHashOnly = true
		default:
			if typed := keyOf(typedHash(input)); typed != key {
				x.byTyped[typed] = key
			}
		}
		x.lines[key] = append(x.lines[key], run.Line)
		x.lastLine, x.lastOrdinal = run.Line, run.ordinal
		if run.Success {
			x.successes++
		}
	}
	return nil
}

func (x *runIndex) has(key inputKey) bool { return !x.ignored && len(x.lines[key]) > 0 }

// take uses up the next run of an input that x has, to answer the input at an ordinal.
func (x *runIndex) take(ctx context.Context, key inputKey, ordinal int64) (*batchRun, error) {
	run, err := x.reader.at(ctx, x.lines[key][0], x.lastLine)
	if err != nil {
		return nil, err
	}
	x.lines[key] = x.lines[key][1:]
	if len(x.lines[key]) == 0 {
		delete(x.lines, key)
	}
	if key == placeKey(run.ordinal) {
		x.unknownLeft--
	}
	x.shift = run.ordinal - ordinal
	if run.Success {
		x.reached++
	}
	return run, nil
}

// isSuperseded reports whether a batch has taken the attempt's place. If it had most of those inputs and
// went on to others, the rest were dropped. If not, it was only a trial of a few.
func (x *runIndex) isSuperseded(wentOn bool) bool {
	return x.reached == x.successes || wentOn && 2*x.reached > x.successes
}

const (
	ambiguousType  = "a field had another type there"
	ambiguousPlace = "the journal of a run there was erased or is not at hand, so that its input is known only by its place; " +
		"carry on only with the rows in their first order"
)

// findSimilar returns what x has that may be an input, and why that match is ambiguous.
func (x *runIndex) findSimilar(input []byte, ordinal int64) (key inputKey, ambiguity string) {
	if x.ignored || len(x.lines) == 0 {
		return key, ""
	}
	typed := keyOf(typedHash(input))
	guesses := []inputKey{typed, x.byTyped[typed]}
	if x.hasHashOnly {
		for _, hash := range untypedHashes(input) {
			guesses = append(guesses, keyOf(hash))
		}
	}
	for _, key := range guesses {
		if x.has(key) {
			return key, ambiguousType
		}
	}
	// In this same batch any input may be the unknown one, if rows were moved.
	key = placeKey(ordinal + x.shift)
	if x.has(key) || x.adopted && x.unknownLeft > 0 {
		return key, ambiguousPlace
	}
	return key, ""
}
