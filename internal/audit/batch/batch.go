package batch

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Inputs gives [Run] its inputs in turn.
type Inputs interface {
	// Next returns the next input, which need last only until the next call, and a number
	// by which to report it. A [*rule.InputError] refuses that input alone. Any other
	// error ends the inputs, which [io.EOF] does without fault.
	Next() (input []byte, number int64, err error)
	// Ready reports whether Next can answer without waiting for a writer. When it
	// cannot, the runs so far are recorded and answered first.
	Ready() bool
}

// Answer is the result for one input of [Run].
type Answer struct {
	Number int64
	// Refused is why there was no run: a [*rule.InputError], or an [*UnrecordedError].
	Refused error
	// Earlier says that the run is that of an earlier try at the batch, which was interrupted.
	Earlier bool

	Status rule.Status
	// Output is as [rule.Result] has it. That of an earlier run whose output was not kept
	// has only "success", "paused" and, with the reason, "unavailable".
	Output []byte
	Prints [][]byte
	Record ledger.Position

	ordinal  int64 // of the input, from 1
	inputEnd int
}

// Options say what to do about an interrupted batch. The root package's Options document them.
type Options struct {
	Restart bool // run every input again
	CarryOn bool // take an ambiguous match for a match
}

// Run runs the rule on each input, and passes the answers to emit in order, each once its record would
// survive a power cut. The root package's Engine.RunAll documents what it promises.
func Run(ctx context.Context, e *engine.Engine, inputs Inputs, opts Options, emit func([]Answer) error) (err error) {
	if err := e.Committer.Bind(ctx); err != nil {
		return err
	}
	b := &pipeline{Engine: e, source: lookahead{Inputs: inputs}, width: min(runtime.GOMAXPROCS(0), 8) + 3}
	if e.HasEffects {
		b.width = 1 // so that no effect follows a record that could not be written
	}
	b.groupSize.Store(firstGroupRuns)
	if e.Committer != nil {
		if b.attempt, err = beginAttempt(ctx, e, opts); err != nil {
			return err
		}
		defer func() { err = b.attempt.end(ctx, err) }()
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	free, full := make(chan *group, b.width), make(chan *group, b.width)
	for range b.width {
		free <- new(group)
	}
	go b.produce(ctx, free, full)

	var failure error
	for g := range waitingFor(ctx, full) {
		close(g.leading)
		for answers := range g.recorded {
			if failure == nil {
				failure = emit(answers)
				if failure != nil {
					stop(failure)
				}
			}
			g.emitted <- struct{}{}
		}
		if failure == nil && g.err != nil {
			failure = g.err
			stop(failure)
		}
		close(g.done)
		if failure == nil {
			free <- g
		}
	}
	if failure == nil {
		failure = context.Cause(ctx)
	}
	return failure
}

// A pipeline passes its inputs through three stages. One goroutine cuts them into groups. Each group then
// has a goroutine that runs and records it. The caller's goroutine emits the groups in order.
type pipeline struct {
	*engine.Engine
	source  lookahead
	attempt *attempt // nil if the runs are not recorded
	width   int      // how many groups may be under way
	// groupSize is how many inputs go in a group. It follows the size of the outputs.
	groupSize atomic.Int64
}

// share is the memory that a group may use without waiting for those before it.
func (b *pipeline) share() int64 { return b.Limits.MemoryBytes / 4 / int64(b.width) }

// waitingFor yields the groups in hand. After ctx ends it does not wait for more,
// since the producer may be stuck in a read.
func waitingFor(ctx context.Context, full <-chan *group) func(func(*group) bool) {
	return func(yield func(*group) bool) {
		for {
			var g *group
			select {
			case g = <-full:
			case <-ctx.Done():
				select {
				case g = <-full:
				default:
				}
			}
			if g == nil || !yield(g) {
				return
			}
		}
	}
}

func (b *pipeline) produce(ctx context.Context, free <-chan *group, full chan<- *group) {
	defer close(full)
	before := newCommitTurns()
	before.pass()
	for !b.source.broken && !errors.Is(b.source.peek(), io.EOF) {
		var g *group
		select {
		case g = <-free:
		case <-ctx.Done():
			return
		}
		g.reset(before)
		before = g.own
		// The group is handed over before any run, so that none can end unrecorded.
		full <- g
		g.err = b.mayGoOn(ctx)
		if g.err != nil {
			g.own.pass()
			close(g.recorded)
			return
		}
		if b.HasEffects {
			b.runInTurn(ctx, g)
			continue
		}
		for b.take(ctx, g) && b.source.Ready() {
		}
		large, done := g.inputBytes() > b.share(), g.done
		go b.runTaken(ctx, g)
		if large {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
}

func (b *pipeline) mayGoOn(ctx context.Context) error {
	if ctx.Err() != nil || b.attempt == nil {
		return context.Cause(ctx)
	}
	return b.attempt.checkCurrent(ctx)
}

// lookahead is Inputs whose next one can be waited for without taking it.
type lookahead struct {
	Inputs
	input           []byte
	number, ordinal int64
	err             error
	held, broken    bool
}

func (l *lookahead) peek() error {
	if !l.held {
		l.input, l.number, l.err = l.Next()
		l.ordinal++
		l.held = true
	}
	return l.err
}

// take adds the next input to g, and reports whether g has room for another.
func (b *pipeline) take(ctx context.Context, g *group) bool {
	source := &b.source
	err := source.peek()
	a := Answer{Number: source.number, ordinal: source.ordinal}
	if isRefusal(err) {
		a.Refused, err = err, nil
	}
	if err == nil && b.attempt != nil {
		err = b.attempt.findEarlier(ctx, &a, source.input)
	}
	if err != nil {
		if !errors.Is(err, io.EOF) {
			g.err, source.broken = err, true
		}
		return false
	}
	source.held = false
	if a.Refused == nil && a.Output == nil {
		g.inputs = append(g.inputs, source.input...)
	}
	a.inputEnd = len(g.inputs)
	g.answers = append(g.answers, a)
	g.earlierBytes += len(a.Output)
	return int64(len(g.answers)) < b.groupSize.Load() && g.inputBytes() < groupBytes
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*rule.InputError](err)
	return ok
}

// runTaken runs a group of a rule that has no effects. If its outputs outgrow it, they go in several parts.
func (b *pipeline) runTaken(ctx context.Context, g *group) {
	defer close(g.recorded)
	w := b.workerFor(ctx, g)
	defer w.Release()
	for i := 0; i < len(g.answers) && b.runOne(ctx, w, g, i); i++ {
		if g.outputBytes() >= groupBytes && i+1 < len(g.answers) && !b.deliver(ctx, g, i+1) {
			break
		}
	}
	b.deliver(ctx, g, len(g.answers))
}

// runInTurn takes and runs inputs of a rule that has effects, until it is time to record them.
func (b *pipeline) runInTurn(ctx context.Context, g *group) {
	defer close(g.recorded)
	w := b.workerFor(ctx, g)
	defer w.Release()
	deadline := time.Now().Add(groupWait)
	for i := 0; ; i++ {
		room := b.take(ctx, g)
		if i == len(g.answers) || !b.runOne(ctx, w, g, i) {
			break
		}
		wrote := g.pending.Wrote()
		if !room || wrote || ctx.Err() != nil || g.outputBytes() >= groupBytes || time.Now().After(deadline) || !b.source.Ready() {
			break
		}
	}
	b.deliver(ctx, g, len(g.answers))
}

// workerFor returns a worker whose runs wait, once they need much memory, until g leads. So only one large run is under way.
func (b *pipeline) workerFor(ctx context.Context, g *group) *engine.Worker {
	w := b.NewWorker()
	if b.attempt != nil {
		w.Attempt = b.attempt
	}
	w.Reserve = func(bytes int64) error {
		if bytes <= b.share() || b.width == 1 {
			return nil
		}
		select {
		case <-g.leading:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return w
}

// runOne runs g's input i. If the batch cannot go on, it drops that input and those after it.
func (b *pipeline) runOne(ctx context.Context, w *engine.Worker, g *group, i int) bool {
	a, start := &g.answers[i], 0
	if a.Refused != nil || a.Output != nil {
		return true
	}
	if i > 0 {
		start = g.answers[i-1].inputEnd
	}
	input := g.inputs[start:a.inputEnd]
	var result *rule.Result
	var err error
	if a.Earlier {
		result, err = w.Recompute(ctx, input)
	} else {
		result, err = w.Run(ctx, input, a.ordinal, &g.pending)
	}
	switch {
	case err == nil:
		g.keep(a, result)
	case isRefusal(err):
		a.Refused = err
	default:
		g.answers, g.err = g.answers[:i], err
		return false
	}
	return true
}
