package reprise

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// runIndex finds an earlier attempt's runs by their inputs, at about 100 bytes a run.
type runIndex struct {
	*earlierAttempt
	ignored bool // it is another batch's

	lines               map[inputKey][]int64 // of the runs that have answered no input yet, in order
	firstLine, lastLine int64
	lastOrdinal         int64
	reader              attemptRecords

	successesLeft int
	reachedLast   bool
	shift         int64 // the ordinal of the last run that was reached, less that of the input that it answered
}

type inputKey [16]byte

func keyOf(input ledger.Digest) inputKey { return inputKey(input[:len(inputKey{})]) }

// unknownInput stands for the hash of an input that is known only by its place.
func unknownInput(ordinal int64) (hash ledger.Digest) {
	binary.BigEndian.PutUint64(hash[:], uint64(ordinal))
	return hash
}

func newRunIndex(earlier *earlierAttempt) *runIndex {
	return &runIndex{earlierAttempt: earlier, lines: map[inputKey][]int64{}, reader: attemptRecords{log: earlier.log, id: earlier.id}}
}

// catchUp adds the runs that have been recorded since the last call.
func (x *runIndex) catchUp(ctx context.Context, past *pastAttempts) error {
	for !x.ignored {
		run, err := x.seek(ctx, x.lastOrdinal+1)
		if err != nil || run == nil {
			return err
		}
		input, err := past.inputOf(ctx, &run.Record)
		if errors.Is(err, errInputUnknown) || err != nil && past.engine.restart {
			input = unknownInput(run.ordinal)
		} else if err != nil {
			return err
		}
		x.lines[keyOf(input)] = append(x.lines[keyOf(input)], run.Line)
		x.firstLine, x.lastLine, x.lastOrdinal = cmp.Or(x.firstLine, run.Line), run.Line, run.ordinal
		x.reachedLast = false
		if run.Success {
			x.successesLeft++
		}
	}
	return nil
}

func (x *runIndex) has(input ledger.Digest) bool { return !x.ignored && len(x.lines[keyOf(input)]) > 0 }

// peek returns the line of the next run of an input that x has.
func (x *runIndex) peek(input ledger.Digest) int64 { return x.lines[keyOf(input)][0] }

// take is peek, and spends that run.
func (x *runIndex) take(input ledger.Digest) int64 {
	key, line := keyOf(input), x.peek(input)
	if x.lines[key] = x.lines[key][1:]; len(x.lines[key]) == 0 {
		delete(x.lines, key)
	}
	return line
}

// reach reads the run that was taken for the input at an ordinal.
func (x *runIndex) reach(ctx context.Context, line, ordinal int64) (*batchRun, error) {
	run, err := x.reader.at(ctx, line, x.lastLine)
	if err != nil {
		return nil, err
	}
	x.shift = run.ordinal - ordinal
	x.reachedLast = x.reachedLast || line == x.lastLine
	if run.Success {
		x.successesLeft--
	}
	return run, nil
}

// isPassed reports whether this batch has got as far as the attempt did. A run that failed may have been mended or dropped.
func (x *runIndex) isPassed() bool { return x.reachedLast || x.successesLeft == 0 }

// findLike returns what x has that may be an input, and any reason to doubt it.
func (x *runIndex) findLike(input []byte, ordinal int64) (like ledger.Digest, doubt string, found bool) {
	if x.ignored || len(x.lines) == 0 {
		return like, "", false
	}
	for _, like := range retyped(input) {
		if x.has(like) {
			return like, "a field had another type there", true
		}
	}
	like = unknownInput(ordinal + x.shift)
	if !x.has(like) {
		return like, "", false
	}
	// If its row had been dropped, the next would be here, and would have been found by its content.
	if x.adopted && x.peek(like) != x.lastLine {
		return like, "", true
	}
	return like, "that run's journal was erased or is not at hand, so the two cannot be compared", true
}

// retyped returns the hashes of an input with each field in turn as it would be in a CSV column of
// another type. Mending one cell can turn a column of text into one of numbers.
func retyped(input []byte) (hashes []ledger.Digest) {
	const largestRow, mostColumns = 64 << 10, 256
	if len(input) > largestRow {
		return nil
	}
	row, err := value.Parse(input)
	if err != nil || row.Len() > mostColumns {
		return nil
	}
	for _, key := range row.Keys() {
		if other, ok := otherType(row.Field(key)); ok {
			hashes = append(hashes, ledger.Sum(value.AppendJSON(nil, row.With(key, other))))
		}
	}
	return hashes
}

func otherType(cell value.Value) (value.Value, bool) {
	switch cell.Kind() {
	case value.KindList, value.KindRecord:
		return cell, false
	case value.KindNil:
		return value.Text(""), true
	case value.KindText:
		other, err := value.Parse([]byte(cmp.Or(cell.Text(), "null")))
		return other, err == nil
	default:
		return value.Text(string(value.AppendJSON(nil, cell))), true
	}
}
