package reprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A worker runs the rule on one goroutine.
type worker struct {
	*Engine
	runner   *rule.Runner
	recorder *tape.Recorder // of the run under way, if it has a journal
	earlier  *tape.Playback // the effects that a resumed run has already had
	run      completed
	lot      lot
	large    bool // a run has left its buffers too large to keep

	// These belong to whoever has the worker now. Each may be zero.
	key     *Key
	reserve func(bytes int64) error
	attempt *attempt
	ordinal int64 // of the input under way, in that attempt's batch
}

func (e *Engine) worker() *worker {
	if w, ok := e.workers.Get().(*worker); ok {
		w.Engine = e
		return w
	}
	w := &worker{Engine: e}
	w.runner, _ = e.program.NewRunner(rule.Options{Limits: e.limits, Frames: w.frame, Reserve: w.reserveMemory}) // the limits have been checked
	return w
}

// release gives the worker back, without what a large run has made it hold.
func (w *worker) release() {
	w.key, w.reserve, w.attempt, w.recorder = nil, nil, nil, nil
	w.run = completed{input: reuse(w.run.input)}
	w.lot.reset()
	if !w.large {
		w.workers.Put(w)
	}
}

func (w *worker) reserveMemory(bytes int64) error {
	const mostKept = 1 << 20
	w.large = w.large || bytes > mostKept
	if w.reserve == nil {
		return nil
	}
	return w.reserve(bytes)
}

func (w *worker) frame(ability string) *tape.Frame {
	frame := w.host.Frame(ability)
	// A playback that has failed keeps what remains, so nothing goes live after a divergence.
	if w.earlier != nil && w.earlier.Remaining() > 0 {
		frame = w.earlier.Frame(ability)
	}
	if w.recorder != nil {
		return w.recorder.Wrap(frame)
	}
	return frame
}

func (w *worker) runAlone(ctx context.Context, s *stamp, input []byte) (*Result, error) {
	w.lot.reset()
	ran, err := w.execute(ctx, s, input, &w.lot)
	if err != nil {
		return nil, err
	}
	result := &Result{Result: *ran.Clone(), Program: w.program}
	// The output, the journal, and the input and tape that the journal was made from.
	_ = w.reserveMemory(int64(len(result.Output) + 2*w.lot.attachments.Size()))
	if w.trail == nil {
		return result, nil
	}
	if result.Record, err = w.commitAlone(ctx, result.Output); err != nil {
		return nil, err
	}
	return result, nil
}

func (w *worker) commitAlone(ctx context.Context, output []byte) (ledger.Position, error) {
	if w.key != nil {
		w.lot.key = w.key.hash
	}
	if w.key != nil && w.trail.store == nil {
		if err := w.key.keepAnswer(context.WithoutCancel(ctx), &w.run.facts, output); err != nil {
			return ledger.Position{}, err
		}
	}
	positions, err := w.trail.commit(ctx, &w.lot)
	if _, taken := errors.AsType[*ledger.DuplicateError](err); taken && w.run.header.Marker != "" {
		// A rival run that took another path, and so no lock, was recorded first. What wrote must have a record.
		w.lot.key = ledger.Digest{}
		positions, err = w.trail.commit(ctx, &w.lot)
	}
	if err != nil {
		return ledger.Position{}, err
	}
	return positions[0], nil
}

// execute runs the rule, adds the run to l, and returns the result as its caller may see it.
// That lasts until the next run.
func (w *worker) execute(ctx context.Context, s *stamp, input []byte, l *lot) (*rule.Result, error) {
	result, err := w.runAndRecord(ctx, s, input, l)
	if err == nil {
		result.Output = w.program.ForCaller(result.Output)
	}
	return result, err
}

func (w *worker) runAndRecord(ctx context.Context, s *stamp, input []byte, l *lot) (*rule.Result, error) {
	chosenOn, err := w.dates.admit()
	if err != nil {
		return nil, err
	}
	if w.trail == nil {
		return w.runner.Run(ctx, input)
	}
	c := &w.run
	c.header = s.newHeader(journalLimits{w.limits.Instructions, w.limits.MemoryBytes, w.limits.Nesting}, &l.nonces)
	c.entries, c.lock, w.recorder = nil, "", nil
	if w.hasEffects {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		defer stop(nil)
		ctx = w.marking(ctx, s, stop)
	}
	if w.hasEffects && w.trail.store != nil {
		w.recorder = tape.NewRecorder(tape.AsStored)
	}
	result, err := w.runner.Run(ctx, input)
	if err == nil && w.earlier != nil {
		err = w.earlier.Stop()
	}
	if err != nil && c.header.Marker != "" && errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("the run was stopped after it had begun to write, and has no record but its marker, %s: %w", c.header.Marker, err)
	} else if err != nil {
		return nil, err
	}
	c.facts = facts{instructions: result.Instructions, success: result.Status != rule.Failed, paused: result.Status == rule.Paused}
	c.chosenOn = chosenOn
	if w.key != nil {
		c.key, c.header.Request = w.key.hash, w.key.fingerprint
	}
	if w.attempt != nil {
		c.batchID, c.batchInput = w.attempt.id, w.ordinal
	}
	c.input, c.output = w.runner.AppendInput(c.input[:0]), result.Output
	w.runner.Release()
	if w.recorder != nil {
		// Without the recorder, each large effect can be freed once it has been copied to the journal.
		c.entries, w.recorder = w.recorder.Entries(), nil
	}
	if c.paused {
		secrets, _ := w.host.Secrets()
		c.header.Paused = &pausedSetting{w.host.Dir, w.host.Protected, secrets}
	}
	return result, w.trail.add(l, s, c)
}

// marking returns a context in which the run's first write effect leaves a marker
// before it begins. If that fails the run is stopped, so that no Try goes past it.
func (w *worker) marking(ctx context.Context, s *stamp, stop context.CancelCauseFunc) context.Context {
	return host.BeforeWrite(ctx, func(ability, op string) error {
		if w.run.header.Marker != "" {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		input := w.runner.AppendInput(nil)
		u := s.unrecorded(newMarker(), input)
		u.Effect = ability + "." + op
		if w.attempt != nil {
			u.BatchID, u.BatchInput = w.attempt.id, w.ordinal
		}
		if w.attempt != nil && s.Salted {
			u.input = input
		}
		lock, err := w.trail.beginWriting(ctx, u, w.key, w.attempt)
		if err != nil {
			stop(err)
			return err
		}
		w.run.header.Marker, w.run.lock = u.Mark, lock
		return nil
	})
}
