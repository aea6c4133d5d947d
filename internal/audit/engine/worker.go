package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A Worker runs the rule on one goroutine.
type Worker struct {
	engine   *Engine
	runner   *rule.Runner
	recorder *tape.Recorder // of the run under way, if it has a journal
	earlier  *tape.Playback // the effects that a resumed run has already had
	run      finishedRun
	pending  Pending // for a run that is committed alone
	large    bool    // a run has made the buffers too large to pool

	// These are set by the current user of the worker. Each may be zero.
	key     Key
	Reserve func(bytes int64) error
	Attempt Attempt
	ordinal int64 // the position of the current input in the attempt's batch, from 1
}

// NewWorker returns a worker, which the caller should give back with [Worker.Release].
func (e *Engine) NewWorker() *Worker {
	if w, ok := e.workers.Get().(*Worker); ok {
		w.engine = e
		return w
	}
	w := &Worker{engine: e}
	opts := rule.Options{Limits: e.Limits, Frames: w.frame, Reserve: w.reserveMemory}
	w.runner, _ = e.Program.NewRunner(opts) // the limits have been checked
	return w
}

// Run runs the rule on the input at an ordinal of a batch, and adds the run to pending for the caller
// to commit. The result is valid until the next run.
func (w *Worker) Run(ctx context.Context, input []byte, ordinal int64, pending *Pending) (*rule.Result, error) {
	w.ordinal = ordinal
	return w.execute(ctx, w.engine.Template, input, pending)
}

// Recompute runs a rule that has no effects, to reproduce an earlier run's output. Nothing is recorded.
func (w *Worker) Recompute(ctx context.Context, input []byte) (*rule.Result, error) {
	return w.runner.Run(ctx, input)
}

// Release returns the worker to the engine's pool, unless a large run has grown its buffers.
func (w *Worker) Release() {
	w.key = nil
	w.Reserve = nil
	w.Attempt = nil
	w.recorder = nil
	w.run = finishedRun{input: Reuse(w.run.input)}
	w.pending.Reset()
	if !w.large {
		w.engine.workers.Put(w)
	}
}

func (w *Worker) reserveMemory(bytes int64) error {
	const maxPooledBytes = 1 << 20
	w.large = w.large || bytes > maxPooledBytes
	if w.Reserve == nil {
		return nil
	}
	return w.Reserve(bytes)
}

func (w *Worker) frame(ability string) *tape.Frame {
	frame := w.engine.host.Frame(ability)
	// A playback that has failed keeps what remains, so nothing goes live after a divergence.
	if w.earlier != nil && w.earlier.Remaining() > 0 {
		frame = w.earlier.Frame(ability)
	}
	if w.recorder != nil {
		return w.recorder.Wrap(frame)
	}
	return frame
}

func (w *Worker) runAlone(ctx context.Context, template *record.Template, input []byte) (*Result, error) {
	w.pending.Reset()
	ran, err := w.execute(ctx, template, input, &w.pending)
	if err != nil {
		return nil, err
	}
	result := &Result{Result: *ran.Clone(), Program: w.engine.Program}
	// The output, the journal, and the input and tape that the journal was made from.
	_ = w.reserveMemory(int64(len(result.Output) + 2*w.pending.attachments.Size()))
	if w.engine.Committer == nil {
		return result, nil
	}
	if result.Record, err = w.commitAlone(ctx, result.Output); err != nil {
		return nil, err
	}
	return result, nil
}

func (w *Worker) commitAlone(ctx context.Context, output []byte) (ledger.Position, error) {
	if w.key != nil {
		w.pending.key = w.run.KeyHash
	}
	if w.key != nil && w.engine.Committer.Store == nil {
		if err := w.key.KeepAnswer(context.WithoutCancel(ctx), &w.run.RunFields, output); err != nil {
			return ledger.Position{}, err
		}
	}
	positions, err := w.engine.Committer.commit(ctx, &w.pending)
	if _, taken := errors.AsType[*ledger.DuplicateError](err); taken && w.run.header.Marker != "" {
		// Another run with this key was recorded first. It wrote nothing, so it took no lock.
		// This run did write and must have a record, so record it without the key.
		w.pending.key = ledger.Digest{}
		positions, err = w.engine.Committer.commit(ctx, &w.pending)
	}
	if err != nil {
		return ledger.Position{}, err
	}
	return positions[0], nil
}

