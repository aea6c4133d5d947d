package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// stopGrace is how long a copy has to end by itself, and make its last calls, once it is asked to.
const stopGrace = 2 * time.Second

// againstCopy starts the copy, replays to it, and leaves no process behind. It marks the report as
// executed once there is anything to judge.
func (r *run) againstCopy(ctx context.Context, report *Report) (err error) {
	box, err := r.openSandbox()
	if err != nil {
		return err
	}
	defer box.Stop(0)
	r.isolated = box.Isolated()
	r.book.Open(func(p answer.Problem) {
		r.results.outbound(p)
		if !p.Doubt && r.opts.FailFast {
			r.halt(errFailFast)
		}
	})
	stubs, err := r.openStubs(box)
	if err != nil {
		return outcome.Storagef("prepare the copy's dependencies: %w", err)
	}
	defer stubs.close()

	var own []uint16
	if err = r.startCopy(ctx, box, stubs); err == nil {
		report.Executed, own = true, box.Ports()
		err = r.drive(ctx, box)
	}
	own = append(own, box.Ports()...)
	finished := err == nil && r.halted.Err() == nil
	box.Stop(stopGrace)
	stubs.close()

	refused := stubs.refused(own)
	if report.Executed {
		r.judgeRefused(refused)
	}
	tally, closeErr := r.book.Close(finished)
	_, exited := errors.AsType[*sandbox.ExitError](err)
	switch hint := forwardHint(refused); {
	case hint != "" && report.Executed:
		r.results.hint(hint)
	case hint != "":
		err = fmt.Errorf("%w\nhint: %s", err, hint)
	case exited && r.isolated && !report.Executed && tally.Extra == 0:
		err = fmt.Errorf("%w\nhint: the copy has no network but its own loopback; %s", err, forwardAdvice(5432))
	}
	if (exited || outcome.CodeOf(err) == outcome.ExitUnreachable) && r.strippedRoot() && !r.answered.Load() {
		err = fmt.Errorf("%w\nhint: %s", err, keepRootAdvice)
	}
	report.Dependencies.Tally = tally
	// A copy that died of a wrong call at start-up has been judged.
	report.Executed = report.Executed || tally.Extra > 0
	if err = cmp.Or(err, closeErr); err != nil {
		r.halt(err)
	}
	return err
}

// judgeRefused fails each connection that the recorded service is not known to have made too.
func (r *run) judgeRefused(refused []address) {
	for _, place := range refused {
		if slices.ContainsFunc(r.rec.Summary.Bypassed, place.samePort) {
			r.results.warn(fmt.Sprintf("the copy could not reach %s, which the recorded service reached without being recorded", place))
		} else {
			r.book.Stray(place.String(), "a connection was tried, and the recording has no call to there")
		}
	}
}

func forwardAdvice(port uint16) string {
	return fmt.Sprintf("--forward %d=127.0.0.1:PORT lets it reach one local port, such as a restored test database", port)
}

func forwardHint(refused []address) string {
	if len(refused) == 0 {
		return ""
	}
	const shown = 4
	var places []string
	for _, a := range refused[:min(len(refused), shown)] {
		places = append(places, a.String())
	}
	return fmt.Sprintf("the copy is isolated, and tried to reach %s; %s; to have an HTTP service answered instead, record with --dependency LISTEN=URL",
		strings.Join(places, ", "), forwardAdvice(refused[0].port))
}

const keepRootAdvice = "an isolated copy has none of root's powers; --keep-root lets it switch to another user and reach that user's files"

func (r *run) strippedRoot() bool { return r.isolated && os.Geteuid() == 0 && !r.opts.KeepRoot }

// silentFor is how much longer than when recorded a copy's first response may take before the user is
// shown what it has printed. A server whose workers have died still listens.
const silentFor = 3 * time.Second

// watchSilence says why a copy that answers nothing may be stuck, long before each request has timed out.
func (r *run) watchSilence(box *sandbox.Sandbox) (stop func()) {
	timer := time.AfterFunc(min(silentFor, cmp.Or(r.opts.Timeout, DefaultTimeout))+r.firstTook, func() {
		if r.answered.Load() || r.Sends[Read]+r.Sends[Write] == 0 {
			return
		}
		message := "the copy listens, and has answered nothing so far" + r.lastOutput(box.Output())
		if r.strippedRoot() {
			message += "\nhint: " + keepRootAdvice
		}
		r.results.tell(message) // the output may hold values, so it stays out of the report
	})
	return func() { timer.Stop() }
}

