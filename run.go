package reprise

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/batch"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/rule"
)

// Run runs a rule on input, a JSON object, with live effects. It returns once the
// run's record would survive a power cut.
//
// A rule that fails is a Result, and is recorded. An error means that there is no
// result: the options or the input were refused ([*rule.InputError]), the rule is outside its
// effective dates ([ErrNotInForce]), ctx ended, or the run could not be recorded ([*StorageError]).
func Run(ctx context.Context, program *rule.Program, input []byte, opts Options) (*Result, error) {
	e, err := NewEngine(program, opts)
	if err != nil {
		return nil, err
	}
	return e.Run(ctx, input, nil)
}

// Result is the result of a run. It embeds a [rule.Result], whose Output has been through
// [rule.Program.ForCaller], and adds:
//
//   - Program, the rule that ran;
//   - Record, the position of the run's record, which is zero if there was no log or the rule is not governed;
//   - Earlier, which is set if nothing ran and this is an earlier run's answer to the same request; see [Keys].
//     It is then that run's [Record]. Only the fields that can be read from the output are set, and Program is nil.
type Result = engine.Result

// Request is one run's input, with the settings that apply to that run alone.
type Request struct {
	Input  []byte
	Labels map[string]string // added to those of the options
	Key    *Key              // from [Keys.Once], or nil
	// Reserve, if set, is called with the memory that the run is about to use, as in [rule.Options], and
	// finally with the size of its result and its journal. It may block, or return an error to stop the
	// run. Once the run has ended, it is recorded whatever Reserve returns.
	Reserve func(bytes int64) error
}

func (r Request) forEngine() engine.Request {
	req := engine.Request{Input: r.Input, Labels: r.Labels, Reserve: r.Reserve}
	if r.Key != nil {
		req.Key = r.Key.key
	}
	return req
}

// Engine runs one rule many times. It is safe for concurrent use, and runs that
// end at the same time are synced to disk together.
type Engine struct {
	engine *engine.Engine
	batch  batch.Options
}

// NewEngine checks opts and reads the credentials that it names.
func NewEngine(program *rule.Program, opts Options) (*Engine, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	e, err := engine.New(program, opts.settings())
	if err != nil {
		return nil, err
	}
	batchOptions := batch.Options{Restart: opts.Restart, CarryOn: opts.CarryOn, AfterBatch: opts.AfterBatch}
	return &Engine{engine: e, batch: batchOptions}, nil
}

// Run is like the function [Run]. labels, which may be nil, are added to those of the options.
func (e *Engine) Run(ctx context.Context, input []byte, labels map[string]string) (*Result, error) {
	return e.Do(ctx, Request{Input: input, Labels: labels})
}

// Do is like [Engine.Run], for a request that may have an idempotency key or a memory budget.
func (e *Engine) Do(ctx context.Context, req Request) (*Result, error) {
	return e.engine.Do(ctx, req.forEngine())
}

// AsOf returns an engine like e whose [Options.AsOf] is day. It shares e's state, so it is cheap
// enough to make for one run.
func (e *Engine) AsOf(day string) (*Engine, error) {
	derived, err := e.engine.AsOf(day)
	if err != nil {
		return nil, err
	}
	return &Engine{engine: derived, batch: e.batch}, nil
}

// ChosenAt returns an engine like e whose [Options.ChosenOn] is the day of t in UTC. It shares e's
// state, as [Engine.AsOf] does.
func (e *Engine) ChosenAt(t time.Time) *Engine {
	derived := e.engine.ChosenAt(t)
	if derived == e.engine {
		return e
	}
	return &Engine{engine: derived, batch: e.batch}
}
