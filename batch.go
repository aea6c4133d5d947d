package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/batch"
)

// Inputs gives [Engine.RunAll] its inputs in turn.
type Inputs interface {
	// Next returns the next input, which need last only until the next call, and a number
	// by which to report it. A [*rule.InputError] refuses that input alone. Any other
	// error ends the inputs, which [io.EOF] does without fault.
	Next() (input []byte, number int64, err error)
	// Ready reports whether Next can answer without waiting for a writer. When it
	// cannot, the runs so far are recorded and answered first.
	Ready() bool
}

// Answer is the result for one input of [Engine.RunAll]. Its fields are:
//
//   - Number, which [Inputs] gave with the input;
//   - Refused, which says why there was no run: a [*rule.InputError] or an [*UnrecordedError];
//   - Earlier, which is set if the run was made by an earlier try at the batch, which was interrupted;
//   - Status, Output and Prints, as a [rule.Result] has them. The Output of an earlier run whose
//     output was not kept has only "success", "paused" and, with the reason, "unavailable";
//   - Record, the position of the run's record.
type Answer = batch.Answer

// RunAll runs the rule on each input, and passes the answers to emit in order, each
// once its record would survive a power cut. They last until emit returns, and no lock is held
// meanwhile. A rule with no effects runs on every core; one with effects takes the inputs one at a time.
// All the runs together hold little more memory than one may.
//
// When ctx ends or emit fails, every run that has had an effect and has ended is still recorded.
// A run that wrote is recorded before the next begins.
//
// A recorded batch that was interrupted carries on when it is run again, unless [Options.Restart] is set:
// inputs that have a record get their earlier answers. If the rule may write, that holds wherever they
// now stand, and a batch with a refused input counts as interrupted. If it cannot be done safely, the
// error matches [ErrBatchChanged] or [ErrBatchRunning].
func (e *Engine) RunAll(ctx context.Context, inputs Inputs, emit func([]Answer) error) error {
	return batch.Run(ctx, e.engine, inputs, e.batch, emit)
}
