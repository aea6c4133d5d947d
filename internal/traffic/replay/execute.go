package replay

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A run is one execution of a plan.
type run struct {
	*Plan
	results *collector
	began   time.Time
	dial    dialer // nil in a dry run

	clock       serviceClock
	timeline    compare.Timeline
	validators  *http1.Validators
	cookieNames cookieNames
	origins     originCache

	// learner is set if the target is the recorded build. diverged is set once a write has not gone as recorded.
	learner  *baseline.Learner
	diverged atomic.Bool
	// racing counts, in a calibration, the requests in flight that overlapped a write when they were recorded.
	racing atomic.Int32
	// doubtfulWrite is the seq of the last write that was inconclusive with another status than the recorded one.
	doubtfulWrite atomic.Int64
	renumbered    renumberedIDs
	// readsGiveValues is true if a fresh value may have any form, so that any read may give one.
	readsGiveValues bool

	// pacer is told of writes if keepsPace is true.
	pacer     pacer
	keepsPace bool

	// watchUntil is how long after began a copy must be watched for late calls, in nanoseconds.
	watchUntil atomic.Int64
	// book answers the calls of a copy. It is nil if the replay starts none.
	book *answer.Book
	// observer checks its statements to forwarded databases. It is nil if the recording has none to those.
	observer *observe.Observer
	isolated bool

	keptAlive   atomic.Bool // see client.keptAlive
	gotResponse atomic.Bool
	// cutOff is true if the latest request's connection failed, as it does when the service dies.
	cutOff atomic.Bool

	// halted is cancelled when nothing more may be sent. Requests in flight continue.
	halted context.Context
	halt   context.CancelCauseFunc
}

func newRun(ctx context.Context, p *Plan) *run {
	r := &run{
		Plan:       p,
		results:    newCollector(p),
		validators: http1.NewValidators(),
	}
	if p.opts.learns() {
		r.learner = new(baseline.Learner)
	}
	r.startPacing()
	r.readsGiveValues = r.learner != nil || p.baseline.Has(baseline.Fresh) || p.settings.Has(compare.Carry)
	r.halted, r.halt = context.WithCancelCause(ctx)
	return r
}

func (r *run) compareOptions() compare.Options {
	return compare.Options{
		Values:     r.fresh,
		Timeline:   &r.timeline,
		Keyring:    r.keyring,
		Provenance: r.secrets,
		Writes:     r.sendsWrites,
		Display:    compare.Display{ShowValues: r.opts.ShowValues, HideText: r.hideText, HideValue: r.hideValue},
	}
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
	client   client
	draft    *fresh.Draft
	comparer httpcompare.Comparer
	// The rest is memory that is reused for each request.
	header   httpmsg.Header
	wire     []byte
	sent     http1.Exchange
	live     httpmsg.Response
	response response
}

// replay takes one request through the four steps. A step that cannot continue sets the result, and the later steps
// pass it on.
func (w *worker) replay(ctx context.Context, j *job) {
	if w.learner != nil {
		defer w.limitLearning(j)()
	}
	req := w.prepare(j)
	resp := w.send(ctx, req)
	res := w.compare(ctx, resp)
	w.report(resp, res)
}

func (r *run) work(ctx context.Context, jobs *schedule) {
	w := &worker{
		run:      r,
		client:   client{dial: r.dial, limits: r.limits(), keptAlive: &r.keptAlive},
		draft:    r.fresh.NewDraft(),
		comparer: httpcompare.Comparer{Matcher: compare.NewMatcher(r.compareOptions())},
	}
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
	if j.calls != nil {
		j.calls.Await(r.halted)
	}
	if r.opts.Speed > 0 {
		r.waitUntil(r.began.Add(time.Duration(float64(j.op.Start.Sub(r.firstSent.start)) / r.opts.Speed)))
	} else if r.pacer.keepsPauses() {
		r.waitUntil(r.pacer.due(j))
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
	err := r.rescan(ctx, r.answerable.lacks, func(op *recording.Operation, line recording.Line) error {
		if op.Direction == recording.Out {
			r.reportIfUnanswerable(op)
			return nil
		}
		r.progress(lastPass, line.Offset)
		if r.creations.early[op.Seq] {
			return nil
		}
		d := r.decide(op)
		if d.Sends() {
			err := r.addEarlyJobs(jobs, op, lastSkippedWrite)
			jobs.add(r.newJob(op, d, lastSkippedWrite))
			return err
		}
		if r.skipsWrite(op, d) {
			lastSkippedWrite = op.Seq
		}
		r.reportUnsent(op, d)
		return nil
	})
	if err != nil {
		r.halt(err)
	}
	return err
}

func (r *run) newJob(op *recording.Operation, d Decision, lastSkippedWrite int) *job {
	j := &job{op: op, target: targetOf(op), class: d.Class, writes: d.Writes, skippedWrite: lastSkippedWrite}
	if r.baseline != nil || r.learner != nil || len(op.Secrets) > 0 {
		j.route = j.target.Method + " " + r.inboundRoute(j.target)
	}
	// A slow write can end after a read that has already seen its changes.
	if first := r.firstSkippedWrite; j.skippedWrite == 0 && first.start.Before(op.Start.Add(op.Duration)) {
		j.skippedWrite = first.seq
	}
	if r.book != nil {
		j.calls = r.book.NewRequest(op, j.writes)
		j.statements = r.observer.NewRequest(op)
	}
	if r.opts.Concurrency > 1 {
		j.followsReads = j.writes || r.mayUseFreshValue(j)
		if j.calls != nil {
			j.conflicts = r.book.ConflictKeys(j.calls)
		}
	}
	return j
}

// mayUseFreshValue reports whether a read may have a value that an earlier read gave, such as a cookie or a cursor.
func (r *run) mayUseFreshValue(j *job) bool {
	req := &http1.Of(j.op).Request
	wasIssued := func(info secret.Info) bool { return r.labels.get(info.Label).issuedBy != 0 }
	hasUUID := func(f httpmsg.Field) bool { return fresh.NextUUID(f.Value, 0) >= 0 }
	return r.readsGiveValues || slices.ContainsFunc(j.op.Secrets, wasIssued) ||
		fresh.NextUUID(req.URL, 0) >= 0 || slices.ContainsFunc(req.Header, hasUUID) || http1.IsConditional(req.Header)
}
