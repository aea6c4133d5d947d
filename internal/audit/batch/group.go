package batch

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A group of runs is recorded with one sync of the journal and one of the log.
const (
	groupRuns      = 2048
	firstGroupRuns = 256 // before the size of the outputs is known
	groupBytes     = engine.CommitBytes
	// groupWait is how long a run with effects waits for others to share its syncs.
	groupWait = 100 * time.Millisecond
)

type group struct {
	answers      []Answer
	inputs       []byte
	earlierBytes int // bytes of earlier answers' outputs

	// These are of the answers that have not been delivered.
	delivered int
	outputs   []byte
	loose     int // bytes of prints, and of an output that is still its runner's
	pending   engine.Pending

	before, own *commitTurns
	leading     chan struct{} // closed when all earlier groups have been emitted
	recorded    chan []Answer // closed after the last
	emitted     chan struct{} // answers each of those
	done        chan struct{} // closed when all of it has been emitted
	err         error         // what ended the runs, after those in answers
}

// commitTurns keep packs and records in the order of the inputs. Each is closed when a group has no more to add.
type commitTurns struct{ attached, appended chan struct{} }

func newCommitTurns() *commitTurns { return &commitTurns{make(chan struct{}), make(chan struct{})} }

func (t *commitTurns) pass() {
	close(t.attached)
	close(t.appended)
}

func (g *group) reset(before *commitTurns) {
	*g = group{
		answers: g.answers[:0], inputs: engine.Reuse(g.inputs), outputs: g.outputs, pending: g.pending,
		before: before, own: newCommitTurns(),
		leading: make(chan struct{}), recorded: make(chan []Answer), emitted: make(chan struct{}), done: make(chan struct{}),
	}
}

func (g *group) inputBytes() int64 { return int64(len(g.inputs) + g.earlierBytes) }

func (g *group) outputBytes() int { return len(g.outputs) + g.loose + g.pending.Size() }

// keep puts a run's result in its answer. An output that fills the group is not copied, since it is
// delivered before its runner runs again.
func (g *group) keep(a *Answer, result *rule.Result) {
	a.Status, a.Prints, a.Output = result.Status, result.Prints, result.Output
	for _, text := range a.Prints {
		g.loose += len(text)
	}
	if len(a.Output) >= groupBytes {
		g.loose += len(a.Output)
		return
	}
	start := len(g.outputs)
	g.outputs = append(g.outputs, a.Output...)
	a.Output = g.outputs[start:len(g.outputs):len(g.outputs)]
}

// deliver records the runs before g's input end, and returns once they have been emitted. If that
// fails, it drops them and all that follow.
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
		g.answers, g.err = g.answers[:g.delivered], err
	} else if len(answers) > 0 {
		for i := range answers {
			if a := &answers[i]; a.Refused == nil && !a.Earlier && len(positions) > 0 {
				a.Record, positions = positions[0], positions[1:]
			}
		}
		g.recorded <- answers
		<-g.emitted
		g.delivered = end
	}
	for i := range answers {
		answers[i].Output, answers[i].Prints = nil, nil
	}
	g.outputs, g.loose = engine.Reuse(g.outputs), 0
	g.pending.Reset()
	return err == nil
}

// commit takes g's turns. While it holds the store it waits only for an earlier group's last append,
// and never for anything to be emitted. The runs have happened, so it goes on even if ctx has ended.
func (b *pipeline) commit(ctx context.Context, g *group, last bool) ([]ledger.Position, error) {
	ctx = context.WithoutCancel(ctx)
	release, err := func() {}, error(nil)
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
