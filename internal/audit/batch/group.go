package batch

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A group of runs is recorded with one sync of the store and one of the log.
const (
	groupRuns      = 2048
	firstGroupRuns = 256 // before the size of the outputs is known
	groupBytes     = engine.CommitBytes
	// groupWait is how long a run with effects waits for others to share its syncs.
	groupWait = 100 * time.Millisecond
)

// A group is consecutive inputs that are run and recorded together. Its buffers are reused.
type group struct {
	answers      []Answer
	inputs       []byte
	earlierBytes int // bytes of earlier answers' outputs
	delivered    int // how many answers have been recorded and emitted

	// These belong to the answers that have not been delivered.
	outputs    []byte
	otherBytes int // bytes of prints, and of an output that is still in its runner's buffer
	pending    engine.Pending

	before, own *commitTurns  // of the previous group and of this one
	atFront     chan struct{} // closed when all earlier groups have been emitted
	recorded    chan []Answer // sends recorded answers to the emitter; closed after the last
	emitted     chan struct{} // acknowledges each of those sends
	done        chan struct{} // closed when the whole group has been emitted
	err         error         // the error that stopped the batch, after the runs in answers
}

// commitTurns keep packs and records in the order of the inputs. A group closes attached when it has stored
// all of its journals, and appended when it has appended all of its records. The next group waits for each.
type commitTurns struct{ attached, appended chan struct{} }

func newCommitTurns() *commitTurns {
	return &commitTurns{attached: make(chan struct{}), appended: make(chan struct{})}
}

func (t *commitTurns) pass() {
	close(t.attached)
	close(t.appended)
}

func (g *group) reset(before *commitTurns) {
	*g = group{
		answers:  g.answers[:0],
		inputs:   engine.Reuse(g.inputs),
		outputs:  g.outputs,
		pending:  g.pending,
		before:   before,
		own:      newCommitTurns(),
		atFront:  make(chan struct{}),
		recorded: make(chan []Answer),
		emitted:  make(chan struct{}),
		done:     make(chan struct{}),
	}
}

func (g *group) inputBytes() int64 { return int64(len(g.inputs) + g.earlierBytes) }

func (g *group) outputBytes() int { return len(g.outputs) + g.otherBytes + g.pending.Size() }

// keep puts a run's result in its answer. An output that fills the group is not copied, since it is
// delivered before its runner runs again.
func (g *group) keep(a *Answer, result *rule.Result) {
	a.Status = result.Status
	a.Prints = result.Prints
	a.Output = result.Output
	for _, text := range a.Prints {
		g.otherBytes += len(text)
	}
	if len(a.Output) >= groupBytes {
		g.otherBytes += len(a.Output)
		return
	}
	start := len(g.outputs)
	g.outputs = append(g.outputs, a.Output...)
	a.Output = g.outputs[start:len(g.outputs):len(g.outputs)]
}

// deliver records g's undelivered runs up to the index end, and returns once they have been emitted.
// If recording fails, it drops them and all that follow.
func (b *pipeline) deliver(ctx context.Context, g *group, end int) bool {
	answers := g.answers[g.delivered:end]
	if len(answers) > 0 {
		perRun := g.outputBytes()/len(answers) + 1
		b.groupSize.Store(int64(min(max(groupBytes*3/4/perRun, 1), groupRuns)))
	}
	positions, err := b.commit(ctx, g, end == len(g.answers))
	if b.attempt != nil && b.HasEffects {
		b.attempt.noteStored(context.WithoutCancel(ctx), len(positions) > 0)
	}
	if err != nil {
		g.answers = g.answers[:g.delivered]
		g.err = err
	} else if len(answers) > 0 {
		setPositions(answers, positions)
		g.recorded <- answers
		<-g.emitted
		g.delivered = end
	}
	for i := range answers {
		answers[i].Output = nil
		answers[i].Prints = nil
	}
	g.outputs = engine.Reuse(g.outputs)
	g.otherBytes = 0
	g.pending.Reset()
	return err == nil
}

// setPositions gives the positions of the new records to the answers that were just run.
func setPositions(answers []Answer, positions []ledger.Position) {
	for i := range answers {
		if a := &answers[i]; a.Refused == nil && !a.Earlier && len(positions) > 0 {
			a.Record = positions[0]
			positions = positions[1:]
		}
	}
}

// commit stores g's journals and appends its records, each after the previous group has done so. While it has a
// writer open, which blocks erasures, it waits only for that group's append, and never for anything to be emitted.
// The runs have already happened, so it continues even if ctx has ended.
func (b *pipeline) commit(ctx context.Context, g *group, last bool) (_ []ledger.Position, err error) {
	ctx = context.WithoutCancel(ctx)
	var release func()
	<-g.before.attached
	if b.Committer != nil {
		release, err = b.Committer.Attach(ctx, &g.pending)
	}
	if last {
		close(g.own.attached)
		defer close(g.own.appended)
	}
	<-g.before.appended
	if err != nil || b.Committer == nil {
		return nil, err
	}
	defer release()
	return b.Committer.Append(ctx, &g.pending)
}
