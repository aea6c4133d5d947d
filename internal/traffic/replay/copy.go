package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// stopGrace is how long a copy has to make its last calls and exit, once it is asked to.
const stopGrace = 2 * time.Second

// againstCopy starts the copy, replays to it, and leaves no process behind. It sets report.Executed if there is
// anything to give a verdict on.
func (r *run) againstCopy(ctx context.Context, report *Report) error {
	if err := r.runReset(ctx); err != nil {
		return err
	}
	box, err := r.openSandbox(ctx)
	if err != nil {
		return err
	}
	defer box.Stop(0)
	r.isolated = box.Isolated()
	r.warnOfReadOnly(box)
	r.secrets.MakeKeys()
	r.startClock(box)
	r.book = r.newBook()
	r.observer = r.newObserver()
	listeners, err := r.openListeners(box)
	if err != nil {
		return outcome.Storagef("prepare the copy's dependencies: %w", err)
	}
	defer listeners.close()

	var ownPorts []uint16
	err = r.startCopy(ctx, box, listeners.env)
	if err == nil {
		report.Executed = true
		ownPorts = box.Ports()
		err = r.replayToCopy(ctx, box)
	}
	ownPorts = append(ownPorts, box.Ports()...)
	if err := box.ClockErr(); err != nil && r.clock.kind() == ClockRecording {
		r.warnf("a part of the copy saw today's date and time, and not the recording's: %v", err)
	}
	finished := err == nil && r.halted.Err() == nil
	fileHints := r.fileHints(box)
	box.Stop(stopGrace)
	listeners.close()

	refused := listeners.refused(ownPorts)
	if report.Executed {
		r.reportRefused(listeners, refused)
	}
	calls, closeErr := r.book.Close(finished)
	r.results.calls = calls
	closeErr = cmp.Or(closeErr, r.closeObserver(report, finished))
	report.Dependencies.Counts = calls.Counts
	err = r.addFileHints(err, report, fileHints)
	err = cmp.Or(r.addIsolationHints(err, report, refused), closeErr)
	// A copy that exited at start-up because of a wrong call has a verdict too.
	report.Executed = report.Executed || calls.Extra > 0
	if err != nil {
		r.halt(err)
	}
	return err
}

func (r *run) newBook() *answer.Book {
	opts := answer.BookOptions{
		Compare:        r.compareOptions(),
		Secrets:        r.secrets,
		Redactor:       r.redactor,
		Baseline:       r.callEntries,
		Now:            r.clock.now,
		Ago:            r.clock.ago,
		Noun:           protocols.All.Noun,
		Makes:          r.baseline.Makes,
		ExcusedByHabit: r.results.addHabit,
		Report:         r.reportCall,
		Matched:        r.reportMatchedCall,
	}
	if r.learner != nil {
		opts.Learning = r.learning
	}
	if r.opts.Calibrate {
		opts.LearnHabit = r.learner.AddHabit
		opts.LearnMaker = r.learner.AddMaker
	}
	return answer.NewBook(r.calls, opts)
}

// reportRefused fails each refused connection, unless the recorded service is known to have made it too.
func (r *run) reportRefused(l *listeners, refused []pipe.Address) {
	for _, a := range refused {
		if l.wasBypassed(a) {
			r.warnf("the copy could not reach %s, which the recorded service reached without being recorded", a)
		} else {
			r.book.UnexpectedConnection(a.String(), "a connection was tried, and the recording has no call to there")
		}
	}
}

