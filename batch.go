package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/batch"
)

// Inputs supplies the inputs of [Engine.RunAll].
type Inputs interface {
	// Next returns the next input and a number that identifies it in messages, such as its line. The
	// input need only be valid until the next call. A [*rule.InputError] refuses that one input,
	// [io.EOF] ends the batch normally, and any other error ends it with that error.
	Next() (input []byte, number int64, err error)
	// Ready reports whether Next can return without blocking. If it cannot, the
	// runs so far are recorded and answered before Next is called.
	Ready() bool
}

// Answer is the result for one input of [Engine.RunAll]. Its fields are:
//
//   - Number, which [Inputs] gave with the input;
//   - Refused, which says why there was no run: a [*rule.InputError] or an [*UnrecordedError];
//   - Earlier, which is set if an earlier, interrupted attempt at the batch made the run;
//   - Status, Output and Prints, as a [rule.Result] has them. The Output of an earlier run whose
//     output was not kept has only "success", "paused" and, with the reason, "unavailable";
//   - Record, the position of the run's record.
type Answer = batch.Answer

// RunAll runs the rule on each input and passes the answers to emit in order, each once its record is durable.
// The answers are valid until emit returns, and no lock is held during the call. A rule with no effects runs
// on every core, and one with effects runs on one input at a time. The whole batch uses little more memory
// than the limit for one run.
//
// If ctx ends or emit fails, every completed run that had an effect is still recorded.
// A run that wrote is recorded before the next one begins.
//
// If a recorded batch is interrupted, running it again continues it, unless [Options.Restart] is set: inputs
// that have a record get their earlier answers. If the rule may write, that is so even if the inputs were
// reordered, and a batch with a refused input counts as interrupted. If the batch cannot safely be
// continued, the error matches [ErrBatchChanged] or [ErrBatchRunning].
func (e *Engine) RunAll(ctx context.Context, inputs Inputs, emit func([]Answer) error) error {
	return batch.Run(ctx, e.engine, inputs, e.batch, emit)
}
