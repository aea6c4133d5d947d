package reprise

import (
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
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

// Answer is what came of one input of [Engine.RunAll].
type Answer struct {
	Number  int64
	Refused error // if set, there was no run

	Status rule.Status
	Output []byte // as [rule.Result] has it
	Prints [][]byte
	Record ledger.Position

	inputEnd, outputEnd int
}

// A group of runs is recorded with one sync of the journal and one of the log.
const (
	groupRuns  = 2048
	groupBytes = 4 << 20
	// groupWait is how long a run with effects waits for others to share its syncs.
	groupWait = 100 * time.Millisecond
)

type group struct {
	answers         []Answer
	inputs, outputs []byte
	lot             lot

	done    chan struct{} // closed when the runs have ended and their attachments are durable
	turn    chan struct{} // the done of the group before
	release func()
	err     error // what ended the runs, after those in answers
}

// RunAll runs the rule on each input, and passes the answers to emit in order, each
// once its record would survive a power cut. They last until emit returns. A rule with
// no effects runs on every core; one with effects takes the inputs one at a time.
//
// When ctx ends or emit fails, every run that has had an effect and has ended is still recorded.
// With no journal to keep markers in, a run that wrote is recorded before the next begins.
func (e *Engine) RunAll(ctx context.Context, inputs Inputs, emit func([]Answer) error) error {
	if err := e.trail.bind(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	inFlight := min(runtime.GOMAXPROCS(0), 8) + 3
	if e.hasEffects {
		inFlight = 1 // so that no effect follows a record that could not be written
	}
	free, full := make(chan *group, inFlight), make(chan *group, inFlight)
	for range inFlight {
		free <- new(group)
	}
	go e.produce(ctx, inputs, free, full)

	var failure error
	for g := range waitingFor(ctx, full) {
		<-g.done
		if failure == nil {
			failure = e.answer(ctx, g, emit)
		}
		if g.release(); failure != nil {
			stop(failure)
		} else {
			free <- g
		}
	}
	if failure == nil {
		failure = context.Cause(ctx)
	}
	return failure
}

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

func (e *Engine) answer(ctx context.Context, g *group, emit func([]Answer) error) error {
	var positions []ledger.Position
	if e.trail != nil {
		var err error
		if positions, err = e.trail.append(context.WithoutCancel(ctx), &g.lot); err != nil {
			return err
		}
	}
	start := 0
	for i := range g.answers {
		a := &g.answers[i]
		if a.Refused != nil {
			continue
		}
		a.Output, start = g.outputs[start:a.outputEnd:a.outputEnd], a.outputEnd
		if len(positions) > 0 {
			a.Record, positions = positions[0], positions[1:]
		}
	}
	if len(g.answers) > 0 {
		if err := emit(g.answers); err != nil {
			return err
		}
	}
	return g.err
}

func (e *Engine) produce(ctx context.Context, inputs Inputs, free <-chan *group, full chan<- *group) {
	defer close(full)
	source, turn := &lookahead{Inputs: inputs}, make(chan struct{})
	close(turn)
	for source.peek(); !errors.Is(source.err, io.EOF); source.peek() {
		var g *group
		select {
		case g = <-free:
		case <-ctx.Done():
			return
		}
		g.answers, g.inputs, g.outputs, g.err = g.answers[:0], g.inputs[:0], g.outputs[:0], nil
		g.done, g.release = make(chan struct{}), func() {}
		g.turn, turn = turn, g.done
		g.lot.reset()
		// The group is handed over before any run, so that none can end unrecorded.
		if full <- g; ctx.Err() != nil {
			close(g.done)
			return
		}
		if e.hasEffects {
			e.runInTurn(ctx, g, source)
		} else {
			for g.take(source) && len(g.inputs) < groupBytes && source.Ready() {
			}
			go e.runTaken(ctx, g)
		}
		if source.broken {
			return
		}
	}
}

// lookahead is Inputs whose next one can be waited for without taking it.
type lookahead struct {
	Inputs
	input        []byte
	number       int64
	err          error
	held, broken bool
}

func (l *lookahead) peek() {
	if !l.held {
		l.input, l.number, l.err = l.Next()
		l.held = true
	}
}

// take adds the next input to g, and reports whether g has room for another.
func (g *group) take(source *lookahead) bool {
	source.peek()
	if source.err != nil && !isRefusal(source.err) {
		if !errors.Is(source.err, io.EOF) {
			g.err, source.broken = source.err, true
		}
		return false
	}
	source.held = false
	g.inputs = append(g.inputs, source.input...)
	g.answers = append(g.answers, Answer{Number: source.number, Refused: source.err, inputEnd: len(g.inputs)})
	return len(g.answers) < groupRuns
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*rule.InputError](err)
	return ok
}

func (e *Engine) runTaken(ctx context.Context, g *group) {
	w := e.worker()
	defer e.workers.Put(w)
	for i := 0; i < len(g.answers) && w.runOne(ctx, g, i); i++ {
	}
	e.attach(ctx, g)
}

func (e *Engine) runInTurn(ctx context.Context, g *group, source *lookahead) {
	w := e.worker()
	defer e.workers.Put(w)
	for deadline, more := time.Now().Add(groupWait), true; more; {
		i := len(g.answers)
		more = g.take(source)
		more = i < len(g.answers) && w.runOne(ctx, g, i) && more && ctx.Err() == nil && !w.unmarked &&
			len(g.inputs)+g.lot.attachments.Size() < groupBytes && time.Now().Before(deadline) && source.Ready()
	}
	e.attach(ctx, g)
}

// runOne runs g's input i. If the batch cannot go on, it drops that input and those after it.
func (w *worker) runOne(ctx context.Context, g *group, i int) bool {
	a, start := &g.answers[i], 0
	if a.Refused != nil {
		return true
	}
	if i > 0 {
		start = g.answers[i-1].inputEnd
	}
	result, err := w.execute(ctx, w.stamp, g.inputs[start:a.inputEnd], &g.lot)
	switch {
	case err == nil:
		g.outputs = append(g.outputs, result.Output...)
		a.Status, a.Prints, a.outputEnd = result.Status, result.Prints, len(g.outputs)
	case isRefusal(err):
		a.Refused = err
	default:
		g.answers, g.err = g.answers[:i], err
		return false
	}
	return true
}

// attach stores a group's attachments, off the goroutine that appends records. Groups take
// turns, so that packs are in the order of the log and none holds a lock that an earlier one awaits.
func (e *Engine) attach(ctx context.Context, g *group) {
	defer close(g.done)
	<-g.turn
	if e.trail == nil {
		return
	}
	release, err := e.trail.attach(context.WithoutCancel(ctx), &g.lot)
	if err != nil {
		g.answers, g.err = g.answers[:0], err
		g.lot.reset()
		return
	}
	g.release = release
}