// addIsolationHints says how the isolation may have got in the copy's way. A hint goes into err if that is all that
// the user will see.
func (r *run) addIsolationHints(err error, report *Report, refused []pipe.Address) error {
	const postgresPort = 5432
	_, exited := errors.AsType[*sandbox.ExitError](err)
	switch {
	case len(refused) > 0 && !r.isolated:
	case len(refused) > 0 && report.Executed:
		r.results.hint(r.refusedHint(refused))
	case len(refused) > 0:
		err = fmt.Errorf("%w\nhint: %s", err, r.refusedHint(refused))
	case exited && r.isolated && !report.Executed && report.Dependencies.Extra == 0:
		hint := r.forwardHint(pipe.Address{Port: postgresPort})
		err = fmt.Errorf("%w\nhint: the copy has no network but its own loopback; %s", err, hint)
	}
	if report.Executed && r.droppedRoot() && r.gotResponse.Load() && r.results.mostFailed() {
		r.results.hint(r.keepRootHint())
	}
	if (exited || outcome.CodeOf(err) == outcome.ExitUnreachable) && r.droppedRoot() && !r.gotResponse.Load() {
		err = fmt.Errorf("%w\nhint: %s", err, r.keepRootHint())
	}
	return err
}

func (r *run) forwardHint(at pipe.Address) string {
	if at.IsUnix() {
		return r.opts.Names.Sprintf("%s %s=PATH lets it reach one socket, such as that of a restored test database",
			option.Forward, at)
	}
	return r.opts.Names.Sprintf("%s %d=127.0.0.1:PORT lets it reach one local port, such as a restored test database",
		option.Forward, at.Port)
}

func (r *run) refusedHint(refused []pipe.Address) string {
	const shown = 4
	var list []string
	for _, a := range refused[:min(len(refused), shown)] {
		list = append(list, a.String())
	}
	hint := fmt.Sprintf("the copy is isolated, and tried to reach %s; %s",
		strings.Join(list, ", "), r.forwardHint(refused[0]))
	if r.rec.Summary.Network == nil {
		hint += r.opts.Names.Sprintf("; to have it answered instead, record again with %s or %s LISTEN=URL",
			option.Command, option.Dependency)
	}
	return hint
}

func (r *run) keepRootHint() string {
	return r.opts.Names.Sprintf("an isolated copy has none of root's powers; "+
		"%s lets it switch to another user and reach that user's files", option.KeepRoot)
}

// droppedRoot reports whether we are root and the copy is not.
func (r *run) droppedRoot() bool { return r.isolated && os.Geteuid() == 0 && !r.opts.KeepRoot }

// warnIfSilent shows the copy's output if its first response is late, long before every request has timed out.
// A server whose workers have died still listens.
func (r *run) warnIfSilent(box *sandbox.Sandbox) (stop func()) {
	const patience = 3 * time.Second // beyond the time that the first response took when recorded
	wait := min(patience, cmp.Or(r.opts.Timeout, DefaultTimeout)) + r.firstSent.duration
	timer := time.AfterFunc(wait, func() {
		if r.gotResponse.Load() || r.firstSent.seq == 0 {
			return
		}
		message := "the copy listens, and has answered nothing so far" + r.quoteOutput(box.Output())
		if r.droppedRoot() {
			message += "\nhint: " + r.keepRootHint()
		}
		r.results.tell(message) // the output may hold values, so it stays out of the report
	})
	return func() { timer.Stop() }
}