// openSandbox isolates the copy, or goes on without that only where the user has said so or little is at stake.
func (r *run) openSandbox() (*sandbox.Sandbox, error) {
	const exposed = "it can reach whatever this machine can, and a call that ignores proxy variables goes to the real dependency"
	box, err := sandbox.New(sandbox.Options{Isolate: r.opts.Isolate != IsolateNever, KeepRoot: r.opts.KeepRoot, Names: sandboxNames})
	switch {
	case err == nil && !box.Isolated():
		r.results.warn("the copy is not isolated: " + exposed)
	case errors.Is(err, sandbox.ErrNoIsolation) && r.opts.Isolate == IsolateAlways:
		return nil, outcome.Refusedf("%w", err)
	case errors.Is(err, sandbox.ErrNoIsolation) && (r.Sends[Write] > 0 || r.Outbound > 0 || len(r.forwards) > 0):
		return nil, outcome.Refusedf("%w\nhint: --isolate never runs it all the same, but then %s", err, exposed)
	case errors.Is(err, sandbox.ErrNoIsolation):
		r.results.warn(fmt.Sprintf("%v; the copy is not isolated, and the replay goes on because it only reads and the recording has no outbound calls", err))
		box, err = sandbox.New(sandbox.Options{Names: sandboxNames})
	}
	if err != nil {
		return nil, outcome.Storage(err)
	}
	return box, nil
}

// startCopy brings the copy to where it can be sent requests.
func (r *run) startCopy(ctx context.Context, box *sandbox.Sandbox, stubs *stubs) error {
	for _, f := range r.forwards {
		if err := box.Forward(f); err != nil {
			return outcome.Storagef("--forward %s: %w", f, err)
		}
		r.results.warn(fmt.Sprintf("the copy can reach %s through its port %d, and can write there", f.To, f.Port))
	}
	if err := box.Start(sandbox.Command{Args: r.opts.Command, Env: stubs.env}); err != nil {
		return outcome.Storage(err)
	}
	target, err := box.WaitListener(ctx, r.opts.Port, cmp.Or(r.opts.StartTimeout, DefaultStartTimeout))
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		errorf := outcome.Storagef
		if exit.Code == 0 {
			errorf = outcome.Refusedf // it ran, and was no service
		}
		return errorf("%w, and had opened no listener%s", exit, r.lastOutput(exit.Output))
	}
	if none, ok := errors.AsType[*sandbox.ListenerError](err); ok {
		return outcome.Refusedf("%s%s\nhint: %s", none.Reason, r.lastOutput(box.Output()), none.Hint)
	}
	if err != nil {
		return outcome.Storage(err)
	}
	for _, s := range r.chosenServices() {
		s.aim(target)
	}
	r.dial = box.Dial
	r.book.Rename(r.ownOrigins())
	if r.opts.Setup == "" {
		return nil
	}
	return r.setUp(ctx, box, target)
}

// drive replays to a copy that listens, and waits for its last calls.
func (r *run) drive(ctx context.Context, box *sandbox.Sandbox) error {
	stop := r.watchSilence(box)
	err := r.execute(ctx)
	stop()
	if err == nil && r.halted.Err() == nil {
		r.book.Settle(ctx, r.opts.Settle)
	}
	if outcome.CodeOf(context.Cause(r.halted)) == outcome.ExitUnreachable {
		// Its listener goes a moment before its exit is known.
		select {
		case <-box.Done():
		case <-time.After(stopGrace):
		}
	}
	if exit, ok := errors.AsType[*sandbox.ExitError](box.Err()); ok && err == nil {
		return outcome.Unreachablef("the copy died during the replay: %s%s", exit.Error(), r.lastOutput(exit.Output))
	}
	return cmp.Or(err, ctx.Err())
}

// lastOutput sets off what a process printed, less the credentials that we know of.
func (r *run) lastOutput(output string) string {
	output = strings.TrimSpace(output)
	if output == "" {
		return ""
	}
	return "\nits last output:\n  | " + strings.ReplaceAll(r.redactor.Text(strings.ReplaceAll(output, "\r\n", "\n")), "\n", "\n  | ")
}

// sandboxNames spells the options that the sandbox mentions in its messages.
var sandboxNames = option.Names{
	option.Forward:      "--forward",
	option.Port:         "--port",
	option.StartTimeout: "--start-timeout",
	option.Target:       "--target",
	option.Upstream:     "--upstream",
}
