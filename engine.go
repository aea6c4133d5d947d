package reprise

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Result is what a run gave, and where its record is. Its Output has been through [rule.Program.ForCaller].
type Result struct {
	rule.Result
	Program *rule.Program // that ran
	// Record is zero if there was no log, or the rule is not governed.
	Record ledger.Position
	// Earlier is set if nothing ran, and this is the answer that an earlier run gave to the same
	// request; see [Keys]. Then only what the output tells is filled in, and Program is nil.
	Earlier *Record
}

// Request is one run's input, and what goes with it.
type Request struct {
	Input  []byte
	Labels map[string]string // are added to those of the options
	Key    *Key              // from [Keys.Once], or nil
	// Reserve, if set, is told of the memory that the run is about to hold, as [rule.Options] has
	// it, and at the end of what its result and its journal hold. It may wait, or stop the run with
	// an error; but once the run has ended, it is recorded whatever Reserve returns.
	Reserve func(bytes int64) error
}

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

// Engine runs one rule many times. It is safe for concurrent use, and runs that
// end together share their syncs.
type Engine struct {
	program    *rule.Program
	hasEffects bool
	restart    bool
	carryOn    bool
	limits     rule.Limits
	host       *host.Host
	stamp      *stamp
	trail      *trail // nil if runs are not recorded
	dates      dateCheck
	workers    *sync.Pool // shared with the engines that AsOf and ChosenAt derive
}

// NewEngine checks opts and reads the credentials that it names.
func NewEngine(program *rule.Program, opts Options) (*Engine, error) {
	return newEngine(program, opts, ledger.Digest{})
}

func newEngine(program *rule.Program, opts Options, resumes ledger.Digest) (*Engine, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	opts.Dir = cmp.Or(opts.Dir, program.Dir())
	settings, err := opts.hostSettings()
	if err != nil {
		return nil, err
	}
	header := program.Header()
	e := &Engine{program: program, hasEffects: program.HasEffects(), dates: newDateCheck(header, &opts), workers: new(sync.Pool)}
	e.restart, e.carryOn = opts.Restart, opts.CarryOn
	if e.limits, err = opts.Limits.Resolved(); err != nil {
		return nil, err
	}
	if e.host, err = host.New(header, settings); err != nil {
		return nil, err
	}
	e.stamp, err = newStamp(Record{
		RuleID: header.ID, RuleVersion: header.Version, Runtime: RuntimeNative, Artifact: program.Hash(),
		AsOf: opts.AsOf, Registry: opts.Registry, Resumes: resumes, Salted: opts.salts(),
	}, opts.Labels)
	if opts.Log != nil && header.Governed() {
		e.trail = &trail{log: opts.Log, store: opts.Journal, packed: opts.Packed, artifact: program.Artifact()}
	}
	return e, err
}

// Run is the function [Run]. labels, which may be nil, are added to those of the options.
func (e *Engine) Run(ctx context.Context, input []byte, labels map[string]string) (*Result, error) {
	return e.Do(ctx, Request{Input: input, Labels: labels})
}

// Do is [Engine.Run] for a request that may have a key or a share of memory.
func (e *Engine) Do(ctx context.Context, req Request) (*Result, error) {
	s := e.stamp
	if len(req.Labels) > 0 {
		var err error
		if s, err = newStamp(s.Record, req.Labels); err != nil {
			return nil, &rule.InputError{Err: err}
		}
	}
	if req.Key != nil && e.trail == nil {
		return nil, errors.New("an idempotency key needs a governed rule and an audit log")
	}
	if err := e.trail.bind(ctx); err != nil {
		return nil, err
	}
	if req.Key != nil && e.hasEffects {
		if err := req.Key.checkFree(ctx); err != nil {
			return nil, err
		}
	}
	w := e.worker()
	defer w.release()
	w.key, w.reserve = req.Key, req.Reserve
	return w.runAlone(ctx, s, req.Input)
}
