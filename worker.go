package reprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/host"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A worker runs the rule on one goroutine.
type worker struct {
	*Engine
	runner   *rule.Runner
	recorder *tape.Recorder // of the run under way, if it has a journal
	earlier  *tape.Playback // the effects that a resumed run has already had
	unmarked bool           // the last run wrote, and had nowhere to keep a marker
	run      completed
	lot      lot
}

func (e *Engine) worker() *worker {
	if w, ok := e.workers.Get().(*worker); ok {
		w.Engine = e
		return w
	}
	w := &worker{Engine: e}
	w.runner, _ = e.program.NewRunner(rule.Options{Limits: e.limits, Frames: w.frame}) // the limits have been checked
	return w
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
	if w.trail != nil {
		positions, err := w.trail.commit(ctx, &w.lot)
		if err != nil {
			return nil, err
		}
		result.Record = positions[0]
	}
	return result, nil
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
	c.header = s.newHeader(journalLimits{w.limits.Instructions, w.limits.MemoryBytes, w.limits.Nesting})
	c.entries, w.recorder, w.unmarked = nil, nil, false
	if w.hasEffects && w.trail.store != nil {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		defer stop(nil)
		ctx, w.recorder = w.marking(ctx, s, stop), tape.NewRecorder(tape.AsStored)
	} else if w.hasEffects {
		ctx = host.BeforeWrite(ctx, func(_, _ string) error { w.unmarked = true; return nil })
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
	c.input, c.output = w.runner.AppendInput(c.input[:0]), result.Output
	if w.recorder != nil {
		c.entries = w.recorder.Entries()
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
		u := s.unrecorded(newMarker(), w.runner.AppendInput(nil))
		u.Effect = ability + "." + op
		err := w.trail.mark(ctx, u)
		if w.run.header.Marker = u.Mark; err != nil {
			stop(err)
		}
		return err
	})
}
