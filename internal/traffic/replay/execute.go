package replay

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A run is one execution of a plan.
type run struct {
	*Plan
	results *collector
	began   time.Time
	dial    dialer // nil in a dry run

	fresh      *fresh.Table
	validators *http1.Validators
	origins    originCache

	// book answers the calls of a copy. It is nil if the replay starts none.
	book     *answer.Book
	isolated bool

	keptAlive   atomic.Bool // see client.keptAlive
	gotResponse atomic.Bool

	// halted is cancelled when nothing more may be sent. Requests in flight continue.
	halted context.Context
	halt   context.CancelCauseFunc
}

func newRun(ctx context.Context, p *Plan) *run {
	r := &run{
		Plan:       p,
		results:    newCollector(p),
		fresh:      fresh.NewTable(p.rec.Limits()),
		validators: http1.NewValidators(),
	}
	r.halted, r.halt = context.WithCancelCause(ctx)
	return r
}

// The reasons to halt that are not errors.
var (
	errFailFast = errors.New("stopped at the first failure")
	errDryRun   = errors.New("this is a dry run")
)

// noteFailure halts the run if it is to stop at the first failure.
func (r *run) noteFailure() {
	if r.opts.FailFast {
		r.halt(r.opts.Names.Errorf("%s %w", option.FailFast, errFailFast))
	}
}

// ReasonWouldSend is the reason given for the operations that a dry run would have sent.
const ReasonWouldSend = "it would be sent, and this is a dry run"

func (r *run) haltReason() string {
	if errors.Is(context.Cause(r.halted), errDryRun) {
		return ReasonWouldSend
	}
	return "the replay had stopped before it"
}

// A worker replays one request at a time.
type worker struct {
	*run
	client client
	// The rest is memory that is reused for each request.
	header          httpmsg.Header
	wire            []byte
	sent            http1.Exchange
	live, want, got exchangeBuffer
}

// An exchangeBuffer is the memory of an exchange and of its response.
type exchangeBuffer struct {
	exchange http1.Exchange
	response httpmsg.Response
}

// set returns an exchange with shallow copies of the given messages, which is valid until the next call.
func (b *exchangeBuffer) set(req *httpmsg.Request, resp *httpmsg.Response) *http1.Exchange {
	b.response = *resp
	b.exchange = http1.Exchange{Request: *req, Response: &b.response}
	return &b.exchange
}

// replay takes one request through the four steps. A step that cannot continue sets the result, and the later steps
// pass it on.
func (w *worker) replay(ctx context.Context, j *job) {
	req := w.prepare(j)
	resp := w.send(ctx, req)
	res := w.compare(resp)
	w.report(j, res)
}

func (r *run) work(ctx context.Context, jobs *schedule) {
	w := &worker{run: r, client: client{dial: r.dial, limits: r.limits(), keptAlive: &r.keptAlive}}
	defer w.client.close()
	for j := jobs.next(nil); j != nil; j = jobs.next(j) {
		r.awaitTurn(j)
		w.replay(ctx, j)
	}
}

// awaitTurn waits for the jobs that j depends on, and for its time if the recorded pace is kept.
func (r *run) awaitTurn(j *job) {
	for _, earlier := range j.awaits {
		<-earlier
	}
	if r.opts.Speed > 0 {
		due := r.began.Add(time.Duration(float64(j.op.Start.Sub(r.firstSent.start)) / r.opts.Speed))
		select {
		case <-time.After(time.Until(due)):
		case <-r.halted.Done():
		}
	}
}

// execute gives every inbound operation its outcome.
func (r *run) execute(ctx context.Context) error {
	r.began = time.Now()
	jobs := newSchedule()
	var workers sync.WaitGroup
	for range max(1, r.opts.Concurrency) {
		workers.Go(func() { r.work(ctx, jobs) })
	}
	defer workers.Wait()
	defer jobs.close()

	lastSkippedWrite := 0
	err := r.rescan(ctx, func(op *recording.Operation, line recording.Line) error {
		if op.Direction == recording.Out {
			r.reportIfUnanswerable(op)
			return nil
		}
		r.progress(lastPass, line.Offset)
		d := r.decide(op)
		if d.Sends() {
			jobs.add(r.newJob(op, d.Class, lastSkippedWrite))
			return nil
		}
		if r.skipsWrite(op, d) {
			lastSkippedWrite = op.Seq
		}
		r.results.addInbound(op, targetOf(op), d.Class, result{outcome: d.Outcome, reason: d.Reason})
		return nil
	})
	if err != nil {
		r.halt(err)
	}
	return err
}

// newJob also returns the keys that the job must wait for: see [schedule.add].
func (r *run) newJob(op *recording.Operation, class Class, lastSkippedWrite int) (_ *job, needs []string) {
	j := &job{op: op, target: targetOf(op), class: class, skippedWrite: lastSkippedWrite}
	// A slow write can end after a read that has already seen its changes.
	if first := r.firstSkippedWrite; j.skippedWrite == 0 && first.start.Before(op.Start.Add(op.Duration)) {
		j.skippedWrite = first.seq
	}
	if r.opts.Concurrency > 1 {
		needs, j.holds = r.constraints(j)
	}
	return j, needs
}

// constraints returns the keys that a job must wait for, and those that it holds until it has ended. It needs the ids
// that it uses, and holds those that it creates. It both needs and holds its calls that could be given another
// request's answers.
func (r *run) constraints(j *job) (needs, holds []string) {
	exchange := j.op.Exchange.(proto.Replayable)
	var announced map[string]bool
	if j.class == Write {
		announced = r.fresh.Announced(exchange, r.settings.ForInbound(j.target))
	}
	if r.book != nil && r.Outbound > 0 {
		needs = r.book.ConflictKeys(j.op, j.class == Write, announced)
	}
	holds = slices.AppendSeq(slices.Clone(needs), maps.Keys(announced))
	if r.sendsWrites {
		needs = r.appendRequestValues(needs, exchange)
	}
	return needs, holds
}

func (r *run) appendRequestValues(list []string, exchange proto.Replayable) []string {
	r.fresh.RequestValues(exchange, func(text string) { list = append(list, text) })
	return list
}