// openSandbox isolates the copy. It goes on without isolation only if the user has asked for that, or if the kernel
// refuses and the replay neither writes nor has calls to answer.
func (r *run) openSandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	files, err := r.planFiles(ctx)
	if err != nil {
		return nil, err
	}
	const risk = "it can change your files, and reach whatever this machine can that is not in the recording"
	names := r.opts.Names
	moveClock := r.opts.Clock != ClockNow
	box, err := sandbox.New(sandbox.Options{
		MoveClock: moveClock,
		Catch:     true,
		Isolate:   r.opts.Isolate != IsolateNever,
		KeepRoot:  r.opts.KeepRoot,
		Files:     files,
		Names:     names,
	})
	kernelRefused := errors.Is(err, sandbox.ErrNoIsolation)
	switch {
	case err == nil && !box.Isolated():
		r.warnf("the copy is not isolated: %s", risk)
	case kernelRefused && (r.opts.Isolate == IsolateAlways || r.opts.Allowed.SignIn || files.Restore != nil):
		return nil, outcome.Refusedf("%w\nhint: %s", err, sandbox.IsolationRemedy())
	case kernelRefused && (r.sendsWrites || r.Outbound > 0 || len(r.forwards) > 0):
		return nil, outcome.Refusedf("%w\nhint: %s\nhint: %s never runs it all the same, but then %s",
			err, sandbox.IsolationRemedy(), names.Of(option.Isolate), risk)
	case kernelRefused:
		r.warnf("%v; the copy is not isolated and can change your files, "+
			"and the replay goes on because it only reads and the recording has no outbound calls", err)
		r.results.hint(sandbox.IsolationRemedy())
		box, err = sandbox.New(sandbox.Options{MoveClock: moveClock, Catch: true, Names: names})
	}
	if err != nil {
		return nil, outcome.Storage(err)
	}
	return box, nil
}

// startCopy starts the copy and returns when it is ready for requests.
func (r *run) startCopy(ctx context.Context, box *sandbox.Sandbox, env []string) error {
	for _, f := range r.forwards {
		r.warnf("the copy can reach %s through its %s, and can write there", f.To, f.Entrance())
	}
	began := r.clock.now()
	if err := box.Start(sandbox.Command{Args: r.opts.Command, Env: env}); err != nil {
		return outcome.Storage(err)
	}
	target, err := box.WaitListener(ctx, r.opts.Port, cmp.Or(r.opts.StartTimeout, DefaultStartTimeout))
	if err != nil {
		return r.noListener(box, err)
	}
	for _, s := range r.chosenServices() {
		s.setTarget(target)
	}
	r.noteStartup(began)
	r.dial = box.Dial
	r.updateOwnOrigins()
	if r.opts.Setup == "" {
		return nil
	}
	return r.runSetup(ctx, box, target)
}

// noListener adds the copy's output and an exit code to an error from WaitListener.
func (r *run) noListener(box *sandbox.Sandbox, err error) error {
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		errorf := outcome.Storagef
		if exit.Code == 0 {
			errorf = outcome.Refusedf // the command worked, but is not a service
		}
		return errorf("%w, and had opened no listener%s", exit, r.quoteOutput(exit.Output))
	}
	if none, ok := errors.AsType[*sandbox.ListenerError](err); ok {
		return outcome.Refusedf("%s%s\nhint: %s", none.Reason, r.quoteOutput(box.Output()), none.Hint)
	}
	return outcome.Storage(err)
}

// replayToCopy sends the requests to a copy that listens, and waits for its last calls.
func (r *run) replayToCopy(ctx context.Context, box *sandbox.Sandbox) error {
	stop := r.warnIfSilent(box)
	err := r.execute(ctx)
	stop()
	if err == nil && r.halted.Err() == nil {
		r.awaitLateCalls(ctx, box)
	}
	if outcome.CodeOf(context.Cause(r.halted)) == outcome.ExitUnreachable || r.cutOff.Load() && ctx.Err() == nil {
		// A copy's sockets close a moment before we learn that it has exited.
		select {
		case <-box.Done():
		case <-time.After(stopGrace):
		}
	}
	if exit, ok := errors.AsType[*sandbox.ExitError](box.Err()); ok && err == nil {
		return outcome.Unreachablef("the copy died during the replay: %s%s", exit.Error(), r.quoteOutput(exit.Output))
	}
	return cmp.Or(err, ctx.Err())
}

// quoteOutput formats what a process printed for the end of a message, without the credentials that we know of.
func (r *run) quoteOutput(output string) string {
	output = strings.TrimSpace(output)
	if output == "" {
		return ""
	}
	output = r.hideShort(r.redactor.Text(strings.ReplaceAll(output, "\r\n", "\n")))
	return "\nits last output:\n  | " + strings.ReplaceAll(output, "\n", "\n  | ")
}