// execute runs the rule, adds the run to pending, and returns the result as its caller may see it.
// The result is valid until the next run.
func (w *Worker) execute(ctx context.Context, template *record.Template, input []byte, pending *Pending,
) (*rule.Result, error) {
	result, err := w.runAndRecord(ctx, template, input, pending)
	if err == nil {
		result.Output = w.engine.Program.ForCaller(result.Output)
	}
	return result, err
}

func (w *Worker) runAndRecord(ctx context.Context, template *record.Template, input []byte, pending *Pending,
) (*rule.Result, error) {
	chosenOn, err := w.engine.dates.admit()
	if err != nil {
		return nil, err
	}
	if w.engine.Committer == nil {
		return w.runner.Run(ctx, input)
	}
	run := &w.run
	run.header = journal.NewHeader(&template.Record, w.engine.Limits, &pending.random)
	run.entries = nil
	run.lock = ""
	w.recorder = nil
	if w.engine.HasEffects {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		defer stop(nil)
		ctx = w.withMarker(ctx, template, stop)
	}
	if w.engine.HasEffects && w.engine.Committer.Store != nil {
		w.recorder = tape.NewRecorder(tape.AsStored)
	}
	result, err := w.runner.Run(ctx, input)
	if err == nil && w.earlier != nil {
		err = w.earlier.Stop()
	}
	if err != nil && run.header.Marker != "" && errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("the run was stopped after it had begun to write, "+
			"and has no record but its marker, %s: %w", run.header.Marker, err)
	} else if err != nil {
		return nil, err
	}
	w.collect(result, chosenOn)
	return result, w.engine.Committer.add(pending, template, run)
}

// collect fills in w.run from the run that has just ended, and releases what the runner holds.
func (w *Worker) collect(result *rule.Result, chosenOn string) {
	run := &w.run
	run.RunFields = record.RunFields{
		Instructions: result.Instructions,
		Success:      result.Status != rule.Failed,
		Paused:       result.Status == rule.Paused,
		ChosenOn:     chosenOn,
	}
	if w.key != nil {
		run.KeyHash, run.header.Request = w.key.Hashes()
	}
	if w.Attempt != nil {
		run.BatchID = w.Attempt.ID()
		run.BatchInput = w.ordinal
	}
	run.input = w.runner.AppendInput(run.input[:0])
	run.output = result.Output
	w.runner.Release()
	if w.recorder != nil {
		// Without the recorder, each large effect can be freed once it has been copied to the journal.
		run.entries = w.recorder.Entries()
		w.recorder = nil
	}
	if run.Paused {
		h := w.engine.host
		secrets, _ := h.Secrets()
		run.header.Paused = &journal.PausedSettings{Dir: h.Dir, Protected: h.Protected, Secrets: secrets}
	}
}

// withMarker returns a context in which the run stores a marker before its first write effect.
// If that fails the whole run is stopped, so that a Try block cannot catch the error and continue.
func (w *Worker) withMarker(ctx context.Context, template *record.Template, stop context.CancelCauseFunc,
) context.Context {
	return host.BeforeWrite(ctx, func(ability, op string) error {
		if w.run.header.Marker != "" {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		input := w.runner.AppendInput(nil)
		u := marks.NewUnrecorded(marks.NewMarkerName(), &template.Record, input)
		u.Effect = ability + "." + op
		if w.Attempt != nil {
			u.BatchID = w.Attempt.ID()
			u.BatchInput = w.ordinal
		}
		if w.Attempt != nil && template.Salted {
			u.CanonicalInput = input
		}
		lock, err := w.engine.Committer.beginWriting(ctx, u, w.key, w.Attempt)
		if err != nil {
			stop(err)
			return err
		}
		w.run.header.Marker = u.Mark
		w.run.lock = lock
		return nil
	})
}
