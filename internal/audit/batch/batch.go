package batch

import (
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Inputs supplies the inputs of [Run].
type Inputs interface {
	// Next returns the next input and a number that identifies it in messages, such as its line. The
	// input need only be valid until the next call. A [*rule.InputError] refuses that one input,
	// [io.EOF] ends the batch normally, and any other error ends it with that error.
	Next() (input []byte, number int64, err error)
	// Ready reports whether Next can return without blocking. If it cannot, the
	// runs so far are recorded and answered before Next is called.
	Ready() bool
}

// Answer is the result for one input of [Run].
type Answer struct {
	Number int64
	// Refused is why there was no run: a [*rule.InputError], or an [*UnrecordedError].
	Refused error
	// Earlier is set if an earlier, interrupted attempt at the batch made the run.
	Earlier bool

	Status rule.Status
	// Output is as [rule.Result] has it. That of an earlier run whose output was not kept
	// has only "success", "paused" and, with the reason, "unavailable".
	Output []byte
	Prints [][]byte
	Record ledger.Position

	ordinal  int64 // the position of the input, from 1
	inputEnd int   // where the input ends in its group's inputs
}

// Options say what to do about an interrupted batch. The root package's Options document them.
type Options struct {
	Restart bool // run every input again
	CarryOn bool // accept an ambiguous match
	// AfterBatch, if set, is called after the last answer, while the batch can still be continued.
	AfterBatch func() error
}

// Run runs the rule on each input, and passes the answers to emit in order, each once its
// record is durable. The root package's Engine.RunAll documents what it promises.
func Run(ctx context.Context, e *engine.Engine, inputs Inputs, opts Options, emit func([]Answer) error) (err error) {
	if err := e.Committer.Bind(ctx); err != nil {
		return err
	}
	b := &pipeline{Engine: e, source: lookahead{Inputs: inputs}}
	b.width = min(runtime.GOMAXPROCS(0), 8) + 3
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
	if err := b.run(ctx, emit); err != nil || opts.AfterBatch == nil {
		return err
	}
	return opts.AfterBatch()
}

// A pipeline passes its inputs through three stages. One goroutine cuts them into groups. Each group then
// has a goroutine that runs and records it. The caller's goroutine emits the groups in order.
type pipeline struct {
	*engine.Engine
	source  lookahead
	attempt *attempt // nil if the runs are not recorded
	width   int      // how many groups may be in progress
	// groupSize is how many inputs go in a group. It adapts to the size of the outputs.
	groupSize atomic.Int64
}

// run starts the producer, and emits the groups in order.
func (b *pipeline) run(ctx context.Context, emit func([]Answer) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	free := make(chan *group, b.width)
	full := make(chan *group, b.width)
	for range b.width {
		free <- new(group)
	}
	go b.produce(ctx, free, full)

	var failure error
	for g := range receiveGroups(ctx, full) {
		close(g.atFront)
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

// memoryPerGroup is the memory that a group may use without waiting for the groups before it.
func (b *pipeline) memoryPerGroup() int64 { return b.Limits.MemoryBytes / 4 / int64(b.width) }

// receiveGroups yields the groups from full. After ctx ends it yields only those that are already
// there, since the producer may be blocked reading an input.
func receiveGroups(ctx context.Context, full <-chan *group) iter.Seq[*group] {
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

// produce fills free groups with inputs, sends them to full, and starts their runs.
func (b *pipeline) produce(ctx context.Context, free <-chan *group, full chan<- *group) {
	defer close(full)
	before := newCommitTurns()
	before.pass()
	for !b.source.failed && !errors.Is(b.source.peek(), io.EOF) {
		var g *group
		select {
		case g = <-free:
		case <-ctx.Done():
			return
		}
		g.reset(before)
		before = g.own
		// Hand the group over before any run starts, so that the emitter waits for every run to be recorded.
		full <- g
		g.err = b.checkContinue(ctx)
		if g.err != nil {
			g.own.pass()
			close(g.recorded)
			return
		}
		if b.HasEffects {
			b.runSerial(ctx, g)
			continue
		}
		for b.take(ctx, g) && b.source.Ready() {
		}
		// Read these before the goroutine starts, since g is reused once it has been emitted.
		large := g.inputBytes() > b.memoryPerGroup()
		done := g.done
		go b.runParallel(ctx, g)
		if large {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
}

// checkContinue fails if ctx has ended or another attempt has taken over.
func (b *pipeline) checkContinue(ctx context.Context) error {
	if ctx.Err() != nil || b.attempt == nil {
		return context.Cause(ctx)
	}
	return b.attempt.checkCurrent(ctx)
}

// lookahead wraps Inputs so that the next input can be read without consuming it.
type lookahead struct {
	Inputs
	input           []byte
	number, ordinal int64
	err             error
	peeked          bool // the fields above describe an input that has not been consumed
	failed          bool // an error has ended the inputs
}

func (l *lookahead) peek() error {
	if !l.peeked {
		l.input, l.number, l.err = l.Next()
		l.ordinal++
		l.peeked = true
	}
	return l.err
}

// take adds the next input to g, and reports whether g has room for another.
func (b *pipeline) take(ctx context.Context, g *group) bool {
	source := &b.source
	err := source.peek()
	a := Answer{Number: source.number, ordinal: source.ordinal}
	if isRefusal(err) {
		a.Refused = err
		err = nil
	}
	if err == nil && b.attempt != nil {
		err = b.attempt.findEarlier(ctx, &a, source.input)
	}
	if err != nil {
		if !errors.Is(err, io.EOF) {
			g.err = err
			source.failed = true
		}
		return false
	}
	source.peeked = false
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

// runParallel runs a filled group of a rule that has no effects, in parallel with other groups.
// If its outputs grow too large, they are delivered in several parts.
func (b *pipeline) runParallel(ctx context.Context, g *group) {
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

// runSerial takes and runs inputs of a rule that has effects, one at a time, until it is time to record them.
func (b *pipeline) runSerial(ctx context.Context, g *group) {
	defer close(g.recorded)
	w := b.workerFor(ctx, g)
	defer w.Release()
	deadline := time.Now().Add(groupWait)
	for i := 0; ; i++ {
		room := b.take(ctx, g)
		if i == len(g.answers) || !b.runOne(ctx, w, g, i) {
			break
		}
		isFull := !room || g.outputBytes() >= groupBytes
		mustCommit := g.pending.Wrote() || ctx.Err() != nil
		if isFull || mustCommit || time.Now().After(deadline) || !b.source.Ready() {
			break
		}
	}
	b.deliver(ctx, g, len(g.answers))
}

// workerFor returns a worker for g. A run that needs much memory waits until all earlier
// groups have been emitted, so that only one large run is in progress at a time.
func (b *pipeline) workerFor(ctx context.Context, g *group) *engine.Worker {
	w := b.NewWorker()
	if b.attempt != nil {
		w.Attempt = b.attempt
	}
	w.Reserve = func(bytes int64) error {
		if bytes <= b.memoryPerGroup() || b.width == 1 {
			return nil
		}
		select {
		case <-g.atFront:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return w
}

// runOne runs g's input i. If the batch cannot go on, it drops that input and those after it.
func (b *pipeline) runOne(ctx context.Context, w *engine.Worker, g *group, i int) bool {
	a := &g.answers[i]
	if a.Refused != nil || a.Output != nil {
		return true
	}
	start := 0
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
		g.answers = g.answers[:i]
		g.err = err
		return false
	}
	return true
}
